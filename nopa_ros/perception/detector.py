"""The one protocol that every source of 2D scene graphs follows, and what is kept of its output."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import FrameError
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.vocabulary import Vocabulary


class Picture(NamedTuple):
    color: np.ndarray | None  #: (H, W, 3) uint8 RGB; None only for a detector that does not need it
    stamp_ns: int
    frame: int | None  #: counts colour images offline; None on a live stream

    @property
    def rgb(self) -> np.ndarray:
        """The colour, for a detector that needs it."""
        assert self.color is not None
        return self.color


class Detector(Protocol):
    needs_color: bool

    @property
    def description(self) -> str:
        """The model, and what it runs on."""

    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        """May leave out what scores below `config.threshold`. Raises FrameError to skip the frame."""


@runtime_checkable
class OpenDetector(Detector, Protocol):
    """A detector with no fixed classes."""

    def look_for(self, vocabulary: Vocabulary) -> None:
        """Change the names."""


@runtime_checkable
class BatchDetector(Detector, Protocol):
    """A detector that may be faster with several pictures at once."""

    needs_color: bool = True
    batch_size: int  #: how many it gains from taking at once; 1 on a CPU

    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        return self.detect_batch([picture.rgb], config)[0]

    def detect_batch(self, images: Sequence[np.ndarray], config: DetectorConfig) -> list[SceneGraph2D]:
        """A graph for each of up to `batch_size` RGB images, which have one size."""


def batch_size_of(detector: Detector) -> int:
    """How many pictures to give `detect_all` at once. A detector that has only `detect` takes one."""
    return detector.batch_size if isinstance(detector, BatchDetector) else 1


def _detect_alike(
    detector: Detector, pictures: Sequence[Picture], config: DetectorConfig
) -> Sequence[SceneGraph2D | FrameError]:
    """For one batch of pictures of one size. If one of them spoils it, each is tried alone."""
    if len(pictures) > 1:
        assert isinstance(detector, BatchDetector)
        with suppress(FrameError):
            return detector.detect_batch([picture.rgb for picture in pictures], config)
        return [found for picture in pictures for found in _detect_alike(detector, [picture], config)]
    try:
        return [detector.detect(pictures[0], config)]
    except FrameError as error:
        return [error]


def detect_all(
    detector: Detector, pictures: Sequence[Picture], config: DetectorConfig
) -> list[SceneGraph2D | FrameError]:
    """For each of any number of pictures, of any sizes, its graph or why it is skipped.

    A GPU rounds a little differently in batches of different sizes. For a repeatable run, choose which pictures go
    together by their order, and never by the clock.
    """
    step, by_size = batch_size_of(detector), defaultdict(list)
    for index, picture in enumerate(pictures):
        by_size[picture.rgb.shape if step > 1 else None].append(index)
    found: dict[int, SceneGraph2D | FrameError] = {}
    for alike in by_size.values():
        for start in range(0, len(alike), step):
            batch = alike[start : start + step]
            found.update(zip(batch, _detect_alike(detector, [pictures[i] for i in batch], config), strict=True))
    return [found[index] for index in range(len(pictures))]


def is_confident(graph: SceneGraph2D, config: DetectorConfig) -> np.ndarray:
    """(D,) whether each detection reaches the threshold."""
    return graph.scores >= np.float32(config.threshold(graph.usual_min_score))


def select(graph: SceneGraph2D, config: DetectorConfig) -> SceneGraph2D:
    """Apply the score threshold, the class lists and the limit on relations."""
    confident = is_confident(graph, config).tolist()
    keep = [i for i, label in enumerate(graph.labels) if confident[i] and config.keeps(label)]
    if len(keep) < len(confident):
        graph = graph.subset(keep)
    if graph.relations and len(graph.relations) > config.max_relations:
        best = sorted(graph.relations, key=lambda relation: -relation.score)[: config.max_relations]
        graph = replace(graph, relations=best)
    return graph
