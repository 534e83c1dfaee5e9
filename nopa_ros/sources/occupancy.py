"""A navigation stack's nav_msgs/OccupancyGrid, from a topic or a bag, as a floor plan."""

import math
from typing import Any

import numpy as np

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.floor_plan import FREE, MAX_SIDE_CELLS, OCCUPIED, UNKNOWN, FloorPlan
from nopa_ros.core.pose import pose_matrix

OCCUPANCY_GRID = "nav_msgs/msg/OccupancyGrid"
_MOST_FREE_PERCENT, _LEAST_OCCUPIED_PERCENT = 25, 65  # The thresholds of Nav2's map saver.


def plan_from_message(message: Any, topic: str, world_frame: str) -> FloorPlan:
    """Raises NopaError for a map that cannot be used."""
    info, frame, what = message.info, message.header.frame_id.lstrip("/"), f"floor.map_topic: the map on {topic}"
    if frame != world_frame:
        raise NopaError(
            f"{what} is in the frame {frame!r}, and the graph in {world_frame!r}; "
            "set world_frame to the map's, or leave floor.map_topic empty"
        )
    if not 0 < min(info.width, info.height) <= max(info.width, info.height) <= MAX_SIDE_CELLS:
        raise NopaError(f"{what} has {info.width}x{info.height} cells; each side must have 1 to {MAX_SIDE_CELLS}")
    if len(message.data) != info.width * info.height:
        raise NopaError(f"{what} has {len(message.data)} values for {info.width}x{info.height} cells")
    if not 0 < info.resolution < math.inf:
        raise NopaError(f"{what} has a resolution of {info.resolution}")
    at, turn = info.origin.position, info.origin.orientation
    quaternion = turn.x, turn.y, turn.z, turn.w
    try:  # A ROS 1 publisher that never sets the orientation sends four zeros.
        world_T_grid = pose_matrix((at.x, at.y, at.z), quaternion if any(quaternion) else (0, 0, 0, 1))
    except FrameError as error:
        raise NopaError(f"{what} has an origin that is {error}") from error
    percent = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    cells = np.full_like(percent, UNKNOWN)
    cells[(percent >= 0) & (percent <= _MOST_FREE_PERCENT)] = FREE
    cells[percent >= _LEAST_OCCUPIED_PERCENT] = OCCUPIED
    cell_m = float(f"{info.resolution:.7g}")  # The message's float32 makes 0.05 into 0.0500000007.
    return FloorPlan(world_T_grid, cell_m, cells)
