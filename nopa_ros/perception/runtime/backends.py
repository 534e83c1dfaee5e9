"""What runs a network on arrays, on the CPU. It needs no torch once its export is cached."""

import importlib.util
from typing import Protocol

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.perception.runtime.recipe import Recipe


class ArrayRunner(Protocol):
    description: str

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """float32 outputs, valid until the next call."""


def has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


def make_array_runner(recipe: Recipe, config: DetectorConfig) -> ArrayRunner:
    """On the CPU, whatever the device."""
    if config.backend != "torch" and has_openvino():
        from nopa_ros.perception.runtime.openvino_runner import OpenVinoRunner

        return OpenVinoRunner(recipe, config.half_precision != "off", may_use_torch=config.backend != "openvino")
    from nopa_ros.perception.runtime.runner import OnArrays

    return OnArrays(recipe.build())
