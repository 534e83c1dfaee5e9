"""How right the rooms are in simulated homes, and what they cost in a small building and in a large one."""

from dataclasses import replace

import numpy as np

from nopa_ros.bench.common import Figures, Sample, cpu_ms, fused, fusion_ms, titled
from nopa_ros.config import Config
from nopa_ros.simulation.drift import planar
from nopa_ros.simulation.home import Home
from nopa_ros.simulation.home_walk import score_rooms, walk_through
from nopa_ros.simulation.sensor import Jitter

_HOMES_APART_M, _HOMES_A_ROW = 16.0, 5
_FRAMES_BETWEEN_UPDATES = 10  # Two seconds, as in the node.


def _accuracy(config: Config, count: int) -> Figures:
    """Every fourth home has two storeys. The walk enters none, half or all of the rooms."""
    totals = np.zeros(5, int)
    for seed in range(100, 100 + count):
        height_m = 1.3 if seed % 4 == 0 else (0.5, 1.0, 1.5)[seed % 4 - 1]
        home = Home(seed, 1 + (seed % 4 == 0), entered=seed % 3 / 2, camera_height_m=height_m)
        graph = fused(config, walk_through(home, jitter=Jitter(0.01, 0.3))).graph()
        right, found = score_rooms(home, graph)
        named = sum(room.label == home.rooms[index].label for index, room in found.items())
        totals += right, len(graph.objects), named, len(graph.rooms), len(home.rooms)
    right, objects, named, rooms, true_rooms = totals.tolist()
    return {
        f"objects in the right room, in {count} homes": f"{right} of {objects}",
        "rooms found, and true rooms": f"{rooms} and {true_rooms}",
        "rooms named right": f"{named} of {true_rooms}",
    }


def _next_door(walk: list[Sample], number: int) -> list[Sample]:
    """The same walk, later, in the home with this number in a block of them."""
    shift = planar(*np.multiply(divmod(number, _HOMES_A_ROW), _HOMES_APART_M))
    later_ns = number * (walk[-1][0].stamp_ns - walk[0][0].stamp_ns + 10**9)
    return [
        (replace(frame, world_T_camera=shift @ frame.world_T_camera, stamp_ns=frame.stamp_ns + later_ns), detections)
        for frame, detections in walk
    ]


def _cost(config: Config, walk: list[Sample], homes: int) -> Figures:
    """In the last of the homes."""
    mapper = fused(config, (sample for number in range(homes - 1) for sample in _next_door(walk, number)))
    mapper.graph()
    last, times = _next_door(walk, homes - 1), []
    for first in range(0, len(last), _FRAMES_BETWEEN_UPDATES):
        frame_ms = fusion_ms(mapper, last[first : first + _FRAMES_BETWEEN_UPDATES])
        mapper.graph(update_floor=False)
        times.append((frame_ms, cpu_ms(mapper.floor_job), cpu_ms(mapper.graph)))
    names = "fusion, ms a frame", "starting an update of the floor, ms", "the update, in its own thread, ms"
    return titled(f"{len(mapper.graph().rooms)} rooms", dict(zip(names, np.median(times, axis=0), strict=True)))


def measure(config: Config, full: bool) -> Figures:
    walk = walk_through(Home(1, entered=0.5))
    return _accuracy(config, 12 if full else 2) | _cost(config, walk, homes=2) | _cost(config, walk, homes=20)
