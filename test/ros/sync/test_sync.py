"""The sync node's intake on real tf2_ros, message_filters and DDS, with a camera played by the test."""

from collections import Counter
from dataclasses import replace
from itertools import count

from live import need_full_ros

import numpy as np
import pytest
from rig import LINK, POSE_TOPIC, REFUSALS, SPELLINGS, START_NS, Rig, assert_crate, pose_message
from support import fuse
from walks import samples

need_full_ros()
from rclpy.qos import qos_profile_sensor_data  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402

from nopa_ros import load_config, msg  # noqa: E402
from nopa_ros.core.errors import FrameError  # noqa: E402
from nopa_ros.core.pose import BODY_T_OPTICAL  # noqa: E402
from nopa_ros.core.tally import Tally  # noqa: E402
from nopa_ros.ros.messages import frame_from_message, make  # noqa: E402
from nopa_ros.ros.node import LATCHED, NopaNode  # noqa: E402
from nopa_ros.ros.sync.intake import Intake  # noqa: E402
from nopa_ros.ros.sync.sync_node import SyncNode  # noqa: E402
from nopa_ros.simulation.solids import yaw_matrix  # noqa: E402
from nopa_ros.sources.playback import driver_messages  # noqa: E402
from nopa_ros.sources.upright import turned_for_good  # noqa: E402

COLOR, DEPTH, MS = "/cam/color/image_raw", "/cam/depth/image_raw", 10**6
ODOMETRY = "nav_msgs/msg/Odometry"


class Bench:
    def __init__(self, robot, rig=SPELLINGS["plain"], settings=(), qos=()):
        self.robot, self.rig, self.frames, self.drops, self.counts = robot, rig, [], Tally(), Counter()
        for topic, message in rig.messages(make, 1).items():
            robot.publisher(type(message), topic, dict(qos).get(topic, LATCHED if "static" in topic else 50))
        self.settings = {"live.tf_wait_s": 0.4, **dict(rig.settings), **dict(settings)}

    def connect(self, wait=True):
        self.node = NopaNode("intake", config=load_config(self.settings))
        self.intake = Intake(self.node, self.counts, self.drops, Tally(), self._take, outlast_conflicts=True)
        self.robot.executor.add_node(self.node)
        self.robot.until(lambda: not wait or all(p.get_subscription_count() for p in self.robot.publishers.values()))
        self.robot.spin(0.15)
        return self

    def _take(self, ready):
        try:
            self.frames.append(ready.build(len(self.frames)))
        except FrameError as error:
            self.drops.add_error(error)

    def send(self, at_ns, only=lambda topic: True, rig=None):
        for topic, message in (rig or self.rig).messages(make, START_NS + at_ns).items():
            if only(topic):
                self.robot.publishers[topic].publish(message)
        self.robot.spin(0.02)

    def play(self, count, start_ns=0):
        total = len(self.frames) + self.drops.counts.total()
        for i in range(count):
            self.send(start_ns + 200 * i * MS)
            self.robot.until(lambda i=i: len(self.frames) + self.drops.counts.total() > total + i, 10)


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_graph(robot, name):
    (bench := Bench(robot, rig := SPELLINGS[name]).connect()).play(4)
    assert len(bench.frames) == 4
    assert_crate(fuse((frame, rig.detections) for frame in bench.frames).graph(), 0.02 if rig.holes[0] else 0.012)


@pytest.mark.parametrize("name", REFUSALS)
def test_what_cannot_work_is_refused_by_name(robot, name):
    (bench := Bench(robot, REFUSALS[name][0]).connect()).play(2)
    assert not bench.frames and REFUSALS[name][1] in bench.drops.commonest()


