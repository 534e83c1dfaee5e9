"""A stand-in for CUDA that computes on the CPU. It refuses what CUDA refuses, and counts what crosses to the host.

Its graphs are real recordings: a replay runs the recorded operations on the recorded memory, and none of the Python.
"""

import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from nopa_ros.core.device import gpu_fault

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
#: CUDA lets these take a single number from the host.
_TAKE_SCALARS = {"add", "sub", "mul", "div", "pow", "eq", "ne", "lt", "le", "gt", "ge", "where", "fill", "masked_fill"}
#: These upload their later arguments, if those are on the host.
_UPLOAD = {"index", "index_put", "copy"}
#: The host must learn the values, or the size, of their result.
_WAIT = {"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose", "nonzero", "masked_select", "_unique2"}
#: Tensor cores sum float16 in float32. A CPU is far quicker at that, too.
_SUM_IN_FLOAT32 = {"linear", "conv2d", "_convolution", "scaled_dot_product_attention"}
_FROM_DATA = {"tensor", "as_tensor", "new_tensor"}


def _tensors(tree):
    if isinstance(tree, dict | list | tuple):
        return [tensor for part in (tree.values() if isinstance(tree, dict) else tree) for tensor in _tensors(part)]
    return [tree] if isinstance(tree, Tensor) else []


@contextmanager
def _unseen():
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _put(tree, there):
    for tensor in _tensors(tree):
        tensor.untyped_storage().on_gpu = there
    return tree


def _named_device(value):
    if isinstance(value, torch.device | str) and str(value).partition(":")[0] in ("cpu", "cuda"):
        return torch.device(value)
    return None


def _in_float32(func, *args, **kwargs):
    return func(*(value.float() if isinstance(value, Tensor) else value for value in args), **kwargs).half()


class _Moves(TorchFunctionMode):
    """The calls that name a device."""

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_function__(self, func, _types, args=(), kwargs=None):
        kwargs, name, gpu = dict(kwargs or {}), func.__name__, self._gpu
        source = args[0] if args and isinstance(args[0], Tensor) else None
        there = source is not None and on_gpu(source)
        if func == Tensor.device.__get__:
            return CUDA if there else func(*args)
        if name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        assert not (there and name in ("numpy", "__array__")), "a tensor on the GPU was read as an array"
        if there and name == "tolist":
            gpu.wait("fetches")
        if there and name == "__setitem__" and not isinstance(args[2], Tensor) and not source[args[1]].ndim:
            gpu.wait("uploads")
        target = CPU if name == "cpu" else next(filter(None, map(_named_device, (*args, *kwargs.values()))), None)
        if name == "new_tensor" and there:
            target = CUDA
        pinned = kwargs.pop("pin_memory", False)
        args = [CPU if _named_device(value) else value for value in args]
        kwargs = {key: CPU if _named_device(value) else value for key, value in kwargs.items()}
        result = func(*args, **kwargs)
        if pinned:
            result.untyped_storage().pinned = True
        if target is None:
            return result
        goes_there = target.type == "cuda"
        if name in ("to", "cpu") and there != goes_there:
            if kwargs.get("non_blocking") and getattr(source.untyped_storage(), "pinned", False):
                gpu.count("pinned uploads", f"pinned uploads of {source.dtype}")
            else:
                gpu.wait("uploads" if goes_there else "fetches")
            result = result.clone()
        elif name in _FROM_DATA and goes_there:
            gpu.wait("uploads")
        return _put(result, goes_there)


