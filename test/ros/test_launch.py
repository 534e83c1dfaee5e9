"""The launch files, with the real ros2 command."""

import os
import shutil
import signal
import subprocess
import sys
from itertools import count

from live import need_full_ros, runs, summary

import numpy as np
import pytest
from rig import CENTRE, LINK, START_NS, VGA, Rig
from support import NOPA, need

need_full_ros()
from diagnostic_msgs.msg import DiagnosticStatus  # noqa: E402
from std_msgs.msg import Header  # noqa: E402

from nopa_ros import Camera, Mapper, load_config, msg, open_source, run  # noqa: E402
from nopa_ros.ros.messages import make  # noqa: E402
from nopa_ros.ros.node import LATCHED  # noqa: E402
from nopa_ros.sources.bags.bag_writer import write_bag  # noqa: E402

PERIOD_NS, FRAMES = 50_000_000, 6000


class Driver:
    """Cameras at 20 Hz, and recorded detections for them."""

    def __init__(self, robot, *rigs):
        self.robot, self.rigs, self.index, self.silent = robot, rigs, count(), ()
        self.settings = {"detections": rigs[0].write_detections(robot.folder / "d.jsonl", FRAMES, PERIOD_NS)}

    def step(self):
        self.stamp_ns = START_NS + next(self.index) * PERIOD_NS
        for rig in self.rigs:
            for topic, message in rig.messages(make, self.stamp_ns).items():
                if topic not in self.silent:
                    self.robot.publisher(type(message), topic, LATCHED if "static" in topic else 10).publish(message)
        self.robot.spin(PERIOD_NS / 1e9)

    def until(self, condition):
        return self.robot.until(condition, 90, self.step)


def fused(graphs):
    return graphs[-1].frames_fused if graphs else 0


@pytest.mark.parametrize(("form", "one_process"), [("scan", False), ("bag", False), ("bag", True)])
def test_a_replay_that_drops_nothing_gives_the_offline_graph(robot, scan, form, one_process):
    detections, source = scan / "detections.noisy.jsonl", open_source(scan, load_config())
    if form == "bag":
        write_bag(robot.folder / "bag", source, source.frames())
    settings = {"detections": detections, "rate": 9, "one_process": one_process}
    launch = robot.launch("demo.launch.py", {"input": scan if form == "scan" else robot.folder / "bag", **settings})
    assert summary(robot.graph(80)) == summary(run(scan, load_config({"detections": str(detections)})))
    for name in ("sync", "detector", "fusion"):
        robot.until(lambda name=name: robot.status(name)["message"] == "finished: the input has ended")
    assert launch.stop() == 0 and launch.log.count("finished cleanly") == (2 if one_process else 4)


def test_the_demo_needs_no_input(robot):
    launch = robot.launch("demo.launch.py", {"rate": 9})
    robot.until(lambda: "finished after 160 frames" in launch.log, 180)
    assert len(robot.graph(160).objects) > 20 and launch.stop() == 0
    robot.graphs.clear()
    robot.launch("show.launch.py")
    assert len(robot.graph(160).objects) > 20


def test_the_real_lounge_from_its_own_compressed_topics(robot, data):
    from nopa_ros.core.tally import Tally
    from nopa_ros.ros.messages import message_class
    from nopa_ros.sources.bags.reader import BagReader

    detections, bag = data / "office-lounge.detections.jsonl", BagReader(data / "office-lounge", Tally())
    launch = robot.launch("nopa.launch.py", {"detections": detections, "drop_frames": "false"})
    records = list(bag.records(lambda *_: True))
    publishers = {
        topic: robot.publisher(message_class(kind), topic, LATCHED if "static" in topic else 400)
        for topic, kind in bag.topics.items()
    }
    robot.until(lambda: all(publisher.get_subscription_count() for publisher in publishers.values()))
    robot.spin(0.5)
    for topic, _, raw in records:
        publishers[topic].publish(bytes(raw))
        robot.spin(0.004)
    assert summary(robot.graph(373)) == summary(
        run(data / "office-lounge", load_config({"detections": str(detections)}))
    )
    assert launch.stop() == 0


