"""Odometry that restarts, and a lift that leaves the coordinates the same."""

import re
from dataclasses import replace

import numpy as np
import pytest
from faults import HARDSHIPS
from support import content, fuse
from visiting import lap
from walks import LAP, PERIOD_NS, RESTART, ground, misplaced, placed, restarted, samples

from nopa_ros import Mapper, load_config, open_source
from nopa_ros.core.errors import Contradiction, FrameError
from nopa_ros.core.pose import separations_m
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.simulation.drift import Odometry
from nopa_ros.simulation.room import Item, Room
from nopa_ros.sources.tf.tree import TransformTree


def live_mapper():
    mapper = Mapper(load_config({"device": "cpu"}))
    mapper.visit.follow_world = True
    return mapper


@pytest.fixture(scope="module")
def true_graph():
    return fuse(samples(range(LAP))).graph()


@pytest.mark.parametrize(("world_T_odom", "wait_s"), [(None, 0), (np.eye(4), 0), (np.eye(4), 60)])
def test_the_map_carries_on_through_a_restart(true_graph, world_T_odom, wait_s):
    walk, origin = restarted(world_T_odom, wait_ns=wait_s * 10**9)
    (mapper := fuse(walk)).check_origin()
    assert not misplaced(mapper.graph(), true_graph) and separations_m(mapper.saved_T_world, origin) < 0.1
    assert list(mapper.notes.counts) == ["restart"] and mapper.graph().up == (0, 0, 1)


def test_a_live_map_moves_to_the_new_origin_and_back_when_slam_finds_the_old():
    walk, origin = restarted(np.eye(4))
    mapper = fuse(walk[:70], mapper=live_mapper())
    assert not misplaced(mapper.graph(), fuse(placed(samples(range(70)), np.linalg.inv(origin))).graph())
    fuse(placed(walk[70:], origin, origin), mapper=mapper)
    assert not misplaced(mapper.graph(), fuse(samples(range(LAP))).graph()) and mapper.saved_T_world is None


def test_a_restart_that_slam_makes_up_for_moves_nothing(true_graph):
    walk, origin = restarted(np.eye(4))
    mapper = fuse(walk[:RESTART] + placed(walk[RESTART:], origin, origin))
    assert not misplaced(mapper.graph(), true_graph, 0.01) and mapper.saved_T_world is None


def test_poses_that_are_zero_for_a_moment_leave_no_trace(true_graph):
    walk = samples(range(LAP))
    mapper = fuse(walk[:RESTART] + restarted()[0][RESTART : RESTART + 3] + walk[RESTART + 3 :])
    assert not misplaced(mapper.graph(), true_graph) and mapper.saved_T_world is None


def test_a_restart_during_which_the_robot_went_on_is_aligned_by_objects_or_refused():
    walk, origin = restarted(np.eye(4), lost=20, end=2 * LAP)
    (mapper := fuse(walk)).check_origin()
    assert separations_m(mapper.saved_T_world, origin) < 0.1
    with pytest.raises(Contradiction, match=f"from frame {RESTART + 20} on .* as when it restarts"):
        fuse(walk[: RESTART + 4]).check_origin()


def test_a_second_camera_is_not_moved_twice(true_graph):
    walk, origin = restarted(np.eye(4))
    mapper = fuse(sample for f, g in walk for sample in ((f, g), (replace(f, camera_name="rear"), g)))
    assert separations_m(mapper.saved_T_world, origin) < 0.1 and mapper.notes.counts["restart"] == 1


def test_no_pose_is_made_up_between_the_two_sides_of_a_restart():
    tree = TransformTree()
    for tick, x_m in enumerate((5.0, 5.1, 0.0, 0.1)):
        tree.add("odom", "base", tick * 10**8, (x_m, 0, 0, 0, 0, 0, 1))
    assert tree.lookup("odom", "base", 25 * 10**7)[0, 3] == pytest.approx(0.05)
    with pytest.raises(FrameError, match="restarts"):
        tree.lookup("odom", "base", 15 * 10**7)


