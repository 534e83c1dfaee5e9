"""The pose from which a robot sees the most that is worth seeing, for the way that it must drive."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from nopa_ros.core.floor_plan import FREE, OCCUPIED, FloorPlan, Goal
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.sketches import Sketches
from nopa_ros.questions.goals import clear_of_objects
from nopa_ros.questions.ways import apart_m, clearance_m, facing, number_ways, wall_crossed_m

_PLACES_APART_M, _SPARE_M = 0.4, 0.05  # Of the places that are tried; and the room that each leaves round the robot.
_BLIND_M = 1.5  # A camera may never have seen the floor this near to where it stands.
_HEADINGS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_STOP_M, _TURN_M_PER_RAD = 1.0, 0.2  # What a stop and a turn cost, as a length of way.
_VIEW_SHARE, _RANGE_SHARE = 0.8, 0.85  # Of the camera's view and of a spot's range, since a robot stops a little off.
_OWN_WALL_M = 0.25  # A spot may lie this deep in what the plan takes for a wall, as in a bookshelf.
_FURNITURE_M = 0.6  # The plan has no heights. An obstacle is taken to hide the floor as if it were this tall.
_LINE_POINTS = 24
_RECENT_SKETCHES = 20  # From which the camera's mount is judged.


class Mount(NamedTuple):
    """How the camera sits on the robot. It is taken to look the way that the base faces."""

    height_m: float
    half_width_rad: float
    lowest_rad: float  #: above level
    highest_rad: float


class Outlook(NamedTuple):
    pose: Goal
    shown: np.ndarray  #: the indices of the spots that it should show


def mount_of(plan: FloorPlan, sketches: Sketches) -> Mount:
    """From the latest views. The camera may lie on its side."""
    mounts = []
    for pose, (left, top, right, bottom) in zip(*(part[-_RECENT_SKETCHES:] for part in sketches[:2]), strict=True):
        up = plan.world_T_grid[:3, 2] @ pose[:3, :3]
        across, down = (math.atan(high) - math.atan(low) for low, high in ((left, right), (top, bottom)))
        width, height = (across, down) if abs(up[1]) >= abs(up[0]) else (down, across)
        pitch, half_height = math.asin(min(max(up[2], -1), 1)), _VIEW_SHARE * height / 2
        mounts.append(
            (float(plan.above_floor_m(pose[:3, 3])), _VIEW_SHARE * width / 2, pitch - half_height, pitch + half_height)
        )
    return Mount(*np.median(mounts, axis=0).tolist())


def way_lengths_m(is_open: np.ndarray, start: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the length of the shortest way from the start over open cells, and the cell before it on that way.

    That cell is a flat index, and is negative where there is none.
    """
    padded, steps = np.pad(is_open, 1), [(0, 1), (1, -1), (1, 0), (1, 1)]
    cells, width = np.argwhere(is_open), is_open.shape[1]
    links = [cells[padded[tuple((cells + 1 + step).T)]] @ (width, 1) for step in steps]
    ends = np.concatenate([link + down * width + across for link, (down, across) in zip(links, steps, strict=True)])
    lengths_m = np.repeat(np.linalg.norm(steps, axis=1) * cell_m, list(map(len, links)))
    network = sparse.csr_matrix((lengths_m, (np.concatenate(links), ends)), (is_open.size,) * 2)
    found_m, before = dijkstra(network, directed=False, indices=start @ (width, 1), return_predecessors=True)
    return found_m.reshape(is_open.shape), before.reshape(is_open.shape)


