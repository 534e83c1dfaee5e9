"""The map as a scene graph. Only what has changed since the last snapshot, and what is near it, is worked on."""

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.core.graph import Relation, SceneObject
from nopa_ros.graph.overlaps import Overlaps
from nopa_ros.graph.relations import Relations
from nopa_ros.graph.spatial import SOLID
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.map.trials import likely_doubles
from nopa_ros.map.turnover import Turnover, object_array, versions_of
from nopa_ros.naming.describing import Described, describe
from nopa_ros.naming.verdict import distinct_tally, is_guessed

_SPARE_HITS = 1.5  # Up to this many hits do not count, so that a rate that rests on few views must be higher.


def _believed(scene: SceneMap, config: FusionConfig) -> np.ndarray:
    """A guess's rate of detection is for its score to weigh. A young map asks for no more sightings than its age."""
    rows = scene.objects.rows
    hits, misses = distinct_tally(rows)
    spare = np.minimum(misses, _SPARE_HITS) * (config.min_detection_rate > 0)
    often = hits - spare >= config.min_detection_rate * (hits + misses)
    sighted = rows["evidence"] >= min(config.min_sightings, scene.keyframes.count)
    return np.asarray((often | rows["established"] | is_guessed(rows, scene.weights)) & sighted)


def believed_slots(scene: SceneMap, config: FusionConfig, with_doubles: bool = False) -> np.ndarray:
    """In order of id. An object on trial that the map seems to have already is one of the doubles."""
    rows = scene.objects.rows
    believed = _believed(scene, config) if config.existence else True
    slots = np.flatnonzero(scene.objects.alive & believed)
    if scene.trials and not with_doubles:
        slots = slots[~likely_doubles(scene.objects, slots, scene.labels.rows["kind"])]
    slots = slots[~rows["deleted"][slots]]
    return slots[rows["id"][slots].argsort(kind="stable")]


class _Descriptions(NamedTuple):
    """(N,) each, in order of id."""

    items: np.ndarray  #: of SceneObject
    terms: np.ndarray  #: of Term
    scores: np.ndarray
    guessed: np.ndarray  #: whether it may be left out
    boxes: np.ndarray  #: of SOLID


class Snapshot(NamedTuple):
    objects: list[SceneObject]  #: in order of id
    relations: list[Relation]
    merged: dict[int, int]  #: the retired ids whose heirs are among the objects
    unconfirmed: list[SceneObject]


class _Layers:
    """What has been worked out about a map. It holds while the settings and the map's frame stay the same."""

    def __init__(self, scene: SceneMap, config: FusionConfig) -> None:
        self._scene, self._config, self._kinds = scene, config, dict[str, int]()
        self._known = self._columns(np.zeros(0, int), [])
        self._overlaps, self._relations = Overlaps(), Relations(scene, config)

    def _columns(self, slots: np.ndarray, described: list[Described]) -> _Descriptions:
        rows, boxes = self._scene.objects.rows.take(slots), np.zeros(len(slots), SOLID)
        items, terms = [item for item, _ in described], [term for _, term in described]
        for name in ("id", "revision", "centre", "half_size", "yaw", "on_floor"):
            boxes[name] = rows[name]
        boxes["radius"] = np.linalg.norm(rows["half_size"], axis=1)
        boxes["kind"] = [self._kinds.setdefault(term.kind, len(self._kinds)) for term in terms]
        boxes["flat"] = [term.flat for term in terms]
        boxes["hangs"] = [term.place in ("wall", "ceiling") for term in terms]
        # Someone has vouched for an object that was edited.
        guessed = is_guessed(rows, self._scene.weights) & (rows["edited_at"] == 0) & self._config.existence
        scores = np.array([item.score for item in items], float)
        boxes["doubt"] = (1 - scores) * guessed
        for index in np.flatnonzero(guessed & (scores < self._config.min_object_score)):
            items[index] = replace(items[index], confirmed=False)
        return _Descriptions(object_array(items), object_array(terms), scores, guessed, boxes)

    def _describe(self, slots: np.ndarray) -> _Descriptions:
        turnover = Turnover(self._known.boxes, versions_of(self._scene.objects.rows, slots))
        new = slots[turnover.is_new]
        fresh = self._columns(new, list(describe(self._scene, new)))
        self._known = _Descriptions(*map(turnover.carried, self._known, fresh))
        return self._known

    def _merged(self, ids: np.ndarray, doubles: dict[int, int]) -> dict[int, int]:
        heirs = dict(doubles)
        for retired, heir in reversed(self._scene.merged.items()):
            heirs[retired] = heirs.get(heir, heir)
        return dict(compress(heirs.items(), np.isin(np.array(list(heirs.values()), int), ids)))

    def snapshot(self) -> Snapshot:
        slots = believed_slots(self._scene, self._config)
        items, terms, scores, guessed, boxes = self._describe(slots)
        in_doubt = guessed & (scores < self._config.min_object_score)
        likely = np.flatnonzero(~in_doubt)
        heirs = self._overlaps.update(boxes.take(likely), terms[likely], scores[likely], guessed[likely])
        stays, ids = heirs == np.arange(len(likely)), boxes["id"][likely]
        kept, is_double = likely[stays], ~stays & (heirs < len(likely))
        doubles = dict(zip(ids[is_double].tolist(), ids[heirs[is_double]].tolist(), strict=True))
        relations = self._relations.update(slots[kept], boxes.take(kept))
        return Snapshot(items[kept].tolist(), relations, self._merged(ids[stays], doubles), items[in_doubt].tolist())


class Snapshots:
    def __init__(self, scene: SceneMap) -> None:
        self._scene = scene
        self._basis: Any = None  # what the layers hold for
        self._layers: _Layers
        self._revision, self._latest = -1, Snapshot([], [], {}, [])

    def take(self, config: FusionConfig) -> Snapshot:
        """An object that has not changed since the last snapshot is the same Python object as it was there."""
        scene = self._scene
        if (basis := (config, scene.labels.wholes, scene.weights, scene.map_T_world.tobytes())) != self._basis:
            self._layers, self._basis, self._revision = _Layers(scene, config), basis, -1
        if scene.revision != self._revision:
            self._latest, self._revision = self._layers.snapshot(), scene.revision
        objects, relations, merged, unconfirmed = self._latest
        return Snapshot(list(objects), list(relations), dict(merged), list(unconfirmed))