def upstairs(seed, world_T_odom, is_smooth):
    """A lap of one room, and then one and a half of another in the same coordinates."""
    first, second = placed(samples(range(LAP)), np.eye(4), world_T_odom), samples(range(30, 2 * LAP), seed)
    place = ground(first[-1][0]) @ np.linalg.inv(ground(second[0][0])) if is_smooth else np.eye(4)
    second = placed(second, place, world_T_odom, (LAP + 100 * is_smooth) * PERIOD_NS)
    return first, [(replace(frame, index=LAP + frame.index), graph) for frame, graph in second]


@pytest.mark.parametrize(
    ("seed", "world_T_odom", "is_smooth"), [(2, np.eye(4), True), (3, None, True), (2, None, False)]
)
def test_another_storey_in_the_same_coordinates_is_refused_and_set_aside(tmp_path, seed, world_T_odom, is_smooth):
    first, second = upstairs(seed, world_T_odom, is_smooth)
    mapper = fuse(first, mapper=live_mapper())
    before, mapper.visit.aside_beside = mapper.graph(), tmp_path / "run.nopa"
    with pytest.raises(Contradiction, match=r"do not fit the map.*another storey.*set aside") as refusal:
        fuse(second, mapper=mapper).check_origin()
    assert int(re.search(r"from frame (\d+)", str(refusal.value))[1]) == LAP
    assert len(mapper.graph().by_id.keys() & before.by_id.keys()) > len(before.objects) / 2
    assert len(Mapper.load(next(tmp_path.glob("run.refused-*"))).graph().objects) > 10


def test_the_setting_believes_the_poses_and_a_sound_walk_is_not_touched():
    first, second = upstairs(2, None, True)
    fuse(first + second[:LAP], {"map.origin": "same"}).check_origin()
    assert content(fuse(samples()).graph()) == content(fuse(samples(), {"map.origin": "same"}).graph())


@pytest.mark.parametrize("name", ["5 cm and 2 degrees of jitter", "every 10th frame", "drift"])
def test_hard_poses_put_nothing_on_trial(name):
    walk, mapper = samples(), Mapper(load_config({"device": "cpu"}))
    for frame in HARDSHIPS[name]([frame for frame, _ in walk]):
        mapper.add(frame, walk[frame.index][1])
        assert not mapper.visit.trial and "restart" not in mapper.notes.counts


def cleared(room, labels):
    room.items = {key: item for key, item in room.items.items() if item.label not in labels}


def screened(room, _):
    room.items[max(room.items) + 1] = Item("screen", [("box", 0, 0, 0, 1.6, 1.6, 2.4)], np.zeros(3))


@pytest.mark.parametrize("change", [cleared, screened])
def test_a_room_that_changes_during_a_wait_is_no_other_storey(tmp_path, change):
    first = lap(room := Room(1), frames=40, noisy=False)
    change(room, {label for _, graph in first for label in graph.labels})
    mapper = fuse(first + placed(lap(room, frames=40, noisy=False), np.eye(4), later_ns=30 * 10**9))
    assert mapper.visit.is_after_break and not mapper.visit.is_clashing
    mapper.save(tmp_path / "run.nopa")
    mapper.check_origin()


@pytest.mark.parametrize("wait_s", [0, 10])
def test_drift_is_no_other_storey_though_the_robot_waits(data, wait_s):
    recorded, config = RecordedDetector.from_file(data / "house/detections.true.jsonl"), load_config()
    frames = open_source(data / "house", config).frames(color=False, limit=280)
    walk = [(f, recorded.detect(Picture(None, f.stamp_ns, f.index), config.detector)) for f in frames]
    poses = Odometry(degrees=30).along(np.array([frame.world_T_camera for frame, _ in walk]))
    drifted = [
        (replace(frame, world_T_camera=pose, stamp_ns=frame.stamp_ns + frame.index // 50 * wait_s * 10**9), graph)
        for (frame, graph), pose in zip(walk, poses, strict=True)
    ]
    (mapper := fuse(drifted)).check_origin()
    assert mapper.frames == len(walk) and mapper.visit.is_after_break == bool(wait_s)
