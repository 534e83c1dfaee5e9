"""A capture of the iPhone app Record3D: an `.r3d` file, zipped or unpacked, or its "EXR + JPG sequence"."""

import math
import os
import zipfile
from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from nopa_ros.core.errors import NopaError
from nopa_ros.core.pose import pose_matrix
from nopa_ros.core.validation import explain
from nopa_ros.sources.conventions import CAMERA_AXES
from nopa_ros.sources.folders.parsing import File, Lens, numbered_files, open_zip, reading
from nopa_ros.sources.folders.pictures import DepthReader, color_files, without_doubtful
from nopa_ros.sources.folders.source import Capture, StoredFrame


class _Metadata(BaseModel):
    w: PositiveInt
    h: PositiveInt
    dw: PositiveInt | None = None
    K: Annotated[list[float], Field(min_length=9, max_length=9)]  #: column by column
    poses: list[Annotated[list[float], Field(min_length=7, max_length=7)]]  #: qx, qy, qz, qw, x, y, z; OpenGL's axes
    perFrameIntrinsicCoeffs: list[Lens] = []
    frameTimestamps: list[Annotated[float, Field(ge=0, lt=2**32)]] = []
    fps: Annotated[float, Field(ge=0)] = 0

    def lens(self, number: int) -> Lens:
        if number < len(self.perFrameIntrinsicCoeffs):
            return self.perFrameIntrinsicCoeffs[number]
        return Lens(self.K[0], self.K[4], self.K[6], self.K[7])

    def pose(self, number: int) -> np.ndarray:
        return np.asarray(pose_matrix(self.poses[number][4:], self.poses[number][:4]) @ CAMERA_AXES["opengl"])

    def time_s(self, number: int) -> float | None:
        if number < len(self.frameTimestamps):
            return self.frameTimestamps[number]
        return number / self.fps if self.fps else None


def _unpack(file: File, dtype: str, metadata: _Metadata) -> np.ndarray:
    import lzfse

    with reading(file) as data:
        try:
            pixels = np.frombuffer(lzfse.decompress(data), dtype)
        except lzfse.error as error:
            raise ValueError("it is not LZFSE data") from error
        # Early releases do not give the depth's size, but it has the colour's shape.
        return pixels.reshape(-1, metadata.dw or round(math.sqrt(pixels.size * metadata.w / metadata.h)))


def _packed_depth(file: File, confidence: File | None, metadata: _Metadata) -> np.ndarray:
    depth_m = _unpack(file, "<f4", metadata)
    return without_doubtful(depth_m, _unpack(confidence, "u1", metadata)) if confidence else depth_m.copy()


def _exr_depth(file: File) -> np.ndarray:
    os.environ.setdefault("OPENCV_IO_ENABLE_OPENEXR", "1")  # OpenCV reads no EXR without it.
    with reading(file) as data:
        try:
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        except cv2.error as error:
            raise ValueError(error.err) from error
        if pixels is None:
            raise ValueError("it is not an EXR image")
    return np.ascontiguousarray(pixels[..., 2] if pixels.ndim == 3 else pixels)  # The red channel holds the depth.


def read_record3d(path: Path) -> Capture | None:
    is_zipped = path.suffix.lower() == ".r3d" and not path.is_dir()
    root: File = zipfile.Path(open_zip(path, "Record3D")) if is_zipped else path
    packed = (root / "rgbd").is_dir()
    file = next((root / name for name in ("metadata", "metadata.json") if (root / name).exists()), None)
    exr_files = numbered_files(root / "depth", r"(\d+)\.exr")
    if not (file and (packed or exr_files)):
        return None
    try:
        with reading(file) as data:
            text = data.decode("utf-8-sig")
        metadata = _Metadata.model_validate_json(text)
    except ValidationError as error:
        raise NopaError(f"{file} is not Record3D's metadata: {explain(error)}") from error
    depths: dict[float, DepthReader] = {number: partial(_exr_depth, exr) for number, exr in exr_files.items()}
    confidences = numbered_files(root / "rgbd", r"(\d+)\.conf")
    for number, depth in numbered_files(root / "rgbd", r"(\d+)\.depth").items():
        depths[number] = partial(_packed_depth, depth, confidences.get(number), metadata)
    frames = [
        StoredFrame(
            color,
            depths.get(number),
            partial(metadata.pose, int(number)) if number < len(metadata.poses) else None,
            partial(metadata.lens, int(number)),
            metadata.time_s(int(number)),
        )
        for number, color in color_files(root / ("rgbd" if packed else "rgb"), r"(\d+)", r"\.jpe?g").items()
    ]
    return Capture(frames, world="arkit", original_sizes=[(metadata.w, metadata.h)], is_one_stream=is_zipped)
