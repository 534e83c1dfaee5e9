"""Pairs of nearby views, and how well their depth agrees once it is moved through their poses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame
from nopa_ros.core.sketches import reproject

_THUMBNAIL_SIDE, _POINT_STEP = 160, 8  # pixels; every eighth row and column of a thumbnail gives a point
_MIN_POINTS = 20
_CHANGED = 0.08  # of a pixel's depth; less may be noise
_SOME_CHANGE, _MUCH_CHANGE = 0.15, 0.5  # shares of the pixels
_STILL_RAD, _STILL_SHIFT = math.radians(4), 0.04  # a shift is a distance over the median depth
_FAR_RAD, _FAR_SHIFT = math.radians(15), 0.2
_CLOSE, _CONFLICT = 0.04, 0.1  # differences in depth, over the depth
_PEOPLE_M, _BACKGROUND = 1.5, 0.6  # the background is beyond this depth, and beyond this share of the greatest
_MIN_OVERLAP = 0.25  # of the points: agreement on fewer than these counts for less

Motion = Literal["still", "turned", "shifted"]


@dataclass(frozen=True, eq=False)
class View:
    """The little of a frame that the checks keep."""

    index: int
    stamp_ns: int
    color_camera: Camera
    camera: Camera  #: of the whole depth image
    step: int  #: the thumbnail holds every `step`th row and column
    thumbnail_m: np.ndarray  #: NaN where there is no reading
    world_T_camera: np.ndarray

    @staticmethod
    def of(frame: Frame) -> "View":
        step = math.ceil(max(frame.depth_m.shape) / _THUMBNAIL_SIDE)
        depth_m = frame.depth_m[::step, ::step].astype(np.float32)
        depth_m[~((depth_m > 0) & (depth_m < np.inf))] = np.nan
        return View(frame.index, frame.stamp_ns, frame.camera, frame.depth_camera, step, depth_m, frame.world_T_camera)

    @property
    def points_m(self) -> np.ndarray:
        return _on_grid(self.thumbnail_m)

    @property
    def median_m(self) -> float:
        return float(np.median(self.points_m[~np.isnan(self.points_m)]))

    def depth_along(self, rays: np.ndarray) -> np.ndarray:
        """The depth along (D, 2) rays, x/z and y/z; that at the edge for those outside the image."""
        camera, (height, width) = self.camera, self.thumbnail_m.shape
        pixels = (rays * (camera.fx, camera.fy) + (camera.cx, camera.cy)) / self.step
        column, row = pixels.round().clip(0, (width - 1, height - 1)).astype(int).T
        return np.asarray(self.thumbnail_m[row, column])


def _on_grid(image: np.ndarray) -> np.ndarray:
    return image[_POINT_STEP // 2 :: _POINT_STEP, _POINT_STEP // 2 :: _POINT_STEP].ravel()


def grid_readings(frame: Frame) -> np.ndarray:
    """The `points_m` of the frame's view, which cost less than the view."""
    step = math.ceil(max(frame.depth_m.shape) / _THUMBNAIL_SIDE)
    readings_m = _on_grid(frame.depth_m[::step, ::step])
    return np.where((readings_m > 0) & (readings_m < np.inf), readings_m, np.nan)


def changed(a_m: np.ndarray, b_m: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(a_m - b_m) > _CHANGED * np.minimum(a_m, b_m))


class Pair(NamedTuple):
    first: View
    second: View
    shift: float  #: the distance between the poses, over the median depth
    turn_rad: float

    @property
    def motions(self) -> tuple[Motion, ...]:
        """According to the poses."""
        moves: dict[Motion, bool] = {"shifted": self.shift > _STILL_SHIFT, "turned": self.turn_rad > _STILL_RAD}
        return tuple(motion for motion, happened in moves.items() if happened) or ("still",)

    @property
    def moved(self) -> bool:
        return "still" not in self.motions


