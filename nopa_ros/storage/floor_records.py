"""Floor plans and rooms as the `floors` and `rooms` lists of a graph.json."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from nopa_ros.core.blobs import to_text
from nopa_ros.core.errors import FrameError
from nopa_ros.core.floor_plan import FREE, MAX_SIDE_CELLS, OCCUPIED, UNKNOWN, FloorPlan, Room
from nopa_ros.core.pose import pose_matrix, pose_parts
from nopa_ros.storage.record_types import FourNumbers, Point

RoomId = Annotated[int, Meta(ge=0, lt=2**31)]
_Side = Annotated[int, Meta(ge=1, le=MAX_SIDE_CELLS)]


class FloorRecord(Struct):
    position: Point
    orientation: FourNumbers
    cell_m: Annotated[float, Meta(gt=0, lt=1e9)]
    rows: _Side
    columns: _Side
    cells: bytes  #: the zlib of one signed byte for each cell, as base64
    walls: bytes = b""  #: the same, with 1 for a wall and else 0

    def _grid(self, packed: bytes, values: tuple[int, ...]) -> np.ndarray:
        data = np.frombuffer(zlib.decompressobj().decompress(packed, self.rows * self.columns + 1), np.int8)
        if len(data) != self.rows * self.columns or not np.isin(data, values).all():
            raise ValueError(f"a plan in `floors` must have rows x columns cells, each one of {values}")
        return data.reshape(self.rows, self.columns)

    def build(self) -> FloorPlan:
        """Raises ValueError for a record that is damaged."""
        try:
            world_T_grid = pose_matrix(self.position, self.orientation)
            plan = FloorPlan(world_T_grid, self.cell_m, self._grid(self.cells, (UNKNOWN, FREE, OCCUPIED)))
            return replace(plan, walls=self._grid(self.walls, (0, 1)) > 0) if self.walls else plan
        except (FrameError, zlib.error) as error:
            raise ValueError(f"a plan in `floors` is damaged: {error}") from error


class RoomRecord(Struct):
    id: RoomId
    label: str
    polygon: Annotated[list[Point], Meta(min_length=3)]
    storey: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    neighbors: tuple[RoomId, ...] = ()

    def build(self) -> Room:
        return Room(self.id, self.label, np.array(self.polygon), self.storey, self.neighbors)


def floor_record(plan: FloorPlan) -> dict[str, Any]:
    (position, orientation), (rows, columns) = pose_parts(plan.world_T_grid), plan.cells.shape
    return {
        "position": np.round(position, 4).tolist(),
        "orientation": np.round(orientation, 6).tolist(),
        "cell_m": plan.cell_m,
        "rows": rows,
        "columns": columns,
        "cells": to_text(zlib.compress(plan.cells.tobytes())),
        "walls": to_text(zlib.compress(plan.walls.tobytes())),
    }


def room_record(room: Room) -> dict[str, Any]:
    polygon = (room.polygon.round(4) + 0.0).tolist()
    return {"id": room.id, "label": room.label, "polygon": polygon, "storey": room.storey, "neighbors": room.neighbors}


def check_rooms(rooms: Sequence[Room], of_objects: set[int | None]) -> None:
    """Raises ValueError unless each id stands for one room."""
    ids = {room.id for room in rooms}
    if len(ids) < len(rooms):
        raise ValueError("two rooms have the same id")
    named = {key for key in of_objects if key is not None}.union(*(room.neighbors for room in rooms))
    if named - ids:
        raise ValueError(f"room {min(named - ids)} is named, but is not in `rooms`")
