"""The topics that RViz shows: the markers and the particles. They are made only while something listens.

Reset, a new fixed frame and a namespace that is ticked again all empty a display, and RViz does not ask for the latched
message again. So a picture that has not changed is repeated, from the bytes that were sent.
"""

import math
import time
from collections.abc import Callable

from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.pacer import PICTURE_SHARE, Pacer
from nopa_ros.ros import messages
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.rviz.marker_bytes import Packed, marker_array, pack
from nopa_ros.ros.rviz.markers import MarkerBuilder
from nopa_ros.ros.rviz.rviz_config import LIVE_DISTANCE_M
from nopa_ros.ros.rviz.view import MIN_DISTANCE_M, View
from nopa_ros.sources import playback

_REPEAT_S, _REPEAT_BYTES_PER_S = 2.0, 1e6  # A picture that is too large for this flow is repeated less often.
_WIPE_S = 5.0  # A busy viewer skips messages, so the wipe that removes a marker is sent for this long.
_WIPE = pack("", 0, 0, (0, 0, 0), (0, 0, 0), action=Marker.DELETEALL)


class _Topic:
    """One picture: drawn when the graph has changed, and otherwise repeated."""

    def __init__(self, node: NopaNode, kind: type, name: str) -> None:
        self._node, self._publisher = node, node.create_publisher(kind, name, LATCHED)
        self._pacer, self._next_repeat, self.stale = Pacer(PICTURE_SHARE), math.inf, True

    def tick(self, graph: Callable[[], SceneGraph]) -> None:
        now = time.monotonic()
        if not self._listeners():
            return
        if self.stale and self._pacer.due(now, self._node.config.live.publish_rate_hz):
            with self._pacer.turn(now):
                self._draw(graph())
                self._send(now)
            self.stale = False
        elif now >= self._next_repeat and self._may_repeat():
            self._send(now)

    def _send(self, now: float) -> None:
        self._publisher.publish(data := self._message())
        period_s = max(_REPEAT_S, len(data) / _REPEAT_BYTES_PER_S, 1 / self._node.config.live.publish_rate_hz)
        self._next_repeat = now + period_s

    def _listeners(self) -> int:
        return int(self._publisher.get_subscription_count())

    def _may_repeat(self) -> bool:
        return True

    def _draw(self, graph: SceneGraph) -> None:
        raise NotImplementedError

    def _message(self) -> bytes:
        raise NotImplementedError


class _Markers(_Topic):
    """Each array is the whole picture. A wipe also clears RViz's selection, so it is sent only when needed."""

    def __init__(self, node: NopaNode) -> None:
        super().__init__(node, MarkerArray, "markers")
        # Only a node that writes RViz's configuration can bring the eye nearer to a small map.
        self._builder = MarkerBuilder(MIN_DISTANCE_M if node.own.get("rviz_config") else LIVE_DISTANCE_M)
        self._frame_id, self._markers = "", list[Packed]()
        self._wipe_until, self._listened = 0.0, 0
        self._placed: tuple[str, View] | None = None
        if node.own["view_frame"]:  # The launch files name one when they start RViz.
            kind = messages.message_class("tf2_msgs/msg/TFMessage")
            self._transforms = node.create_publisher(kind, "/tf_static", LATCHED)

    def _listeners(self) -> int:
        if (listeners := super()._listeners()) > self._listened:  # A viewer may still show an earlier run's markers.
            self._wipe_until = math.inf
        self._listened = listeners
        return listeners

    def _draw(self, graph: SceneGraph) -> None:
        markers = self._builder.build(graph)
        if {(old.namespace, old.id) for old in self._markers} - {(new.namespace, new.id) for new in markers}:
            self._wipe_until = math.inf
        self._frame_id, self._markers, view = graph.frame_id, markers, self._builder.view
        if (name := self._node.own["view_frame"]) and self._placed != (graph.frame_id, view):
            self._transforms.publish(playback.tf_message(messages.make, 0, (graph.frame_id, name, view.world_T_view)))
            self._placed = graph.frame_id, view

    def _message(self) -> bytes:
        now = time.monotonic()
        self._wipe_until = min(self._wipe_until, now + _WIPE_S)
        wipe = now < self._wipe_until or not self._markers
        return marker_array(self._frame_id, [_WIPE, *self._markers] if wipe else self._markers)


class _Particles(_Topic):
    def __init__(self, node: NopaNode) -> None:
        super().__init__(node, PointCloud2, "particles")
        self._cloud, self._sent_at = b"", node.get_clock().now()

    def _may_repeat(self) -> bool:
        """RViz drops an old cloud only once its clock has advanced, so repeats would pile up while sim time stands."""
        return bool(self._node.get_clock().now() != self._sent_at)

    def _draw(self, graph: SceneGraph) -> None:
        self._cloud = serialize_message(
            messages.particle_cloud(graph, playback.header(messages.make, 0, graph.frame_id))
        )

    def _message(self) -> bytes:
        self._sent_at = self._node.get_clock().now()
        return self._cloud


class Pictures:
    def __init__(self, node: NopaNode, graph: Callable[[], SceneGraph]) -> None:
        self._graph, self._topics = graph, (_Markers(node), _Particles(node))
        node.every(0.1, self._tick)

    def changed(self) -> None:
        for topic in self._topics:
            topic.stale = True

    def _tick(self) -> None:
        for topic in self._topics:
            topic.tick(self._graph)
