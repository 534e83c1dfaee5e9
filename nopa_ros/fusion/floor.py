"""Level surfaces in a depth image, and the height of the floor."""

import math

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined, per_point
from nopa_ros.fusion.shot import Shot, depth_at, depths_at, unproject

PROBE_RAD = 0.02  #: A surface's slope is measured over this angle, which is several times the noise of depth.
_MAX_SLOPE = 0.35  # Rise over run, of a surface that counts as level.
_GRID = 12  # Samples across and down the image.
_BIN_M = 0.05  # Of a histogram of heights. A surface may lie across two bins.
_MAX_CAMERA_HEIGHT_M = 2.4  # A surface that is farther down belongs to the storey below.
_BINS = int(_MAX_CAMERA_HEIGHT_M / _BIN_M)
_MIN_SAMPLES = 4  # On one surface, out of the grid's.
_MEMORY = 200  # Keyframes in which the floor is looked for, since many show only a wall or a table.
_MIN_KEYFRAMES = 3  # That must agree on the floor, because a mirror or a shiny floor can show a false one.
_WIDE_M2, _TREAD_M2 = 2.0, 0.7  # Once a wide surface has been seen, one as small as a stair's tread is no floor.


@per_point
def is_level(shot: Shot, u: float, v: float, depth: float, probe_rad: float) -> bool:
    """Whether the surface stays at its height a little higher or lower in the image, by the world's vertical."""
    tilt = math.sqrt(shot.right[2] ** 2 + shot.down[2] ** 2)
    step_u, step_v = (shot.right[2] / tilt, shot.down[2] / tilt) if tilt else (0.0, 1.0)
    x, y, z = unproject(shot, u, v, depth)
    for step in (probe_rad, -probe_rad):
        near_u, near_v = u + step * step_u, v + step * step_v
        near_depth = depth_at(shot, near_u, near_v)
        if near_depth:
            near_x, near_y, near_z = unproject(shot, near_u, near_v, near_depth)
            if (near_z - z) ** 2 < _MAX_SLOPE**2 * ((near_x - x) ** 2 + (near_y - y) ** 2):
                return True
    return False


@inlined
def _lowest_peak(heights: np.ndarray, camera_z: float, least: int) -> float:
    """The mean of the lowest group of at least `least` heights under the camera, or minus infinity."""
    counts, sums = np.zeros(_BINS + 1), np.zeros(_BINS + 1)
    for z in heights:
        if 0 < camera_z - z < _BINS * _BIN_M:
            counts[int((camera_z - z) / _BIN_M)] += 1
            sums[int((camera_z - z) / _BIN_M)] += z
    for low in range(_BINS, 1, -1):
        members = counts[low] + counts[low - 1]
        if members >= least and counts[low] >= counts[low - 2]:
            return float((sums[low] + sums[low - 1]) / members)
    return -math.inf


@inlined
def _lowest_level(shot: Shot) -> tuple[float, float]:
    """The height of the lowest level surface in view, or minus infinity, and its area in square metres."""
    heights, areas_m2, count = np.empty(_GRID**2), np.empty(_GRID**2), 0
    left, top, right, bottom = shot.bounds
    places, cell_area = np.empty((_GRID**2, 2)), (right - left) * (bottom - top) / _GRID**2
    for cell in range(len(places)):
        places[cell, 0] = left + (right - left) * (cell % _GRID + 0.5) / _GRID
        places[cell, 1] = top + (bottom - top) * (cell // _GRID + 0.5) / _GRID
    for cell, depth in enumerate(depths_at(shot, places)):
        u, v = places[cell, 0], places[cell, 1]
        heights[count] = unproject(shot, u, v, depth)[2]
        areas_m2[count] = cell_area * depth**3 / (shot.origin[2] - heights[count])
        count += heights[count] < shot.origin[2] and is_level(shot, u, v, depth, PROBE_RAD)
    level_z, level_m2 = _lowest_peak(heights[:count], shot.origin[2], _MIN_SAMPLES), 0.0
    for sample in range(count):
        level_m2 += areas_m2[sample] * (abs(heights[sample] - level_z) < _BIN_M)
    return level_z, level_m2


@compiled
def find_floor(shot: Shot, keyframes: np.ndarray) -> tuple[float, float, float]:
    """The height and the area of this keyframe's lowest level surface, and the height that the recent ones agree on.

    A height is minus infinity if there is none.
    """
    level_z, level_m2 = _lowest_level(shot)
    recent, wide = keyframes[-_MEMORY:], 0
    for keyframe in recent:
        wide += keyframe.level_m2 > _WIDE_M2 and 0 < shot.origin[2] - keyframe.level_z < _MAX_CAMERA_HEIGHT_M
    least_m2, heights = _TREAD_M2 if wide >= _MIN_KEYFRAMES else 0.0, np.empty(len(recent) + 1)
    heights[0] = level_z if level_m2 >= least_m2 else -math.inf
    for place, keyframe in enumerate(recent):
        heights[place + 1] = keyframe.level_z if keyframe.level_m2 >= least_m2 else -math.inf
    return level_z, level_m2, _lowest_peak(heights, shot.origin[2], min(_MIN_KEYFRAMES, len(heights)))
