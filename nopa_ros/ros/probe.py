"""A few seconds of listening to the live graph, exactly as the sync node would, for `nopa doctor`."""

import time
from collections import Counter
from typing import NamedTuple

import rclpy

from nopa_ros.config import Config
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally
from nopa_ros.ros.intake import Intake, Ready
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.topics import CameraTopics

_SAMPLE = 20


class Probe(NamedTuple):
    topics: CameraTopics
    world_frame: str
    sim_time: bool
    frames: list[Frame]
    drops: Tally
    notes: Tally
    stall: str


def probe(config: Config, seconds: float) -> Probe:
    frames: list[Frame] = []
    drops, notes = Tally(), Tally()

    def take(ready: Ready) -> None:
        try:
            frames.append(ready.build(len(frames)))
        except FrameError as error:
            drops.add_error(error)

    rclpy.init(args=[])
    node = NopaNode("doctor", config=config)
    try:
        intake, start = Intake(node, Counter(), drops, notes, take), time.monotonic()
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        while (elapsed := time.monotonic() - start) < seconds and len(frames) < _SAMPLE:
            executor.spin_once(timeout_sec=0.1)
            if elapsed > seconds / 3 and not frames and not config.world_frame:
                # No luck with `map`: try the root of what moves, such as odom.
                parents = intake.poses.parents()
                roots = {parent for parent in parents.values() if parent not in parents}
                if len(roots) == 1 and node.world_frame not in {*roots, *parents}:
                    node.world_frame = roots.pop()
                    drops.counts.clear()
                    drops.messages.clear()
        if intake.topics is None:
            raise NopaError(intake.stall())
        return Probe(
            intake.topics, node.world_frame, node.count_publishers("/clock") > 0, frames, drops, notes, intake.stall()
        )
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
