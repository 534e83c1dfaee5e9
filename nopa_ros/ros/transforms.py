"""The TF topics of a robot that may have a namespace, and one transform for a node that has no other use for TF."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.ros.awaiting import pause
from nopa_ros.ros.messages import message_class
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.assemble import stamp_ns, transform_parts
from nopa_ros.sources.tf.tree import TransformTree
from nopa_ros.sources.topics import TF

ROOT = PurePosixPath("/")
_MOVING, _STATIC = QoSProfile(depth=100), QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_HISTORY_S = 10.0
_JOINING_S = 1.5  # A new subscription has heard from its publishers by then, if they have anything to say.
_WAIT_S, _POLL_S = 3.0, 0.05


def robots_namespace(node: NopaNode) -> PurePosixPath:
    return PurePosixPath(node.get_namespace()).parent


def _topic(namespace: PurePosixPath, is_static: bool) -> str:
    return str(namespace / ("tf_static" if is_static else "tf"))


def is_published_under(node: NopaNode, namespace: PurePosixPath) -> bool:
    return any(node.count_publishers(_topic(namespace, is_static)) for is_static in (False, True))


class TfTopics:
    """Feeds a tree from the TF of several namespaces. Nav2 gives each robot its own, with the same frame names.

    The deepest namespace that places a frame has the say on it. Where another moves that frame too, all that moves
    there is another robot's. Its other static transforms count, since a driver is seldom told of the namespace.
    """

    def __init__(
        self, node: NopaNode, tree: TransformTree, qos: Any, on_moving: Callable[[list[Any]], None] | None = None
    ) -> None:
        """`on_moving` takes the moving transforms that count, in place of the tree."""
        self._node, self._tree, self._qos, self._on_moving = node, tree, qos, on_moving or self._add_moving
        self.subscriptions: dict[PurePosixPath, tuple[Any, Any]] = {}  #: to `tf` and to `tf_static`
        self._placers: dict[str, PurePosixPath] = {}  # By child frame.
        self._moved: dict[str, PurePosixPath] = {}  # Those of them that move.
        self._strangers: set[PurePosixPath] = set()
        self._unheard_until: dict[tuple[PurePosixPath, bool], float] = {}

    def listen(self, namespace: PurePosixPath) -> None:
        if namespace not in self.subscriptions:
            subscribe = partial(self._node.create_subscription, message_class(TF))
            self.subscriptions[namespace] = (
                subscribe(_topic(namespace, False), partial(self.take, namespace, False), self._qos),
                subscribe(_topic(namespace, True), partial(self.take, namespace, True), _STATIC),
            )
            if namespace != ROOT:
                self._unheard_until |= dict.fromkeys(
                    [(namespace, False), (namespace, True)], time.monotonic() + _JOINING_S
                )

    def close(self) -> None:
        for pair in self.subscriptions.values():
            for subscription in pair:
                self._node.destroy_subscription(subscription)

    @property
    def awaited(self) -> str:
        """A topic that may yet overrule what has come, since another robot's TF can be the quicker. Or empty."""
        now = time.monotonic()
        topics = (_topic(*key) for key, until in self._unheard_until.items() if now < until)
        return next(filter(self._node.count_publishers, topics), "")

    def take(self, namespace: PurePosixPath, is_static: bool, message: Any) -> None:
        self._unheard_until.pop((namespace, is_static), None)
        ours = [
            item for item in message.transforms if self._claim(namespace, item.child_frame_id.lstrip("/"), is_static)
        ]
        if is_static:
            for item in ours:
                self._tree.add(item.header.frame_id, item.child_frame_id, None, transform_parts(item.transform))
        elif namespace not in self._strangers:
            self._on_moving(ours)

    def _add_moving(self, transforms: list[Any]) -> None:
        for item in transforms:
            self._tree.add(item.header.frame_id, item.child_frame_id, stamp_ns(item), transform_parts(item.transform))

    def _claim(self, namespace: PurePosixPath, child: str, is_static: bool) -> bool:
        """Whether this namespace has the say on the frame."""
        if not is_static and namespace in self._strangers:
            return False
        placer = self._placers.setdefault(child, namespace)
        if len(placer.parts) != len(namespace.parts):
            if len(placer.parts) > len(namespace.parts):
                if not is_static:
                    self._estrange(namespace)
                return False
            if child in self._moved:
                self._estrange(placer)
            self._tree.forget(child)
            self._placers[child] = namespace
        if not is_static:
            self._moved[child] = namespace
        return True

    def _estrange(self, namespace: PurePosixPath) -> None:
        self._strangers.add(namespace)
        for child in [child for child, mover in self._moved.items() if mover == namespace]:
            self._tree.forget(child)
            del self._moved[child], self._placers[child]


def tf_namespaces(node: NopaNode) -> set[PurePosixPath]:
    """Those with TF among the root, the robot's, and any that a node beside this one follows, such as a sync node."""
    followed = {
        PurePosixPath(topic).parent
        for topic, kinds in node.get_topic_names_and_types()
        if TF in kinds
        and any(other.node_namespace == node.get_namespace() for other in node.get_subscriptions_info_by_topic(topic))
    }
    return {namespace for namespace in {ROOT, robots_namespace(node), *followed} if is_published_under(node, namespace)}


async def latest_transform(node: NopaNode, target: str, source: str) -> tuple[np.ndarray, int | None]:
    """target_T_source, and its stamp unless it is static. Raises NopaError if TF gives none in a few seconds.

    It listens only meanwhile, since a robot's TF would keep a resting node busy.
    """
    tree, deadline = TransformTree(_HISTORY_S), time.monotonic() + _WAIT_S
    topics = TfTopics(node, tree, _MOVING)
    try:
        while True:
            for namespace in tf_namespaces(node):
                topics.listen(namespace)
            await pause(node, _POLL_S)
            if topics.awaited:
                continue
            links = set(tree.ancestors(target)) ^ set(tree.ancestors(source))
            stamp = min((stamp for link in links if (stamp := tree.newest_ns(link)) is not None), default=None)
            try:
                return tree.lookup(target, source, stamp or 0), stamp
            except FrameError as error:
                if time.monotonic() > deadline:
                    known = ", ".join(tree.frames[:30]) or "nothing"
                    raise NopaError(f"TF does not connect {target!r} to {source!r}; it has: {known}") from error
    finally:
        topics.close()
