"""A graph offered to the rest of the robot: the latched whole, its changes, markers, particles and the services."""

import time
from collections.abc import Callable
from typing import Any

from nopa_ros import msg
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.pacer import CHANGES_SHARE, GRAPH_SHARE, Pacer
from nopa_ros.ros import messages
from nopa_ros.ros.graph_messages import GraphMessages
from nopa_ros.ros.node import CHANGES, GRAPH, KEPT_CHANGES, LATCHED, NopaNode
from nopa_ros.ros.offers.questions import Questions
from nopa_ros.ros.offers.standard_outputs import standard_outputs
from nopa_ros.ros.rviz.pictures import Markers, Particles
from nopa_ros.sources.playback import header

_PERIOD_S = 0.05


class GraphOutlet:
    def __init__(
        self, node: NopaNode, snapshot: Callable[[], SceneGraph], fuller: Callable[[], SceneGraph] | None = None
    ) -> None:
        """`fuller` gives the graph in which an id is looked up that the snapshot lacks."""
        self._node, self._snapshot = node, snapshot
        self._whole_pacer, self._changes_pacer = Pacer(GRAPH_SHARE), Pacer(CHANGES_SHARE)
        self._graph: SceneGraph | None = None
        self._stamp_ns, self._unsent = 0, True
        self._messages = GraphMessages()
        self._whole_sequence = self._messages.sequence  # of the graph that is latched
        self._wholes = node.create_publisher(msg.SceneGraph, GRAPH, LATCHED)
        self._changes = node.create_publisher(msg.SceneGraphChanges, CHANGES, KEPT_CHANGES)
        self._feeds = [Markers(node), Particles(node), *standard_outputs(node)]
        Questions(node, self._current, self._messages.of_object, fuller or snapshot)
        node.every(_PERIOD_S, self._tick)

    def _tick(self) -> None:
        self.publish()
        for feed in self._feeds:
            feed.tick(self._current)

    def changed(self, stamp_ns: int | None = None) -> None:
        self._graph, self._unsent = None, True
        for feed in self._feeds:
            feed.is_stale = True
        self._stamp_ns = self._stamp_ns if stamp_ns is None else stamp_ns

    def _current(self) -> tuple[SceneGraph, Any]:
        self._graph = self._graph or self._snapshot()
        return self._graph, header(messages.make, self._stamp_ns, self._graph.frame_id)

    def _publish_changes(self) -> None:
        self._changes.publish(self._messages.advance(*self._current()))
        self._unsent = False

    def publish(self) -> None:
        """Whatever is out of date, if it is time. While nothing follows the changes, they come only with the whole."""
        now, rate_hz = time.monotonic(), self._node.config.live.publish_rate_hz
        is_followed = self._changes.get_subscription_count() > 0
        if self._unsent and is_followed and self._changes_pacer.due(now, rate_hz):
            with self._changes_pacer.turn(now):
                self._publish_changes()
        steps_behind, needs_step = self._messages.sequence - self._whole_sequence, self._unsent and not is_followed
        # A late subscriber needs every change since the latched whole, and only so many are kept.
        is_due = self._whole_pacer.due(now, rate_hz) or steps_behind >= KEPT_CHANGES.depth // 2
        if (steps_behind or needs_step) and is_due:
            with self._whole_pacer.turn(now):
                if needs_step:
                    self._publish_changes()
                self._wholes.publish(self._messages.whole())
            self._whole_sequence = self._messages.sequence
