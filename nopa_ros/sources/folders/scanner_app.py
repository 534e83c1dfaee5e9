"""The "All Data" export of the iPhone app 3D Scanner App. Its poses have OpenGL's axes, in ARKit's world."""

from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.validation import explain
from nopa_ros.sources.conventions import CAMERA_AXES
from nopa_ros.sources.folders.parsing import File, Lens, numbered_files, reading, rigid_pose
from nopa_ros.sources.folders.pictures import color_files, confident_depths, depth_files
from nopa_ros.sources.folders.source import Capture, StoredFrame

_FRAME = r"frame_(\d+)"
_FULL_SIZE = (1920, 1440)


class _Record(BaseModel):
    cameraPoseARFrame: Annotated[list[float], Field(min_length=16, max_length=16)]  #: row by row
    intrinsics: Annotated[list[float], Field(min_length=9, max_length=9)]
    time: Annotated[float, Field(ge=0, lt=2**32)] | None = None

    def pose(self) -> np.ndarray:
        return np.asarray(rigid_pose(np.array(self.cameraPoseARFrame)) @ CAMERA_AXES["opengl"])

    def lens(self) -> Lens:
        return Lens(*(self.intrinsics[place] for place in (0, 4, 2, 5)))


def _read_record(file: File) -> _Record:
    with reading(file, "bad_pose") as data:
        try:
            return _Record.model_validate_json(data.decode("utf-8-sig"))
        except ValidationError as error:
            raise ValueError(f"it is not a frame of 3D Scanner App: {explain(error)}") from error


def read_scanner_app(folder: Path) -> Capture | None:
    """The app keeps the depth and the pose of every frame, but the colour of only some."""
    if not (files := numbered_files(folder, _FRAME + r"\.json")):
        return None
    colors = color_files(folder, _FRAME, r"\.jpe?g")
    depths = confident_depths(depth_files(folder, r"depth_(\d+)"), depth_files(folder, r"conf_(\d+)"))
    for found, names in ((colors, "frame_00000.jpg"), (depths, "depth_00000.png")):
        if not found:
            raise NopaError(f'{folder} has no files such as {names}; export "All Data" of a scan made with the LiDAR')
    frames = []
    for number, color in colors.items():
        file = files.get(number, folder / f"frame_{number:05}.json")
        try:
            record = _read_record(file)
            frames.append(StoredFrame(color, depths.get(number), record.pose, record.lens, record.time))
        except FrameError:  # It fails again in its turn, and costs only its frame.
            frames.append(StoredFrame(color, depths.get(number), partial(_pose_in, file), partial(_lens_in, file)))
    return Capture(frames, depth_scale=0.001, world="arkit", original_sizes=[_FULL_SIZE])


def _pose_in(file: File) -> np.ndarray:
    return _read_record(file).pose()


def _lens_in(file: File) -> Lens:
    return _read_record(file).lens()
