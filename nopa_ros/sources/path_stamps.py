"""Stamps for a path whose poses all bear the time of the message, as RTAB-Map's do.

The last pose of such a message is the robot's at that time. So each pose gets its stamp when it first appears, and is
recognised in later messages: by its value, or after an optimisation by its place in the list and the step to it.
Landmarks, such as tags, come before the robot's poses. They get no stamp, and each new one shifts the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.core.pose import separations_m

UNKNOWN = -1  #: the stamp of a pose that came before the first message, or with one that was lost
_UNCHANGED = 1e-4  # The distance between the matrices of a pose that has not been optimised.
_STEP_M, _STEP_SHARE = 0.03, 0.2  # An optimisation changes a step by no more than this, plus this share of it.
_MOST = 0.8
_MAX_SHIFT = 32  # Landmarks that may come or go between two messages.


class Stamped(NamedTuple):
    stamps_ns: np.ndarray  #: (N,)
    poses: np.ndarray  #: (N, 4, 4)


def _steps(poses: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.inv(poses[:-1]) @ poses[1:])


def _by_place(poses: np.ndarray, last: Stamped) -> np.ndarray:
    """Stamps for `poses`, at the shift in the list under which their steps are most like those of the last message."""
    stamps_ns, first = np.full(len(poses), UNKNOWN), int(np.argmax(last.stamps_ns != UNKNOWN))
    steps_before, steps_now = _steps(last.poses[first:]), _steps(poses)
    allowed_m, least_misfit = _STEP_M + _STEP_SHARE * separations_m(steps_before, np.eye(4)), np.inf
    for start in range(max(first - _MAX_SHIFT, 0), min(first + _MAX_SHIFT, len(steps_now))):
        count = min(len(steps_before), len(steps_now) - start)
        errors = separations_m(steps_before[:count], steps_now[start : start + count]) / allowed_m[:count]
        if not count or (errors < 1).sum() < _MOST * max(count, len(steps_before) - 1):
            continue
        # On a steady course all steps are alike, but an optimisation leaves one end of the path where it was.
        moved_m = separations_m(last.poses[first : first + count + 1], poses[start : start + count + 1]).min()
        if (misfit := errors.clip(max=1).mean() + moved_m / _STEP_M) < least_misfit:
            least_misfit, stamps_ns[:] = misfit, UNKNOWN
            known = last.stamps_ns[first : first + count + 1]
            stamps_ns[start : start + count + 1] = np.where(np.r_[True, errors < 1], known, UNKNOWN)
    return stamps_ns


def with_stamps(path: Stamped, message_ns: int, last: Stamped | None) -> Stamped:
    """`last` is what this returned for the message before."""
    if np.ptp(path.stamps_ns):
        return path
    stamps_ns = np.full(len(path.poses), UNKNOWN)
    if last is not None:
        distances, nearest = KDTree(last.poses.reshape(-1, 16)).query(path.poses.reshape(-1, 16))
        unchanged = distances < _UNCHANGED
        if not unchanged[:-1].all():
            stamps_ns[:-1] = _by_place(path.poses[:-1], last)
        stamps_ns[unchanged] = last.stamps_ns[nearest[unchanged]]
    stamps_ns[-1] = path.stamps_ns[-1] or message_ns or UNKNOWN
    return Stamped(stamps_ns, path.poses)
