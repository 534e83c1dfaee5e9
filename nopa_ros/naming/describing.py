"""The rows of the map as the objects of a scene graph: named, scored, and in the world's frame."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import Box, SceneObject
from nopa_ros.core.vocabulary import Term
from nopa_ros.map.objects import surface_points
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.verdict import appearances_of, judge


class Described(NamedTuple):
    item: SceneObject
    term: Term  #: what is known about things of its name


def describe(scene: SceneMap, slots: np.ndarray) -> Iterator[Described]:
    if not len(slots):
        return
    objects = scene.objects.take(slots)
    rows, particles, appearances = objects.rows, objects.particles, appearances_of(scene, objects)
    labels, scores = (column.tolist() for column in judge(scene, objects))
    map_R_world, origin = scene.map_T_world[:3, :3], scene.map_T_world[:3, 3]
    points, centres = ((part - origin) @ map_R_world for part in (surface_points(particles), rows["centre"]))
    turns = Rotation.from_matrix(map_R_world.T) * Rotation.from_rotvec(rows["yaw"][:, None] * (0, 0, 1))
    boxes = list(zip(centres.tolist(), (2 * rows["half_size"]).tolist(), turns.as_quat().tolist(), strict=True))
    centroids, facts = points.mean(1).tolist(), rows[["id", "sightings", "first_seen_ns", "last_seen_ns"]].tolist()
    for index, (object_id, sightings, first_ns, last_ns) in enumerate(facts):
        term, appearance = scene.labels.terms[labels[index]], appearances[index]
        item = SceneObject(
            id=object_id,
            label=term.name,
            score=scores[index],
            centroid=tuple(centroids[index]),
            particles=points[index].copy(),
            box=Box(*map(tuple, boxes[index])),
            sightings=sightings,
            first_seen_ns=first_ns,
            last_seen_ns=last_ns,
            embedding=appearance.embedding(),
            photo=appearance.photo,
        )
        yield Described(item, term)
