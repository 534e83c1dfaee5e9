"""Recognises two publishers of one transform by its values, since a TF message does not say who sent it.

Their messages interleave, so the transform jumps away and back by the same amount, again and again. A loop closure
jumps once, and a particle filter's corrections do not retrace each other.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial.transform import Rotation

from nopa_ros.core.errors import NopaError
from nopa_ros.core.pose import LEVER_M

DISAGREEMENT_M = 0.08  #: Publishers that differ by less than this blur the map, but do not misplace objects.
_BRIEF_S = 0.6  # The faster publisher takes the transform back within this time.
_MOTION_WINDOW_S = 0.5
_MINOR_SHARE = 0.3  # A step that is smaller than this share of the largest step near it is not a jump.
#: (how far a jump may miss the way back, as a share of its length; how many such returns in a row rule out chance)
_PROOFS = ((0.005, 3), (0.25, 14))


class PublisherConflict(NopaError):
    def __init__(self, link: str, evidence: str) -> None:
        super().__init__(
            f"two publishers conflict over {link}: {evidence}. Let only one publish it (camera drivers, odometry and "
            "SLAM each have a switch such as publish_tf), or set world_frame to a fixed frame below that link"
        )


def last_flip(stamps_ns: np.ndarray, poses: np.ndarray) -> tuple[int, float] | None:
    """The stamp and the size in metres of the last jump that proves a conflict. `poses` is (N, 7), in order of time."""
    rotations = Rotation.from_quat(poses[:, 3:]).as_matrix().reshape(-1, 9)
    seconds = (stamps_ns - stamps_ns[0]) / 1e9
    flips = []
    for values in (poses[:, :3], rotations * LEVER_M / np.sqrt(2)):
        steps = np.diff(values, axis=0)
        # Two odometries move on while they disagree, so their jumps show best once that motion is taken out.
        for jumps in (steps, steps - _steady_motion(seconds, values)):
            flips += [(int(stamps_ns[i + 1]), float(np.linalg.norm(jumps[i]))) for i in _returns(seconds, jumps)[-1:]]
    return max(flips, default=None)


def last_change_of_parent(stamps_ns: np.ndarray, parents: np.ndarray) -> int | None:
    """The stamp at which a frame last went back and forth between parents, which are given as numbers."""
    returns = _returns((stamps_ns - stamps_ns[0]) / 1e9, np.diff(parents)[:, None])
    return int(stamps_ns[returns[-1] + 1]) if returns else None


def _steady_motion(seconds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What each step would be at the mean velocity around it."""
    first = np.searchsorted(seconds, seconds[:-1] - _MOTION_WINDOW_S)
    last = np.searchsorted(seconds, seconds[1:] + _MOTION_WINDOW_S, "right") - 1
    share = np.diff(seconds) / np.maximum(seconds[last] - seconds[first], 1e-9)
    return np.asarray((values[last] - values[first]) * share[:, None])


def _returns(seconds: np.ndarray, steps: np.ndarray) -> list[int]:
    """The indices, in order, of the steps that complete a proof. Step i leads from sample i to sample i + 1."""
    lengths = np.linalg.norm(steps, axis=1)
    (jumps,) = np.nonzero(lengths > _MINOR_SHARE * np.maximum(maximum_filter1d(lengths, 9), DISAGREEMENT_M))
    if len(jumps) < 3:
        return []
    away, back = jumps[:-1], jumps[1:]
    miss = np.linalg.norm(steps[away] + steps[back], axis=1) / np.maximum(lengths[away], lengths[back])
    brief = seconds[back + 1] - seconds[away + 1] <= _BRIEF_S
    beside_brief = maximum_filter1d(brief, 3)
    proven: set[int] = set()
    for tolerance, needed in _PROOFS:
        in_a_row = 0
        for index, returned in zip(
            back, (miss < tolerance) & beside_brief & (lengths[back] > DISAGREEMENT_M), strict=True
        ):
            in_a_row = in_a_row + 1 if returned else 0
            if in_a_row >= needed:
                proven.add(int(index))
    return sorted(proven)
