"""Which kind of input a path is."""

from contextlib import suppress
from pathlib import Path

from nopa_ros.config import Config
from nopa_ros.core.errors import NopaError
from nopa_ros.sources.bags.reader import bag_files
from nopa_ros.sources.bags.source import BagSource
from nopa_ros.sources.base import Source
from nopa_ros.sources.folders.arkit_scenes import read_arkit_scenes
from nopa_ros.sources.folders.plain import read_plain
from nopa_ros.sources.folders.record3d import read_record3d
from nopa_ros.sources.folders.replica import read_replica
from nopa_ros.sources.folders.scan import ScanSource, find_sequence
from nopa_ros.sources.folders.scanner_app import read_scanner_app
from nopa_ros.sources.folders.seven_scenes import read_seven_scenes
from nopa_ros.sources.folders.source import Capture, FolderSource
from nopa_ros.sources.folders.stray import read_stray
from nopa_ros.sources.folders.tum import TumSource

#: Each gives None for a folder of another layout. The most general comes last.
_LAYOUTS = (read_record3d, read_stray, read_scanner_app, read_arkit_scenes, read_replica, read_seven_scenes, read_plain)
_NAMED_PARTS = 10


def _capture(path: Path) -> Capture | None:
    return next(filter(None, (read(path) for read in _LAYOUTS)), None)


def _recordings_inside(folder: Path) -> list[str]:
    """The first few subfolders that could be opened, for someone who has named a whole data set."""
    names = []
    for child in sorted(folder.glob("*/"))[:_NAMED_PARTS]:
        with suppress(NopaError, OSError):
            if child.is_dir() and (_capture(child) or find_sequence(child) or bag_files(child)):
                names.append(child.name)
    return names


def open_source(path: Path | str, config: Config) -> Source:
    path = Path(path).expanduser()
    if not path.exists():
        raise NopaError(f"{path} does not exist")
    if (path / "rgb.txt").exists():
        return TumSource(path, config)
    if sequence := find_sequence(path):
        return ScanSource(sequence, config)
    if capture := _capture(path) or read_plain(path / "frames"):
        return FolderSource(path, capture, config)
    if bag_files(path) or path.name == "metadata.yaml" or (path / "metadata.yaml").exists():
        return BagSource(path, config)
    inside = _recordings_inside(path)
    raise NopaError(
        f"{path} is not a ROS bag (.mcap, .db3, .bag or their folder), a folder with color/, depth/ and pose/, or a "
        "recording of 3RScan, ReplicaSSG, Replica, 7-Scenes, TUM, ARKitScenes, "
        "Stray Scanner, Record3D or 3D Scanner App"
        + (f"; name one of the recordings in it, such as {', '.join(inside)}" if inside else "")
    )
