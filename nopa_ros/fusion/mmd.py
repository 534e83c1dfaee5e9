"""Stage 2: the maximum mean discrepancy between particle sets (eq. 8 and 10)."""

import torch
from torch import Tensor

_MIN_VARIANCE_M2 = 1e-6
_MIN_EXPONENT = -30  # Smaller kernel values are denormal numbers, which a CPU handles slowly.


def median_variance(union: Tensor, partners: Tensor) -> Tensor:
    """(P,) sigma squared: the median squared distance from each of the (P, m, 3) points to its random partner."""
    return (union - union[:, partners]).square().sum(2).median(1).values.clamp_min(_MIN_VARIANCE_M2)


def kernel(x: Tensor, y: Tensor, variance: Tensor) -> Tensor:
    """(..., P, a, b) values of the RBF kernel between (..., P, a, 3) and (..., P, b, 3) points (eq. 8)."""
    # The values take megabytes, so they are worked on in place.
    return torch.cdist(x, y).square_().div_(-2 * variance[:, None, None]).clamp_min_(_MIN_EXPONENT).exp_()


def mmd(x: Tensor, y: Tensor, partners: Tensor) -> Tensor:
    """(P,) distances, not squared, between two (P, n, 3) batches. `partners` is a permutation of 2n."""
    centre = x.mean(1, keepdim=True)  # Far from the origin, float32 would lose the small distances.
    x, y = x - centre, y - centre
    variance = median_variance(torch.cat([x, y], 1), partners)
    within_x, within_y, between = kernel(torch.stack([x, y, x]), torch.stack([x, y, y]), variance).mean((-2, -1))
    return torch.sqrt((within_x + within_y - 2 * between).clamp_min(0))  # eq. 10
