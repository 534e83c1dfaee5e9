"""Which frames bring new evidence. Thirty frames from one place say little more than one."""

from typing import NamedTuple

import numpy as np

from nopa_ros.core.pose import motion_between
from nopa_ros.map.keyframes import KeyframeTable

_STEP_M, _TURN_RAD = 0.3, 0.3  # Either of these, or a mix of both, takes the camera to a new viewpoint.
_PERIOD_NS = 190_000_000  # The time between keyframes at one viewpoint, just under that of a 5 Hz camera.
# A slow detector gets fewer views of each object, so each view must count for more. A keyframe that is more than
# this many viewpoints from the last one gains weight in proportion, up to the default of fusion.min_sightings.
_USUAL_STEPS, _MAX_WEIGHT = 1.5, 3.0
_TOP_SPEED_M_S = 5.0  # A pose that gets somewhere faster has jumped. It has skipped no viewpoints, and may be wrong.


class Novelty(NamedTuple):
    keyframe: int  #: the number that the frame gets
    viewpoint: int  #: the number of the keyframe at which the camera came to this place
    weight: float  #: how many keyframes this one stands for; more than 1 if the detector skipped viewpoints


def _steps_between(a: np.ndarray, b: np.ndarray) -> float:
    """How many viewpoints apart two poses are."""
    shift_m, turn_rad = motion_between(a, b)
    return shift_m / _STEP_M + turn_rad / _TURN_RAD


def by_viewpoint(keyframes: KeyframeTable, camera: int, stamp_ns: int, map_T_camera: np.ndarray) -> Novelty | None:
    """None for a frame that is to be skipped."""
    number = keyframes.count + 1
    if camera not in keyframes.latest:
        return Novelty(number, number, 1.0)
    last, arrival = keyframes.latest[camera]
    if _steps_between(arrival.map_T_camera, map_T_camera) >= 1:
        shift_m, _ = motion_between(last.map_T_camera, map_T_camera)
        is_jump = shift_m > _TOP_SPEED_M_S * abs(stamp_ns - last.stamp_ns) / 1e9
        steps = 1.0 if is_jump else _steps_between(last.map_T_camera, map_T_camera)
        return Novelty(number, number, min(max(steps / _USUAL_STEPS, 1.0), _MAX_WEIGHT))
    if abs(stamp_ns - last.stamp_ns) < _PERIOD_NS:
        return None
    return Novelty(number, last.viewpoint, 1.0)


def every_frame(keyframes: KeyframeTable, camera: int, stamp_ns: int, map_T_camera: np.ndarray) -> Novelty | None:
    return Novelty(keyframes.count + 1, keyframes.count + 1, 1.0)
