"""Loop closures in bags: TF, and the paths that SLAM systems really publish."""

from itertools import pairwise

import numpy as np
import pytest
from slam_bag import PATH_TOPIC, SlamRobot
from support import fuse
from walks import FRAMES, MISTAKEN, frames_of, misplaced, path_error_m, samples

from nopa_ros import NopaError, load_config, open_source, run
from nopa_ros.simulation.drift import Odometry, planar, with_slam
from nopa_ros.sources.bags import bag_writer
from nopa_ros.sources.path_stamps import UNKNOWN, Stamped, with_stamps
from nopa_ros.sources.tf.tree import TransformTree

ROUGH = Odometry(0.04, -20, wander_degrees=1.5)


def recorded(folder, odometry=ROUGH, corrections=(FRAMES - 8,), count=FRAMES, edit=lambda *_: None, **robot):
    true = samples(range(count))
    frames = with_slam(frames_of(true), odometry, corrections)
    return true, *SlamRobot(frames, frames_of(true), **robot).write(folder, [graph for _, graph in true], edit=edit)


@pytest.mark.parametrize(
    ("robot", "odometry", "within_m"),
    [
        ({}, Odometry(0.03, 20), 0.08),
        ({"style": "history"}, Odometry(0.03, 20), 0.08),
        ({"style": "stamped"}, ROUGH, 0.06),
        ({"style": "rtabmap"}, ROUGH, 0.06),
        ({"style": "stamped", "odom": False}, ROUGH, 0.06),
    ],
    ids=["TF alone", "a path that is never revised", "a path", "RTAB-Map's path", "a path and no odom"],
)
def test_a_bag_with_a_closure_gives_the_true_map(tmp_path, robot, odometry, within_m):
    true, bag, settings = recorded(tmp_path, odometry, **robot)
    graph = run(bag, load_config(settings))
    assert len(misplaced(graph, fuse(true).graph())) <= MISTAKEN and path_error_m(graph, true) < within_m
    assert graph.stats["frames_dropped"] == 0


def test_many_closures_are_no_contradiction_and_no_second_publisher(tmp_path):
    _, bag, settings = recorded(tmp_path, Odometry(0.1, 90), range(10, 80, 10), 80)
    assert run(bag, load_config(settings)).stats["frames_fused"] == 80


def test_a_converted_bag_keeps_its_corrections(tmp_path):
    true, bag, settings = recorded(tmp_path, style="rtabmap")
    source = open_source(bag, load_config(settings))
    bag_writer.write_bag(tmp_path / "converted", source, source.frames())
    graph = run(tmp_path / "converted", load_config(settings | {"slam.path_topic": "slam/path"}))
    assert path_error_m(graph, true) < 0.06


def test_a_path_topic_that_the_bag_lacks_is_named(tmp_path):
    _, bag, _ = recorded(tmp_path, count=4, style="stamped")
    with pytest.raises(NopaError, match=f"no nav_msgs/Path on /path; it has {PATH_TOPIC}"):
        open_source(bag, load_config({"slam.path_topic": "path"}))


def spoil(path, fault):
    if fault == "odom":
        path.header.frame_id = "odom"
    for item in path.poses:
        item.pose.orientation.w = np.nan if fault == "nan" else item.pose.orientation.w
        item.header.stamp.sec -= 1000 * (fault == "clock")


@pytest.mark.parametrize(("fault", "words"), [("odom", "not fixed"), ("nan", "not finite"), ("clock", "a stamp at")])
def test_a_path_that_cannot_be_used_is_reported_and_costs_no_frame(tmp_path, fault, words):
    def edit(_, messages):
        if PATH_TOPIC in messages:
            spoil(messages[PATH_TOPIC], fault)

    _, bag, settings = recorded(tmp_path, count=12, style="stamped", edit=edit)
    source = open_source(bag, load_config(settings))
    assert [frame.path for frame in source.frames()] == [None] * 12 and words in source.notes.messages["bad_path"]


def test_poses_without_stamps_are_recognised_when_some_are_dropped_missed_or_optimised():
    nodes = np.array([planar(0.3 * i + 0.05 * i * i, 0, 5 * i) for i in range(9)])
    stamped = None
    # Node 3 is dropped, since the robot stood still, and the message that brought node 6 is lost.
    for kept in ([0], [0, 1], [0, 1, 2], [0, 1, 2, 3], [0, 1, 2, 4], [0, 1, 2, 4, 5], [0, 1, 2, 4, 5, 6, 7]):
        stamped = with_stamps(Stamped(np.full(len(kept), 100 + kept[-1]), nodes[kept]), 0, stamped)
    optimised = np.array([planar(0, 0.01 * i, i / 2) @ nodes[i] for i in (0, 1, 2, 4, 5, 6, 7, 8)])
    stamped = with_stamps(Stamped(np.zeros(8, int), optimised), 108, stamped)
    assert stamped.stamps_ns.tolist() == [100, 101, 102, 104, 105, UNKNOWN, 107, 108]


@pytest.mark.parametrize("bend", [0, 5], ids=["straight", "winding"])
@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 2), (3, 7), (2, 2), (2, 0)])
def test_landmarks_at_the_head_of_a_path_shift_no_stamp(bend, before, after):
    nodes = np.array([planar(0.3 * i, 0, bend * i * (i % 3)) for i in range(13)])
    tags, stamped = np.array([planar(i, 2, 90) for i in range(7)]), None
    for count in range(1, 13):
        poses = np.concatenate([tags[: before * (count > 4)][::-1], nodes[:count]])
        stamped = with_stamps(Stamped(np.full(len(poses), 99 + count), poses), 0, stamped)
    optimised = np.array([planar(-0.02 * i, 0, i / 20) @ node for i, node in enumerate(nodes)])
    poses = np.concatenate([planar(0.1) @ tags[:after][::-1], optimised])
    stamped = with_stamps(Stamped(np.full(len(poses), 112), poses), 0, stamped)
    assert stamped.stamps_ns.tolist() == [UNKNOWN] * after + list(range(100, 113))


def test_a_slow_correction_steps_and_is_not_smeared():
    tree = TransformTree()
    for tick in range(31):
        tree.add("odom", "base", tick * 10**8, (0.05 * tick, 0, 0, 0, 0, 0, 1))
        if tick % 10 == 0:
            tree.add("map", "odom", tick * 10**8, (0, float(tick >= 20), 0, 0, 0, 0, 1))
    splits = [tree.split("map", "base", tick * 10**8) for tick in range(31)]
    assert [b.target_T_odom[1, 3] - a.target_T_odom[1, 3] for a, b in pairwise(splits)] == [0] * 19 + [1] + [0] * 10
    assert splits[0].odom == "odom" and tree.split("odom", "base", 0).odom == ""
