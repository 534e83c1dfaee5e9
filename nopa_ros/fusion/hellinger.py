"""Stage 1: Gaussians fitted to particle sets, and the Hellinger distance between them (eq. 4 and 5)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from nopa_ros.fusion.view import constant, upload

#: Added to every standard deviation, in quadrature. A flat object's covariance would otherwise be singular.
FLOOR_M = 0.02


@cache
def _tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """The floor, and where a flattened 3x3 matrix has the four entries of each cofactor, then its own entries."""
    shifts = ((1, 1), (2, 2), (1, 2), (2, 1), (0, 0))
    entries = [(i + down) % 3 * 3 + (j + right) % 3 for down, right in shifts for i in range(3) for j in range(3)]
    return upload(FLOOR_M**2 * np.eye(3, dtype=np.float32), device), upload(np.array(entries[:39]), device)


def fit_gaussians(particles: Tensor) -> tuple[Tensor, Tensor]:
    """(B, 3, n) particles to means (B, 3) and floored covariances (B, 3, 3). Centres the particles in place."""
    n = particles.shape[2]
    mean = particles.sum(2, keepdim=True).div_(constant(n))
    particles.sub_(mean)
    return mean.squeeze(2), torch.baddbmm(_tables(particles.device)[0], particles, particles.mT, alpha=1 / n)


def hellinger(mean: Tensor, cov: Tensor, split: int) -> Tensor:
    """(split, B - split) distances from each of the first `split` Gaussians to each of the others.

    The 3x3 inverses and determinants are in closed form, with the pairs along the last axis, so that the whole
    comparison is a small, fixed number of vector operations. They need float64: a thin rod's determinant cancels.
    """
    count = mean.shape[0] - split
    pairs, entries = split * count, _tables(mean.device)[1]
    single = torch.cat([cov.flatten(1), mean], 1).T.to(torch.float64, memory_format=torch.contiguous_format)
    (ours, theirs), own = single.split_with_sizes((split, count), 1), single.narrow(0, 0, 9)
    theirs.narrow(0, 9, 3).neg_()
    sums, offset = (ours.unsqueeze(2) + theirs.unsqueeze(1)).flatten(1).split_with_sizes((9, 3))
    a, b, c, d, top = torch.cat([sums, own], 1).index_select(0, entries).split_with_sizes((9, 9, 9, 9, 3))
    cofactors = a.mul_(b).addcmul_(c, d, value=-1)
    det, ours, theirs = top.mul_(cofactors.narrow(0, 0, 3)).sum(0).split_with_sizes((pairs, split, count))
    mahalanobis = (offset * offset.unsqueeze(1)).flatten(0, 1).mul_(cofactors.narrow(1, 0, pairs)).sum(0).div_(det)
    # -4 d_B, where `sums` is twice the mean covariance of eq. 5
    exponent = torch.outer(ours, theirs).flatten().div_(det.square_()).mul_(constant(64)).log_().sub_(mahalanobis)
    return exponent.float().div_(constant(4)).expm1_().neg_().clamp_min_(0).sqrt_().view(split, count)
