"""A network recorded as a CUDA graph for each input size, so that one call launches all of its kernels."""

import os
import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nopa_ros.perception.runtime.runner import Runner

#: cuDNN and cuBLAS choose their kernels and take their memory in the first runs, which a graph cannot record.
_WARM_UP_RUNS = 3
#: A process may record only one graph at a time, and the second look has a thread of its own.
_RECORDING = threading.Lock()


class _FillInPlaceOfUpload(TorchFunctionMode):
    """On CUDA, `tensor[1, 0] = 5` uploads the number and waits for it. RT-DETR fills its table of sizes that way."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__setitem__:
            tensor, index, value = args
            parts = index if isinstance(index, tuple) else (index,)
            if isinstance(value, int | float) and all(type(part) is int for part in parts):
                tensor[index].fill_(value)
                return None
        return func(*args, **(kwargs or {}))


def without_waits() -> TorchFunctionMode:
    """A context in which transformers' models do not wait for the GPU. Their checks of sizes stay off after it."""
    os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"
    return _FillInPlaceOfUpload()


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: tuple[Tensor, ...]  #: the memory that the graph reads
    outputs: tuple[Tensor, ...]  #: the memory that it writes


class CudaGraphRunner:
    """The network must neither wait for the GPU nor upload anything, once it has run at a size."""

    def __init__(self, run: Runner, device: torch.device) -> None:
        self._run, self._device = run, device
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self.description = f"{run.description.removesuffix(')')}, CUDA graphs)"

    def _record(self, inputs: tuple[Tensor, ...]) -> _Recording:
        inputs, graph, stream = tuple(tensor.clone() for tensor in inputs), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):
                self._run(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        # In the default mode, fusion's use of the GPU in another thread would spoil the recording.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"), without_waits():
            outputs = self._run(*inputs)
        return _Recording(graph, inputs, outputs)

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(tensor.shape for tensor in inputs)
        with torch.cuda.device(self._device):
            if shapes not in self._recordings:
                with _RECORDING:
                    self._recordings[shapes] = self._record(inputs)
            recording = self._recordings[shapes]
            for fixed, given in zip(recording.inputs, inputs, strict=True):
                fixed.copy_(given)
            recording.graph.replay()
        return recording.outputs
