"""Random numbers, drawn once from the seed and kept on the device, so that CPU and CUDA use the same ones."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

FEW = 64  #: particles are in no order of place, so this many from the front of a set are a fair sample of it
_RING, _RING_GAP = 48, (0.06, 0.2)  # samples round the outside of a box, and how far out, in box sizes
_RING_RATIO = 0.25
_SETS = 61
_R2 = np.array([[0.7548776662466927], [0.5698402909980532]])  # steps of a low-discrepancy sequence on the square


class Draw(NamedTuple):
    places: Tensor  #: (2, S) spread evenly over the unit square and, for `foreground`, a ring just outside it
    inner: Tensor  #: (S,) 1 inside the square, 0 on the ring
    contrast: Tensor  #: (S,) sums to the share of the ring in a set of samples, less a part of the share inside
    quantiles: Tensor  #: (n,) rising evenly over (0, 1)
    middles: Tensor  #: a few more of the same, for a median
    lottery: Tensor  #: (n,) the quantiles in random order
    partners: Tensor  #: a permutation of 2n


def _ring(rng: np.random.Generator, count: int) -> np.ndarray:
    side, along = np.divmod((np.arange(count) + rng.random()) * 4 / max(count, 1), 1)
    gap = rng.uniform(*_RING_GAP, count)
    across, along = np.where(side % 2, 1 + gap, -gap), along * 1.2 - 0.1
    return np.where(side < 2, [across, along], [along, across])


def make_draws(seed: int, n: int, foreground: bool, device: torch.device) -> list[Draw]:
    """Frames use these in turn. With `foreground`, the ring takes the place of some of a box's n samples."""
    rng = np.random.default_rng(seed)
    inside, ring = (max(n // 2, 64), _RING) if foreground else (n, 0)
    inner = np.arange(inside + ring) < inside

    def floats(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    def draw() -> Draw:
        quantiles = (np.arange(n) + rng.uniform(0.1, 0.9)) / n
        return Draw(
            places=floats(np.hstack([(rng.random((2, 1)) + _R2 * np.arange(inside)) % 1, _ring(rng, ring)])),
            inner=floats(inner),
            contrast=floats(np.where(inner, -_RING_RATIO / inside, 1 / _RING)),
            quantiles=floats(quantiles),
            middles=floats((np.arange(21) + 0.5) / 21),
            lottery=floats(rng.permutation(quantiles)),
            partners=torch.tensor(rng.permutation(2 * n), device=device),
        )

    return [draw() for _ in range(_SETS)]
