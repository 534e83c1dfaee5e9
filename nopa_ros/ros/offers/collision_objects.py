"""Each object's box as a moveit_msgs/CollisionObject."""

import time
from typing import Any

from geometry_msgs.msg import Pose

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.outputs.obstacles import Obstacles
from nopa_ros.ros import messages
from nopa_ros.ros.discovery import in_robot_namespace
from nopa_ros.ros.node import NopaNode

# MoveIt's subscription keeps only the last 10 messages, so they go a few at a time.
_BATCH, _PERIOD_S = 4, 0.05
_JOINING_S = 1.0  # A subscriber is counted before it has found the publisher, and would get a backlog all at once.
_QUEUE = 100
_THINNEST_M = 0.01  # A picture's box may have no thickness.


class CollisionObjects:
    def __init__(self, node: NopaNode) -> None:
        name = node.config.live.moveit_topic
        topic = in_robot_namespace(node, name.rstrip("/")) if name else "collision_objects"
        self.publisher = node.create_publisher(messages.message_class("moveit_msgs/msg/CollisionObject"), topic, _QUEUE)
        self._obstacles, self._quiet_until = Obstacles(), 0.0
        self._header: Any = None
        node.every(_PERIOD_S, self._publish)

    def send(self, graph: SceneGraph, head: Any, afresh: bool) -> None:
        self._header = head
        self._obstacles.follow(graph, afresh)
        if afresh:
            self._quiet_until = time.monotonic() + _JOINING_S

    def _publish(self) -> None:
        if time.monotonic() >= self._quiet_until and self.publisher.get_subscription_count():
            for key, item in self._obstacles.take(_BATCH):
                self.publisher.publish(self._message(key, item))

    def _message(self, key: int, item: SceneObject | None) -> Any:
        """ADD replaces an object of the same id. The id holds no label, since labels change."""
        kind = self.publisher.msg_type
        message = kind(header=self._header, id=f"nopa_{key}", operation=kind.ADD if item else kind.REMOVE)
        if item:
            box = messages.make("shape_msgs/msg/SolidPrimitive")
            box.type, box.dimensions = box.BOX, [max(float(side), _THINNEST_M) for side in item.box.size]
            message.pose, message.primitives, message.primitive_poses = messages.box_pose(item), [box], [Pose()]
            message.type.key = item.label
        return message
