"""Work that is in doubt, such as a new visit or an unchecked camera, lies in the map's tables but apart from the rest.

Each open trial has a bit. An object's `trials` are the bits of those that it was made under, and a frame is fused only
with the objects that have the same bits. So the trusted objects, whose bits are 0, stay as they are until the verdict.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.map.objects import ObjectTable, holds

_NEAREST = 4  # Objects that are tried as the double of each.
_PAD_M = 0.15  # A box is widened by this, for the difference between two visits' poses.


class Scope(NamedTuple):
    """The keyframes that are on one trial."""

    bit: int
    since: int  #: the number of the first
    camera: int | None  #: None for every camera

    def covers(self, numbers: np.ndarray, cameras: np.ndarray) -> np.ndarray:
        """(N,) for keyframes with these numbers, from these cameras."""
        return np.asarray((numbers >= self.since) & (self.camera is None or cameras == self.camera))


def likely_doubles(table: ObjectTable, slots: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(N,) which objects are on trial in the place of one of their kind, among `slots`, that is trusted more.

    `kinds` are by label.
    """
    trials, is_double = table.rows["trials"][slots], np.zeros(len(slots), bool)
    for bits in np.unique(trials)[1:]:
        own, others = slots[trials == bits], slots[trials < bits]
        ranks = range(1, min(_NEAREST, len(others)) + 1)
        _, nearest = KDTree(table.rows["centre"][others], balanced_tree=False).query(table.rows["centre"][own], ranks)
        ours, theirs = table.rows[own, None], table.rows[others[nearest]]
        in_place = holds(ours, theirs["centre"], _PAD_M) | holds(theirs, ours["centre"], _PAD_M)
        is_double[trials == bits] = (in_place & (kinds[ours["label"]] == kinds[theirs["label"]])).any(1)
    return is_double
