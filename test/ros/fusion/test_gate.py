"""The fusion node on input that contradicts itself."""

from dataclasses import replace

from live import Feeder, summary

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from faults import FAULTS, rigid
from std_srvs.srv import Trigger
from support import fuse

from nopa_ros import Mapper


@pytest.fixture
def feeder(robot):
    return Feeder(robot)


def spoilt(samples, fault, camera_name="camera"):
    frames = FAULTS[fault][0]([replace(frame, camera_name=camera_name) for frame, _ in samples])
    return list(zip(frames, (graph for _, graph in samples), strict=True))


def wait_for_error(robot, words):
    robot.until(
        lambda: (
            words in robot.status("fusion")["message"] and robot.health["/nopa/fusion"].level == DiagnosticStatus.ERROR
        )
    )


def test_no_wrong_map_is_kept_and_a_reset_starts_a_new_trial(robot, samples, feeder):
    node, path = robot.run("fusion_node", {"run_name": "a", "map.save_period_s": 0.2}), robot.folder / "maps/a.nopa"
    wrong = spoilt(samples[:30], "OpenGL axes")
    feeder.play(wrong[:4])
    robot.until(path.exists)
    feeder.play(wrong[4:])
    wait_for_error(robot, "camera.frame_convention=opengl")
    robot.spin(3)  # An update of the floor must not save the empty map either.
    (aside,) = path.parent.glob("*.nopa")
    assert not robot.graph(0).objects and aside.name.startswith("a.refused-") and Mapper.load(aside).frames >= 4
    assert robot.call(Trigger, "/nopa/reset").success
    feeder.play(samples[:20])
    assert summary(robot.graph(20)) == summary(fuse(samples[:20]).graph())
    assert node.stop() == 0 and Mapper.load(path).frames == 20


def test_a_resumed_map_is_left_as_it_was_even_if_the_node_stops_before_a_verdict(robot, samples, feeder):
    path, before = robot.folder / "maps/a.nopa", fuse(samples[:20])
    before.save(path)
    node = robot.run("fusion_node", {"run_name": "a"})
    feeder.play(spoilt(samples[20:30], "inverted poses"))
    robot.graph(30)
    node.stop()
    assert "camera.invert_poses=true" in node.log and summary(Mapper.load(path).graph()) == summary(before.graph())


def test_a_wrong_camera_is_taken_out_and_a_right_one_goes_on(robot, samples, feeder):
    robot.run("fusion_node")
    feeder.play(samples[:20])
    feeder.play(spoilt(samples[20:50], "depth x5", "rear"))
    wait_for_error(robot, "rear is not being mapped")
    feeder.play(samples[20:30])
    assert summary(robot.graph(30)) == summary(fuse(samples[:30]).graph())


def test_empty_depth_is_an_error_until_there_is_some(robot, samples, feeder):
    robot.run("fusion_node")
    feeder.play(spoilt(samples[:3], "empty depth"))
    wait_for_error(robot, "depth image is empty")
    feeder.play(samples[3:10])
    robot.graph(7)
    robot.until(lambda: robot.health["/nopa/fusion"].level != DiagnosticStatus.ERROR)


def test_a_camera_that_the_sync_node_corrects_starts_afresh(robot, samples, feeder):
    robot.run("fusion_node")
    feeder.play(spoilt(samples[:30], "OpenGL axes"))
    wait_for_error(robot, "camera.frame_convention=opengl")
    feeder.play(
        [
            (replace(frame, corrections=1, world_T_camera=frame.world_T_camera @ rigid((0.1, 0, 0))), g)
            for frame, g in samples[30:36]
        ]
    )
    robot.graph(6)
    feeder.play([(replace(frame, corrections=2), graph) for frame, graph in samples[36:56]])
    assert {item.label for item in robot.graph(20).objects} == {
        item.label for item in fuse(samples[36:56]).graph().objects
    }
    assert len(list(robot.folder.glob("maps/*.refused-*"))) == 2
