"""The topic that says which objects were added, removed and moved."""

import time

import numpy as np
from rclpy.qos import QoSProfile

from nopa_ros import msg
from nopa_ros.core.pacer import CHANGES_SHARE, Pacer
from nopa_ros.graph.events import EventWatcher
from nopa_ros.ros import messages
from nopa_ros.ros.fusion.keeper import MapKeeper
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.playback import header

_RATE_HZ = 2.0
_QOS = QoSProfile(depth=1000)  # A reset removes every object at once.


class EventOutlet:
    """Works only while something listens. The first listener also hears what has changed since the start."""

    def __init__(self, node: NopaNode, keeper: MapKeeper) -> None:
        self._node, self._keeper, self._pacer = node, keeper, Pacer(CHANGES_SHARE)
        self._publisher = node.create_publisher(msg.ObjectEvent, "events", _QOS)
        self._watcher = EventWatcher(keeper.graph(), keeper.mapper.map)
        self._mapper, self._version = keeper.mapper, (0, 0)
        self._world_T_loaded = np.eye(4)
        node.every(0.1, self.publish)

    def publish(self) -> None:
        mapper, now = self._keeper.mapper, time.monotonic()
        version = id(mapper.map), mapper.map.revision
        trial = mapper.visit and mapper.visit.trial
        has_news = version != self._version and not (trial and trial.is_provisional)
        if has_news and self._publisher.get_subscription_count() and self._pacer.due(now, _RATE_HZ):
            with self._pacer.turn(now):
                self._send()
            self._version = version

    def _send(self) -> None:
        mapper, watcher = self._keeper.mapper, self._watcher
        world_T_loaded = mapper.visit.world_T_loaded if mapper.visit else np.eye(4)
        if mapper is self._mapper and not np.array_equal(world_T_loaded, self._world_T_loaded):
            watcher.change_world(world_T_loaded @ np.linalg.inv(self._world_T_loaded))
        self._world_T_loaded = world_T_loaded
        # After a reset or a load, an id may stand for another object.
        events = watcher.forget_all() if mapper is not self._mapper else []
        events, self._mapper = events + watcher.poll(self._keeper.graph(), mapper.map), mapper
        head = header(messages.make, self._node.get_clock().now().nanoseconds, mapper.frame_id)
        for kind, item, before in events:
            place, described = messages.point((before or item).box.center), messages.object_to_message(item)
            self._publisher.publish(msg.ObjectEvent(header=head, kind=kind, object=described, origin=place))
