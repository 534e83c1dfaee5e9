"""Stage 2: the maximum mean discrepancy between particle sets (eq. 8 and 10)."""

import torch
from torch import Tensor

_MIN_VARIANCE = 1e-6
_ELEMENTS = 1 << 22  # of kernel matrix at a time


def median_variance(union: Tensor, partners: Tensor) -> Tensor:
    """(P,) sigma squared: the median squared distance from each of the (P, 3, m) particles to its random partner."""
    return (union - union.index_select(2, partners)).square_().sum(1).median(1).values.clamp_min_(_MIN_VARIANCE)


def rbf(x: Tensor, y: Tensor) -> Tensor:
    """(P, a, b) exp(-|x - y|^2 / 2) for (P, 3, a) and (P, 3, b), both centred and in units of sigma."""
    exponent = torch.baddbmm(y.square().sum(1, keepdim=True), x.mT, y, beta=-0.5)
    # The clamp keeps clear of denormal numbers, which a CPU handles slowly.
    return exponent.add_(x.square().sum(1)[..., None], alpha=-0.5).clamp_(-30, 0).exp_()


def mmd(a: Tensor, b: Tensor, partners: Tensor) -> Tensor:
    """(P,) distances, not squared, between two (P, 3, n) batches. `partners` is a permutation of 2n."""
    n = a.shape[2]
    union = torch.cat([a, b], 2)
    union = (union - union.mean(2, keepdim=True)) * median_variance(union, partners).rsqrt_()[:, None, None]
    signs = torch.full((2 * n,), 1 / n, dtype=a.dtype, device=a.device)
    signs[n:].neg_()
    squared = [rbf(part, part) @ signs @ signs for part in union.split(max(1, _ELEMENTS // (2 * n) ** 2))]
    return torch.cat(squared).clamp_min_(0).sqrt_()