class _Kernels(TorchDispatchMode):
    """The operations themselves, those of TorchScript included."""

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_dispatch__(self, func, _types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self._launch(func, args, kwargs or {})

    def _launch(self, func, args, kwargs):
        name, gpu = func.overloadpacket.__name__.rstrip("_"), self._gpu
        given = _tensors((args, kwargs))
        on_host = [tensor for tensor in given if not on_gpu(tensor)]
        uses_gpu = len(on_host) < len(given)
        if uses_gpu and name != "_has_compatible_shallow_copy_type":
            masks = name.startswith("index") and any(index.dtype == torch.bool for index in _tensors(args[1]))
            if name in _WAIT or (masks and name == "index") or (name == "where" and len(args) == 1):
                gpu.wait("waits")
            elif on_host and name in _UPLOAD and on_gpu(args[0]):
                gpu.wait("uploads")
            else:
                assert all(name in _TAKE_SCALARS and not tensor.ndim for tensor in on_host), f"{name} mixes devices"
            gpu.count("launches", *(["launches on the default stream"] if gpu.thread.stream is None else []))
            gpu.operations += 1
            gpu.dtypes.setdefault(name, set()).add(given[0].dtype)
            if name in _SUM_IN_FLOAT32 and all(tensor.dtype == torch.float16 for tensor in given):
                func = partial(_in_float32, func)
        result = func(*args, **kwargs)
        if uses_gpu and gpu.thread.recording:
            gpu.thread.recording.steps.append((func, args, kwargs, result))
        return _put(result, True) if uses_gpu else result


class _Graph:
    """As in torch, the graphs of a stream share cuBLAS's workspace, which is freed with any one of them."""

    def __init__(self, gpu):
        self._gpu, self.steps, self.is_spoilt, self._stream = gpu, [], False, None

    def __del__(self):
        self.reset()

    def capture_begin(self, pool=None, capture_error_mode="global"):
        assert self._gpu.thread.stream is not None, "CUDA graphs must be captured on a non-default stream"
        assert capture_error_mode == "thread_local" and not self._gpu.thread.recording
        self.pool, self._gpu.thread.recording, self._gpu.random_numbers_work = pool or object(), self, False
        self._gpu.open_pools.add(self.pool)

    def capture_end(self):
        self._gpu.thread.recording = None
        if self.is_spoilt:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        self._gpu.open_pools.remove(self.pool)
        self._gpu.random_numbers_work = True
        self._gpu.graphs.add(self)
        self._stream, self._workspace = self._gpu.thread.stream, self._gpu.thread.stream.workspace
        self._forget()

    def _new_results(self):
        """Each step, and whether it made new tensors. The others are views, or work in place."""
        for func, args, kwargs, result in self.steps:
            read = {tensor.untyped_storage().data_ptr() for tensor in _tensors((args, kwargs))}
            yield func, args, kwargs, result, all(t.untyped_storage().data_ptr() not in read for t in _tensors(result))

    def _forget(self):
        """A recording computes nothing, and another graph of the pool may use the same memory."""
        with _unseen():
            for *_, result, is_new in self._new_results():
                for tensor in _tensors(result):
                    if is_new and tensor.is_floating_point():
                        tensor.fill_(torch.nan)

    def replay(self):
        assert self._workspace is self._stream.workspace, "CUDA error: an illegal memory access was encountered"
        self._gpu.count("replays")
        for other in self._gpu.graphs:
            if other.pool is self.pool:
                other._forget()
        with _unseen():
            for func, args, kwargs, result, is_new in self._new_results():
                again = func(*args, **kwargs)
                for fixed, fresh in zip(_tensors(result), _tensors(again), strict=True) if is_new else ():
                    fixed.copy_(fresh)

    def reset(self):
        if self._stream:
            self._stream.workspace = object()
        self.steps, self._stream = [], None


class _ThreadState(threading.local):
    stream = recording = None


class PretendGpu(ExitStack):
    """In its context, `cuda` is a device. `counts` has the traffic, and `dtypes` what each operation was given."""

    def __enter__(self):
        super().__enter__()
        for module in ("torch._dynamo", "transformers.masking_utils"):  # Their imports read what is replaced below.
            import_module(module)
        self.operations, self.counts, self.dtypes = 0, Counter(), {}
        self.thread = _ThreadState()
        self.card = SimpleNamespace(is_integrated=True, total_memory=8 * 2**30)  # such as a Jetson's
        self.graphs, self.open_pools, self.random_numbers_work = WeakSet(), set(), True
        stand_ins = {
            "device_count": lambda: 1,
            "get_device_properties": lambda _: self.card,
            "Stream": lambda device: SimpleNamespace(device=CUDA, workspace=object()),
            "stream": self._on_stream,
            "current_stream": lambda *_: self.thread.stream,
            "is_current_stream_capturing": lambda: self.thread.recording is not None,
            "graph_pool_handle": object,
            "CUDAGraph": lambda: _Graph(self),
            "graph": self._record,
        }
        self._load_script = torch.jit.load
        self.enter_context(patch.multiple(torch.cuda, **stand_ins))
        unseen = {name: _unseen()(getattr(torch.jit, name)) for name in ("trace", "save")}  # Modes upset these.
        self.enter_context(patch.multiple(torch.jit, load=self._load_there, **unseen))
        self.enter_context(patch("torch._C._cuda_endAllocateToPool", self._end_pool, create=True))
        self.callback(gpu_fault.cache_clear)
        run_thread = threading.Thread.run

        def run_with_gpu(thread):
            with _Moves(self), _Kernels(self):
                run_thread(thread)

        self.enter_context(patch.object(threading.Thread, "run", run_with_gpu))
        self.enter_context(_Moves(self))
        self.enter_context(_Kernels(self))
        return self

    def count(self, *kinds):
        self.counts.update(kinds)

    def wait(self, kind):
        if self.thread.recording:
            self.thread.recording.is_spoilt = True
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({kind})")
        self.count(kind)

    @contextmanager
    def _on_stream(self, stream):
        before, self.thread.stream = self.thread.stream, stream
        try:
            yield
        finally:
            self.thread.stream = before

    @contextmanager
    def _record(self, graph, pool, stream, capture_error_mode):
        assert stream is self.thread.stream
        graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        finally:
            graph.capture_end()

    def _end_pool(self, _device, pool):
        if pool not in self.open_pools:
            raise RuntimeError("endAllocatePool: not currently recording to mempool_id")
        self.open_pools.remove(pool)

    def _load_there(self, file, map_location=None):
        """The weights were saved from the GPU. `map_location` moves the constants in the code too, such as sizes."""
        with _unseen():
            module = self._load_script(file)
            code = module.inlined_graph  # Its nodes do not keep it alive.
            nodes = [
                node for node in code.findAllNodes("prim::Constant") if node.output().type().kind() == "TensorType"
            ]
            constants = [node.t("value") for node in nodes]
        _put([*module.parameters(), *module.buffers(), *(constants if map_location else ())], True)
        return module