def test_latched_camera_info_from_before_the_start_and_a_change_to_it(robot):
    bench = Bench(robot, qos={f"/cam/{kind}/camera_info": LATCHED for kind in ("color", "depth")})
    bench.send(0, lambda topic: "info" in topic)
    bench.connect().send(0, lambda topic: "info" not in topic)
    robot.until(lambda: bench.frames)
    bench.send(0, lambda topic: "info" in topic, Rig(camera=replace(bench.rig.camera, fx=400.0)))
    robot.spin(0.2)
    bench.send(200 * MS, lambda topic: "info" not in topic)
    robot.until(lambda: len(bench.frames) == 2)
    assert [frame.camera.fx for frame in bench.frames] == [525, 400]


def test_a_best_effort_camera_works_and_an_incompatible_override_is_named(robot):
    bench = Bench(robot, qos=dict.fromkeys((COLOR, DEPTH), qos_profile_sensor_data)).connect()
    robot.until(lambda: bench.frames, meanwhile=lambda: bench.send(bench.counts["color"] * 100 * MS))
    bench.settings["live.reliability"] = "reliable"
    bench.connect(wait=False)
    robot.until(lambda: "incompatible QoS" in bench.intake.stall())


def test_stamps_far_apart_are_reported_with_their_offset(robot):
    bench = Bench(robot, Rig(depth_lag_ns=10_000 * MS)).connect()
    bench.send(0)
    robot.until(lambda: "depth is stamped +10.000 s from colour" in bench.intake.stall())


def test_late_tf_is_waited_for_and_read_at_the_images_stamp(robot):
    bench = Bench(robot, settings={"live.tf_wait_s": 5}).connect()
    bench.send(0, lambda topic: "tf" in topic)
    bench.send(50 * MS, lambda topic: "tf" not in topic)
    robot.until(lambda: bench.counts["paired"])
    assert not bench.frames
    turned = LINK.copy()
    turned[:3, :3] = yaw_matrix(0.15)  # 1 rad/s
    robot.publishers["/tf"].publish(bench.rig.transforms(make, START_NS + 150 * MS, ("map", "link", turned)))
    np.testing.assert_allclose(
        robot.until(lambda: bench.frames)[0].world_T_camera[:3, 2], (np.cos(0.05), np.sin(0.05), 0), atol=1e-6
    )


@pytest.mark.parametrize(
    ("at_ns", "words"),
    [
        (-15_000 * MS, "15.200 s before the latest TF; are the camera"),
        (60_000 * MS, "use_sim_time"),
        (-START_NS, "stamped 0"),
    ],
)
def test_a_skewed_clock_drops_the_frame_at_once(robot, at_ns, words):
    (bench := Bench(robot, settings={"live.tf_wait_s": 10}).connect()).play(2)
    bench.send(at_ns, lambda topic: "tf" not in topic)
    robot.until(lambda: words in bench.drops.commonest(), 5)


def test_a_looping_bag_pairs_as_well_on_every_lap(robot):
    """Colour twice as often as depth, over more than tf2's 10 s, with /tf_static only once."""
    bench = Bench(robot, Rig(camera=SPELLINGS["plain"].camera.fitted_to(64, 48))).connect()
    bench.send(0, lambda topic: "static" in topic)
    for lap in range(1, 4):
        for i in range(80):
            bench.send(i * 200 * MS, lambda topic, i=i: "static" not in topic and (topic != DEPTH or i % 2))
        robot.until(lambda lap=lap: len(bench.frames) == 40 * lap, 5)


def test_missing_static_tf_is_named_and_recovered_from(robot):
    bench = Bench(robot).connect()
    bench.send(0, lambda topic: "static" not in topic)
    robot.until(lambda: "TF does not connect 'optical' to 'map' (it has: link, map)" in bench.intake.stall())
    robot.until(lambda: bench.drops.counts["no_transform"])
    bench.play(1, 200 * MS)
    assert len(bench.frames) == 1


SMALL = Rig(camera=SPELLINGS["plain"].camera.fitted_to(64, 48))


def moved(x):
    return LINK + np.outer([x, 0, 0, 0], [0, 0, 0, 1])


def send_tf(bench, at_ns, *links):
    bench.robot.publishers["/tf"].publish(bench.rig.transforms(make, START_NS + at_ns, *links))


