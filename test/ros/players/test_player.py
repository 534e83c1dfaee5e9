"""The launch argument bag:=, with the real `ros2 bag play`."""

import re
import signal
from pathlib import Path

from live import need_player, runs, summary

import pytest
from rig import Rig, write_bag

need_player()
from sensor_msgs.msg import Image  # noqa: E402

from nopa_ros import load_config, msg, open_source, run  # noqa: E402
from nopa_ros.sources.bags import bag_writer  # noqa: E402


@pytest.mark.parametrize("one_process", [False, True])
def test_a_converted_scan_gives_the_offline_graph(robot, scan, one_process):
    detections, source = scan / "detections.noisy.jsonl", open_source(scan, load_config())
    bag_writer.write_bag(robot.folder / "my bag", source, source.frames())
    settings = {"bag": "my bag", "detections": detections, "rate": 20, "one_process": one_process}
    launch = robot.launch("nopa.launch.py", settings)
    robot.until(lambda: "finished the bag" in launch.log, 120)
    assert summary(robot.graph(80)) == summary(run(scan, load_config({"detections": str(detections)})))
    robot.until(lambda: robot.status("fusion")["message"] == "finished: the input has ended")
    assert launch.stop() == 0


def test_the_bag_waits_for_a_detector_that_is_late_and_slow(robot):
    """It is recorded best effort, with TF under a robot's prefix, and is played under a namespace."""

    def prefix_tf(index, messages):
        messages["/r2/tf"], static = messages.pop("/tf"), messages.pop("/tf_static")
        messages |= {} if index else {"/r2/tf_static": static}

    bag = write_bag(robot.folder / "bag", [Rig()], 60, edit=prefix_tf, best_effort=True)
    settings = {"bag": bag, "nodes": "sync,fusion", "namespace": "r2", "rate": 3, "camera.select": "off"}
    launch = robot.launch("nopa.launch.py", settings)
    robot.until(lambda: "no detector listens" in getattr(robot.health.get("/r2/nopa/sync"), "message", ""))
    images, answers = (
        robot.listen(Image, "/r2/nopa/image"),
        robot.publisher(msg.SceneGraph2D, "/r2/nopa/scene_graph_2d"),
    )
    robot.until(lambda: images)
    robot.spin(6)  # The bag would be over by now.
    values = {item.key: item.value for item in robot.health["/r2/nopa/sync"].values}
    assert 10 <= int(values["paired"]) < 40
    stamps = set()

    def answer():
        while images:
            header = images.pop(0).header
            stamps.add((header.stamp.sec, header.stamp.nanosec))
            answers.publish(msg.SceneGraph2D(header=header))

    robot.until(lambda: "finished the bag" in launch.log, 90, answer)
    assert len(stamps) == 60 and "dropped" not in launch.log and launch.stop() == 0


def test_the_player_does_not_outlive_a_killed_launch(robot):
    bag = write_bag(robot.folder / "bag", [Rig()])
    launch = robot.launch("nopa.launch.py", {"bag": bag, "nodes": "sync"})
    robot.until(lambda: "Set rate" in launch.log)
    node = launch.child("player_node")
    (player,) = re.findall(r"\d+", Path(f"/proc/{node}/task/{node}/children").read_text())
    launch.popen.send_signal(signal.SIGKILL)
    robot.until(lambda: not runs(node) and not runs(player), 30)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"bag": "nothing"}, "there is no bag at"),
        ({"bag": "old.bag"}, "demo.launch.py input:="),
        ({"bag": "bag", "rate": "fast"}, "rate takes a number"),
        ({"bag": "bag"}, "`ros2 bag play` failed"),
    ],
)
def test_a_bag_that_cannot_be_played_ends_the_launch(robot, settings, words):
    write_bag(robot.folder / "old.bag", [Rig()], 1, "ros1")
    (write_bag(robot.folder / "bag", [Rig()], 1) / "metadata.yaml").write_text("cut off")
    launch = robot.launch("nopa.launch.py", settings | {"nodes": "sync"})
    assert launch.popen.wait(90) != 0 and words in launch.log
