"""A folder in the layout of the TUM RGB-D benchmark."""

import heapq
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import pose_matrix
from nopa_ros.sources.base import FrameLoader, Source
from nopa_ros.sources.conventions import optical_pose, time_taken_ns
from nopa_ros.sources.folders.pictures import read_color, read_depth
from nopa_ros.sources.images import depth_in_metres
from nopa_ros.sources.pairing import pair_by_stamp
from nopa_ros.sources.selection import Undecoded
from nopa_ros.sources.tf.links import Pose, Trajectory
from nopa_ros.sources.upright import turned

#: fx, fy, cx, cy at 640x480, from the benchmark's page on file formats
_FREIBURG = {"1": (517.3, 516.5, 318.6, 255.3), "2": (520.9, 521.0, 325.1, 249.7), "3": (535.4, 539.2, 320.1, 247.6)}
_KINECT_DEFAULT = (525.0, 525.0, 319.5, 239.5)
_DEPTH_SCALE = 1 / 5000


def _table(path: Path, layout: str) -> list[tuple[int, int, str]]:
    """(stamp in nanoseconds, line number, the rest of the line), in order of time."""
    rows = []
    for number, line in content_lines(read_text(path)):
        match = re.fullmatch(r"(\d+\.?\d*(?:[eE][+-]?\d{1,2})?)[\s,]+(\S.*?)(?:\s+#.*)?", line)
        if not match or Decimal(match[1]) >= 2**32:
            raise NopaError(f"{path}, line {number}: expected `{layout}` with time in seconds, got {line[:80]!r}")
        rows.append((int(Decimal(match[1]) * 10**9), number, match[2]))
    if not rows:
        raise NopaError(f"{path} has no `{layout}` lines")
    return sorted(rows)


def _poses(path: Path) -> Iterator[tuple[int, Pose]]:
    layout = "timestamp tx ty tz qx qy qz qw"
    for stamp_ns, number, rest in _table(path, layout):
        try:
            x, y, z, qx, qy, qz, qw = map(float, rest.replace(",", " ").split())
        except ValueError as error:
            raise NopaError(f"{path}, line {number}: expected `{layout}`") from error
        with suppress(FrameError):  # Trackers write NaN or zeros while they are lost.
            pose_matrix((x, y, z), (qx, qy, qz, qw))
            yield stamp_ns, (x, y, z, qx, qy, qz, qw)


class TumSource(Source):
    def __init__(self, folder: Path, config: Config) -> None:
        super().__init__(config.camera)
        self._folder = folder
        self._colors, self._depths = (_table(folder / name, "timestamp filename") for name in ("rgb.txt", "depth.txt"))
        self._trajectory = Trajectory("groundtruth.txt", _poses(folder / "groundtruth.txt"))
        self.length, self.frame_id = len(self._colors), config.world_frame or self.frame_id
        sensor = re.search(r"(?:freiburg|fr)([123])", folder.resolve().name + read_text(folder / "rgb.txt")[:200])
        self._assumed = _FREIBURG[sensor[1]] if sensor else _KINECT_DEFAULT
        if not sensor and not self.camera.intrinsics:
            self.notes.add("lens", "assuming a Kinect's lens; for another, set camera.intrinsics")

    def _file(self, name: str) -> Path:
        return self._folder / name.replace("\\", "/")

    def loaders(self) -> Iterator[FrameLoader]:
        every = self.camera.every
        images = heapq.merge(
            ((stamp, False, None if index % every else name) for index, (stamp, _, name) in enumerate(self._colors)),
            ((stamp, True, name) for stamp, _, name in self._depths),
            key=lambda image: image[:2],
        )
        for pair in pair_by_stamp(images, self.camera.sync_slop_s, self.drops):
            yield partial(self._load, *pair)

    def _load(self, index: int, stamp_ns: int, color_name: str, depth_name: str) -> Undecoded:
        pose = optical_pose(self._trajectory.pose_at(time_taken_ns(stamp_ns, self.camera)), self.camera)
        return Undecoded(stamp_ns, pose, partial(self._decode, index, stamp_ns, pose, color_name, depth_name))

    def _decode(
        self, index: int, stamp_ns: int, pose: np.ndarray, color_name: str, depth_name: str, color: bool
    ) -> Frame:
        raw = read_depth(self._file(depth_name))
        depth_m = depth_in_metres(raw, self.camera.depth_scale or (_DEPTH_SCALE if raw.dtype.kind != "f" else 0))
        if not self.camera.intrinsics and depth_m.shape != (480, 640):
            raise FrameError("uncalibrated", "the images are not a Kinect's 640x480; set camera.intrinsics=fx,fy,cx,cy")
        size = depth_size = depth_m.shape[1], depth_m.shape[0]
        rgb = None
        if color or self.camera.intrinsics:
            size, rgb = read_color(self._file(color_name), color)
        fx, fy, cx, cy = self.camera.intrinsics or self._assumed
        camera = Camera(*(size if self.camera.intrinsics else depth_size), fx, fy, cx, cy)
        frame = Frame(index, stamp_ns, rgb, depth_m, camera, camera.fitted_to(*depth_size), pose)
        return turned(frame, int(self.camera.sideways == "on"))
