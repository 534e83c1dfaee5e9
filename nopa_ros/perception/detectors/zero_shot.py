"""Any of transformers' zero-shot detectors, looking for the names of a vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
from nopa_ros.perception.detectors.suppression import kept_detections, kind_numbers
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
    "owlvit": Family(Owl, 0.15),
    "owlv2": Family(Owl, 0.2),
    "grounding-dino": Family(GroundingDino, 0.3),
    "mm-grounding-dino": Family(GroundingDino, 0.3),
    "omdet-turbo": Family(OmDet, 0.3),
}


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
        self.look_for(vocabulary)

    @property
    def description(self) -> str:
        return f"{self._name} on {self._finder.description}"

    @property
    def vocabulary(self) -> Vocabulary:
        return self._wanted[0]

    @torch.inference_mode()
    def look_for(self, vocabulary: Vocabulary) -> None:
        """Change the names. Another thread may be in `detect`, and finishes its picture with the old ones."""
        self._wanted = (
            vocabulary,
            self._finder.prompt(vocabulary.terms),
            kind_numbers(vocabulary.terms).to(self._device),
        )

    def detect_batch(self, images: Sequence[np.ndarray], config: DetectorConfig) -> list[SceneGraph2D]:
        vocabulary, prompt, kinds = self._wanted
        return [
            replace(
                kept_detections(table, vocabulary.terms),
                usual_min_score=self.usual_min_score,
                people=people_in(table) if self.finds_people else None,
            )
            for table in self._finder.find(images, prompt, kinds, config.threshold(self.usual_min_score))
        ]
