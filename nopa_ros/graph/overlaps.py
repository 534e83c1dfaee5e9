"""Guessed objects that another object accounts for: doubles, parts, and things printed on a poster."""

from functools import partial

import numpy as np

from nopa_ros.core.vocabulary import Term
from nopa_ros.graph.spatial import ClosePairs, share_inside
from nopa_ros.map.turnover import Pairs

_SAME_KIND = 0.5  # Two things of a kind are one if this share of either lies in the other.
_SAME_PLACE = 0.6  # Two of any names are one if this share of each lies in the other.
_PART = 0.4  # The share of a part that lies in its whole.
_PRINTED = 0.6  # The share of a solid thing that lies in a poster, a window or a door.
# A stool may stand under a table, but a couch does not rise through one. A box that holds most but not all of a piece
# of furniture, which fills this share of it and scores this much more, is that piece with the floor round it.
_MOSTLY_IN, _WHOLLY_IN, _FILLED, _FAR_SURER = 0.8, 0.95, 0.2, 0.3


def _accounts_for(other: Term, term: Term, inside: float, holds: float, other_is_better: bool, lead: float) -> bool:
    """`inside` is the share of the object that lies in the other, and `holds` that of the other in it.

    `lead` is by how much the other scores more.
    """
    double = (term.kind == other.kind and max(inside, holds) > _SAME_KIND) or min(inside, holds) > _SAME_PLACE
    printed = other.flat and other.place != "floor" and not term.flat and inside > _PRINTED
    pierced = term.place == other.place == "floor" and _MOSTLY_IN < holds < _WHOLLY_IN
    engulfs = pierced and inside > _FILLED and lead > _FAR_SURER
    return (double and other_is_better) or engulfs or (term.is_part_of(other) and inside > _PART) or printed


def _accounts(
    boxes: np.ndarray, terms: np.ndarray, scores: np.ndarray, subjects: np.ndarray, targets: np.ndarray
) -> Pairs:
    """The pairs whose target accounts for their subject, each with whether the target is judged first."""
    ours, theirs = boxes.take(subjects), boxes.take(targets)
    inside, holds = share_inside(ours, theirs), share_inside(theirs, ours)
    higher, tied = scores[targets] > scores[subjects], scores[targets] == scores[subjects]
    better, first = higher | (tied & (targets > subjects)), higher | (tied & (targets < subjects))
    lead = scores[targets] - scores[subjects]
    accounting = [
        pair
        for pair in np.flatnonzero(np.maximum(inside, holds) > _PART).tolist()
        if _accounts_for(
            terms[targets[pair]], terms[subjects[pair]], inside[pair], holds[pair], better[pair], lead[pair]
        )
    ]
    return Pairs(subjects, targets, first).take(np.array(accounting, int))


class Overlaps:
    def __init__(self) -> None:
        self._accounts = ClosePairs(0.0)

    def update(self, boxes: np.ndarray, terms: np.ndarray, scores: np.ndarray, guessed: np.ndarray) -> np.ndarray:
        """(N,) the index of the object that stands for each: its own, another's, or N if there is none.

        Only `guessed` objects are left out. They are judged in order of score, best first, and one that has been left
        out accounts for no later one.
        """
        subjects, targets, first = self._accounts.update(boxes, guessed, partial(_accounts, boxes, terms, scores))
        first, left_out = first.astype(bool), np.zeros(len(boxes), bool)
        while True:  # Each round settles one more link of every chain of objects that account for each other.
            verdicts = np.zeros(len(boxes), bool)
            verdicts[subjects[~(first & left_out[targets])]] = True
            if np.array_equal(verdicts, left_out):
                break
            left_out = verdicts
        # Of several that account for an object, the oldest that stays is its heir.
        heirs, stays = np.where(left_out, len(boxes), np.arange(len(boxes))), ~left_out[targets]
        np.minimum.at(heirs, subjects[stays], targets[stays])
        return heirs
