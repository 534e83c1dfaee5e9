"""That fusion on the device agrees with the CPU, and that CUDA outlives a recording that fails."""

import numpy as np
import torch
from torch import Tensor

from nopa_ros.bench.apart import apart, verdict
from nopa_ros.bench.common import Figures, fused, room_walk, titled
from nopa_ros.config import Config, load_config
from nopa_ros.core.device import pick_device
from nopa_ros.perception.runtime.cuda_graphs import CudaGraphs

_FRAMES = 6  # Few, since a near tie that goes the other way changes all that follows.
_CENTROID_ERROR_M = 0.02


def _centroids(preset: str, device: str) -> np.ndarray:
    mapper = fused(load_config({"preset": preset, "device": device}), room_walk()[:_FRAMES])
    return np.array([item.centroid for item in mapper.graph().objects])


def _fusion(preset: str, device: str) -> Figures:
    exact, ours = _centroids(preset, "cpu"), _centroids(preset, device)
    agrees = len(exact) == len(ours) > 0 and np.allclose(exact, ours, rtol=0, atol=_CENTROID_ERROR_M)
    return verdict(agrees, f"{len(ours)} objects, and {len(exact)} on the CPU")


@torch.inference_mode()
def _failed_recording(device: torch.device) -> Figures:
    def waiting(numbers: Tensor) -> Tensor:
        return numbers * numbers.sum().item()

    spoilt, sound = CudaGraphs(), CudaGraphs()
    with torch.cuda.stream(torch.cuda.Stream(device)):
        plain = spoilt(waiting, torch.ones(2, device=device)).tolist()
        replays = [torch.equal(sound(torch.neg, numbers), -numbers) for numbers in torch.rand(2, 3, device=device)]
    passes = spoilt.has_failed and plain == [2, 2] and all(replays) and not sound.has_failed
    return verdict(passes, "it must run plain, and leave random numbers and later recordings working")


def measure(config: Config, _full: bool) -> Figures:
    figures, device = Figures(), pick_device(config.device)
    for preset in ("default", "paper"):
        figures |= titled(f"fusion, {preset} preset", apart(_fusion, preset, str(device)))
    if device.type == "cuda":
        figures |= titled("a recording that fails", apart(_failed_recording, device))
    return figures
