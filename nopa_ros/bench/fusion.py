"""Fusion's time for a frame, by stage, and against the plain loop."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch.utils._python_dispatch import TorchDispatchMode

from nopa_ros.bench.common import Figures, milliseconds, one_thread, room_walk
from nopa_ros.bench.plain import PlainFusion
from nopa_ros.config import Config, load_config
from nopa_ros.mapper import Mapper

_STAGES = {
    "lift, Hellinger, projection": ("_observe",),
    "association, MMD": ("_associate",),
    "merge, resampling": ("_spawn", "_absorb"),
    "votes, existence, upkeep": ("_miss", "_vote", "_cluster", "_forget", "_join_fragments"),
}


class OperationCounter(TorchDispatchMode):
    """Counts the tensor operations that would be kernel launches on a GPU: all but views."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not func.is_view and "lift_fresh" not in str(func)
        return func(*args, **(kwargs or {}))


def _by_stage(config: Config) -> Figures:
    mapper, seconds = Mapper(config), dict.fromkeys(_STAGES, 0.0)

    def timed(stage: str, method: Callable[..., Any], *args: Any) -> Any:
        start = time.perf_counter()
        result = method(*args)
        seconds[stage] += time.perf_counter() - start
        return result

    for stage, names in _STAGES.items():
        for name in names:
            setattr(mapper.map, name, partial(timed, stage, getattr(mapper.map, name)))
    milliseconds(mapper.add, room_walk())
    return {f"{stage}, ms": 1000 * total / mapper.frames for stage, total in seconds.items()}


def measure(config: Config, full: bool) -> Figures:
    samples, paper = room_walk(), load_config({"preset": "paper", "device": config.device})
    every_frame = config.changed({"fusion.keyframes": False})
    makers: dict[str, Callable[[], Any]] = {
        "default": lambda: Mapper(config),
        "every": lambda: Mapper(every_frame),
        "paper": lambda: Mapper(paper),
        "plain": lambda: PlainFusion(paper.fusion),
    }
    with one_thread():
        runs = [
            {name: milliseconds(make().add, samples) for name, make in makers.items()} for _ in range(8 if full else 3)
        ]
        stages = _by_stage(config)
        mapper = Mapper(config)
        with OperationCounter() as operations:
            milliseconds(mapper.add, samples)
    times = {name: np.concatenate([run[name] for run in runs[1:]]) for name in makers}
    mean, keyframes = {name: float(values.mean()) for name, values in times.items()}, mapper.stats()["keyframes"]
    return {
        "detections a frame": float(np.mean([len(graph.labels) for _, graph in samples])),
        "default preset, ms a frame": mean["default"],
        **stages,
        "p99 over the mean": float(np.percentile(times["default"], 99)) / mean["default"],
        "percent keyframes": 100 * keyframes / len(samples),
        "tensor operations a keyframe": operations.count / keyframes,
        "default, every frame a keyframe, ms": mean["every"],
        "paper preset, ms": mean["paper"],
        "plain NumPy loop of the paper, ms": mean["plain"],
        "default preset, times faster than the loop": mean["plain"] / mean["default"],
        "paper preset, times faster than the loop": mean["plain"] / mean["paper"],
    }
