"""The paper's test of whether a detection is a known object: Hellinger first, and MMD where that is unsure (eq. 11)."""

from typing import TypeVar

import numpy as np
import torch

from nopa_ros.config import Config
from nopa_ros.core.device import one_thread
from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.hellinger import fit_gaussians, hellinger, least_hellinger
from nopa_ros.fusion.lift import DETECTION, Lifted
from nopa_ros.fusion.mmd import mmd
from nopa_ros.fusion.shape import trusted_points
from nopa_ros.fusion.shot import put_point
from nopa_ros.map.objects import Objects, ObjectTable

Pairs = list[list[int]]  #: each is the position of a detection and the index of a known object
Values = TypeVar("Values", np.ndarray, torch.Tensor)
_KERNEL_VALUES = 1 << 22  # In each matrix of one round trip, which bounds its memory: 64 pairs of 256 particles.


@inlined
def _resize(points: np.ndarray, resized: np.ndarray) -> None:
    for place in range(len(resized)):
        source = place * len(points) // len(resized)
        put_point(resized, place, (points[source, 0], points[source, 1], points[source, 2]))


@compiled
def _gather(
    seen: Lifted, known: Objects, pairs: np.ndarray, apart_from: float, sets: np.ndarray, taken: np.ndarray
) -> tuple[int, int]:
    """Fill the (B, 2, size, 3) `sets` and the (B, 2) `taken` with the next pairs that are not plainly apart.

    Returns how many it has taken, and how many of the `pairs` it has gone through.
    """
    count = done = 0
    while done < len(pairs) and count < len(sets):
        position, index = pairs[done, 0], pairs[done, 1]
        _resize(seen.points[position][: seen.detections[position].count], sets[count, 0])
        _resize(trusted_points(known.particles[index]), sets[count, 1])
        taken[count, 0], taken[count, 1] = position, index
        count, done = count + (least_hellinger(sets[count, 0], sets[count, 1]) < apart_from), done + 1
    return count, done


def _is_quick_to_pick(device: torch.device) -> bool:
    """Only the unsure pairs need an MMD. To pick them, a GPU would have to be waited for, so there all get one."""
    return device.type == "cpu"


class TwoStageTest:
    def __init__(self, config: Config, size: int, device: torch.device) -> None:
        """`size` is the number of points of each set that are compared."""
        self._config, self._size, self._device = config.fusion, size, device
        self._partners = torch.as_tensor(np.random.default_rng(config.seed).permutation(2 * size), device=device)
        threshold, margin = config.fusion.hellinger_threshold, config.fusion.hellinger_margin
        self._same_below, self._apart_from = threshold - margin, threshold + margin  # eq. 9

    def __call__(self, seen: Lifted, known: Objects, pairs: np.ndarray) -> tuple[Pairs, Pairs]:
        """Of the (P, 2) `pairs`: those that may merge, nearest first; and those that are in one affinity cluster."""
        near, measures = [], []
        while len(pairs):
            taken, sets, done = self._next_batch(seen, known, pairs)
            pairs = pairs[done:]
            if len(taken):
                near.append(taken)
                measures.append(self._measure(sets))
        if not near:
            return [], []
        pairs, (distance, discrepancy) = np.vstack(near), np.hstack(measures)
        unsure = self._is_unsure(distance)
        merge = (distance < self._same_below) | (unsure & (discrepancy <= self._config.mmd_threshold))  # eq. 11
        affinity = 1 - discrepancy / (2 * self._config.mmd_threshold)  # eq. 13
        alike = unsure & (affinity > self._config.affinity_threshold)
        return pairs[merge][np.argsort(distance[merge])].tolist(), pairs[alike].tolist()

    def _next_batch(self, seen: Lifted, known: Objects, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        room = min(len(pairs), max(1, _KERNEL_VALUES // self._size**2))
        taken, sets = np.empty((room, 2), np.int64), np.empty((room, 2, self._size, 3))
        count, done = _gather(seen, known, np.ascontiguousarray(pairs), self._apart_from, sets, taken)
        return taken[:count], sets[:count], done

    def _is_unsure(self, distance: Values) -> Values:
        return (distance >= self._same_below) & (distance < self._apart_from)

    def warm_up(self) -> None:
        """Few frames have open pairs, and the first would wait for Numba, and for CUDA to load each kernel."""
        nothing = Lifted(np.zeros(0, DETECTION), np.zeros((0, 0, 3), np.float32), np.zeros((0, 0, 0), bool))
        self._next_batch(nothing, ObjectTable(1).take(np.zeros(0, int)), np.zeros((0, 2), np.int64))
        self._measure(np.zeros((1, 2, self._size, 3)))

    @one_thread()
    @torch.inference_mode()
    def _measure(self, points: np.ndarray) -> np.ndarray:
        """(2, P) Hellinger distances and MMDs of (P, 2, size, 3) points, in one round trip to the device."""
        sets = torch.from_numpy(points).to(self._device).transpose(0, 1)
        (mean_i, mean_j), (cov_i, cov_j) = fit_gaussians(sets)
        distance = hellinger(mean_i, cov_i, mean_j, cov_j)
        chosen = self._is_unsure(distance) if _is_quick_to_pick(self._device) else slice(None)
        discrepancy, (x, y) = torch.zeros_like(distance), sets[:, chosen].float()
        if len(x):
            discrepancy[chosen] = mmd(x, y, self._partners).double()
        return torch.stack([distance, discrepancy]).cpu().numpy()
