"""Loops over single particles, compiled by Numba and kept on disk, so that only the first start waits for them."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import register_jitable

from nopa_ros.core.cache import cache_folder, cache_read, cache_write
from nopa_ros.fusion.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., object])

# Nothing calls the loops from C, and a wrapper for that would be a second copy of each to optimise.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_may_compile = ContextVar("may_compile", default=True)


class NotCompiled(Exception):
    pass


@contextmanager
def without_compiling() -> Iterator[None]:
    """Meanwhile, a loop that is not in the cache raises NotCompiled."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


def loops_folder() -> Path:
    """Beside the code, as with Python's own cache, or in the user's folder if the install cannot be written."""
    beside = Path(__file__).parent / "__pycache__"
    writable = os.access(beside if beside.exists() else beside.parent, os.W_OK)
    return Path(numba.config.CACHE_DIR or (beside if writable else cache_folder())) / "loops"


class _Cache(NullCache):
    """One checked file for each loop and signature, named after all that is compiled into it.

    Numba's own cache misses changes to what a loop reads from other files, and runs damaged code unchecked.
    """

    def __init__(self, function: Callable[..., object], options: dict[str, object]) -> None:
        self._function, self._options = function, options

    def _path(self, signature: object, context: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        compiler = context.codegen().magic_tuple(), self._options, numba.config.OPT, numba.config.BOUNDSCHECK
        key = fingerprint((self._function, signature, versions, compiler))
        return loops_folder() / f"{self._function.__name__}-{key[:32]}"

    def load_overload(self, signature: object, context: Any) -> CompileResult | None:
        if (content := cache_read(self._path(signature, context))) is None:
            if not _may_compile.get():
                raise NotCompiled
            return None
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: object, result: CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            cache_write(self._path(signature, result.target_context), dumps(result._reduce()))


def compiled(function: Function, nogil: bool = False) -> Function:
    """A loop that Python calls."""
    options: dict[str, Any] = _OPTIONS | {"nogil": nogil}
    loop = numba.njit(function, **options)
    loop._cache = _Cache(function, options)
    return cast(Function, loop)


def in_background(function: Function) -> Function:
    """A long loop, beside which other threads go on."""
    return compiled(function, nogil=True)


def inlined(function: Function) -> Function:
    """A part of a compiled loop. As a call, it would count references to its arrays for every particle."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def per_point(function: Function) -> Function:
    """A part that neither makes nor returns an array. It counts no references, which would stall reads of depth."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function))
