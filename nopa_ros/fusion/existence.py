"""Whether an object is real: it is detected when it should be, and depth does not see through it."""

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.shot import Shot
from nopa_ros.map.objects import Objects

_MAX_DWELL = 6  # Keyframes from one viewpoint that count, so that a camera that stands still outvotes no other view.
_MEMORY = 30  # Plain views over which hits and misses fade.
_FIRST_VIEW_MEMORY = 8  # The same for an object that is known from one viewpoint only, where every keyframe counts.
_PLAIN_VIEW = 0.3  # The share of its particles that depth must show for an object to be missed.
_RANGE_SLACK = 1.3  # From farther than this times its farthest detection, an object is too small to judge.
_LABEL_MEMORY = 100  # A label that has not been reported for this many keyframes may no longer be looked for.
_GLIMPSE = 3  # An object with less evidence than this is only a glimpse.
_PIERCED, _PIERCED_TO_SHOWN = (
    0.4,
    1.5,
)  # Depth sees through an object if it pierces this share more than usual, and more than it shows.
# A camera that stands where it saw the object has no error of pose to allow for. After this many keyframes there,
# it is enough that depth pierces this share more than usual, and shows less than this share.
_STANDING, _PIERCED_STANDING, _SHOWN_STANDING = 6, 0.2, 0.5
_GONE = 3  # Keyframes in a row in which it must do so.
_HOPELESS_GLIMPSE, _HOPELESS = 4, 50  # Misses for each hit at which a glimpse, and any other object, is removed.
# An object is established by this much evidence from this many viewpoints, at this rate of detection.
_SURE_EVIDENCE, _SURE_VIEWPOINTS, _SURE_RATE = 15, 8, 0.6
_PATIENCE = 1000  # Keyframes for which a glimpse waits for more evidence.


@inlined
def _is_news(row: np.record, shot: Shot) -> bool:
    """Note that the object is in plain view, and say whether this viewpoint still tells anything new about it."""
    if row.last_viewpoint != shot.viewpoint:
        row.last_viewpoint, row.dwell = shot.viewpoint, 0
        row.viewpoints += 1
    row.dwell = min(row.dwell, _MAX_DWELL) + 1
    return bool(row.dwell <= _MAX_DWELL)


@inlined
def _tally(row: np.record, hits: float, misses: float) -> None:
    memory = _FIRST_VIEW_MEMORY if row.viewpoints == 1 else _MEMORY
    fade = max((row.hits + hits + row.misses + misses) / memory, 1.0)
    row.hits, row.misses = (row.hits + hits) / fade, (row.misses + misses) / fade


@inlined
def count_hit(row: np.record, shot: Shot, repeats: bool) -> bool:
    """Returns whether the sighting counts, which few from one viewpoint do."""
    news = _is_news(row, shot)
    if news or row.viewpoints == 1:
        _tally(row, shot.weight, 0.0)
    if not repeats:
        row.evidence += shot.weight
    row.seen_through = 0
    return news


@inlined
def _could_be_detected(row: np.record, label: np.record, shot: Shot, detector_sees: bool) -> bool:
    """A detector that is in the dark, or that is not asked for this label, says nothing about the object."""
    recently_reported = shot.keyframe - label.last_keyframe < _LABEL_MEMORY
    return bool(label.looked_for and (row.evidence < _GLIMPSE or (detector_sees and recently_reported)))


@compiled
def judge_existence(
    objects: Objects, sights: np.ndarray, shot: Shot, labels: np.ndarray, min_rate: float
) -> np.ndarray:
    """Count this keyframe against the known objects that it should have shown. Returns which objects to remove.

    An object that is hidden, out of view, or much farther than it was ever detected from, loses nothing.
    """
    known, detector_sees = objects.rows[: len(sights)], False
    for row in known:
        detector_sees = detector_sees or (row.last_keyframe == shot.keyframe and row.evidence > _GLIMPSE)
    lost = np.zeros(len(objects.rows), np.bool_)
    for index, row in enumerate(known):
        sight = sights[index]
        if row.last_keyframe == shot.keyframe:
            row.usually_pierced += (sight.pierced - row.usually_pierced) / min(row.sightings, _MEMORY)
            reliable = row.hits >= max(_SURE_RATE, min_rate) * (row.hits + row.misses)
            ample = min(row.hits, row.evidence) >= _SURE_EVIDENCE and row.viewpoints >= _SURE_VIEWPOINTS
            row.established |= reliable and ample
        elif sight.depth_m < _RANGE_SLACK * row.farthest_m:
            plain = sight.shown > _PLAIN_VIEW
            missed = plain and _could_be_detected(row, labels[row.label], shot, detector_sees)
            if missed and (_is_news(row, shot) or row.viewpoints == 1):
                _tally(row, 0.0, shot.weight)
            stands = row.last_keyframe >= shot.viewpoint and shot.keyframe - shot.viewpoint >= _STANDING
            faded = stands and sight.shown < _SHOWN_STANDING
            enough = max(row.usually_pierced + _PIERCED, _PIERCED_TO_SHOWN * sight.shown)
            if sight.pierced > (row.usually_pierced + _PIERCED_STANDING if faded else enough):
                row.seen_through += 1
            elif plain and not faded:
                row.seen_through = 0
            glimpse = row.viewpoints == 1 or row.evidence < _GLIMPSE
            hopeless = not row.established and row.misses > row.hits * (_HOPELESS_GLIMPSE if glimpse else _HOPELESS)
            lost[index] = row.seen_through >= min(row.sightings, _GONE) or hopeless
    return lost


def abandoned(rows: np.ndarray, keyframe: int) -> np.ndarray:
    """Glimpses that were never confirmed, which would otherwise pile up."""
    return np.asarray(
        (rows["evidence"] < _GLIMPSE) & ~rows["established"] & (rows["last_keyframe"] < keyframe - _PATIENCE)
    )
