"""The topic that says which objects were added, removed, moved and renamed."""

import time
from collections import deque

import numpy as np
from rclpy.qos import QoSProfile

from nopa_ros import msg
from nopa_ros.core.pacer import CHANGES_SHARE, Pacer
from nopa_ros.graph.events import Event, EventWatcher
from nopa_ros.ros import messages
from nopa_ros.ros.fusion.keeper import MapKeeper
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.playback import header

_RATE_HZ = 2.0
_QOS = QoSProfile(depth=1000)
_PERIOD_S, _BATCH = 0.1, 50  # A reset removes every object at once, and a listener's queue holds only so many.


class EventOutlet:
    """Works only while something listens. The first listener also hears what has changed since the start."""

    def __init__(self, node: NopaNode, keeper: MapKeeper) -> None:
        self._node, self._keeper, self._pacer = node, keeper, Pacer(CHANGES_SHARE)
        self._publisher = node.create_publisher(msg.ObjectEvent, "events", _QOS)
        self._watcher = EventWatcher(keeper.graph(), keeper.mapper.map)
        self._mapper, self._version = keeper.mapper, tuple[object, ...]()
        self._world_T_loaded = np.eye(4)
        self._waiting, self._listeners = deque[Event](), 0
        node.every(_PERIOD_S, self.publish)

    def publish(self) -> None:
        before, self._listeners = self._listeners, self._publisher.get_subscription_count()
        if not self._listeners:
            return
        mapper, now, has_newcomer = self._keeper.mapper, time.monotonic(), self._listeners > before
        version = mapper, mapper.map.revision, mapper.config
        if has_newcomer or (version != self._version and not self._waiting and self._pacer.due(now, _RATE_HZ)):
            with self._pacer.turn(now):
                self._waiting += self._news()
            self._version = version
        if has_newcomer:
            self._waiting += self._watcher.roll_call()
        for _ in range(min(_BATCH, len(self._waiting))):
            self._send(self._waiting.popleft())

    def _news(self) -> list[Event]:
        mapper, watcher = self._keeper.mapper, self._watcher
        world_T_loaded = mapper.visit.world_T_loaded
        if mapper is self._mapper and not np.array_equal(world_T_loaded, self._world_T_loaded):
            watcher.change_world(world_T_loaded @ np.linalg.inv(self._world_T_loaded))
        self._world_T_loaded = world_T_loaded
        # After a reset or a load, an id may stand for another object.
        events, self._mapper = watcher.forget_all() if mapper is not self._mapper else [], mapper
        return events + watcher.poll(self._keeper.graph(), mapper.map)

    def _send(self, event: Event) -> None:
        message = msg.ObjectEvent(
            header=header(messages.make, self._node.get_clock().now().nanoseconds, self._mapper.frame_id),
            kind=event.kind,
            object=messages.object_to_message(event.item),
            origin=messages.point((event.before or event.item).box.center),
            reason=event.reason,
            surviving_id=-1 if event.heir is None else event.heir,
        )
        self._publisher.publish(message)
