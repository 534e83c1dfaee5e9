"""A network that takes images, run in the fastest way that the device and the settings allow."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import DetectorConfig
from nopa_ros.core.device import one_thread
from nopa_ros.core.errors import NopaError, first_line
from nopa_ros.perception.runtime.backends import has_openvino
from nopa_ros.perception.runtime.cuda_graphs import CudaGraphs
from nopa_ros.perception.runtime.gpu_weights import on_gpu, traced
from nopa_ros.perception.runtime.preprocess import Preprocessor
from nopa_ros.perception.runtime.recipe import Recipe

log = logging.getLogger("nopa")

#: transformers changes torch's global state while it loads a model, and the second look has a thread of its own.
_LOADING = threading.Lock()


def to_host(tensor: Tensor) -> np.ndarray:
    """One fetch. The array is the caller's own, which the network's next run does not overwrite."""
    return tensor.to("cpu", copy=True).numpy()


class Network:
    """In torch, the weights are loaded by the first call. Any thread may call it."""

    def __init__(self, recipe: Recipe, prepare: Preprocessor, config: DetectorConfig, batches: Sequence[int]) -> None:
        """A GPU takes only `batches` of these few lengths, since each is recorded. A CPU gains nothing from any."""
        self._recipe, self._prepare, self._backend, self._lock = recipe, prepare, config.backend, threading.Lock()
        self.device = device = prepare.device
        self._on_cuda = device.type == "cuda"
        self._batches = batches if self._on_cuda else (1,)
        self.batch_size = self._batches[-1]
        self._openvino = None
        if config.backend in ("auto", "openvino") and device.type == "cpu" and has_openvino():
            from nopa_ros.perception.runtime.openvino_runner import OpenVinoRunner

            self._openvino = OpenVinoRunner(recipe, config)
        elif config.backend == "openvino":
            raise NopaError("detector.backend openvino needs device cpu and `pip install openvino`")
        elif config.backend == "cuda_graphs" and not self._on_cuda:
            raise NopaError(f"detector.backend cuda_graphs needs a CUDA device, and the device is {device}")
        # On the default stream, each of fusion's fetches would wait for a whole batch of the network's.
        self._stream = torch.cuda.Stream(device) if self._on_cuda else None
        self._graphs = CudaGraphs(config.backend == "compile") if self._on_cuda and config.backend != "torch" else None
        if self._on_cuda:
            self._dtype = torch.float32 if config.half_precision == "off" else torch.float16
        else:
            self._dtype = torch.bfloat16 if config.half_precision == "on" else torch.float32
        self._model: Callable[[Tensor], tuple[Tensor, ...]] | None = None

    @property
    def description(self) -> str:
        if self._openvino:
            return self._openvino.description
        ways = ["torch", str(self._dtype).removeprefix("torch.")]
        if self._backend == "compile":
            ways.append("compiled")
        if self._graphs and not self._graphs.has_failed:
            ways.append("CUDA graphs")
        return f"{self.device} ({', '.join(ways)})"

    def _load(self, pixels: Tensor) -> Callable[[Tensor], tuple[Tensor, ...]]:
        model: Any
        if not self._on_cuda:
            model = self._recipe.build().eval()
        elif self._recipe.key and self._backend in ("auto", "cuda_graphs"):
            model = traced(self._recipe, pixels)
        else:
            model = on_gpu(self._recipe.build(), self.device, self._dtype)
        # torch.compile's own CUDA graphs would overwrite any tensor that a model keeps from one run to the next.
        return torch.compile(model, dynamic=False) if self._backend == "compile" else model

    def _forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        assert self._model is not None
        autocast = torch.autocast("cpu", enabled=self._dtype == torch.bfloat16, cache_enabled=False)
        with (
            autocast,
            torch.jit.optimized_execution(False),
        ):  # Else TorchScript compiles kernels for seconds, at a later run.
            return tuple(output.float() for output in self._model(pixels))

    def _outputs(self, pixels: Tensor) -> tuple[Tensor, ...]:
        if self._openvino:
            return tuple(map(torch.from_numpy, self._openvino(pixels.numpy())))
        if self._on_cuda:
            pixels = pixels.to(self._dtype)
        if self._model is None:
            with _LOADING, torch.inference_mode(False), torch.no_grad():
                self._model = self._load(pixels)
        return self._graphs(self._forward, pixels) if self._graphs else self._forward(pixels)

    def fetch(self, step: Callable[..., Tensor], *inputs: Any) -> np.ndarray:
        """For `finish` to call: `step(*inputs)`, in one fetch. It is recorded too, so its shapes must be fixed."""
        with one_thread():
            return to_host(self._graphs(step, *inputs) if self._graphs else step(*inputs))

    @torch.inference_mode()
    def __call__(
        self, images: Sequence[np.ndarray], size: tuple[int, int], finish: Callable[..., np.ndarray] = to_host
    ) -> np.ndarray:
        """A row for each of up to `batch_size` RGB images, which the network sees at the height and width `size`.

        `finish` takes the network's outputs, which are float32 and on the device, and brings those rows to the host.
        """
        filling = [images[-1]] * min(length - len(images) for length in self._batches if length >= len(images))
        with self._lock, torch.cuda.stream(self._stream) if self._stream else nullcontext():
            pixels = self._prepare([*images, *filling], size)
            if self._dtype == torch.float16:
                try:
                    if np.isfinite(rows := finish(*self._outputs(pixels))).all():
                        return rows[: len(images)]
                    raise OverflowError("its outputs are not finite")
                except (OverflowError, RuntimeError) as error:
                    if isinstance(error, RuntimeError) and "Half" not in str(error):  # Half is torch's word for it.
                        raise
                    log.warning("a network does not bear float16 (%s); it runs in float32", first_line(error))
                self._dtype, self._model = torch.float32, None
                if self._graphs:
                    self._graphs.forget()
            return finish(*self._outputs(pixels))[: len(images)]
