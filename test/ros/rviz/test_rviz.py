"""The launch files with the real RViz, on a virtual screen."""

import os
import shutil
import signal
from pathlib import Path

from live import need_full_ros, runs

import numpy as np
import pytest
import yaml
from ament_index_python.packages import get_packages_with_prefixes
from rig import Rig, write_bag
from support import need, thing

need_full_ros()
need("rviz", "rviz2" in get_packages_with_prefixes() and shutil.which("Xvfb"), "needs RViz 2 and Xvfb")
from tf2_msgs.msg import TFMessage  # noqa: E402

from nopa_ros import save_graph  # noqa: E402
from nopa_ros.core.graph import Relation, SceneGraph  # noqa: E402
from nopa_ros.ros.node import LATCHED  # noqa: E402

WIDTH, HEIGHT = 1400, 900


@pytest.fixture
def screen(robot):
    """What to put before a command that is to use it."""
    options = f"-displayfd 1 -nolisten tcp -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir .".split()
    with (robot.folder / "display").open("w") as number:
        robot.start("Xvfb", *options, stdout=number)
    display = robot.until((robot.folder / "display").read_text).strip()
    # RViz keeps its recent files in the home folder, and Mesa would draw on every core.
    return ["env", f"DISPLAY=:{display}", f"HOME={robot.folder}", "LP_NUM_THREADS=0"]


def amber_pixels(robot):
    """How many in the 3D panel have the predicates' colour."""
    dump = (robot.folder / "Xvfb_screen0").read_bytes()
    pixels = np.frombuffer(dump[-4 * WIDTH * HEIGHT :], np.uint8).reshape(HEIGHT, WIDTH, 4)[100:800, 400:, :3]
    return int((np.abs(pixels - np.array([64, 209, 255])).max(-1) < 40).sum())


def configuration(robot, launch):
    robot.until(lambda: "OpenGl version" in launch.log, 120)
    words = Path(f"/proc/{launch.child('rviz2')}/cmdline").read_text().split("\0")
    return yaml.safe_load(Path(words[words.index("-d") + 1]).read_text())["Visualization Manager"]


def assert_ends_with_rviz(launch, node):
    """RViz may crash while it cleans up after a signal, and the launch then fails too."""
    os.kill(launch.child("rviz2"), signal.SIGINT)
    assert launch.popen.wait(90) == ("RViz has failed" in launch.log) and not runs(launch.child(node))


def test_a_graph_on_its_side_far_away_in_another_frame_is_shown_until_rviz_ends(robot, screen):
    objects = [thing(1, "Tasse für Tee", (5e5, -1, 4e6)), thing(2, "table", (5e5 + 1, 0, 4e6))]
    graph = SceneGraph("utm", objects, [Relation(1, 2, "above", 1.0, "geometric")], up=(0, -1, 0))
    save_graph(graph, robot.folder / "graph.json")
    launch = robot.launch("show.launch.py", {"graph": "graph.json", "rviz": "true", "namespace": "r2"}, screen)
    assert configuration(robot, launch)["Global Options"]["Fixed Frame"] == "r2/nopa/view"
    robot.until(lambda: amber_pixels(robot) > 50, 120, lambda: robot.spin(0.5))
    assert_ends_with_rviz(launch, "show_node")


def test_show_fails_if_rviz_cannot_run(robot):
    save_graph(SceneGraph("map", [], []), robot.folder / "graph.json")
    launch = robot.launch("show.launch.py", {"graph": "graph.json", "rviz": "true"}, ["env", "QT_QPA_PLATFORM=none"])
    assert launch.popen.wait(90) != 0 and "rviz:=false runs without it" in launch.log


def test_a_robot_maps_on_without_rviz(robot, screen):
    transforms = robot.listen(TFMessage, "/tf_static", LATCHED)
    launch = robot.launch("nopa.launch.py", {"nodes": "fusion", "rviz": "true", "world_frame": "odom"}, screen)
    manager = configuration(robot, launch)
    (link,) = robot.until(lambda: transforms, 240)[0].transforms
    assert manager["Global Options"]["Fixed Frame"] == link.header.frame_id == "odom"
    assert manager["Views"]["Current"]["Target Frame"] == link.child_frame_id == "nopa/view"
    os.kill(launch.child("rviz2"), signal.SIGINT)
    robot.until(lambda: not runs(launch.child("rviz2")))
    robot.spin(2)
    assert runs(launch.child("fusion_node")) and "shutting down" not in launch.log


def test_the_demo_ends_with_rviz(robot, screen):
    bag = write_bag(robot.folder / "bag", [Rig()], 1)
    launch = robot.launch("demo.launch.py", {"input": bag, "nodes": "sync", "rviz": "true"}, screen)
    assert "Detections" in [display["Name"] for display in configuration(robot, launch)["Displays"]]
    assert_ends_with_rviz(launch, "replay_node")
