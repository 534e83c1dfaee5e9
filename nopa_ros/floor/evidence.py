"""What depth sketches say about one square tile of a storey. Heights are in the map's frame."""

import math
from typing import Any

import numpy as np

from nopa_ros.core.sketches import COLUMNS, RANGE_M, ROWS
from nopa_ros.floor.readings import (
    EVEN,
    LEVEL,
    LONE,
    STEEP,
    STEP,
    UNCLEAR,
    View,
    pixel_of,
    point_at,
    sees_through,
    view_of,
)
from nopa_ros.fusion.compiled import in_background, inlined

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
_SAME_HEIGHT_M = 0.04  # A reading that is this near to a point's height shows that point, and not what is behind it.
_OBSTACLE_M, _OBSTACLE_PER_M = 0.06, 0.015  # A reading this far above the floor is an obstacle.
_BEHIND_SHARE, _FOOT_SHARE = 0.08, 0.03  # Of its depth, that a reading shows floor behind it; less at a wall.
_MAX_DOUBTS = 3  # Later sketches that must see through a surface, however many have shown it, before it is gone.
PROBE_CELLS = 2  #: The air is probed once for a square of this many cells a side.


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
    cell.even += (pixel.kind == EVEN) / pixel.depth_m**3
    cell.step += (pixel.kind == STEP) / pixel.depth_m**3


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
        view, pixels = view_of(tile_T_cameras[index], bounds[index]), sketches[index]
        for row, column in np.ndindex(TILE_CELLS, TILE_CELLS):
            cell, x, y = cells[row, column], (column + 0.5) * CELL_M, (row + 0.5) * CELL_M
            # The ray to where the floor is expected gives a height, and the ray to that height must confirm it.
            pixel_row, pixel_column, _ = pixel_of(view, x, y, cell.height_m)
            if not pixels[pixel_row, pixel_column].depth_m:
                continue
            height_m = pixels[pixel_row, pixel_column].height_m
            pixel_row, pixel_column, depth_m = pixel_of(view, x, y, height_m)
            pixel = pixels[pixel_row, pixel_column]
            over_own_m, over_nearest_m = height_m - floors_m[index], height_m - expected_m[row, column]
            is_low = -DEEPEST_M < over_own_m < highest_m or -DEEPEST_M < over_nearest_m < highest_m
            # The last level reading before a wall may be its foot, which shows nothing of the floor behind it.
            behind_m = (_FOOT_SHARE if pixel.kind == LEVEL else _BEHIND_SHARE) * depth_m
            is_there = abs(pixel.height_m - height_m) < _SAME_HEIGHT_M and depth_m < pixel.depth_m + behind_m
            is_level = pixel.kind >= EVEN or (pixel.kind == LONE and abs(over_nearest_m) < _OBSTACLE_M)
            if is_low and is_there and is_level:
                _vote(cell, pixel)


@inlined
def _add_obstacles(
    view: View, pixels: np.ndarray, number: int, max_step_m: float, cells: np.ndarray, surfaces: np.ndarray
) -> None:
    for row, column in np.ndindex(ROWS, COLUMNS):
        pixel = pixels[row, column]
        if pixel.kind == UNCLEAR or pixel.depth_m >= RANGE_M:
            continue
        x, y, z = point_at(view, row, column, pixel.depth_m)
        if 0 <= x / CELL_M < TILE_CELLS and 0 <= y / CELL_M < TILE_CELLS:
            cell = cells[int(y / CELL_M), int(x / CELL_M)]
            margin_m = _OBSTACLE_M + _OBSTACLE_PER_M * pixel.depth_m if pixel.kind == STEEP else DRIFT_M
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
        view, pixels = view_of(tile_T_cameras[number - 1], bounds[number - 1]), sketches[number - 1]
        _add_obstacles(view, pixels, number, max_step_m, cells, surfaces)
        for row in range(TILE_CELLS):
            for column in range(TILE_CELLS):
                cell, x, y = cells[row, column], (column + 0.5) * CELL_M, (row + 0.5) * CELL_M
                pixel_row, pixel_column, _ = pixel_of(view, x, y, cell.height_m)
                pixel = pixels[pixel_row, pixel_column]
                cell.drop += pixel.kind != UNCLEAR and cell.height_m - pixel.height_m > DRIFT_M + max_step_m
                for slab in range(SLABS if cell.solid else 0):
                    surface = surfaces[row, column, slab]
                    if cell.solid >> slab & 1 and surface.shown_by != number:
                        surface.doubts_left -= sees_through(view, pixels, surface.x, surface.y, surface.z)
                        cell.solid ^= (surface.doubts_left == 0) << slab
                if row % PROBE_CELLS == 0 and column % PROBE_CELLS == 0:
                    for slab in range(SLABS):
                        if not cell.clear >> slab & 1:
                            middle = x + CELL_M / 2, y + CELL_M / 2, cell.height_m + (slab + 0.5) * SLAB_M
                            cell.clear |= sees_through(view, pixels, *middle) << slab
