"""A graph's changes as they happen. Whoever applies them has the graph's ids and labels."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.core.pose import pose_matrix, pose_parts
from nopa_ros.graph.likeness import MOVED_M
from nopa_ros.map.scene_map import SceneMap


class Event(NamedTuple):
    kind: Literal["added", "removed", "moved", "renamed", "present"]
    item: SceneObject  #: as it is now, or as it last was
    before: SceneObject | None = None  #: of one that has moved
    reason: Literal["gone", "doubted", "merged", "replaced", ""] = ""  #: of a removal
    heir: int | None = None  #: the id that took in one that was merged


def _moved(item: SceneObject, motion: np.ndarray) -> SceneObject:
    (*centre, _), (*centroid, _) = ((motion @ (*point, 1)).tolist() for point in (item.box.center, item.centroid))
    _, orientation = pose_parts(motion @ pose_matrix((0, 0, 0), item.box.orientation))
    box = Box(tuple(centre), item.box.size, tuple(orientation))  # type: ignore[arg-type]
    particles = item.particles @ motion[:3, :3].T + motion[:3, 3]
    return replace(item, box=box, centroid=tuple(centroid), particles=particles)


def _removal(item: SceneObject, graph: SceneGraph, scene: SceneMap, is_in_map: bool) -> Event:
    if (heir := graph.merged.get(item.id, scene.merged.get(item.id))) is not None:
        return Event("removed", item, reason="merged", heir=heir)
    return Event("removed", item, reason="doubted" if is_in_map else "gone")


class EventWatcher:
    def __init__(self, graph: SceneGraph, scene: SceneMap) -> None:
        """What is in the graph already is no news."""
        # By id, as last published and with its last keyframe then. One that has left stays while it may come back.
        self._known: dict[int, tuple[SceneObject, int]] = {}
        self._present: Mapping[int, SceneObject] = {}
        self.poll(graph, scene)

    def roll_call(self) -> list[Event]:
        """For a listener that has missed the events so far."""
        return [Event("present", item) for item in self._present.values()]

    def forget_all(self) -> list[Event]:
        """For a map that is given up."""
        events = [Event("removed", item, reason="replaced") for item in self._present.values()]
        self._known, self._present = {}, {}
        return events

    def change_world(self, new_T_old: np.ndarray) -> None:
        """The map has been given another world frame, in which nothing has moved."""
        self._known = {key: (_moved(item, new_T_old), last) for key, (item, last) in self._known.items()}

    def poll(self, graph: SceneGraph, scene: SceneMap) -> list[Event]:
        """What has happened since the last call. `graph` is the map's snapshot."""
        table = scene.objects
        slots = np.flatnonzero(table.alive & ~table.rows["deleted"])
        slot_of = dict(zip(table.rows["id"][slots].tolist(), slots.tolist(), strict=True))
        left = sorted(self._present.keys() - graph.by_id.keys())
        events = [_removal(self._known[key][0], graph, scene, key in slot_of) for key in left]
        for item in graph.objects:
            if (was := self._present.get(item.id)) is item:
                continue
            if was is None or was.label != item.label:
                events.append(Event("renamed" if was else "added", item))
            before, last_keyframe = self._known.get(item.id, (item, 0))
            # A box also shifts as it grows, and with a loop closure. Only a move leaves none of the earlier views.
            views = table.arrays["views"]["keyframe"][slot_of[item.id]]
            renewed = views.any() and views[views > 0].min() > last_keyframe
            if renewed and math.dist(item.box.center, before.box.center) > MOVED_M:
                events.append(Event("moved", item, before))
            self._known[item.id] = item, int(table.rows["last_keyframe"][slot_of[item.id]])
        for key in self._known.keys() - slot_of.keys() - scene.departed.keys():
            del self._known[key]
        self._present = graph.by_id
        return events
