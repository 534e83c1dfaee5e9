"""The image side of SigLIP, which gives crops embeddings that can be compared with those of texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from nopa_ros.config import DEFAULT_EMBEDDER, Config
from nopa_ros.core.device import pick_device
from nopa_ros.perception.language.captions import Captions
from nopa_ros.perception.runtime.cache import cache_key
from nopa_ros.perception.runtime.network import Network
from nopa_ros.perception.runtime.preprocess import Preprocessor, Scaling
from nopa_ros.perception.runtime.recipe import Recipe
from nopa_ros.perception.runtime.towers import PooledEmbedding

_CONTEXT = 0.25
#: On an H100, SigLIP takes 0.96 ms for one crop, 0.18 ms for each of 16, and little less in longer batches.
_GPU_BATCHES = (1, 4, 16)


def with_context(boxes: Sequence[float] | np.ndarray, context: float = _CONTEXT) -> np.ndarray:
    """(..., 4) boxes about the same centres, whose sides are longer by the share `context`."""
    start, end = np.split(np.asarray(boxes), 2, axis=-1)
    margin = (end - start) * context / 2
    return np.concatenate([start - margin, end + margin], axis=-1)


def crop(rgb: np.ndarray, box: Sequence[float] | np.ndarray, context: float = _CONTEXT) -> np.ndarray:
    """The pixels in a box whose sides are longer by the share `context`, as far as the image goes. Never empty."""
    corners, size = with_context(box, context).reshape(2, 2), np.array(rgb.shape[1::-1])
    start = np.floor(corners[0]).clip(0, size - 1).astype(int)
    end = np.ceil(corners[1]).clip(start + 1, size).astype(int)
    return rgb[start[1] : end[1], start[0] : end[0]]


class Embedder:
    def __init__(self, config: Config, name: str = DEFAULT_EMBEDDER) -> None:
        self.captions = Captions(config.detector, name)
        self._source = self.captions.source
        facts = self._source.remembered("images", self._facts)
        self._side, prepare = facts["side"], Preprocessor(Scaling(*facts["scaling"]), pick_device(config.device))
        recipe = Recipe(self._tower, cache_key(self._source.key, "image"), prepare.sample)
        self._network = Network(recipe, prepare, config.detector, _GPU_BATCHES)
        self.batch_size = self._network.batch_size  #: how many crops it gains from taking at once

    def _facts(self) -> dict[str, Any]:
        side = self._source.part("AutoConfig").vision_config.image_size
        return {"side": side, "scaling": Scaling.of(self._source.part("AutoImageProcessor"))}

    def _tower(self) -> nn.Module:
        return PooledEmbedding(self._source.model("SiglipModel").vision_model)

    def embed_images(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """(N, dimensions) unit vectors for uint8 RGB images of any sizes."""
        embeddings, step = np.empty((len(crops), self.captions.dimensions), np.float32), self.batch_size
        for start in range(0, len(crops), step):
            embeddings[start : start + step] = self._network(crops[start : start + step], (self._side, self._side))
        return embeddings
