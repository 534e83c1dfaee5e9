"""That fusion on the device agrees with the CPU, and that CUDA outlives a recording that fails."""

import numpy as np
import torch
from torch import Tensor

from nopa_ros.bench.apart import apart, verdict
from nopa_ros.bench.common import Figures, room_walk
from nopa_ros.config import Config, load_config
from nopa_ros.core.device import pick_device
from nopa_ros.mapper import Mapper
from nopa_ros.perception.runtime.cuda_graphs import CudaGraphs

_FRAMES = 6  # Few, since a near tie that goes the other way changes all that follows.
_CENTROID_ERROR_M = 0.02


def _centroids(config: Config) -> np.ndarray:
    mapper = Mapper(config)
    for sample in room_walk()[:_FRAMES]:
        mapper.add(*sample)
    return np.array([item.centroid for item in mapper.graph().objects])


def _fusion(title: str, preset: str, device: str) -> Figures:
    exact, ours = (_centroids(load_config({"preset": preset, "device": name})) for name in ("cpu", device))
    agrees = len(exact) == len(ours) > 0 and np.allclose(exact, ours, rtol=0, atol=_CENTROID_ERROR_M)
    return {title: verdict(agrees, f"{len(ours)} objects, and {len(exact)} on the CPU")}


@torch.inference_mode()
def _failed_recording(title: str, device: torch.device) -> Figures:
    def waiting(numbers: Tensor) -> Tensor:
        return numbers * numbers.sum().item()

    spoilt, sound = CudaGraphs(), CudaGraphs()
    with torch.cuda.stream(torch.cuda.Stream(device)):
        plain = spoilt(waiting, torch.ones(2, device=device)).tolist()
        replays = [torch.equal(sound(torch.neg, numbers), -numbers) for numbers in torch.rand(2, 3, device=device)]
    passes = spoilt.has_failed and plain == [2, 2] and all(replays) and not sound.has_failed
    return {title: verdict(passes, "it must run plain, and leave random numbers and later recordings working")}


def measure(config: Config, _full: bool) -> Figures:
    figures, device = Figures(), pick_device(config.device)
    for preset in ("default", "paper"):
        figures |= apart(title := f"fusion, {preset} preset", _fusion, title, preset, str(device))
    if device.type == "cuda":
        figures |= apart(title := "a recording that fails", _failed_recording, title, device)
    return figures
