"""What each reading of one depth sketch shows, and where a point falls in the sketch."""

import math
from typing import NamedTuple

import numpy as np

from nopa_ros.core.sketches import COLUMNS, RANGE_M, ROWS
from nopa_ros.fusion.compiled import in_background, inlined
from nopa_ros.fusion.shot import Point, dot

#: A reading of a sketch. Those round the sketch's edge are left empty.
PIXEL = np.dtype(
    [
        ("depth_m", "f4"),
        ("nearest_m", "f4"),  # of it and those beside it, since an error of pose alone makes a ray pass a thin part
        ("height_m", "f4"),
        ("kind", "i4"),  # what it shows
    ]
)
RAMP_SLOPE = 1 / 12  #: Of a wheelchair ramp. Over a stretch that is not seen, the floor may rise this much.
_STEEPEST_RAMP = 1 / 8  # Of a ramp that is seen.
_LEVEL_RUN_M, _LEVEL_SLOPE = 0.07, 0.35  # A level surface is this flat, this far each way.
_STEP_RUN_M = 0.2  # A step is a fall within this distance.
# Depth and pose both err more with range, so each of these limits grows with it.
_NOISE_M, _NOISE_PER_M = 0.015, 0.01  # Two readings of a level surface may differ this much in height.
_BEYOND_M, _BEYOND_PER_M = 0.05, 0.03  # A sketch sees through a point if it reads this much farther.
_EDGE_SHARE = 0.08  # A reading that is this far from its neighbours on both sides is smeared across an edge.
# A reading shows nothing sure; a steep surface; one with too few readings round it to tell its slope; or a level one,
# with no step down beside it, with one, or with too little round it to tell.
UNCLEAR, STEEP, LONE, EVEN, STEP, LEVEL = range(6)
_SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class View(NamedTuple):
    """One sketch's camera. The tile's frame has its origin at the tile's corner."""

    right: Point  #: its axes, in the tile's frame
    down: Point
    forward: Point
    origin: Point
    fx: float  #: in the sketch's pixels
    fy: float
    cx: float  #: measured from the sketch's edge
    cy: float


@inlined
def _column_of(pose: np.ndarray, column: int) -> Point:
    return pose[0, column], pose[1, column], pose[2, column]


@inlined
def view_of(tile_T_camera: np.ndarray, bounds: np.ndarray) -> View:
    fx, fy = COLUMNS / (bounds[2] - bounds[0]), ROWS / (bounds[3] - bounds[1])
    right, down, forward = _column_of(tile_T_camera, 0), _column_of(tile_T_camera, 1), _column_of(tile_T_camera, 2)
    return View(right, down, forward, _column_of(tile_T_camera, 3), fx, fy, -bounds[0] * fx, -bounds[1] * fy)


@inlined
def point_at(view: View, row: int, column: int, depth_m: float) -> Point:
    ray = (column + 0.5 - view.cx) / view.fx, (row + 0.5 - view.cy) / view.fy, 1.0
    return (
        view.origin[0] + depth_m * dot(ray, (view.right[0], view.down[0], view.forward[0])),
        view.origin[1] + depth_m * dot(ray, (view.right[1], view.down[1], view.forward[1])),
        view.origin[2] + depth_m * dot(ray, (view.right[2], view.down[2], view.forward[2])),
    )


@inlined
def pixel_of(view: View, x: float, y: float, z: float) -> tuple[int, int, float]:
    """The row, the column and the depth of a point. Out of view it is the first pixel, which shows nothing."""
    offset = x - view.origin[0], y - view.origin[1], z - view.origin[2]
    depth_m = dot(view.forward, offset)
    if 0 < depth_m < RANGE_M:
        row = view.fy * dot(view.down, offset) / depth_m + view.cy
        column = view.fx * dot(view.right, offset) / depth_m + view.cx
        if 0 <= row < ROWS and 0 <= column < COLUMNS:
            return int(row), int(column), depth_m
    return 0, 0, 0.0


@inlined
def sees_through(view: View, pixels: np.ndarray, x: float, y: float, z: float) -> bool:
    row, column, depth_m = pixel_of(view, x, y, z)
    return bool(pixels[row, column].nearest_m > depth_m * (1 + _BEYOND_PER_M) + _BEYOND_M)


@inlined
def _is_between(before_m: float, here_m: float, after_m: float) -> bool:
    return (
        0 < min(before_m, after_m) < (1 - _EDGE_SHARE) * here_m and max(before_m, after_m) > (1 + _EDGE_SHARE) * here_m
    )


