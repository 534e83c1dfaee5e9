"""A labelled recording through the whole pipeline: as it is, and as a worse camera would have given it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.weights import Weights
from nopa_ros.evaluation.labelled import LabelledScene
from nopa_ros.mapper import Mapper
from nopa_ros.pipeline import Pipeline
from nopa_ros.sources.inputs import open_source

AS_SET = "as set"
#: Each gives one frame in so many, and perhaps poorly. Recorded detections cannot be made poorer.
_WORSE_CAMERAS = ((4, False), (2, True))
_SHRINK, _BLUR_PX, _NOISE = 0.5, 0.7, 4.0  # A poor one has these: of each side, in its own pixels, and of 255.


class Recording(NamedTuple):
    path: Path
    truth: LabelledScene
    detections: Path | None
    place: int  #: recordings of one place are left out together
    is_fitted_on: bool

    @property
    def name(self) -> str:
        return self.path.resolve().name


@dataclass(frozen=True, eq=False)
class Run:
    recording: Recording
    trial: str  #: which settings it is scored under; empty if it is only fitted on
    mapper: Mapper

    def graph(self, weights: Weights) -> SceneGraph:
        self.mapper.map.weights = weights
        return self.mapper.snapshot()


def _degraded(frame: Frame) -> Frame:
    """With less detail, blurred and noisy."""
    if frame.color is None:
        return frame
    small = cv2.resize(frame.color, None, fx=_SHRINK, fy=_SHRINK, interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(frame.index).normal(0, _NOISE, small.shape)
    noisy = cv2.GaussianBlur(small, (0, 0), _BLUR_PX) + noise
    color = cv2.resize(noisy.round().clip(0, 255).astype(np.uint8), frame.color.shape[1::-1])
    return replace(frame, color=color)


def _mapped(recording: Recording, config: Config, poorly: bool = False) -> Mapper:
    pipeline = Pipeline(open_source(recording.path, config), config)
    for _ in pipeline.steps(retouch=_degraded if poorly else None):
        pass
    pipeline.graph()  # It refuses an input that is wrong.
    return pipeline.mapper


def runs_of(recording: Recording, config: Config, also: Sequence[Mapping[str, Any]]) -> Iterator[Run]:
    """One with `config`, one for each of the changes that are `also` to be tried, and those that only add examples."""
    if recording.detections:
        config = config.changed({"detections": str(recording.detections)})
    for changes in ({}, *also):
        trial = " ".join(f"{name}={value}" for name, value in changes.items()) or AS_SET
        yield Run(recording, trial, _mapped(recording, config.changed(changes)))
    if recording.is_fitted_on:
        for fewer, poorly in _WORSE_CAMERAS[: 1 if recording.detections else None]:
            slower = config.changed({"camera.every": fewer * config.camera.every})
            yield Run(recording, "", _mapped(recording, slower, poorly))
