"""The runner that suits the device and the settings. A runner of arrays needs no torch once its export is cached."""

import importlib.util
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import NopaError
from nopa_ros.perception.runtime.recipe import Recipe

if TYPE_CHECKING:
    import torch

    from nopa_ros.perception.runtime.runner import Runner


class ArrayRunner(Protocol):
    description: str

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """float32 outputs, valid until the next call."""


def _has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


def make_array_runner(recipe: Recipe, config: DetectorConfig) -> ArrayRunner:
    """On the CPU, whatever the device."""
    if config.backend != "torch" and _has_openvino():
        from nopa_ros.perception.runtime.openvino_runner import OpenVinoRunner

        return OpenVinoRunner(recipe, config.half_precision != "off", may_use_torch=config.backend != "openvino")
    from nopa_ros.perception.runtime.runner import OnArrays

    return OnArrays(recipe.build())


def make_runner(recipe: Recipe, device: "torch.device", config: DetectorConfig) -> "Runner":
    import torch

    from nopa_ros.perception.runtime.cuda_graphs import CudaGraphRunner
    from nopa_ros.perception.runtime.runner import OnTensors, TorchRunner

    backend, half = config.backend, config.half_precision == "on"
    if backend in ("auto", "openvino") and device.type == "cpu" and _has_openvino():
        return OnTensors(make_array_runner(recipe, config))
    if backend == "openvino":
        raise NopaError("detector.backend openvino needs device cpu and `pip install openvino`")
    if backend == "cuda_graphs" and device.type != "cuda":
        raise NopaError(f"detector.backend cuda_graphs needs a CUDA device, and the device is {device}")
    model = recipe.build().to(device).eval()
    if backend == "compile":  # On CUDA, this mode replays CUDA graphs of fused kernels.
        model = cast(torch.nn.Module, torch.compile(model, mode="reduce-overhead", dynamic=False))
    runner = TorchRunner(model, device, half)
    return CudaGraphRunner(runner, device) if backend == "cuda_graphs" else runner
