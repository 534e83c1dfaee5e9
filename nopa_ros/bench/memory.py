"""Memory for each object, and over a long run in one room."""

import os
import tracemalloc
from pathlib import Path

from nopa_ros.bench.common import Figures, fusion_ms, looped, room_walk
from nopa_ros.bench.growth import large_map
from nopa_ros.config import Config
from nopa_ros.core.device import one_thread
from nopa_ros.mapper import Mapper


def _resident_mb_after(mapper: Mapper, frames: int) -> float:
    """Of this process, once that many frames have been fused in all. Only Linux tells it; 0 elsewhere."""
    fusion_ms(mapper, looped(room_walk(), frames - mapper.frames, mapper.frames))
    mapper.graph()
    sizes = Path("/proc/self/statm")
    return int(sizes.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20 if sizes.exists() else 0.0


@one_thread()
def measure(config: Config, full: bool) -> Figures:
    fusion_ms(Mapper(config), room_walk())  # The memory of the frames and of the compiler is not the map's.
    tracemalloc.start()
    mapper = large_map(config, 10_000)
    objects = len(mapper.graph().objects)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    mapper, frames = Mapper(config), 100_000 if full else 4800
    early_mb, late_mb = _resident_mb_after(mapper, frames // 5), _resident_mb_after(mapper, frames)
    return {
        "KB an object, with its snapshot": size / objects / 1024,
        f"MB gained between frames {frames // 5:,} and {frames:,} in one room": late_mb - early_mb,
    }
