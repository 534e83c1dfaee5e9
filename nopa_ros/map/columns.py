"""What an object consists of. Each column declares its type, and what becomes of it when two objects are joined.

Lengths are metres in the map's frame, whose z axis points up. Keyframes are numbered from 1, so 0 means none.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

MAX_VIEWS = 24  #: an object keeps this many views, from places as different as possible
MAX_LABEL_VOTES = 8  #: and this many of its labels, the most voted for
RECENT_KEYFRAMES = 32  #: sightings that are remembered, to tell whether two objects were seen side by side

#: A point on an object's surface. One that is not `trusted` is a stray or a spare, and is the first to be replaced.
PARTICLE = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4"), ("keyframe", "i4"), ("trusted", "?")], align=True)

#: A 2D box as seen from one place: four planes through the camera, which the object touches from the inside.
VIEW = np.dtype(
    [
        ("keyframe", "i4"),
        ("origin", "f4", 3),  # the camera's position
        ("normals", "f4", (4, 3)),  # of the left, top, right and bottom planes, pointing out
        ("firm", "u1", 4),  # 0 where the image's edge or something in front cuts the object off
        ("spans", "f4", 2),  # the box's width and height in radians
        ("pixels", "f4", 4),  # the box in the colour image
        ("score", "f4"),
        ("support", "f4"),  # the share of the box in which depth showed the object
    ],
    align=True,
)

VOTE = np.dtype([("label", "i4"), ("weight", "f4")], align=True)


class Pair(NamedTuple):
    """What a merge rule may need to know about the two objects that are joined."""

    share: float  #: of the weight, that the absorbed object brings
    apart: float  #: the share of their sightings that were in different keyframes


class Column(NamedTuple):
    dtype: Any
    merge: Callable[[Any, Any, Pair], Any]  #: from the surviving object's value and the absorbed one's
    shape: tuple[int, ...] = ()


def _keep(kept: Any, absorbed: Any, pair: Pair) -> Any:
    return kept


def _either(kept: Any, absorbed: Any, pair: Pair) -> Any:
    return kept or absorbed


def _common(kept: int, absorbed: int, pair: Pair) -> int:
    return kept & absorbed


def _all(kept: Any, absorbed: Any, pair: Pair) -> float:
    return 1.0


def _least(kept: Any, absorbed: Any, pair: Pair) -> Any:
    return min(kept, absorbed)


def _greatest(kept: Any, absorbed: Any, pair: Pair) -> Any:
    return max(kept, absorbed)


def _mean(kept: Any, absorbed: Any, pair: Pair) -> Any:
    return kept + pair.share * (absorbed - kept)


def _count(kept: Any, absorbed: Any, pair: Pair) -> Any:
    """A keyframe that saw both objects counts once."""
    return max(kept, absorbed) + pair.apart * min(kept, absorbed)


def _latest(kept: np.ndarray, absorbed: np.ndarray, pair: Pair) -> np.ndarray:
    keyframes = sorted({*kept.tolist(), *absorbed.tolist()})
    return np.array([0] * len(kept) + keyframes)[-len(kept) :]


def _evenly(count: int, total: int) -> np.ndarray:
    return np.arange(count) * total // max(count, 1)


def _mix_particles(kept: np.ndarray, absorbed: np.ndarray, pair: Pair) -> np.ndarray:
    mixed, places = kept.copy(), _evenly(round(pair.share * len(kept)), len(kept))
    mixed.put(places, absorbed.take(places))
    return mixed


def _mix_views(kept: np.ndarray, absorbed: np.ndarray, pair: Pair) -> np.ndarray:
    """The absorbed object's views fill the empty places, and at least its share of all places."""
    empty, offered = np.flatnonzero(kept["keyframe"] == 0), np.flatnonzero(absorbed["keyframe"])
    count = min(len(offered), max(len(empty), round(pair.share * len(kept))))
    mixed, places = kept.copy(), np.argsort(kept["keyframe"], kind="stable")[:count]
    mixed.put(places, absorbed.take(offered[_evenly(count, len(offered))]))
    return mixed


