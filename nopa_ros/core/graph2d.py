"""What a detector sees in one image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nopa_ros.core.blobs import MAX_MASK_SIDE, mask_in_box, unit_embeddings
from nopa_ros.core.errors import MAX_DETECTIONS, MAX_RELATIONS, FrameError
from nopa_ros.core.look import RecordedLook

#: The threshold that suits most detectors with a fixed list of classes.
USUAL_MIN_SCORE = 0.7
Masks = Sequence[np.ndarray | None]


def folded(name: str) -> str:
    """The form in which two spellings of a label or a predicate are equal."""
    return " ".join(name.casefold().split())


class Relation2D(NamedTuple):
    subject: int
    object: int
    predicate: str
    score: float


def _checked_mask(values: np.ndarray) -> np.ndarray:
    mask = np.asarray(values)
    if mask.ndim != 2 or not mask.size or mask.dtype.kind not in "buif":
        raise ValueError(f"a mask must be rows and columns of booleans, not {mask.dtype} of shape {mask.shape}")
    return mask if mask.dtype == bool else mask > 0.5


def _grid_over_box(values: np.ndarray, box: np.ndarray) -> np.ndarray:
    mask = _checked_mask(values)
    height, width = mask.shape
    if max(height, width) <= MAX_MASK_SIDE:
        return mask
    if (np.array([width, height]) > box[2:] - box[:2] + 2).any():
        raise ValueError(f"a mask of {width}x{height} is larger than its box; is it of the whole image (image_masks)?")
    return mask_in_box(mask, (0, 0, width, height))


def _part_in_box(values: np.ndarray, box: np.ndarray) -> np.ndarray:
    mask = _checked_mask(values)
    if ((box[:2] + box[2:]) / 2 > mask.shape[::-1]).any():
        raise ValueError("a box lies outside its mask; image_masks must have the size of the colour image")
    return mask_in_box(mask, box)


def _checked_masks(masks: Masks | None, image_masks: Masks | None, boxes: np.ndarray) -> Masks | None:
    if masks is not None and image_masks is not None:
        raise ValueError("give masks or image_masks, not both")
    given, to_grid = (masks, _grid_over_box) if image_masks is None else (image_masks, _part_in_box)
    if given is None:
        return None
    if len(given) != len(boxes):
        raise ValueError("each detection needs a mask or None")
    grids = [None if mask is None else to_grid(mask, box) for mask, box in zip(given, boxes, strict=True)]
    return grids if any(grid is not None for grid in grids) else None


@dataclass(frozen=True, eq=False)
class SceneGraph2D:
    labels: Sequence[str]
    scores: np.ndarray  #: (D,) from 0 to 1
    boxes: np.ndarray  #: (D, 4) x1, y1, x2, y2 in colour pixels
    relations: Sequence[Relation2D] | None = None  #: None when the source predicts no relations at all
    masks: Masks | None = None  #: for each detection None, or a small (h, w) bool grid that is stretched over its box
    embeddings: np.ndarray | None = None  #: (D, E) float32 of unit length
    embedding_model: str = ""  #: what made the embeddings
    usual_min_score: float = USUAL_MIN_SCORE  #: the threshold that suits the model that gave the scores
    people: np.ndarray | None = None  #: (P, 4) boxes that look even faintly like a person; None if the model cannot say
    looks: Mapping[int, RecordedLook] = field(default_factory=dict)  #: by row, those that were saved with it

    @staticmethod
    def of(
        labels: Sequence[str],
        scores: Sequence[float] | np.ndarray,
        boxes: Sequence[Sequence[float]] | np.ndarray,
        relations: Sequence[Relation2D] | None = None,
        *,
        masks: Masks | None = None,
        image_masks: Masks | None = None,
        embeddings: Sequence[Sequence[float]] | Sequence[np.ndarray] | np.ndarray | None = None,
        embedding_model: str = "",
        usual_min_score: float = USUAL_MIN_SCORE,
    ) -> "SceneGraph2D":
        """Build a graph from data that nobody has checked.

        Each of `masks` is stretched over its box. Each of `image_masks` has the size of the colour image instead.
        """
        count = len(labels)
        if count > MAX_DETECTIONS or len(relations or ()) > MAX_RELATIONS:
            limit = f"{MAX_DETECTIONS} detections and {MAX_RELATIONS} relations"
            raise FrameError("bad_detections", f"a frame may have at most {limit}")
        # float32 is what a ROS message holds, so that the live and the offline graph agree.
        with np.errstate(over="ignore"):
            score, box = np.array(scores, np.float32), np.array(boxes, np.float32).reshape(-1, 4)
        if len(score) != count or len(box) != count or not all(labels):
            raise FrameError("bad_detections", "each detection needs a label, a score and a box")
        if not (np.isfinite(box).all() and ((score >= 0) & (score <= 1)).all()):
            raise FrameError("bad_detections", "boxes must be finite, and scores from 0 to 1")
        if (box[:, 2:] < box[:, :2]).any():
            raise FrameError("bad_detections", "a box ends before it starts; boxes are x1, y1, x2, y2, not x, y, w, h")
        for relation in relations or ():
            if not (0 <= relation.subject < count and 0 <= relation.object < count and 0 <= relation.score <= 1):
                raise FrameError("bad_detections", f"{relation} must index the {count} objects and score from 0 to 1")
        if relations is not None:
            relations = [
                Relation2D(int(s), int(o), str(predicate), float(np.float32(p))) for s, o, predicate, p in relations
            ]
        if not 0 <= usual_min_score <= 1:
            raise FrameError("bad_detections", "usual_min_score must be from 0 to 1")
        if embeddings is not None and len(embeddings) != count:
            raise FrameError("bad_detections", "either every detection has an embedding, or none has")
        try:
            grids = _checked_masks(masks, image_masks, box)
            vectors = unit_embeddings(embeddings) if embeddings is not None and count else None
        except ValueError as error:
            raise FrameError("bad_detections", str(error)) from error
        names = list(map(str, labels))
        return SceneGraph2D(names, score, box, relations, grids, vectors, embedding_model, float(usual_min_score))

    def row_of(self, box: Sequence[float]) -> int:
        """That of the detection whose box is nearest to this one."""
        return int(np.abs(self.boxes - box).sum(1).argmin())

    def subset(self, keep: Sequence[int]) -> "SceneGraph2D":
        """The detections at `keep`, and the relations among them."""
        new = {old: position for position, old in enumerate(keep)}
        relations = self.relations and [
            Relation2D(new[s], new[o], predicate, score)
            for s, o, predicate, score in self.relations
            if s in new and o in new
        ]
        rows = list(keep)
        return replace(
            self,
            labels=[self.labels[i] for i in rows],
            scores=self.scores[rows],
            boxes=self.boxes[rows],
            relations=relations,
            masks=None if self.masks is None else [self.masks[i] for i in rows],
            embeddings=None if self.embeddings is None else self.embeddings[rows],
            looks={new[row]: look for row, look in self.looks.items() if row in new},
        )
