"""One point cloud for each object, which keeps every point (the paper's table 10)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.config import Config, FusionConfig
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import Box
from nopa_ros.fusion.methods.baseline import box_along_axes, lift_grid

_MERGE_OVERLAP = 0.1  # The paper's threshold.
_NEIGHBOUR_M = 0.05  # Points this close overlap. The paper gives no distance; this is about the error of depth.


@dataclass
class Cloud:
    points: np.ndarray

    def _overlap(self, other: "Cloud") -> float:
        """The share of the smaller cloud's points that have a neighbour in the larger."""
        small, large = sorted((self.points, other.points), key=len)
        large = large[((small.min(0) - _NEIGHBOUR_M < large) & (large < small.max(0) + _NEIGHBOUR_M)).all(1)]
        if not len(large):
            return 0.0
        distances_m, _ = KDTree(large, balanced_tree=False).query(small, distance_upper_bound=_NEIGHBOUR_M)
        return float(np.isfinite(distances_m).mean())

    def nearest(self, others: Sequence["Cloud"], config: FusionConfig) -> int | None:
        overlaps = np.array([self._overlap(other) for other in others])
        return int(overlaps.argmax()) if overlaps.max() > _MERGE_OVERLAP else None

    def absorb(self, other: "Cloud") -> None:
        self.points = np.vstack([self.points, other.points])

    def box(self) -> Box:
        low, high = self.points.min(0), self.points.max(0)
        return box_along_axes((low + high) / 2, high - low)


def lift_cloud(frame: Frame, box: np.ndarray, config: Config) -> Cloud | None:
    return Cloud(points) if len(points := lift_grid(frame, box, config)) else None
