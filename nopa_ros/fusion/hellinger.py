"""Stage 1: Gaussians fitted to particle sets, and the Hellinger distance between them (eq. 4 and 5)."""

import math

import numpy as np
import torch
from torch import Tensor

from nopa_ros.fusion.compiled import inlined
from nopa_ros.fusion.shot import Point, dot

#: This is added to every standard deviation, in quadrature. A flat object's covariance would otherwise be singular.
FLOOR_M = 0.02
# Flat things lie level or stand upright, so one of these runs nearly across them.
_DIRECTIONS = (0.0, 0.0, 1.0), *((math.cos(yaw), math.sin(yaw), 0.0) for yaw in np.radians(range(0, 180, 15)).tolist())


def fit_gaussians(points: Tensor) -> tuple[Tensor, Tensor]:
    """(..., n, 3) points to their (..., 3) means and (..., 3, 3) covariances."""
    mean = points.mean(-2)
    centred = points - mean[..., None, :]
    cov = centred.mT @ centred / points.shape[-2]
    cov.diagonal(0, -2, -1).add_(FLOOR_M**2)
    return mean, cov


@inlined
def _along(points: np.ndarray, direction: Point) -> tuple[float, float]:
    """The mean and the variance of (n, 3) points in one direction."""
    total_m = total_m2 = 0.0
    for place in range(len(points)):
        along_m = dot(direction, (points[place, 0], points[place, 1], points[place, 2]))
        total_m, total_m2 = total_m + along_m, total_m2 + along_m**2
    return total_m / len(points), total_m2 / len(points) - (total_m / len(points)) ** 2 + FLOOR_M**2


@inlined
def least_hellinger(a: np.ndarray, b: np.ndarray) -> float:
    """A lower bound for two sets of (n, 3) points. Seen along any one line, they are no farther apart than in space."""
    bhattacharyya = 0.0
    for direction in _DIRECTIONS:
        (mean_i, variance_i), (mean_j, variance_j) = _along(a, direction), _along(b, direction)
        variance = (variance_i + variance_j) / 2
        spread = variance / math.sqrt(variance_i * variance_j)
        bhattacharyya = max(bhattacharyya, (mean_i - mean_j) ** 2 / variance / 8 + math.log(spread) / 2)
    return math.sqrt(1 - math.exp(-bhattacharyya))


def hellinger(mean_i: Tensor, cov_i: Tensor, mean_j: Tensor, cov_j: Tensor) -> Tensor:
    """(...) distances between Gaussians with (..., 3) means and (..., 3, 3) covariances."""
    offset, covs = mean_i - mean_j, torch.stack(torch.broadcast_tensors(cov_i, cov_j, (cov_i + cov_j) / 2))
    # On CUDA, torch's solvers take long to load and wait for their results. For 3x3 matrices, cofactors do as well.
    cofactors = torch.linalg.cross(covs.roll(-1, -2), covs.roll(-2, -2))
    det_i, det_j, det = (covs[..., 0, :] * cofactors[..., 0, :]).sum(-1)
    mahalanobis = (offset[..., :, None] * cofactors[2] * offset[..., None, :]).sum((-2, -1)) / det
    spread = det / torch.sqrt(det_i * det_j)
    bhattacharyya = mahalanobis / 8 + torch.log(spread) / 2  # eq. 5
    return torch.sqrt((1 - torch.exp(-bhattacharyya)).clamp_min(0))  # eq. 4
