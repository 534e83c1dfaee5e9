"""A network that is not yet loaded."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import nn


class Recipe(NamedTuple):
    build: Callable[[], "nn.Module"]  #: gives a module that returns a tuple of tensors
    #: Changes with the network. With a key, `build` is not called while an export is cached.
    key: str = ""
    #: Gives a typical input of a shape. Only a transformer that is known to bear 8 bits and float16 has one.
    sample: Callable[[tuple[int, ...]], np.ndarray] | None = None
    #: An input on which to trace one export for all shapes. Without it, each shape is exported on its own.
    any_shape: np.ndarray | None = None
