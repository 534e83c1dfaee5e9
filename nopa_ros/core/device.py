"""The torch device that a `device` setting names."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from nopa_ros.core.errors import NopaError, first_line

log = logging.getLogger("nopa")


@cache
def gpu_fault(index: int = 0) -> str:
    """Why a GPU that torch lists cannot be used, or nothing. Torch also lists those that it has no kernels for."""
    try:
        # A fill runs one of torch's own kernels, and a product one of cuBLAS's. `item` waits for both.
        ones = torch.ones(2, 2, device=f"cuda:{index}")
        (ones @ ones).sum().item()
    except RuntimeError as error:
        reason = first_line(error)
        if "no kernel image" not in reason and "ARCH_MISMATCH" not in reason:
            return f"cuda:{index} cannot run an operation ({reason})"
        major, minor = torch.cuda.get_device_capability(index)
        return (
            f"{torch.cuda.get_device_name(index)} (sm_{major}{minor}) is too old or too new for torch "
            f"{torch.__version__}, which is built for {', '.join(torch.cuda.get_arch_list())}; "
            "install a build of torch that supports it"
        )
    return ""


@cache
def _best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if fault := gpu_fault():
        log.warning("using the CPU: %s", fault)
        return torch.device("cpu")
    return torch.device("cuda")


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return _best_device()
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise NopaError(
                f"device is {name}, but torch {torch.__version__} sees {torch.cuda.device_count()} CUDA device(s); "
                "use cpu or auto, or run `nopa doctor`"
            )
        if fault := gpu_fault(device.index or 0):
            raise NopaError(f"device is {name}, but {fault}. With cpu or auto, everything runs on the CPU")
    return device


@contextmanager
def one_thread() -> Iterator[None]:
    """For operations that are too small to share. On a busy machine, torch's threads would wait long for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
