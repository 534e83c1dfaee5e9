"""A cheap test of whether two frames show the same, apart from noise, a tremor and a change of exposure."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from nopa_ros.core.frame import Frame

_CELLS = 128  # Along the longer side. A cup 3 m from a usual camera covers three by four.
_NOISE_LEVELS, _FLICKER_SHARE = 8, 0.04  # A cell's colour may differ by this many of 255, and this share of itself,
_TREMOR_CELLS = 0.4  # and by what a shift of this much does to it.
_MAX_GAIN = 1.3  # A greater change of brightness may show what was hidden in the dark or the glare.
_EDGE_LEVELS = 24  # The contrast round a cell that shows whether the camera has moved.
_MOVED_SHARE = 0.25  # Of such cells, that differ if it has.
_DEPTH_NOISE_M, _DEPTH_NOISE_PER_M2 = 0.02, 0.015  # That of a stereo camera grows with the square of the range.
# Patches of depth flicker. So they count where the colour differs by this share of its allowance, or if they cover
# this share of the image.
_FAINT_SHARE, _DEPTH_SHARE = 0.3, 0.05
_READINGS_SHARE = 0.2  # Of the cells. If this many more or fewer have depth, the sensor has been covered or uncovered.
_AROUND, _PATCH = np.ones((3, 3), np.uint8), np.ones((2, 2), np.uint8)


class Thumbnail(NamedTuple):
    color: np.ndarray  #: (h, w, 3) float32, the mean of each cell
    contrast: np.ndarray  #: (h, w, 3) the range of that over each cell and its neighbours
    depth_m: np.ndarray  #: one reading from each cell of the depth image, or NaN

    @staticmethod
    def of(frame: Frame) -> "Thumbnail":
        assert frame.color is not None
        step = min(_cell_px(frame.color), *frame.color.shape[:2])
        height, width = (side // step for side in frame.color.shape[:2])
        whole_cells = frame.color[: height * step, : width * step]
        color = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
        depth_m = frame.depth_m[:: _cell_px(frame.depth_m), :: _cell_px(frame.depth_m)]
        depth_m = np.where((depth_m > 0) & (depth_m < np.inf), depth_m, np.nan).astype(np.float32)
        return Thumbnail(color, cv2.morphologyEx(color, cv2.MORPH_GRADIENT, _AROUND), depth_m)


class Difference(NamedTuple):
    exists: bool
    is_everywhere: bool  #: edges differ all over the image, as when the camera has moved


def _cell_px(image: np.ndarray) -> int:
    return math.ceil(max(image.shape[:2]) / _CELLS)


def _patches(cells: np.ndarray) -> np.ndarray:
    """Without the specks and thin lines that noise and edges cause."""
    return cv2.erode(cells.astype(np.uint8), _PATCH, borderValue=0) > 0


def _in_any_channel(cells: np.ndarray) -> np.ndarray:
    return np.asarray(cells[..., 0] | cells[..., 1] | cells[..., 2])


def _depth_differs(before_m: np.ndarray, now_m: np.ndarray, faintly_recolored: np.ndarray) -> bool:
    displaced = _patches(np.abs(now_m - before_m) > _DEPTH_NOISE_M + _DEPTH_NOISE_PER_M2 * now_m * before_m)
    on_color = cv2.resize(displaced.astype(np.uint8), faintly_recolored.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return bool(
        on_color[_patches(faintly_recolored)].any()
        or displaced.mean() > _DEPTH_SHARE
        or abs(np.isnan(now_m).mean() - np.isnan(before_m).mean()) > _READINGS_SHARE
    )


def compare(before: Thumbnail, now: Thumbnail) -> Difference:
    if (before.color.shape, before.depth_m.shape) != (now.color.shape, now.depth_m.shape):
        return Difference(exists=True, is_everywhere=False)
    gain = np.median((now.color[::4, ::4] + _NOISE_LEVELS) / (before.color[::4, ::4] + _NOISE_LEVELS), axis=(0, 1))
    # What is black or overexposed does not follow the gain.
    levels = np.minimum(np.abs(now.color - before.color), np.abs(now.color - before.color * gain))
    levels -= _TREMOR_CELLS * np.minimum(before.contrast, now.contrast)
    allowed = _NOISE_LEVELS + _FLICKER_SHARE * now.color
    recolored, edges = _in_any_channel(levels > allowed), _in_any_channel(before.contrast > _EDGE_LEVELS)
    exists = (
        _patches(recolored).any()
        or max(gain.max(), 1 / gain.min()) > _MAX_GAIN
        or _depth_differs(before.depth_m, now.depth_m, _in_any_channel(levels > _FAINT_SHARE * allowed))
    )
    return Difference(bool(exists), bool((recolored & edges).sum() > _MOVED_SHARE * edges.sum()))
