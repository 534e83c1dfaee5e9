"""Inputs and clocks that the sections share."""

import os
import platform
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

import numba
import numpy as np
import torch

from nopa_ros.checks import ros_is_sourced
from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.frame import Frame, untimed_stamp_ns
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.mapper import Mapper
from nopa_ros.perception.detector import Detector
from nopa_ros.pipeline import Pipeline
from nopa_ros.simulation.sensor import lens, walk
from nopa_ros.sources.inputs import open_source

Sample = tuple[Frame, SceneGraph2D]
Figures = dict[str, Any]


def hardware(config: Config) -> Figures:
    cpu, device = platform.processor() or platform.machine(), pick_device(config.device)
    with suppress(OSError, IndexError):
        cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return {
        "cpu": f"{cpu}, {os.cpu_count()} cores",
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "software": f"Python {platform.python_version()}, torch {torch.__version__}, NumPy {np.__version__}, "
        f"Numba {numba.__version__}",
    }


def titled(title: str, figures: Figures) -> Figures:
    return {f"{title}: {name}": value for name, value in figures.items()}


@cache
def room_walk() -> list[Sample]:
    """One walk through a simulated room: 160 frames of 640x480, with noisy detections."""
    return walk(seed=0, frames=160, camera=lens(640, 480))


def looped(samples: list[Sample], count: int, start: int = 0) -> Iterator[Sample]:
    """The walk again and again, while the clock goes on."""
    for index in range(start, start + count):
        frame, graph = samples[index % len(samples)]
        yield replace(frame, index=index, stamp_ns=untimed_stamp_ns(index)), graph


def fused(config: Config, samples: Iterable[Sample]) -> Mapper:
    mapper = Mapper(config)
    for sample in samples:
        mapper.add(*sample)
    return mapper


def wall_ms(action: Callable[..., object], *arguments: Any) -> float:
    """The time of one call, to the end of any work that it queued on a GPU."""
    start = time.perf_counter()
    action(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


def cpu_ms(action: Callable[..., object], *arguments: Any) -> float:
    """This thread's own time in one call, which other programs barely move."""
    start = time.thread_time()
    action(*arguments)
    return 1000 * (time.thread_time() - start)


def fusion_ms(mapper: Mapper, samples: Iterable[Sample]) -> float:
    """The mean time of a frame, without compiling."""
    mapper.warm_up()
    timer = cpu_ms if mapper.device == "cpu" else wall_ms
    return fmean(timer(mapper.add, *sample) for sample in samples)


def run_stats(path: Path, config: Config, detector: Detector, max_frames: int | None = None) -> Figures:
    """Of a whole run. Its times leave out opening the input and loading the detector."""
    pipeline = Pipeline(open_source(path, config), config, detector)
    for _ in pipeline.steps(max_frames):
        pass
    return dict(pipeline.graph().stats)


def against_decoding(path: Path, config: Config, run: Callable[[], Figures], repeats: int) -> Figures:
    """The quickest `run` of an input, by stage, and the quickest decoding of its frames in one thread."""
    runs, decoding_ms = [], []
    for _ in range(repeats):
        decoding_ms.append(wall_ms(sum, (1 for _ in open_source(path, config).frames())))
        runs.append(run())
    stats = min(runs, key=lambda stats: stats["wall_seconds"])
    return by_stage(stats) | {
        "decoding alone, ms a frame": min(decoding_ms) / stats["frames_fused"],
        "the run over decoding alone": 1000 * stats["wall_seconds"] / min(decoding_ms),
    }


def by_stage(stats: Figures) -> Figures:
    seconds = {"in all": stats["wall_seconds"], **stats["stage_seconds"]}
    return {f"{stage}, ms a frame": 1000 * part_s / stats["frames_fused"] for stage, part_s in seconds.items()}


def has_ros() -> bool:
    return bool(ros_is_sourced() and shutil.which("ros2") and find_spec("tf2_ros") and find_spec("nopa_ros.msg"))
