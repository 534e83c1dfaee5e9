"""One Gaussian for each object, after FROSS (Hou et al., ICCV 2025, section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nopa_ros.config import Config, FusionConfig
from nopa_ros.core.device import one_thread
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import Box
from nopa_ros.fusion.hellinger import hellinger
from nopa_ros.fusion.methods.baseline import box_along_axes, unproject_pixels

_SAMPLE_STEP = 50  # Pixels between the points that stand for an object in the evaluation.
_UNIFORM_VARIANCE = 1 / 12  # Of a uniform distribution that is 1 wide.


@dataclass
class Gaussian:
    mean: np.ndarray
    cov: np.ndarray
    points: np.ndarray

    @one_thread()
    def nearest(self, others: Sequence["Gaussian"], config: FusionConfig) -> int | None:
        means, covs = np.array([other.mean for other in others]), np.array([other.cov for other in others])
        distances = hellinger(*map(torch.from_numpy, (self.mean, self.cov, means, covs))).numpy()
        return int(distances.argmin()) if distances.min() < config.hellinger_threshold else None

    def absorb(self, other: "Gaussian") -> None:
        share, offset = len(other.points) / (len(self.points) + len(other.points)), other.mean - self.mean
        self.cov = self.cov + share * (other.cov - self.cov) + share * (1 - share) * np.outer(offset, offset)
        self.mean, self.points = self.mean + share * offset, np.vstack([self.points, other.points])

    def box(self) -> Box:
        return box_along_axes(self.mean, np.sqrt(self.cov.diagonal() / _UNIFORM_VARIANCE))


def lift_gaussian(frame: Frame, box: np.ndarray, config: Config) -> Gaussian | None:
    """The box as a uniform distribution at the depth of its centre, as deep as it is wide."""
    camera, rotation = frame.depth_camera, frame.world_T_camera[:3, :3]
    low, high = box.reshape(2, 2).clip(0, (camera.width - 1, camera.height - 1))
    centre, size = (low + high) / 2, high - low
    steps = [np.arange(int(c - s / 4), int(c + s / 4), _SAMPLE_STEP) for c, s in zip(centre, size, strict=True)]
    pixels = np.vstack([centre.astype(int), np.stack(np.meshgrid(*steps), -1).reshape(-1, 2)])
    points, depth_m = unproject_pixels(frame, pixels)
    if depth_m[0] <= 0 or size.min() <= 0:
        return None
    variances = np.square(size * depth_m[0] / (camera.fx, camera.fy)) * _UNIFORM_VARIANCE
    cov = rotation @ np.diag([*variances, variances.mean()]) @ rotation.T
    # As in FROSS, a pixel with no depth still counts, as a point at the camera. That costs it relationship recall.
    return Gaussian(points[0], cov, points[1:] if len(points) > 1 else points)
