"""Where the cameras have been, for drawing, and whether one of them has just jumped."""

import math
from bisect import bisect_left
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np

from nopa_ros.core.frame import Frame

_STEP_M, _MAX_POINTS = 0.1, 4000  # A longer trail is thinned to half.
_JUMP_M, _JUMP_WINDOW_S = 0.35, 0.5  # Off the course that the last frames set, if they are at most this far apart.


class _Motion(NamedTuple):
    stamp_ns: int
    position: list[float]
    velocity: list[float] | None


class Trail:
    def __init__(self, points: np.ndarray | None = None) -> None:
        self._points: list[list[float]] = [] if points is None else points.astype(float).reshape(-1, 3).tolist()
        #: For each point, the number of the last keyframe by then; 0 for a point of an earlier run.
        self._keyframes = [0] * len(self._points)
        self._motions: dict[str, _Motion] = {}  # by camera

    def points(self, keyframes: np.ndarray | None = None) -> np.ndarray:
        """(N, 3) in the world frame: all, or those that came with the keyframes of these numbers."""
        points = np.array(self._points).reshape(-1, 3)
        return points if keyframes is None else points[np.isin(self._keyframes, keyframes)]

    def forget(self, keyframes: np.ndarray) -> None:
        kept = ~np.isin(self._keyframes, keyframes)
        self._points, self._keyframes = list(compress(self._points, kept)), list(compress(self._keyframes, kept))

    def move(self, since_keyframe: int, motions_of: Callable[[np.ndarray], np.ndarray]) -> None:
        """Move each point from then on with its keyframe. `motions_of` takes (N,) numbers to (N, 4, 4) motions."""
        first = bisect_left(self._keyframes, since_keyframe)
        if points := self._points[first:]:
            motions = motions_of(np.array(self._keyframes[first:]))
            self._points[first:] = (np.einsum("nij,nj->ni", motions[:, :3, :3], points) + motions[:, :3, 3]).tolist()

    def follow(self, frame: Frame, keyframe: int) -> float:
        """Returns how far the camera jumped, or 0. `keyframe` is the number of the newest."""
        position, velocity, jump_m = frame.world_T_camera[:3, 3].tolist(), None, 0.0
        if not self._points or math.dist(self._points[-1], position) > _STEP_M:
            if len(self._points) >= _MAX_POINTS:
                self._points, self._keyframes = self._points[::2], self._keyframes[::2]
            self._points.append(position)
            self._keyframes.append(keyframe)
        last = self._motions.get(frame.camera_name)
        if last and 0 < (elapsed_s := (frame.stamp_ns - last.stamp_ns) / 1e9) <= _JUMP_WINDOW_S:
            velocity = [(now - before) / elapsed_s for now, before in zip(position, last.position, strict=True)]
            if last.velocity and (off_course_m := math.dist(velocity, last.velocity) * elapsed_s) > _JUMP_M:
                velocity, jump_m = None, off_course_m
        self._motions[frame.camera_name] = _Motion(frame.stamp_ns, position, velocity)
        return jump_m
