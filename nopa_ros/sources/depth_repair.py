"""Depth as simulators often give it: measured along each ray, or with its limit for all that is farther."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from nopa_ros.config import CameraConfig
from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally
from nopa_ros.sources.calibration import pixel_rays

_GRID_SIDE = 48  # Readings along the longer side of the image, by which it is judged.
_PLATEAU = 0.02  # The share of them that must have exactly the greatest depth.
# And their share of those that are nearly as far. The last step of a stereo camera's depth is like the others.
_PLATEAU_SHARE, _NEARLY = 0.75, 0.94
_MIN_PLATEAUS = 3
_PLATEAU_M, _PLATEAU_RAD = 0.2, 0.15  # No wall keeps its depth through such a move towards it, or such a turn.
_SPAN = 8  # Three readings in a line, this far apart on the grid, are tested for lying on one plane.
_FLAT = 0.25  # They do if they bend by less than this share of what mistaking one kind of depth for the other does.
_ENOUGH_FLAT, _LEAD = 300, 4  # One kind needs this many flat triples, and this many times those of the other.
_MAX_VIEWS, _NEW_VIEW_M = 30, 0.2


@lru_cache(maxsize=8)
def _ray_lengths(camera: Camera) -> np.ndarray:
    """(h, w) at a depth of 1."""
    return np.asarray(np.linalg.norm(pixel_rays(camera), axis=0).reshape(camera.height, camera.width))


def _bends(image: np.ndarray) -> np.ndarray:
    """How far each value is from the mean of two others on its row, and on its column, as a share of itself."""
    sides = (image, image.T)
    return np.concatenate([((a[: -2 * _SPAN] + a[2 * _SPAN :]) / a[_SPAN:-_SPAN] - 2).ravel() for a in sides])


def _flat_triples(depth_m: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """How many are flat if the depth is z, and if it is along the ray. On a plane, 1/z is linear in the pixels."""
    tolerances = _FLAT * _bends(lengths)
    with np.errstate(all="ignore"):
        return np.array([np.count_nonzero(np.abs(_bends(scale / depth_m)) < tolerances) for scale in (1, lengths)])


class DepthRepair:
    """Give it one camera's frames in order. It mends them from the one that makes it sure."""

    def __init__(self, config: CameraConfig, notes: Tally) -> None:
        self._notes, self._seeks_limit = notes, config.calibrate
        self.is_along_ray = config.depth_along_ray == "on"
        self._views_left = _MAX_VIEWS if config.depth_along_ray == "auto" and config.calibrate else 0
        self._flat_triples, self._last_view = np.zeros(2, int), np.full((4, 4), np.inf)
        self._farthest_m, self._is_limit = 0.0, False
        self._plateaus = 0  # Frames in which the farthest reading stood out, less those in which it was only common.
        self._plateau_pose: np.ndarray | None = None  # From which the farthest reading first filled part of the view.

    def mend(self, frame: Frame) -> Frame:
        step = -(-max(frame.depth_m.shape) // _GRID_SIDE)
        grid_m = frame.depth_m[::step, ::step]
        grid_m = np.where((grid_m > 0) & (grid_m < np.inf), grid_m, np.nan)
        if self._seeks_limit:
            self._seek_limit(grid_m, frame.world_T_camera)
        if self._views_left and not np.abs(frame.world_T_camera - self._last_view).max() < _NEW_VIEW_M:
            self._last_view = frame.world_T_camera
            grid_m[grid_m == self._farthest_m] = np.nan
            self._judge_kind(_flat_triples(grid_m, _ray_lengths(frame.depth_camera)[::step, ::step]))
        if not (self._is_limit or self.is_along_ray):
            return frame
        depth_m = np.where(frame.depth_m < self._farthest_m, frame.depth_m, 0) if self._is_limit else frame.depth_m
        mended = replace(frame, depth_m=depth_m / _ray_lengths(frame.depth_camera) if self.is_along_ray else depth_m)
        mended.note_jpeg(frame.jpeg)
        return mended

    def _seek_limit(self, grid_m: np.ndarray, pose: np.ndarray) -> None:
        if (farthest_m := float(np.fmax.reduce(grid_m, axis=None))) > self._farthest_m:
            self._farthest_m, self._is_limit, self._plateau_pose, self._plateaus = farthest_m, False, None, 0
        if self._is_limit or (plateau := np.count_nonzero(grid_m == self._farthest_m)) < _PLATEAU * grid_m.size:
            return
        stands_out = plateau >= _PLATEAU_SHARE * np.count_nonzero(grid_m > _NEARLY * self._farthest_m)
        self._plateaus += 1 if stands_out else -1
        if not stands_out:
            return
        first = self._plateau_pose = pose if self._plateau_pose is None else self._plateau_pose
        nearer_m = abs((pose[:3, 3] - first[:3, 3]) @ first[:3, 2])
        has_moved = nearer_m > _PLATEAU_M or pose[:3, 2] @ first[:3, 2] < np.cos(_PLATEAU_RAD)
        if has_moved and self._plateaus >= _MIN_PLATEAUS:
            self._is_limit = True
            self._notes.add(
                "depth_limit", f"the depth saturates at {self._farthest_m:.4g} m; taking that as no reading"
            )

    def _judge_kind(self, flat_triples: np.ndarray) -> None:
        self._flat_triples += flat_triples
        as_z, along_ray = self._flat_triples.tolist()
        is_sure = max(as_z, along_ray) >= max(_ENOUGH_FLAT, _LEAD * min(as_z, along_ray))
        self._views_left = 0 if is_sure else self._views_left - 1
        if is_sure and along_ray > as_z:
            self.is_along_ray = True
            self._notes.add(
                "depth_along_ray",
                "flat surfaces show that the depth is measured along each ray, and not along the camera's axis; "
                "converting it, as camera.depth_along_ray=on does",
            )
