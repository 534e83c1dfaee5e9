"""What was added, removed and moved between two graphs of a place.

A detector misses things, so an object that the later graph lacks is gone only if that graph's depth sees through it.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.sketches import Sketches
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.graph.likeness import MOVED_M, Thing, clear_pairs
from nopa_ros.visits.registration import probes, register, transformed

log = logging.getLogger("nopa")
_PROBES = 64  # Particles of each object.
_MIN_SOLID = 0.25  # The share of them that the graph's own depth must confirm; an object with less may be a ghost.
_MIN_JUDGED = 0.2  # The share of those that the other graph's depth must show or see through.
_EMPTY, _FILLED = 0.3, 0.05  # Shares of the judged particles that it sees through. Some lie on what bore the object.
_SLACK_M = 0.03  # Two visits' poses differ by more than one visit's.
_FEW_VIEWS = 5
_AREA_M = 8.0  # Objects are judged in cubes of this side, each by the views that reach it.
_THIN_M = 0.1  # Depth cannot tell a thinner thing from the surface behind it.
_NEARBY_M = 1.5  # A thing of one name and size that turns up this near is the one that has gone.


class Move(NamedTuple):
    before: SceneObject
    after: SceneObject
    distance_m: float


class Changes(NamedTuple):
    added: list[SceneObject]  #: of the later graph
    removed: list[SceneObject]  #: of the earlier graph, and in its frame
    moved: list[Move]


def _emptiness(objects: Sequence[SceneObject], own: Sketches, others: Sketches) -> np.ndarray:
    """For each object, the share of its surface that the other graph sees through; NaN where that cannot be told."""
    emptiness, areas = np.full(len(objects), np.nan), defaultdict(list)
    for index, item in enumerate(objects):
        areas[tuple(metres // _AREA_M for metres in item.box.center)].append(index)
    for indices in areas.values():
        points = np.concatenate([probes(objects[index], _PROBES) for index in indices])
        if _may_show(others, points) and (not own.images or _may_show(own, points)):
            emptiness[indices] = _emptiness_in_area(points, own, others)
    return emptiness


def have_left(graph: SceneGraph, later: Sketches) -> np.ndarray:
    """For each of a graph's objects, whether later depth in the same frame shows that it has gone."""
    return np.asarray(_emptiness(graph.objects, graph.sketches, later) > _EMPTY)


def _may_show(sketches: Sketches, points: np.ndarray) -> bool:
    return next(sketches.testimony(points), None) is not None