class Pairing:
    """Pairs one camera's views. It goes by how much the depth has changed, since the poses are in doubt."""

    def __init__(self) -> None:
        self._anchor: View | None = None

    def add(self, frame: Frame) -> Pair | None:
        points_m = grid_readings(frame)
        valid = ~np.isnan(points_m)
        if np.count_nonzero(valid) < _MIN_POINTS:
            return None
        first = self._anchor
        if first is None or (first.camera.height, first.camera.width) != frame.depth_m.shape:
            self._anchor = View.of(frame)
            return None
        before_m = first.points_m
        common = valid & ~np.isnan(before_m)
        if np.count_nonzero(common) < _MIN_POINTS:
            self._anchor = View.of(frame)
            return None
        change = changed(before_m[common], points_m[common]).mean()
        if change < _SOME_CHANGE:
            return None
        a, b = first.world_T_camera, frame.world_T_camera
        shift = math.dist(a[:3, 3], b[:3, 3]) / first.median_m
        turn_rad = math.acos(min(1, max(-1, (np.vdot(a[:3, :3], b[:3, :3]) - 1) / 2)))
        if change < _MUCH_CHANGE and shift < _FAR_SHIFT and turn_rad < _FAR_RAD:
            return None
        self._anchor = View.of(frame)
        return Pair(first, self._anchor, shift, turn_rad)


class Reading(NamedTuple):
    """One way to read the views. The arrays' first axes are (2, pairs): the first views, and the second."""

    camera: Camera
    world_T_camera: np.ndarray  #: (2, P, 4, 4)
    depth_power: int = 1  #: -1 takes the depth for disparity
    depth_factor: float = 1.0


class Fit(NamedTuple):
    agreement: np.ndarray  #: (P,) from 0 to 1: how many of the points that changed land on the other view's surfaces
    conflict: np.ndarray  #: (P,) the share of the background that the other view sees through; NaN if there is little
    overlaps: np.ndarray  #: (P,) whether enough of the points land in the other view


class Comparison:
    """Pairs of one camera, stacked so that many readings of them can be tried."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        sides = [[pair.first for pair in pairs], [pair.second for pair in pairs]]
        last = pairs[-1].second
        self.pairs, self._step = pairs, last.step
        self.given = Reading(last.camera, np.array([[view.world_T_camera for view in side] for side in sides]))
        self._points_m = np.array([[view.points_m for view in side] for side in sides])
        self._other_m = np.array([[view.thumbnail_m for view in side] for side in reversed(sides)])
        self._first_pixel = np.arange(0, self._other_m.size, last.thumbnail_m.size).reshape(2, -1, 1)
        self._pixels = np.stack([_on_grid(axis) for axis in np.indices(last.thumbnail_m.shape)[::-1]], -1) * last.step
        # What stays the same in the image says nothing of the poses: a level floor, the robot's arm, a person ahead.
        self._telling = changed(*self._points_m)
        farthest_m = np.quantile(np.nan_to_num(self._points_m), 0.95, axis=2).max(0)
        self._background = self._points_m > np.maximum(_BACKGROUND * farthest_m, _PEOPLE_M)[:, None]

    def fit(self, reading: Reading) -> Fit:
        camera, poses = reading.camera, reading.world_T_camera
        other_T_own = (np.linalg.inv(poses[::-1]) @ poses).astype(np.float32)
        rays = np.vstack([camera.rays(self._pixels).T, np.ones(len(self._pixels))]).astype(np.float32)
        own_m = reading.depth_factor * self._points_m**reading.depth_power
        shape, centre, focal = self._other_m.shape[2:], (camera.cx, camera.cy), (camera.fx, camera.fy)
        bounds = ((np.array([(0, 0), shape[::-1]]) - 0.5) * self._step - centre) / focal
        points, pixel = reproject(rays * own_m[:, :, None], other_T_own, bounds.ravel().astype(np.float32), shape)
        with np.errstate(all="ignore"):
            found_m = reading.depth_factor * self._other_m.take(self._first_pixel + pixel) ** reading.depth_power
            landed = (pixel >= 0) & ~np.isnan(found_m)
            error = np.where(landed, points[:, :, 2] / found_m - 1, np.inf)
            closeness = np.exp(-np.square((error / _CLOSE).clip(-5, 5)))

        def total(values: np.ndarray) -> np.ndarray:
            return np.asarray(values.sum((0, 2)))

        enough = np.maximum(2 * _MIN_OVERLAP * self._telling.sum(1), _MIN_POINTS)
        agreement = total(closeness * self._telling) / np.maximum(total(landed & self._telling), enough)
        # A point behind the other view's surface is only hidden from it, and is no conflict.
        visible = total((error < _CONFLICT) & self._background)
        conflict = total((error < -_CONFLICT) & self._background & self._telling) / np.maximum(visible, 1)
        return Fit(
            agreement, np.where(visible >= _MIN_POINTS, conflict, np.nan), total(landed & self._telling) >= enough
        )
