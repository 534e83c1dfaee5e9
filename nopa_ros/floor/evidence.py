"""What depth sketches say about one square tile of a storey. Heights are in the map's frame."""

import math
from typing import Any, NamedTuple

import numpy as np

from nopa_ros.core.sketches import COLUMNS, RANGE_M, ROWS
from nopa_ros.fusion.compiled import in_background, inlined
from nopa_ros.fusion.shot import Point, dot

CELL_M, TILE_CELLS = 0.05, 64
SLAB_M, SLABS = 0.2, 12  #: A cell is a column of slabs, from the floor up to a low ceiling.
CELL = np.dtype(
    [
        ("height_m", "f4"),  # of the floor, as seen or else as under the nearest camera
        ("even", "f4"),  # the weight of the sketches that show no step down from here
        ("step", "f4"),  # and of those that show one
        ("floor", "u2"),  # sketches that show the floor here, less those that show it at another height
        ("drop", "u2"),  # sketches that see on past where the floor would be, as at the top of stairs
        ("hits", "u2"),  # sketches that show a surface here, counted for each slab
        ("solid", "u2"),  # a bit for each slab with a surface in it
        ("clear", "u2"),  # a bit for each slab that a sketch saw through, in the first cell of each probed square
    ],
    align=True,
)
#: A reading of a sketch. Those round the sketch's edge are left empty.
PIXEL = np.dtype(
    [
        ("depth_m", "f4"),
        ("nearest_m", "f4"),  # of it and those beside it, since an error of pose alone makes a ray pass a thin part
        ("height_m", "f4"),
        ("kind", "i4"),  # what it shows
    ]
)
_SURFACE = np.dtype(
    [
        *((axis, "f4") for axis in "xyz"),  # the newest reading in one slab of one cell
        ("doubts_left", "i2"),  # 0 where there is no surface
        ("shown_by", "i4"),  # the number of the last sketch that showed it, counted from 1
    ],
    align=True,
)
DRIFT_M = 0.2  #: Two sketches may put the same floor this far apart in height, so only one sketch can show a low step.
DEEPEST_M = 0.7  #: A level surface that is farther under the camera's own floor is not of its storey.
RAMP_SLOPE = 1 / 12  #: Of a wheelchair ramp. Over a stretch that is not seen, the floor may rise this much.
_LEVEL_RUN_M, _LEVEL_SLOPE = 0.07, 0.35  # A level surface is this flat, this far each way.
_STEP_RUN_M = 0.2  # A step is a fall within this distance.
_SAME_HEIGHT_M = 0.04  # A reading that is this near to a point's height shows that point, and not what is behind it.
# Depth and pose both err more with range, so each of these limits grows with it.
_NOISE_M, _NOISE_PER_M = 0.015, 0.01  # Two readings of a level surface may differ this much in height.
_OBSTACLE_M, _OBSTACLE_PER_M = 0.06, 0.015  # A reading this far above the floor is an obstacle.
_BEYOND_M, _BEYOND_PER_M = 0.05, 0.03  # A sketch sees through a point if it reads this much farther.
_EDGE_SHARE = 0.08  # A reading that is this far from its neighbours on both sides is smeared across an edge.
_MAX_DOUBTS = 3  # Later sketches that must see through a surface, however many have shown it, before it is gone.
PROBE_CELLS = 2  #: The air is probed once for a square of this many cells a side.
# A reading shows nothing sure; a steep surface; one with too few readings round it to tell its slope; or a level one,
# with no step down beside it, with one, or with too little round it to tell.
_UNCLEAR, _STEEP, _LONE, _EVEN, _STEP, _LEVEL = range(6)
_SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class _View(NamedTuple):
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
def _view(tile_T_camera: np.ndarray, bounds: np.ndarray) -> _View:
    fx, fy = COLUMNS / (bounds[2] - bounds[0]), ROWS / (bounds[3] - bounds[1])
    right, down, forward = _column_of(tile_T_camera, 0), _column_of(tile_T_camera, 1), _column_of(tile_T_camera, 2)
    return _View(right, down, forward, _column_of(tile_T_camera, 3), fx, fy, -bounds[0] * fx, -bounds[1] * fy)


@inlined
def _point_at(view: _View, row: int, column: int, depth_m: float) -> Point:
    ray = (column + 0.5 - view.cx) / view.fx, (row + 0.5 - view.cy) / view.fy, 1.0
    return (
        view.origin[0] + depth_m * dot(ray, (view.right[0], view.down[0], view.forward[0])),
        view.origin[1] + depth_m * dot(ray, (view.right[1], view.down[1], view.forward[1])),
        view.origin[2] + depth_m * dot(ray, (view.right[2], view.down[2], view.forward[2])),
    )


