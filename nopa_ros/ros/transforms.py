"""TF's topics for a robot that may have a namespace, and one transform for a node that has no other use for TF."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.ros.awaiting import pause
from nopa_ros.ros.discovery import in_robot_namespace
from nopa_ros.ros.messages import message_class
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.assemble import stamp_ns, transform_parts
from nopa_ros.sources.tf.tree import TransformTree

_TF = "tf2_msgs/msg/TFMessage"
_MOVING, _STATIC = QoSProfile(depth=100), QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_HISTORY_S = 10.0
_WAIT_S, _POLL_S = 3.0, 0.05  # New subscriptions take a moment to find their publishers.


def has_tf(node: NopaNode) -> bool:
    return any(node.count_publishers(topic) for topic in ("/tf", in_robot_namespace(node, "tf")))


class OwnTf:
    """Nav2 puts a robot's TF under its namespace. Once that has been heard, what moves on /tf is another robot's.

    Static transforms count from both topics, since a camera's driver is seldom told of the namespace.
    """

    def __init__(
        self,
        node: NopaNode,
        tree: TransformTree,
        moving: Callable[[Any], None],
        static: Callable[[Any], None],
        qos: Any,
    ) -> None:
        self._tree, self._moving, self._is_heard = tree, moving, False
        self.subscriptions = []
        if (topic := in_robot_namespace(node, "tf")) != "/tf":
            self.subscriptions = [
                node.create_subscription(message_class(_TF), topic, self._take_own, qos),
                node.create_subscription(message_class(_TF), f"{topic}_static", static, _STATIC),
            ]

    def _take_own(self, message: Any) -> None:
        if not self._is_heard:
            self._is_heard = True
            self._tree.restart()
        self._moving(message)

    def take_global(self, message: Any) -> None:
        """For the messages of /tf."""
        if not self._is_heard:
            self._moving(message)


async def latest_transform(node: NopaNode, target: str, source: str) -> tuple[np.ndarray, int | None]:
    """target_T_source, and its stamp unless it is static. Raises NopaError if TF gives none in a few seconds.

    It listens only meanwhile, since a robot's TF would keep a resting node busy.
    """
    tree, deadline = TransformTree(_HISTORY_S), time.monotonic() + _WAIT_S

    def add(message: Any, is_static: bool = False) -> None:
        for item in message.transforms:
            stamp = None if is_static else stamp_ns(item)
            tree.add(item.header.frame_id, item.child_frame_id, stamp, transform_parts(item.transform))

    own = OwnTf(node, tree, add, add_static := partial(add, is_static=True), _MOVING)
    subscriptions = [
        *own.subscriptions,
        node.create_subscription(message_class(_TF), "/tf_static", add_static, _STATIC),
    ]
    # The first transforms to come give the answer, and those of /tf may be the quicker.
    if not (own.subscriptions and node.count_publishers(in_robot_namespace(node, "tf"))):
        subscriptions.append(node.create_subscription(message_class(_TF), "/tf", own.take_global, _MOVING))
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
