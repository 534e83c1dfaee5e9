"""What Numba compiles into a loop, as text that is the same in every process and wherever the package is installed."""

import dis
import hashlib
import inspect
from collections.abc import Iterator
from enum import EnumMeta
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import types


def fingerprint(value: Any) -> str:
    """Of a function with all that it reads, of a constant, or of the type of an argument."""
    return hashlib.sha256(repr(_parts(value)).encode()).hexdigest()


def _parts(value: Any) -> object:
    match value:
        case _ if isinstance(function := inspect.unwrap(value), FunctionType):
            is_numpys = function.__module__.startswith("numpy")  # Numba compiles its own in place of these.
            return function.__name__ if is_numpys else _function(function)
        case CodeType():
            return value.co_code, value.co_names, value.co_varnames, _parts(value.co_consts)
        case types.BaseTuple():  # Its name leaves out the names of a named tuple's fields.
            return _parts(getattr(value, "instance_class", None)), _parts(value.types)
        case EnumMeta():
            return repr(value.__members__)
        case type():
            return repr(value), getattr(value, "_fields", ()), _parts(getattr(value, "_field_defaults", {}))
        case tuple():
            return _parts(type(value)), [_parts(item) for item in value]
        case frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return value.dtype, value.shape, value.tobytes()
        case ModuleType():
            return value.__name__
    return repr(value)


@cache
def _function(function: FunctionType) -> str:
    itself = function.__globals__.get(function.__name__)
    read = [value for value in _globals(function.__code__, function.__globals__) if value is not itself]
    read += [cell.cell_contents for cell in function.__closure__ or ()]
    return fingerprint((function.__module__, function.__qualname__, function.__code__, function.__defaults__, *read))


def _globals(code: CodeType, names: dict[str, Any]) -> Iterator[object]:
    """The global values that the code reads, as `name` or as `module.name`."""
    value = None
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            yield (value := names.get(step.argval))
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            yield (value := getattr(value, step.argval, None))
        elif isinstance(step.argval, CodeType):
            yield from _globals(step.argval, names)
        elif step.opname != "EXTENDED_ARG":
            value = None