def best_votes(votes: Iterable[tuple[int, float]]) -> np.ndarray:
    """An object's list of votes, heaviest first, from labels and weights in which a label may come more than once."""
    totals: dict[int, float] = {}
    for label, weight in votes:
        totals[label] = totals.get(label, 0.0) + weight
    ranked = sorted(totals.items(), key=lambda vote: -vote[1]) + [(0, 0.0)] * MAX_LABEL_VOTES
    return np.array(ranked[:MAX_LABEL_VOTES], VOTE)


def _add_votes(kept: np.ndarray, absorbed: np.ndarray, pair: Pair) -> np.ndarray:
    return best_votes(kept.tolist() + absorbed.tolist())


#: The columns that make up an object's row.
ROW_COLUMNS = {
    "id": Column("i8", _keep),
    "revision": Column("i8", _keep),  # of the map when the row was last written
    "label": Column("i4", _keep),  # chosen from the votes whenever they or the box change
    "centre": Column("f4", _keep, (3,)),  # of the upright box
    "half_size": Column("f4", _keep, (3,)),
    "yaw": Column("f4", _keep),
    "on_floor": Column("?", _keep),
    "unfitted": Column("f4", _all),  # the share of the particles that have come since the box was fitted
    "weight": Column("f4", _greatest),  # of the views that the particles stand for
    "confidence": Column("f4", _mean),  # the detector's mean score
    "usual_score": Column("f4", _mean),  # the threshold that suits that detector; a low one means that it guesses
    "relief": Column("f4", _mean),  # the mean share of its surroundings that lie well behind it
    "sightings": Column("i8", _count),  # keyframes in which it was detected
    "relation_sightings": Column("i8", _count),  # those of them that came from a detector that predicts relations
    "evidence": Column("f4", _count),  # sightings, each with the weight of its keyframe
    "news": Column("f4", _count),  # sightings that told something new, unlike most of those of a still camera
    "hits": Column("f4", _count),  # plain views with a detection; older ones fade
    "misses": Column("f4", _least),  # and plain views without one
    "viewpoints": Column("i4", _count),  # different places from which it was in plain view
    "last_viewpoint": Column("i4", _greatest),  # the keyframe at which the camera came to the last of them
    "dwell": Column("i4", _least),  # keyframes in which it was in plain view from there
    "usually_pierced": Column("f4", _greatest),  # the share of it that depth sees through even while it is detected
    "seen_through": Column("i4", _least),  # keyframes in a row in which depth saw through it
    "established": Column("?", _greatest),  # it has passed its trial, and only depth can remove it
    "moves": Column("?", _keep),  # it is of a class that is followed and then forgotten
    "farthest_m": Column("f4", _greatest),  # the range of its farthest detection
    "first_seen_ns": Column("i8", _least),
    "last_seen_ns": Column("i8", _greatest),
    "first_keyframe": Column("i4", _least),
    "last_keyframe": Column("i4", _greatest),
    "recent": Column("i4", _latest, (RECENT_KEYFRAMES,)),  # keyframes in which it had a box of its own
    "edited_at": Column("i4", _greatest),  # the newest keyframe when it was last corrected by hand
    "name": Column("i4", _either),  # 1 more than the label that it was given by hand, or 0
    "kept_name": Column("i4", _keep),  # 1 more than the label that an earlier release gave it, or 0
    "kept_score": Column("f4", _keep),  # and the score
    "kept_sightings": Column("i8", _keep),  # and its sightings at that time
    "deleted": Column("?", _keep),  # by hand; it stays hidden, and goes on taking its detections
    "whole": Column("?", _keep),  # it was merged by hand, and keeps that shape
    "vacated": Column("?", _keep),  # it was deleted, and its place has since been seen empty
    "no_photo": Column("?", _either),  # its photo was erased by hand, and it gets no other
    "trials": Column("i8", _common),  # a bit for each open trial that it was made under
}
ROW = np.dtype([(name, column.dtype, column.shape) for name, column in ROW_COLUMNS.items()], align=True)


def list_columns(particles: int) -> dict[str, Column]:
    """The columns that hold a list of records for each object. Each is an array of its own, beside the rows."""
    return {
        "particles": Column(PARTICLE, _mix_particles, (particles,)),
        "views": Column(VIEW, _mix_views, (MAX_VIEWS,)),
        "votes": Column(VOTE, _add_votes, (MAX_LABEL_VOTES,)),
    }
