"""Where a robot can stand to face an object, and to reach it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import FREE, FloorPlan, Goal, storeys_of
from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.questions.ways import (
    DEFAULT_RADIUS_M,
    apart_m,
    around,
    check_robot,
    clearance_m,
    facing,
    find_foothold,
    outside_m,
    places_near,
    reachable,
    wall_crossed_m,
)

MAX_GAP_M = 1.5  #: between the robot's middle and the object's box, unless the robot reaches farther
_SMALL_M = 0.4  # A thing is reached at its centre if, seen from above, no side of it is this long.
_STANDS, _STANDS_APART_M = 5, 0.4  # Nearer together, what spoils one pose would spoil the other.
_SPARE_M, _SPARE_WORTH = 0.2, 2.5  # Up to this much spare room is worth this many times as much distance.
_OTHER_SIDE_M = 0.05  # A line to the object that crosses this much more wall than the best comes from behind the wall.
_SAME_SIDE_M = 0.1  # One that comes from the same side as the best may graze this much more of a tall neighbour.
_RUG_M, _OVERHEAD_M = 0.1, 1.0  # A box that ends under the first height, or begins over the second, is no obstacle.


class Stand(NamedTuple):
    pose: Goal
    distance_m: float  #: level, from the base to the centre of a small thing, or to the nearest side of a large one


def _distances_m(plan: FloorPlan, box: Box, places: np.ndarray) -> np.ndarray:
    is_small = max(box.size[:2]) < _SMALL_M
    return apart_m(plan, places, np.array(box.center)) if is_small else outside_m(plan, box, places)


def _before(graph: SceneGraph, plan: FloorPlan, item: SceneObject, gap_m: float) -> np.ndarray:
    """(N, 3) the free places near the object, in its room and on its side of any wall."""
    centre, is_free = np.array(item.box.center), plan.cells == FREE
    if item.room is not None:
        corners = plan.drawable(graph.rooms_by_id[item.room].polygon)
        is_free &= cv2.fillPoly(np.zeros(plan.cells.shape, np.uint8), [corners], 1) > 0
    places = places_near(plan, is_free, centre, math.hypot(*item.box.size[:2]) / 2 + gap_m)
    if not len(places := places[outside_m(plan, item.box, places) <= gap_m]):
        return places
    crossed_m = wall_crossed_m(plan, places, centre, item.box)
    offsets_m = (places - centre) @ plan.world_T_grid[:3, :2]
    is_same_side = offsets_m @ offsets_m[crossed_m == crossed_m.min()].mean(0) > 0
    return places[crossed_m <= crossed_m.min() + np.where(is_same_side, _SAME_SIDE_M, _OTHER_SIDE_M)]


def _clear_of(boxes: Sequence[Box], plan: FloorPlan, places: np.ndarray, margin_m: float) -> np.ndarray:
    """Which places are farther than the margin from each of those boxes that stand near the floor."""
    centres = np.reshape([box.center for box in boxes], (-1, 3))
    halves_m, heights_m = np.reshape([box.size for box in boxes], (-1, 3)) / 2, plan.above_floor_m(centres)
    spread_m = apart_m(plan, places, places[0]).max() + margin_m
    near = apart_m(plan, centres, places[0]) < np.hypot(*halves_m[:, :2].T) + spread_m
    low = (heights_m + halves_m[:, 2] > _RUG_M) & (heights_m - halves_m[:, 2] < _OVERHEAD_M)
    is_clear = np.ones(len(places), bool)
    for index in np.flatnonzero(near & low).tolist():
        is_clear &= outside_m(plan, boxes[index], places) > margin_m
    return is_clear


def clear_of_objects(graph: SceneGraph, plan: FloorPlan, places: np.ndarray) -> np.ndarray:
    """Which places are under no sure object's box. The plan leaves the loose part of a large box free."""
    return _clear_of([other.box for other in graph.objects if not other.is_doubtful], plan, places, 0)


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


def stands(
    graph: SceneGraph,
    id: int,
    radius_m: float = DEFAULT_RADIUS_M,
    start: Sequence[float] | None = None,
    reach_m: float | None = None,
) -> list[Stand]:
    """Up to five poses near an object, the best first. The robot can drive to each, and the floor round it is free.

    `start` is a point of the world; by default, where the camera last was. No distance is greater than `reach_m`.
    Raises NopaError, with the reason, if there is no such pose.
    """
    check_robot(radius_m, reach_m)
    if (item := graph.lookup(id)) is None:
        raise NopaError(f"no object has the id {id}")
    if not graph.floors:
        raise NopaError(f"there is no goal: {graph.why_no_rooms or 'the graph has no floor plan; map the place again'}")
    centre, gap_m = np.array(item.box.center), max(MAX_GAP_M, reach_m or 0)
    storey, none = int(storeys_of(graph.floors, centre)), f"there is no goal within {gap_m:g} m of object {id}"
    plan, point = graph.floors[storey], _start(graph, storey, start)
    near = around(plan, centre, math.hypot(*item.box.size[:2]) / 2 + gap_m + radius_m + _SPARE_M + plan.cell_m)
    if not len(places := _before(graph, near, item, gap_m)):
        raise NopaError(f"{none}: no free floor has been seen there")
    spare_m = near.at(places, clearance_m(near.cells != FREE, near.cell_m)) - near.cell_m - radius_m
    # The plan may not have the object itself, if that is doubtful or has only just been seen.
    is_clear = clear_of_objects(graph, plan, places) & _clear_of([item.box], plan, places, radius_m)
    if not (fits := (spare_m >= 0) & is_clear).any():
        raise NopaError(f"{none}: the free floor there is too narrow for a robot with a radius of {radius_m:g} m")
    foothold = find_foothold(plan, radius_m, point, start is not None)
    if not (fits := fits & reachable(plan, radius_m, foothold, places)).any():
        raise NopaError(f"{none}: no known way that is {2 * radius_m:g} m wide, with no step too high, leads there")
    distances_m = _distances_m(plan, item.box, places)
    if reach_m is not None:
        # A robot stops a little off its goal, which must leave it both clear and within reach.
        nearest_m, spare_m = distances_m[fits].min(), np.minimum(spare_m, reach_m - distances_m)
        if not (fits := fits & (spare_m >= 0)).any():
            raise NopaError(
                f"object {id} is beyond a reach of {reach_m:g} m: the nearest goal is {nearest_m:.2f} m off"
            )
    costs_m, found = apart_m(plan, places, centre) - _SPARE_WORTH * np.minimum(spare_m, _SPARE_M), list[Stand]()
    while fits.any() and len(found) < _STANDS:
        best = np.where(fits, costs_m, np.inf).argmin()
        found.append(Stand(facing(plan, places[best], centre), float(distances_m[best])))
        fits &= apart_m(plan, places, places[best]) >= _STANDS_APART_M
    return found


def goal(
    graph: SceneGraph,
    id: int,
    radius_m: float = DEFAULT_RADIUS_M,
    start: Sequence[float] | None = None,
    reach_m: float | None = None,
) -> Goal:
    """The pose of the best of the `stands`."""
    return stands(graph, id, radius_m, start, reach_m)[0].pose


def stands_record(found: Sequence[Stand]) -> dict[str, Any]:
    """As `nopa goal` and the MCP tool answer: the best, with the rest as its `others`."""
    best, *others = (
        {name: [round(value, 9) + 0.0 for value in part] for name, part in pose._asdict().items()}
        | {"distance": round(distance_m, 9)}
        for pose, distance_m in found
    )
    return best | {"others": others}
