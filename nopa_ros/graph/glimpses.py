"""What the map holds although it has been detected too seldom to be in a graph, even as unconfirmed."""

from dataclasses import replace

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.core.graph import SceneObject
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.describing import describe


def glimpsed_slots(scene: SceneMap, config: FusionConfig) -> np.ndarray:
    is_glimpsed = scene.objects.alive & ~scene.objects.rows["deleted"]
    is_glimpsed[believed_slots(scene, config, with_doubles=True)] = False
    return np.flatnonzero(is_glimpsed)


class Glimpses:
    def __init__(self, scene: SceneMap) -> None:
        self._scene, self._known = scene, dict[tuple[int, int, bytes], SceneObject]()

    def take(self, config: FusionConfig) -> list[SceneObject]:
        """One that has not changed is the same Python object as it was the last time."""
        scene, slots = self._scene, glimpsed_slots(self._scene, config)
        frame = scene.map_T_world.tobytes()
        keys = [(key, revision, frame) for key, revision in scene.objects.rows[["id", "revision"]][slots].tolist()]
        if new := [place for place, key in enumerate(keys) if key not in self._known]:
            for place, (item, _) in zip(new, describe(scene, slots[new]), strict=True):
                self._known[keys[place]] = replace(item, confirmed=False)
        self._known = {key: self._known[key] for key in keys}
        return list(self._known.values())
