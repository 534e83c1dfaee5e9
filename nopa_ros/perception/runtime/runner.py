"""Plain torch, with a model's weights as they are."""

import numpy as np
import torch
from torch import Tensor, nn


class TorchRunner:
    def __init__(self, model: nn.Module, device: torch.device, half: bool) -> None:
        """With `half`, autocast runs in 16 bits what bears them. The outputs are float32."""
        self._model, self._device, self._half = model, device, half
        self._dtype = torch.float16 if device.type == "cuda" else torch.bfloat16
        self.description = f"{device} (torch, {str(self._dtype).removeprefix('torch.') if half else 'float32'})"

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(self._device.type, self._dtype, enabled=self._half, cache_enabled=False):
            return tuple(output.float() for output in self._model(*inputs))


@torch.inference_mode()
def on_arrays(model: nn.Module, batch: np.ndarray) -> tuple[np.ndarray, ...]:
    """On the CPU, in float32."""
    return tuple(output.numpy() for output in model(torch.from_numpy(batch)))
