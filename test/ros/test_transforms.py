"""Whose TF a node under a robot's namespace follows."""

from itertools import permutations

from live import rclpy

import pytest
from visiting import motion

from nopa_ros.ros import messages
from nopa_ros.ros.node import LATCHED
from nopa_ros.ros.transforms import ROOT, TfTopics, latest_transform
from nopa_ros.sources import playback
from nopa_ros.sources.tf.tree import TransformTree

TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage


def links(stamp_ns, *shifts):
    """Each is a parent, a child, and the shift along x between them."""
    posed = ((parent, child, motion(shift=(x_m, 0, 0))) for parent, child, x_m in shifts)
    return playback.tf_message(messages.make, stamp_ns, *posed)


@pytest.mark.parametrize("namespace", ["/robot1/nopa", "/nopa"], ids=["the robot's", "followed by the sync node"])
def test_a_robots_own_tf_wins_over_the_global_one(robot, namespace):
    robot.executor.add_node(node := rclpy.create_node("fusion", namespace=namespace))
    robot.executor.add_node(sync := rclpy.create_node("sync", namespace="/nopa"))
    sync.create_subscription(TFMessage, "/robot1/tf", lambda _: None, 1)

    def camera_x_m():
        task = robot.executor.create_task(latest_transform(node, "map", "camera"))
        robot.until(task.done)
        return task.result()[0][0, 3]

    robot.publisher(TFMessage, "/tf_static", LATCHED).publish(links(0, ("base", "head", 0.5), ("head", "camera", 0.01)))
    places_m = {"/tf": 5, "/robot2/tf": 9}

    def move():
        for topic, x_m in places_m.items():
            robot.publisher(TFMessage, topic).publish(links(10**9, ("map", "base", x_m)))

    robot.node.create_timer(0.01, move)
    assert camera_x_m() == pytest.approx(5.51)
    robot.publisher(TFMessage, "/robot1/tf_static", LATCHED).publish(links(0, ("base", "head", 0.1)))
    places_m["/robot1/tf"] = 1
    robot.until(lambda: node.count_publishers("/robot1/tf"))
    assert camera_x_m() == pytest.approx(1.11)


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("is_another_robot", [False, True])
def test_what_moves_on_the_global_topic_counts_unless_it_is_another_robots(order, is_another_robot):
    topics = TfTopics(None, tree := TransformTree(10), None)
    sent = [
        (ROOT / "robot1", links(10**9, ("odom", "base", 1))),
        (ROOT, links(10**9, ("map", "odom", 10))),
        (ROOT, links(10**9, ("odom", "base", 5) if is_another_robot else ("base", "head", 0.1))),
    ]
    for index in order:
        topics.take(sent[index][0], False, sent[index][1])
    assert tree.lookup("odom", "base", 10**9)[0, 3] == 1
    assert tree.frames == (["base", "odom"] if is_another_robot else ["base", "head", "map", "odom"])
