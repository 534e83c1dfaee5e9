"""Where a robot can stand to face an object."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import FREE, MAX_SIDE_CELLS, OCCUPIED, FloorPlan, Goal, storeys_of
from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.core.pose import pose_matrix, pose_parts

DEFAULT_RADIUS_M = 0.3
MAX_GAP_M = 1.5  #: between the robot's middle and the object's box
_MAX_RADIUS_M = 5.0
_MAX_START_M = 0.5  # A start may be this far, beyond the robot's radius, from where the robot fits.
_IN_OBSTACLE_M = 0.15  # A given start may be this deep in an obstacle, since the plan errs on the safe side.
_START_HEIGHTS_M = (-0.3, 2.5)  # Above the floor, from the base of a robot to a camera on a pole.
_SAME_LEVEL_CM = 5  # The floor where the robot fits may be this much higher or lower than that under its start.
_UNSEEN_M = 0.8  # A way may cross this much unseen floor, as a camera cannot see what is right under it.
_POCKET_M2 = 0.5  # The camera may have been held over a patch of floor that is smaller, and leads nowhere.
_SPARE_M, _SPARE_WORTH = 0.2, 2.5  # Up to this much spare room is worth this many times as much distance.
_OTHER_SIDE_M = 0.05  # A line to the object that crosses this much more wall than the best comes from behind the wall.
_SAME_SIDE_M = 0.1  # One that comes from the same side as the best may graze this much more of a tall neighbour.
_LINE_POINTS = 64
_RUG_M, _OVERHEAD_M = 0.1, 1.0  # A box that ends under the first height, or begins over the second, is no obstacle.


def _apart_m(plan: FloorPlan, points: np.ndarray, point: np.ndarray) -> np.ndarray:
    """How far (..., 3) points are from one, seen from above."""
    return np.asarray(np.linalg.norm((points - point) @ plan.world_T_grid[:3, :2], axis=-1))


def _outside_m(plan: FloorPlan, box: Box, places: np.ndarray) -> np.ndarray:
    """How far (..., 3) places are from a box, seen from above; 0 under it."""
    along = (pose_matrix(box.center, box.orientation)[:3, 0] @ plan.world_T_grid[:3, :3])[:2]
    offsets = (places - box.center) @ (plan.world_T_grid[:3, :2] @ np.array([along, (-along[1], along[0])]).T)
    return np.asarray(np.linalg.norm(np.maximum(np.abs(offsets) - np.array(box.size[:2]) / 2, 0), axis=-1))


def _clearance_m(blocked: np.ndarray, cell_m: float) -> np.ndarray:
    """From each cell's middle to the middle of the nearest blocked cell. All beyond the grid is blocked."""
    distances = cv2.distanceTransform(np.pad(~blocked, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(distances[1:-1, 1:-1] * cell_m)


def _around(plan: FloorPlan, point: np.ndarray, reach_m: float) -> FloorPlan:
    middle, reach = plan.cell_under(point), math.ceil(min(reach_m / plan.cell_m, MAX_SIDE_CELLS))
    return plan.window(middle - reach, middle + reach + 1)


def _places_near(plan: FloorPlan, chosen: np.ndarray, point: np.ndarray, reach_m: float) -> np.ndarray:
    """(N, 3) the middles of the chosen cells that are within a distance."""
    places = plan.middles(np.argwhere(chosen))
    return places[_apart_m(plan, places, point) <= reach_m]


def _wall_crossed_m(plan: FloorPlan, places: np.ndarray, end: np.ndarray, box: Box | None = None) -> np.ndarray:
    """The length of wall on the line from each place to the end. A tall `box` is no wall in front of itself."""
    lines = places[:, None] + np.linspace(0, 1, _LINE_POINTS)[:, None] * (end - places)[:, None]
    in_wall = plan.at(lines, "walls")
    if box is not None:
        in_wall[in_wall] = _outside_m(plan, box, lines[in_wall]) > 0
    return np.asarray(in_wall.mean(1) * _apart_m(plan, places, end))


def _ways(plan: FloorPlan, radius_m: float) -> np.ndarray:
    """For each cell of a sheet, a number that those have in common that the robot can drive between; 0 for none."""
    gap = np.ones((round(_UNSEEN_M / plan.cell_m) | 1,) * 2, np.uint8)
    floor = cv2.morphologyEx((plan.cells == FREE).view(np.uint8), cv2.MORPH_CLOSE, gap, borderValue=0) > 0
    fits = floor & (_clearance_m(plan.cells == OCCUPIED, plan.cell_m) >= radius_m)
    return np.asarray(cv2.connectedComponents(fits.view(np.uint8))[1])


def _foothold(plan: FloorPlan, radius_m: float, start: np.ndarray, is_given: bool) -> np.ndarray:
    """The place nearest to the start, on its level and on its side of any wall, where the robot fits."""
    where = f"the start ({', '.join(f'{value:.2f}' for value in start)})"
    where += "" if is_given else ", which is where the camera last was"
    if not _START_HEIGHTS_M[0] < (height_m := float(plan.above_floor_m(start))) < _START_HEIGHTS_M[1]:
        side = "above" if height_m > 0 else "below"
        raise NopaError(f"there is no free floor at {where}: it is {abs(height_m):.1f} m {side} the floor")
    reach_m = radius_m + _MAX_START_M
    near = _around(plan, start, 2 * reach_m + 2 * _UNSEEN_M)
    is_in_obstacle = near.at(start) == OCCUPIED
    if is_given and near.at(start, _clearance_m(near.cells != OCCUPIED, near.cell_m)) > _IN_OBSTACLE_M:
        raise NopaError(f"there is no free floor at {where}: an obstacle or a step is there")
    ways = _ways(near, radius_m)
    is_roomy = is_given | (np.bincount(ways.ravel()) * near.cell_m**2 > _POCKET_M2)
    is_level = np.abs(near.heights_cm - near.at(start, "heights_cm")) <= _SAME_LEVEL_CM
    places = _places_near(near, (ways > 0) & is_roomy[ways] & is_level, start, reach_m)
    if not len(places := places[_wall_crossed_m(near, places, start) == 0]):
        cause = f"a robot with a radius of {radius_m:g} m does not fit there"
        is_unseen = not is_in_obstacle and near.at(start) != FREE
        raise NopaError(f"there is no free floor at {where}: {'none has been seen there' if is_unseen else cause}")
    return np.asarray(places[_apart_m(near, places, start).argmin()])


def _reachable(plan: FloorPlan, radius_m: float, foothold: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which places the robot can drive to. Each sheet is taken with a margin, through which its ways lead on."""
    margin = math.ceil(2 * (radius_m + _UNSEEN_M) / plan.cell_m)
    areas = []
    for sheet in plan.sheets:
        area = plan.window(np.subtract(sheet.corner, margin), np.add(sheet.corner, sheet.cells.shape) + margin)
        ways = _ways(area, radius_m)
        exits = area.middles(np.argwhere(ways)) if plan.more else np.zeros((0, 3))
        exits = exits[~plan.plan_of(sheet).at(exits, np.ones(sheet.cells.shape, bool))]
        areas.append((area, ways, exits, set[int]()))
    arrivals = [foothold[None]]
    for points in arrivals:
        for area, ways, exits, reached in areas:
            if new := set(area.at(points, ways).tolist()) - reached - {0}:
                reached |= new
                arrivals.append(exits[np.isin(area.at(exits, ways), list(new))])
    return np.any([np.isin(area.at(places, ways), list(reached)) for area, ways, _, reached in areas], 0)


def _before(graph: SceneGraph, plan: FloorPlan, item: SceneObject, reach_m: float) -> np.ndarray:
    """(N, 3) the free places near the object, in its room and on its side of any wall."""
    centre, is_free = np.array(item.box.center), plan.cells == FREE
    if item.room is not None:
        corners = plan.drawable(graph.rooms_by_id[item.room].polygon)
        is_free &= cv2.fillPoly(np.zeros(plan.cells.shape, np.uint8), [corners], 1) > 0
    places = _places_near(plan, is_free, centre, reach_m)
    if not len(places := places[_outside_m(plan, item.box, places) <= MAX_GAP_M]):
        return places
    crossed_m = _wall_crossed_m(plan, places, centre, item.box)
    offsets_m = (places - centre) @ plan.world_T_grid[:3, :2]
    is_same_side = offsets_m @ offsets_m[crossed_m == crossed_m.min()].mean(0) > 0
    return places[crossed_m <= crossed_m.min() + np.where(is_same_side, _SAME_SIDE_M, _OTHER_SIDE_M)]


def _clear_of_objects(graph: SceneGraph, plan: FloorPlan, places: np.ndarray) -> np.ndarray:
    """Which places are under no box that stands near the floor. The plan leaves the loose part of a large box free."""
    centres = np.array([other.box.center for other in graph.objects])
    halves_m, heights_m = np.array([other.box.size for other in graph.objects]) / 2, plan.above_floor_m(centres)
    near = _apart_m(plan, centres, places[0]) < np.hypot(*halves_m[:, :2].T) + _apart_m(plan, places, places[0]).max()
    low = (heights_m + halves_m[:, 2] > _RUG_M) & (heights_m - halves_m[:, 2] < _OVERHEAD_M)
    is_clear = np.ones(len(places), bool)
    for index in np.flatnonzero(near & low).tolist():
        is_clear &= _outside_m(plan, graph.objects[index].box, places) > 0
    return is_clear


def _facing(plan: FloorPlan, place: np.ndarray, target: np.ndarray) -> Goal:
    (x, y, _), grid_T_base = plan.in_grid(place), np.eye(4)
    yaw = math.atan2(*(plan.in_grid(target)[1::-1] - (y, x)))
    grid_T_base[:2] = (math.cos(yaw), -math.sin(yaw), 0, x), (math.sin(yaw), math.cos(yaw), 0, y)
    grid_T_base[2, 3] = plan.at(place, "heights_cm") / 100
    position, orientation = pose_parts(plan.world_T_grid @ grid_T_base)
    return Goal(tuple(position), tuple(orientation))  # type: ignore[arg-type]


def _start(graph: SceneGraph, storey: int, start: Sequence[float] | None) -> np.ndarray:
    if start is None:
        if not len(graph.camera_path):
            raise NopaError("the graph has no camera path, so give a start")
        point = np.array(graph.camera_path[-1])
    elif len(start) not in (2, 3) or not all(map(math.isfinite, start)):
        raise NopaError("start takes two or three finite numbers: x, y and perhaps z")
    elif len(start) == 2 and abs(graph.up[2]) < 0.99:
        raise NopaError("start takes x, y and z, since z does not point up in this map")
    else:
        plan = graph.floors[storey]
        point = np.array([*start, plan.world_T_grid[2, 3]][:3])
        if len(start) == 2:
            point[2] -= plan.above_floor_m(point) / plan.world_T_grid[2, 2]
    if storeys_of(graph.floors, point) != storey:
        which = "the start" if start is not None else "the start, which is where the camera last was,"
        raise NopaError(f"{which} and the object are on different storeys")
    return point


def goal(graph: SceneGraph, id: int, radius_m: float = DEFAULT_RADIUS_M, start: Sequence[float] | None = None) -> Goal:
    """A pose near an object, on floor that was seen to be free all round the robot, and that it can drive to.

    `start` is a point of the world; by default, where the camera last was.
    Raises NopaError, with the reason, if there is no such pose.
    """
    if not 0 < radius_m <= _MAX_RADIUS_M:
        raise NopaError(f"the robot's radius must be above 0 and at most {_MAX_RADIUS_M:g} m, not {radius_m:g}")
    if (item := graph.by_id.get(graph.merged.get(id, id))) is None:
        raise NopaError(f"no object has the id {id}")
    if not graph.floors:
        raise NopaError(f"there is no goal: {graph.why_no_rooms or 'the graph has no floor plan; map the place again'}")
    centre, reach_m = np.array(item.box.center), math.hypot(*item.box.size[:2]) / 2 + MAX_GAP_M
    storey, none = int(storeys_of(graph.floors, centre)), f"there is no goal within {MAX_GAP_M:g} m of object {id}"
    plan, point = graph.floors[storey], _start(graph, storey, start)
    near = _around(plan, centre, reach_m + radius_m + _SPARE_M + plan.cell_m)
    if not len(places := _before(graph, near, item, reach_m)):
        raise NopaError(f"{none}: no free floor has been seen there")
    spare_m = near.at(places, _clearance_m(near.cells != FREE, near.cell_m)) - near.cell_m - radius_m
    if not (fits := (spare_m >= 0) & _clear_of_objects(graph, plan, places)).any():
        raise NopaError(f"{none}: the free floor there is too narrow for a robot with a radius of {radius_m:g} m")
    foothold = _foothold(plan, radius_m, point, start is not None)
    if not (fits := fits & _reachable(plan, radius_m, foothold, places)).any():
        raise NopaError(f"{none}: no known way that is {2 * radius_m:g} m wide, with no step too high, leads there")
    costs_m = _apart_m(plan, places, centre) - _SPARE_WORTH * np.minimum(spare_m, _SPARE_M)
    return _facing(plan, places[fits][costs_m[fits].argmin()], centre)
