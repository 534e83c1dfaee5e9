"""The locate service of the fusion node."""

from dataclasses import replace
from importlib.util import find_spec

from live import Feeder

import numpy as np
import pytest
from finding.test_locate import corners, view_of
from std_srvs.srv import Trigger
from visiting import motion

from nopa_ros import srv
from nopa_ros.ros import messages
from nopa_ros.ros.node import LATCHED
from nopa_ros.simulation.room import Room
from nopa_ros.sources import playback


def test_an_object_is_located_in_the_newest_frame(robot):
    room, feeder = Room(0), Feeder(robot)
    frame, detections, ids, points = view_of(room, key := room.find("bin"))
    robot.run("fusion_node")
    assert "no frame has come" in robot.call(srv.Locate, "/nopa/locate").message
    feeder.play((replace(frame, index=index, stamp_ns=(index + 1) * 10**9), detections) for index in range(4))
    (found,) = (item for item in robot.graph(4).objects if item.label == "bin")

    def check(frame_id, target_T_world):
        answer = robot.call(srv.Locate, "/nopa/locate", id=found.id, frame_id=frame_id)
        assert answer.success and answer.detected and answer.points.header.frame_id == (frame_id or "map"), (
            answer.message
        )
        cloud = np.frombuffer(answer.points.data, "<f4").reshape(answer.points.width, 3)
        expected = points[ids == key] @ target_T_world[:3, :3].T + target_T_world[:3, 3]
        assert corners(cloud) == pytest.approx(corners(expected), abs=0.02)
        return answer

    mask = check("", np.eye(4)).mask
    assert (mask.header.frame_id, mask.header.stamp.sec) == ("camera", 4)
    assert ((np.reshape(mask.data, (mask.height, mask.width)) == 255) == (ids == key)).mean() > 0.99
    check("camera", np.linalg.inv(frame.world_T_camera))
    if find_spec("tf2_msgs"):
        kind, map_T_base, base_T_arm = (
            messages.message_class("tf2_msgs/msg/TFMessage"),
            motion((0, 0, 40), (1, 2, 0)),
            motion((0, 0, 0), (0.2, 0, 0.5)),
        )
        static, moving = robot.publisher(kind, "/tf_static", LATCHED), robot.publisher(kind, "/tf")
        static.publish(playback.tf_message(messages.make, 0, ("base", "arm", base_T_arm)))
        odometry = playback.tf_message(messages.make, 9 * 10**9, ("map", "base", map_T_base))
        robot.node.create_timer(0.1, lambda: moving.publish(odometry))
        assert check("arm", np.linalg.inv(map_T_base @ base_T_arm)).points.header.stamp.sec == 9
        assert "it has: arm, base, map" in robot.call(srv.Locate, "/nopa/locate", id=found.id, frame_id="leg").message

    assert robot.call(Trigger, "/nopa/pause").success
    away, seen, *_ = view_of(room, key, turn_rad=np.pi)
    feeder.send(replace(away, index=4, stamp_ns=5 * 10**9), seen)
    answer = robot.call(srv.Locate, "/nopa/locate", id=found.id)
    assert not answer.success and "not in view" in answer.message
