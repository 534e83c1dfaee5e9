"""A few seconds of listening to the live graph, exactly as the sync node would, for `nopa doctor`."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import rclpy

from nopa_ros.config import Config
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally
from nopa_ros.ros.node import NopaNode
from nopa_ros.ros.sync.intake import Intake, Ready
from nopa_ros.sources.topics import CameraTopics


class Probe(NamedTuple):
    topics: CameraTopics
    world_frame: str
    sim_time: bool
    notes: Tally
    stall: str


def probe(config: Config, seconds: float, drops: Tally, examine: Callable[[Frame], bool]) -> Probe:
    """Gives the frames that arrive to `examine`, until it returns that it has enough.

    It listens for all of `seconds`, since a second publisher of a transform may be slow.
    """
    notes, frames, enough = Tally(), 0, False

    def take(ready: Ready) -> None:
        nonlocal frames, enough
        try:
            enough = enough or examine(ready.build(frames))
            frames += 1
        except FrameError as error:
            drops.add_error(error)

    rclpy.init(args=[])
    node = NopaNode("doctor", config=config)
    try:
        intake, executor = Intake(node, Counter(), drops, notes, take), rclpy.get_global_executor()
        executor.add_node(node)

        def listen() -> None:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                executor.spin_once(timeout_sec=0.1)

        listen()
        # No luck with `map`: try TF's root, such as odom. Any sooner, the root might be the robot's own body.
        parents = intake.poses.tree.parents()
        roots = {parent for parent in parents.values() if parent not in parents}
        if not config.world_frame and len(roots) == 1 and node.world_frame not in {*roots, *parents}:
            node.world_frame = roots.pop()
            drops.counts.clear()
            drops.messages.clear()
            listen()
            if not intake.poses.moves:
                notes.add(
                    "no_odometry",
                    f"nothing is published on /tf, so the camera never moves in {node.world_frame!r}; start odometry "
                    f"or SLAM, or set world_frame if the camera is fixed{intake.poses.advice}",
                )
        if intake.topics is None:
            raise NopaError(intake.stall())
        return Probe(intake.topics, node.world_frame, node.count_publishers("/clock") > 0, notes, intake.stall())
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
