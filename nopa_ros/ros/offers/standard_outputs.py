"""The graph in other packages' messages: offered if the package is installed, and made while something listens."""

import time
from array import array
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import UNKNOWN, FloorPlan
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.pacer import GRAPH_SHARE, Pacer
from nopa_ros.core.pose import pose_parts
from nopa_ros.outputs.free_space import along_world_axes, camera_floor
from nopa_ros.ros import messages
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.offers.collision_objects import CollisionObjects

FREE_SPACE = "free_space"
_PERIOD_S = 0.05
_Current = Callable[[], tuple[SceneGraph, Any]]  # Gives the graph and its header.


class _Detections:
    def __init__(self, node: NopaNode) -> None:
        kind = messages.message_class("vision_msgs/msg/Detection3DArray")
        self.publisher = node.create_publisher(kind, "detections_3d", LATCHED)
        self._parts: dict[SceneObject, dict[str, Any]] = {}

    def send(self, graph: SceneGraph, head: Any, afresh: bool) -> None:
        self._parts = {item: self._parts.get(item) or self._fields(item) for item in graph.objects}
        detections = [
            messages.make("vision_msgs/msg/Detection3D", header=head, **part) for part in self._parts.values()
        ]
        self.publisher.publish(self.publisher.msg_type(header=head, detections=detections))

    @staticmethod
    def _fields(item: SceneObject) -> dict[str, Any]:
        centre, (x, y, z) = messages.box_pose(item), item.box.size
        result = messages.make("vision_msgs/msg/ObjectHypothesisWithPose")
        result.hypothesis.class_id, result.hypothesis.score, result.pose.pose = item.label, item.score, centre
        box = messages.make("vision_msgs/msg/BoundingBox3D", center=centre, size=Vector3(x=x, y=y, z=z))
        return {"id": str(item.id), "results": [result], "bbox": box}


def _is_same(a: FloorPlan, b: FloorPlan) -> bool:
    return a is b or (np.array_equal(a.world_T_grid, b.world_T_grid) and np.array_equal(a.cells, b.cells))


class _FreeSpace:
    def __init__(self, node: NopaNode) -> None:
        self.publisher = node.create_publisher(
            messages.message_class("nav_msgs/msg/OccupancyGrid"), FREE_SPACE, LATCHED
        )
        self._sent: FloorPlan | None = None

    def send(self, graph: SceneGraph, head: Any, afresh: bool) -> None:
        """Only a change is sent, since Nav2 builds its costmap anew for each message."""
        plan = camera_floor(graph)
        if plan is None and self._sent:  # The map was emptied, and the last plan must not stand.
            plan = FloorPlan(self._sent.world_T_grid, self._sent.cell_m, np.full_like(self._sent.cells, UNKNOWN))
        if plan is None or (self._sent and _is_same(plan, self._sent) and not afresh):
            return
        self._sent, aligned = plan, along_world_axes(plan)
        grid = self.publisher.msg_type(header=head, data=array("b", aligned.cells.tobytes()))
        grid.info.height, grid.info.width = aligned.cells.shape
        grid.info.resolution, grid.info.map_load_time = float(aligned.cell_m), head.stamp
        grid.info.origin = messages.pose(*pose_parts(aligned.world_T_grid))
        self.publisher.publish(grid)


_Output = _Detections | _FreeSpace | CollisionObjects
_OUTPUTS: dict[str, type[_Output]] = {
    "vision_msgs": _Detections,
    "nav_msgs": _FreeSpace,
    "moveit_msgs": CollisionObjects,
}


class _Feed:
    """Hands an output each new graph, at a pace of its own, and the same one afresh when a listener joins."""

    def __init__(self, node: NopaNode, output: _Output, current: _Current) -> None:
        self._node, self._output, self._current, self._pacer = node, output, current, Pacer(GRAPH_SHARE)
        self._listeners, self._has_newcomer = 0, False
        self.is_stale = True

    def publish(self) -> None:
        now, listeners = time.monotonic(), self._output.publisher.get_subscription_count()
        self._has_newcomer |= listeners > self._listeners
        self._listeners = listeners
        is_wanted = listeners and (self.is_stale or self._has_newcomer)
        if is_wanted and self._pacer.due(now, self._node.config.live.publish_rate_hz):
            with self._pacer.turn(now):
                self._output.send(*self._current(), afresh=self._has_newcomer)
            self.is_stale = self._has_newcomer = False


class StandardOutputs:
    def __init__(self, node: NopaNode, current: _Current) -> None:
        if node.config.live.moveit_topic and not find_spec("moveit_msgs"):
            raise NopaError(
                "live.moveit_topic needs the ROS package moveit_msgs, which is not installed or not sourced"
            )
        self._feeds = [_Feed(node, output(node), current) for package, output in _OUTPUTS.items() if find_spec(package)]
        node.every(_PERIOD_S, self._publish)

    def changed(self) -> None:
        for feed in self._feeds:
            feed.is_stale = True

    def _publish(self) -> None:
        for feed in self._feeds:
            feed.publish()
