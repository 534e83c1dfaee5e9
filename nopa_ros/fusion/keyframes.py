"""Which frames bring new evidence. Thirty frames from one place say little more than one."""

import math
from enum import Enum
from typing import Any

import numpy as np

from nopa_ros.core.frame import Frame

_STEP_M, _TURN_RAD, _PERIOD_NS = 0.3, 0.3, 190_000_000


class Novelty(Enum):
    NONE = 0
    LATER = 1  #: the same viewpoint, a little later
    MOVED = 2


class Keyframes:
    def __init__(self) -> None:
        #: by camera: the pose at which its current viewpoint began, and the stamp of its last keyframe
        self.anchors: dict[str, tuple[Any, int]] = {}

    def judge(self, frame: Frame) -> Novelty:
        pose, novelty = frame.world_T_camera, Novelty.MOVED
        if frame.camera_name in self.anchors:
            anchor, stamp_ns = self.anchors[frame.camera_name]
            change = np.square(pose - anchor).sum(0).tolist()
            # The columns of a rotation by a small angle move by sqrt(2) times that angle in all.
            if math.sqrt(change[3]) / _STEP_M + math.sqrt(sum(change[:3]) / 2) / _TURN_RAD < 1:
                if abs(frame.stamp_ns - stamp_ns) < _PERIOD_NS:
                    return Novelty.NONE
                pose, novelty = np.asarray(anchor), Novelty.LATER
        self.anchors[frame.camera_name] = pose.copy(), frame.stamp_ns
        return novelty
