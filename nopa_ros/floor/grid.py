"""One sheet of a storey's grid: where a robot can be, where its walls are, and what lies between them."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from nopa_ros.core.floor_plan import FREE, OCCUPIED, UNKNOWN, FloorPlan
from nopa_ros.floor.evidence import CELL_M, DRIFT_M, PROBE_CELLS, SLAB_M, SLABS
from nopa_ros.floor.readings import RAMP_SLOPE
from nopa_ros.floor.tiles import Evidence

#: An upright box in the map's frame.
FOOTPRINT = np.dtype([("centre", "f8", 3), ("half_size", "f8", 3), ("yaw", "f8"), ("is_sure", "?")])
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_WAY_M = 0.25  # Half the width of the way that the camera's carrier took, whose floor is often too near to be seen.
_MAX_STRIDE_M = 1.0  # Two points of the camera's path that are farther apart were not walked between.
_LEVEL_M = 0.25  # A camera that is this much higher or lower than usual may be on stairs, or held over something.
_LOWEST_OBSTACLE_M = 0.06
_GAP_M = 0.15  # A strip of unseen floor that is narrower than this, with floor on both sides, is floor.
_SPECK_HITS = 4
_RIM_M = 0.2  # Of a drop, that is marked as an obstacle.
_STEP_SHARE = 0.25  # Of the sketches' weight, that must show a step. Each puts its edge in a slightly different place.
_STEP_SKETCHES = 3  # Where fewer show the floor, their noise may pass for a low step.
_NO_WEIGHT = 1e-6  # What rounding leaves of none.
_SHORTEST_STEP_M, _SURE_STEP_M = 0.5, 0.08  # Noise makes edges that are shorter and lower.
_HIDDEN_STEP_M = 0.03  # A step that no sketch shows whole must be this much higher than the robot's to be believed.
_HIDDEN_M = 0.4  # Such a step is looked for this far from the floor that was seen, which is as far as a way may stray.
_LOWEST_WALL_M = 0.6
_WALL_GAP_M = 0.25  # Readings along a far wall are sparse. No doorway is this narrow.
_UNSEEN_M = 0.5  # An unseen strip that is narrower than this belongs to the room round it.
_ISLAND_M = 1.5  # What is shorter, with room all round it, parts no rooms.
_SMALL_M = 1.3  # Depth may miss all of a thing that is shorter, such as a black chair.
_BOX_ERROR_M = 0.05  # Such a thing is known by its box alone, whose sides are off by about this much.


class Grid(NamedTuple):
    plan: FloorPlan  #: in the map's frame
    inside: np.ndarray  #: (rows, columns) bool: seen, and no wall. It holds furniture too.


def disc(radius_m: float, cell_m: float) -> np.ndarray:
    reach = int(radius_m / cell_m + 1e-6)
    return (np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach + 0.5).astype(np.uint8)


def _closed(mask: np.ndarray, gap_m: float, cell_m: float) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc(gap_m / 2, cell_m), borderValue=0) > 0


def _are_short(mask: np.ndarray, length_m: float, cell_m: float) -> np.ndarray:
    """For each cell, whether its connected part of the mask is shorter than this."""
    _, parts, facts, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    is_short = np.hypot(facts[:, cv2.CC_STAT_WIDTH], facts[:, cv2.CC_STAT_HEIGHT]) * cell_m < length_m
    return np.asarray(is_short[parts.astype(np.int32, copy=False)])


def _way(plan: FloorPlan, path: np.ndarray) -> np.ndarray:
    """The cells that the camera passed over at its usual height."""
    heights_m, drawn = plan.above_floor_m(path), np.zeros(plan.cells.shape, np.uint8)
    if (here := plan.at(path, drawn == 0) & (heights_m > 0) & (heights_m < SLABS * SLAB_M)).any():
        level = here & (np.abs(heights_m - np.median(heights_m[here])) < _LEVEL_M)
        walked = level[:-1] & level[1:] & (np.linalg.norm(np.diff(path, axis=0), axis=1) < _MAX_STRIDE_M)
        cv2.polylines(drawn, list(plan.drawable(np.stack([path[:-1], path[1:]], 1)[walked])), False, 1)
    return cv2.dilate(drawn, disc(_WAY_M, plan.cell_m)) > 0


def _heights_m(cells: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the height of the nearest floor that was seen, and how far away that is."""
    apart, nearest = cv2.distanceTransformWithLabels(
        (~seen).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.r_[np.float32(0), cells["height_m"][seen]][nearest], apart * np.float32(CELL_M)


def _steps(cells: np.ndarray, heights_m: np.ndarray, unseen_m: np.ndarray, max_step_m: float) -> np.ndarray:
    """The upper edges of the steps that are too high: as single sketches show them, or else as the heights do."""
    step, even = (cv2.blur(np.ascontiguousarray(cells[name]), (3, 3)) for name in ("step", "even"))
    seems_even = even > (1 - _STEP_SHARE) * (step + even) + _NO_WEIGHT
    is_shown = (cells["floor"] >= _STEP_SKETCHES) & (step > _NO_WEIGHT) & ~seems_even
    heights_m = cv2.medianBlur(heights_m, 5)
    falls_m = heights_m - cv2.erode(heights_m, np.ones((3, 3), np.uint8))
    doubts_m = np.where(seems_even, DRIFT_M, _HIDDEN_STEP_M + 2 * RAMP_SLOPE * np.minimum(unseen_m, _HIDDEN_M))
    steps = is_shown | (falls_m > max_step_m + doubts_m)
    is_short = _are_short(_closed(steps, _WALL_GAP_M, CELL_M), _SHORTEST_STEP_M, CELL_M)
    is_high = heights_m - cv2.erode(heights_m, disc(_RIM_M, CELL_M)) > _SURE_STEP_M
    return np.asarray(steps & (~is_short | (is_high & (step > _NO_WEIGHT))))


def _under(plan: FloorPlan, boxes: np.ndarray, robot_height_m: float) -> np.ndarray:
    """The cells under the boxes that a robot would run into. Depth misses black and thin things."""
    heights_m, drawn = plan.above_floor_m(boxes["centre"]), np.zeros(plan.cells.shape, np.uint8)
    half_m = boxes["half_size"][:, 2]
    boxes = boxes[(heights_m > 0) & (heights_m + half_m > _LOWEST_OBSTACLE_M) & (heights_m - half_m < robot_height_m)]
    along, across = np.moveaxis(_CORNERS * boxes["half_size"][:, None, :2], -1, 0)
    cos, sin = np.cos(boxes["yaw"])[:, None], np.sin(boxes["yaw"])[:, None]
    corners = boxes["centre"][:, None] + np.dstack([cos * along - sin * across, sin * along + cos * across, 0 * along])
    for polygon in plan.drawable(corners):
        cv2.fillConvexPoly(drawn, polygon, 1)
    return drawn > 0


def _in_any(bits: np.ndarray, reach: int) -> np.ndarray:
    """For each cell, the bits that are set in it or in those `reach` cells away along its row and its column."""
    padded, end = np.pad(bits, reach), -2 * reach
    middle = slice(reach, -reach)
    return np.asarray(
        bits | padded[:end, middle] | padded[-end:, middle] | padded[middle, :end] | padded[middle, -end:]
    )


def _walls(solid: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """What is tall, and was never seen over or under. Furniture stops short of the ceiling."""
    is_tall = _in_any(solid, 1) >= 1 << round(_LOWEST_WALL_M / SLAB_M)
    # A ray that grazes a wall passes through its cells, so a slab counts as clear only with those all round it.
    is_clear = ~_in_any(~clear, PROBE_CELLS) > 0
    return np.asarray((solid > 0) & is_tall & ~is_clear)


def _without_specks(solid: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """A few stray readings, over floor that more sketches have shown, are noise."""
    parts = cv2.connectedComponents(solid.view(np.uint8))[1].astype(np.int32, copy=False)
    hits = np.bincount(parts[solid], cells["hits"][solid], minlength=1)[parts]
    return np.asarray(solid & ((hits > _SPECK_HITS) | (hits >= cells["floor"])))


def _parted(seen: np.ndarray, walls: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The walls without what stands alone and is short, such as a pillar or a plant; and what lies between them."""
    seen = _closed(seen & ~walls, _UNSEEN_M, cell_m) | walls
    is_island = _are_short(walls | ~seen, _ISLAND_M, cell_m)
    return walls & ~is_island, (seen & ~walls) | is_island


def from_depth(
    evidence: Evidence, boxes: np.ndarray, path: np.ndarray, robot_height_m: float, max_step_m: float
) -> Grid:
    cells = evidence.cells
    seen = cells["floor"] > cells["drop"]
    heights_m, unseen_m = _heights_m(cells, seen)
    heights_cm = ((heights_m - evidence.map_T_grid[2, 3]) * 100 * seen.any()).round().astype(np.int16)
    plan = FloorPlan(evidence.map_T_grid, CELL_M, np.full(cells.shape, UNKNOWN, np.int8), heights_cm=heights_cm)
    clear = cells["clear"][::PROBE_CELLS, ::PROBE_CELLS].repeat(PROBE_CELLS, 0).repeat(PROBE_CELLS, 1)
    way, drop = _way(plan, path), cells["drop"] > cells["floor"]
    floor = (_closed(seen, _GAP_M, CELL_M) | way) & ~drop
    in_the_way = (1 << min(math.ceil(round(robot_height_m / SLAB_M, 6)), SLABS)) - 1
    solid = _without_specks((cells["solid"] & in_the_way) > 0, cells)
    rim = drop & (cells["floor"] == 0) & (cv2.dilate(floor.view(np.uint8), disc(_RIM_M, CELL_M)) > 0)
    steps = _steps(cells, heights_m, unseen_m, max_step_m) & (floor | (unseen_m <= _HIDDEN_M))
    small = (2 * boxes["half_size"][:, :2].max(1) < _SMALL_M) & boxes["is_sure"]
    # The box of a large thing is often loose, and depth does not miss all of one. A doubtful thing may not be there.
    beside_small = cv2.dilate(_under(plan, boxes[small], robot_height_m).view(np.uint8), disc(_BOX_ERROR_M, CELL_M)) > 0
    hidden = beside_small & ~way | _under(plan, boxes[~small], robot_height_m) & ~floor
    walls = _closed(_walls(cells["solid"] * (solid | ~floor), clear), _WALL_GAP_M, CELL_M) & ~(way & ~solid)
    walls, inside = _parted(floor | solid | (clear > 0), walls, CELL_M)
    plan.cells[floor], plan.cells[solid | hidden | walls | rim | steps] = FREE, OCCUPIED
    return Grid(replace(plan, walls=walls), inside)


def from_plan(given: FloorPlan, boxes: np.ndarray, robot_height_m: float) -> Grid:
    """A laser's map shows only the legs of a table, so the objects are added to it."""
    walls = _closed(given.cells == OCCUPIED, _WALL_GAP_M, given.cell_m)
    walls, inside = _parted(given.cells != UNKNOWN, walls, given.cell_m)
    cells = np.where(_under(given, boxes, robot_height_m), np.int8(OCCUPIED), given.cells)
    return Grid(replace(given, cells=cells, walls=walls), inside)
