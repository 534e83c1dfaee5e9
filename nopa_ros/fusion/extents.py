"""Upright oriented boxes round particle sets."""

import numpy as np
import torch
from torch import Tensor

from nopa_ros.fusion.view import download

#: An extent is a row of these: the box's centre and half sizes, its yaw, and the particles' mean.
CENTRE, HALF, YAW, MEAN = slice(0, 3), slice(3, 6), 6, slice(7, 10)
COLUMNS = 10
_ANGLES, _TRIM, _MIN_HALF_M, _BATCH = 18, 0.02, 0.005, 512


def _fit(particles: Tensor) -> Tensor:
    mean = particles.mean(2, keepdim=True)
    centred, strays = particles - mean, int(_TRIM * particles.shape[2])

    def trimmed(values: Tensor) -> tuple[Tensor, Tensor]:
        return tuple(values.topk(strays + 1, largest=top).values[..., -1] for top in (False, True))  # type: ignore[return-value]

    angles = torch.arange(2 * _ANGLES, device=particles.device) * (np.pi / 2 / _ANGLES)
    axes = torch.stack([angles.cos(), angles.sin()], 1)
    low, high = trimmed(axes @ centred[:, :2])
    # The perimeter has a clear minimum even for the two sides of a thing that was seen from one corner.
    best = (high - low).view(-1, 2, _ANGLES).sum(1).argmin(1, keepdim=True)
    sides = torch.cat([best, best + _ANGLES], 1)
    bottom, top = trimmed(centred[:, 2:])
    low, high = torch.cat([low.gather(1, sides), bottom], 1), torch.cat([high.gather(1, sides), top], 1)
    middle = (low + high) / 2
    centre = torch.cat([(middle[:, None, :2] @ axes[sides])[:, 0], middle[:, 2:]], 1) + mean[..., 0]
    return torch.cat([centre, ((high - low) / 2).clamp_min(_MIN_HALF_M), angles[best], mean[..., 0]], 1)


def fit_extents(particles: Tensor) -> np.ndarray:
    """(B, COLUMNS) for (B, 3, n) particles, leaving out the farthest few on each side."""
    return download(torch.cat([_fit(part) for part in particles.split(_BATCH)]))
