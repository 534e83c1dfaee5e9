"""The topics that RViz shows: the markers and the particles.

Reset, a new fixed frame and a namespace that is ticked again all empty a display, and RViz does not ask for the latched
message again. So a picture that has not changed is repeated, from the bytes that were sent.
"""

import math
import time
from typing import Any

from rclpy.serialization import serialize_message
from visualization_msgs.msg import Marker

from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.pacer import PICTURE_SHARE
from nopa_ros.ros import messages
from nopa_ros.ros.feed import Feed
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.rviz.marker_bytes import Packed, marker_array, pack
from nopa_ros.ros.rviz.markers import MarkerBuilder
from nopa_ros.ros.rviz.rviz_config import LIVE_DISTANCE_M
from nopa_ros.ros.rviz.view import MIN_DISTANCE_M, View
from nopa_ros.sources import playback

_REPEAT_S, _REPEAT_BYTES_PER_S = 2.0, 1e6  # A picture that is too large for this flow is repeated less often.
_WIPE_S = 5.0  # A busy viewer skips messages, so the wipe that removes a marker is sent for this long.
_WIPE = pack("", 0, 0, (0, 0, 0), (0, 0, 0), action=Marker.DELETEALL)


class _Picture(Feed):
    share, _next_repeat = PICTURE_SHARE, math.inf

    def welcome(self) -> None:
        """The next repeat serves a new listener."""

    def _publish(self, data: bytes) -> None:
        self.publisher.publish(data)
        period_s = max(_REPEAT_S, len(data) / _REPEAT_BYTES_PER_S, 1 / self.node.config.live.publish_rate_hz)
        self._next_repeat = time.monotonic() + period_s


class Markers(_Picture):
    """Each array is the whole picture. A wipe also clears RViz's selection, so it is sent only when needed."""

    def __init__(self, node: NopaNode) -> None:
        super().__init__(node, "visualization_msgs/msg/MarkerArray", "markers")
        # Only a node that writes RViz's configuration can bring the eye nearer to a small map.
        self._builder = MarkerBuilder(MIN_DISTANCE_M if node.own.get("rviz_config") else LIVE_DISTANCE_M)
        self._frame_id, self._markers, self._wipe_until = "", list[Packed](), 0.0
        self._placed: tuple[str, View] | None = None
        if node.own["view_frame"]:  # The launch files name one when they start RViz.
            kind = messages.message_class("tf2_msgs/msg/TFMessage")
            self._transforms = node.create_publisher(kind, "/tf_static", LATCHED)

    def welcome(self) -> None:
        self._wipe_until = math.inf  # A viewer may still show an earlier run's markers.

    def send(self, graph: SceneGraph, head: Any) -> None:
        markers = self._builder.build(graph)
        if {(old.namespace, old.id) for old in self._markers} - {(new.namespace, new.id) for new in markers}:
            self._wipe_until = math.inf
        self._frame_id, self._markers, view = graph.frame_id, markers, self._builder.view
        if (name := self.node.own["view_frame"]) and self._placed != (graph.frame_id, view):
            self._transforms.publish(playback.tf_message(messages.make, 0, (graph.frame_id, name, view.world_T_view)))
            self._placed = graph.frame_id, view
        self._publish(self._array(time.monotonic()))

    def follow_up(self, now: float) -> None:
        if now >= self._next_repeat:
            self._publish(self._array(now))

    def _array(self, now: float) -> bytes:
        self._wipe_until = min(self._wipe_until, now + _WIPE_S)
        wipe = now < self._wipe_until or not self._markers
        return marker_array(self._frame_id, [_WIPE, *self._markers] if wipe else self._markers)


class Particles(_Picture):
    def __init__(self, node: NopaNode) -> None:
        super().__init__(node, "sensor_msgs/msg/PointCloud2", "particles")
        self._cloud, self._sent_at = b"", node.get_clock().now()

    def send(self, graph: SceneGraph, head: Any) -> None:
        cloud = messages.particle_cloud(graph, playback.header(messages.make, 0, graph.frame_id))
        self._cloud, self._sent_at = serialize_message(cloud), self.node.get_clock().now()
        self._publish(self._cloud)

    def follow_up(self, now: float) -> None:
        """RViz drops an old cloud only once its clock has advanced, so repeats would pile up while sim time stands."""
        if now >= self._next_repeat and (ros_time := self.node.get_clock().now()) != self._sent_at:
            self._sent_at = ros_time
            self._publish(self._cloud)
