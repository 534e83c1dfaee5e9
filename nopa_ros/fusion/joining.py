"""Fragments and doubles of one object, found when one box covers both."""

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.lift import Lifted
from nopa_ros.fusion.repeats import is_seasoned
from nopa_ros.fusion.shape import distance_outside
from nopa_ros.fusion.shot import area, shared_area
from nopa_ros.map.objects import Objects, join
from nopa_ros.map.protection import may_join

_IN_BOX = 0.5  # The share of an object's visible part that must lie in the other's 2D box.
_PROBES, _PAD_M = 32, 0.05  # Particles that are tested against a 3D box, and by how much that box is widened.
_MAX_TOGETHER = 0.5  # Two objects that had a box each in more than this share of their sightings are two.
_FRAGMENT = 0.35  # The share of one's particles that must lie in the other's box, plus the share seen together.
_STRETCH = 0.15  # Or they were never seen together, and each holds this share of the points of one detection.
_DOUBLE = 0.6  # The same, for objects of different kinds, where it must hold both ways.


@compiled
def share_together(a: np.record, b: np.record) -> float:
    """The share of the recent sightings of the rarer object in which the other had a box of its own too."""
    ours = theirs = shared = 0
    for place in range(len(a.recent)):
        ours, theirs = ours + (a.recent[place] > 0), theirs + (b.recent[place] > 0)
        for other in b.recent:
            shared += other > 0 and other == a.recent[place]
    return shared / max(1, min(ours, theirs))


@inlined
def _share_within(particles: np.ndarray, row: np.record) -> float:
    inside = probes = 0
    for place in range(0, len(particles), max(1, len(particles) // _PROBES)):
        particle = particles[place]
        if particle.trusted:
            inside += distance_outside(row, particle.x, particle.y, particle.z) < _PAD_M
            probes += 1
    return inside / max(probes, 1)


@inlined
def _spans_both(seen: Lifted, position: int, a: np.record, b: np.record) -> bool:
    """Whether a detection shows one surface of which two objects are separate stretches."""
    points, count, in_a, in_b = seen.points[position], seen.detections[position].count, 0, 0
    for place in range(count):
        in_a += distance_outside(a, points[place, 0], points[place, 1], points[place, 2]) < _PAD_M
        in_b += distance_outside(b, points[place, 0], points[place, 1], points[place, 2]) < _PAD_M
    return min(in_a, in_b) > _STRETCH * count


@compiled
def find_fragments(
    objects: Objects, seen: Lifted, matches: np.ndarray, sights: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """(P, 2) the index of an object that took a box, and that of another that is the same thing."""
    pairs, count = np.empty((len(matches), 2), np.int64), 0
    for position, index in enumerate(matches):
        if index < 0 or seen.detections[position].repeats:
            continue
        box, row = seen.detections[position].box, objects.rows[index]
        for other, sight in enumerate(sights):
            if other == index or shared_area(box, sight.visible) <= _IN_BOX * area(sight.visible):
                continue
            rival = objects.rows[other]
            theirs_within = _share_within(objects.particles[other], row)
            ours_within = _share_within(objects.particles[index], rival)
            if (is_seasoned(row) and theirs_within < _DOUBLE) or (is_seasoned(rival) and ours_within < _DOUBLE):
                continue  # What has stood a second pass takes in its doubles, but is not stretched to a newcomer.
            if labels[row.label].kind == labels[rival.label].kind:
                if rival.last_keyframe != row.last_keyframe and _spans_both(seen, position, row, rival):
                    theirs_within = max(theirs_within, _FRAGMENT)
                margin = max(ours_within, theirs_within) - _FRAGMENT
            else:
                margin = min(ours_within, theirs_within) - _DOUBLE
            if margin >= 0 and row.moves == rival.moves and share_together(row, rival) <= min(margin, _MAX_TOGETHER):
                pairs[count, 0], pairs[count, 1], count = index, other, count + 1
                break
    return pairs[:count]


def _open_towards(views: np.ndarray, centre: np.ndarray) -> None:
    """The sides beyond which the other fragment lies were not where the object ends."""
    views["firm"] &= np.einsum("vsk,vk->vs", views["normals"], centre - views["origin"]) <= 0


def join_all(objects: Objects, pairs: list[list[int]], lost: np.ndarray) -> list[tuple[int, int]]:
    """Join pairs of indices. Returns the slots that are given up, each with its heir's.

    The object that was edited by hand keeps its id, or else the one with more sightings.
    """
    joined, gone = [], set(lost.tolist())
    for a, b in pairs:
        if a not in gone and b not in gone and may_join(objects.rows[a], objects.rows[b]):
            ours, theirs = ((row["edited_at"], row["sightings"]) for row in (objects.rows[a], objects.rows[b]))
            kept, absorbed = (a, b) if ours >= theirs else (b, a)
            _open_towards(objects.views[a], objects.rows["centre"][b])
            _open_towards(objects.views[b], objects.rows["centre"][a])
            join(objects, kept, absorbed, share_together(objects.rows[a], objects.rows[b]))
            gone.add(absorbed)
            joined.append((int(objects.slots[absorbed]), int(objects.slots[kept])))
    return joined
