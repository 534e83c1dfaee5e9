"""Merges that keep the number of particles fixed (eq. 12)."""

import torch
from torch import Tensor

from nopa_ros.fusion.mmd import median_variance, rbf

_KERNELS = 64  # the density is estimated from about this many of the union's particles


def systematic(weights: Tensor, quantiles: Tensor) -> tuple[Tensor, Tensor]:
    """(B, n) indices drawn in proportion to (B, m) `weights`, at n rising `quantiles`; and (B, 1) the total weights."""
    running = weights.cumsum(1)
    total = running.narrow(1, -1, 1)
    return torch.searchsorted(running, total * quantiles), total


def pick(particles: Tensor, indices: Tensor) -> Tensor:
    return particles.gather(2, indices.unsqueeze(1).expand(-1, 3, -1))


def kde_resample(old: Tensor, new: Tensor, share: Tensor, partners: Tensor, quantiles: Tensor) -> Tensor:
    """The paper's merge: n of the union's 2n particles, drawn in proportion to its kernel density.

    The `new` (B, 3, n) particles carry `share` (B,) of the weight. No kernel noise is added, because it would make
    an object swell with every merge.
    """
    n = old.shape[2]
    union = torch.cat([old, new], 2)
    scaled = (union - union.mean(2, keepdim=True)) * median_variance(union, partners).rsqrt_()[:, None, None]
    prior = torch.stack([1 - share, share], 1).repeat_interleave(n, 1, output_size=2 * n)
    step = max(1, 2 * n // _KERNELS)
    density = (rbf(scaled, scaled[..., ::step]) @ prior[:, ::step, None])[..., 0]
    return pick(union, systematic(density * prior, quantiles)[0])


def refresh(old: Tensor, new: Tensor, share: Tensor, lottery: Tensor) -> Tensor:
    """The default merge: each old particle gives way to a new one with probability `share` (B, n). Overwrites both.

    With a share of 1/k at the k-th view, this keeps an even sample of all views, and so of the whole surface seen.
    """
    return old.lerp_(new, share.gt_(lottery).unsqueeze(1))
