"""A network's weights on the GPU, in the form that is quickest to run and to load."""

import io
import logging
import warnings
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from nopa_ros.core.activity import activity
from nopa_ros.core.cache import cache_folder, cache_write, is_intact
from nopa_ros.core.errors import first_line
from nopa_ros.perception.runtime.cache import cache_key
from nopa_ros.perception.runtime.recipe import Recipe

log = logging.getLogger("nopa")

#: What transformers and timm call a convolution and the batch norm that takes its output. timm adds a number to both.
_NORM_OF = {"convolution": "normalization", "conv": "norm", "conv1": "bn1", "conv2": "bn2", "conv3": "bn3"}
_FROZEN_EPSILON = 1e-5  # transformers' frozen batch norms have it in their code.


def _is_batch_norm(module: nn.Module) -> bool:
    """Subclasses do not count, since timm's have an activation inside. Each DETR has a frozen kind of its own."""
    return type(module) is nn.BatchNorm2d or type(module).__name__.endswith("FrozenBatchNorm2d")


def fold_batch_norms(model: nn.Module) -> int:
    """Make each batch norm part of the convolution before it, and count them. A frozen one took seven kernels."""
    folded = 0
    for parent in list(model.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            follows = isinstance(parent, nn.Sequential) or _NORM_OF.get(conv_name) == norm_name
            if follows and type(conv) is nn.Conv2d and _is_batch_norm(norm):
                held, epsilon = norm.state_dict(), getattr(norm, "eps", _FROZEN_EPSILON)
                mean, variance, gain, offset = map(held.get, ("running_mean", "running_var", "weight", "bias"))
                assert mean is not None and variance is not None
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, epsilon, gain, offset
                )
                setattr(parent, norm_name, nn.Identity())
                folded += 1
    return folded


def on_gpu(model: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Changes `model` itself. Raises OverflowError, before any weight is rounded, if one is beyond `dtype`."""
    # Folding comes first, since the variances of a trained batch norm may lie far outside the range of float16.
    if fold_batch_norms(model.eval()):
        model.to(memory_format=torch.channels_last)  # Tensor cores convolve in it.
    weights = (weight for weight in model.state_dict().values() if weight.is_floating_point() and weight.numel())
    if any(weight.abs().max() > torch.finfo(dtype).max for weight in weights):
        raise OverflowError("a weight is too large")
    return model.to(device, dtype).requires_grad_(False)


def traced(recipe: Recipe, example: Tensor) -> nn.Module:
    """The network for batches like `example`, of any length, as TorchScript that is kept on disk.

    A later start then needs neither the checkpoint nor transformers, whose import takes longer than torch's.
    """
    path = cache_folder() / f"{cache_key(recipe.key, example.shape[1:], example.dtype, example.device)}.pt"
    # Each tensor is loaded where it was. `map_location` would also put the numbers in the code on the GPU, and each
    # size that is worked out from them would then be a fetch, which cannot be recorded.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Tracing warns of each size that it takes for a constant.
        if is_intact(path):
            return torch.jit.load(path)
        with activity("tracing a network for the GPU", kept_in=cache_folder()):
            model = on_gpu(recipe.build(), example.device, example.dtype)
            try:
                torch.jit.save(torch.jit.trace(model, example[:1].clone(), check_trace=False), saved := io.BytesIO())
                script = torch.jit.load(io.BytesIO(content := saved.getvalue()))
            except Exception as error:  # Torch does not promise TorchScript from Python 3.14 on.
                log.info("it cannot be traced (%s), so every start loads its checkpoint", first_line(error))
                return model
    cache_write(path, content)
    model.cpu()  # Tracing leaves it in reference cycles, where it would hold the GPU's memory.
    return script
