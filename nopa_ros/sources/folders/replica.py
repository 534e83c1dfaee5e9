"""A Replica scene in the layout of iMAP and NICE-SLAM: `results/` and `traj.txt`."""

from pathlib import Path

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from nopa_ros.core.errors import MAX_SETTINGS_BYTES, NopaError
from nopa_ros.core.files import read_text
from nopa_ros.core.validation import explain
from nopa_ros.sources.folders.parsing import Lens, first_existing, pose_table
from nopa_ros.sources.folders.pictures import color_files, depth_files
from nopa_ros.sources.folders.source import Capture, StoredFrame


class _Camera(BaseModel):
    w: PositiveInt
    h: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    scale: PositiveFloat = 6553.5  #: depth units a metre


class _Parameters(BaseModel):
    camera: _Camera


_PUBLISHED = _Camera(w=1200, h=680, fx=600, fy=600, cx=599.5, cy=339.5)


def read_replica(folder: Path) -> Capture | None:
    colors = color_files(folder / "results", r"frame(\d+)")
    if not colors:
        return None
    depths = depth_files(folder / "results", r"depth(\d+)")
    poses = dict(enumerate(pose_table(folder / "traj.txt")))
    if len(poses) == len(colors):  # Whoever thinned out the images has thinned out the poses too.
        poses = dict(zip(map(int, colors), poses.values(), strict=True))
    file = first_existing(folder, ("cam_params.json", "../cam_params.json"))
    try:
        camera = _Parameters.model_validate_json(read_text(file, MAX_SETTINGS_BYTES)).camera if file else _PUBLISHED
    except ValidationError as error:
        raise NopaError(f"{file}: {explain(error)}") from error
    lens = Lens(camera.fx, camera.fy, camera.cx, camera.cy)
    frames = [
        StoredFrame(color, depths.get(number), poses.get(int(number)), lambda: lens) for number, color in colors.items()
    ]
    return Capture(frames, depth_scale=1 / camera.scale, original_sizes=[(camera.w, camera.h)])
