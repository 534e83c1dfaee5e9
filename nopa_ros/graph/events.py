"""A map's changes as they happen: each object is announced once, and again when it moves or goes."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.core.pose import pose_matrix, pose_parts
from nopa_ros.graph.likeness import MOVED_M
from nopa_ros.map.scene_map import SceneMap


class Event(NamedTuple):
    kind: Literal["added", "removed", "moved"]
    item: SceneObject  #: as it is now, or as it last was
    before: SceneObject | None = None  #: of one that has moved


def _moved(item: SceneObject, motion: np.ndarray) -> SceneObject:
    (*centre, _), (*centroid, _) = ((motion @ (*point, 1)).tolist() for point in (item.box.center, item.centroid))
    _, orientation = pose_parts(motion @ pose_matrix((0, 0, 0), item.box.orientation))
    box = Box(tuple(centre), item.box.size, tuple(orientation))  # type: ignore[arg-type]
    particles = item.particles @ motion[:3, :3].T + motion[:3, 3]
    return replace(item, box=box, centroid=tuple(centroid), particles=particles)


class EventWatcher:
    """An object that is only out of sight, or in doubt, stays in the map's table and so is not removed."""

    def __init__(self, graph: SceneGraph, scene: SceneMap) -> None:
        """What is in the graph already is no news."""
        self._announced: dict[int, tuple[SceneObject, int]] = {}  # by id: as last published, and its last keyframe then
        self._missing: dict[int, SceneObject] = {}  # removed, though they may turn up elsewhere
        self._ids, self._objects = np.zeros(0, int), set[SceneObject]()  # of the map and the graph, at the last poll
        self.poll(graph, scene)

    def forget_all(self) -> list[Event]:
        """For a map that is given up."""
        events = [Event("removed", item) for item, _ in self._announced.values()]
        self._announced, self._missing, self._objects = {}, {}, set()
        return events

    def change_world(self, new_T_old: np.ndarray) -> None:
        """The map has been given another world frame, in which nothing has moved."""
        self._announced = {key: (_moved(item, new_T_old), last) for key, (item, last) in self._announced.items()}
        self._missing = {key: _moved(item, new_T_old) for key, item in self._missing.items()}

    def poll(self, graph: SceneGraph, scene: SceneMap) -> list[Event]:
        """What has happened since the last call. `graph` is the map's snapshot."""
        table, events = scene.objects, list[Event]()
        slots = np.flatnonzero(table.alive & ~table.rows["deleted"])
        ids, objects = table.rows["id"][slots], set(graph.objects)
        for key in sorted(self._announced.keys() & self._ids[~np.isin(self._ids, ids)].tolist()):
            item, _ = self._announced.pop(key)
            if key not in scene.merged:
                events.append(Event("removed", item))
                self._missing[key] = item
        changed = sorted(objects - self._objects, key=lambda item: item.id)
        slots = slots[np.isin(ids, [item.id for item in changed])]
        for item, slot in zip(changed, slots[table.rows["id"][slots].argsort()], strict=True):
            before, last_keyframe = self._announced.get(item.id, (self._missing.get(item.id), 0))
            # A box also shifts as it grows, and with a loop closure. Only a move leaves none of the earlier views.
            views = table.arrays["views"]["keyframe"][slot]
            renewed = views.any() and views[views > 0].min() > last_keyframe
            if before and renewed and np.linalg.norm(np.subtract(item.box.center, before.box.center)) > MOVED_M:
                events.append(Event("moved", item, before))
            elif item.id not in self._announced:
                events.append(Event("added", item))
            self._announced[item.id] = item, int(table.rows["last_keyframe"][slot])
        self._missing = {key: item for key, item in self._missing.items() if key in scene.departed}
        self._ids, self._objects = ids, objects
        return events
