"""Ways to run a network that maps one image tensor to a tuple of tensors."""

import importlib.util
import platform
from typing import Protocol, cast

import torch
from torch import Tensor, nn

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import NopaError


class Runner(Protocol):
    description: str

    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """float32 outputs, valid until the next call."""


class TorchRunner:
    def __init__(self, model: nn.Module, device: torch.device, half: bool) -> None:
        self._model, self._device, self._half = model, device, half
        self._dtype = torch.float16 if device.type == "cuda" else torch.bfloat16
        self.description = f"{device} (torch, {str(self._dtype).removeprefix('torch.') if half else 'float32'})"

    def __call__(self, pixels: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(self._device.type, self._dtype, enabled=self._half, cache_enabled=False):
            return tuple(output.float() for output in self._model(pixels))


def make_runner(model: nn.Module, device: torch.device, config: DetectorConfig) -> Runner:
    backend, plain = config.backend, TorchRunner(model, device, config.half_precision == "on")
    if backend == "compile":  # on CUDA, this mode replays CUDA graphs
        compiled = torch.compile(model, mode="reduce-overhead", dynamic=False)
        return TorchRunner(cast(nn.Module, compiled), device, config.half_precision == "on")
    has_openvino = importlib.util.find_spec("openvino") is not None
    if backend == "openvino" and not (has_openvino and device.type == "cpu"):
        raise NopaError("detector.backend openvino needs device cpu and `pip install openvino`")
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    if backend == "openvino" or (backend == "auto" and device.type == "cpu" and x86 and has_openvino):
        from nopa_ros.perception.openvino_runner import OpenVinoRunner

        return OpenVinoRunner(model, config.half_precision != "off", plain if backend == "auto" else None)
    return plain
