"""The whole default run by stage, and what is left of it when the networks take no time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from nopa_ros import pipeline
from nopa_ros.bench.common import Figures, against_decoding, by_stage, run_stats, titled
from nopa_ros.bench.handheld import Walk
from nopa_ros.bench.models import with_random_models
from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import pose_parts
from nopa_ros.perception.loading import load_detector, load_second_look
from nopa_ros.perception.namers.embedder import Embedder

_RATE_HZ, _LAPS_S = 5, 60  # At this rate and pace, every frame is detected.
_TUM_UNITS_PER_M = 5000


def _write_tum(folder: Path, frames: Iterable[Frame]) -> Figures:
    """With JPEG colour and PNG depth, as most recordings have. Returns the settings that read it."""
    lists: dict[str, list[str]] = {"rgb": [], "depth": [], "groundtruth": []}
    for frame in frames:
        assert frame.color is not None
        time_s, (position, quaternion) = frame.stamp_ns / 1e9, pose_parts(frame.world_T_camera)
        cv2.imwrite(str(folder / f"{frame.index}.jpg"), frame.color[..., ::-1])
        cv2.imwrite(str(folder / f"{frame.index}.png"), np.rint(frame.depth_m * _TUM_UNITS_PER_M).astype(np.uint16))
        lists["rgb"].append(f"{time_s} {frame.index}.jpg")
        lists["depth"].append(f"{time_s} {frame.index}.png")
        lists["groundtruth"].append(" ".join(map(str, (time_s, *position, *quaternion))))
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(lines))
    return {"camera.intrinsics": [frame.camera.fx, frame.camera.fy, frame.camera.cx, frame.camera.cy]}


@contextmanager
def _taped(owner: object, name: str) -> Iterator[Callable[[], Any]]:
    """Remembers what a function returns. Gives a context in which it returns the same again, in order and at once."""
    function, answers = getattr(owner, name), []

    def remember(*arguments: Any) -> Any:
        answers.append(function(*arguments))
        return answers[-1]

    def replayed() -> Any:
        remaining = iter(answers)
        return patch.object(owner, name, lambda *_: next(remaining))

    with patch.object(owner, name, remember):
        yield replayed


def _measure(path: Path, config: Config, repeats: int) -> Figures:
    """Opening the input and loading the models are the start, which another section times."""
    detector = load_detector(config)
    if second_look := load_second_look(config, detector):
        second_look.prepare()
    with patch.object(pipeline, "load_second_look", return_value=second_look):
        # A GPU records each length of batch at its first use.
        run_stats(path, config, detector, 1 if pick_device(config.device).type == "cpu" else None)
        with _taped(pipeline, "detect_all") as detections, _taped(Embedder, "embed_images") as embeddings:
            whole = run_stats(path, config, detector)

        def replay() -> Figures:
            with detections(), embeddings():
                return run_stats(path, config, detector)

        replayed = against_decoding(path, config, replay, repeats)
    counts = {"runs on": whole["detector"], "frames": whole["frames_fused"], "second looks": whole.get("looks", 0)}
    return counts | titled("with the networks", by_stage(whole)) | titled("replayed", replayed)


def measure(config: Config, full: bool, recording: Path | None = None) -> Figures:
    repeats = 7 if full else 3
    if recording:
        return _measure(recording, config, repeats)
    is_long = full or pick_device(config.device).type != "cpu"
    walk = Walk(_LAPS_S if is_long else _LAPS_S // 4, _LAPS_S, _RATE_HZ)
    with tempfile.TemporaryDirectory() as folder, walk.with_true_boxes():
        settings = _write_tum(Path(folder), walk.frames())
        return _measure(Path(folder), with_random_models(config).changed(settings), repeats)
