"""What runs a network on arrays, on the CPU. It needs no torch once its export is cached."""

import importlib.util
from collections.abc import Callable
from functools import partial

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.perception.runtime.recipe import Recipe

#: Its outputs are float32, and valid until the next call.
ArrayRunner = Callable[[np.ndarray], tuple[np.ndarray, ...]]


def has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


def make_array_runner(recipe: Recipe, config: DetectorConfig) -> ArrayRunner:
    """On the CPU, whatever the device."""
    if config.backend != "torch" and has_openvino():
        from nopa_ros.perception.runtime.openvino_runner import OpenVinoRunner

        return OpenVinoRunner(recipe, config)
    from nopa_ros.perception.runtime.runner import on_arrays

    return partial(on_arrays, recipe.build())
