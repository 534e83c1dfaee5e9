"""The paper's test of whether a detection is a known object: Hellinger first, and MMD where that is unsure (eq. 11)."""

from typing import TypeVar

import numpy as np
import torch

from nopa_ros.config import Config
from nopa_ros.core.device import one_thread
from nopa_ros.fusion.hellinger import fit_gaussians, hellinger, least_hellinger
from nopa_ros.fusion.lift import Lifted
from nopa_ros.fusion.mmd import mmd
from nopa_ros.map.objects import Objects

Pairs = list[list[int]]  #: each is the position of a detection and the index of a known object
Values = TypeVar("Values", np.ndarray, torch.Tensor)
_KERNEL_VALUES = 1 << 22  # In each matrix of one round trip, which bounds its memory: 64 pairs of 256 particles.


def _trusted(particles: np.ndarray) -> np.ndarray:
    """(k, 3) coordinates of the trusted particles, or of all if none is."""
    points, trusted = np.array([particles[axis] for axis in "xyz"]).T, particles["trusted"]
    return points[trusted] if trusted.any() else points


def _point_sets(seen: Lifted, known: Objects, pairs: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(B, size, 3) points of each detection and object that is in a pair; and (2, P) the sets of each pair."""
    positions, indices = (np.array(sorted(set(ends))) for ends in pairs.T.tolist())
    sets = [seen.points[position, : seen.detections["count"][position]] for position in positions]
    sets += [_trusted(known.particles[index]) for index in indices]
    members = positions.searchsorted(pairs[:, 0]), len(positions) + indices.searchsorted(pairs[:, 1])
    return np.array([points[np.arange(size) * len(points) // size] for points in sets], float), np.array(members)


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
        if not len(pairs):
            return [], []
        sets, members = _point_sets(seen, known, pairs, self._size)
        near = least_hellinger(sets, members) < self._apart_from
        if not near.any():
            return [], []
        pairs, members, batch = pairs[near], members[:, near], max(1, _KERNEL_VALUES // self._size**2)
        batches = (sets[members[:, start : start + batch]] for start in range(0, len(pairs), batch))
        distance, discrepancy = np.hstack([self._measure(points) for points in batches])
        unsure = self._is_unsure(distance)
        merge = (distance < self._same_below) | (unsure & (discrepancy <= self._config.mmd_threshold))  # eq. 11
        affinity = 1 - discrepancy / (2 * self._config.mmd_threshold)  # eq. 13
        alike = unsure & (affinity > self._config.affinity_threshold)
        return pairs[merge][np.argsort(distance[merge])].tolist(), pairs[alike].tolist()

    def _is_unsure(self, distance: Values) -> Values:
        return (distance >= self._same_below) & (distance < self._apart_from)

    def warm_up(self) -> None:
        """CUDA loads each kernel at its first launch."""
        self._measure(np.zeros((2, 1, self._size, 3)))

    @one_thread()
    @torch.inference_mode()
    def _measure(self, points: np.ndarray) -> np.ndarray:
        """(2, P) Hellinger distances and MMDs of (2, P, size, 3) points, in one round trip to the device."""
        sets = torch.from_numpy(points).to(self._device)
        (mean_i, mean_j), (cov_i, cov_j) = fit_gaussians(sets)
        distance = hellinger(mean_i, cov_i, mean_j, cov_j)
        chosen = self._is_unsure(distance) if _is_quick_to_pick(self._device) else slice(None)
        discrepancy, (x, y) = torch.zeros_like(distance), sets[:, chosen].float()
        if len(x):
            discrepancy[chosen] = mmd(x, y, self._partners).double()
        return torch.stack([distance, discrepancy]).cpu().numpy()
