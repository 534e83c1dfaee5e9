"""Whether a camera moves while its pose stays the same."""

from collections import deque

import numpy as np

from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import motion_between
from nopa_ros.sources.consistency.pairs import changed, grid_readings

_FROZEN_M, _FROZEN_RAD = 0.03, 0.02  # A pose that stays this near to what it was has not changed.
_NEW_VIEW = 0.3  # The share of the readings that have changed in a view that is kept.
_MIN_VIEWS, _MAX_VIEWS = 8, 16
_MIN_READINGS = 20
_SAME_SURFACE = 0.97  # A reading of at least this share of a pixel's farthest shows the same surface.
_SEEN_AGAIN = 3  # Views that show it, if it is a background.
# Shares of the pixels that have none. A crowd before a fixed camera reaches 0.35, and a walk averages 0.65 to 1.
_MOVING_SHARE, _FIXED_SHARE = 0.5, 0.15
FROZEN = (
    "the view keeps changing, but the camera's pose does not. Start odometry or SLAM, and record /tf; if the poses are "
    "on an Odometry or Pose topic and not in TF, set camera.pose_topic"
)


class FrozenPose:
    """People who pass a fixed camera uncover the same background again and again. A moving camera has none."""

    def __init__(self) -> None:
        self._pose: np.ndarray | None = None
        self._views = deque[np.ndarray](maxlen=_MAX_VIEWS)
        self.is_frozen = False

    def add(self, frame: Frame) -> None:
        shift_m, turn_rad = (np.inf, 0) if self._pose is None else motion_between(self._pose, frame.world_T_camera)
        if shift_m > _FROZEN_M or turn_rad > _FROZEN_RAD:
            self.is_frozen, self._pose = False, frame.world_T_camera
            self._views.clear()
            return
        readings_m, views = grid_readings(frame), self._views
        if views and views[-1].shape != readings_m.shape:
            views.clear()
        if (count := np.count_nonzero(readings_m > 0)) < _MIN_READINGS:
            return
        if not views or np.count_nonzero(changed(views[-1], readings_m)) > _NEW_VIEW * count:
            views.append(readings_m)
            needed = _FIXED_SHARE if self.is_frozen else _MOVING_SHARE
            self.is_frozen = len(views) >= _MIN_VIEWS and _fleeting_share(np.nan_to_num(views)) > needed


def _fleeting_share(views_m: np.ndarray) -> float:
    """Of the pixels that mostly have a reading, those whose farthest surface is hardly seen again."""
    views_m = views_m[:, (views_m > 0).mean(0) > 0.5]
    sightings = (views_m > _SAME_SURFACE * views_m.max(0)).sum(0)
    return float(np.count_nonzero(sightings < _SEEN_AGAIN) / max(len(sightings), _MIN_READINGS))
