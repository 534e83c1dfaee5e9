"""What all layouts of a folder share: calibration, the up direction, and the settings that override the folder."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame, untimed_stamp_ns
from nopa_ros.core.pose import level_frame
from nopa_ros.sources.folders.numbered import NumberedSource
from nopa_ros.sources.folders.parsing import Lens, PoseReader, Size, same_shape
from nopa_ros.sources.folders.pictures import ColorImage, DepthReader
from nopa_ros.sources.images import depth_in_metres
from nopa_ros.sources.selection import Undecoded
from nopa_ros.sources.upright import quarter_turns_to_upright, turn_onto, turned_for_good, usual_down

_POSE_SAMPLES = 200  #: poses that are read to find the up direction
_SAME_VIEW_TOLERANCE = 0.02
_UP_IN_WORLD = {"arkit": np.array([0.0, 1.0, 0.0]), "level": np.array([0.0, 0.0, 1.0])}


@dataclass(frozen=True)
class StoredFrame:
    """How to read the parts of one frame. A part that the folder lacks is None."""

    color: ColorImage
    depth: DepthReader | None
    pose: PoseReader | None  #: camera to world, with optical axes
    lens: Callable[[], Lens]
    time_s: float | None = None


@dataclass(frozen=True)
class Capture:
    """What the reader of a layout finds in a folder."""

    frames: list[StoredFrame]
    depth_lens: Callable[[], Lens] | None = None  #: None where the depth image shows the colour image's view
    depth_lens_has_own_file: bool = False  #: otherwise `camera.intrinsics` replaces it too
    depth_scale: float = 0.0  #: metres a unit; 0 is millimetres for integers and metres for floats
    #: `given`: the setting `up_axis` describes it. In the others a phone was held any way up, and y is up in
    #: `arkit`, and z in `level`.
    world: Literal["given", "arkit", "level"] = "given"
    original_sizes: Sequence[Size] = ()  #: what the lenses may be for, if the images have been resized since
    is_one_stream: bool = False


class FolderSource(NumberedSource):
    def __init__(self, folder: Path, capture: Capture, config: Config) -> None:
        super().__init__(config.camera)
        self._capture = capture
        self.length, self.frame_id = len(capture.frames), config.world_frame or self.frame_id
        self.is_one_stream = capture.is_one_stream
        self._start_s = next((stored.time_s for stored in capture.frames if stored.time_s is not None), None)
        for part in ("depth", "pose"):
            if not any(getattr(stored, part) for stored in capture.frames):
                raise NopaError(f"{folder} has no {part} with the number of any of its {self.length} colour images")
        if not config.camera.intrinsics:
            with suppress(FrameError):  # That costs only its frame.
                capture.frames[0].lens()  # A lens that all frames need is reported before any work.
        self._world_T_stored, self._quarter_turns = np.eye(4), int(config.camera.sideways == "on")
        if (up := _UP_IN_WORLD.get(capture.world)) is not None:
            self._world_T_stored = turn_onto(up, level_frame(config.up_axis)[:, 2])
            if config.camera.sideways == "auto":
                poses = [partial(self._pose, index) for index in range(self.length)]
                self._quarter_turns = quarter_turns_to_upright(usual_down(poses, up, _POSE_SAMPLES))

    def _stored_pose(self, index: int) -> np.ndarray:
        if not (stored := self._capture.frames[index]).pose:
            raise FrameError("bad_pose", f"{stored.color.name} has no pose")
        return stored.pose()

    def _stamp_ns(self, index: int) -> int:
        time_s, start_s = self._capture.frames[index].time_s, self._start_s
        if time_s is None or start_s is None:
            return untimed_stamp_ns(index)
        # To ROS, a stamp of 0 means that there is none.
        return round(time_s * 1e9) + (0 if start_s > 0 else untimed_stamp_ns(0))

    def _cameras(self, stored: StoredFrame, size: Size, depth_size: Size) -> tuple[Camera, Camera]:
        capture, sizes = self._capture, (size, depth_size, *self._capture.original_sizes)
        depth_camera = None
        if capture.depth_lens and (capture.depth_lens_has_own_file or not self.camera.intrinsics):
            depth_camera = capture.depth_lens().camera(depth_size, *sizes)
        if not self.camera.intrinsics:
            camera = stored.lens().camera(*sizes)
        else:
            camera = Camera(*size, *Lens(*self.camera.intrinsics))
            with suppress(NopaError):
                if depth_camera and _same_view(stored.lens().camera(*sizes), depth_camera):
                    depth_camera = None  # The folder's two lenses are one, so the setting replaces both.
        if not (depth_camera or same_shape(size, depth_size)):
            raise FrameError(
                "calibration_size",
                "{} is {}x{} and its depth {}x{}, which is another shape; ".format(
                    stored.color.name, *size, *depth_size
                )
                + "give the depth its own intrinsics, in intrinsic/intrinsic_depth.txt",
            )
        return camera, depth_camera or camera.fitted_to(*depth_size)

    def _load(self, index: int) -> Undecoded:
        stored = self._capture.frames[index]
        pose = self._world_T_stored @ self._pose(index)
        if not stored.depth:
            raise FrameError("unpaired", f"{stored.color.name} has no depth image")
        return Undecoded(self._stamp_ns(index), pose, partial(self._decode, index, pose, stored.depth))

    def _decode(self, index: int, pose: np.ndarray, read_depth: DepthReader, with_color: bool) -> Frame:
        stored = self._capture.frames[index]
        depth_m = depth_in_metres(read_depth(), self.camera.depth_scale or self._capture.depth_scale)
        size, rgb = stored.color.read(with_color)
        cameras = self._cameras(stored, size, (depth_m.shape[1], depth_m.shape[0]))
        return turned_for_good(Frame(index, self._stamp_ns(index), rgb, depth_m, *cameras, pose), self._quarter_turns)


def _same_view(a: Camera, b: Camera) -> bool:
    shares = [(c.fx / c.width, c.fy / c.height, c.cx / c.width, c.cy / c.height) for c in (a, b)]
    return bool(np.allclose(shares[0], shares[1], rtol=_SAME_VIEW_TOLERANCE))
