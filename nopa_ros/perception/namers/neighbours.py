"""The other things in an object's picture. That of a chair often holds more of its table, and is named after it."""

from collections.abc import Sequence

import numpy as np

from nopa_ros.core.graph2d import USUAL_MIN_SCORE, SceneGraph2D
from nopa_ros.core.vocabulary import Vocabulary
from nopa_ros.perception.namers.embedder import with_context

_SURE = 2.0  # A neighbour scores this many times its detector's threshold.
_SAME_BOX_IOU = 0.6  # A box that overlaps more may be the object itself, under another name.
_FILLING_SHARE = 0.5  # A neighbour that covers this much of the picture accounts for its name in full.
_ACCOUNTED_LOG_ODDS = 5.0


def _areas(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(ends - starts, 0).prod(-1))


def _shared(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    return _areas(np.maximum(boxes[:, :2], box[:2]), np.minimum(boxes[:, 2:], box[2:]))


def owed_to_neighbours(box: Sequence[float], found: SceneGraph2D, vocabulary: Vocabulary) -> np.ndarray:
    """For each name, how much of its log odds as the caption of a detection's picture other detections account for."""
    own, picture, boxes = np.array(box), with_context(box), found.boxes
    shared = _shared(boxes, own)
    is_other = shared < _SAME_BOX_IOU * (_areas(boxes[:, :2], boxes[:, 2:]) + _areas(own[:2], own[2:]) - shared)
    is_sure = found.scores >= min(_SURE * found.usual_min_score, USUAL_MIN_SCORE)
    filled = _shared(boxes, picture) / max(_FILLING_SHARE * float(_areas(picture[:2], picture[2:])), 1)
    by_kind: dict[str, float] = {}
    for row in np.flatnonzero(is_other & is_sure & (filled > 0)).tolist():
        kind = vocabulary.term(found.labels[row]).kind
        by_kind[kind] = max(by_kind.get(kind, 0.0), min(float(filled[row]), 1.0))
    by_kind.pop(vocabulary.term(found.labels[found.row_of(box)]).kind, None)
    return _ACCOUNTED_LOG_ODDS * np.array([by_kind.get(term.kind, 0.0) for term in vocabulary.terms])
