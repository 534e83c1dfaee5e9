"""What runs a network on arrays, on the CPU. It needs no torch once its export is cached."""

import importlib.util
from collections.abc import Callable

import numpy as np

from nopa_ros.perception.runtime.recipe import Recipe

#: Its outputs are float32, and valid until the next call.
ArrayRunner = Callable[[np.ndarray], tuple[np.ndarray, ...]]


def has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


def in_torch(recipe: Recipe) -> ArrayRunner:
    import torch

    model = recipe.build().eval()
    return torch.inference_mode()(lambda batch: tuple(output.numpy() for output in model(torch.from_numpy(batch))))
