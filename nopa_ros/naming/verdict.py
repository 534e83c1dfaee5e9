"""An object's name, and the probability that it is real and rightly named.

Two regressions, whose weights are data. The first shares the belief out among an object's possible names. The second
scores the one that leads. Both have other weights for an object that has had a second look.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nopa_ros.core.weights import NAME_FEATURES, SCORE_FEATURES, Weights, vector
from nopa_ros.map.labels import LabelTable
from nopa_ros.map.looks import Appearance
from nopa_ros.map.objects import Objects
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.evidence import log_odds, thing_features
from nopa_ros.naming.names import Options, family_sums, options_of

_GUESSING_SCORE = 0.5  # A detector whose usual threshold is lower offers many more guesses than there are objects.
_MISS_WEIGHT = 0.5  # A sure detector misses real things more often than it finds false ones.
_MAX_MERIT = 100.0  # So that its odds do not overflow.
# A solid thing begins to look like a picture of one when it is this many times as broad as it is thick, and is one at
# the second. A lower thing lies on something.
_BROAD, _PRINT, _PRINT_HEIGHT_M = 2.7, 20.0, 0.1


class Verdicts(NamedTuple):
    """(M,) each."""

    labels: np.ndarray
    scores: np.ndarray


def is_from_guesses(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows["usual_score"] < _GUESSING_SCORE)


def is_guessed(rows: np.ndarray, weights: Weights) -> np.ndarray:
    """Whether each object must earn its place in the graph by its score. A sure detector is believed."""
    return is_from_guesses(rows) | weights.for_sure_detector


def distinct_tally(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hits and misses. Repeated passes make their ratio more exact, but it rests on no more views than before."""
    passes = np.maximum(rows["hits"] / np.maximum(rows["evidence"], 1), 1)
    return rows["hits"] / passes, rows["misses"] / passes


def table_of(features: Mapping[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    """(P, F)"""
    return np.column_stack([features[name] for name in names]).astype(float)


def shares_of(merits: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The softmax over each object's options, and over the chance that none is right, whose merit is 0."""
    odds = np.exp(np.minimum(merits, _MAX_MERIT))
    return np.asarray(odds / (1 + np.bincount(owners, odds)[owners]))


def best_of(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(M,) the index of each object's option with the highest value."""
    return np.asarray(np.lexsort((-values, owners))[np.flatnonzero(np.diff(owners, prepend=-1))])


def score_table(
    objects: Objects, options: Options, shares: np.ndarray, leaders: np.ndarray, labels: LabelTable
) -> np.ndarray:
    """(M, F) of SCORE_FEATURES. `shares` are the first regression's, and `leaders` the `best_of` them."""
    sides_m = 2 * objects.rows["half_size"]
    broadness = np.minimum(sides_m[:, :2].max(1), sides_m[:, 2]) / sides_m[:, :2].min(1)
    stands_solid = (sides_m[:, 2] > _PRINT_HEIGHT_M) & ~labels.rows["may_be_thin"][options.labels[leaders]]
    features = {name: values[leaders] for name, values in options.features.items()} | thing_features(objects)
    features |= {
        "agreed": np.sqrt(options.looked[leaders]),
        "lead": log_odds(family_sums(shares, options.families)[leaders]),
        "printed": np.log(broadness.clip(_BROAD, _PRINT) / _BROAD) * stands_solid,
    }
    return table_of(features, SCORE_FEATURES)


def appearances_of(scene: SceneMap, objects: Objects) -> list[Appearance]:
    return [scene.looks.of.get(object_id) or Appearance() for object_id in objects.rows["id"].tolist()]


def _sure_verdicts(rows: np.ndarray, options: Options, leaders: np.ndarray) -> Verdicts:
    """The label of the most votes, until a second look has a say. Misses and other names lower the mean score."""
    is_voted = options.labels == rows["label"][options.owners]
    best = np.where(options.has_looks[leaders], leaders, best_of(is_voted.astype(float), options.owners))
    hits, misses = distinct_tally(rows)
    belief = hits / (hits + _MISS_WEIGHT * misses + 1)
    return Verdicts(options.labels[best], rows["confidence"] * np.minimum(options.detected[best], 1) * belief)


def judge(scene: SceneMap, objects: Objects) -> Verdicts:
    """For at least one object. A name that was given by hand comes first."""
    rows, before, after = objects.rows, scene.weights.before_looks, scene.weights.after_looks
    options = options_of(objects, appearances_of(scene, objects), scene.labels)
    table = table_of(options.features, NAME_FEATURES)
    merits = [table @ vector(stages.name, NAME_FEATURES) for stages in (after, before)]
    shares = shares_of(np.where(options.has_looks, *merits), options.owners)
    labels, scores = _sure_verdicts(rows, options, leaders := best_of(shares, options.owners))
    if (guessed := is_guessed(rows, scene.weights)).any():
        table = score_table(objects, options, shares, leaders, scene.labels)
        odds = [table @ vector(stages.score, SCORE_FEATURES) for stages in (after, before)]
        chances = expit(np.where(options.has_looks[leaders], *odds))
        labels, scores = np.where(guessed, options.labels[leaders], labels), np.where(guessed, chances, scores)
    # An earlier release's verdict stands until the object is seen again, and from then on unless today's is better.
    stands = (rows["kept_name"] > 0) & ((rows["sightings"] <= rows["kept_sightings"]) | (rows["kept_score"] > scores))
    labels, scores = np.where(stands, rows["kept_name"] - 1, labels), np.where(stands, rows["kept_score"], scores)
    return Verdicts(np.where(rows["name"] > 0, rows["name"] - 1, labels), scores)
