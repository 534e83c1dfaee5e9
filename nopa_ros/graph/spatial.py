"""How two objects lie relative to each other, from their boxes and particles. z is up."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.map.turnover import Pairs, Turnover

SOLID = np.dtype(
    [
        ("id", "i8"),
        ("revision", "i8"),
        ("centre", "f4", 3),
        ("half_size", "f4", 3),
        ("yaw", "f4"),
        ("radius", "f4"),  # of the sphere round the box
        ("kind", "i4"),
        ("doubt", "f4"),  # the chance that a guess is wrong
        ("on_floor", "?"),
        ("flat", "?"),
        ("hangs", "?"),  # such things are fixed to a wall or a ceiling
    ],
    align=True,
)
_CONTACT_M = 0.08  # Surfaces this close touch, given the errors of depth and pose.
_EDGE_M = 0.03  # A footprint is this much larger than its box, for the same reason.
_MOSTLY = 0.6  # The share of a footprint that must be over its support.
_FOOTPRINT_POINTS = np.array([(x, y) for x in (-0.6, 0, 0.6) for y in (-0.6, 0, 0.6)], np.float32)  # In half sizes.
_AROUND_M = 0.25  # Particles are sparse, so a surface is looked for this far round the subject.
_LEDGE_SHARE, _WALL_SHARE, _ROOF_SHARE = 0.006, 0.03, 0.015  # Of the target's particles, to show such a surface.
_SLAB_M = 0.45  # What is this wide both ways may be a table top whose legs were not seen.
_SEAT_BACK_M = 1.1  # A target must be taller than this to enclose something.
_NEIGHBOURS = 32  # Boxes that are tried for each subject, by the distance between their centres.
_ROUNDING_M = 0.01  # More than the error of a distance in float32.
_BATCH = 2048  # Pairs whose particles are in memory at a time.


class Solids(NamedTuple):
    boxes: np.ndarray  #: (N,) of SOLID
    particles: Callable[[np.ndarray], np.ndarray]  #: fetches the (B, n, 3) particles at some indices


def _turned(vectors: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """(P, k, 2) horizontal vectors, turned by (P,) angles."""
    cos, sin, x, y = np.cos(yaw)[:, None], np.sin(yaw)[:, None], vectors[..., 0], vectors[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], -1)


def bottom(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(boxes["centre"][:, 2] - boxes["half_size"][:, 2])


def top(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(boxes["centre"][:, 2] + boxes["half_size"][:, 2])


def girth(boxes: np.ndarray) -> np.ndarray:
    """Width plus depth, which compares footprints even where one is a mere line."""
    return np.asarray(2 * (boxes["half_size"][:, 0] + boxes["half_size"][:, 1]))


def _clearance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How far a's footprint is clear of b's along b's own axes; negative where they overlap."""
    offset = np.abs(_turned((a["centre"] - b["centre"])[:, None, :2], -b["yaw"]))[:, 0]
    half_sides = a["half_size"][:, :2, None] * np.eye(2, dtype=np.float32)
    a_reach = np.abs(_turned(half_sides, a["yaw"] - b["yaw"])).sum(1)
    return np.asarray((offset - a_reach - b["half_size"][:, :2]).max(1))


