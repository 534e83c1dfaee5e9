"""Floor plans and rooms from a copy of what a map holds. Nothing here touches the map, so any thread may run it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nopa_ros.core.floor_plan import FREE, UNKNOWN, FloorPlan, Room, storeys_of
from nopa_ros.core.graph import SceneObject
from nopa_ros.core.sketches import Sketches
from nopa_ros.floor.cell_set import CellSet
from nopa_ros.floor.grid import Grid, from_depth, from_plan
from nopa_ros.floor.identity import identify
from nopa_ros.floor.names import name_room
from nopa_ros.floor.placing import Storey, rooms_along
from nopa_ros.floor.regions import Regions, clearance_m, polygon_m, split
from nopa_ros.floor.tiles import Known, gather
from nopa_ros.map.rooms import KnownRoom, RoomBook

_LEAST_PLAN_M2, _LEAST_ROOMS_M2 = 1.0, 3.0  # Of free floor on a storey, for a plan of it and for its rooms.
_MARKS, _MARK_HEIGHT_M = 40, 0.5  # For each room.
_LEAST_STEP_M = 0.03  # The sketches' own noise would pass for lower steps.


class Sources(NamedTuple):
    """In the map's frame."""

    sketches: Sketches
    path: np.ndarray  #: (N, 3) of the cameras
    obstacles: np.ndarray  #: FOOTPRINT records
    objects: Sequence[SceneObject]  #: of which only the ids, labels and scores are read
    sightlines: np.ndarray  #: (N, 2, 3) for each of them, its centre and a place that it was seen from
    given: FloorPlan | None  #: to use in place of the one from depth
    robot_height_m: float
    max_step_m: float
    book: RoomBook
    named: Collection[int]  #: ids of rooms
    map_T_world: np.ndarray


class Layout(NamedTuple):
    floors: Sequence[FloorPlan] = ()  #: in the world frame, as are the rooms
    rooms: Sequence[Room] = ()
    why_no_rooms: str = "the floor has not been worked out yet"
    storeys: Sequence[Storey] = ()
    book: RoomBook = RoomBook()
    known: Known = Known()


def _free_m2(plan: FloorPlan) -> float:
    return float(sum(np.count_nonzero(sheet.cells == FREE) for sheet in plan.sheets) * plan.cell_m**2)


class _Part(NamedTuple):
    """What is known of one sheet."""

    plan: FloorPlan
    inside: np.ndarray  #: (N, 2) the rows and the columns of the cells between its walls
    clearances_m: np.ndarray  #: of those cells


def _part(grid: Grid, own: tuple[slice, ...] = ()) -> _Part | None:
    is_known = np.zeros(grid.inside.shape, np.uint8)
    is_known[own] = (grid.plan.cells[own] != UNKNOWN) | grid.inside[own]
    if not is_known.any():
        return None
    (window,) = ndimage.find_objects(is_known)
    plan = grid.plan.window(np.array([part.start for part in window]), np.array([part.stop for part in window]))
    return _Part(plan, np.argwhere(grid.inside[window]), clearance_m(grid.plan)[window][grid.inside[window]])


def _parts(sources: Sources, known: Known) -> tuple[list[Iterable[_Part | None]], Known]:
    """For each storey."""
    if sources.given is not None:
        return [[_part(from_plan(sources.given, sources.obstacles, sources.robot_height_m))]], known
    max_step_m = max(sources.max_step_m, _LEAST_STEP_M)
    storeys, known = gather(sources.sketches, max_step_m, known)
    facts = sources.obstacles, sources.path, sources.robot_height_m, max_step_m
    return [[_part(from_depth(sheet, *facts), sheet.own) for sheet in sheets] for sheets in storeys], known


def _joined(parts: list[_Part]) -> tuple[FloorPlan, CellSet, np.ndarray, np.ndarray]:
    """A storey's plan with its largest sheet first, the cells between its walls, and their clearances and states."""
    parts = sorted(parts, key=lambda part: -len(part.inside))
    first = parts[0].plan
    corners = [first.cell_under(part.plan.middles(np.zeros(2))) for part in parts]
    sheets = [part.plan.sheets[0]._replace(corner=tuple(at.tolist())) for part, at in zip(parts, corners, strict=True)]
    inside = CellSet(np.vstack([part.inside + corner for part, corner in zip(parts, corners, strict=True)]))
    clearances_m = np.concatenate([part.clearances_m for part in parts])
    states = np.concatenate([part.plan.cells[tuple(part.inside.T)] for part in parts])
    return replace(first, more=tuple(sheets[1:])), inside, clearances_m[inside.order], states[inside.order]


