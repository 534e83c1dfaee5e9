"""OWL-ViT and OWLv2, which score each box against text embeddings, so that more names cost almost nothing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import DetectorConfig
from nopa_ros.core.vocabulary import Term, default_vocabulary
from nopa_ros.perception.detectors.suppression import VERDICT_COLUMNS, settled, verdicts
from nopa_ros.perception.language.prompts import KeptEmbeddings, term_embeddings
from nopa_ros.perception.language.texts import TextEncoder
from nopa_ros.perception.runtime.cache import cache_key
from nopa_ros.perception.runtime.network import Network
from nopa_ros.perception.runtime.preprocess import Preprocessor, Scaling, pixel_corners
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.recipe import Recipe
from nopa_ros.perception.runtime.towers import OwlImageTower, owl_text_tower

#: OWL-ViT's short side is cut to this share of its square. That saves a quarter of the time and finds as much.
_LEAST_SHORT_SIDE = 0.75
#: On an H100, OWL-ViT takes 1.06 ms for one image, and 0.38 ms for each of eight.
_GPU_BATCHES = (1, 2, 4, 8)
#: OWL-ViT gives half a face, or a person 50 pixels tall, a little more than this. So does a tenth of all furniture.
_FAINT_PERSON_SCORE = 0.03
_BODY_PARTS = (Term("face", "face"), Term("hand", "hand"))


def people_in(table: np.ndarray) -> np.ndarray:
    """(N, 4) the boxes in an image's table that look even faintly like a person, whatever else they are."""
    return table[table[:, -1] >= _FAINT_PERSON_SCORE, VERDICT_COLUMNS:-1]


class Owl:
    def __init__(self, source: Pretrained, device: torch.device, config: DetectorConfig) -> None:
        self._source, self._config, self._pads = source, config, source.model_type == "owlv2"
        facts = source.remembered("images", self._facts)
        self._side, self._patch = facts["side"], facts["patch"]
        self._prepare = Preprocessor(Scaling(*facts["scaling"]), device)
        self._networks: dict[tuple[int, int], Network] = {}
        self._latest = self._network(self._input_size(*self._canvas(480, 640)))
        self.batch_size = self._latest.batch_size
        self._phrases = KeptEmbeddings(TextEncoder(source, lambda: owl_text_tower(self._model()), config))
        self._people = self.prompt([default_vocabulary().term("person"), *_BODY_PARTS])

    @property
    def description(self) -> str:
        return self._latest.description

    def _model(self) -> Any:
        return self._source.model("AutoModelForZeroShotObjectDetection")

    def _facts(self) -> dict[str, Any]:
        """This loads the weights once, so that a fault in them is reported before any work is done."""
        vision, processor = self._model().config.vision_config, self._source.part("AutoImageProcessor")
        return {"side": vision.image_size, "patch": vision.patch_size, "scaling": Scaling.of(processor)}

    def prompt(self, terms: Sequence[Term]) -> Tensor:
        return torch.from_numpy(term_embeddings(terms, self._phrases)).to(self._prepare.device)

    def _canvas(self, height: int, width: int) -> tuple[int, int]:
        """OWLv2 learnt from images that were padded to a square, and OWL-ViT's processor stretches them."""
        return (max(height, width),) * 2 if self._pads else (height, width)

    def _input_size(self, height: int, width: int) -> tuple[int, int]:
        shares = (max(side / max(height, width), _LEAST_SHORT_SIDE) for side in (height, width))
        rows, columns = (round(share * self._side / self._patch) for share in shares)
        return rows * self._patch, columns * self._patch

    def _network(self, size: tuple[int, int]) -> Network:
        """All landscape images that are at least as wide as 4:3 share one."""
        if size not in self._networks:
            key = cache_key(self._source.key, "image", size)
            recipe = Recipe(lambda: OwlImageTower(self._model(), size), key, self._prepare.sample)
            self._networks[size] = Network(recipe, self._prepare, self._config, _GPU_BATCHES)
        return self._networks[size]

    def _table(
        self,
        boxes: Tensor,
        embeddings: Tensor,
        shift_and_scale: Tensor,
        prompt: Tensor,
        kinds: Tensor,
        size: tuple[int, int],
        min_score: float,
        candidates: int,
    ) -> Tensor:
        """The verdicts, and beside them every box with its score as a person. OWL scores each name apart."""
        shift, scale = shift_and_scale.chunk(2, -1)
        (scores, names), (person_scores, _) = (
            ((embeddings @ texts.T + shift) * scale).sigmoid().max(-1) for texts in (prompt, self._people)
        )
        corners = pixel_corners(boxes, *self._canvas(*size))
        table = verdicts(corners, scores, names, kinds, size, min_score, candidates)
        return torch.cat([table, corners, person_scores[..., None]], -1)

    def find(self, images: Sequence[np.ndarray], prompt: Tensor, kinds: Tensor, min_score: float) -> np.ndarray:
        size = height, width = images[0].shape[:2]
        canvas = self._canvas(height, width)
        if canvas != size:
            images = [np.pad(rgb, [(0, canvas[0] - height), (0, canvas[1] - width), (0, 0)]) for rgb in images]
        input_size = self._input_size(*canvas)
        self._latest = network = self._network(input_size)

        def finish(*outputs: Tensor) -> np.ndarray:
            return settled(partial(network.fetch, self._table, *outputs, prompt, kinds, size, min_score))

        return network(images, input_size, finish)
