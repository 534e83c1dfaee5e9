"""Random numbers, drawn once from the seed and kept on the device, so that CPU and CUDA use the same ones."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

RING = 64  #: samples taken round the outside of a box
FEW = 64  #: particles are in random order, so this many from the front of a set are a fair sample of it
_SETS = 61
_R2 = np.array([[0.7548776662466927], [0.5698402909980532]])  # steps of a low-discrepancy sequence on the square


class Draw(NamedTuple):
    places: Tensor  #: (2, n + RING): n spread evenly over the unit square, then a ring just outside it
    quantiles: Tensor  #: (n,) spread evenly over (0, 1), in random order
    lottery: Tensor  #: (n,) likewise, in another order
    partners: Tensor  #: a permutation of 2n


def _ring(rng: np.random.Generator) -> np.ndarray:
    side, along = np.divmod((np.arange(RING) + rng.random()) * 4 / RING, 1)
    gap = rng.uniform(0.06, 0.2, RING)
    across, along = np.where(side % 2, 1 + gap, -gap), along * 1.2 - 0.1
    return np.where(side < 2, [across, along], [along, across])


def make_draws(seed: int, n: int, device: torch.device) -> list[Draw]:
    """Frames use these in turn."""
    rng = np.random.default_rng(seed)

    def floats(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    def spread() -> Tensor:
        return floats((rng.permutation(n) + rng.uniform(0.1, 0.9)) / n)

    def places() -> Tensor:
        return floats(np.hstack([(rng.random((2, 1)) + _R2 * np.arange(n)) % 1, _ring(rng)]))

    return [Draw(places(), spread(), spread(), torch.tensor(rng.permutation(2 * n), device=device)) for _ in range(_SETS)]