@pytest.mark.parametrize("wait_s", [0, 1])
def test_frames_are_dropped_while_odometry_is_lost(robot, wait_s):
    """They are dropped one by one, or else they are all still waiting when odometry comes back."""
    (bench := Bench(robot, SMALL, {"live.tf_wait_s": 1}).connect()).play(5)
    bench.node.config = bench.node.config.changed({"live.tf_wait_s": wait_s})
    robot.spin(1.1)
    for i in range(5, 45):
        bench.send(i * 200 * MS, lambda topic: "tf" not in topic)
    robot.spin(0.3)
    bench.send(45 * 200 * MS)
    robot.until(lambda: len(bench.frames) == 6)
    assert bench.drops.counts.total() == 40 and len(bench.drops.counts) == 1
    assert "TF map -> link" in bench.drops.commonest() and " lost" in bench.drops.commonest()


def test_tf_that_the_transport_holds_back_is_waited_for(robot):
    (bench := Bench(robot, SMALL, {"live.tf_wait_s": 1}).connect()).play(2)
    for i in range(2, 12):
        bench.send(i * 200 * MS, lambda topic: "tf" not in topic)
    robot.spin(3.2)
    assert "nothing has come for TF map -> link" in bench.intake.stall() and "clock" not in bench.intake.stall()
    for i in range(2, 12):
        bench.send(i * 200 * MS, lambda topic: topic == "/tf")
    robot.until(lambda: len(bench.frames) == 12, 5)
    assert not bench.drops.counts


def test_a_correction_that_is_published_only_on_change_delays_no_frame(robot):
    bench = Bench(robot, replace(SMALL, root="odom"), {"live.tf_wait_s": 0}).connect()
    for i in range(0, 80):
        if i in (0, 70):
            send_tf(bench, i * 200 * MS, ("map", "odom", np.linalg.inv(LINK) @ moved(1 + i)))
        bench.send(i * 200 * MS, lambda topic: "tf" in topic)
        bench.send(i * 200 * MS, lambda topic: "tf" not in topic)
        robot.until(lambda i=i: len(bench.frames) > i, 5)
    assert [frame.world_T_camera[0, 3] for frame in bench.frames] == [1] * 70 + [71] * 10


@pytest.mark.parametrize("dated_ahead_ms", [10, 1510])
def test_two_publishers_stop_the_frames_until_one_does(robot, dated_ahead_ms):
    bench = Bench(robot, SMALL).connect()
    for i in range(15):
        send_tf(bench, (i * 200 + dated_ahead_ms) * MS, ("map", "link", moved(0.5)))
        bench.send(i * 200 * MS)
    robot.until(lambda: "two publishers conflict over TF map -> link" in bench.intake.conflict)
    assert bench.drops.counts["tf_conflict"] >= 4
    bench.play(70, 3000 * MS)
    assert not bench.intake.conflict and bench.frames[-1].world_T_camera[0, 3] == 0


def test_poses_are_those_of_tf2(robot):
    from rclpy.time import Time
    from scipy.spatial.transform import Rotation
    from tf2_ros import Buffer, TransformListener

    from nopa_ros.sources.assemble import transform_matrix

    bench, rng = Bench(robot, SMALL).connect(), np.random.default_rng(0)
    listener = TransformListener(Buffer(), robot.node)
    robot.until(lambda: robot.publishers["/tf"].get_subscription_count() == 2)
    bench.send(0, lambda topic: "static" in topic)
    for i in range(10):
        for parent, child, lag_ms in (("map", "odom", 0), ("odom", "link", 30), ("odom", "dock", 70)):
            # Unlike tf2, the tree interpolates across neither a loop closure nor a leap of the odometry.
            spread = 0.01 if parent == "map" else 0.1
            pose = moved(rng.normal(1, spread))
            pose[:3, :3] = Rotation.from_rotvec(rng.normal(1, spread, 3)).as_matrix()
            send_tf(bench, (100 * i + lag_ms) * MS, (parent, child, pose))
    robot.spin(1)
    for target in ("map", "dock"):
        for stamp in range(START_NS + 100 * MS, START_NS + 900 * MS, 37 * MS):
            theirs = listener.buffer.lookup_transform(target, "optical", Time(nanoseconds=stamp)).transform
            np.testing.assert_allclose(
                bench.intake.poses.lookup(target, "optical", stamp), transform_matrix(theirs), atol=1e-6
            )


