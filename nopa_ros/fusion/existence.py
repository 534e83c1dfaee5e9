"""Whether an object is real: it is detected when it should be, and depth does not see through it."""

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.fusion.compare import Comparison

MAX_DWELL = 6  #: keyframes from one viewpoint that count for or against an object
_MEMORY, _TRIAL_MEMORY = 30, 8  # plain views over which hits and misses fade
_PLAIN_VIEW, _RANGE_SLACK = 0.3, 1.3  # share of particles shown; times the range of the farthest detection
_PIERCED, _PIERCED_TO_SHOWN, _GONE = 0.4, 1.5, 3
_LARGE = 0.04  # spread as an angle: too large for an error of pose to see past
_SPARE_HITS = 1.5  # so that a rate that rests on few views must be higher
_PATIENCE = 1000  # keyframes for which an object waits for the sightings that would publish it


def _count(rows: np.ndarray, column: str, happened: np.ndarray | bool) -> None:
    """An object that is known from one viewpoint only is on trial for as long as the camera stays there.

    Any other has evidence from elsewhere, which one viewpoint must not outvote however long it lasts.
    """
    hits, misses, trial = rows["hits"], rows["misses"], rows["on_trial"]
    rows[column] += happened & (trial | (rows["dwell"] < MAX_DWELL))
    rows["dwell"] += happened
    fade = np.maximum((hits + misses) / (_MEMORY - (_MEMORY - _TRIAL_MEMORY) * trial), 1)
    hits /= fade
    misses /= fade


def count_sighting(rows: np.ndarray) -> None:
    _count(rows, "hits", True)
    rows["gone"] = 0


def count_absence(rows: np.ndarray, missed: np.ndarray, seen: Comparison) -> np.ndarray:
    """Count this keyframe against the `missed` objects that it should have shown. Returns which to remove.

    An object that is hidden, out of view, or much farther than it was ever detected from, loses nothing.
    """
    ranges, spreads = seen.ranges[len(seen.reach) :], seen.spreads[len(seen.reach) :]
    farthest = rows["farthest_m"]
    plain = missed & (seen.shown > _PLAIN_VIEW) & (ranges < _RANGE_SLACK * farthest)
    _count(rows, "misses", plain)
    rows["changed"] |= plain
    judged = missed & (ranges <= np.maximum(farthest * 1.05, spreads / _LARGE))
    vanished = judged & (seen.pierced > np.maximum(_PIERCED, _PIERCED_TO_SHOWN * seen.shown))
    rows["gone"] = gone = (rows["gone"] + vanished) * (vanished | (seen.shown < _PLAIN_VIEW))
    hopeless = rows["misses"] > rows["hits"] * np.where(rows["on_trial"] | (rows["sightings"] < _GONE), 4, 50)
    return np.asarray((gone >= np.minimum(rows["sightings"], _GONE)) | hopeless)


def established(rows: np.ndarray, keyframes: int, config: FusionConfig) -> np.ndarray:
    """Those to publish. A map only a few keyframes old cannot ask for more sightings than that."""
    spare = np.minimum(rows["misses"], _SPARE_HITS) * (config.min_detection_rate > 0)
    often = rows["hits"] - spare >= config.min_detection_rate * (rows["hits"] + rows["misses"])
    return np.asarray(often & (rows["sightings"] >= min(config.min_sightings, keyframes)))


def abandoned(rows: np.ndarray, keyframe: int, config: FusionConfig) -> np.ndarray:
    """Glimpses that were never confirmed, which would otherwise pile up."""
    return np.asarray((rows["sightings"] < config.min_sightings) & (rows["last_keyframe"] < keyframe - _PATIENCE))


def belief(rows: np.ndarray) -> np.ndarray:
    """From 0 to 1: rises with every hit, and falls with every miss."""
    return np.asarray(rows["hits"] / (rows["hits"] + 0.5 * rows["misses"] + 1))
