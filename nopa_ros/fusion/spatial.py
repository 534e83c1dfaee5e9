"""Relations that have a meaning in space: derived from the particles, or checked against them. z is up."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.fusion.extents import CENTRE, HALF, MEAN, YAW

#: Fetches the (B, 3, n) particles of some rows of the extents.
Particles = Callable[[np.ndarray], np.ndarray]
CONTRADICTED, PLAUSIBLE, VERIFIED = 0, 1, 2
_TOUCH_M, _NEAR_M, _MAX_NEAR_M, _MAX_ABOVE_M, _NEIGHBOURS = 0.25, 0.4, 1.5, 1.3, 24
_MEANINGS = {
    "on": ("on", "standing on", "sitting on", "lying on", "laying on", "parked on", "walking on"),
    "in": ("in", "inside", "standing in", "lying in"),
    "above": ("above", "over"),
    "under": ("under", "below"),
    "near": ("near", "close by", "next to"),
    "touching": ("attached to", "build in", "connected to", "hanging on", "hanging from", "mounted on", "part of"),
}
_MEANING = {word: name for name, words in _MEANINGS.items() for word in words}
_MEANING |= dict.fromkeys(("supported by", "against", "leaning against"), "touching")


def _in_axes_of(extent: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(extent[:, YAW]), np.sin(extent[:, YAW])
    return np.abs(np.stack([cos * vectors[:, 0] + sin * vectors[:, 1], cos * vectors[:, 1] - sin * vectors[:, 0]], 1))


class Layout:
    """How each subject lies relative to its object, for (P,) pairs of rows of `extents`."""

    def __init__(self, extents: np.ndarray, subjects: np.ndarray, targets: np.ndarray, particles: Particles) -> None:
        s, o = extents[subjects], extents[targets]
        (s_half, o_half), offset = (s[:, HALF], o[:, HALF]), s[:, CENTRE] - o[:, CENTRE]
        s_bottom, s_top, o_bottom, o_top = (e[:, 2] + sign * e[:, HALF][:, 2] for e in (s, o) for sign in (-1, 1))
        cos, sin = (np.abs(f(s[:, YAW] - o[:, YAW]))[:, None] for f in (np.cos, np.sin))
        past_o, past_s = _in_axes_of(o, offset) - o_half[:, :2], _in_axes_of(s, offset) - s_half[:, :2]
        #: how far the subject's centre is outside the object's footprint, and how far apart the footprints are
        outside = past_o.max(1)
        self.apart = np.maximum(
            (past_o - cos * s_half[:, :2] - sin * s_half[:, 1::-1]).max(1),
            (past_s - cos * o_half[:, :2] - sin * o_half[:, 1::-1]).max(1),
        )
        self.gap = np.maximum(self.apart, np.abs(offset[:, 2]) - s_half[:, 2] - o_half[:, 2])
        self.rise = s_bottom - o_top
        self.smaller = s_half[:, :2].sum(1) < 0.9 * o_half[:, :2].sum(1)
        self.higher = offset[:, 2] > 0

        # The object's own surface just under the subject's foot, and over its head
        under, over = np.zeros((2, len(s)))
        close = ((outside < 0.05) & (self.gap < 0.12) & self.smaller).nonzero()[0]
        for part in np.array_split(close, len(close) // 2048 + 1):
            x, y, z = (particles(targets[part]) - s[part, CENTRE, None]).transpose(1, 0, 2)
            away, half = np.hypot(x, y), s_half[part, :, None]
            radius = np.hypot(half[:, 0], half[:, 1])
            under[part] = ((away < radius + 0.25) & (np.abs(z + half[:, 2] + 0.035) < 0.075)).mean(1)
            over[part] = ((away < radius + 0.05) & (z > half[:, 2] + 0.05)).mean(1)
        # Clear of the object's foot; or level with the bulk of a slab, such as a table top whose legs were not seen
        raised = s_bottom > np.minimum(o_bottom + 0.12, o[:, MEAN][:, 2] - 0.04)
        tall = o_half[:, 2] > 0.55 * o_half[:, :2].max(1)
        # Under something of a tall thing, or between the ends of one that is taller than any seat's back
        covered = (over > 0.005) & (o_top > s_top + 0.2) | (o_half[:, 2] > 0.6) & (o_top > s_top + 0.04)
        self.inside = covered & tall & (outside < 0) & self.smaller & (under > 0.005) & (s_bottom > o_bottom - 0.05)
        on_top = (outside < 0.15) & self.smaller & (np.abs(self.rise) < 0.07)
        on_ledge = (under > 0.005) & raised & (o[:, MEAN][:, 2] < s_bottom + 0.2)
        self.on, self.footing = (on_top | on_ledge) & ~self.inside, under
        self.above = (outside < 0.2) & (self.rise > 0.12)
        self.under = (outside < 0) & (s_top < o_top - 0.1) & (s_bottom < o_bottom + 0.1)
        self.within = (outside < 0.1) & (self.gap < 0.1)
        self.below = s_top < o_bottom + 0.05

    def verdicts(self, predicates: list[str]) -> np.ndarray:
        """CONTRADICTED, PLAUSIBLE or VERIFIED for each pair. A predicate with no meaning here is plausible."""
        touching, never = self.gap < _TOUCH_M, np.zeros(len(self.gap), bool)
        tests = {
            "on": (touching & ~self.below, self.on),  # loosely, a picture is on its wall
            "in": (self.within, self.inside),
            "above": ((self.apart < _NEAR_M) & self.higher, self.above),
            "under": ((self.apart < _TOUCH_M) & ~self.higher, self.under),
            "near": (self.gap < _MAX_NEAR_M, never),
            "touching": (touching, never),
        }
        meanings = np.array([_MEANING.get(predicate.casefold(), "") for predicate in predicates])
        verdicts = np.full(len(predicates), PLAUSIBLE)
        for name, (plausible, verified) in tests.items():
            verdicts = np.where(meanings == name, np.where(verified, VERIFIED, plausible), verdicts)
        return verdicts


def derive(extents: np.ndarray, labels: np.ndarray, particles: Particles) -> list[tuple[int, int, str, float]]:
    """(subject, object, predicate, strength): for each row, at most the one relation that places it best."""
    if len(extents) < 2:
        return []
    count = min(_NEIGHBOURS, len(extents))
    nearest = KDTree(extents[:, CENTRE]).query(extents[:, CENTRE], count)[1]
    subjects, targets = np.arange(len(extents)).repeat(count), nearest.ravel()
    layout = Layout(extents, subjects, targets, particles)
    # A chair that seems to stand on a chair is its back.
    size, unlike = extents[:, HALF].sum(1), labels[subjects] != labels[targets]
    # Of two supports, the larger one, with more of its surface under the subject, and its top nearer
    support = 0.08 * size[targets].clip(0, 2) + layout.footing.clip(0, 0.2) / 5 - 0.15 * abs(layout.rise).clip(0, 0.5)
    kinds = {
        "in": (layout.inside & unlike, 0.75),
        "on": (layout.on & unlike, 0.8 + support),
        "above": (layout.above & unlike & layout.smaller & (layout.rise < _MAX_ABOVE_M), 0.7 - 0.05 * layout.rise),
        "near": ((layout.gap < _NEAR_M) & (size[subjects] < size[targets]), 0.55 - 0.2 * layout.gap.clip(-0.1)),
    }
    strength = np.array([holds * score * (subjects != targets) for holds, score in kinds.values()])
    winners = strength.max(0).reshape(-1, count).argmax(1) + np.arange(0, len(subjects), count)
    winners = winners[strength[:, winners].max(0) > 0]
    names, best = list(kinds), strength[:, winners]
    columns = subjects[winners].tolist(), targets[winners].tolist(), best.argmax(0).tolist(), best.max(0).tolist()
    return [(s, o, names[kind], score) for s, o, kind, score in zip(*columns, strict=True)]
