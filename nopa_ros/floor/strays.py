"""Finds the wild poses: a few in a row that the camera jumps to, and that nothing bears out."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nopa_ros.core.graph import Vector

_JUMP_M, _JUMP_STRIDES = 2.0, 4  # A jump is longer than this, and than this many of the strides round it.
_RISE_WEIGHT = 2.5  # A rise counts this many times, so that one of 0.8 m, which is higher than any step, is a jump.
_FEW = 10  # A stretch between jumps is wild if it has no more points of the path than this, and no more sketches.
_ROUND = 3 * _FEW + 1  # The strides round a jump.
_WILD_SHARE = 0.25  # If more of the sketches seem wild, jumping is how this camera moves.


def _weighted(points: np.ndarray, up: Vector) -> np.ndarray:
    return np.asarray(points + (_RISE_WEIGHT - 1) * np.outer(points @ up, up))


def has_jump(path: np.ndarray, up: Vector) -> bool:
    """A quick test that spares most paths the search."""
    return bool((np.linalg.norm(np.diff(_weighted(path, up), axis=0), axis=1) > _JUMP_M).any())


def believed(path: np.ndarray, cameras: np.ndarray, keyframes: np.ndarray, up: Vector) -> tuple[np.ndarray, np.ndarray]:
    """Which points of the (N, 3) path to believe, and which sketches, given their (M, 3) cameras and keyframes."""
    everything = np.ones(len(path), bool), np.ones(len(cameras), bool)
    if len(path) < 2 or len(cameras) < 2:
        return everything
    path, cameras = _weighted(path, up), _weighted(cameras, up)
    strides_m = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1)]
    # The path of a camera that stands may be nothing but jumps, so a short one is padded with strides of 0.
    usual_m = ndimage.median_filter(strides_m, _ROUND, mode="reflect" if len(path) > _ROUND else "constant")
    jumps_m = np.maximum(_JUMP_M, _JUMP_STRIDES * usual_m)
    stretches = np.cumsum(strides_m > jumps_m)
    apart_m, nearest = KDTree(path).query(cameras)
    # A long path is thinned, and may lose a wild point. Each run of sketches that are off the path is a stretch too.
    is_off = apart_m > jumps_m[nearest]
    owners = np.where(is_off, len(path) + np.cumsum(~is_off), stretches[nearest])
    # A camera that stands still keeps replacing one sketch, which then counts for every keyframe since the one before.
    counts, size = np.r_[np.ones(len(cameras) - 1), keyframes[-1] - keyframes[-2]], len(path) + len(cameras) + 1
    is_wild = (np.bincount(stretches, minlength=size) <= _FEW) & (np.bincount(owners, counts, size) <= _FEW)
    return everything if is_wild[owners].mean() > _WILD_SHARE else (~is_wild[stretches], ~is_wild[owners])
