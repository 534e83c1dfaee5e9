"""The map as a scene graph. Only the objects that changed since the last snapshot are fitted again."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import Box, Relation, SceneObject
from nopa_ros.fusion import existence
from nopa_ros.fusion.edges import geometric_relations, voted_relations
from nopa_ros.fusion.extents import CENTRE, COLUMNS, HALF, MEAN, YAW, fit_extents
from nopa_ros.fusion.scene_map import SceneMap
from nopa_ros.fusion.view import download


class Snapshots:
    def __init__(self, scene: SceneMap) -> None:
        self._scene = scene
        self._objects: dict[int, SceneObject] = {}  # by slot
        self._extents = np.zeros((0, COLUMNS), np.float32)

    def _describe(self, slots: np.ndarray) -> Iterator[SceneObject]:
        scene, store = self._scene, self._scene.store
        rows, votes, particles = store.rows[slots], store.votes[slots], store.read(slots)
        self._extents[slots] = extents = fit_extents(particles)
        rotation, shift, names = scene.map_T_world[:3, :3], scene.map_T_world[:3, 3], list(store.labels)

        def to_world(points: np.ndarray) -> np.ndarray:
            return np.asarray((points - shift) @ rotation)

        scores = rows["confidence"] * votes.max(1) / votes.sum(1) * existence.belief(rows)
        turns = Rotation.from_matrix(rotation.T) * Rotation.from_rotvec(extents[:, YAW, None] * (0, 0, 1))
        boxes = zip(
            to_world(extents[:, CENTRE]).tolist(),
            (2 * extents[:, HALF]).tolist(),
            turns.as_quat().tolist(),
            strict=True,
        )
        for (key, *seen), label, score, centroid, points, box in zip(
            rows[["id", "sightings", "first_seen_ns", "last_seen_ns"]].tolist(),
            votes.argmax(1).tolist(),
            scores.tolist(),
            to_world(extents[:, MEAN]).tolist(),
            download(particles),
            boxes,
            strict=True,
        ):
            yield SceneObject(
                key, names[label], score, tuple(centroid), to_world(points.T), Box(*map(tuple, box)), *seen
            )

    @torch.inference_mode()
    def take(self) -> tuple[list[SceneObject], list[Relation], dict[int, int]]:
        """The objects in order of id, the relations, and the retired ids whose heirs are among the objects."""
        scene, store, config = self._scene, self._scene.store, self._scene.config
        published = store.alive & store.votes.any(1)
        if config.existence:
            published &= existence.established(store.rows, scene.keyframe, config)
        slots = published.nonzero()[0]
        slots = slots[store.rows["id"][slots].argsort()]
        self._extents = np.pad(self._extents, ((0, len(published) - len(self._extents)), (0, 0)))
        current = published & ~store.rows["changed"]
        self._objects = {slot: item for slot, item in self._objects.items() if current[slot]}
        if stale := [slot for slot in slots.tolist() if slot not in self._objects]:
            self._objects.update(zip(stale, self._describe(np.array(stale)), strict=True))
        store.rows["changed"] = False
        objects, extents = [self._objects[slot] for slot in slots.tolist()], self._extents[slots]

        def particles(rows: np.ndarray) -> np.ndarray:
            return download(store.read(slots[rows]))

        relations = voted_relations(objects, extents, store.rows["views"][slots], scene.votes, particles, config)
        if config.geometric_relations == "on" or (config.geometric_relations == "auto" and not scene.has_relations):
            taken = {relation[:2] for relation in relations}
            relations += [found for found in geometric_relations(objects, extents, particles) if found[:2] not in taken]
        heirs, ids = dict[int, int](), {item.id for item in objects}
        for old, heir in reversed(scene.merged.items()):
            heirs[old] = heirs.get(heir, heir)
        return objects, relations, {old: heir for old, heir in heirs.items() if heir in ids}
