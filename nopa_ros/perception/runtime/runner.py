"""What runs a network on tensors, and the plain way to do it."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from nopa_ros.perception.runtime.backends import ArrayRunner


class Runner(Protocol):
    description: str

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """float32 outputs, valid until the next call."""


class TorchRunner:
    def __init__(self, model: nn.Module, device: torch.device, half: bool) -> None:
        self._model, self._device, self._half = model, device, half
        self._dtype = torch.float16 if device.type == "cuda" else torch.bfloat16
        self.description = f"{device} (torch, {str(self._dtype).removeprefix('torch.') if half else 'float32'})"

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(self._device.type, self._dtype, enabled=self._half, cache_enabled=False):
            return tuple(output.float() for output in self._model(*inputs))


class OnTensors:
    """A runner of arrays as one of tensors."""

    def __init__(self, run: "ArrayRunner") -> None:
        self._run, self.description = run, run.description

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, self._run(*(tensor.numpy() for tensor in inputs))))


class OnArrays:
    """Plain torch on the CPU, as a runner of arrays."""

    def __init__(self, model: nn.Module) -> None:
        self._run = TorchRunner(model, torch.device("cpu"), half=False)
        self.description = self._run.description

    @torch.inference_mode()
    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(output.numpy() for output in self._run(*map(torch.from_numpy, inputs)))
