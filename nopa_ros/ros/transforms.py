"""Where the robot is now, from TF, for a node that has no other use for TF."""

import time
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.ros.awaiting import pause
from nopa_ros.ros.messages import message_class
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.assemble import stamp_ns, transform_parts
from nopa_ros.sources.tf.tree import TransformTree

_TF = "tf2_msgs/msg/TFMessage"
_MOVING, _STATIC = QoSProfile(depth=100), QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_HISTORY_S = 10.0
_WAIT_S, _POLL_S = 3.0, 0.05  # New subscriptions take a moment to find their publishers.


def has_tf(node: NopaNode) -> bool:
    return bool(node.count_publishers("/tf"))


async def latest_transform(node: NopaNode, target: str, source: str) -> tuple[np.ndarray, int | None]:
    """target_T_source, and its stamp unless it is static. Raises NopaError if TF gives none in a few seconds.

    It listens only meanwhile, since a robot's TF would keep a resting node busy.
    """
    tree, deadline = TransformTree(_HISTORY_S), time.monotonic() + _WAIT_S

    def add(message: Any, is_static: bool = False) -> None:
        for item in message.transforms:
            stamp = None if is_static else stamp_ns(item)
            tree.add(item.header.frame_id, item.child_frame_id, stamp, transform_parts(item.transform))

    subscriptions = [
        node.create_subscription(message_class(_TF), "/tf", add, _MOVING),
        node.create_subscription(message_class(_TF), "/tf_static", lambda m: add(m, True), _STATIC),
    ]
    try:
        while True:
            await pause(node, _POLL_S)
            links = set(tree.ancestors(target)) ^ set(tree.ancestors(source))
            stamp = min((stamp for link in links if (stamp := tree.newest_ns(link)) is not None), default=None)
            try:
                return tree.lookup(target, source, stamp or 0), stamp
            except FrameError as error:
                if time.monotonic() > deadline:
                    known = ", ".join(tree.frames[:30]) or "nothing"
                    raise NopaError(f"TF does not connect {target!r} to {source!r}; it has: {known}") from error
    finally:
        for subscription in subscriptions:
            node.destroy_subscription(subscription)
