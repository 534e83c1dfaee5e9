"""A 3RScan or ReplicaSSG scan, unpacked or as the `sequence.zip` that 3RScan ships."""

import re
import zipfile
from collections.abc import Generator
from functools import partial
from pathlib import Path

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame, untimed_stamp_ns
from nopa_ros.core.pose import level_frame
from nopa_ros.sources.base import PassedOver
from nopa_ros.sources.folders.numbered import NumberedSource
from nopa_ros.sources.folders.parsing import File, Lens, open_zip, read_pose, reading
from nopa_ros.sources.folders.pictures import read_color, read_depth
from nopa_ros.sources.images import depth_in_metres
from nopa_ros.sources.selection import Selector, Undecoded
from nopa_ros.sources.upright import turned_for_good, usual_down

_POSE_SAMPLES = 20  #: poses that are read to find whether the images are upright


def find_sequence(path: Path) -> Path | None:
    """The folder or zip that holds the frames of the scan at `path`, if it is a scan."""
    for folder in (path / "sequence", path):
        if (folder / "_info.txt").is_file():
            return folder
    return next((file for file in (path / "sequence.zip", path) if file.suffix == ".zip" and file.is_file()), None)


def _files(sequence: Path) -> dict[str, File]:
    """By name. Rendered depth or SLAM poses may lie in a folder beside a zip file."""
    if sequence.is_dir():
        return {file.name: file for file in sequence.iterdir()}
    archive, extras = open_zip(sequence, "zip"), sequence.with_suffix("")
    zipped = {Path(name).name: zipfile.Path(archive, name) for name in archive.namelist()}
    return {**zipped, **(_files(extras) if extras.is_dir() else {})}


def _parse_info(data: bytes) -> tuple[Camera, Camera, float]:
    """The colour camera, the depth camera, and metres per depth unit."""
    info = dict(re.findall(r"^\s*m_(\S+?)[ \t]*=([^#\r\n]*)", data.decode("utf-8-sig"), re.MULTILINE))

    def numbers(key: str, count: int) -> list[float]:
        values = [float(word) for word in info.get(key, "").split()]
        if len(values) != count or not np.isfinite(values).all() or values[0] <= 0:
            raise ValueError(f"m_{key} must be {count} number(s), the first above 0")
        return values

    def camera(kind: str) -> Camera:
        k = numbers(f"calibration{kind.title()}Intrinsic", 16)
        return Camera(int(numbers(f"{kind}Width", 1)[0]), int(numbers(f"{kind}Height", 1)[0]), k[0], k[5], k[2], k[6])

    return camera("color"), camera("depth"), 1 / numbers("depthShift", 1)[0]


class ScanSource(NumberedSource):
    def __init__(self, sequence: Path, config: Config) -> None:
        super().__init__(config.camera)
        self._sequence, self._files = sequence, _files(sequence)
        self.is_one_stream = sequence.is_file()
        self._pose_suffix = ".slam.pose.txt" if config.camera.poses == "slam" else ".pose.txt"
        with reading(self._file("_info.txt", "bad_info"), "bad_info") as data:
            self._color_camera, self._depth_camera, scale = _parse_info(data)
        if config.camera.intrinsics:
            camera = Camera(self._color_camera.width, self._color_camera.height, *Lens(*config.camera.intrinsics))
            self._depth_camera = camera if self._depth_camera == self._color_camera else self._depth_camera
            self._color_camera = camera
        self._scale = config.camera.depth_scale or scale
        found = (re.fullmatch(r"(frame-(\d+))\.color\.jpg", name) for name in self._files)
        self.stems = [match[1] for match in sorted(filter(None, found), key=lambda match: int(match[2]))]
        if not any(stem + self._pose_suffix in self._files for stem in self.stems):
            raise NopaError(f"{sequence} has no frame-NNNNNN.color.jpg with a frame-NNNNNN{self._pose_suffix}")
        self.length, self.frame_id = len(self.stems), config.world_frame or self.frame_id
        sizes = {(camera.width, camera.height) for camera in (self._color_camera, self._depth_camera)}
        rendered = any(name.endswith(".rendered.depth.png") for name in self._files)
        self.dataset = "3RScan" if len(sizes) > 1 or rendered else "ReplicaSSG"
        self._sideways = config.camera.sideways == "on" or (
            config.camera.sideways == "auto" and self.dataset == "3RScan" and not self._upright(config.up_axis)
        )

    def _file(self, name: str, cause: str = "bad_image") -> File:
        if name not in self._files:
            raise FrameError(cause, f"{self._sequence} lacks {name}")
        return self._files[name]

    def _stored_pose(self, index: int) -> np.ndarray:
        return read_pose(self._file(self.stems[index] + self._pose_suffix, "bad_pose"))

    def _upright(self, up_axis: str) -> bool:
        """Whether the poses show that the images' rows already run down."""
        poses = [partial(self._pose, index) for index in range(self.length)]
        x_down, y_down, _ = usual_down(poses, level_frame(up_axis)[:, 2], _POSE_SAMPLES)
        return bool(y_down > max(0.5, x_down))

    def selected(
        self, selector: Selector, color: bool, ahead: int, limit: int | None
    ) -> Generator[Frame | PassedOver, None, None]:
        # Without colour there is nothing to decompress, and a second thread would only contend for the interpreter.
        return super().selected(selector, color, ahead if color else 0, limit)

    def _load(self, index: int) -> Undecoded:
        pose = self._pose(index)
        return Undecoded(untimed_stamp_ns(index), pose, partial(self._decode, index, pose))

    def _decode(self, index: int, pose: np.ndarray, color: bool) -> Frame:
        stem, camera, depth_camera = self.stems[index], self._color_camera, self._depth_camera
        rgb = read_color(self._file(f"{stem}.color.jpg"), True)[1] if color else None
        if (rendered := f"{stem}.rendered.depth.png") in self._files:
            raw, depth_camera = read_depth(self._file(rendered)), camera
            if raw.shape == (camera.width, camera.height):  # 3RScan's renderer saves it already turned
                raw = np.rot90(raw)
        else:
            raw = read_depth(self._file(f"{stem}.depth.pgm"))
        depth_m = depth_in_metres(np.ascontiguousarray(raw), self._scale)
        frame = Frame(index, untimed_stamp_ns(index), rgb, depth_m, camera, depth_camera, pose)
        return turned_for_good(frame, int(self._sideways))
