"""Keeps a map's floor plans and rooms, at a pace of their own, and puts each object in its room."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.floor_plan import FloorPlan, Room
from nopa_ros.core.graph import Mount, SceneGraph, SceneObject
from nopa_ros.floor.grid import FOOTPRINT
from nopa_ros.floor.placing import mounts, rooms_along
from nopa_ros.floor.strays import believed, has_jump
from nopa_ros.floor.survey import Layout, Sources, survey
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.scene_map import MapChange, SceneMap


class Job(NamedTuple):
    run: Callable[[], Layout]  #: in any thread, while the map goes on
    finish: Callable[[Layout], None]  #: with the result, in the map's own thread


_Place = tuple[int | None, Mount]  # An object's room and mount.
_HANGING_KINDS = ("cabinet", "shelf")  # Besides flat things, and those whose place is a wall.


class Surveyor:
    def __init__(self, scene: SceneMap) -> None:
        self._scene, self._layout = scene, Layout()
        self._surveyed: tuple[object, ...] = ()  # The state that the layout is of.
        self._places: dict[SceneObject, _Place] = {}
        # Each object with its place, and each room with its name, so that what has not changed stays the same one.
        self._placed: dict[SceneObject, SceneObject] = {}
        self._named: dict[tuple[Room, str], Room] = {}

    def _state(self, config: Config, given: FloorPlan | None) -> tuple[object, ...]:
        return self._scene.revision, given, config.fusion, config.floor

    def is_current(self, config: Config, given: FloorPlan | None) -> bool:
        return self._surveyed == self._state(config, given)

    def job(self, graph: SceneGraph, config: Config, given: FloorPlan | None, world_T_given: np.ndarray) -> Job:
        """`graph` is the map's snapshot. A `given` plan is used in place of the one from depth."""
        scene, map_T_world, state = self._scene, self._scene.map_T_world, self._state(config, given)
        on_path, sketched = self._believed(graph)
        sources = Sources(
            sketches=graph.sketches.subset(np.flatnonzero(sketched).tolist()).moved(map_T_world),
            path=graph.camera_path[on_path] @ map_T_world[:3, :3].T + map_T_world[:3, 3],
            obstacles=self._obstacles(graph, config),
            objects=graph.objects,
            sightlines=self._sightlines(self._slots(graph.objects)),
            given=given and replace(given, world_T_grid=map_T_world @ world_T_given @ given.world_T_grid),
            robot_height_m=config.floor.robot_height_m,
            max_step_m=config.floor.max_step_m,
            book=scene.rooms,
            named=set(scene.room_names),
            map_T_world=map_T_world,
        )
        return Job(partial(survey, sources, self._layout.known), partial(self._take, self._layout, state))

    def _believed(self, graph: SceneGraph) -> tuple[np.ndarray, np.ndarray]:
        cameras = graph.sketches.world_T_cameras[:, :3, 3]
        return believed(graph.camera_path, cameras, self._scene.sketches.keyframes, graph.up)

    def _take(self, before: Layout, state: tuple[object, ...], layout: Layout) -> None:
        """A layout is dropped if another has come since it was begun, as its ids might clash."""
        if before is self._layout:
            is_current = state[0] == self._scene.revision
            self._scene.apply(MapChange(rooms=layout.book))
            self._layout, self._places = layout, {}
            self._surveyed = (self._scene.revision, *state[1:]) if is_current else ()

    def _obstacles(self, graph: SceneGraph, config: Config) -> np.ndarray:
        """Also those whose names are too doubtful to publish. A door's box may fill an open doorway."""
        scene = self._scene
        rows = scene.objects.rows[believed_slots(scene, config.fusion)]
        labels = scene.labels.rows[rows["label"]]
        rows = rows[~labels["flat"].astype(bool) & ~rows["moves"]]
        is_sure = np.isin(rows["id"], [item.id for item in graph.objects if not item.is_doubtful])
        return np.rec.fromarrays([rows["centre"], rows["half_size"], rows["yaw"], is_sure], FOOTPRINT)

    def _slots(self, objects: Sequence[SceneObject]) -> np.ndarray:
        ids, slots = self._scene.objects.rows["id"], np.flatnonzero(self._scene.objects.alive)
        slots = slots[ids[slots].argsort()]
        return np.asarray(slots[ids[slots].searchsorted([item.id for item in objects])])

    def _sightlines(self, slots: np.ndarray) -> np.ndarray:
        table = self._scene.objects
        views, centres = table.arrays["views"], table.rows["centre"][slots]
        best = (views["score"][slots] * (views["keyframe"][slots] > 0)).argmax(1)
        # An object of an old map, or of the paper's method, may have no views.
        viewers = np.where(views["keyframe"][slots, best, None] > 0, views["origin"][slots, best], centres)
        return np.stack([centres, viewers], 1).astype(float)

    def _find_places(self, objects: Sequence[SceneObject], graph: SceneGraph) -> Iterator[_Place]:
        layout, slots = self._layout, self._slots(objects)
        rooms = [layout.rooms[i].id if i >= 0 else None for i in rooms_along(layout.storeys, self._sightlines(slots))]
        hanging = {t.name for t in self._scene.labels.terms if t.flat or t.place == "wall" or t.kind in _HANGING_KINDS}
        held = {edge.subject for edge in graph.relations if edge.predicate in ("on", "in")}
        may_hang, is_held = np.array([(item.label in hanging, item.id in held) for item in objects]).T
        plans = [storey.plan for storey in layout.storeys]
        return zip(rooms, mounts(plans, self._scene.objects.rows[slots], may_hang, is_held), strict=True)

    def _rooms(self) -> list[Room]:
        names, rooms = self._scene.room_names, sorted(self._layout.rooms, key=lambda room: room.id)
        keys = [(room, names.get(room.id, room.label)) for room in rooms]
        self._named = {key: self._named.get(key) or replace(key[0], label=key[1]) for key in keys}
        return list(self._named.values())

    def furnish(self, graph: SceneGraph) -> SceneGraph:
        """The map's snapshot with the latest layout, and without wild poses in the camera's path."""
        layout, before, self._placed = self._layout, self._placed, {}
        if layout.storeys and (new := [item for item in graph.everything if item not in self._places]):
            self._places.update(zip(new, self._find_places(new, graph), strict=True))
        self._places = {item: self._places.get(item, (None, "")) for item in graph.everything}
        for item, (room, mount) in self._places.items():
            placed = before.get(item, item)
            is_same = placed.room == room and placed.mount == mount
            self._placed[item] = placed if is_same else replace(item, room=room, mount=mount)
        placed_all, count = list(self._placed.values()), len(graph.objects)
        graph = replace(graph, objects=placed_all[:count], unconfirmed=placed_all[count:])
        if has_jump(graph.camera_path, graph.up):
            graph = replace(graph, camera_path=graph.camera_path[self._believed(graph)[0]])
        return replace(graph, floors=layout.floors, rooms=self._rooms(), why_no_rooms=layout.why_no_rooms)