class _Found(NamedTuple):
    storey: int
    polygon: np.ndarray
    marks: np.ndarray
    area_m2: float
    width_m: float
    neighbors: list[int]  #: indices among all rooms


def _found(storey: int, plan: FloorPlan, inside: CellSet, regions: Regions, first: int) -> list[_Found]:
    """`first` is the index among all rooms of the storey's first."""
    found, neighbors = [], defaultdict(list)
    for a, b in regions.links:
        neighbors[a].append(first + b - 1)
        neighbors[b].append(first + a - 1)
    for number, (members,) in sorted(ndimage.value_indices(regions.numbers, ignore_value=0).items()):
        cells, (area_m2, width_m) = inside.cells[members], regions.sizes[number]
        spread = plan.middles(cells[np.linspace(0, len(cells) - 1, _MARKS).astype(int)])
        floor_m, up = np.median(plan.at(spread, "heights_cm")) / 100, plan.world_T_grid[:3, 2]
        polygon = plan.in_world(polygon_m(cells, plan.cell_m)) + floor_m * up
        marks = (spread + (floor_m + _MARK_HEIGHT_M) * up).round(2)
        found.append(_Found(storey, polygon, marks, float(area_m2), float(width_m), neighbors[number]))
    return found


def _marked(storeys: Sequence[Storey], known: KnownRoom) -> np.ndarray:
    return storeys[int(storeys_of([storey.plan for storey in storeys], known.marks[0]))].rooms_at(known.marks)


def survey(sources: Sources, known: Known) -> Layout:
    """`known` is that of an earlier layout, and only saves work."""
    (parts_by_storey, known), storeys, found = _parts(sources, known), list[Storey](), list[_Found]()
    for parts in ([part for part in parts if part] for parts in parts_by_storey):
        if (free_m2 := sum(_free_m2(part.plan) for part in parts)) < _LEAST_PLAN_M2:
            continue
        plan, inside, clearances_m, states = _joined(parts)
        rooms = np.full(len(inside) + 1, -1, np.int32)
        if free_m2 >= _LEAST_ROOMS_M2:
            regions = split(inside, clearances_m, states, plan.cell_m)
            rooms[:-1] = np.where(regions.numbers > 0, regions.numbers + len(found) - 1, -1)
            found += _found(len(storeys), plan, inside, regions, len(found))
        storeys.append(Storey(plan, inside, rooms))
    world_T_map = np.linalg.inv(sources.map_T_world)
    floors = [replace(storey.plan, world_T_grid=world_T_map @ storey.plan.world_T_grid) for storey in storeys]
    if not found:
        free_m2 = max((_free_m2(plan) for plan in floors), default=0)
        seen = f"only {free_m2:.1f} square metres of free floor have" if floors else "too little floor has"
        why = f"{seen} been seen, in no whole room; move the camera about with the floor in view"
        book = identify([], sources.book, [np.zeros(0)] * len(sources.book.rooms), sources.named)
        return Layout(floors, (), why, storeys, book, known)

    contents = defaultdict[int, list[SceneObject]](list)
    for item, index in zip(sources.objects, rooms_along(storeys, sources.sightlines).tolist(), strict=True):
        contents[index].append(item)
    unnumbered = [
        KnownRoom(-1, room.area_m2, room.marks, frozenset(item.id for item in contents[index]), True)
        for index, room in enumerate(found)
    ]
    book = identify(unnumbered, sources.book, [_marked(storeys, room) for room in sources.book.rooms], sources.named)
    described = []
    for index, room in enumerate(found):
        things = [(item.label, item.score) for item in contents[index]]
        label = name_room(things, room.area_m2, room.width_m, len(room.neighbors))
        polygon = room.polygon @ world_T_map[:3, :3].T + world_T_map[:3, 3]
        neighbors = tuple(sorted(book.rooms[other].id for other in room.neighbors))
        described.append(Room(book.rooms[index].id, label, polygon, room.storey, neighbors))
    return Layout(floors, described, "", storeys, book, known)
