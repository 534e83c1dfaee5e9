"""How much the default pipeline slows while other programs fill every core."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from nopa_ros.bench.common import Figures, looped, room_walk
from nopa_ros.bench.models import with_random_models
from nopa_ros.config import Config
from nopa_ros.mapper import Mapper
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.effort import embedder_of
from nopa_ros.perception.loading import load_detector
from nopa_ros.perception.namers.embedder import Embedder, crop

#: It ends by itself if the benchmark is killed.
_FILL_A_CORE = "import os, sys\nprint(flush=True)\nwhile os.getppid() == int(sys.argv[1]): sum(range(10**6))"
_FRAMES_IN_TURN = 3


@contextmanager
def _other_programs(count: int) -> Iterator[None]:
    with ExitStack() as running:
        for _ in range(count):
            command = [sys.executable, "-c", _FILL_A_CORE, str(os.getpid())]
            program = running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            running.callback(program.kill)
            assert program.stdout
            program.stdout.readline()
        yield


def _seconds(step: Callable[[], None], others: int) -> tuple[float, float]:
    """For a frame: by the clock, and of this process's CPU time."""
    with _other_programs(others):
        clock, cpu = time.perf_counter(), time.process_time()
        for _ in range(_FRAMES_IN_TURN):
            step()
        return (time.perf_counter() - clock) / _FRAMES_IN_TURN, (time.process_time() - cpu) / _FRAMES_IN_TURN


def measure(config: Config, full: bool) -> Figures:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    config, samples = with_random_models(config), looped(room_walk(), sys.maxsize)
    detector, embedder, mapper = load_detector(config), Embedder(config, embedder_of(config)), Mapper(config)

    def step() -> None:
        """A detection, fusion and one second look. Fusion is given the simulator's detections."""
        frame, detections = next(samples)
        picture = Picture(frame.color, frame.stamp_ns, frame.index)
        detector.detect(picture, config.detector)
        mapper.add(frame, detections)
        embedder.embed_images([crop(picture.rgb, (200, 150, 360, 300))])

    step()
    turns = [(_seconds(step, 0), _seconds(step, cores)) for _ in range(10 if full else 3)]
    (quiet_s, quiet_cpu_s), (busy_s, busy_cpu_s) = np.median(turns, axis=0).tolist()
    return {
        "a frame with a second look, ms": 1000 * quiet_s,
        "other programs, each filling a core": cores,
        "times slower beside them": busy_s / quiet_s,
        "CPU time beside them, over that alone": busy_cpu_s / quiet_cpu_s,
    }
