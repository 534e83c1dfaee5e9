"""The graph in other packages' messages. Each is offered if its package is installed."""

import re
import time
from array import array
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import UNKNOWN, FloorPlan
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.pose import pose_parts
from nopa_ros.outputs.free_space import along_world_axes, camera_floor
from nopa_ros.outputs.obstacles import Obstacles
from nopa_ros.ros import messages
from nopa_ros.ros.discovery import in_robot_namespace
from nopa_ros.ros.feed import Feed
from nopa_ros.ros.node import NopaNode

FREE_SPACE = "free_space"
_BATCH, _QUEUE = 4, 100  # MoveIt's subscription keeps only the last 10 messages, so only a few go at each tick.
_JOINING_S = 1.0  # A subscriber is counted before it has found the publisher, and would get a backlog all at once.
_THINNEST_M = 0.01  # A picture's box may have no thickness.
_PREFIX = "nopa_"  # Of an id in MoveIt's scene.


class _Detections(Feed):
    def __init__(self, node: NopaNode) -> None:
        super().__init__(node, "vision_msgs/msg/Detection3DArray", "detections_3d")
        self._parts: dict[SceneObject, dict[str, Any]] = {}

    def send(self, graph: SceneGraph, head: Any) -> None:
        self._parts = {item: self._parts.get(item) or self._fields(item) for item in graph.objects}
        found = [messages.make("vision_msgs/msg/Detection3D", header=head, **part) for part in self._parts.values()]
        self.publisher.publish(self.publisher.msg_type(header=head, detections=found))

    @staticmethod
    def _fields(item: SceneObject) -> dict[str, Any]:
        centre, result = messages.box_pose(item), messages.make("vision_msgs/msg/ObjectHypothesisWithPose")
        result.hypothesis.class_id, result.hypothesis.score, result.pose.pose = item.label, item.score, centre
        box = messages.make("vision_msgs/msg/BoundingBox3D", center=centre, size=messages.box_size(item))
        return {"id": str(item.id), "results": [result], "bbox": box}


def _is_same(a: FloorPlan, b: FloorPlan) -> bool:
    return a is b or (np.array_equal(a.world_T_grid, b.world_T_grid) and np.array_equal(a.cells, b.cells))


class _FreeSpace(Feed):
    def __init__(self, node: NopaNode) -> None:
        super().__init__(node, "nav_msgs/msg/OccupancyGrid", FREE_SPACE)
        self._sent: FloorPlan | None = None

    def send(self, graph: SceneGraph, head: Any) -> None:
        """Only a change is sent, since Nav2 builds its costmap anew for each message."""
        plan = camera_floor(graph)
        if plan is None and self._sent:  # The map was emptied, and the last plan must not stand.
            plan = FloorPlan(self._sent.world_T_grid, self._sent.cell_m, np.full_like(self._sent.cells, UNKNOWN))
        if plan is None or (self._sent and _is_same(plan, self._sent) and not self.has_newcomer):
            return
        self._sent, aligned = plan, along_world_axes(plan)
        grid = self.publisher.msg_type(header=head, data=array("b", aligned.cells.tobytes()))
        grid.info.height, grid.info.width = aligned.cells.shape
        grid.info.resolution, grid.info.map_load_time = float(aligned.cell_m), head.stamp
        grid.info.origin = messages.pose(*pose_parts(aligned.world_T_grid))
        self.publisher.publish(grid)


class _CollisionObjects(Feed):
    def __init__(self, node: NopaNode) -> None:
        name = node.config.live.moveit_topic
        topic = in_robot_namespace(node, name.rstrip("/")) if name else "collision_objects"
        super().__init__(node, "moveit_msgs/msg/CollisionObject", topic, _QUEUE)
        self._obstacles, self._quiet_until = Obstacles(), 0.0
        self._header: Any = None
        self._links: dict[str, str] = {}  # The link that holds each attached object, by its id in MoveIt's scene.
        if name:
            for kind, sibling, receive in (
                ("AttachedCollisionObject", "attached_collision_object", lambda change: self._attach([change])),
                ("PlanningScene", "monitored_planning_scene", self._take_scene),
            ):
                heard = f"{topic.rpartition('/')[0]}/{sibling}"
                node.create_subscription(messages.message_class(f"moveit_msgs/msg/{kind}"), heard, receive, _QUEUE)

    def _take_scene(self, scene: Any) -> None:
        """The scene also tells of what was attached through a service or an action."""
        if not scene.is_diff:
            self._links.clear()
        self._attach(scene.robot_state.attached_collision_objects)

    def _attach(self, changes: Sequence[Any]) -> None:
        """A scene lists an object as both attached and removed if an ADD of ours crossed with the grasp."""
        remove = self.publisher.msg_type.REMOVE
        for change in sorted(changes, key=lambda change: change.object.operation != remove):
            if change.object.operation != remove:
                self._links[change.object.id] = change.link_name
            elif change.object.id:
                self._links.pop(change.object.id, None)
            else:  # All that this link holds is let go; with no link, all that the robot holds.
                self._links = {key: link for key, link in self._links.items() if change.link_name not in ("", link)}
        held = {int(key[len(_PREFIX) :]) for key in self._links if re.fullmatch(rf"{_PREFIX}\d{{1,18}}", key)}
        if held != self._obstacles.held:
            self._obstacles.hold(held)
            self.is_stale = True

    def send(self, graph: SceneGraph, head: Any) -> None:
        self._header = head
        self._obstacles.follow(graph, afresh=self.has_newcomer)
        if self.has_newcomer:
            self._quiet_until = time.monotonic() + _JOINING_S

    def follow_up(self, now: float) -> None:
        if now >= self._quiet_until:
            for key, item in self._obstacles.take(_BATCH):
                self.publisher.publish(self._message(key, item))

    def _message(self, key: int, item: SceneObject | None) -> Any:
        """ADD replaces an object of the same id. The id holds no label, since labels change."""
        kind = self.publisher.msg_type
        message = kind(header=self._header, id=f"{_PREFIX}{key}", operation=kind.ADD if item else kind.REMOVE)
        if item:
            box = messages.make("shape_msgs/msg/SolidPrimitive")
            box.type, box.dimensions = box.BOX, [max(float(side), _THINNEST_M) for side in item.box.size]
            message.pose, message.primitives, message.primitive_poses = messages.box_pose(item), [box], [Pose()]
            message.type.key = item.label
        return message


def standard_outputs(node: NopaNode) -> list[Feed]:
    if node.config.live.moveit_topic and not find_spec("moveit_msgs"):
        raise NopaError("live.moveit_topic needs the ROS package moveit_msgs, which is not installed or not sourced")
    outputs = ("vision_msgs", _Detections), ("nav_msgs", _FreeSpace), ("moveit_msgs", _CollisionObjects)
    return [output(node) for package, output in outputs if find_spec(package)]
