"""Where a robot can stand to face an object."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import FREE, OCCUPIED, FloorPlan, Goal, storey_at
from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.core.pose import pose_matrix, pose_parts

DEFAULT_RADIUS_M = 0.3
MAX_GAP_M = 1.5  #: between the robot's middle and the object's box
_MAX_RADIUS_M = 5.0
_MAX_START_M = 0.5  # A start may be this far, beyond the robot's radius, from where the robot fits.
_UNSEEN_M = 0.8  # A way may cross this much unseen floor, as a camera cannot see what is right under it.
_POCKET_M2 = 0.5  # The camera may have been held over a patch of floor that is smaller, and leads nowhere.
_SPARE_M, _SPARE_WORTH = 0.2, 2.5  # Up to this much spare room is worth this many times as much distance.
_OTHER_SIDE_M = 0.05  # A line to the object that crosses this much more wall than the best comes from behind the wall.
_LINE_POINTS = 64
_UNDER_FLOOR_M, _RUG_M = 0.1, 0.1  # A box's middle may be this far under its floor. One that is lower is no obstacle.


def _outside_m(plan: FloorPlan, box: Box, places_m: np.ndarray) -> np.ndarray:
    """How far (..., 2) places of the grid are from a box, seen from above; 0 under it."""
    along = (pose_matrix(box.center, box.orientation)[:3, 0] @ plan.world_T_grid[:3, :3])[:2]
    offsets = (places_m - plan.in_grid(np.array(box.center))[:2]) @ np.array([along, (-along[1], along[0])]).T
    return np.asarray(np.linalg.norm(np.maximum(np.abs(offsets) - np.array(box.size[:2]) / 2, 0), axis=-1))


def _at(plan: FloorPlan, grid: np.ndarray, places_m: np.ndarray) -> np.ndarray:
    """The values of the nearest cells."""
    cells = (places_m[..., ::-1] / plan.cell_m).clip(0, np.subtract(grid.shape, 1)).astype(int)
    return np.asarray(grid[cells[..., 0], cells[..., 1]])


def _clearance_m(blocked: np.ndarray, cell_m: float) -> np.ndarray:
    """From each cell's middle to the middle of the nearest blocked cell. All beyond the grid is blocked."""
    distances = cv2.distanceTransform(np.pad(~blocked, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(distances[1:-1, 1:-1] * cell_m)


def _places_near(plan: FloorPlan, place_m: np.ndarray, reach_m: float) -> np.ndarray:
    """(N, 2) the middles of the cells within a distance."""
    low, high = (((place_m + way * reach_m) / plan.cell_m).clip(0, plan.cells.shape[::-1]) for way in (-1, 1))
    places_m = (np.mgrid[int(low[0]) : int(high[0]), int(low[1]) : int(high[1])].reshape(2, -1).T + 0.5) * plan.cell_m
    return places_m[np.linalg.norm(places_m - place_m, axis=1) <= reach_m]


def _reachable(plan: FloorPlan, radius_m: float, starts: np.ndarray, is_given: bool) -> np.ndarray:
    """The cells that the robot can drive to from the last of the (N, 3) `starts` that is on free floor."""
    gap = np.ones((round(_UNSEEN_M / plan.cell_m) | 1,) * 2, np.uint8)
    floor = cv2.morphologyEx((plan.cells == FREE).view(np.uint8), cv2.MORPH_CLOSE, gap, borderValue=0) > 0
    fits = floor & (_clearance_m(plan.cells == OCCUPIED, plan.cell_m) >= radius_m)
    _, parts, facts, _ = cv2.connectedComponentsWithStats(fits.view(np.uint8))
    is_usable = is_given | (facts[:, cv2.CC_STAT_AREA] * plan.cell_m**2 > _POCKET_M2)
    for start_m in plan.in_grid(starts)[::-1, :2]:
        places_m = _places_near(plan, start_m, radius_m + _MAX_START_M)
        places_m = places_m[_at(plan, fits, places_m) & is_usable[_at(plan, parts, places_m)]]
        if len(places_m := places_m[_wall_crossed_m(plan, places_m, start_m) == 0]):
            return np.asarray(parts == _at(plan, parts, places_m[np.linalg.norm(places_m - start_m, axis=1).argmin()]))
    where = "at the start" if is_given else "on the camera's path"
    raise NopaError(f"there is no free floor {where} for a robot with a radius of {radius_m:g} m")


def _wall_crossed_m(plan: FloorPlan, places_m: np.ndarray, end_m: np.ndarray, box: Box | None = None) -> np.ndarray:
    """The length of wall on the line from each place to the end. A tall `box` is no wall in front of itself."""
    lines_m = places_m[:, None] + np.linspace(0, 1, _LINE_POINTS)[:, None] * (end_m - places_m)[:, None]
    in_wall = _at(plan, plan.walls, lines_m) & (box is None or _outside_m(plan, box, lines_m) > 0)
    return np.asarray(in_wall.mean(1) * np.linalg.norm(end_m - places_m, axis=1))


def _before(graph: SceneGraph, plan: FloorPlan, item: SceneObject) -> np.ndarray:
    """(N, 2) the free places near the object, in its room and on its side of any wall."""
    centre_m = plan.in_grid(np.array(item.box.center))[:2]
    places_m = _places_near(plan, centre_m, math.hypot(*item.box.size[:2]) / 2 + MAX_GAP_M)
    places_m = places_m[(_at(plan, plan.cells, places_m) == FREE) & (_outside_m(plan, item.box, places_m) <= MAX_GAP_M)]
    if item.room is not None:
        corners = np.floor(plan.in_grid(graph.rooms_by_id[item.room].polygon)[:, :2] / plan.cell_m)
        room = cv2.fillPoly(np.zeros(plan.cells.shape, np.uint8), [corners.clip(-(2**20), 2**20).astype(np.int32)], 1)
        places_m = places_m[_at(plan, room, places_m) > 0]
    crossed_m = _wall_crossed_m(plan, places_m, centre_m, item.box)
    return places_m[crossed_m <= crossed_m.min(initial=np.inf) + _OTHER_SIDE_M]


def _clear_of_objects(graph: SceneGraph, plan: FloorPlan, item: SceneObject, places_m: np.ndarray) -> np.ndarray:
    """Which places are under no box that stands near the floor. The plan leaves the loose part of a large box free."""
    centres_m = plan.in_grid(np.array([other.box.center for other in graph.objects]))
    sizes_m = np.array([other.box.size for other in graph.objects])
    apart_m = np.linalg.norm(centres_m[:, :2] - plan.in_grid(np.array(item.box.center))[:2], axis=1)
    near = apart_m < (np.hypot(*sizes_m[:, :2].T) + math.hypot(*item.box.size[:2])) / 2 + MAX_GAP_M
    low = (centres_m[:, 2] + sizes_m[:, 2] / 2 > _RUG_M) & (centres_m[:, 2] - sizes_m[:, 2] / 2 < 1)
    is_clear = np.ones(len(places_m), bool)
    for index in np.flatnonzero(near & low).tolist():
        is_clear &= _outside_m(plan, graph.objects[index].box, places_m) > 0
    return is_clear


def _facing(plan: FloorPlan, place_m: np.ndarray, target_m: np.ndarray) -> Goal:
    yaw, grid_T_base = math.atan2(*(target_m - place_m)[::-1]), np.eye(4)
    grid_T_base[:2] = (math.cos(yaw), -math.sin(yaw), 0, place_m[0]), (math.sin(yaw), math.cos(yaw), 0, place_m[1])
    position, orientation = pose_parts(plan.world_T_grid @ grid_T_base)
    return Goal(tuple(position), tuple(orientation))  # type: ignore[arg-type]


def _starts(graph: SceneGraph, plan: FloorPlan, storey: int, start: Sequence[float] | None) -> np.ndarray:
    if start is None:
        return graph.camera_path[_storeys_of(graph, graph.camera_path) == storey]
    if len(start) not in (2, 3) or not all(map(math.isfinite, start)):
        raise NopaError("start takes two or three finite numbers: x, y and perhaps z")
    if len(start) == 2 and abs(graph.up[2]) < 0.99:
        raise NopaError("start takes x, y and z, since z does not point up in this map")
    point = np.array([*start, plan.world_T_grid[2, 3]][:3])
    if _storeys_of(graph, point) != storey:
        raise NopaError("the start and the object are on different storeys")
    return point[None]


def _storeys_of(graph: SceneGraph, points: np.ndarray) -> np.ndarray:
    floors_m = [plan.world_T_grid[:3, 3] @ graph.up - _UNDER_FLOOR_M for plan in graph.floors]
    return storey_at(floors_m, points @ graph.up)


def goal(graph: SceneGraph, id: int, radius_m: float = DEFAULT_RADIUS_M, start: Sequence[float] | None = None) -> Goal:
    """A pose near an object, on floor that was seen to be free all round the robot, and that it can drive to.

    `start` is a point of the world; by default, where the camera last was on the object's storey.
    Raises NopaError, with the reason, if there is no such pose.
    """
    if not 0 < radius_m <= _MAX_RADIUS_M:
        raise NopaError(f"the robot's radius must be above 0 and at most {_MAX_RADIUS_M:g} m, not {radius_m:g}")
    if (item := graph.by_id.get(graph.merged.get(id, id))) is None:
        raise NopaError(f"no object has the id {id}")
    if not graph.floors:
        raise NopaError(f"there is no goal: {graph.why_no_rooms or 'the graph has no floor plan; map the place again'}")
    storey = int(_storeys_of(graph, np.array(item.box.center)))
    plan, none = graph.floors[storey], f"there is no goal within {MAX_GAP_M:g} m of object {id}"
    starts, places_m = _starts(graph, plan, storey, start), _before(graph, plan, item)
    if not len(places_m):
        raise NopaError(f"{none}: no free floor has been seen there")
    spare_m = _at(plan, _clearance_m(plan.cells != FREE, plan.cell_m), places_m) - plan.cell_m - radius_m
    if not (fits := (spare_m >= 0) & _clear_of_objects(graph, plan, item, places_m)).any():
        raise NopaError(f"{none}: the free floor there is too narrow for a robot with a radius of {radius_m:g} m")
    if not (fits := fits & _at(plan, _reachable(plan, radius_m, starts, start is not None), places_m)).any():
        raise NopaError(f"{none}: no known way that is {2 * radius_m:g} m wide leads there")
    target_m = plan.in_grid(np.array(item.box.center))[:2]
    costs_m = np.linalg.norm(places_m - target_m, axis=1) - _SPARE_WORTH * np.minimum(spare_m, _SPARE_M)
    return _facing(plan, places_m[fits][costs_m[fits].argmin()], target_m)
