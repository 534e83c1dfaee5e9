"""A recorded input through the detector and the mapper, timed.

Threads of the source decode, one thread runs the networks, and the caller's thread does the rest. What goes together,
and when an answer is taken, depends only on the order of the frames, so a run is repeatable.
"""

import resource
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from nopa_ros.config import Config, load_config
from nopa_ros.core.ahead import taken_ahead, threads
from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, RecordedLook
from nopa_ros.core.stopwatch import Stopwatch
from nopa_ros.look_rounds import LookRounds
from nopa_ros.mapper import Mapper
from nopa_ros.perception.counts import DetectionCounts
from nopa_ros.perception.detector import Detector, Picture, batch_size_of, detect_all, select
from nopa_ros.perception.detectors.recorded import RecordedDetector, detections_line
from nopa_ros.perception.loading import load_detector, load_second_look
from nopa_ros.slam.preview import preview
from nopa_ros.sources.base import PassedOver, Source
from nopa_ros.sources.consistency.check import InputCheck
from nopa_ros.sources.inputs import open_source
from nopa_ros.sources.selection import make_selector
from nopa_ros.sources.upright import detections_as_turned, turned_detections
from nopa_ros.warm_up import warm_up_aside

_FRAMES_AHEAD = 4  # Decoded frames that wait, beyond those for the next batch.
_LONGEST_BATCH = 64  # Frames, with those that are passed over, so that a camera at rest does not hold up a stop.
_MAX_HELD_BYTES, _MAX_HELD_FRAMES = 256 << 20, 1000

Step = tuple[Frame, SceneGraph2D]
Batch = list[Frame | PassedOver]
Detected = tuple[Frame | PassedOver, SceneGraph2D | FrameError | None]
#: Goes round the frames, those that are passed over included, to show how far a run is.
Progress = Callable[[Iterable[Detected]], Iterable[Detected]]


class _Line(NamedTuple):
    """What a detections file needs of a step."""

    frame: int
    camera_name: str
    stamp_ns: int
    fused: SceneGraph2D  #: in the pixels that second looks refer to
    camera: Camera
    quarter_turns: int
    until_ns: int | None


def _batches(frames: Iterable[Frame | PassedOver], size: int) -> Iterator[Batch]:
    """In order, with at most `size` frames for the detector in each."""
    batch: Batch = []
    try:
        for frame in frames:
            batch.append(frame)
            if len(batch) == _LONGEST_BATCH or sum(isinstance(each, Frame) for each in batch) == size:
                yield batch
                batch = []
    except Exception:
        yield batch  # The frames before a fault are still fused.
        raise
    yield batch


def _picture(frame: Frame) -> Picture:
    return Picture(frame.color, frame.stamp_ns, frame.index)


