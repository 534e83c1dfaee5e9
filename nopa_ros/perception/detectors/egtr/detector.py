"""Boxes and learned relations from RT-DETR-EGTR, with FROSS's pre- and post-processing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, Relation2D, SceneGraph2D
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.detectors.egtr.checkpoint import read_checkpoint
from nopa_ros.perception.detectors.egtr.labels import VOCABULARIES
from nopa_ros.perception.detectors.egtr.model import Egtr
from nopa_ros.perception.detectors.egtr.weights import load_weights
from nopa_ros.perception.runtime.backends import make_runner
from nopa_ros.perception.runtime.preprocess import IMAGENET, Preprocessor
from nopa_ros.perception.runtime.recipe import Recipe


def load_model(path: Path) -> Egtr:
    config, state = read_checkpoint(path)
    try:
        model = Egtr(config)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise NopaError(f"{path}: config.json is not RT-DETR-EGTR's; it lacks or garbles {error}") from error
    load_weights(model, state)
    return model.eval()


class EgtrDetector:
    needs_color = True

    def __init__(self, model: Egtr, config: Config) -> None:
        device = pick_device(config.device)
        self._model, self._run = model, make_runner(Recipe(model.eval), device, config.detector)
        self.prepare = Preprocessor(IMAGENET, device, config.detector)
        numbered = [
            [f"{kind} {i}" for i in range(n)] for kind, n in zip(("class", "predicate"), model.counts, strict=True)
        ]
        self.classes: Sequence[str]
        self.predicates: Sequence[str]
        self.classes, self.predicates = VOCABULARIES.get(model.counts, numbered)
        self.description = f"RT-DETR-EGTR ({len(self.classes)} classes) on {self._run.description}"

    @staticmethod
    def load(config: Config) -> "EgtrDetector":
        return EgtrDetector(load_model(Path(config.model).expanduser()), config)

    @torch.inference_mode()
    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        assert picture.color is not None
        logits, boxes, roles = self._run(self.prepare(picture.color, self._model.size))
        confidence, classes = logits[0].softmax(1).max(1)
        table = torch.cat([boxes[0], confidence[:, None], classes[:, None]], 1).cpu().numpy()
        keep = np.flatnonzero(table[:, 4] > config.threshold(USUAL_MIN_SCORE))
        centres, sizes, scores, labels = table[keep, :2], table[keep, 2:4], table[keep, 4], table[keep, 5].astype(int)
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1) * (picture.color.shape[1::-1] * 2)
        relations = []
        if len(keep) > 1:
            rows = torch.from_numpy(keep).to(roles.device, non_blocking=True)
            predicates, connected = self._model.head(roles[rows], classes[rows])
            best, winners = torch.stack((predicates * connected).max(2)).cpu().numpy()
            strength = best * scores[:, None] * scores
            np.fill_diagonal(strength, -1)
            order = np.argsort(-strength, axis=None, kind="stable")[
                : min(config.max_relations, len(keep) * (len(keep) - 1))
            ]
            relations = [
                Relation2D(s, o, self.predicates[int(winners[s, o])], float(strength[s, o]))
                for s, o in (divmod(pair, len(keep)) for pair in order.tolist())
            ]
        return SceneGraph2D.of([self.classes[label] for label in labels], scores, corners, relations)
