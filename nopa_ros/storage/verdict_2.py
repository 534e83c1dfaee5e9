"""The names and scores that a map of version 2 gave a zero-shot detector's guesses. Its file does not hold them."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from nopa_ros.config import FusionConfig
from nopa_ros.core.vocabulary import Term
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.naming.evidence import log_odds
from nopa_ros.naming.names import looked_shares
from nopa_ros.naming.verdict import appearances_of, is_from_guesses

# These and the numbers below are that release's, and must not change.
_BIAS, _WEIGHTS = -4.6, (1.0, 0.5, 0.5, 1.1, 2.0, -4.0, -1.5, -1.9, -2.4, -1.9)
_THIN_KINDS = ("tv", "monitor", "curtain", "clock", "book", "tablet", "heater", "wall plate")
_Shares = defaultdict[Term, float]


def was_detected_often(hits: np.ndarray, misses: np.ndarray, config: FusionConfig) -> np.ndarray:
    """The rule of versions 1 and 2."""
    rate = config.min_detection_rate
    return np.asarray(hits - np.minimum(misses, 1.5) * (rate > 0) >= rate * (hits + misses))


def _by_name_and_kind(votes: _Shares, wholes: Mapping[str, Term]) -> tuple[_Shares, dict[str, float]]:
    by_name, by_kind = votes.copy(), defaultdict[str, float](float)
    for term, share in votes.items():
        if len(term.part_of) == 1 and term.part_of[0] in wholes:
            by_name[wholes[term.part_of[0]]] += share / 2
    for term, share in by_name.items():
        by_kind[term.kind] += share
    return by_name, by_kind


def _verdict(scene: SceneMap, row: np.void, detected: _Shares, looked: _Shares) -> tuple[Term, float]:
    (voted, voted_kind), (seen, seen_kind) = (_by_name_and_kind(v, scene.labels.wholes) for v in (detected, looked))
    (thickness_m, length_m), height_m = sorted(2 * row["half_size"][:2]), 2 * row["half_size"][2]

    def misfits(term: Term) -> tuple[float, float, bool]:
        misplaced = term.place == ("ceiling" if row["on_floor"] else "floor")
        oversize = max(height_m / term.height_m[1] / 1.2, length_m / term.length_m[1] / 1.2, 1)
        undersize = max(0.8 * term.length_m[0] / length_m, 0.7 * term.height_m[0] / height_m * (not misplaced), 1)
        return math.log(oversize), math.log(undersize), misplaced

    def merit(term: Term) -> float:
        by_votes = ((voted[term] + voted_kind[term.kind]) / 2 + 0.08) * ((seen[term] + seen_kind[term.kind]) / 2 + 0.03)
        return math.log(by_votes) + float(np.dot(_WEIGHTS[5:7], misfits(term)[:2]))

    term = max([*voted, *(term for term in seen if not term.background)], key=merit)
    features = [
        log_odds(row["confidence"]) - log_odds(row["usual_score"]),
        row["hits"] / max(row["hits"] + row["misses"], 1e-6),
        math.log(min(max(row["evidence"], 1), 40)),
        min(voted_kind[term.kind], 1),
        math.sqrt(min(seen_kind[term.kind], 1) if looked else 0.35),
        *misfits(term),
        scene.labels.is_only_a_part(term),
        thickness_m < 0.06 and height_m > 0.15 and not term.flat and term.kind not in _THIN_KINDS,
    ]
    return term, float(expit(_BIAS + np.dot(_WEIGHTS, features)))


def keep_verdicts(scene: SceneMap, config: FusionConfig) -> None:
    """Note them in a map that has just been read, so that it shows the objects that it did."""
    objects = scene.objects.take(np.flatnonzero(scene.objects.alive & is_from_guesses(scene.objects.rows)))
    rows, terms, looked = objects.rows, scene.labels.terms, defaultdict[int, _Shares](lambda: defaultdict(float))
    for owner, label, share in looked_shares(appearances_of(scene, objects), scene.labels):
        looked[owner][terms[label]] += share
    for index, (row, votes) in enumerate(zip(rows, objects.votes, strict=True)):
        total = float(votes["weight"].sum())
        detected = defaultdict(float, {terms[label]: weight / total for label, weight in votes.tolist() if weight})
        term, row["kept_score"] = _verdict(scene, row, detected, looked[index])
        row["kept_name"] = scene.labels.numbers([term.name])[0] + 1
    rows["kept_score"] *= was_detected_often(rows["hits"], rows["misses"], config) | rows["established"]
    rows["kept_sightings"] = rows["sightings"]
    scene.apply(MapChange(objects=objects))
