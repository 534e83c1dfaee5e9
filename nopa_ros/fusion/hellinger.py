"""Stage 1: Gaussians fitted to particle sets, and the Hellinger distance between them (eq. 4 and 5)."""

import numpy as np
import torch
from torch import Tensor

#: This is added to every standard deviation, in quadrature. A flat object's covariance would otherwise be singular.
FLOOR_M = 0.02


def fit_gaussians(points: Tensor) -> tuple[Tensor, Tensor]:
    """(..., n, 3) points to their (..., 3) means and (..., 3, 3) covariances."""
    mean = points.mean(-2)
    centred = points - mean[..., None, :]
    cov = centred.mT @ centred / points.shape[-2]
    cov.diagonal(0, -2, -1).add_(FLOOR_M**2)
    return mean, cov


def least_hellinger(sets: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A lower bound for each of the (2, P) pairs of (B, n, 3) sets: no axis has more variance than all three."""
    (mean_i, mean_j), variance_m2 = sets.mean(1)[members], sets.var(1).sum(1)[members].mean(0) + FLOOR_M**2
    return np.asarray(np.sqrt(1 - np.exp(-np.square(mean_i - mean_j).sum(1) / variance_m2 / 8)))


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
