"""Objects that were mapped twice, once on each side of a correction, and now lie in one place."""

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.fusion.joining import share_together
from nopa_ros.map.objects import Objects, holds
from nopa_ros.map.scene_map import SceneMap

PARTED_M = 0.1  #: Two things that a correction moved less than this against each other were judged well before it.
_NEAREST = 6  # Objects that are tried as the double of each.
_PAD_M = 0.08  # A box is widened by this, for what is left of the drift.
_SAME_KIND, _OTHER_KIND = 0.4, 0.75  # The share of one's particles in the other's box; for other kinds, of both.
_MAX_TOGETHER = 0.25  # Two objects that had a box each in more than this share of their sightings are two.


def candidates(scene: SceneMap, slots: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """(P, 2) slots of objects that touch, and that were brought together. `shifts` is how each slot's object moved."""
    table, centres = scene.objects, scene.objects.rows["centre"]
    alive = np.flatnonzero(table.alive & ~table.moves)
    if not len(alive) or not len(slots):
        return np.zeros((0, 2), int)
    tree = KDTree(centres[alive], balanced_tree=False, compact_nodes=False)
    distances_m, nearest = tree.query(centres[slots], range(1, min(_NEAREST + 1, len(alive)) + 1))
    others = alive[nearest]
    touch = distances_m < table.radii_m(slots)[:, None] + table.radii_m(others) + _PAD_M
    parted = np.linalg.norm(shifts[slots, None] - shifts[others], axis=2) > PARTED_M
    may_be_one = table.groups[slots, None] == table.groups[others]
    ours, place = np.nonzero(touch & parted & may_be_one & ~table.moves[slots, None])
    keys = np.unique(np.sort(np.c_[slots[ours], others[ours, place]]) @ (len(shifts), 1))
    return np.stack(np.divmod(keys, len(shifts)), 1)


def _shares_within(particles: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For (P, n) particles, the share of the trusted ones that lie in the box of the row beside them."""
    inside = holds(rows[:, None], np.stack([particles[axis] for axis in "xyz"], -1), _PAD_M)
    return np.asarray((inside & particles["trusted"]).sum(1) / np.maximum(particles["trusted"].sum(1), 1))


def doubles(objects: Objects, pairs: np.ndarray, labels: np.ndarray) -> list[list[int]]:
    """Those of the (P, 2) indices that are one thing, the surest first."""
    rows, particles = objects.rows, objects.particles
    shares = np.array([_shares_within(particles[ours], rows[theirs]) for ours, theirs in (pairs.T, pairs.T[::-1])])
    same_kind = np.equal(*labels["kind"][rows["label"][pairs.T]])
    fits = np.where(same_kind, shares.max(0) > _SAME_KIND, shares.min(0) > _OTHER_KIND)
    ranked = pairs[fits][np.argsort(-(shares.sum(0) + same_kind)[fits], kind="stable")]
    return [[a, b] for a, b in ranked.tolist() if share_together(rows[a], rows[b]) <= _MAX_TOGETHER]
