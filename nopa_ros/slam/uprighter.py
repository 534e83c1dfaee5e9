"""Stands a camera's images upright for the networks, however it is mounted or rolls."""

import math

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import level_frame
from nopa_ros.map.bearings import Bearings
from nopa_ros.slam.gravity import is_due, judge, observe
from nopa_ros.sources.upright import turned

_LEAST_GRAVITY_IN_IMAGE = 0.3  # Of a unit gravity. A camera that sees less looks down or up, and keeps its turn.
_TURN_AT_RAD = math.radians(55)  # More than half a quarter, so that an image which is askew does not flip to and fro.


class Uprighter:
    """Give it one camera's frames in order. It finds which way is up as the map does, since it comes before the map."""

    def __init__(self, config: Config) -> None:
        self._is_on = config.camera.sideways == "auto"
        self._limits_m = config.fusion.min_depth_m, config.fusion.max_depth_m
        self._up, self._bearings = level_frame(config.up_axis)[:, 2], Bearings() if config.up_axis == "auto" else None
        self._quarters = 0

    def seek_up(self, frame: Frame) -> None:
        if self._is_on and self._bearings and (seen := observe(self._bearings, frame, *self._limits_m)):
            self._up, is_sure = judge(seen, self._up) if is_due(seen) else (self._up, False)
            self._bearings = None if is_sure else seen

    def turn(self, frame: Frame) -> Frame:
        if not self._is_on:
            return frame
        self.seek_up(frame)
        x_down, y_down, _ = -self._up @ frame.world_T_camera[:3, :3]
        roll_rad = math.atan2(x_down, y_down)
        left_rad = math.remainder(roll_rad - self._quarters * np.pi / 2, 2 * np.pi)
        if math.hypot(x_down, y_down) > _LEAST_GRAVITY_IN_IMAGE and abs(left_rad) > _TURN_AT_RAD:
            self._quarters = round(roll_rad / (np.pi / 2)) % 4
        return turned(frame, self._quarters)
