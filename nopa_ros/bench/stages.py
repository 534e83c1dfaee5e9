"""Where the particle method's time goes, by a profiler."""

import cProfile
import inspect
from collections.abc import Iterable
from pathlib import Path
from types import CodeType

from nopa_ros.bench.common import Sample
from nopa_ros.fusion.methods.particles import ParticleMethod
from nopa_ros.mapper import Mapper

#: The modules whose functions the method calls in each stage
_MODULES = {
    "keyframes, floor": ("keyframes", "shot", "floor"),
    "lift": ("lift", "foreground"),
    "depth sketch": ("sketching",),
    "projection": ("project",),
    "association, MMD": ("match", "associate"),
    "merge, box fit": ("absorb", "carve", "resample", "shape", "view_fit"),
    "existence, joining": ("existence", "joining", "shadows"),
    "reading and changing the map": ("objects", "labels", "scene_map"),
}
_STAGE_OF = {module: stage for stage, modules in _MODULES.items() for module in modules}


def stage_shares(mapper: Mapper, samples: Iterable[Sample]) -> dict[str, float]:
    """They add up to 1. The profiler slows Python and not the compiled loops, so they are rough."""
    mapper.warm_up()
    with cProfile.Profile() as profiler:
        for sample in samples:
            mapper.add(*sample)
    seconds, total_s = dict.fromkeys(_MODULES, 0.0), 0.0
    for caller in profiler.getstats():
        if caller.code is Mapper.add.__code__:
            total_s = caller.totaltime
        elif _file(caller.code) == Path(inspect.getfile(ParticleMethod)):
            for call in caller.calls or ():
                if stage := _STAGE_OF.get(_file(call.code).stem):
                    seconds[stage] += call.totaltime
    seconds["the rest"] = total_s - sum(seconds.values())
    return {stage: part_s / total_s for stage, part_s in seconds.items()}


def _file(code: CodeType | str) -> Path:
    """The profiler gives only a name for a function that is built in."""
    return Path(code.co_filename if isinstance(code, CodeType) else "")
