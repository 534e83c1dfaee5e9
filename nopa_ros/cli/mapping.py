"""A pipeline run by a command: whatever ends it, and whichever output fails, the rest of its work is saved."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.cli.terminal import frame_progress
from nopa_ros.core.errors import NopaError
from nopa_ros.core.printing import printable

if TYPE_CHECKING:
    from nopa_ros.core.frame import Frame
    from nopa_ros.core.graph import SceneGraph
    from nopa_ros.core.graph2d import SceneGraph2D
    from nopa_ros.pipeline import Pipeline

log = logging.getLogger("nopa")

_LOOKS = "second look: {looks} views in {look_seconds:.0f} s; {looks_expired} were no longer kept"


class Mapping:
    def __init__(self, pipeline: "Pipeline", stop: threading.Event, max_frames: int | None = None) -> None:
        self.graph: SceneGraph | None = None  #: set once `steps` is exhausted, if there is one to save
        self.refused = False  #: the input was refused, so its map must not be saved
        self.crashed = False  #: an unexpected exception, which is a bug of ours, has been reported
        self.written: list[Path] = []
        self._pipeline, self._stop, self._write_failed = pipeline, stop, False
        pipeline.stop = stop
        self.steps = self._steps(max_frames)

    def _steps(self, max_frames: int | None) -> Iterator[tuple["Frame", "SceneGraph2D"]]:
        pipeline = self._pipeline
        try:
            yield from pipeline.steps(
                max_frames, lambda frames: frame_progress(frames, pipeline.source, pipeline.config, max_frames)
            )
        except Exception as error:
            self._end_with(error)
        if self.refused or (self.crashed and not pipeline.fused):
            return
        try:
            self.graph = pipeline.graph()
        except Exception as error:
            self._end_with(error)

    def _end_with(self, error: Exception) -> None:
        if isinstance(error, NopaError):
            self.refused = True
            log.error("error: %s", error)
        else:
            self._report_bug(error)

    def _report_bug(self, error: Exception) -> None:
        self.crashed = True
        log.error("error: this is a bug in nopa_ros; please report it. What was finished is saved.", exc_info=error)

    def finish(self) -> None:
        """Take the steps that are left."""
        for _ in self.steps:
            pass

    def write(self, path: Path, save: Callable[[], bool | None]) -> None:
        """Call `save`, which writes `path` or returns False. A failure is reported, and stops no other output."""
        try:
            if save() is not False:
                self.written.append(path)
        except NopaError as error:
            self._write_failed = True
            log.error("error: %s", error)
        except Exception as error:
            self._report_bug(error)

    def report(self) -> str:
        ending = "failed; " if self.exit_code == 1 else "interrupted; " if self._stop.is_set() else ""
        return f"{ending}wrote {', '.join(map(str, self.written))}"

    @property
    def exit_code(self) -> int:
        if self.refused or self.crashed or self._write_failed:
            return 1
        return 130 if self._stop.is_set() else 0


def summary(graph: "SceneGraph") -> str:
    stats, labels = graph.stats, Counter(item.label for item in graph.objects)
    drops = ", ".join(f"{count} {cause}" for cause, count in stats["drops"].items())
    commonest = ", ".join(f"{count} {label}" for label, count in labels.most_common(15))
    passed_over = f", of which {number} brought nothing new" if (number := stats["frames_passed_over"]) else ""
    stages = ", ".join(f"{stage.replace('_', ' ')} {seconds:.1f}" for stage, seconds in stats["stage_seconds"].items())
    return "\n".join(
        [
            f"{stats['frames_fused']} frames fused" + passed_over + (f"; dropped: {drops}" if drops else ""),
            "{detector}: {detector_ms_mean:.1f} ms a frame; fusion: {fusion_ms_mean:.2f} ms".format_map(stats),
            *([_LOOKS.format_map(stats)] if "looks" in stats else []),
            f"{stats['wall_seconds']:.1f} s in all: {stages}",
            f"{len(graph.objects)} objects and {len(graph.relations)} relations in the frame {graph.frame_id!r}"
            + (f"; a search also reaches {len(graph.unconfirmed)} unconfirmed" if graph.unconfirmed else ""),
            printable(commonest or stats.get("why_empty", "")) + (", ..." if len(labels) > 15 else ""),
            printable(f"never detected: {', '.join(names)}") if (names := stats.get("names_never_detected")) else "",
        ]
    ).strip()
