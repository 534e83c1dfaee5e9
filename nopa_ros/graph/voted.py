"""Relations that the detector voted for: as they stand, or checked against the geometry."""

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.core.graph import Relation
from nopa_ros.graph.spatial import Layout, Solids
from nopa_ros.map.turnover import VERSION, Pairs, Turnover, object_array
from nopa_ros.map.votes import Majority, RelationVotes

_CONTRADICTED, _PLAUSIBLE, _VERIFIED = range(3)
#: Votes against a relation before any for it, by verdict. With the default least score, a verified relation needs
#: one vote, and a merely plausible one needs two.
_SCEPTICISM = np.array([np.inf, 1.2, 0.2])
_PER_VIEW = 0.015  # And for each view of the pair, because a stray vote comes sooner or later.
_RIVAL_WEIGHT = 0.5  # Of a vote for another predicate, which at least agrees that the two are related.
_TOUCH_M, _BESIDE_M, _MAX_NEAR_M = 0.25, 0.4, 1.5  # Generous limits, since a vote stands behind each relation.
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


def _relation(won: Majority, score: float) -> Relation:
    return Relation(won.subject, won.object, won.predicate, score, "observed" if won.observed else "propagated")


def _verdicts(layout: Layout, predicates: list[str]) -> np.ndarray:
    """A predicate that has no meaning in space is plausible."""
    touching = layout.gap_m < _TOUCH_M
    plausible_and_verified = {
        "on": (touching & ~layout.is_wholly_below, layout.rests_on),  # Loosely, a picture is on its wall.
        "in": (layout.touches, layout.is_within & ~layout.subject["on_floor"]),
        "above": ((layout.apart_m < _BESIDE_M) & layout.is_higher, layout.hangs_over),
        "under": ((layout.apart_m < _TOUCH_M) & ~layout.is_higher, layout.is_within & layout.subject["on_floor"]),
        "near": (layout.gap_m < _MAX_NEAR_M, False),
        "touching": (touching, False),
    }
    meanings = np.array([_MEANING.get(predicate.casefold(), "") for predicate in predicates])
    verdicts = np.full(len(predicates), _PLAUSIBLE)
    for name, (plausible, verified) in plausible_and_verified.items():
        verdict = np.where(verified, _VERIFIED, np.where(plausible, _PLAUSIBLE, _CONTRADICTED))
        verdicts = np.where(meanings == name, verdict, verdicts)
    return verdicts


def _checked_relations(won: list[Majority], solids: Solids, views: np.ndarray) -> list[Relation]:
    """A contradicted relation is dropped, and a propagated one must be verified. The solids are in order of id."""
    if not won:
        return []
    subjects, targets = np.searchsorted(solids.boxes["id"], [(majority.subject, majority.object) for majority in won]).T
    votes, total, observed = np.array([(majority.votes, majority.total, majority.observed) for majority in won]).T
    verdicts = _verdicts(Layout(solids, subjects, targets), [majority.predicate for majority in won])
    doubt = _SCEPTICISM[verdicts] + _PER_VIEW * np.minimum(views[subjects], views[targets])
    scores = votes / (votes + _RIVAL_WEIGHT * (total - votes) + doubt)
    kept = verdicts >= np.where(observed, _PLAUSIBLE, _VERIFIED)
    return [_relation(won[index], float(scores[index])) for index in np.flatnonzero(kept)]


class VotedRelations:
    """Judges a pair again only when one of its objects has changed, or has had a vote or a link."""

    def __init__(self, votes: RelationVotes, config: FusionConfig) -> None:
        self._votes, self._config = votes, config
        self._revision, self._versions, self._pairs = votes.revision, np.zeros(0, VERSION), Pairs()

    def _judge(self, stale_ids: set[int], solids: Solids, views: np.ndarray) -> Pairs:
        config, ids = self._config, solids.boxes["id"]
        won = list(self._votes.majorities(stale_ids, config.clusters == "propagate"))
        published = np.isin(np.array([majority[:2] for majority in won], int).reshape(-1, 2), ids).all(1)
        won = [won[index] for index in np.flatnonzero(published)]
        if config.edge_checks:
            voted = [edge for edge in _checked_relations(won, solids, views) if edge.score >= config.min_relation_score]
        else:
            voted = [_relation(majority, majority.votes / (majority.total + 1)) for majority in won]
        subjects, targets = np.searchsorted(ids, np.array([edge[:2] for edge in voted], int).reshape(-1, 2)).T
        return Pairs(subjects, targets, object_array(voted))

    def update(self, solids: Solids, views: np.ndarray) -> Pairs:
        """Pairs with their relations. The solids are in order of id, and `views` counts those of each."""
        turnover, ids = Turnover(self._versions, solids.boxes), solids.boxes["id"]
        is_stale = turnover.is_new | np.isin(ids, np.array(self._votes.changed_since(self._revision), int))
        kept = turnover.surviving(self._pairs)
        kept = kept.take(~is_stale[kept.subjects] & ~is_stale[kept.targets])
        self._pairs = kept.joined(self._judge(set(ids[is_stale].tolist()), solids, views))
        self._revision, self._versions = self._votes.revision, solids.boxes
        return self._pairs
