"""Parts of the benchmark in processes of their own, since some errors of CUDA spoil all later work in a process."""

import atexit
import os
import shutil
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from nopa_ros.core.errors import first_line

FAILED = "FAILED: "
_SCRATCH = "NOPA_BENCH_SCRATCH"


def scratch_folder() -> Path:
    """It lasts as long as the first process, so that all parts share the random models and their exports."""
    if _SCRATCH not in os.environ:
        os.environ[_SCRATCH] = tempfile.mkdtemp(prefix="nopa-bench-")
        atexit.register(shutil.rmtree, os.environ[_SCRATCH], ignore_errors=True)
    return Path(os.environ[_SCRATCH])


def apart(measure: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """The rows that `measure` gives. If it raises or crashes, one row says so."""
    scratch_folder()
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return process.submit(measure, *arguments).result()
        except Exception as error:
            traceback.print_exception(error)
            return {"error": f"{FAILED}{type(error).__name__}: {first_line(error)}"}


def verdict(passes: bool, finding: str) -> dict[str, Any]:
    """The row of a check."""
    return {"check": ("ok: " if passes else FAILED) + finding}
