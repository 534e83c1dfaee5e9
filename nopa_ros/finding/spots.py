"""The spots where a thing may be, and how often a camera has had each of them in plain view from close by."""

import math

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nopa_ros.core.floor_plan import FREE, UNKNOWN, FloorPlan, Sheet
from nopa_ros.core.sketches import RANGE_M, Sketches, reproject
from nopa_ros.core.vocabulary import Term

SPACING_M = 0.25
FAR_M = 3.5  #: From farther away, neither the detector nor depth is to be trusted.
_NEAR_M, _USUAL_M = 1.5, 2.0  # From where the smallest things are looked for, and those of unknown size.
_LEAST_RAD = 0.06  # The detector finds things that look about this large: 40 pixels of a usual camera.
_LEAST_SIDE_M = 0.02  # The vocabulary gives 0 for the least height of a flat thing.
_RAISED_M = (0.25, 1.6)  # The heights of seats, tables and shelves.
_LEVEL_M, _LEVEL_SLOPE, _LONGEST_RUN_M = 0.01, 0.2, 0.5  # Between neighbouring readings of a level surface.
_OVER_M, _HUNG_M = 0.08, 1.2  # A spot is this far over its surface; one at a wall is this far over the floor.
_UNSEEN_WIDTH_M, _UNSEEN_DEPTH_M = 0.5, 1.5  # Unseen space counts if it is this wide, up to this far from seen floor.
_NOOK_M2 = 4.0  # Unseen space that is smaller holds no room.
_HIDDEN_M = 0.1  # A spot is hidden by a reading that is this much nearer.


def close_range_m(term: Term) -> float:
    """From how far such a thing is likely to be detected."""
    sides_m = [max(side_m, _LEAST_SIDE_M) for side_m in (*term.height_m, *term.length_m)]
    size_m = math.prod(sides_m) ** (1 / len(sides_m))
    return min(max(size_m / _LEAST_RAD, _NEAR_M), FAR_M) if size_m < math.inf else _USUAL_M


def _over_cells(plan: FloorPlan, chosen: np.ndarray, height_m: float) -> np.ndarray:
    """(N, 3) evenly spread over the chosen cells."""
    cells = np.argwhere(chosen)
    cells = cells[np.unique(cells // max(round(SPACING_M / plan.cell_m), 1), axis=0, return_index=True)[1]]
    heights_m = plan.heights_cm[tuple(cells.T)] / 100 + height_m
    return np.asarray(plan.middles(cells) + heights_m[:, None] * plan.world_T_grid[:3, 2])


def _square(plan: FloorPlan, side_m: float) -> np.ndarray:
    return np.ones((round(side_m / plan.cell_m) | 1,) * 2, np.uint8)


def on_floor(plan: FloorPlan) -> np.ndarray:
    return _over_cells(plan, plan.cells == FREE, _OVER_M)


def at_walls(plan: FloorPlan) -> np.ndarray:
    beside = cv2.dilate(plan.walls.view(np.uint8), _square(plan, SPACING_M)) > 0
    return _over_cells(plan, beside & ~plan.walls & (plan.cells != UNKNOWN), _HUNG_M)


def in_unseen_space(plan: FloorPlan) -> tuple[np.ndarray, np.ndarray]:
    """Over the unseen floor that seen floor leads on to; and whether each may lead on to a room, or is only a nook."""
    steps = round(_UNSEEN_DEPTH_M / plan.cell_m)
    cells, heights_cm = np.pad(plan.cells, steps, constant_values=UNKNOWN), np.pad(plan.heights_cm, steps, mode="edge")
    plan = plan.plan_of(Sheet((-steps, -steps), cells, np.pad(plan.walls, steps), heights_cm))
    is_wide = cv2.morphologyEx((cells == UNKNOWN).view(np.uint8), cv2.MORPH_OPEN, _square(plan, _UNSEEN_WIDTH_M))
    reached = ndimage.binary_dilation(cells == FREE, iterations=steps, mask=is_wide > 0)
    points, parts = _over_cells(plan, reached & (is_wide > 0), _OVER_M), cv2.connectedComponents(is_wide)[1]
    return points, np.bincount(parts.ravel())[plan.at(points, parts)] * plan.cell_m**2 > _NOOK_M2


def on_furniture(plan: FloorPlan, sketches: Sketches) -> np.ndarray:
    """Over the raised level surfaces that depth has shown, whatever they belong to."""
    found = [np.zeros((0, 3))]
    for index, pose in enumerate(sketches.world_T_cameras):
        depth_m = sketches.depth_m(index)
        points = plan.in_grid(sketches.rays(index) * depth_m[..., None] + pose[:3, 3])
        has_depth = (depth_m > 0) & (depth_m < RANGE_M)
        is_level = (has_depth & (points[..., 2] < plan.in_grid(pose[:3, 3])[2] - _OVER_M))[:-1, :-1]
        for beside in (np.s_[1:, :-1], np.s_[:-1, 1:]):
            step = points[beside] - points[:-1, :-1]
            run_m = np.hypot(step[..., 0], step[..., 1])
            is_level &= has_depth[beside] & (np.abs(step[..., 2]) < _LEVEL_M + _LEVEL_SLOPE * run_m)
            is_level &= run_m < _LONGEST_RUN_M
        found.append(points[:-1, :-1][is_level])
    in_grid = np.vstack(found)
    points = in_grid @ plan.world_T_grid[:3, :3].T + plan.world_T_grid[:3, 3]
    heights_m = plan.above_floor_m(points)
    is_raised = (heights_m > _RAISED_M[0]) & (heights_m < _RAISED_M[1]) & (plan.at(points) > FREE)
    blocks = np.floor(in_grid[is_raised] / (SPACING_M, SPACING_M, 2 * SPACING_M)).astype(int)
    members = np.unique(blocks, axis=0, return_inverse=True)[1].ravel()
    middles = np.column_stack([np.bincount(members, values) for values in points[is_raised].T])
    return np.asarray(middles / np.bincount(members)[:, None] + _OVER_M * plan.world_T_grid[:3, 2])


def count_views(sketches: Sketches, points: np.ndarray, ranges_m: np.ndarray) -> np.ndarray:
    """For (N, 3) points, how many sketches have each in plain view from within its range."""
    counts, tree = np.zeros(len(points), int), KDTree(points)
    for index, pose in enumerate(sketches.world_T_cameras):
        if len(near := np.array(tree.query_ball_point(pose[:3, 3], ranges_m.max(initial=0)), int)):
            moved, pixels = reproject(points[near].T, np.linalg.inv(pose), sketches.bounds[index])
            is_plain = (pixels >= 0) & (sketches.depth_m(index).take(pixels) > moved[2] - _HIDDEN_M)
            counts[near] += is_plain & (np.linalg.norm(moved, axis=0) < ranges_m[near])
    return counts
