"""`color/`, `depth/` and `pose/` with one numbered file for each frame, as ScanNet's exporter and many others write."""

from pathlib import Path

from nopa_ros.core.errors import NopaError
from nopa_ros.sources.folders.parsing import PoseReader, first_existing, lens_file, pose_files, pose_table
from nopa_ros.sources.folders.pictures import color_files, depth_files
from nopa_ros.sources.folders.source import Capture, StoredFrame

_COLOR_FOLDERS = ("color", "colour", "rgb", "images", "image")
_DEPTH_FOLDERS = ("depth", "depths")
POSES = ("pose", "poses", "poses.txt", "pose.txt", "traj.txt")
_SCANNET_LENSES = ("intrinsic/intrinsic_{}.txt", "intrinsic_{}.txt", "intrinsics_{}.txt")
_LENSES = ("intrinsics.txt", "intrinsic.txt", "camera-intrinsics.txt", "K.txt", "cam_K.txt")
_SCANNET_SIZES = ((1296, 968), (640, 480))  #: exporters resize the images, and leave the intrinsics as they were


def _poses(folder: Path, numbers: list[float]) -> dict[float, PoseReader]:
    path = first_existing(folder, POSES)
    if not path:
        raise NopaError(f"{folder} has no poses; add pose/ with a 4x4 camera-to-world matrix for each image")
    if path.is_dir():
        return pose_files(path)
    if len(table := pose_table(path)) != len(numbers):
        raise NopaError(f"{path} has {len(table)} poses for {len(numbers)} colour images; it needs one for each")
    return dict(zip(numbers, table, strict=True))


def read_plain(folder: Path) -> Capture | None:
    color_folder, depth_folder = first_existing(folder, _COLOR_FOLDERS), first_existing(folder, _DEPTH_FOLDERS)
    if not (color_folder and depth_folder):
        return None
    colors, depths = color_files(color_folder), depth_files(depth_folder)
    if not colors:
        raise NopaError(f"{color_folder} has no numbered images, such as 0.jpg")
    poses = _poses(folder, list(colors))
    color_lens = first_existing(folder, (name.format("color") for name in _SCANNET_LENSES))
    depth_lens = first_existing(folder, (name.format("depth") for name in _SCANNET_LENSES))
    lens = lens_file(color_lens or first_existing(folder, _LENSES) or folder / _LENSES[0])
    return Capture(
        [StoredFrame(color, depths.get(number), poses.get(number), lens) for number, color in colors.items()],
        depth_lens=lens_file(depth_lens) if depth_lens else None,
        depth_lens_has_own_file=bool(depth_lens),
        original_sizes=_SCANNET_SIZES if color_lens else (),
    )