@pytest.mark.parametrize("names", [("sync_node", "detector_node", "fusion_node"), ("all_nodes",)])
def test_any_node_can_be_killed(robot, names):
    driver = Driver(robot, Rig())
    settings = {"map.save_period_s": 0.3, "one_process": len(names) == 1}
    launch = robot.launch("nopa.launch.py", driver.settings | settings)
    driver.until(lambda: fused(robot.graphs) > 30)
    first_seen = robot.graphs[-1].objects[0].first_seen
    assert all(robot.status(name)["message"] for name in ("sync", "detector", "fusion"))
    for name in names:
        os.kill(launch.child(name), signal.SIGKILL)
        robot.spin(1)
        goal = fused(robot.graphs) + 30
        driver.until(lambda goal=goal: fused(robot.graphs) > goal)
    assert [(item.id, item.first_seen) for item in robot.graphs[-1].objects] == [(0, first_seen)]
    assert launch.stop() == 0 and len(list((robot.folder / "maps").glob("*.nopa"))) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_to_the_launch_alone_stops_the_nodes_and_saves_the_map(robot, number):
    driver = Driver(robot, Rig())
    launch = robot.launch("nopa.launch.py", driver.settings, wrapper=("env", "--default-signal"))
    driver.until(lambda: fused(robot.graphs) > 3)
    pids = [launch.child(name) for name in ("sync_node", "detector_node", "fusion_node")]
    launch.popen.send_signal(number)
    launch.popen.wait(60)
    # A container ends with its first process, so after SIGTERM nothing may be left to do.
    robot.until(lambda: not any(map(runs, pids)), 0 if number == signal.SIGTERM else 30)
    (saved,) = (robot.folder / "maps").iterdir()
    assert Mapper.load(saved).frames >= fused(robot.graphs)


def test_two_publishers_of_a_transform_are_an_error_and_fail_the_doctor(robot):
    driver = Driver(robot, rig := Rig(camera=VGA.fitted_to(64, 48)))

    def step():
        driver.step()
        rival = ("map", "link", LINK + np.outer([0.5, 0, 0, 0], [0, 0, 0, 1]))
        robot.publishers["/tf"].publish(rig.transforms(make, driver.stamp_ns + 10**7, rival))

    robot.launch("nopa.launch.py", {"nodes": "sync"})
    doctor = robot.start(*NOPA, "doctor")
    robot.until(lambda: "two publishers conflict over TF map -> link" in robot.status("sync")["message"], 90, step)
    robot.until(lambda: robot.health["/nopa/sync"].level == DiagnosticStatus.ERROR, 10, step)
    robot.until(lambda: doctor.popen.poll() is not None, 90, step)
    assert doctor.popen.returncode == 1 and "FAIL two publishers conflict" in doctor.log


def test_a_slow_detector_gets_the_newest_frame(robot):
    from sensor_msgs.msg import Image

    driver, images, done = (
        Driver(robot, Rig()),
        robot.listen(Image, "/nopa/image"),
        robot.listen(Header, "/nopa/frame_done"),
    )
    answers, ages = robot.publisher(msg.SceneGraph2D, "/nopa/scene_graph_2d"), []
    robot.launch("nopa.launch.py", {"nodes": "sync,fusion", "camera.select": "off"})
    while len(done) < 12:
        header = driver.until(lambda: images)[-1].header
        images.clear()
        ages.append((driver.stamp_ns - header.stamp.sec * 10**9 - header.stamp.nanosec) // PERIOD_NS)
        for _ in range(6):
            driver.step()
        answers.publish(msg.SceneGraph2D(header=header))
    assert np.median(ages[-8:]) <= 2 and int(robot.status("sync")["dropped.busy"]) > 20


def test_two_720p_cameras_under_a_namespace_feed_one_map(robot):
    camera = Camera(1280, 720, 900.0, 900.0, 639.5, 359.5)
    driver = Driver(robot, Rig(camera=camera, prefix="/r2/front"), Rig(camera=camera, prefix="/r2/rear", frame="depth"))
    graphs = robot.listen(msg.SceneGraph, "/r2/nopa/scene_graph", LATCHED)
    settings = {"cameras": "front,/r2/rear", "namespace": "r2", "camera.select": "off"}
    robot.launch("nopa.launch.py", driver.settings | settings)

    def answered(name):
        """A node that is still starting reports no counts."""
        values = robot.health[name].values if name in robot.health else ()
        return next((int(item.value) for item in values if item.key == "answered"), 0)

    driver.until(lambda: min(answered("/r2/nopa/sync_1"), answered("/r2/nopa/sync_2")) > 10 and fused(graphs) > 20)
    (crate,) = graphs[-1].objects
    np.testing.assert_allclose((crate.centroid.x, crate.centroid.y, crate.centroid.z), CENTRE, atol=0.02)


def test_a_camera_preset_a_parameter_file_and_ros2_param(robot):
    (robot.folder / "p.yaml").write_bytes("\ufefffusion:\r\n  max_depth_m: 5\r\n".encode())
    launch = robot.launch("nopa.launch.py", {"camera": "oak", "params_file": "p.yaml", "nodes": "sync,fusion"})
    robot.until(
        lambda: "camera.color_topic is /oak/rgb/image_raw, which is not there" in robot.status("sync")["message"]
    )
    robot.graph(0)

    def ros2(*words):
        return subprocess.run(["ros2", *words], capture_output=True, text=True, timeout=60).stdout

    options = ["--no-daemon", "--spin-time", "3", "/nopa/fusion", "fusion.max_depth_m"]
    assert "5.0" in ros2("param", "get", *options) and "successful" in ros2("param", "set", *options, "4")
    assert "SceneObject[] objects" in ros2("interface", "show", "nopa_ros/msg/SceneGraph")
    assert "stalled: no camera" in launch.log and launch.stop() == 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fusion.particles": 1}, "bad setting fusion.particles"),
        ({"camera": "kinect"}, "one of gazebo, oak"),
        ({"detections": "nothing"}, "cannot read nothing"),
        ({"detections": "nothing", "one_process": "true"}, "cannot read nothing"),
        ({"cameras": "/a,/b", "one_process": "true"}, "for one camera"),
    ],
)
def test_a_bad_argument_ends_the_launch(robot, settings, words):
    launch = robot.launch("nopa.launch.py", {"detections": Rig().write_detections(robot.folder / "d.jsonl")} | settings)
    assert launch.popen.wait(90) != 0 and words in launch.log and "Traceback" not in launch.log