def _share_over(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of a's footprint that lies within b's."""
    points = _turned(_FOOTPRINT_POINTS * a["half_size"][:, None, :2], a["yaw"])
    points = _turned(points + (a["centre"] - b["centre"])[:, None, :2], -b["yaw"])
    return np.asarray((np.abs(points) < b["half_size"][:, None, :2] + _EDGE_M).all(2).mean(1))


def share_inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of a's box that lies within b's."""
    shared_m = np.minimum(top(a), top(b) + _EDGE_M) - np.maximum(bottom(a), bottom(b) - _EDGE_M)
    return np.asarray(_share_over(a, b) * np.clip(shared_m / (2 * a["half_size"][:, 2]), 0, 1))


def _within(boxes: np.ndarray, points: np.ndarray, reach_m: np.ndarray | float) -> np.ndarray:
    """The indices of the boxes whose centres are within reach of any of the (N, 3) points. Each may have its own."""
    reach_m = np.broadcast_to(reach_m + _ROUNDING_M, len(boxes))
    # The bounds of the points rule out nearly all of a large map, which then needs no search.
    near = np.arange(len(boxes))
    for centres, low, high in zip(boxes["centre"].T, points.min(0), points.max(0), strict=True):
        near = near[(centres[near] > low - reach_m[near]) & (centres[near] < high + reach_m[near])]
    return np.asarray(near[KDTree(points).query(boxes["centre"][near])[0] < reach_m[near]])


def close_pairs(boxes: np.ndarray, subjects: np.ndarray, gap_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices of subjects and of other boxes whose bounding spheres come within `gap_m` of theirs.

    They are in order of subject, distance and target, and do not depend on which other subjects there are.
    """
    if not len(subjects):
        return subjects, subjects
    centres, radii_m = boxes["centre"], boxes["radius"]
    around = _within(boxes, centres[subjects], radii_m.max() + radii_m[subjects].max() + gap_m)
    distances_m, nearest = KDTree(centres[around]).query(centres[subjects], _NEIGHBOURS + 1)
    # The last neighbour is left out, with any that are as far, since chance decides among them.
    tried = distances_m < distances_m[:, -1:]
    subjects, targets, distances_m = subjects[tried.nonzero()[0]], around[nearest[tried]], distances_m[tried]
    close = np.flatnonzero((distances_m < radii_m[subjects] + radii_m[targets] + gap_m) & (targets != subjects))
    close = close[np.lexsort((targets[close], distances_m[close], subjects[close]))]
    return subjects[close], targets[close]


class ClosePairs:
    """Keeps what was found out about close pairs, for as long as nothing near their subjects changes."""

    def __init__(self, gap_m: float) -> None:
        self._gap_m, self._boxes, self._pairs = gap_m, np.zeros(0, SOLID), Pairs()

    def update(
        self, boxes: np.ndarray, is_subject: np.ndarray, judge: Callable[[np.ndarray, np.ndarray], Pairs]
    ) -> Pairs:
        """The boxes are in order of id. `judge` takes all the close pairs of some subjects, and gives those to keep."""
        turnover, is_stale = Turnover(self._boxes, boxes), np.zeros(len(boxes), bool)
        changed = np.concatenate([self._boxes["centre"][turnover.is_gone], boxes["centre"][turnover.is_new]])
        if len(changed):
            # A small box that comes between a subject and the largest can take that one's place among its neighbours.
            largest_m = max(self._boxes["radius"].max(initial=0), boxes["radius"].max(initial=0))
            is_stale[_within(boxes, changed, boxes["radius"] + largest_m + self._gap_m)] = True
        kept = turnover.surviving(self._pairs)
        fresh = judge(*close_pairs(boxes, np.flatnonzero(is_stale & is_subject), self._gap_m))
        self._boxes, self._pairs = boxes, kept.take(~is_stale[kept.subjects]).joined(fresh)
        return self._pairs


class Layout:
    """Measures and tests, (P,) each, for pairs of a subject and a target, such as a cup and a table."""

    def __init__(self, solids: Solids, subjects: np.ndarray, targets: np.ndarray) -> None:
        self.subject, self.target = subject, target = solids.boxes.take(subjects), solids.boxes.take(targets)
        self._particles, self._targets = solids.particles, targets
        self.rise_m = bottom(subject) - top(target)
        self.apart_m = np.maximum(_clearance(subject, target), _clearance(target, subject))  #: seen from above
        self.gap_m = np.maximum(self.apart_m, np.maximum(self.rise_m, bottom(target) - top(subject)))
        self.share_over = _share_over(subject, target)

        self.touches = self.gap_m < _CONTACT_M
        self.is_smaller = girth(subject) < girth(target)
        self.is_higher = subject["centre"][:, 2] > target["centre"][:, 2]
        self.is_wholly_below = top(subject) < bottom(target) + _EDGE_M
        self.is_at_top = np.abs(self.rise_m) < _CONTACT_M
        self.hangs_over = (self.apart_m < _CONTACT_M) & (self.rise_m > 2 * _CONTACT_M)
        fits_over = self.is_smaller & (self.share_over > _MOSTLY)
        self.is_within = fits_over & (top(subject) < top(target)) & (bottom(subject) > bottom(target) - _CONTACT_M)
        # A cup beside a keyboard stands as low as the keyboard does, and a chair at a table stands on the floor.
        raised = bottom(subject) > bottom(target) + np.minimum(_CONTACT_M, target["half_size"][:, 2])
        raised |= (2 * target["half_size"][:, :2].min(1) > _SLAB_M) & (bottom(subject) > bottom(target) - _EDGE_M)
        needs_support = ~subject["on_floor"] & ~subject["hangs"]
        self._may_hold = fits_over & raised & (self.rise_m < _CONTACT_M) & needs_support & ~target["flat"]

    @cached_property
    def _surfaces(self) -> np.ndarray:
        """(3, P) the shares of the target's particles round the subject's foot, beside its body, and over its head."""
        shares, pairs = np.zeros((3, len(self.subject))), np.flatnonzero(self._may_hold)
        for start in range(0, len(pairs), _BATCH):
            part = pairs[start : start + _BATCH]
            subject = self.subject[part]
            offsets = self._particles(self._targets[part]) - subject["centre"][:, None]
            beyond_m = np.abs(_turned(offsets[..., :2], -subject["yaw"])) - subject["half_size"][:, None, :2]
            over_foot_m = offsets[..., 2] + subject["half_size"][:, 2:]
            over_head_m = offsets[..., 2] - subject["half_size"][:, 2:]
            zones = (
                np.abs(over_foot_m) < _CONTACT_M,
                (over_foot_m > _CONTACT_M) & (over_head_m < _CONTACT_M),
                over_head_m > _CONTACT_M,
            )
            shares[:, part] = (np.array(zones) & (beyond_m.max(2) < _AROUND_M)).mean(2)
        return shares

    @cached_property
    def has_footing(self) -> np.ndarray:
        """Depth showed a surface of the target at the subject's foot."""
        return np.asarray(self._surfaces[0] > _LEDGE_SHARE)

    @cached_property
    def rests_on(self) -> np.ndarray:
        """On the target's top, or on a lower surface of it, such as a seat or a shelf."""
        return np.asarray(self._may_hold & (self.is_at_top | self.has_footing))

    @cached_property
    def is_enclosed(self) -> np.ndarray:
        """The target has a surface beside the subject as well as over it, unlike an open rack."""
        _, wall, roof = self._surfaces
        tall = 2 * self.target["half_size"][:, 2] > _SEAT_BACK_M
        return np.asarray(self._may_hold & self.is_within & tall & (wall > _WALL_SHARE) & (roof > _ROOF_SHARE))
