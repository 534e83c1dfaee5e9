"""A scan of ARKitScenes, from its `3dod` or its `raw` download. Its world has z up, and is that of its labels."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.pose import pose_parts, rigid
from nopa_ros.sources.folders.parsing import File, Lens, numbered_files, reading
from nopa_ros.sources.folders.pictures import color_files, confident_depths, depth_files
from nopa_ros.sources.folders.source import Capture, StoredFrame
from nopa_ros.sources.tf.links import Trajectory

_TIMED = r".*_(\d+\.\d+)"  # The files are named for the scan, and for their time in seconds.
_SAME_TIME_S = 0.0025  # The names of one frame's files may differ in their last digit.
_ROW = "time, a rotation vector and a translation"


def _trajectory(path: Path) -> Trajectory:
    """The file holds the world's pose in the camera."""
    poses = []
    for number, line in content_lines(read_text(path)):
        try:
            time_s, *numbers = map(float, line.split())
            if len(numbers) != 6 or not (0 <= time_s < 2**32 and np.abs(numbers).max() < 1e9):
                raise ValueError("not a pose")
        except ValueError as error:
            raise NopaError(f"{path}, line {number}: expected a {_ROW}, got {line[:80]!r}") from error
        camera_T_world = rigid(Rotation.from_rotvec(numbers[:3]).as_matrix(), numbers[3:])
        position, quaternion = pose_parts(np.linalg.inv(camera_T_world))
        poses.append((round(round(time_s, 3) * 1e9), (*position, *quaternion)))
    return Trajectory(path.name, poses)


def _read_lens(file: File) -> Lens:
    with reading(file, "uncalibrated") as data:
        if len(numbers := [float(word) for word in data.decode("utf-8-sig").split()]) != 6:
            raise ValueError("expected width, height, fx, fy, cx and cy")
    return Lens(*numbers[2:])


def _missing_lens(folder: Path) -> Lens:
    raise FrameError("uncalibrated", f"{folder} has no .pincam files; download them, or set camera.intrinsics")


def _nearest(times_s: np.ndarray, time_s: float) -> float:
    return float(times_s[np.abs(times_s - time_s).argmin()]) if len(times_s) else np.inf


def read_arkit_scenes(folder: Path) -> Capture | None:
    folders = (folder, *sorted(folder.glob("*_frames")))
    if not (frames := next((each for each in folders if (each / "lowres_wide").is_dir()), None)):
        return None
    trajectory, colors = _trajectory(frames / "lowres_wide.traj"), color_files(frames / "lowres_wide", _TIMED)
    depths = confident_depths(depth_files(frames / "lowres_depth", _TIMED), depth_files(frames / "confidence", _TIMED))
    lenses = numbered_files(lens_folder := frames / "lowres_wide_intrinsics", _TIMED + r"\.pincam")
    depth_times_s, lens_times_s, stored = np.array(list(depths)), np.array(list(lenses)), []
    for time_s, color in colors.items():
        depth_s, lens_file = _nearest(depth_times_s, time_s), lenses.get(_nearest(lens_times_s, time_s))
        depth = depths[depth_s] if abs(depth_s - time_s) < _SAME_TIME_S else None
        lens = partial(_read_lens, lens_file) if lens_file else partial(_missing_lens, lens_folder)
        stored.append(StoredFrame(color, depth, partial(trajectory.pose_at, round(time_s * 1e9)), lens, time_s))
    return Capture(stored, depth_scale=0.001, world="level")
