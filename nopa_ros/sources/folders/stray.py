"""A capture of the iPhone app Stray Scanner. Its poses have optical axes, in ARKit's world."""

import re
from functools import partial
from pathlib import Path

from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.pose import pose_matrix
from nopa_ros.sources.folders.parsing import Lens, first_existing, lens_file
from nopa_ros.sources.folders.pictures import Video, confident_depths, depth_files
from nopa_ros.sources.folders.plain import POSES
from nopa_ros.sources.folders.source import Capture, StoredFrame

_POSE_COLUMNS = ["x", "y", "z", "qx", "qy", "qz", "qw"]
_ALWAYS_GIVEN = {"timestamp", "frame", *_POSE_COLUMNS}  #: in every row, if the header names them
_VIDEO_SIZE = (1920, 1440)


def _odometry(path: Path) -> list[dict[str, float]]:
    """Each row by its columns' names. The first releases wrote only the pose's columns, and no header."""
    columns, rows = _POSE_COLUMNS, []
    for number, line in content_lines(read_text(path)):
        cells = [cell.strip('" ').lower() for cell in re.split("[,;\t]", line)]
        if set(_POSE_COLUMNS) <= set(cells):
            columns = cells
        elif any(cells):
            try:
                row = {
                    name: float(cell)
                    for name, cell in zip(columns, cells, strict=True)
                    if name in _ALWAYS_GIVEN or (cell and name in Lens._fields)
                }
                if not all(0 <= row.get(name, 0) < 2**32 for name in ("timestamp", "frame")):
                    raise ValueError("an impossible time or frame")
            except ValueError as error:
                raise NopaError(f"{path}, line {number}: expected `{', '.join(columns)}`, got {line[:80]!r}") from error
            rows.append(row)
    return rows


def read_stray(folder: Path) -> Capture | None:
    # Without its video, it is still known by the app's other files, unless it has been made into a plain folder.
    has_parts = first_existing(folder, ("camera_matrix.csv", "depth")) and not first_existing(folder, POSES)
    if not ((folder / "odometry.csv").exists() and (has_parts or (folder / "rgb.mp4").exists())):
        return None
    video, last_lens = Video(folder / "rgb.mp4"), lens_file(folder / "camera_matrix.csv")
    depths = confident_depths(depth_files(folder / "depth"), depth_files(folder / "confidence"))
    frames = []
    for position, row in enumerate(_odometry(folder / "odometry.csv")):
        number, pose = int(row.get("frame", position)), [row[name] for name in _POSE_COLUMNS]
        lens = partial(Lens, *(row[name] for name in Lens._fields)) if row.keys() >= set(Lens._fields) else last_lens
        read_pose = partial(pose_matrix, pose[:3], pose[3:])
        frames.append(StoredFrame(video.frame(number), depths.get(number), read_pose, lens, row.get("timestamp")))
    return Capture(frames, depth_scale=0.001, world="arkit", original_sizes=[_VIDEO_SIZE], is_one_stream=True)