@inlined
def _pixel_of(view: _View, x: float, y: float, z: float) -> tuple[int, int, float]:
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
def _sees_through(view: _View, pixels: np.ndarray, x: float, y: float, z: float) -> bool:
    row, column, depth_m = _pixel_of(view, x, y, z)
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
            return _STEEP
        if run_m:
            along_column, along_row = along_column or side[0] != 0, along_row or side[1] != 0
    return _LEVEL if along_column and along_row else _LONE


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
    kind = _EVEN
    for side in _SIDES:
        fall_m, run_m = _fall(points, is_level, row, column, side, _STEP_RUN_M, COLUMNS)
        if fall_m > max_step_m + RAMP_SLOPE * max(run_m - 2 * _STEP_RUN_M, 0):
            return _STEP
        if not run_m:
            kind = _LEVEL
    return kind


@in_background
def read_sketch(
    depth_m: np.ndarray, tile_T_camera: np.ndarray, bounds: np.ndarray, max_step_m: float, pixels: np.ndarray
) -> None:
    """Fill a sketch's zeroed PIXEL records. Only the camera's height and tilt matter, so they serve every tile."""
    view, points = _view(tile_T_camera, bounds), np.zeros((ROWS, COLUMNS, 3))
    has_depth, is_level = np.zeros((ROWS, COLUMNS), np.bool_), np.zeros((ROWS, COLUMNS), np.bool_)
    for row, column in np.ndindex(ROWS, COLUMNS):
        x, y, z = _point_at(view, row, column, float(depth_m[row, column]))
        points[row, column, 0], points[row, column, 1], points[row, column, 2] = x, y, z
        has_depth[row, column] = depth_m[row, column] > 0
    for row in range(1, ROWS - 1):
        for column in range(1, COLUMNS - 1):
            pixel, here_m = pixels[row, column], depth_m[row, column]
            if not here_m:
                continue
            pixel.depth_m, pixel.nearest_m, pixel.height_m = here_m, here_m, points[row, column, 2]
            pixel.kind = _kind_of(points, has_depth, row, column, here_m) if pixel.height_m < view.origin[2] else _STEEP
            is_level[row, column] = pixel.kind == _LEVEL
            for down, across in _SIDES:
                beside_m = depth_m[row + down, column + across]
                if beside_m:
                    pixel.nearest_m = min(pixel.nearest_m, beside_m)
                    if pixel.kind == _STEEP and _is_between(beside_m, here_m, depth_m[row - down, column - across]):
                        pixel.kind = _UNCLEAR
    smooth = _smoothed(points, is_level)
    for row, column in np.ndindex(ROWS, COLUMNS):
        if is_level[row, column]:
            pixels[row, column].kind = _kind_of_level(smooth, is_level, row, column, max_step_m)


@inlined
def _nearest_floor_m(tile_T_cameras: np.ndarray, floors_m: np.ndarray, x: float, y: float) -> float:
    least_m2, floor_m = math.inf, 0.0
    for index in range(len(floors_m)):
        apart_m2 = (tile_T_cameras[index, 0, 3] - x) ** 2 + (tile_T_cameras[index, 1, 3] - y) ** 2
        if apart_m2 < least_m2:
            least_m2, floor_m = apart_m2, floors_m[index]
    return floor_m


@inlined
def _vote(cell: Any, pixel: Any) -> None:
    """The height that most sketches show wins. A near sketch shows a step far more sharply than a far one."""
    if cell.floor and abs(pixel.height_m - cell.height_m) > DRIFT_M:
        cell.floor -= 1
        return
    if not cell.floor:
        cell.even, cell.step = 0, 0
    cell.floor += 1
    cell.height_m += (pixel.height_m - cell.height_m) / cell.floor
    cell.even += (pixel.kind == _EVEN) / pixel.depth_m**3
    cell.step += (pixel.kind == _STEP) / pixel.depth_m**3


