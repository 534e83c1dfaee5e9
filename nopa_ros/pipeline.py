"""A recorded input through the detector and the mapper, timed."""

import logging
import resource
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from nopa_ros.config import Config, load_config
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.mapper import Mapper
from nopa_ros.perception.counts import DetectionCounts
from nopa_ros.perception.detector import Detector, Picture, select
from nopa_ros.perception.detectors.recorded import RecordedDetector, detections_line
from nopa_ros.perception.loading import load_detector, load_second_look
from nopa_ros.perception.namers.image_store import by_image
from nopa_ros.sources.base import PassedOver, Source
from nopa_ros.sources.consistency.check import InputCheck
from nopa_ros.sources.inputs import open_source
from nopa_ros.sources.selection import make_selector
from nopa_ros.warm_up import warm_up_aside

log = logging.getLogger("nopa")

_FRAMES_AHEAD, _BLANK_PICTURES = 4, 4
#: Few enough that a request to stop is met within a few seconds on a CPU.
_LOOKS_AT_ONCE = 6
#: Keyframes for which a view waits for a better one. Nobody watches a recording, and each look costs half a second.
_LOOK_PATIENCE = 300
_FAINT_SCORE = 0.05
_MAX_HELD_BYTES, _MAX_HELD_FRAMES = 256 << 20, 1000

Step = tuple[Frame, SceneGraph2D]
#: Goes round the frames, those that are passed over included, to show how far a run is.
Progress = Callable[[Iterable[Frame | PassedOver]], Iterable[Frame | PassedOver]]


