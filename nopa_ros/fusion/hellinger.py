"""Stage 1: Gaussians fitted to particle sets, and the Hellinger distance between them (eq. 4 and 5)."""

import torch
from torch import Tensor

#: Added to every standard deviation, in quadrature. A flat object's covariance would otherwise be singular.
FLOOR_M = 0.02


def fit_gaussians(particles: Tensor) -> tuple[Tensor, Tensor]:
    """(B, 3, n) particles to means (B, 3) and floored covariances (B, 3, 3)."""
    mean = particles.mean(2, keepdim=True)
    centred = particles - mean
    floor = torch.eye(3, dtype=particles.dtype, device=particles.device)
    return mean[..., 0], torch.baddbmm(floor, centred, centred.mT, beta=FLOOR_M**2, alpha=1 / particles.shape[2])


def hellinger(mean: Tensor, cov: Tensor, split: int) -> Tensor:
    """(split, B - split) distances from each of the first `split` Gaussians to each of the others.

    The 3x3 inverses and determinants are in closed form, with the pairs along the last axis, so that the whole
    comparison is a fixed, small number of vector operations.
    """
    count = len(mean) - split
    mean, cov = mean.T.double(), cov.flatten(1).T.double()
    offset = (mean[:, :split, None] - mean[:, None, split:]).flatten(1)
    sums = (cov[:, :split, None] + cov[:, None, split:]).flatten(1)
    matrices = torch.cat([sums, cov], 1).view(3, 3, -1)
    tiled = torch.cat([matrices, matrices])
    tiled = torch.cat([tiled, tiled], 1)
    cofactors = torch.addcmul(tiled[1:4, 1:4] * tiled[2:5, 2:5], tiled[1:4, 2:5], tiled[2:5, 1:4], value=-1)
    det, own = (matrices[0] * cofactors[0]).sum(0).split([split * count, split + count])
    mahalanobis = (cofactors[..., : split * count] * offset * offset[:, None]).sum((0, 1)) / det
    # exp(-d_B), where `sums` is twice the mean covariance of eq. 5
    own = own.sqrt()
    overlap = (torch.outer(own[:split], own[split:]).flatten() / det).sqrt_().mul_(mahalanobis.mul_(-0.25).exp_())
    return torch.rsub(overlap, 1, alpha=8**0.5).clamp_min_(0).sqrt_().view(split, count).float()
