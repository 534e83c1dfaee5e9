"""Boxes and learned relations from RT-DETR-EGTR, with FROSS's pre- and post-processing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, Relation2D, SceneGraph2D
from nopa_ros.perception.detector import BatchDetector
from nopa_ros.perception.detectors.egtr.checkpoint import read_checkpoint
from nopa_ros.perception.detectors.egtr.labels import VOCABULARIES
from nopa_ros.perception.detectors.egtr.model import Egtr
from nopa_ros.perception.detectors.egtr.weights import load_weights
from nopa_ros.perception.runtime.network import Network
from nopa_ros.perception.runtime.preprocess import IMAGENET, Preprocessor, pixel_corners
from nopa_ros.perception.runtime.recipe import Recipe

#: Each 640x640 image in a batch takes about 80 MB of the GPU's memory, and all is meant to fit in 600.
_GPU_BATCHES = (1, 2, 3)
#: Relations are first found among this many of the best queries, and then among twice as many until those hold all
#: detections. On a GPU, pairs cost less than another fetch.
_FIRST_QUERIES = {"cuda": 32, "cpu": 4}
#: The columns of a table of queries. The strengths of their relations follow, and then the predicates.
_BOX, _SCORE, _CLASS, _QUERY, _RELATIONS = slice(4), 4, 5, 6, 7


def load_model(path: Path) -> Egtr:
    config, state = read_checkpoint(path)
    try:
        model = Egtr(config)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise NopaError(f"{path}: config.json is not RT-DETR-EGTR's; it lacks or garbles {error}") from error
    load_weights(model, state)
    return model.eval()


class EgtrDetector(BatchDetector):
    def __init__(self, model: Egtr, config: Config) -> None:
        self._model, prepare = model, Preprocessor(IMAGENET, pick_device(config.device))
        self._network = Network(Recipe(model.eval), prepare, config.detector, _GPU_BATCHES)
        self.batch_size = self._network.batch_size
        numbered = [
            [f"{kind} {i}" for i in range(n)] for kind, n in zip(("class", "predicate"), model.counts, strict=True)
        ]
        self.classes: Sequence[str]
        self.predicates: Sequence[str]
        self.classes, self.predicates = VOCABULARIES.get(model.counts, numbered)

    @property
    def description(self) -> str:
        return f"RT-DETR-EGTR ({len(self.classes)} classes) on {self._network.description}"

    @staticmethod
    def load(config: Config) -> "EgtrDetector":
        return EgtrDetector(load_model(Path(config.model).expanduser()), config)

    def _table(self, logits: Tensor, boxes: Tensor, roles: Tensor, count: int) -> Tensor:
        """(B, count, _RELATIONS + 2 * count) for the best queries, best first, with corners from 0 to 1."""
        scores, classes = logits.softmax(-1).max(-1)
        scores, queries = scores.topk(count)
        rows = torch.arange(len(queries), device=queries.device)[:, None], queries
        predicates, connected = self._model.head(roles[rows], classes[rows])
        strengths, winners = (predicates * connected).max(-1)
        facts = torch.stack([scores, classes[rows].float(), queries.float()], -1)
        return torch.cat([pixel_corners(boxes[rows], 1, 1).clamp(0, 1), facts, strengths, winners.float()], -1)

    def _graph(self, table: np.ndarray, size: Sequence[int], config: DetectorConfig) -> SceneGraph2D:
        """FROSS lists the detections in the order of their queries."""
        keep = np.flatnonzero(table[:, _SCORE] > config.threshold(USUAL_MIN_SCORE))
        keep = keep[np.argsort(table[keep, _QUERY])]
        scores, labels = table[keep, _SCORE], [self.classes[int(label)] for label in table[keep, _CLASS]]
        strength, winners = (part[np.ix_(keep, keep)] for part in np.hsplit(table[:, _RELATIONS:], 2))
        strength = strength * scores[:, None] * scores
        np.fill_diagonal(strength, -1)
        best = np.argsort(-strength, axis=None, kind="stable")[: min(config.max_relations, len(keep) * (len(keep) - 1))]
        relations = [
            Relation2D(s, o, self.predicates[int(winners[s, o])], float(strength[s, o]))
            for s, o in (divmod(pair, len(keep)) for pair in best.tolist())
        ]
        return SceneGraph2D.of(labels, scores, table[keep, _BOX] * [*size[::-1], *size[::-1]], relations)

    def detect_batch(self, images: Sequence[np.ndarray], config: DetectorConfig) -> list[SceneGraph2D]:
        def finish(logits: Tensor, boxes: Tensor, roles: Tensor) -> np.ndarray:
            count, queries = _FIRST_QUERIES[logits.device.type], logits.shape[1]
            while True:
                table = self._network.fetch(self._table, logits, boxes, roles, min(count, queries))
                if count >= queries or not (table[:, -1, _SCORE] > config.threshold(USUAL_MIN_SCORE)).any():
                    return table
                count *= 2

        tables = self._network(images, self._model.size, finish)
        return [self._graph(table, images[0].shape[:2], config) for table in tables]
