"""rviz/nopa.rviz, adapted to one run. The launch files use this, so it imports no pip dependency."""

from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory

#: RViz starts with its eye in this direction from a point above the view frame's origin. Captions are laid out for it.
YAW, PITCH, FOCUS_HEIGHT_M = 4.4, 0.95, 1.0
LIVE_DISTANCE_M = 16.0  #: A map that is still to be built cannot be measured. This shows 16 m from side to side.


def write_config(
    path: Path, fixed_frame: str, view_frame: str, distance_m: float = LIVE_DISTANCE_M, detections: bool = True
) -> None:
    """The file appears only once it is complete."""
    config = yaml.safe_load(Path(get_package_share_directory("nopa_ros"), "rviz", "nopa.rviz").read_text())
    manager = config["Visualization Manager"]
    displays: dict[str, Any] = {display["Name"]: display for display in manager["Displays"]}
    displays["Grid"]["Reference Frame"] = view_frame
    if not detections:
        manager["Displays"].remove(displays["Detections"])
    manager["Global Options"]["Fixed Frame"] = fixed_frame.lstrip("/")
    aim = {"Target Frame": view_frame, "Focal Point": {"X": 0, "Y": 0, "Z": FOCUS_HEIGHT_M}, "Distance": distance_m}
    views = manager["Views"]
    views["Current"] |= {"Yaw": YAW, "Pitch": PITCH}
    for view in (views["Current"], *views["Saved"]):
        view |= aim
    views["Saved"].insert(0, views["Current"] | {"Name": "Start"})
    partial = path.with_suffix(".partial")
    partial.write_text(yaml.safe_dump(config), encoding="utf-8")
    partial.replace(path)
