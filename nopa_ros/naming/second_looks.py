"""The answers of second looks, as a change of the map."""

from collections.abc import Callable, Sequence

import numpy as np

from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.map.looks import Glance
from nopa_ros.map.objects import Objects
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.naming.evidence import view_qualities
from nopa_ros.naming.masking import floor_under, tighten

_FORGOTTEN_QUALITY = 0.1  # Of a view that the object has given up since it was asked for.
Fit = Callable[[Objects, np.ndarray, float], None]


def glances_of_detections(
    graph: SceneGraph2D, objects: Objects, targets: np.ndarray, keyframe: int
) -> list[tuple[int, Glance]]:
    """The embeddings that a user's own detector gave, each with its object's id."""
    if graph.embeddings is None:
        return []
    qualities, found = view_qualities(objects.rows, objects.views), []
    for embedding, index in zip(graph.embeddings, targets.tolist(), strict=True):
        if index >= 0 and (quality := _quality(objects, qualities, index, keyframe)):
            found.append((int(objects.rows["id"][index]), Glance(quality, keyframe, embedding.astype(np.float16))))
    return found


def _quality(objects: Objects, qualities: np.ndarray, index: int, keyframe: int) -> float:
    """0 if the object has no view from that keyframe."""
    return float(qualities[index][objects.views["keyframe"][index] == keyframe].max(initial=0))


def _is_of_this_map(scene: SceneMap, request: LookRequest) -> bool:
    """An answer may arrive after the map was reset or replaced, when its ids mean other things."""
    keyframes = scene.keyframes.rows
    return bool(((keyframes["number"] == request.keyframe) & (keyframes["stamp_ns"] == request.stamp_ns)).any())


def change_for_looks(scene: SceneMap, looks: Sequence[Look], embedding_model: str, fit: Fit) -> MapChange:
    """A look at an object that has since been joined goes to its heir, and one at a removed object is left out."""
    looks = [look for look in looks if _is_of_this_map(scene, look.request)]
    slot_of = {look.request.object_id: scene.slot_of(look.request.object_id) for look in looks}
    objects = scene.objects.take(np.array(sorted({slot for slot in slot_of.values() if slot is not None}), np.int64))
    qualities, glances = view_qualities(objects.rows, objects.views), []
    for look in looks:
        if (slot := slot_of[look.request.object_id]) is None:
            continue
        index, keyframe = int(np.searchsorted(objects.slots, slot)), look.request.keyframe
        quality = _quality(objects, qualities, index, keyframe) or _FORGOTTEN_QUALITY
        names = look.names or {}
        by_label = dict(zip(scene.labels.numbers(list(names)), map(float, names.values()), strict=True))
        embedding = None if look.embedding is None else look.embedding.astype(np.float16)
        glances.append((int(objects.rows["id"][index]), Glance(quality, keyframe, embedding, by_label, look.photo)))
        if look.mask is not None and tighten(objects, index, keyframe, look.mask):
            fit(objects, scene.labels.rows, floor_under(objects.rows[index]))
    return MapChange(objects=objects, glances=glances, embedding_model=embedding_model)
