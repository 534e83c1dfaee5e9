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
from nopa_ros.bench.common import Figures, milliseconds
from nopa_ros.bench.handheld import Walk
from nopa_ros.bench.models import with_random_models
from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import pose_parts
from nopa_ros.perception.loading import load_detector, load_second_look
from nopa_ros.perception.namers.embedder import Embedder
from nopa_ros.sources.inputs import open_source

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


def _by_stage(name: str, stats: Figures) -> Figures:
    ms_a_frame = 1000 / stats["frames_fused"]
    stages = {f"{name}: {stage}, ms": seconds * ms_a_frame for stage, seconds in stats["stage_seconds"].items()}
    return {f"{name}, ms a frame": sum(stages.values()), **stages}


def _measure(path: Path, config: Config, repeats: int) -> Figures:
    """Opening the input and loading the models are the start, which another section times."""
    detector = load_detector(config)
    second_look = load_second_look(config, detector)

    def run(max_frames: int | None = None) -> Figures:
        with patch.object(pipeline, "load_second_look", return_value=second_look):
            stages = pipeline.Pipeline(open_source(path, config), config, detector)
        for _ in stages.steps(max_frames):
            pass
        return dict(stages.graph().stats)

    if second_look:
        second_look.prepare()
    run(1 if pick_device(config.device).type == "cpu" else None)  # A GPU records each size of batch on its own.
    with _taped(pipeline, "detect_all") as detections, _taped(Embedder, "embed_images") as embeddings:
        whole = run()
    replays, decoding_ms = [], []
    for _ in range(repeats):
        frames = open_source(path, config).frames()
        decoding_ms.append(milliseconds(lambda frames: sum(1 for _ in frames), [(frames,)])[0])
        with detections(), embeddings():
            replays.append(run())
    replay = min(replays, key=lambda stats: stats["wall_seconds"])
    return {
        "frames": whole["frames_fused"],
        "second looks": whole.get("looks", 0),
        **_by_stage("the run", whole),
        **_by_stage("replayed", replay),
        "decoding alone, ms a frame": float(min(decoding_ms) / whole["frames_fused"]),
        "replayed over decoding": float(1000 * replay["wall_seconds"] / min(decoding_ms)),
    }


def measure(config: Config, full: bool, recording: Path | None = None) -> Figures:
    repeats = 7 if full else 3
    if recording:
        return _measure(recording, config, repeats)
    is_long = full or pick_device(config.device).type != "cpu"
    walk = Walk(_LAPS_S if is_long else _LAPS_S // 4, _LAPS_S, _RATE_HZ)
    with with_random_models(config) as config, tempfile.TemporaryDirectory() as folder, walk.with_true_boxes():
        return _measure(Path(folder), config.changed(_write_tum(Path(folder), walk.frames())), repeats)