def test_doctor_prints_a_launch_line_that_works(robot):
    driver = Driver(robot, Rig(root="odom", color="jpeg", camera=VGA))
    doctor, driver.silent = robot.start(*NOPA, "doctor"), ("/tf",)
    driver.until(lambda: doctor.popen.poll() is not None)
    assert doctor.popen.returncode == 1 and "FAIL nothing is published on /tf" in doctor.log
    doctor = robot.start(*NOPA, "doctor", "--seconds", 9)
    driver.until(lambda: "listening to" in doctor.log)
    for _ in range(70):  # odometry is heard well after the static transforms
        driver.step()
    driver.silent = ()
    driver.until(lambda: doctor.popen.poll() is not None)
    assert doctor.popen.returncode == 0 and "cv_bridge works" in doctor.log
    robot.start(*doctor.log.split("Run:")[1].split(), f"detections:={driver.settings['detections']}")
    driver.until(lambda: fused(robot.graphs) > 3)
    assert robot.graphs[-1].header.frame_id == "odom"


def test_a_cv_bridge_that_does_not_fit_is_named(robot):
    """As OpenCV 5 does, this moves a type constant away from the value that cv_bridge was compiled with."""
    script = (
        "import cv2, sys; cv2.CV_8UC3 = 64; from nopa_ros.ros.process import run_node; sys.exit(run_node('sync_node'))"
    )
    node = robot.start(sys.executable, "-c", script)
    assert node.popen.wait(60) == 2 and "KeyError: 16" in node.log and "opencv-python-headless<" in node.log


@pytest.fixture
def two_hosts():
    """Two network namespaces joined by a cable, and to nothing else."""
    hosts = [f"nopa{os.getpid()}{letter}" for letter in "ab"]
    made = shutil.which("ip") and all(subprocess.run(["ip", "netns", "add", host]).returncode == 0 for host in hosts)
    need("namespaces", made, "making network namespaces needs root and iproute2")
    try:
        commands = [f"link add wire netns {hosts[0]} type veth peer name wire netns {hosts[1]}"]
        for number, host in enumerate(hosts, 1):
            commands += [
                f"-n {host} {c}"
                for c in (
                    f"addr add 192.0.2.{number}/24 dev wire",
                    "link set lo up",
                    "link set wire up",
                    "route add 224.0.0.0/4 dev wire",
                )
            ]
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield [
            ["ip", "netns", "exec", host, "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "ROS_LOCALHOST_ONLY=0"]
            for host in hosts
        ]
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host])


def test_the_detector_on_another_machine(two_hosts, robot, scan):
    detections = scan / "detections.noisy.jsonl"
    here = robot.launch("demo.launch.py", {"input": scan, "nodes": "sync,fusion", "rate": 9}, two_hosts[0])
    there = robot.launch("nopa.launch.py", {"nodes": "detector", "detections": detections}, two_hosts[1])
    robot.until(lambda: "finished after 80 frames" in here.log, 180)
    assert here.stop() == there.stop() == 0
    (saved,) = (robot.folder / "maps").iterdir()
    assert summary(Mapper.load(saved).graph()) == summary(run(scan, load_config({"detections": str(detections)})))
