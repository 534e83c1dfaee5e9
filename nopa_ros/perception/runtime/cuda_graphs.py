"""Work on tensors, recorded as a CUDA graph for each input size, so that one call launches all of its kernels."""

import gc
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nopa_ros.core.errors import first_line

log = logging.getLogger("nopa")

#: cuDNN, cuBLAS and torch.compile choose their kernels and take their memory in the first runs, which a graph cannot
#: record.
_WARM_UP_RUNS = 2
#: A few cameras need far fewer. The limit is for pictures of ever new sizes, and for settings that keep changing.
_MAX_RECORDINGS = 64
#: While one thread records, no other may record, and some versions of torch also refuse to replay.
_TURN = threading.Lock()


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


@contextmanager
def _no_collection() -> Iterator[None]:
    """The garbage collector might free an old graph, and CUDA would then spoil the one that is being recorded."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]  #: the memory that the graph reads
    outputs: Any  #: the memory that it writes


class CudaGraphs:
    """Call it in inference mode, on a stream that is its own.

    The recordings of one piece of work share their memory, so each call overwrites that work's earlier outputs.
    """

    def __init__(self, is_compiled: bool = False) -> None:
        """torch.compile makes fills of its own, and would compile again under a mode that its first run lacked."""
        os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"  # Those checks of sizes wait for the GPU.
        self._fills = nullcontext if is_compiled else _FillInPlaceOfUpload
        self._pools = defaultdict[Hashable, Any](torch.cuda.graph_pool_handle)  # by the piece of work
        self._recordings: dict[Hashable, _Recording] = {}
        self.has_failed = False  #: after a failure, all work runs plain

    def __call__(self, work: Callable[..., Any], *inputs: Any) -> Any:
        """`work(*inputs)`. Inputs that are no tensors are constants of the recording, and each value has its own."""
        key = work, *((given.shape, given.dtype) if isinstance(given, Tensor) else given for given in inputs)
        if key not in self._recordings and not self.has_failed:
            self._record(key, work, inputs)
        if (recording := self._recordings.get(key)) is None:
            return work(*inputs)
        for fixed, given in zip(recording.inputs, inputs, strict=True):
            if isinstance(fixed, Tensor):
                fixed.copy_(given)
        with _TURN:
            recording.graph.replay()
        return recording.outputs

    def forget(self) -> None:
        """Recordings go all together. They share cuBLAS's workspace, which torch frees with any one of them."""
        with _TURN:
            self._recordings.clear()
            self._pools.clear()

    def _record(self, key: Hashable, work: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        if len(self._recordings) == _MAX_RECORDINGS:
            self.forget()
        fixed = [given.clone() if isinstance(given, Tensor) else given for given in inputs]
        for _ in range(_WARM_UP_RUNS):
            work(*fixed)
        graph, pool, stream = torch.cuda.CUDAGraph(), self._pools[work], torch.cuda.current_stream()
        with _TURN, _no_collection():
            try:
                # In the default error mode, fusion's use of the GPU in another thread would spoil the recording.
                with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"), self._fills():
                    outputs = work(*fixed)
                self._recordings[key] = _Recording(graph, fixed, outputs)
            except Exception as error:  # It has just run plain, so whatever fails now is the recording's fault.
                reason = first_line(error.__context__ or error)
                log.warning("a network cannot be recorded as a CUDA graph (%s); it runs plain, which is slower", reason)
                self.has_failed = True
                _clean_up(graph, pool, stream.device)
        if self.has_failed:
            self.forget()


def _clean_up(spoilt: torch.cuda.CUDAGraph, pool: Any, device: torch.device) -> None:
    """When CUDA has spoilt a recording, torch's allocator and its random numbers still wait for that to end."""
    spoilt.reset()
    with suppress(RuntimeError, AttributeError):  # From torch 2.14 on, `reset` has done it.
        torch._C._cuda_endAllocateToPool(device.index, pool)
    harmless, mark = torch.cuda.CUDAGraph(), torch.zeros(1, device=device)
    harmless.capture_begin(capture_error_mode="thread_local")
    mark.zero_()
    harmless.capture_end()