def _emptiness_in_area(points: np.ndarray, own: Sketches, others: Sketches) -> np.ndarray:
    """`points` are the probes of each object in turn."""
    count, own_votes = len(points) // _PROBES, np.full(len(points), int(not own.images))
    for shown, pierced in own.testimony(points):
        own_votes[shown] += 1
        own_votes[pierced] -= 2
    solid = np.flatnonzero(own_votes > 0)

    def by_object(indices: np.ndarray) -> np.ndarray:
        return np.bincount(solid[indices] // _PROBES, minlength=count)

    solids = by_object(np.arange(len(solid)))
    votes, judged, witnesses = np.zeros(len(solid), int), np.zeros(len(solid), bool), np.zeros(count, int)
    for shown, pierced in others.testimony(points[solid], _SLACK_M):
        votes[pierced] += 1
        votes[shown] -= 1
        judged[shown] = judged[pierced] = True
        witnesses += by_object(pierced) > _MIN_JUDGED * solids
    emptiness = by_object(votes > 0) / np.maximum(by_object(judged), 1)
    # One view may have a bad pose, so it is believed only from a camera that has hardly any others.
    witnessed = (emptiness <= _EMPTY) | (witnesses >= (1 if len(others.images) < _FEW_VIEWS else 2))
    enough = (solids >= _MIN_SOLID * _PROBES) & (by_object(judged) >= _MIN_JUDGED * solids)
    return np.where(enough & witnessed, emptiness, np.nan)


def _without(sketches: Sketches, images: set[bytes]) -> Sketches:
    return sketches.subset([index for index, image in enumerate(sketches.images) if image not in images])


def _is_edit_of(old: SceneGraph, new: SceneGraph) -> bool:
    """Whether the two hold the same frames, so that every difference was made by hand."""
    kept = sum(
        (item.first_seen_ns, item.sightings) == (was.first_seen_ns, was.sightings)
        for item in new.objects
        if (was := old.by_id.get(item.id))
    )
    same_walk = list(old.sketches.images) == list(new.sketches.images)
    same_walk &= old.stats.get("frames_fused") == new.stats.get("frames_fused")
    return same_walk and kept >= 0.8 * min(len(old.objects), len(new.objects))


def _thing(item: SceneObject, with_looks: bool) -> Thing:
    return Thing(item.label, item.box.size, item.embedding if with_looks else None)


def _centres(objects: Sequence[SceneObject]) -> np.ndarray:
    return np.array([item.box.center for item in objects]).reshape(-1, 3)


class _Comparison:
    """Objects go by their indices in their graphs. Places are in the later graph's frame."""

    def __init__(self, old: SceneGraph, new: SceneGraph) -> None:
        self.old, self.new = old, new
        registration = register(old, new)
        if registration.verdict == "clashing":
            raise NopaError(
                f"the two graphs do not fit: depth sees through {registration.clash:.0%} of the surfaces that they "
                "share, and too few objects match to align them"
            )
        new_T_old = np.linalg.inv(registration.old_T_new)
        # A resumed map still holds the earlier visit's views, which say nothing about the later.
        fresh = _without(new.sketches, set(old.sketches.images))
        self.old_emptiness = _emptiness(old.objects, old.sketches, fresh.moved(registration.old_T_new))
        self.new_emptiness = _emptiness(new.objects, fresh, old.sketches.moved(new_T_old))
        self.old_centres = transformed(new_T_old, _centres(old.objects))
        self._unconfirmed_centres = transformed(new_T_old, _centres(old.unconfirmed))
        self.new_centres = _centres(new.objects)

    def distance_m(self, i: int, j: int) -> float:
        return math.dist(self.old_centres[i].tolist(), self.new_centres[j].tolist())

    def same_by_id(self) -> list[tuple[int, int]]:
        """Two separate runs use the same ids, and may even have the same stamps; they rarely agree on most of both."""
        index_of = {item.id: j for j, item in enumerate(self.new.objects)}
        shared = [(i, index_of[item.id]) for i, item in enumerate(self.old.objects) if item.id in index_of]
        pairs = [(i, j) for i, j in shared if self.old.objects[i].first_seen_ns == self.new.objects[j].first_seen_ns]
        if sum(self.distance_m(i, j) < MOVED_M for i, j in pairs) < len(shared) / 2:
            return []
        return [(i, j) for i, j in pairs if self.old.objects[i].sightings <= self.new.objects[j].sightings]

    def same_by_place(self) -> list[tuple[int, int]]:
        """Of one kind. The centre of a large object depends on how much of it was seen."""
        kind_of = cache(lambda label: default_vocabulary().term(label).kind)
        kinds = [[kind_of(item.label) for item in graph.objects] for graph in (self.old, self.new)]
        reaches_m = [max(MOVED_M, max(item.box.size) / 2) for item in self.old.objects]
        return [
            (i, j)
            for i, near in enumerate(KDTree(self.new_centres).query_ball_point(self.old_centres, reaches_m))
            for j in near
            if kinds[0][i] == kinds[1][j]
            and (self.distance_m(i, j) < MOVED_M or not self.old_emptiness[i] > _EMPTY < self.new_emptiness[j])
        ]

    def were_unconfirmed(self) -> set[int]:
        """The later graph's objects that the earlier had in the same place, though it did not yet believe in them."""

        def is_same(was: SceneObject, item: SceneObject) -> bool:
            kinds = {default_vocabulary().term(each.label).kind for each in (was, item)}
            return len(kinds) == 1 or (was.id, was.first_seen_ns) == (item.id, item.first_seen_ns)

        return {
            j
            for j, near in enumerate(KDTree(self._unconfirmed_centres).query_ball_point(self.new_centres, MOVED_M))
            if any(is_same(self.old.unconfirmed[i], self.new.objects[j]) for i in near)
            and not self.new_emptiness[j] > _EMPTY
        }

    def same_by_looks(self, gone: list[int], come: list[int]) -> list[tuple[int, int]]:
        """What is clear across the whole place; and then, what is clear among the objects close by."""
        looks = self.old.embedding_model == self.new.embedding_model
        looks &= any(item.embedding is not None for item in self.new.objects)
        olds, news = ([_thing(item, looks) for item in graph.objects] for graph in (self.old, self.new))
        stayed = [news[j] for j in np.delete(np.arange(len(news)), come)]
        found = clear_pairs([olds[i] for i in gone], [news[j] for j in come], stayed)
        pairs, come_centres = {gone[a]: come[b] for a, b in found}, self.new_centres[come]
        for i in gone:
            if i not in pairs and olds[i].embedding is None:
                nearby = np.linalg.norm(come_centres - self.old_centres[i], axis=1) < _NEARBY_M
                near = [j for j in compress(come, nearby) if j not in pairs.values()]
                pairs.update((i, near[b]) for _, b in clear_pairs([olds[i]], [news[j] for j in near], []))
        return list(pairs.items())


def diff(old: SceneGraph, new: SceneGraph) -> Changes:
    """`new` may be a map that carried `old` on, or a separate run, whose origin may even differ."""
    if old.frame_id != new.frame_id:
        raise NopaError(f"the graphs are in different frames, {old.frame_id!r} and {new.frame_id!r}")
    compared, by_hand = _Comparison(old, new), _is_edit_of(old, new)
    if not (new.sketches.images or by_hand):
        log.warning("the later graph does not say what was looked at, so nothing in it counts as removed")
    left = (compared.old_emptiness > _EMPTY) | by_hand
    by_id, by_place = compared.same_by_id(), [] if by_hand else compared.same_by_place()
    moves = [
        (i, j)
        for i, j in by_id
        if compared.distance_m(i, j) > MOVED_M and left[i] and not compared.new_emptiness[j] < _FILLED
    ]
    # A resumed map is slow to give an object up, so one that it has not seen again may be gone all the same.
    stale = {j for i, j in by_id if left[i] and old.objects[i].sightings == new.objects[j].sightings and not by_hand}
    known_old = {i for i, j in by_id + by_place if j not in stale}
    known_new = {j for _, j in by_id + by_place} | (set() if by_hand else compared.were_unconfirmed())
    gone = [
        i
        for i, item in enumerate(old.objects)
        if left[i] and i not in known_old and not (by_hand and item.id in new.merged)
    ]
    # What the earlier depth shows in its place was there already, and only went undetected.
    come = [
        j
        for j, item in enumerate(new.objects)
        if j not in known_new and not (compared.new_emptiness[j] < _FILLED and min(item.box.size) > _THIN_M)
    ]
    moves += compared.same_by_looks(gone, [j for j in come if not compared.new_emptiness[j] < _FILLED])
    return Changes(
        [new.objects[j] for j in sorted(set(come) - {j for _, j in moves})],
        [old.objects[i] for i in sorted(set(gone) - {i for i, _ in moves})],
        [Move(old.objects[i], new.objects[j], compared.distance_m(i, j)) for i, j in sorted(moves)],
    )
