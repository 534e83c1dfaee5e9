"""Notices that the odometry has restarted, and finds where its new origin lies."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import JUMP_M, LEVER_M, blended, motion_between, separations_m
from nopa_ros.core.sketches import Sketches
from nopa_ros.slam.agreement import Surfaces
from nopa_ros.slam.refine import aligned
from nopa_ros.slam.stations import station_of
from nopa_ros.sources.upright import turn_onto, unturned

_JUMP_M, _JUMP_STEPS = 0.5, 1.5  # A jump is this much longer than this many times the longest recent step.
_RECENT_STEPS = 5
_TOP_SPEED_M_S = 3.0  # A turn counts as the distance by which it moves objects in view.
_NEAR_ORIGIN_M = 1.0  # A camera is no farther aside than this from the frame that the odometry carries.
_MAX_SLIP_M = 3.0
_LEAST_SHARED = 0.1  # Two views that have less than this share of upright surfaces in common prove nothing.
_FITS = 0.55  # The share of those surfaces that agree, if a step is right.
# And the share of the readings that may be seen through: in a moment, and after long enough to reach a similar place.
_MOMENT_S, _MAX_CLASH, _MAX_LATER_CLASH = 0.5, 0.07, 0.015
_MAX_STEPS = 3
_LEVEL_RAD, _LEVEL_M = np.radians(3), 0.1  # Under these, the two origins are taken to be level with each other.


class Jump(NamedTuple):
    """Of the odometry, or of the pose if there is no odometry."""

    size_m: float
    old_T_new: np.ndarray | None  #: between the world frames before and after; None unless the view carries on
    is_restart: bool = True  #: otherwise the camera may just have moved unseen
    is_made_up_for: bool = False  #: the SLAM system's correction has jumped with it, so the pose may still be right
    is_return: bool = False  #: the poses are back in their first frame


class _Last(NamedTuple):
    frame: Frame
    odom_T_camera: np.ndarray
    odom_T_earlier: np.ndarray  #: the pose before, from which a step led here
    step_s: float


class _TwoViews:
    """The views before and after a jump. A step is the second camera's pose in the first."""

    def __init__(self, stations: np.ndarray, level_T_first: np.ndarray) -> None:
        self._stations, self._surfaces, self._first = stations, Surfaces(stations), level_T_first

    def fit(self, step: np.ndarray) -> float:
        """The share of the upright surfaces that agree."""
        poses = np.array([self._first, self._first @ step])
        agreement, overlap, seen_through = self._surfaces.compare(np.array([[0, 1], [1, 0]]), poses).mean(1)
        return float(agreement / max(overlap + seen_through, _LEAST_SHARED))

    def clash(self, step: np.ndarray) -> float:
        """The share of all readings that the other view sees through. Two corners differ only in such details."""
        both = Sketches(
            np.array([np.eye(4), step]), self._stations["bounds"], list(map(bytes, self._stations["image"]))
        )
        counts = np.zeros(2)
        for own, other in ((0, 1), (1, 0)):
            if len(points := both.subset([own]).points(1)):
                counts += sum((np.array(list(map(len, found))) for found in both.subset([other]).testimony(points)), 0)
        return float(counts[1] / max(counts.sum(), 1))

    def step_near(self, guesses: np.ndarray, elapsed_s: float) -> np.ndarray | None:
        """That under which the second view carries on from the first, if there is one."""
        steps = (aligned(self._surfaces, np.array([np.eye(4), guess]))[1] for guess in guesses)
        best = min((step for step in steps if self.fit(step) > _FITS), key=self.clash, default=None)
        allowed = _MAX_CLASH if elapsed_s < _MOMENT_S else _MAX_LATER_CLASH
        return best if best is not None and self.clash(best) < allowed else None


