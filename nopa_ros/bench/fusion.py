"""Fusion's time for a frame, by stage, and against the Gaussian baseline and the plain loop."""

from statistics import fmean

from nopa_ros.bench.common import Figures, Sample, cpu_ms, fused, fusion_ms, room_walk
from nopa_ros.bench.plain import PlainFusion
from nopa_ros.bench.stages import stage_shares
from nopa_ros.config import Config, load_config
from nopa_ros.core.device import one_thread
from nopa_ros.mapper import Mapper

_LOOP = "plain NumPy loop of the paper"


def _one_pass(config: Config, samples: list[Sample]) -> dict[str, float]:
    """The milliseconds of a frame, by method."""
    methods = {
        "default preset": config,
        "the same, every frame a keyframe": config.changed({"fusion.keyframes": False}),
    }
    methods |= {
        f"{name} preset": load_config({"preset": name, "device": config.device}) for name in ("paper", "gaussian")
    }
    plain = PlainFusion(methods["paper preset"].fusion)
    times = {name: fusion_ms(Mapper(settings), samples) for name, settings in methods.items()}
    return times | {_LOOP: fmean(cpu_ms(plain.add, *sample) for sample in samples)}


@one_thread()
def measure(config: Config, full: bool) -> Figures:
    samples = room_walk()
    _one_pass(config, samples[:20])  # This fills the libraries' own caches.
    passes = [_one_pass(config, samples) for _ in range(7 if full else 2)]
    means = {name: fmean(each[name] for each in passes) for name in passes[0]}
    stages = {stage: share * means["default preset"] for stage, share in stage_shares(Mapper(config), samples).items()}
    return {
        "detections a frame": fmean(len(graph.labels) for _, graph in samples),
        "percent keyframes": 100 * fused(config, samples).stats()["keyframes"] / len(samples),
        **{f"{name}, ms a frame": ms for name, ms in (stages | means).items()},
        "default preset, times faster than the loop": means[_LOOP] / means["default preset"],
    }
