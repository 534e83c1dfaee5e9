"""Random numbers, drawn once from the seed and kept on the device, so that CPU and CUDA use the same ones."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nopa_ros.fusion.view import upload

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
    lottery: Tensor  #: (n,) the quantiles from a random start: unlike a random choice, a run is an even sample
    dither: Tensor  #: one number from 4 to 5, which moves the edges of bands of depth from frame to frame
    partners: Tensor  #: a permutation of 2n


def _ring(rng: np.random.Generator, count: int) -> np.ndarray:
    """Left of, right of and below the unit square. What shows above a box neither supports nor hides its object."""
    side, along = np.divmod((np.arange(count) + rng.random()) * 3 / max(count, 1), 1)
    gap = rng.uniform(*_RING_GAP, count)
    across, along = np.where(side, 1 + gap, -gap), along * 1.2 - 0.1
    return np.where(side < 2, [across, along], [along, across])


def make_draws(seed: int, n: int, foreground: bool, device: torch.device) -> list[Draw]:
    """Frames use these in turn. With `foreground`, the ring takes the place of some of a box's n samples."""
    rng = np.random.default_rng(seed)
    inside, ring = (max(n // 2, 64), _RING) if foreground else (n, 0)
    inner = np.arange(inside + ring) < inside

    def floats(values: np.ndarray) -> Tensor:
        return upload(values.astype(np.float32), device)

    def draw() -> Draw:
        quantiles = (np.arange(n) + rng.uniform(0.1, 0.9)) / n
        return Draw(
            places=floats(np.hstack([(rng.random((2, 1)) + _R2 * np.arange(inside)) % 1, _ring(rng, ring)])),
            inner=floats(inner),
            contrast=floats(np.where(inner, -_RING_RATIO / inside, 1 / _RING)),
            quantiles=floats(quantiles),
            middles=floats((np.arange(21) + 0.5) / 21),
            lottery=floats(np.roll(quantiles, rng.integers(n))),
            dither=floats(np.array(4 + rng.random())),
            partners=upload(rng.permutation(2 * n), device),
        )

    return [draw() for _ in range(_SETS)]