class Pipeline:
    def __init__(
        self,
        source: Source,
        config: Config,
        detector: Detector | None = None,
        resume: Path | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        """A `stopwatch` that is already running brings the time that the caller took to get here."""
        self._stopwatch = stopwatch or Stopwatch()
        self.source, self.config = source, config.for_dataset(source.dataset)
        self.mapper = (
            Mapper.load(resume, self.config, source.frame_id) if resume else Mapper(self.config, source.frame_id)
        )
        if self.config.floor.map_topic:
            self.mapper.use_floor_plan(source.floor_plan(self.config.floor.map_topic))
        if not detector and not self.config.detections:
            warm_up_aside(self.config)
        self.detector = detector or load_detector(self.config)
        second_look = load_second_look(self.config, self.detector, self.mapper.map.looks.embedding_model)
        self._looks = second_look and LookRounds(second_look, self.mapper, self._stopwatch)
        self._needs_color = self.detector.needs_color or bool(self._looks and self._looks.needs_color)
        self.stop = threading.Event()  #: once it is set, no further frame or second look is taken
        self.fused, self._passed_over = 0, 0
        self._passed_over_ns: int | None = None  # The stamp of the last such frame that is not yet recorded.
        self._check = InputCheck(self.config, source.pose_advice)
        self._counts, self._stats_at_start = DetectionCounts(), self.mapper.stats()
        # Seconds and pictures: of the first batch, which includes any export, and of the others.
        self._detector_times = np.zeros((2, 2))
        self._stopwatch.switch_to("other")

    def steps(
        self, max_frames: int | None = None, progress: Progress = iter, retouch: Callable[[Frame], Frame] | None = None
    ) -> Iterator[Step]:
        """Yields each frame that the detector has seen, once it is in the map. One that cannot be used is counted.

        Any other NopaError refuses the input. Any other exception is a bug, after which `graph` still works.
        """
        with self._stopwatch.stage("input_check"):
            upright = preview(self.source, self.config, max_frames, self.stop).turn
        selector = make_selector(self.config, self.detector if isinstance(self.detector, RecordedDetector) else None)
        needs_color, batch_size = self._needs_color, batch_size_of(self.detector)
        selected = self.source.selected(selector, needs_color, batch_size + _FRAMES_AHEAD, max_frames)
        frames = self._check.passed(self._stopwatch.timed("decoding", selected), self.source.drops)
        frames = (upright(frame) if isinstance(frame, Frame) else frame for frame in frames)
        frames = self._stopwatch.timed("input_check", self._held_until_judged(frames) if needs_color else frames)
        if retouch:
            frames = (retouch(frame) if isinstance(frame, Frame) else frame for frame in frames)
        with closing(selected), threads(1, "networks") as networks:
            networks.submit(torch.get_num_threads).result()  # It keeps this number, which fusion changes at times.
            for frame, found in progress(self._detected(_batches(frames, batch_size), networks)):
                if isinstance(frame, PassedOver):
                    self._pass_over(frame)
                elif isinstance(found, FrameError):
                    self.source.drops.add_error(found)
                elif found and self._fuse(frame, found := self._in_pixels_of(frame, found)):
                    if self._looks:
                        self._looks.follow(frame, found, networks, self.stop)
                    yield frame, found
                if self.stop.is_set() and self.fused:
                    break
            if self._looks:
                self._looks.finish(networks, self.stop)

    def _in_pixels_of(self, frame: Frame, found: SceneGraph2D) -> SceneGraph2D:
        """A detector that does not look at the image knows nothing of how it has been turned."""
        return found if self.detector.needs_color else detections_as_turned(frame, found)

    def _detected(self, batches: Iterator[Batch], networks: Executor) -> Iterator[Detected]:
        """While one batch is fused, the networks work on the next."""
        # A signal cannot reach their thread, and the first batch may take long. Recorded ones are not worth a thread.
        for number, batch in enumerate(islice(batches, 1 if self.detector.needs_color else None)):
            with self._stopwatch.stage("detector" if number else "start"):
                detected = self._detect(batch)
            yield from detected
        for job in taken_ahead((networks.submit(self._detect, batch) for batch in batches), 1):
            with self._stopwatch.stage("detector"):
                detected = job.result()
            yield from detected

    def _detect(self, batch: Batch) -> list[Detected]:
        pictures, start = [_picture(frame) for frame in batch if isinstance(frame, Frame)], time.perf_counter()
        found = iter(detect_all(self.detector, pictures, self.config.detector))
        self._detector_times[int(self._detector_times[0, 1] > 0)] += time.perf_counter() - start, len(pictures)
        return [(frame, next(found) if isinstance(frame, Frame) else None) for frame in batch]

    def recorded(self, steps: Iterable[Step], with_looks: bool = True) -> Iterator[bytes]:
        """This pipeline's `steps` as the lines of a detections file. With second looks, they all wait for the last."""
        looks = defaultdict[tuple[str, int], list[Look]](list)
        lines: Iterable[_Line] = self._lines(steps)
        may_show_people = self.config.look.photos == "all"
        if self._looks and with_looks:
            self._looks.on_look = lambda look: looks[look.request.camera_name, look.request.stamp_ns].append(look)
            lines = list(lines)
        for index, camera_name, stamp_ns, fused, camera, quarter_turns, until_ns in lines:
            answered = (look for look in looks.pop((camera_name, stamp_ns), ()) if look.embedding is not None)
            taken = {fused.row_of(look.request.box): RecordedLook(*look[1:], may_show_people) for look in answered}
            model = self._looks.embedding_model if self._looks else ""
            as_recorded = turned_detections(replace(fused, looks=taken), camera, -quarter_turns)
            yield detections_line(index, stamp_ns, as_recorded, until_ns, model)

    def _lines(self, steps: Iterable[Step]) -> Iterator[_Line]:
        """Each waits to learn what is passed over next."""
        waiting = None
        for frame, found in steps:
            if waiting:
                yield waiting(self._take_passed_over_ns())
            waiting = partial(
                _Line, frame.index, frame.camera_name, frame.stamp_ns, found, frame.camera, frame.quarter_turns
            )
        if waiting:
            yield waiting(self._take_passed_over_ns())

    def _take_passed_over_ns(self) -> int | None:
        stamp_ns, self._passed_over_ns = self._passed_over_ns, None
        return stamp_ns

    def _pass_over(self, frame: PassedOver) -> None:
        self.mapper.pass_over()
        self._passed_over, self._passed_over_ns = self._passed_over + 1, frame.stamp_ns

    def _held_until_judged(self, frames: Iterator[Frame | PassedOver]) -> Iterator[Frame | PassedOver]:
        """Read on to the check's first verdict before a model spends seconds on each frame."""
        held, size = deque[Frame | PassedOver](), 0
        for frame in frames:
            held.append(frame)
            if isinstance(frame, Frame):
                size += frame.depth_m.nbytes + (0 if frame.color is None else frame.color.nbytes)
            if self._check.has_judged or size > _MAX_HELD_BYTES or len(held) >= _MAX_HELD_FRAMES:
                break
        while held:
            yield held.popleft()
        yield from frames

    def _fuse(self, frame: Frame, found: SceneGraph2D) -> bool:
        """False if the frame is dropped."""
        with self._stopwatch.stage("input_check"):
            self._check.add_boxes(frame, found)
        if not self.fused:
            with self._stopwatch.stage("start"):
                self.mapper.warm_up()
        with self._stopwatch.stage("fusion"):
            kept = select(found, self.config.detector)
            try:
                self.mapper.add(frame, kept)
            except FrameError as error:
                self.source.drops.add_error(error)
                return False
            self._counts.add(_picture(frame), found, kept, self.config)
        self.fused += 1
        return True

    def _why_empty(self, unconfirmed: int) -> str:
        now, before = self.mapper.stats(), self._stats_at_start
        keyframes, without_depth = (
            now.get(name, default) - before.get(name, 0)
            for name, default in (("keyframes", self.fused), ("detections_without_depth", 0))
        )
        return "no objects: " + self._counts.why_empty(
            self.detector, self.config, keyframes, without_depth, unconfirmed
        )

    def graph(self) -> SceneGraph:
        drops, (first, others) = self.source.drops, self._detector_times.tolist()
        with self._stopwatch.stage("input_check"):
            self._check.conclude()
            if isinstance(self.detector, RecordedDetector):
                self._check.check_numbering(self.detector, self.source.length)
            self.mapper.check_origin()
        if not self.fused:
            raise NopaError(f"no frame could be fused: {drops.commonest() or 'the input has none'}")
        with self._stopwatch.stage("graph"):
            graph = self.mapper.graph()
        detector_s, pictures = others if others[1] else first
        stats: dict[str, object] = {
            "frames_passed_over": self._passed_over,
            "frames_dropped": drops.counts.total(),
            "drops": dict(drops.counts),
            "detector": self.detector.description,
            "detector_ms_mean": 1000 * detector_s / pictures,
            "peak_ram_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            / (2**20 if sys.platform == "darwin" else 2**10),
            "peak_vram_mb": torch.cuda.max_memory_reserved() / 2**20 if torch.cuda.is_initialized() else None,
            **(self._looks.stats if self._looks else {}),
        }
        if not graph.objects:
            stats["why_empty"] = self._why_empty(len(graph.unconfirmed))
        seconds = self._stopwatch.seconds()
        stats |= {"wall_seconds": sum(seconds.values()), "stage_seconds": seconds}
        return replace(graph, stats={**graph.stats, **stats})


def run(path: Path | str, config: Config | None = None, max_frames: int | None = None) -> SceneGraph:
    """The scene graph of a bag, a scan or a TUM folder."""
    stopwatch, config = Stopwatch(), config or load_config()
    pipeline = Pipeline(open_source(path, config), config, stopwatch=stopwatch)
    for _ in pipeline.steps(max_frames):
        pass
    return pipeline.graph()