def test_a_bag_that_has_ended_is_not_taken_for_a_missing_camera(robot):
    (bench := Bench(robot, SMALL).connect()).play(1)
    for publisher in robot.publishers.values():
        robot.node.destroy_publisher(publisher)
    robot.until(lambda: "the bag or the driver has ended" in bench.intake.stall(), 10)


def test_poses_on_a_topic_are_named_and_then_used(robot):
    bench = Bench(robot, settings={"world_frame": "odom"})
    odometry = robot.publisher(type(pose_message(make, ODOMETRY, 1, "link", LINK)), POSE_TOPIC, 50)

    def send():
        at_ns = bench.counts["color"] * 200 * MS
        odometry.publish(pose_message(make, ODOMETRY, START_NS + at_ns, "link", LINK))
        bench.send(at_ns, lambda topic: topic != "/tf")

    bench.connect(wait=False)
    robot.until(lambda: f"set camera.pose_topic={POSE_TOPIC}" in bench.intake.stall(), meanwhile=send)
    robot.executor.remove_node(bench.node)
    bench.settings["camera.pose_topic"] = POSE_TOPIC
    bench.connect(wait=False)
    robot.until(lambda: bench.frames, meanwhile=send)
    np.testing.assert_allclose(bench.frames[0].world_T_camera, LINK @ BODY_T_OPTICAL, atol=1e-9)


class Namespaced(Rig):
    def messages(self, make, stamp_ns):
        return {f"/robot0{topic}": message for topic, message in super().messages(make, stamp_ns).items()}


class BesideAnotherRobot(Namespaced):
    def messages(self, make, stamp_ns):
        return {
            "/tf": self.transforms(make, stamp_ns, ("map", "link", np.eye(4))),
            "/tf_static": self.transforms(make, 0, ("link", "optical", np.eye(4))),
        } | super().messages(make, stamp_ns)


@pytest.mark.parametrize("rig", [Namespaced(), BesideAnotherRobot()], ids=["alone", "beside another robot"])
def test_tf_under_the_cameras_namespace_is_heard(robot, rig):
    bench = Bench(robot, rig).connect(wait=False)
    robot.until(lambda: bench.frames, meanwhile=lambda: bench.send(bench.counts["color"] * 200 * MS))
    np.testing.assert_allclose(bench.frames[0].world_T_camera, LINK @ BODY_T_OPTICAL, atol=1e-9)


@pytest.mark.parametrize(("settings", "quarters"), [({}, 1), ({"live.vision_msgs_topic": "/boxes"}, 0)])
def test_the_node_sends_an_upright_image_unless_boxes_come_from_the_cameras_own(robot, settings, quarters):
    (node := SyncNode()).config = load_config(settings)
    robot.executor.add_node(node)
    images, frames = robot.listen(Image, "/nopa/image"), robot.listen(msg.Frame, "/nopa/frame")
    stored = turned_for_good(upright := samples([0])[0][0], 3)
    publishers = {
        topic: robot.publisher(type(message), topic, LATCHED if "static" in topic else 50)
        for topic, message in driver_messages(make, stored, "map", first=True).items()
    }
    stamps_ns = count(START_NS, 200 * MS)

    def send():
        for topic, message in driver_messages(make, replace(stored, stamp_ns=next(stamps_ns)), "map", True).items():
            publishers[topic].publish(message)
        robot.spin(0.1)

    robot.until(lambda: images and frames, meanwhile=send)
    sent, right = frame_from_message(frames[0], Tally()), upright if quarters else stored
    assert sent.quarter_turns == quarters and bytes(images[0].data) == right.color.tobytes()
    np.testing.assert_allclose(sent.world_T_camera, right.world_T_camera, atol=1e-9)
