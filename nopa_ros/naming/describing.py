"""The rows of the map as the objects of a scene graph: named, scored, and in the world's frame."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import Box, SceneObject
from nopa_ros.core.vocabulary import Term
from nopa_ros.map.labels import LabelTable
from nopa_ros.map.looks import Appearance
from nopa_ros.map.objects import surface_points
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.belief import guess_score, is_guessed, sure_score
from nopa_ros.naming.names import Naming, Shape, choose_name


class Described(NamedTuple):
    item: SceneObject
    term: Term  #: what is known about things of its name


def _looked(appearance: Appearance, labels: LabelTable) -> dict[Term, float]:
    """The mean probability of each name. What stays in its place and looks like a person is a picture of one."""
    named, total = [glance.names for glance in appearance.glances if glance.names], defaultdict[Term, float](float)
    moves = labels.rows["moves"]
    for names in named:
        staying = {label: probability for label, probability in names.items() if not moves[label]}
        moving = sum(names.values()) - sum(staying.values())
        for label, probability in staying.items():
            total[labels.terms[label]] += probability / max(1 - moving, probability, 1e-6) / len(named)
    return dict(total)


def name_and_shape(row: np.void, votes: np.ndarray, appearance: Appearance, labels: LabelTable) -> tuple[Naming, Shape]:
    along_m, across_m, height_m = (2 * row["half_size"]).tolist()
    shape = Shape(max(along_m, across_m), min(along_m, across_m), height_m, bool(row["on_floor"]))
    detected, total = defaultdict[Term, float](float), float(votes["weight"].sum())
    for label, weight in votes.tolist():
        if weight > 0:
            detected[labels.terms[label]] += weight / total
    looked = _looked(appearance, labels)
    if looked or is_guessed(row):
        return choose_name(detected, looked, shape, labels.wholes), shape
    term = labels.terms[row["label"]]
    return Naming(term, sum(share for other, share in detected.items() if other.kind == term.kind), None), shape


def verdict_on(row: np.void, votes: np.ndarray, appearance: Appearance, labels: LabelTable) -> tuple[Term, float]:
    """An object's name and its score. A name that was given by hand comes first."""
    naming, shape = name_and_shape(row, votes, appearance, labels)
    if is_guessed(row):
        score = guess_score(row, naming, shape, labels.is_only_a_part(naming.term))
    else:
        score = sure_score(row, naming.detected)
    return labels.terms[row["name"] - 1] if row["name"] else naming.term, score


def describe(scene: SceneMap, slots: np.ndarray) -> Iterator[Described]:
    _, rows, particles, _, votes = scene.objects.take(slots)
    map_R_world, origin = scene.map_T_world[:3, :3], scene.map_T_world[:3, 3]
    points, centres = ((part - origin) @ map_R_world for part in (surface_points(particles), rows["centre"]))
    turns = Rotation.from_matrix(map_R_world.T) * Rotation.from_rotvec(rows["yaw"][:, None] * (0, 0, 1))
    boxes = list(zip(centres.tolist(), (2 * rows["half_size"]).tolist(), turns.as_quat().tolist(), strict=True))
    centroids, facts = points.mean(1).tolist(), rows[["id", "sightings", "first_seen_ns", "last_seen_ns"]].tolist()
    for index, (object_id, sightings, first_ns, last_ns) in enumerate(facts):
        appearance = scene.looks.of.get(object_id, Appearance())
        term, score = verdict_on(rows[index], votes[index], appearance, scene.labels)
        item = SceneObject(
            id=object_id,
            label=term.name,
            score=score,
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
