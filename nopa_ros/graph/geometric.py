"""Relations from geometry alone. An object gets at most the one that places it best, and none if in doubt."""

from functools import partial

import numpy as np

from nopa_ros.core.graph import Relation
from nopa_ros.graph.spatial import ClosePairs, Layout, Solids, girth
from nopa_ros.map.turnover import Pairs, object_array

_MAX_ABOVE_M = 1.0  # A lamp hangs above a table. What is higher says nothing about where it is.
_NEAR_M = 0.1  # A chair is pushed up to its table, and a nightstand to its bed.
_NEAR_GIRTH = 0.7  # Only something clearly larger is a landmark.
_MAX_CROWD = 2  # That one of ten chairs is near the table does not tell it from the others.
_LARGE_GIRTH_M = 4.0  # Of two supports the larger is the likelier, up to this.


def _scores(layout: Layout) -> dict[str, np.ndarray]:
    """For each predicate, (P,) scores: 0 where it does not hold. They rank the predicates, and then the targets."""
    subject, target = layout.subject, layout.target
    size = np.minimum(girth(target) / _LARGE_GIRTH_M, 1)
    standing_together = subject["on_floor"] & target["on_floor"] & ~subject["flat"] & ~target["flat"]
    near = standing_together & (layout.gap_m < _NEAR_M) & (girth(subject) < _NEAR_GIRTH * girth(target))
    above = layout.hangs_over & layout.is_smaller & (layout.rise_m < _MAX_ABOVE_M) & ~target["flat"]
    support = 0.12 * layout.has_footing + 0.05 * layout.is_at_top - 0.1 * target["doubt"]
    return {
        "in": layout.is_enclosed * (0.7 + 0.1 * layout.share_over),
        "on": (layout.rests_on & ~layout.is_enclosed) * (0.6 + 0.15 * layout.share_over + support + 0.06 * size),
        "above": above * (0.6 - 0.05 * layout.rise_m / _MAX_ABOVE_M),
        "near": near * (0.51 + 0.03 * size),
    }


def _best_relations(solids: Solids, subjects: np.ndarray, targets: np.ndarray) -> Pairs:
    """For each subject, the pair that places it best, with its relation."""
    boxes = solids.boxes
    unlike = boxes["kind"][subjects] != boxes["kind"][targets]  # A chair that seems to be on a chair is its back.
    subjects, targets = subjects[unlike], targets[unlike]
    by_predicate = _scores(Layout(solids, subjects, targets))
    predicates, scores = list(by_predicate), np.array(list(by_predicate.values()))
    holding = np.nonzero(scores)
    ranked = np.argsort(-scores[holding], kind="stable")
    best = ranked[np.unique(subjects[holding[1][ranked]], return_index=True)[1]]
    rows, pairs = holding[0][best], holding[1][best]
    subjects, targets = subjects[pairs], targets[pairs]
    columns = boxes["id"][subjects], boxes["id"][targets], rows, scores[rows, pairs]
    relations = object_array(
        Relation(subject, target, predicates[row], score, "geometric")
        for subject, target, row, score in zip(*(column.tolist() for column in columns), strict=True)
    )
    return Pairs(subjects, targets, relations)


class GeometricRelations:
    def __init__(self) -> None:
        self._best = ClosePairs(_MAX_ABOVE_M)

    def update(self, solids: Solids, is_subject: np.ndarray) -> Pairs:
        """Pairs with their relations. `is_subject` says which of the solids are to be placed."""
        best = self._best.update(solids.boxes, is_subject, partial(_best_relations, solids))
        near = np.flatnonzero([relation.predicate == "near" for relation in best.facts.tolist()])
        kinds = solids.boxes["kind"][best.subjects[near]]
        crowds = best.targets[near] * (int(kinds.max(initial=0)) + 1) + kinds
        _, crowd_of, sizes = np.unique(crowds, return_inverse=True, return_counts=True)
        return best.take(np.delete(np.arange(len(best.facts)), near[sizes[crowd_of] > _MAX_CROWD]))
