"""A topic that is made from the graph only while something listens, and at a pace of its own."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.pacer import GRAPH_SHARE, Pacer
from nopa_ros.ros.messages import message_class
from nopa_ros.ros.node import LATCHED, NopaNode

Current = Callable[[], tuple[SceneGraph, Any]]  #: gives the graph and its header


class Feed(ABC):
    share = GRAPH_SHARE  #: of the node's time, that `send` may take

    def __init__(self, node: NopaNode, kind: str, topic: str, qos: Any = LATCHED) -> None:
        self._new_publisher = partial(node.create_publisher, message_class(kind), topic, qos)
        self.node, self.publisher = node, self._new_publisher()
        self._latches, self._has_sent = qos is LATCHED, False
        self.is_stale = True
        self.has_newcomer = False  #: whether a listener has joined since the last `send`
        self._pacer, self._listeners = Pacer(self.share), 0

    def tick(self, current: Current) -> None:
        now, before, self._listeners = time.monotonic(), self._listeners, self.publisher.get_subscription_count()
        if self._listeners > before:
            self.welcome()
        if not self._listeners:
            if self.is_stale and self._latches and self._has_sent:
                # A listener that reads once would get the old message. Only a new publisher is rid of that.
                self.node.destroy_publisher(self.publisher)
                self.publisher, self._has_sent = self._new_publisher(), False
            return
        if self.is_stale and self._pacer.due(now, self.node.config.live.publish_rate_hz):
            with self._pacer.turn(now):
                self.send(*current())
            self.is_stale, self.has_newcomer, self._has_sent = False, False, True
        self.follow_up(now)

    def welcome(self) -> None:
        """A listener has joined, and may not take latched messages."""
        self.is_stale = self.has_newcomer = True

    @abstractmethod
    def send(self, graph: SceneGraph, head: Any) -> None: ...

    def follow_up(self, now: float) -> None:  # noqa: B027
        """Called at each tick while something listens, whether or not the graph has changed."""
