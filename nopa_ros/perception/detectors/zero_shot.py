"""Any of transformers' zero-shot detectors, looking for the names of a vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.errors import MAX_DETECTIONS
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.vocabulary import Term, Vocabulary, default_vocabulary
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.detectors.grounded import GroundingDino, OmDet
from nopa_ros.perception.detectors.owl import Owl, best_names
from nopa_ros.perception.runtime.pretrained import Pretrained

#: Two boxes of one kind that overlap by more than this show one object.
_SAME_KIND_IOU = 0.5
#: Boxes of different kinds must overlap more, since a laptop may fill most of the box of its table.
_ANY_KIND_IOU = 0.8
#: OWL-ViT gives half a face, or a person 50 pixels tall, a little more than this. So does a tenth of all furniture.
_FAINT_PERSON_SCORE = 0.03
_BODY_PARTS = (Term("face", "face"), Term("hand", "hand"))


class Network(Protocol):
    """One that mixes the names with the image, unlike OWL."""

    description: str

    def prompt(self, terms: Sequence[Term]) -> Any:
        """The names in the form that `propose` takes."""

    def propose(self, rgb: np.ndarray, prompt: Any) -> tuple[Tensor, Tensor, Tensor]:
        """(P, 4) corners in pixels, and for each box (P,) its score and (P,) the index of its best name."""


class Family(NamedTuple):
    network: Callable[[Pretrained, torch.device, DetectorConfig], Network | Owl]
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


def _without_doubles(boxes: np.ndarray, scores: np.ndarray, rows: np.ndarray, most_iou: float) -> np.ndarray:
    """Those of `rows` that no better one overlaps by more, best first. Importing torchvision's would take seconds."""
    corners_and_sizes = np.hstack([boxes[rows, :2], boxes[rows, 2:] - boxes[rows, :2]])
    return rows[np.array(cv2.dnn.NMSBoxes(corners_and_sizes.tolist(), scores[rows].tolist(), 0, most_iou), int).ravel()]


def distinct_detections(
    boxes: np.ndarray,
    scores: np.ndarray,
    names: np.ndarray,
    terms: Sequence[Term],
    size: Sequence[int],
    min_score: float,
) -> SceneGraph2D:
    """One box for each object, best first, from a network's proposals. `size` is the image's height and width."""
    boxes = boxes.clip(0, np.array([size[1], size[0]] * 2, boxes.dtype))
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
    rows = np.flatnonzero((scores >= min_score) & has_area)
    kinds = np.array([terms[name].kind for name in names[rows]])
    of_kinds = (_without_doubles(boxes, scores, rows[kinds == kind], _SAME_KIND_IOU) for kind in np.unique(kinds))
    rows = _without_doubles(boxes, scores, np.concatenate([rows[:0], *of_kinds]), _ANY_KIND_IOU)
    keep = [row for row in rows if not terms[names[row]].background][:MAX_DETECTIONS]
    return SceneGraph2D.of([terms[name].name for name in names[keep]], scores[keep], boxes[keep])


class ZeroShotDetector:
    needs_color = True

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        source = Pretrained(config.model, "detector")
        family = FAMILIES[source.model_type]
        self._network = family.network(source, pick_device(config.device), config.detector)
        self.usual_min_score = family.min_score
        self.finds_people = isinstance(self._network, Owl)  #: whether its graphs have `people`
        if self.finds_people:
            self._people_prompt = self._network.prompt([default_vocabulary().term("person"), *_BODY_PARTS])
        self.description = f"{config.model} on {self._network.description}"
        self.look_for(vocabulary)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._wanted[0]

    @torch.inference_mode()
    def look_for(self, vocabulary: Vocabulary) -> None:
        """Change the names. Another thread may be in `detect`, and finishes its picture with the old ones."""
        self._wanted = vocabulary, self._network.prompt(vocabulary.terms)

    @torch.inference_mode()
    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        assert picture.color is not None
        vocabulary, prompt = self._wanted
        people = None
        if isinstance(self._network, Owl):  # It scores each name apart, so it finds people whatever else a box is.
            corners, *features = self._network.look(picture.color)
            proposals = corners, *best_names(features, prompt)
            people = corners[best_names(features, self._people_prompt)[0] >= _FAINT_PERSON_SCORE].cpu().numpy()
        else:
            proposals = self._network.propose(picture.color, prompt)
        boxes, scores, names = (part.cpu().numpy() for part in proposals)
        size, min_score = picture.color.shape[:2], config.threshold(self.usual_min_score)
        found = distinct_detections(boxes, scores, names, vocabulary.terms, size, min_score)
        return replace(found, usual_min_score=self.usual_min_score, people=people)
