"""The find action, and the example that drives for it."""

from dataclasses import replace

from live import Feeder

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient, ActionServer
from ros.offers.test_planning import EXAMPLE, exit_code
from std_srvs.srv import Trigger
from support import fuse, labelled
from visiting import lap

from nopa_ros import action, msg
from nopa_ros.ros.node import LATCHED
from nopa_ros.simulation.room import Room


class Client:
    def __init__(self, robot):
        self.robot, self.client = robot, ActionClient(robot.node, action.Find, "/nopa/find")
        robot.until(self.client.server_is_ready)

    def wait(self, future):
        self.robot.until(future.done)
        return future.result()

    def start(self, **fields):
        self.feedback = feedback = []
        self.handle = self.wait(
            self.client.send_goal_async(action.Find.Goal(**fields), lambda m: feedback.append(m.feedback))
        )
        return self

    def end(self):
        ending = self.wait(self.handle.get_result_async())
        return ending.status, ending.result


@pytest.fixture
def resumed(robot):
    """A node whose map lacks the room's backpack, and the frames that carry on from it and show the backpack."""
    room = Room(0)
    backpack = room.items.pop(key := room.find("backpack"))
    (before := fuse(lap(room))).save(robot.folder / "maps/saved.nopa")
    robot.run("fusion_node", {"map.resume": "saved", "map.origin": "same"})
    room.items[key] = backpack
    return (
        before.graph(),
        backpack.position,
        [(replace(f, stamp_ns=f.stamp_ns + 10**11), s) for f, s in lap(room, noisy=False)],
    )


def test_a_search_gives_poses_until_the_thing_is_seen(robot, resumed):
    graph, place, frames = resumed
    client, wanted = Client(robot), robot.listen(msg.Wanted, "/nopa/wanted", LATCHED)
    status, result = client.start(text="laptop", reach=1.2).end()
    assert (status, result.object.id) == (GoalStatus.STATUS_SUCCEEDED, labelled(graph, "laptop")[0].id)
    assert result.success and 0 < result.distance <= 1.2 and result.pose.header.frame_id == "map"

    client.start(text="backpack")
    first, *_ = robot.until(lambda: [feedback for feedback in client.feedback if feedback.step])
    assert (first.step, first.reason, wanted[-1].names) == (1, "surface", ["backpack"])
    assert "backpack" in first.understood
    Feeder(robot).play(frames)
    status, result = client.end()
    centre = result.object.pose.position
    assert status == GoalStatus.STATUS_SUCCEEDED and np.allclose((centre.x, centre.y), place[:2], atol=0.2)
    robot.until(lambda: not wanted[-1].searching)

    robot.until(client.start(text="toaster").feedback.copy)
    client.handle.cancel_goal_async()
    assert client.end()[0] == GoalStatus.STATUS_CANCELED
    status, result = client.start(text="toaster", timeout=4.0, patience=2.0).end()
    assert status == GoalStatus.STATUS_ABORTED and not result.found and result.searched
    assert "4 s have passed. Searched in vain: " in result.message
    for fields, words in (
        ({}, "give a text"),
        ({"text": "cup", "radius": -1.0}, "radius"),
        ({"text": "cup", "timeout": -1.0}, "timeout"),
    ):
        assert words in client.start(**fields).end()[1].message
    robot.until(client.start(text="toaster").feedback.copy)
    assert robot.call(Trigger, "/nopa/reset").success and "the map was reset" in client.end()[1].message


def test_the_example_drives_to_each_pose_and_then_to_the_thing(robot, resumed):
    kind, asked = pytest.importorskip("nav2_msgs.action").NavigateToPose, []
    _, place, frames = resumed

    def drive(handle):
        asked.append(handle.request.pose.pose.position)
        handle.succeed()
        return kind.Result()

    server = ActionServer(robot.node, kind, "navigate_to_pose", drive)
    example = robot.start(EXAMPLE, "backpack", "--search", "--reach", 1.1)
    robot.until(lambda: asked)
    Feeder(robot).play(frames)
    assert exit_code(robot, example) == 0 and "Looking at surfaces" in example.log and "Arrived" in example.log
    assert len(asked) >= 2 and np.hypot(asked[-1].x - place[0], asked[-1].y - place[1]) < 1.25
    server.destroy()