def _levelled(old_T_new: np.ndarray, position: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Without the slight tilt and rise that an alignment leaves. `position` is the camera's, in the new frame."""
    if (old_T_new[:3, :3] @ up) @ up < np.cos(_LEVEL_RAD):
        return old_T_new
    level = turn_onto(old_T_new[:3, :3] @ up, up) @ old_T_new
    level[:3, 3] = old_T_new[:3] @ np.r_[position, 1] - level[:3, :3] @ position
    if abs(rise_m := level[:3, 3] @ up) < _LEVEL_M:
        level[:3, 3] -= rise_m * up
    return np.asarray(level)


class JumpWatch:
    """Odometry never jumps, but after a restart it is back at zero. The view then still follows from the one before."""

    def __init__(self, min_depth_m: float, max_depth_m: float) -> None:
        self._limits_m = min_depth_m, max_depth_m
        self._last: dict[str, _Last] = {}  # By camera, as are the lengths of the recent steps.
        self._steps_m: dict[str, deque[float]] = {}

    def add(self, frame: Frame, up: np.ndarray, first_T_world: np.ndarray | None) -> Jump | None:
        """`first_T_world` is where the poses' frame now lies in the one that they had at first."""
        frame, name = unturned(frame), frame.camera_name
        has_odometry = frame.world_T_odom is not None
        pose = (
            frame.world_T_camera
            if frame.world_T_odom is None
            else np.linalg.inv(frame.world_T_odom) @ frame.world_T_camera
        )
        last, steps_m = self._last.get(name), self._steps_m.setdefault(name, deque(maxlen=_RECENT_STEPS))
        now = self._last[name] = _Last(frame, pose, pose, 1.0)
        if not last or frame.stamp_ns <= last.frame.stamp_ns or has_odometry != (last.frame.world_T_odom is not None):
            return None
        elapsed_s = (frame.stamp_ns - last.frame.stamp_ns) / 1e9
        shift_m, turn_rad = motion_between(last.odom_T_camera, pose)
        size_m = shift_m + LEVER_M * turn_rad
        is_sudden = bool(steps_m) and size_m > _JUMP_M + _JUMP_STEPS * max(steps_m)
        if is_sudden and (jump := self._examine(last, now, size_m, up, first_T_world)):
            self._last = {name: now}  # The other cameras will show the same jump.
            return jump
        steps_m.append(size_m)
        self._last[name] = _Last(frame, pose, last.odom_T_camera, elapsed_s)
        return None

    def _examine(
        self, last: _Last, now: _Last, size_m: float, up: np.ndarray, first_T_world: np.ndarray | None
    ) -> Jump | None:
        before, after = last.frame.world_T_camera, now.frame.world_T_camera
        if (
            first_T_world is not None
            and separations_m(first_T_world @ before, after) < separations_m(before, after) / 2
        ):
            return Jump(size_m, np.linalg.inv(first_T_world), is_return=True)
        elapsed_s = (now.frame.stamp_ns - last.frame.stamp_ns) / 1e9
        is_too_fast = size_m > _JUMP_M + _TOP_SPEED_M_S * elapsed_s
        is_at_origin = bool(np.linalg.norm(np.cross(now.odom_T_camera[:3, 3], up)) < _NEAR_ORIGIN_M)
        if not (is_too_fast or is_at_origin):
            return None
        stations = np.concatenate([station_of(each.frame, *self._limits_m) for each in (last, now)])
        views = _TwoViews(stations, turn_onto(up, np.array([0.0, 0.0, 1.0])) @ before)
        if views.fit(given := np.linalg.inv(last.odom_T_camera) @ now.odom_T_camera) > _FITS:
            return None
        # The camera has stood, or taken another such step, or kept its speed.
        shares = np.array([0, 1, min(elapsed_s / last.step_s, _MAX_STEPS)])
        last_step = np.linalg.inv(last.odom_T_earlier) @ last.odom_T_camera
        step = views.step_near(blended(np.tile(np.eye(4), (3, 1, 1)), np.tile(last_step, (3, 1, 1)), shares), elapsed_s)
        # A jump to any other place may be a loop closure, or wheels that slip, which the SLAM system will correct.
        shift_m = math.dist(last.odom_T_camera[:3, 3], now.odom_T_camera[:3, 3])
        may_be_restart = is_at_origin or (now.frame.world_T_odom is not None and shift_m > _MAX_SLIP_M)
        if step is None:
            is_made_up_for = separations_m(before @ given, after) > JUMP_M
            return Jump(size_m, None, may_be_restart and shift_m > _NEAR_ORIGIN_M, bool(is_made_up_for))
        if not may_be_restart:
            return None
        if separations_m(before @ step, after) < JUMP_M:  # The SLAM system has made up for it.
            return Jump(size_m, np.eye(4))
        return Jump(size_m, _levelled(before @ step @ np.linalg.inv(after), after[:3, 3], up))
