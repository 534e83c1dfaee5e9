"""The relations to publish: majorities that have support and fit the geometry, and those that geometry alone gives."""

from collections.abc import Sequence

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.core.graph import Relation, SceneObject
from nopa_ros.fusion import spatial
from nopa_ros.fusion.votes import RelationVotes

#: Votes against a relation before any for it, by verdict. With the default least score, a verified relation needs
#: one vote and a merely plausible one needs two.
_SCEPTICISM = np.array([np.inf, 1.2, 0.2])
_PER_VIEW = 0.015  # and for each view of the pair, because a stray vote comes sooner or later


def voted_relations(
    objects: Sequence[SceneObject],
    extents: np.ndarray,
    views: np.ndarray,
    votes: RelationVotes,
    particles: spatial.Particles,
    config: FusionConfig,
) -> list[Relation]:
    row_of = {item.id: row for row, item in enumerate(objects)}
    won = sorted(votes.majorities(row_of, config.clusters == "propagate"))
    if not won:
        return []
    subjects, targets = np.array([(row_of[m.subject], row_of[m.object]) for m in won]).T
    support, total, observed = np.array([m[3:] for m in won]).T
    scores, keep = support / (total + 1), np.ones(len(won), bool)
    if config.edge_checks:
        verdicts = spatial.Layout(extents, subjects, targets, particles).verdicts([m.predicate for m in won])
        doubt = _SCEPTICISM[verdicts] + _PER_VIEW * np.minimum(views[subjects], views[targets])
        scores = support / (support + 0.5 * (total - support) + doubt)
        keep = (scores >= config.min_relation_score) & (
            verdicts >= np.where(observed, spatial.PLAUSIBLE, spatial.VERIFIED)
        )
    certainty = np.sqrt([item.score for item in objects])
    scores = (scores * certainty[subjects] * certainty[targets]).tolist()
    return [
        Relation(m.subject, m.object, m.predicate, score, "observed" if m.observed else "propagated")
        for m, score, kept in zip(won, scores, keep.tolist(), strict=True)
        if kept
    ]


def geometric_relations(
    objects: Sequence[SceneObject], extents: np.ndarray, particles: spatial.Particles
) -> list[Relation]:
    return [
        Relation(
            objects[s].id,
            objects[o].id,
            predicate,
            strength * (objects[s].score * objects[o].score) ** 0.5,
            "geometric",
        )
        for s, o, predicate, strength in spatial.derive(extents, np.array([item.label for item in objects]), particles)
    ]