class Pipeline:
    def __init__(
        self, source: Source, config: Config, detector: Detector | None = None, resume: Path | None = None
    ) -> None:
        self.source, self.config = source, config.for_dataset(source.dataset)
        self.mapper = (
            Mapper.load(resume, self.config, source.frame_id) if resume else Mapper(self.config, source.frame_id)
        )
        if self.config.floor.map_topic:
            self.mapper.use_floor_plan(source.floor_plan(self.config.floor.map_topic))
        if not detector and not self.config.detections:
            warm_up_aside(self.config)
        self.detector = detector or load_detector(self.config)
        self._second_look = load_second_look(self.config, self.detector)
        self._needs_color = self.detector.needs_color or self._second_look is not None
        self.stop = threading.Event()  #: once it is set, no further frame or second look is taken
        self.fused, self._looks, self._expired_looks, self._look_seconds = 0, 0, 0, 0.0
        self._passed_over = 0
        self._passed_over_ns: int | None = None  # The stamp of the last such frame that is not yet recorded.
        self._check = InputCheck(self.config)
        self._counts, self._stats_at_start = DetectionCounts(), self.mapper.stats()
        self._blank_pictures = deque[Picture](maxlen=_BLANK_PICTURES)
        self._detector_seconds: list[float] = [0.0, 0.0]  # the first frame, which includes any export; the others
        if self._second_look:
            self._second_look.look_for(self.config.detector.vocabulary)

    def steps(self, max_frames: int | None = None, progress: Progress = iter) -> Iterator[Step]:
        """Yields each frame that the detector has seen, once it is in the map. One that cannot be used is counted.

        Any other NopaError refuses the input. Any other exception is a bug, after which `graph` still works.
        """
        recording = self.detector if isinstance(self.detector, RecordedDetector) else None
        selector = make_selector(self.config, recording)
        selected = self.source.selected(selector, self._needs_color, _FRAMES_AHEAD, max_frames)
        frames = self._check.passed(selected, self.source.drops)
        for frame in progress(self._held_until_judged(frames) if self._needs_color else frames):
            if isinstance(frame, PassedOver):
                self._pass_over(frame)
            elif detections := self._detect_and_fuse(frame):
                yield frame, detections
            if self.stop.is_set() and self.fused:
                return
        if self._second_look and (left := len({look.object_id for look in self.mapper.wanted_looks(final=True)})):
            log.info("taking a second look at %d more objects; Ctrl-C saves without them", left)
            self._take_looks(final=True)

    def recorded(self, steps: Iterable[Step]) -> Iterator[bytes]:
        """This pipeline's `steps` as the lines of a detections file. Each waits to learn what is passed over next."""
        waiting = None
        for frame, detections in steps:
            if waiting:
                yield waiting(self._take_passed_over_ns())
            waiting = partial(detections_line, frame.index, frame.stamp_ns, detections)
        if waiting:
            yield waiting(self._take_passed_over_ns())

    def _take_passed_over_ns(self) -> int | None:
        stamp_ns, self._passed_over_ns = self._passed_over_ns, None
        return stamp_ns

    def _pass_over(self, frame: PassedOver) -> None:
        self.mapper.pass_over()
        self._passed_over, self._passed_over_ns = self._passed_over + 1, frame.stamp_ns

    def _detect_and_fuse(self, frame: Frame) -> SceneGraph2D | None:
        """None if the frame is dropped."""
        try:
            start = time.perf_counter()
            detections = self.detector.detect(Picture(frame.color, frame.stamp_ns, frame.index), self.config.detector)
            self._detector_seconds[self.fused > 0] += time.perf_counter() - start
            self._fuse(frame, detections)
        except FrameError as error:
            self.source.drops.add_error(error)
            return None
        self.fused += 1
        self._take_looks(final=False)
        return detections

    def _take_looks(self, final: bool) -> None:
        """Answer all that the map asks. Nothing here goes by the clock, so a run is repeatable."""
        while self._second_look and (wanted := self.mapper.wanted_looks(final=final, patience=_LOOK_PATIENCE)):
            for requests in by_image(wanted, _LOOKS_AT_ONCE):
                if self.stop.is_set():
                    return
                start = time.perf_counter()
                looks = self._second_look.answer(requests)
                self.mapper.add_looks(looks, self._second_look.embedding_model)
                self._looks += len(looks)
                self._expired_looks += sum(look.embedding is None for look in looks)
                self._look_seconds += time.perf_counter() - start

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

    def _fuse(self, frame: Frame, detections: SceneGraph2D) -> None:
        self._check.add_boxes(frame, detections)
        kept = select(detections, self.config.detector)
        keyframes_before = self.mapper.map.keyframes.count
        self.mapper.add(frame, kept)
        if self._second_look and frame.color is not None and self.mapper.map.keyframes.count > keyframes_before:
            self._second_look.remember(frame.camera_name, frame.stamp_ns, frame.color, detections)
        self._counts.add(detections, kept, self.config)
        if not self._counts.found and (self.fused + 1).bit_count() == 1:  # frames 1, 2, 4, 8...: a spread of any run
            self._blank_pictures.append(Picture(frame.color, frame.stamp_ns, frame.index))

    def _why_empty(self) -> str:
        if not self._counts.found:
            # A model leaves out what scores too little, so only another try can tell how near it came.
            lenient = self.config.detector.model_copy(update={"min_score": _FAINT_SCORE})
            looks = [self.detector.detect(picture, lenient) for picture in self._blank_pictures]
            if best := max(float(look.scores.max(initial=0)) for look in looks):
                return f"no objects: {self._counts.under_threshold(best)} in a sample of {len(looks)} frames"
        now, before = self.mapper.stats(), self._stats_at_start
        keyframes, without_depth = (
            now.get(name, default) - before.get(name, 0)
            for name, default in (("keyframes", self.fused), ("detections_without_depth", 0))
        )
        return f"no objects: {self._counts.why_empty(self.config, self.fused, keyframes, without_depth)}"

    def graph(self) -> SceneGraph:
        drops, (first, others) = self.source.drops, self._detector_seconds
        self._check.conclude()
        if isinstance(self.detector, RecordedDetector):
            self._check.check_numbering(self.detector, self.source.length)
        self.mapper.check_origin()
        if not self.fused:
            raise NopaError(f"no frame could be fused: {drops.commonest() or 'the input has none'}")
        graph = self.mapper.graph()
        stats = {
            "frames_passed_over": self._passed_over,
            "frames_dropped": drops.counts.total(),
            "drops": dict(drops.counts),
            "detector": self.detector.description,
            "detector_ms_mean": 1000 * (others / (self.fused - 1) if self.fused > 1 else first),
            "peak_ram_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            / (2**20 if sys.platform == "darwin" else 2**10),
            "peak_vram_mb": torch.cuda.max_memory_reserved() / 2**20 if torch.cuda.is_initialized() else None,
        }
        if self._second_look:
            stats |= {"looks": self._looks, "looks_expired": self._expired_looks, "look_seconds": self._look_seconds}
        if not graph.objects:
            stats["why_empty"] = self._why_empty()
        return replace(graph, stats={**graph.stats, **stats})


def run(path: Path | str, config: Config | None = None, max_frames: int | None = None) -> SceneGraph:
    """The scene graph of a bag, a scan or a TUM folder."""
    config = config or load_config()
    pipeline = Pipeline(open_source(path, config), config)
    for _ in pipeline.steps(max_frames):
        pass
    return pipeline.graph()
