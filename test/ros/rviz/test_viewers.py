"""The pictures and the diagnostics over time, as a viewer gets them. The nodes run in the test's process."""

import time
from dataclasses import replace

import live  # noqa: F401

import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool
from support import thing
from visualization_msgs.msg import Marker, MarkerArray

from nopa_ros import load_config, save_graph
from nopa_ros.core.graph import SceneGraph
from nopa_ros.ros import health
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.offers.outlet import GraphOutlet
from nopa_ros.ros.rviz import pictures

GRAPH = SceneGraph("odom", [thing(1, "cup", (0, 0, 1)), thing(2, "box", (30, 0, 0))], [])


@pytest.fixture
def node(robot, monkeypatch):
    """Its timers run about ten times as fast as usual."""
    for name in ("_REPEAT_S", "_WIPE_S"):
        monkeypatch.setattr(pictures, name, getattr(pictures, name) / 10)
    for name in ("_PERIOD_S", "_LOG_PERIOD_S", "_STALL_S"):
        monkeypatch.setattr(health, name, getattr(health, name) / 10)
    robot.executor.add_node(made := NopaNode("subject", config=load_config()))
    return made


def stop_time(node):
    """Puts the node on sim time, without the /clock subscription, whose message type the wheels may lack."""
    node.get_clock()._set_ros_time_is_active(True)


def wiped(array):
    return array.markers[0].action == Marker.DELETEALL


def test_a_map_that_does_not_change_is_sent_again_without_being_drawn_again(robot, node):
    snapshots = []
    feeds = pictures.Markers(node), pictures.Particles(node)
    node.every(0.05, lambda: [feed.tick(lambda: snapshots.append(1) or (GRAPH, None)) for feed in feeds])
    arrays = robot.listen(MarkerArray, "/nopa/markers", LATCHED)
    clouds = robot.listen(PointCloud2, "/nopa/particles", LATCHED)
    robot.until(lambda: len(clouds) > 2 and len(arrays) > 2 and not wiped(arrays[-1]))  # A wipe ends RViz's selection.
    assert [m.id for m in arrays[-1].markers if m.ns == "boxes"] == [1, 2]
    assert clouds[-1] == clouds[0] and clouds[0].width == 4 and len(snapshots) == 2


def test_what_leaves_the_map_is_wiped(robot, node, monkeypatch):
    graphs = [GRAPH]
    outlet, arrays = GraphOutlet(node, lambda: graphs[-1]), robot.listen(MarkerArray, "/nopa/markers", LATCHED)
    robot.until(lambda: arrays and not wiped(arrays[-1]))
    monkeypatch.setattr(pictures, "_WIPE_S", 600)
    graphs.append(replace(GRAPH, objects=GRAPH.objects[:1]))
    outlet.changed()

    def without_the_box():
        return [array for array in arrays if not any(m.ns == "boxes" and m.id == 2 for m in array.markers)]

    robot.until(lambda: len(without_the_box()) > 1)  # A busy viewer may skip the first.
    assert all(map(wiped, without_the_box()))


def test_clouds_are_not_repeated_while_sim_time_stands_still(robot, node):
    stop_time(node)
    GraphOutlet(node, lambda: GRAPH)
    arrays = robot.listen(MarkerArray, "/nopa/markers", LATCHED)
    clouds = robot.listen(PointCloud2, "/nopa/particles", LATCHED)
    robot.until(lambda: clouds)
    arrays.clear()
    robot.until(lambda: len(arrays) > 3)
    assert len(clouds) == 1 and "particles" in {m.ns for m in arrays[-1].markers}
    node.get_clock().set_ros_time_override(Time(seconds=5))
    robot.until(lambda: len(clouds) == 2)


def test_frames_without_a_clock_are_a_warning(robot, node):
    stop_time(node)
    report = health.Health(node, ["fused"], lambda: "")
    robot.until(lambda: "--clock" in robot.status("subject")["message"], meanwhile=lambda: report.finished(0))
    assert robot.health["/nopa/subject"].level == DiagnosticStatus.WARN

    def tick():
        node.get_clock().set_ros_time_override(Time(nanoseconds=time.monotonic_ns()))
        report.finished(0)

    robot.until(lambda: robot.status("subject")["message"] == "ok", meanwhile=tick)


def test_a_stall_is_logged_once_and_the_end_of_the_input_is_none(robot, node, capfd):
    report = health.Health(node, ["fused"], lambda: "nothing comes")
    robot.publisher(Bool, "/nopa/input_finished", LATCHED).publish(Bool(data=True))
    robot.until(lambda: "stalled" in robot.status("subject")["message"])  # With no output at all, the reason matters.
    robot.spin(2.5 * health._LOG_PERIOD_S)
    assert capfd.readouterr().err.count("stalled: nothing comes") == 1
    report.finished(0)
    robot.until(lambda: robot.status("subject")["message"] == "finished: the input has ended")
    assert robot.health["/nopa/subject"].level == DiagnosticStatus.OK
    robot.publishers["/nopa/input_finished"].publish(Bool(data=False))
    robot.until(lambda: "stalled" in robot.status("subject")["message"])


@pytest.mark.parametrize(
    ("up", "settings", "fixed_frame"),
    [((0, 0, 1), {}, "odom"), ((0, -1, 0), {}, ""), ((0, -1, 0), {"world_frame": "/map"}, "map")],
)
def test_the_show_node_writes_a_configuration_for_its_graph(robot, up, settings, fixed_frame):
    """Without a name for the view frame, the node needs no tf2_msgs."""
    save_graph(replace(GRAPH, up=up), robot.folder / "graph.json")
    robot.run("show_node", {"graph": "graph.json", "rviz_config": "show.rviz", **settings})
    robot.until((robot.folder / "show.rviz").exists)
    config = yaml.safe_load((robot.folder / "show.rviz").read_text())
    manager = config["Visualization Manager"]
    assert manager["Global Options"]["Fixed Frame"] == fixed_frame and 25 < manager["Views"]["Current"]["Distance"] < 50
    # An Image display would say "No Image", and a PointCloud2 keeps old clouds while sim time stands still.
    assert [display["Class"].split("/")[1] for display in manager["Displays"]] == ["Grid", "MarkerArray"]
    assert [panel["Name"] for panel in config["Panels"]] == ["Displays", "Views", "Selection"]
