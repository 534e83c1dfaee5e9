"""One 3D box for each object, which only ever grows (the paper's table 10)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nopa_ros.config import Config, FusionConfig
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import Box
from nopa_ros.fusion.methods.baseline import box_along_axes, lift_grid

_MERGE_IOU = 0.1  # The paper's threshold.
_PAD_M = 0.01  # A flat thing needs some volume.


@dataclass
class Bounds:
    low: np.ndarray
    high: np.ndarray
    points: np.ndarray  #: a fixed number, from all that was merged
    detections: int = 1

    def nearest(self, others: Sequence["Bounds"], config: FusionConfig) -> int | None:
        lows, highs = np.array([other.low for other in others]), np.array([other.high for other in others])
        shared = (np.minimum(self.high, highs) - np.maximum(self.low, lows)).clip(0).prod(1)
        iou = shared / ((self.high - self.low).prod() + (highs - lows).prod(1) - shared)
        return int(iou.argmax()) if iou.max() > _MERGE_IOU else None

    def absorb(self, other: "Bounds") -> None:
        self.low, self.high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        self.detections += other.detections
        count = round(len(self.points) * other.detections / self.detections)
        places = (np.arange(count) * len(self.points) // max(count, 1) + self.detections) % len(self.points)
        self.points = self.points.copy()  # Earlier snapshots hold the old array.
        self.points[places] = other.points[places]

    def box(self) -> Box:
        return box_along_axes((self.low + self.high) / 2, self.high - self.low)


def lift_bounds(frame: Frame, box: np.ndarray, config: Config) -> Bounds | None:
    if not len(points := lift_grid(frame, box, config)):
        return None
    return Bounds(points.min(0) - _PAD_M, points.max(0) + _PAD_M, np.resize(points, (config.fusion.particles, 3)))
