"""The names under which results that depend only on a model are cached."""

import hashlib
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn

#: Raise this when a change to this package alters what is exported or remembered.
_LAYOUT = 1


@cache
def _software() -> list[object]:
    return [_LAYOUT, version("transformers"), version("torch")]


def cache_key(*parts: object) -> str:
    """Changes with the `parts`, and with the versions of transformers and torch."""
    return hashlib.sha256(repr([*parts, *_software()]).encode()).hexdigest()[:20]


def fingerprint(model: "nn.Module") -> str:
    """A key that changes with the weights and the architecture."""
    configs = [repr(module.config) for module in model.children() if hasattr(module, "config")]
    weights = hashlib.sha256()
    for tensor in model.state_dict().values():
        weights.update(tensor.cpu().contiguous().numpy().data)
    return cache_key(model, configs, weights.hexdigest())