@in_background
def find_floor(
    cells: np.ndarray,
    sketches: np.ndarray,
    tile_T_cameras: np.ndarray,
    bounds: np.ndarray,
    floors_m: np.ndarray,
    max_step_m: float,
) -> None:
    """Put the floor in a tile's zeroed CELL records. `floors_m` has the height of the floor under each camera.

    A level surface is floor if it is hardly above that of the camera that shows it, or of the one that came nearest.
    """
    highest_m = max(DRIFT_M, max_step_m + _SAME_HEIGHT_M)
    for row, column in np.ndindex(TILE_CELLS, TILE_CELLS):
        cell, x, y = cells[row, column], (column + 0.5) * CELL_M, (row + 0.5) * CELL_M
        cell.height_m = _nearest_floor_m(tile_T_cameras, floors_m, x, y)
    expected_m = cells["height_m"].copy()
    for index in range(len(sketches)):
        view, pixels = _view(tile_T_cameras[index], bounds[index]), sketches[index]
        for row, column in np.ndindex(TILE_CELLS, TILE_CELLS):
            cell, x, y = cells[row, column], (column + 0.5) * CELL_M, (row + 0.5) * CELL_M
            # The ray to where the floor is expected gives a height, and the ray to that height must confirm it.
            pixel_row, pixel_column, _ = _pixel_of(view, x, y, cell.height_m)
            if not pixels[pixel_row, pixel_column].depth_m:
                continue
            height_m = pixels[pixel_row, pixel_column].height_m
            pixel_row, pixel_column, depth_m = _pixel_of(view, x, y, height_m)
            pixel = pixels[pixel_row, pixel_column]
            over_own_m, over_nearest_m = height_m - floors_m[index], height_m - expected_m[row, column]
            is_low = -DEEPEST_M < over_own_m < highest_m or -DEEPEST_M < over_nearest_m < highest_m
            # The last level reading before a wall may be its foot, which shows nothing of the floor behind it.
            behind_m = (_BEYOND_PER_M if pixel.kind == _LEVEL else _EDGE_SHARE) * depth_m
            is_there = abs(pixel.height_m - height_m) < _SAME_HEIGHT_M and depth_m < pixel.depth_m + behind_m
            is_level = pixel.kind >= _EVEN or (pixel.kind == _LONE and abs(over_nearest_m) < _OBSTACLE_M)
            if is_low and is_there and is_level:
                _vote(cell, pixel)


@inlined
def _add_obstacles(
    view: _View, pixels: np.ndarray, number: int, max_step_m: float, cells: np.ndarray, surfaces: np.ndarray
) -> None:
    for row, column in np.ndindex(ROWS, COLUMNS):
        pixel = pixels[row, column]
        if pixel.kind == _UNCLEAR or pixel.depth_m >= RANGE_M:
            continue
        x, y, z = _point_at(view, row, column, pixel.depth_m)
        if 0 <= x / CELL_M < TILE_CELLS and 0 <= y / CELL_M < TILE_CELLS:
            cell = cells[int(y / CELL_M), int(x / CELL_M)]
            margin_m = _OBSTACLE_M + _OBSTACLE_PER_M * pixel.depth_m if pixel.kind < _EVEN else DRIFT_M
            if max(margin_m, max_step_m + _SAME_HEIGHT_M) < z - cell.height_m < SLABS * SLAB_M:
                slab = min(int((z - cell.height_m) / SLAB_M), SLABS - 1)
                surface = surfaces[int(y / CELL_M), int(x / CELL_M), slab]
                cell.hits, cell.solid = cell.hits + (surface.shown_by != number), cell.solid | 1 << slab
                surface.doubts_left = min(surface.doubts_left + (surface.shown_by != number), _MAX_DOUBTS)
                surface.x, surface.y, surface.z, surface.shown_by = x, y, z, number


@in_background
def find_obstacles(
    cells: np.ndarray, sketches: np.ndarray, tile_T_cameras: np.ndarray, bounds: np.ndarray, max_step_m: float
) -> None:
    """Add what stands on a tile's floor, from sketches' pixels, oldest first. What later ones see through is gone."""
    surfaces = np.zeros((TILE_CELLS, TILE_CELLS, SLABS), _SURFACE)
    for number in range(1, len(sketches) + 1):
        view, pixels = _view(tile_T_cameras[number - 1], bounds[number - 1]), sketches[number - 1]
        _add_obstacles(view, pixels, number, max_step_m, cells, surfaces)
        for row in range(TILE_CELLS):
            for column in range(TILE_CELLS):
                cell, x, y = cells[row, column], (column + 0.5) * CELL_M, (row + 0.5) * CELL_M
                pixel_row, pixel_column, _ = _pixel_of(view, x, y, cell.height_m)
                pixel = pixels[pixel_row, pixel_column]
                cell.drop += pixel.kind != _UNCLEAR and cell.height_m - pixel.height_m > DRIFT_M + max_step_m
                for slab in range(SLABS if cell.solid else 0):
                    surface = surfaces[row, column, slab]
                    if cell.solid >> slab & 1 and surface.shown_by != number:
                        surface.doubts_left -= _sees_through(view, pixels, surface.x, surface.y, surface.z)
                        cell.solid ^= (surface.doubts_left == 0) << slab
                if row % PROBE_CELLS == 0 and column % PROBE_CELLS == 0:
                    for slab in range(SLABS):
                        if not cell.clear >> slab & 1:
                            middle = x + CELL_M / 2, y + CELL_M / 2, cell.height_m + (slab + 0.5) * SLAB_M
                            cell.clear |= _sees_through(view, pixels, *middle) << slab
