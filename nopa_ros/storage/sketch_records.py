"""Depth sketches as the `seen` list of a graph.json."""

import zlib
from typing import Any

import numpy as np
from msgspec import Struct

from nopa_ros.core.blobs import to_text
from nopa_ros.core.errors import FrameError
from nopa_ros.core.pose import pose_matrix, pose_parts
from nopa_ros.core.sketches import COLUMNS, ROWS, Sketches
from nopa_ros.storage.record_types import FourNumbers, Point


class SketchRecord(Struct):
    position: Point
    orientation: FourNumbers
    bounds: FourNumbers
    depth: bytes  #: the zlib of its codes, as base64

    def image(self) -> bytes:
        try:
            image = zlib.decompressobj().decompress(self.depth, ROWS * COLUMNS + 1)
        except zlib.error as error:
            raise ValueError(f"a depth image in `seen` is damaged: {error}") from error
        if len(image) != ROWS * COLUMNS:
            raise ValueError(f"a depth image in `seen` must have {COLUMNS}x{ROWS} codes")
        return image


def sketches_to_records(sketches: Sketches) -> list[dict[str, Any]]:
    records = []
    for pose, bounds, image in zip(*sketches, strict=True):
        position, orientation = pose_parts(pose)
        record = {"position": np.round(position, 4), "orientation": np.round(orientation, 5), "bounds": bounds.round(5)}
        records.append(record | {"depth": to_text(zlib.compress(image, 1))})
    return records


def sketches_from_records(records: list[SketchRecord]) -> Sketches:
    """Raises ValueError for a record that is damaged."""
    try:
        poses = np.array([pose_matrix(record.position, record.orientation) for record in records])
    except FrameError as error:
        raise ValueError(f"in `seen`: {error}") from error
    bounds = np.array([record.bounds for record in records])
    return Sketches(poses.reshape(-1, 4, 4), bounds.reshape(-1, 4), [record.image() for record in records])
