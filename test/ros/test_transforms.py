"""Whose TF a node under a robot's namespace follows."""

from live import rclpy

import pytest
from visiting import motion

from nopa_ros.ros import messages
from nopa_ros.ros.node import LATCHED
from nopa_ros.ros.transforms import latest_transform
from nopa_ros.sources import playback


def test_a_robots_own_tf_wins_over_the_global_one(robot):
    kind = pytest.importorskip("tf2_msgs.msg").TFMessage
    robot.executor.add_node(node := rclpy.create_node("fusion", namespace="/robot1/nopa"))

    def link(stamp_ns, parent, child, x_m):
        return playback.tf_message(messages.make, stamp_ns, (parent, child, motion(shift=(x_m, 0, 0))))

    def camera_x_m():
        task = robot.executor.create_task(latest_transform(node, "map", "camera"))
        robot.until(task.done)
        return task.result()[0][0, 3]

    robot.publisher(kind, "/robot1/tf_static", LATCHED).publish(link(0, "base", "head", 0.1))
    robot.publisher(kind, "/tf_static", LATCHED).publish(link(0, "head", "camera", 0.01))
    places_m = {"/tf": 5}
    robot.node.create_timer(
        0.01,
        lambda: [robot.publisher(kind, topic).publish(link(10**9, "map", "base", x)) for topic, x in places_m.items()],
    )
    assert camera_x_m() == pytest.approx(5.11)
    places_m["/robot1/tf"] = 1
    robot.until(lambda: robot.node.count_publishers("/robot1/tf"))
    assert camera_x_m() == pytest.approx(1.11)
