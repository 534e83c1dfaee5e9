"""The bookkeeping of a sighting, which every way of merging particles shares."""

from typing import NamedTuple

import numpy as np

from nopa_ros.fusion.associate import NEW
from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.existence import count_hit
from nopa_ros.fusion.labelling import add_vote, choose_label
from nopa_ros.fusion.lift import Lifted
from nopa_ros.fusion.repeats import has_shifted, keep_fresh_view
from nopa_ros.fusion.shot import Shot
from nopa_ros.fusion.views import add_view
from nopa_ros.map.objects import Objects

_MEMORY = 60  # Cap the weight of past views at this many, so that new ones still move the object.
_LEAST_VOTE = 1e-3  # A detection that scores 0 still names its object.


class DetectorTraits(NamedTuple):
    """What kind of detector a frame's boxes came from."""

    has_relations: bool
    usual_min_score: float


@compiled
def record_sightings(
    objects: Objects,
    detections: np.ndarray,
    matches: np.ndarray,
    shot: Shot,
    labels: np.ndarray,
    first_new: tuple[int, int],
    detector: DetectorTraits,
) -> np.ndarray:
    """Returns the index of each detection's object, or UNUSED. `first_new` is the index and id of the first new one."""
    targets, (new_index, new_id) = matches.copy(), first_new
    for position, detection in enumerate(detections):
        if matches[position] == NEW:
            targets[position], row = new_index, objects.rows[new_index]
            row.id, row.first_seen_ns, row.moves = new_id, shot.stamp_ns, labels[detection.label].moves
            row.first_keyframe = shot.keyframe
            new_index, new_id = new_index + 1, new_id + 1
        if targets[position] >= 0:
            row = objects.rows[targets[position]]
            if detector.has_relations and 2 * row.relation_sightings < row.sightings:
                detection.repeats = False  # The earlier passes told nothing about its relations.
            row.sightings += 1
            row.relation_sightings += detector.has_relations
            row.last_seen_ns, row.last_keyframe = shot.stamp_ns, shot.keyframe
            row.farthest_m = max(row.farthest_m, detection.depth_m)
            row.confidence += (detection.score - row.confidence) / min(row.sightings, _MEMORY)
            row.usual_score += (detector.usual_min_score - row.usual_score) / min(row.sightings, _MEMORY)
            row.relief += (detection.relief - row.relief) / min(row.sightings, _MEMORY)
            detection.counts = count_hit(row, shot, detection.repeats)
            if not detection.nested:
                _remember(row.recent, shot.keyframe)
    for detection in detections:
        # A duplicate box votes for the object of the box that stands for it.
        if detections[detection.lead].counts:
            index = targets[detection.lead]
            add_vote(objects.votes[index], detection.label, max(detection.score, _LEAST_VOTE))
            choose_label(objects.rows[index], objects.votes[index], labels)
    for position, detection in enumerate(detections):
        if detection.counts:
            row, views = objects.rows[targets[position]], objects.views[targets[position]]
            if detection.repeats and not has_shifted(row, views, detection, shot):
                keep_fresh_view(views, detection, shot)
                detection.counts = False
            row.news += detection.counts
    return targets


@inlined
def _remember(recent: np.ndarray, keyframe: int) -> None:
    if recent[-1] != keyframe:
        for place in range(len(recent) - 1):
            recent[place] = recent[place + 1]
        recent[-1] = keyframe


@inlined
def start_shape(objects: Objects, index: int, seen: Lifted, position: int, shot: Shot) -> None:
    """Forget what the object looked like, and take the detection's points. Repeats of them are spares."""
    points, count = seen.points[position], seen.detections[position].count
    for place, particle in enumerate(objects.particles[index]):
        particle.x, particle.y, particle.z = (
            points[place % count, 0],
            points[place % count, 1],
            points[place % count, 2],
        )
        particle.keyframe, particle.trusted = shot.keyframe, place < count
    for view in objects.views[index]:
        view.keyframe = 0
    objects.rows[index].weight = 0


@inlined
def add_weighted_view(objects: Objects, index: int, detection: np.record, shot: Shot, weight: float) -> float:
    """Returns the share of the object's particles that this view is due."""
    row = objects.rows[index]
    row.weight = min(row.weight, _MEMORY * weight) + weight
    share = min(weight / row.weight, 1.0)
    row.unfitted += share
    add_view(objects.views[index], detection, shot)
    return float(share)
