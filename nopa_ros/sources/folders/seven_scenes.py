"""A sequence of 7-Scenes, or of the other data sets that 3DMatch gives in that layout."""

from pathlib import Path

from nopa_ros.sources.folders.parsing import Lens, first_existing, lens_file, pose_files
from nopa_ros.sources.folders.pictures import color_files, depth_files
from nopa_ros.sources.folders.source import Capture, StoredFrame

_STEM = r"frame[-_](\d+)"
#: 7-Scenes publishes only the lens of its Kinect's depth, which is not aligned to the colour: that has a wider view.
_KINECT_DEPTH, _KINECT_COLOR = Lens(585, 585, 320, 240), Lens(525, 525, 320, 240)


def read_seven_scenes(folder: Path) -> Capture | None:
    colors = color_files(folder, _STEM + r"\.color")
    if not colors:
        return None
    depths, poses = depth_files(folder, _STEM + r"\.depth"), pose_files(folder, _STEM + r"\.pose")
    file = first_existing(folder, ("camera-intrinsics.txt", "intrinsics.txt", "../camera-intrinsics.txt"))
    depth_lens = lens_file(file) if file else lambda: _KINECT_DEPTH

    def lens() -> Lens:
        return _KINECT_COLOR if depth_lens() == _KINECT_DEPTH else depth_lens()

    frames = [StoredFrame(color, depths.get(number), poses.get(number), lens) for number, color in colors.items()]
    return Capture(frames, depth_lens=depth_lens, original_sizes=[(640, 480)])
