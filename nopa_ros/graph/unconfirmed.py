"""The unconfirmed objects that a snapshot does not list: the seldom detected, and those that others account for."""

from dataclasses import replace

import numpy as np

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.describing import describe


class AllUnconfirmed:
    def __init__(self, scene: SceneMap) -> None:
        self._scene, self._known = scene, dict[tuple[int, int, bytes], SceneObject]()

    def add_to(self, graph: SceneGraph) -> SceneGraph:
        """`graph` is the map's latest. An object that has not changed is the same Python object as the last time."""
        scene, rows = self._scene, self._scene.objects.rows
        listed = [*(item.id for item in graph.everything), *graph.merged]
        slots = np.flatnonzero(scene.objects.alive & ~rows["deleted"] & ~np.isin(rows["id"], listed))
        frame = scene.map_T_world.tobytes()
        keys = [(key, revision, frame) for key, revision in rows[["id", "revision"]][slots].tolist()]
        new = [place for place, key in enumerate(keys) if key not in self._known]
        for place, (item, _) in zip(new, describe(scene, slots[new]), strict=True):
            self._known[keys[place]] = replace(item, confirmed=False)
        self._known = {key: self._known[key] for key in keys}
        return replace(graph, unconfirmed=[*graph.unconfirmed, *self._known.values()])
