"""An object's score: how often objects with such evidence are real and rightly named."""

import math

import numpy as np

from nopa_ros.naming.names import Naming, Shape, is_misplaced, oversize, undersize

_GUESSING_SCORE = 0.5  # A detector whose usual threshold is lower offers many more guesses than there are objects.
_MISS_WEIGHT = 0.5  # A sure detector misses real things more often than it finds false ones.

# For a guessing detector, the log odds are a sum of these terms. The weights are a logistic regression's, rounded;
# docs/method.md gives its data, and how well it does on a scene that it has not seen.
_BASE = -4.6
_PER_MARGIN = 1.0  # Log odds by which the detector's mean score exceeds its usual threshold.
_PER_RATE = 0.5  # The share of its plain views in which it was detected.
_PER_LOG_EVIDENCE, _ENOUGH_EVIDENCE = 0.5, 40
_PER_DETECTED = 1.1  # The share of the detector's votes for its kind.
_PER_ROOT_LOOKED, _USUALLY_LOOKED = 2.0, 0.35  # The second looks' probability of its kind, and that until there is one.
_PER_LOG_OVERSIZE, _PER_LOG_UNDERSIZE = -4.0, -1.5  # The factors by which its size does not fit its name.
_MISPLACED = -1.9  # Furniture in the air, or a ceiling lamp on the floor.
_PART = -2.4  # A handle or a drawer, which belongs to something larger.
_PRINTED, _PRINT_THICKNESS_M, _PRINT_HEIGHT_M = -1.9, 0.06, 0.15  # A solid thing that is flat and upright is a picture.
_THIN_KINDS = ("tv", "monitor", "curtain", "clock", "book", "tablet", "heater", "wall plate")  # These can be so thin.


def is_guessed(rows: np.ndarray | np.void) -> np.ndarray:
    return np.asarray(rows["usual_score"] < _GUESSING_SCORE)


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 0.01), 0.99)
    return math.log(probability / (1 - probability))


def distinct_tally(rows: np.ndarray | np.void) -> tuple[np.ndarray, np.ndarray]:
    """Hits and misses. Repeated passes make their ratio more exact, but it rests on no more views than before."""
    passes = np.maximum(rows["hits"] / np.maximum(rows["evidence"], 1), 1)
    return rows["hits"] / passes, rows["misses"] / passes


def sure_score(row: np.void, detected: float) -> float:
    """For a detector whose boxes are mostly right: its mean score, lowered by misses and by other names."""
    hits, misses = distinct_tally(row)
    return float(row["confidence"] * detected * hits / (hits + _MISS_WEIGHT * misses + 1))


def guess_features(row: np.void, naming: Naming, shape: Shape, is_part: bool) -> list[float]:
    term = naming.term
    printed = shape.thickness_m < _PRINT_THICKNESS_M and shape.height_m > _PRINT_HEIGHT_M
    return [
        _log_odds(row["confidence"]) - _log_odds(row["usual_score"]),
        row["hits"] / max(row["hits"] + row["misses"], 1e-6),
        math.log(min(max(row["evidence"], 1), _ENOUGH_EVIDENCE)),
        naming.detected,
        math.sqrt(_USUALLY_LOOKED if naming.looked is None else naming.looked),
        math.log(oversize(term, shape)),
        math.log(undersize(term, shape)),
        is_misplaced(term, shape),
        is_part,
        printed and not term.flat and term.kind not in _THIN_KINDS,
    ]


def guess_score(row: np.void, naming: Naming, shape: Shape, is_part: bool) -> float:
    weights = _PER_MARGIN, _PER_RATE, _PER_LOG_EVIDENCE, _PER_DETECTED, _PER_ROOT_LOOKED
    faults = _PER_LOG_OVERSIZE, _PER_LOG_UNDERSIZE, _MISPLACED, _PART, _PRINTED
    log_odds = _BASE + np.dot(weights + faults, guess_features(row, naming, shape, is_part))
    return float(1 / (1 + np.exp(-log_odds)))
