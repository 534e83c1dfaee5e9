"""OWL-ViT and OWLv2, which score each box against text embeddings, so that more names cost almost nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import DetectorConfig
from nopa_ros.core.device import one_thread
from nopa_ros.core.vocabulary import Term
from nopa_ros.perception.language.prompts import KeptEmbeddings, term_embeddings
from nopa_ros.perception.language.texts import TextEncoder
from nopa_ros.perception.runtime.backends import make_runner
from nopa_ros.perception.runtime.cache import cache_key
from nopa_ros.perception.runtime.preprocess import Preprocessor, Scaling, pixel_corners
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.recipe import Recipe
from nopa_ros.perception.runtime.towers import OwlImageTower, owl_text_tower

#: OWL-ViT's short side is cut to this share of its square. That saves a quarter of the time and finds as much.
_LEAST_SHORT_SIDE = 0.75


def name_scores(embeddings: Tensor, shift: Tensor, scale: Tensor, names: Tensor) -> Tensor:
    """(P, N) from 0 to 1, for the image tower's outputs and (N, E) unit embeddings of names."""
    return ((embeddings @ names.T + shift) * scale).sigmoid()


@one_thread()
def best_names(features: Sequence[Tensor], names: Tensor) -> tuple[Tensor, Tensor]:
    """For each box's embedding, shift and scale: (P,) its best score, and (P,) the index of that name."""
    embeddings, shift, scale = features
    scores, indices = name_scores(embeddings, shift, scale, names).max(1)
    return scores, indices


class Owl:
    def __init__(self, source: Pretrained, device: torch.device, config: DetectorConfig) -> None:
        self._source, self._device, self._pads = source, device, source.model_type == "owlv2"
        facts = source.remembered("images", self._facts)
        self._side, self._patch = facts["side"], facts["patch"]
        self._prepare = Preprocessor(Scaling(*facts["scaling"]), device, config)
        recipe = Recipe(lambda: OwlImageTower(self._model()), cache_key(source.key, "image"), self._prepare.sample)
        self._run = make_runner(recipe, device, config)
        self._phrases = KeptEmbeddings(TextEncoder(source, lambda: owl_text_tower(self._model()), config))
        self.description = self._run.description

    def _model(self) -> Any:
        return self._source.model("AutoModelForZeroShotObjectDetection")

    def _facts(self) -> dict[str, Any]:
        """This loads the weights once, so that a fault in them is reported before any work is done."""
        vision, processor = self._model().config.vision_config, self._source.part("AutoImageProcessor")
        return {"side": vision.image_size, "patch": vision.patch_size, "scaling": Scaling.of(processor)}

    def prompt(self, terms: Sequence[Term]) -> Tensor:
        return torch.from_numpy(term_embeddings(terms, self._phrases)).to(self._device)

    def _input_size(self, height: int, width: int) -> tuple[int, int]:
        shares = (max(side / max(height, width), _LEAST_SHORT_SIDE) for side in (height, width))
        rows, columns = (round(share * self._side / self._patch) for share in shares)
        return rows * self._patch, columns * self._patch

    def look(self, rgb: np.ndarray) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The image tower's outputs, with the boxes as corners in the pixels of `rgb`."""
        if self._pads:  # OWLv2 learnt from images that were padded to a square, and OWL-ViT's processor stretches them.
            side = max(rgb.shape[:2])
            rgb = np.pad(rgb, [(0, side - rgb.shape[0]), (0, side - rgb.shape[1]), (0, 0)])
        height, width = rgb.shape[:2]
        boxes, embeddings, shift, scale = self._run(self._prepare(rgb, self._input_size(height, width)))
        return pixel_corners(boxes, height, width), embeddings, shift, scale
