"""Stands a camera's images upright for the networks, however it is mounted or rolls."""

import math

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import level_frame, motion_between
from nopa_ros.map.bearings import Bearings
from nopa_ros.slam.gravity import is_due, judge, observe
from nopa_ros.sources.upright import turned

_LEAST_GRAVITY_IN_IMAGE = 0.3  # Of a unit gravity. A camera that sees less looks down or up, and keeps its turn.
_TURN_AT_RAD = math.radians(55)  # More than half a quarter, so that an image which is askew does not flip to and fro.
_STEP_M, _STEP_RAD, _MAX_VIEWS = 0.3, 0.25, 48  # Of the views that are read ahead while up is in doubt.


class Uprighter:
    """Give it one camera's frames in order. It finds which way is up as the map does, since it comes before the map."""

    def __init__(self, config: Config) -> None:
        self._is_on = config.camera.sideways == "auto"
        self._limits_m = config.fusion.min_depth_m, config.fusion.max_depth_m
        self._up, self._bearings = level_frame(config.up_axis)[:, 2], Bearings() if config.up_axis == "auto" else None
        self._quarters = self._views = 0
        self._is_usual = True
        self._last_view: np.ndarray | None = None

    @property
    def is_done(self) -> bool:
        """Whether to stop reading ahead: it is sure, or has seen only the usual, an upright camera with z up."""
        if not (self._is_on and self._bearings) or self._views >= _MAX_VIEWS:
            return True
        return self._views > 0 and self._is_usual

    def wants(self, pose: np.ndarray) -> bool:
        shift_m, turn_rad = (np.inf, 0) if self._last_view is None else motion_between(self._last_view, pose)
        return shift_m / _STEP_M + turn_rad / _STEP_RAD >= 1 and not self.is_done

    def add_view(self, frame: Frame) -> None:
        """One that is read ahead."""
        self._seek_up(frame)
        self._views, self._last_view = self._views + 1, frame.world_T_camera
        self._is_usual &= bool(self._up[2] == 1) and not self._quarters_at(frame.world_T_camera)

    def _seek_up(self, frame: Frame) -> None:
        if self._is_on and self._bearings and (seen := observe(self._bearings, frame, *self._limits_m)):
            self._up, is_sure = judge(seen, self._up) if is_due(seen) else (self._up, False)
            self._bearings = None if is_sure else seen

    def _quarters_at(self, pose: np.ndarray) -> int:
        x_down, y_down, _ = -self._up @ pose[:3, :3]
        roll_rad = math.atan2(x_down, y_down)
        left_rad = math.remainder(roll_rad - self._quarters * np.pi / 2, 2 * np.pi)
        if math.hypot(x_down, y_down) > _LEAST_GRAVITY_IN_IMAGE and abs(left_rad) > _TURN_AT_RAD:
            return round(roll_rad / (np.pi / 2)) % 4
        return self._quarters

    def turn(self, frame: Frame) -> Frame:
        if not self._is_on:
            return frame
        self._seek_up(frame)
        self._quarters = self._quarters_at(frame.world_T_camera)
        return turned(frame, self._quarters)
