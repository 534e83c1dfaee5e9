"""The default run on a hand-held 30 Hz recording, against stock DETR on every frame of it."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np

from nopa_ros.bench.common import Figures, run_stats, titled, wall_ms
from nopa_ros.bench.detector import stock_detr
from nopa_ros.bench.models import with_random_models
from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.perception.detector import Detector, Picture, detect_all
from nopa_ros.perception.loading import load_detector
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Jitter, Sensor, lens
from nopa_ros.simulation.still import with_noise
from nopa_ros.sources.bags.bag_writer import write_bag
from nopa_ros.sources.base import FrameLoader, Source
from nopa_ros.sources.selection import Undecoded

_RATE_HZ, _START_NS = 30, 10**18
#: The seconds for the two laps of the room, which are about 21 m long.
_PACES = {"scanning": 90, "walking": 40}
_SHAKE = Jitter(0.002, 0.15)
_DETR_FRAMES = 5


class Walk(Source):
    def __init__(self, seconds: int, laps_s: int, rate_hz: int = _RATE_HZ) -> None:
        super().__init__()
        self.length, self._laps_s, self._rate_hz = seconds * rate_hz, laps_s, rate_hz
        self._sensor, self._rng = Sensor(Room(0), lens(640, 480)), np.random.default_rng(0)
        self._detections: dict[int, SceneGraph2D] = {}  # of the frames that have been read

    def loaders(self) -> Iterator[FrameLoader]:
        return (partial(self._load, index) for index in range(self.length))

    def _load(self, index: int) -> Undecoded:
        pose = _SHAKE.disturb(self._sensor.room.pose(index / self._rate_hz / self._laps_s), self._rng)
        frame, self._detections[index] = self._sensor.capture(index, pose, _START_NS + index * 10**9 // self._rate_hz)
        assert frame.color is not None
        noisy = replace(frame, color=with_noise(frame.color, self._rng))
        return Undecoded(frame.stamp_ns, pose, lambda _: noisy)

    def with_true_boxes(self) -> AbstractContextManager[object]:
        """The detector runs for its time, and the map gets the simulator's boxes, since random weights find nothing.

        Those boxes are sure ones, so each object gets all three looks. With real weights most objects get fewer.
        """

        def detect(detector: Detector, pictures: list[Picture], config: DetectorConfig) -> list[SceneGraph2D]:
            detect_all(detector, pictures, config)
            return [replace(self._detections[picture.frame or 0], people=np.empty((0, 4))) for picture in pictures]

        return patch("nopa_ros.pipeline.detect_all", detect)


def _compare(walk: Walk, config: Config) -> Figures:
    detector = load_detector(config)
    with tempfile.TemporaryDirectory() as folder, walk.with_true_boxes():
        write_bag(bag := Path(folder) / "bag", walk, walk.frames())
        run_stats(bag, config, detector, max_frames=1)  # This exports the networks.
        stats = run_stats(bag, config, detector)
    stock = stock_detr(config)
    stock_s = walk.length * median([wall_ms(stock) for _ in range(1 + _DETR_FRAMES)][1:]) / 1000
    return {
        f"frames detected, of {walk.length}": walk.length - stats["frames_passed_over"],
        "second looks": stats["looks"],
        "the run, s": stats["wall_seconds"],
        "stock DETR on every frame over that": stock_s / stats["wall_seconds"],
    }


def measure(config: Config, full: bool) -> Figures:
    config, figures = with_random_models(config), Figures()
    for pace in _PACES if full else ["scanning"]:
        figures |= titled(pace, _compare(Walk(30 if full else 10, _PACES[pace]), config))
    return figures