@inlined
def _fall(
    points: np.ndarray, usable: np.ndarray, row: int, column: int, side: tuple[int, int], least_m: float, gaps: int
) -> tuple[float, float]:
    """How far down, and how far along, the first usable reading to one side is that lies `least_m` away.

    Both are 0 if the sketch ends before it, or more readings than `gaps` are not usable.
    """
    x, y, z = points[row, column, 0], points[row, column, 1], points[row, column, 2]
    for count in range(1, COLUMNS):
        at_row, at_column = row + count * side[0], column + count * side[1]
        if gaps < 0 or not (0 <= at_row < ROWS and 0 <= at_column < COLUMNS):
            break
        if usable[at_row, at_column]:
            fall_m = z - points[at_row, at_column, 2]
            run_m = math.sqrt((x - points[at_row, at_column, 0]) ** 2 + (y - points[at_row, at_column, 1]) ** 2)
            if fall_m**2 + run_m**2 >= least_m**2:
                return fall_m, run_m
        else:
            gaps -= 1
    return 0.0, 0.0


@inlined
def _kind_of(points: np.ndarray, has_depth: np.ndarray, row: int, column: int, depth_m: float) -> int:
    along_column, along_row = False, False
    for side in _SIDES:
        fall_m, run_m = _fall(points, has_depth, row, column, side, _LEVEL_RUN_M, 0)
        if abs(fall_m) > _NOISE_M + _NOISE_PER_M * depth_m + _LEVEL_SLOPE * run_m:
            return STEEP
        if run_m:
            along_column, along_row = along_column or side[0] != 0, along_row or side[1] != 0
    return LEVEL if along_column and along_row else LONE


@inlined
def _smoothed(points: np.ndarray, is_level: np.ndarray) -> np.ndarray:
    """Each level reading at the median height of those round it, which keeps a step sharp and drops a wall's foot."""
    smooth, ordered_m = points.copy(), np.zeros(9)
    for row, column in np.ndindex(ROWS, COLUMNS):
        if is_level[row, column]:
            count = 0
            for at_row in range(max(row - 1, 0), min(row + 2, ROWS)):
                for at_column in range(max(column - 1, 0), min(column + 2, COLUMNS)):
                    if is_level[at_row, at_column]:
                        place, height_m = count, points[at_row, at_column, 2]
                        while place and ordered_m[place - 1] > height_m:
                            ordered_m[place], place = ordered_m[place - 1], place - 1
                        ordered_m[place], count = height_m, count + 1
            smooth[row, column, 2] = ordered_m[(count - 1) // 2]
    return smooth


@inlined
def _kind_of_level(points: np.ndarray, is_level: np.ndarray, row: int, column: int, max_step_m: float) -> int:
    """Only a step's upper edge is marked, so furniture takes nothing from the floor round it."""
    kind = EVEN
    for side in _SIDES:
        fall_m, run_m = _fall(points, is_level, row, column, side, _STEP_RUN_M, COLUMNS)
        if fall_m > max_step_m + RAMP_SLOPE * max(run_m - 2 * _STEP_RUN_M, 0):
            # On a ramp, the floor behind falls in the same way.
            back_m, back_run_m = _fall(points, is_level, row, column, (-side[0], -side[1]), _STEP_RUN_M, COLUMNS)
            slope = min(-back_m / back_run_m, _STEEPEST_RAMP) if back_run_m else 0.0
            if fall_m > max_step_m + slope * run_m:
                return STEP
        if not run_m:
            kind = LEVEL
    return kind


@in_background
def read_sketch(
    depth_m: np.ndarray, tile_T_camera: np.ndarray, bounds: np.ndarray, max_step_m: float, pixels: np.ndarray
) -> None:
    """Fill a sketch's zeroed PIXEL records. Only the camera's height and tilt matter, so they serve every tile."""
    view, points = view_of(tile_T_camera, bounds), np.zeros((ROWS, COLUMNS, 3))
    has_depth, is_level = np.zeros((ROWS, COLUMNS), np.bool_), np.zeros((ROWS, COLUMNS), np.bool_)
    for row, column in np.ndindex(ROWS, COLUMNS):
        x, y, z = point_at(view, row, column, float(depth_m[row, column]))
        points[row, column, 0], points[row, column, 1], points[row, column, 2] = x, y, z
        has_depth[row, column] = depth_m[row, column] > 0
    for row in range(1, ROWS - 1):
        for column in range(1, COLUMNS - 1):
            pixel, here_m = pixels[row, column], depth_m[row, column]
            if not here_m:
                continue
            pixel.depth_m, pixel.nearest_m, pixel.height_m = here_m, here_m, points[row, column, 2]
            pixel.kind = _kind_of(points, has_depth, row, column, here_m) if pixel.height_m < view.origin[2] else STEEP
            is_level[row, column] = pixel.kind == LEVEL
            for down, across in _SIDES:
                beside_m = depth_m[row + down, column + across]
                if beside_m:
                    pixel.nearest_m = min(pixel.nearest_m, beside_m)
                    if pixel.kind == STEEP and _is_between(beside_m, here_m, depth_m[row - down, column - across]):
                        pixel.kind = UNCLEAR
    smooth = _smoothed(points, is_level)
    for row, column in np.ndindex(ROWS, COLUMNS):
        if is_level[row, column]:
            pixels[row, column]["kind"] = _kind_of_level(smooth, is_level, row, column, max_step_m)
