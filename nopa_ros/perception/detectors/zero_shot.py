"""Any of transformers' zero-shot detectors, looking for the names of a vocabulary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.vocabulary import Term, Vocabulary
from nopa_ros.perception.detector import BatchDetector
from nopa_ros.perception.detectors.grounded import GroundingDino, OmDet
from nopa_ros.perception.detectors.owl import Owl, people_in
from nopa_ros.perception.detectors.suppression import detections_of, kept_rows, kind_numbers, together
from nopa_ros.perception.detectors.tiles import can_be_small, small_finds, tiles_of
from nopa_ros.perception.effort import is_high_effort
from nopa_ros.perception.runtime.pretrained import Pretrained


class Finder(Protocol):
    batch_size: int

    @property
    def description(self) -> str: ...

    def prompt(self, terms: Sequence[Term]) -> Any:
        """The names in the form that `find` takes."""

    def find(self, images: Sequence[np.ndarray], prompt: Any, kinds: Tensor, min_score: float) -> np.ndarray:
        """The settled table of verdicts for up to `batch_size` images of one size."""


class Family(NamedTuple):
    finder: Callable[[Pretrained, torch.device, DetectorConfig], Finder]
    min_score: float  #: the threshold that suits its scores


#: By transformers' `model_type`. Only the threshold of OWL-ViT was measured; the others are their usual ones.
FAMILIES = {
    "owlvit": Family(Owl, 0.1),
    "owlv2": Family(Owl, 0.2),
    "grounding-dino": Family(GroundingDino, 0.3),
    "mm-grounding-dino": Family(GroundingDino, 0.3),
    "omdet-turbo": Family(OmDet, 0.3),
}


class _Wanted(NamedTuple):
    vocabulary: Vocabulary
    prompt: Any
    kinds: Tensor  #: on the device
    kinds_on_host: Tensor
    is_small: np.ndarray


def is_zero_shot(name: str) -> bool:
    return Pretrained(name, "detector").model_type in FAMILIES


class ZeroShotDetector(BatchDetector):
    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        self._name, self._device = config.model, pick_device(config.device)
        source = Pretrained(config.model, "detector")
        family = FAMILIES[source.model_type]
        self._finder = family.finder(source, self._device, config.detector)
        self.usual_min_score, self.batch_size = family.min_score, self._finder.batch_size
        self.finds_people = isinstance(self._finder, Owl)  #: whether its graphs have `people`
        self._in_tiles = is_high_effort(config)
        self.look_for(vocabulary)

    @property
    def description(self) -> str:
        return f"{self._name} on {self._finder.description}" + ", with tiles" * self._in_tiles

    @property
    def vocabulary(self) -> Vocabulary:
        return self._wanted.vocabulary

    @torch.inference_mode()
    def look_for(self, vocabulary: Vocabulary) -> None:
        """Change the names. Another thread may be in `detect`, and finishes its picture with the old ones."""
        kinds = kind_numbers(vocabulary.terms)
        prompt, is_small = self._finder.prompt(vocabulary.terms), can_be_small(vocabulary.terms)
        self._wanted = _Wanted(vocabulary, prompt, kinds.to(self._device), kinds, is_small)

    def _find(self, images: Sequence[np.ndarray], wanted: _Wanted, min_score: float) -> Iterator[np.ndarray]:
        for start in range(0, len(images), self.batch_size):
            batch = images[start : start + self.batch_size]
            yield from self._finder.find(batch, wanted.prompt, wanted.kinds, min_score)

    def detect_batch(self, images: Sequence[np.ndarray], config: DetectorConfig) -> list[SceneGraph2D]:
        wanted, min_score, size = self._wanted, config.threshold(self.usual_min_score), images[0].shape[:2]
        tables = list(self._find(images, wanted, min_score))
        kept = list(map(kept_rows, tables))
        if self._in_tiles and (tiles := tiles_of(*size)):
            closer = map(kept_rows, self._find([tile.of(rgb) for rgb in images for tile in tiles], wanted, min_score))
            for index, tile in product(range(len(images)), tiles):
                kept[index] = np.vstack([kept[index], small_finds(next(closer), tile, size, wanted.is_small)])
            kept = together(kept, wanted.kinds_on_host, size)
        return [
            replace(
                detections_of(rows, wanted.vocabulary.terms),
                usual_min_score=self.usual_min_score,
                people=people_in(table) if self.finds_people else None,
            )
            for rows, table in zip(kept, tables, strict=True)
        ]