def places_to_stand(
    graph: SceneGraph, plan: FloorPlan, camera: np.ndarray, radius_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) places on a sheet that the robot can drive to, and the lengths of the ways. The first is where it is."""
    everywhere = plan.middles(np.indices(plan.cells.shape).transpose(1, 2, 0))
    away_m, fits = apart_m(plan, everywhere, camera), clearance_m(plan.cells == OCCUPIED, plan.cell_m) >= radius_m
    is_open = (number_ways(plan, radius_m) > 0) | (fits & (away_m < _BLIND_M))
    starts = np.argwhere(is_open & (away_m < _BLIND_M))
    starts = starts[wall_crossed_m(plan, plan.middles(starts), camera) == 0]
    if not len(starts):
        return np.zeros((0, 3)), np.zeros(0)
    start = starts[away_m[tuple(starts.T)].argmin()]
    ways_m, _ = way_lengths_m(is_open, start, plan.cell_m)
    room_m = clearance_m(plan.cells != FREE, plan.cell_m)
    cells = np.argwhere(np.isfinite(ways_m) & (room_m >= radius_m + plan.cell_m + _SPARE_M))
    cells = cells[np.argsort(-room_m[tuple(cells.T)], kind="stable")]
    cells = cells[np.unique(cells // math.ceil(_PLACES_APART_M / plan.cell_m), axis=0, return_index=True)[1]]
    if len(cells):
        cells = cells[clear_of_objects(graph, plan, plan.middles(cells))]
    cells = np.vstack([start, cells])
    return plan.middles(cells), ways_m[tuple(cells.T)]


def _sights(
    plan: FloorPlan, mount: Mount, places: np.ndarray, points: np.ndarray, ranges_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of each place and of each spot that can be seen from there, and the heading towards that spot."""
    eyes, spots = plan.in_grid(places), plan.in_grid(points)
    eyes[:, 2] = plan.at(places, "heights_cm") / 100 + mount.height_m
    pairs = KDTree(eyes).sparse_distance_matrix(KDTree(spots), ranges_m.max(), output_type="ndarray")
    offsets = spots[pairs["j"]] - eyes[pairs["i"]]
    runs_m = np.hypot(offsets[:, 0], offsets[:, 1])
    rises = np.arctan2(offsets[:, 2], runs_m)
    # A high camera that looks ahead cannot see a low spot from close by, and must make do with the nearest view.
    least_m = np.abs(offsets[:, 2]) / np.sin(np.abs(np.where(rises < 0, mount.lowest_rad, mount.highest_rad)) + 1e-6)
    is_near = pairs["v"] < np.maximum(_RANGE_SHARE * ranges_m[pairs["j"]], least_m + _PLACES_APART_M)
    kept = np.flatnonzero(is_near & (rises > mount.lowest_rad) & (rises < mount.highest_rad))
    eye, spot, offsets = pairs["i"][kept], pairs["j"][kept], offsets[kept]
    lines = offsets * np.maximum(1 - _OWN_WALL_M / runs_m[kept, None], 0)
    is_clear, is_low = np.ones(len(kept), bool), mount.height_m + offsets[:, 2] < _FURNITURE_M / 2
    for share in np.linspace(0, 1, _LINE_POINTS):
        columns, rows = ((eyes[eye, :2] + share * lines[:, :2]) / plan.cell_m).astype(int).T
        cells = rows.clip(0, len(plan.walls) - 1), columns.clip(0, plan.walls.shape[1] - 1)
        is_behind = is_low & (mount.height_m + share * lines[:, 2] < _FURNITURE_M) & (plan.cells[cells] == OCCUPIED)
        is_clear &= ~plan.walls[cells] & ~is_behind
    return eye[is_clear], spot[is_clear], np.arctan2(offsets[:, 1], offsets[:, 0])[is_clear]


def _turns_rad(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
    return np.abs((a - b + np.pi) % (2 * np.pi) - np.pi)


def best_outlook(
    graph: SceneGraph,
    plan: FloorPlan,
    places: np.ndarray,
    ways_m: np.ndarray,
    points: np.ndarray,
    ranges_m: np.ndarray,
    worth: np.ndarray,
    least_worth: float,
) -> Outlook | None:
    """Among these places, for spots at these points. None if no pose shows spots that are worth `least_worth`."""
    if not (len(points) and len(places)):
        return None
    mount = mount_of(plan, graph.sketches)
    eye, spot, bearings = _sights(plan, mount, places, points, ranges_m)
    forward = graph.sketches.world_T_cameras[-1, :3, 2] @ plan.world_T_grid[:3, :3]
    gains = np.array(
        [
            np.bincount(eye, worth[spot] * (_turns_rad(bearings, heading) < mount.half_width_rad), len(places))
            for heading in _HEADINGS
        ]
    )
    costs_m = ways_m + _STOP_M + _TURN_M_PER_RAD * _turns_rad(_HEADINGS, math.atan2(forward[1], forward[0]))[:, None]
    turn, place = np.unravel_index(np.where(gains >= least_worth, gains / costs_m, 0).argmax(), gains.shape)
    if gains[turn, place] < least_worth:
        return None
    shown = spot[(eye == place) & (_turns_rad(bearings, _HEADINGS[turn]) < mount.half_width_rad)]
    return Outlook(facing(plan, places[place], np.average(points[shown], axis=0, weights=worth[shown])), shown)
