"""Which poses a TF tree trusts: lost odometry, slow corrections, and two publishers of one transform."""

import subprocess

import numpy as np
import pytest
from rig import LINK, PERIOD_NS, START_NS, Rig, write_bag
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from support import NOPA

from nopa_ros import load_config, open_source
from nopa_ros.core.errors import FrameError
from nopa_ros.sources.tf.conflicts import PublisherConflict
from nopa_ros.sources.tf.tree import TransformTree


def ns(seconds):
    return START_NS + round(seconds * 1e9)


def pose(x=0.0, y=0.0, yaw=0.0):
    return x, y, 0.0, *Rotation.from_euler("z", yaw).as_quat().tolist()


def drive(t):
    return pose(0.5 * t)


def weave(t):
    return pose(0.8 * t, np.sin(t), np.sin(1.3 * t))


def times(rate_hz, start=0.0, end=20.0):
    return np.arange(start, end + 1e-9, 1 / rate_hz)


def tree_of(*streams, history_s=None):
    """Each stream is (parent, child, times, pose at a time). They arrive in order of time."""
    tree = TransformTree(history_s)
    samples = [(t, parent, child, at(t)) for parent, child, stamps, at in streams for t in stamps]
    for t, parent, child, value in sorted(samples, key=lambda sample: sample[0]):
        tree.add(parent, child, ns(t), value)
    return tree


def x_at(tree, t, world="map", frame="base"):
    return tree.lookup(world, frame, ns(t))[0, 3]


def without(stamps, start, end):
    return [t for t in stamps if not start < t < end]


ODOMETRY = ("odom", "base", times(20), drive)


@pytest.mark.parametrize(("rate_hz", "lost_s"), [(30, 0.8), (30, 4), (5, 1.6), (1, 3), (100, 12)])
@pytest.mark.parametrize("names", [("map", "odom", "base"), ("world", "slam", "body")])
def test_no_pose_is_made_up_while_odometry_is_lost(rate_hz, lost_s, names):
    world, middle, base = names
    tree = tree_of(
        (world, middle, times(10), lambda t: pose(1)),
        (middle, base, without(times(rate_hz), 5.001, 4.999 + lost_s), drive),
        (base, "head", times(50), lambda t: pose(yaw=t)),
    )
    with pytest.raises(FrameError, match=f"odometry was lost: TF {middle} -> {base} has no pose for {lost_s:.1f} s"):
        x_at(tree, 5.3, world, "head")
    for t in (4.51, 5.51 + lost_s):
        assert x_at(tree, t, world, "head") == pytest.approx(1 + 0.5 * t)


def test_odometry_that_recovers_where_it_was_lost_was_still_lost():
    tree = tree_of(("map", "base", without(times(30), 5, 9), lambda t: drive(min(t, 5))))
    with pytest.raises(FrameError, match="odometry was lost"):
        x_at(tree, 7)


def test_the_link_that_moves_is_the_odometry_whatever_its_name():
    tree = tree_of(("map", "odom", without(times(20), 5, 9), drive), ("odom", "base", times(20), lambda t: pose()))
    with pytest.raises(FrameError, match="odometry was lost: TF map -> odom"):
        x_at(tree, 7)


def test_a_few_missed_messages_and_slow_odometry_are_bridged():
    assert x_at(tree_of(("map", "base", without(times(30), 5, 5.3), drive)), 5.15) == pytest.approx(2.575)
    assert x_at(tree_of(("map", "base", times(0.9), drive)), 5.15) == pytest.approx(2.575)
    assert x_at(tree_of(("map", "base", times(0.2), lambda t: pose(3))), 7) == pytest.approx(3)


@pytest.mark.parametrize("stamps", [times(0.5), times(0.2), [0, 0.1, 0.2, 6, 18.5], [0], without(times(20), 6, 12)])
@pytest.mark.parametrize("middle", ["odom", "local"])
def test_a_slow_or_on_change_correction_holds_until_the_next(stamps, middle):
    tree = tree_of(("map", middle, stamps, lambda t: pose(0.1 * t)), (middle, "base", times(20), drive))
    for t in (7.01, 11.3):
        assert x_at(tree, t) == pytest.approx(0.5 * t + 0.1 * max(s for s in stamps if s <= t))


def test_a_localiser_that_has_died_is_not_relied_on_for_ever():
    tree = tree_of(("map", "odom", times(20, end=2), lambda t: pose(1)), ODOMETRY)
    assert x_at(tree, 8) == pytest.approx(5)
    with pytest.raises(FrameError, match="localisation was lost: TF map -> odom"):
        x_at(tree, 15)


def test_a_joint_may_be_silent_only_while_it_rests():
    stamps = without(without(times(50), 2, 8), 10, 14)
    tree = tree_of(ODOMETRY, ("base", "head", stamps, lambda t: pose(yaw=0.2 * max(t - 8, 0))))
    assert x_at(tree, 5, "odom", "head") == pytest.approx(2.5)
    with pytest.raises(FrameError, match=r"TF base -> head has no pose for 4\.0 s"):
        x_at(tree, 12, "odom", "head")


def shifted(path, x=0.0, yaw=0.0):
    def at(t):
        value = path(t)
        turned = Rotation.from_euler("z", yaw) * Rotation.from_quat(value[3:])
        return value[0] + x, *value[1:3], *turned.as_quat().tolist()

    return at


def still(t):
    return pose()


def correction(stamps, at):
    return "map", "odom", stamps, at


CONFLICTS = {
    "in turn": [correction(times(10), still), correction(times(10, 0.03), shifted(still, 0.4)), ODOMETRY],
    "at the same stamps": [correction(times(10), still), correction(times(10), shifted(still, 0.1)), ODOMETRY],
    "one much slower": [correction(times(50), still), correction(times(0.3, 0.01), shifted(still, 1)), ODOMETRY],
    "both slow": [correction(times(1), still), correction(times(1, 0.3), shifted(still, 0.3)), ODOMETRY],
    "a turn alone": [correction(times(20), still), correction(times(7, 0.01), shifted(still, yaw=0.1)), ODOMETRY],
    "drifting apart": [correction(times(20), still), correction(times(5, 0.01), lambda t: pose(0.03 * t)), ODOMETRY],
    "for a while": [correction(times(10), still), correction(times(10, 15.03, 17), shifted(still, 0.4)), ODOMETRY],
    "two odometries": [("map", "base", times(30), weave), ("map", "base", times(13, 0.01), shifted(weave, 0.2))],
    "two slow odometries": [("map", "base", times(5), weave), ("map", "base", times(5, 0.05), shifted(weave, 0.2))],
    "two parents": [correction(times(10), still), ODOMETRY, ("map", "base", times(5, 0.01), shifted(drive, 0.5))],
    "a parent that leads elsewhere": [("map", "base", times(20), drive), ("vo", "base", times(20, 0.01), drive)],
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_two_publishers_spoil_the_whole_recording(name):
    with pytest.raises(PublisherConflict, match=r"two publishers conflict over .*(odom|base)"):
        x_at(tree_of(*CONFLICTS[name]), 1.02)


def test_a_conflict_that_the_camera_does_not_depend_on_is_ignored():
    assert x_at(tree_of(*CONFLICTS["in turn"]), 2, "odom") == pytest.approx(1)


def test_a_live_conflict_ends_when_one_publisher_does():
    streams = correction(times(10), still), correction(times(10, 0.03, 3), shifted(still, 0.4)), ODOMETRY
    tree = tree_of(*streams, history_s=30)
    with pytest.raises(PublisherConflict, match=r"0\.40 m apart"):
        x_at(tree, 3)
    assert x_at(tree, 19) == pytest.approx(9.5)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (("map", "odom", None, pose(1)), "/tf_static has two values that put objects 1.00 m apart"),
        (("earth", "odom", None, pose()), "name 'earth' and 'map' as its parent"),
        (("map", "odom", ns(0), pose(1)), "/tf_static and /tf both"),
    ],
)
def test_a_static_transform_can_be_contested_too(second, words):
    tree = TransformTree()
    tree.add("map", "odom", None, pose())
    tree.add("odom", "base", ns(0), pose())
    tree.add(*second)
    with pytest.raises(PublisherConflict, match=words):
        x_at(tree, 0)


def test_a_static_transform_that_changes_later_holds_from_then():
    tree = TransformTree()
    for t in range(10):
        tree.add("map", "odom", None, pose(3 * (t >= 5)))
        tree.add("odom", "base", ns(t), pose(t))
    assert [x_at(tree, t) for t in (0, 4, 5, 9)] == [0, 4, 8, 12]


def _noise(sigma, hold_s, seed):
    return lambda t: pose(*np.random.default_rng([seed, int(t / hold_s + 1e-6)]).normal(0, sigma))


HONEST = {
    "loop closures": lambda t: pose(2 * (t > 4) - 1.5 * (t > 4.3) + 0.7 * (t > 9), yaw=0.3 * (t > 9)),
    "a closure that is taken back": lambda t: pose(1.0 * (5 < t < 5.3)),
    "a filter that is torn between two places": lambda t: pose(0.5 * (int(t / 2) % 2)),
    "a filter that trembles": lambda t: pose(0.03 * (-1) ** round(t * 10)),
    **{f"AMCL {seed}": _noise((0.08, 0.08, 0.04), 0.1 * seed, seed) for seed in (1, 2, 5)},
    "noise along a corridor": _noise((0.15, 0, 0), 0.1, 0),
}


@pytest.mark.parametrize("name", HONEST)
def test_corrections_of_one_publisher_are_no_conflict(name):
    tree = tree_of(correction(times(10, end=120), HONEST[name]), ODOMETRY)
    assert np.allclose(tree.lookup("map", "odom", ns(10))[:3, 3], HONEST[name](10)[:3]) and np.isfinite(x_at(tree, 10))


def test_two_publishers_that_agree_and_one_change_of_parent_are_no_conflict():
    tree = tree_of(("map", "base", times(30), weave), ("map", "base", times(13, 0.01), weave))
    assert x_at(tree, 5) == pytest.approx(4)
    before, after = ("odom", "base", times(20, end=10), drive), ("map", "base", times(20, 10.05), drive)
    tree = tree_of(correction(times(1), lambda t: pose(1)), before, after)
    assert (x_at(tree, 4), x_at(tree, 14)) == pytest.approx((3, 7))


STORE = get_typestore(Stores.ROS2_HUMBLE)
SMALL = Rig(camera=Rig().camera.fitted_to(64, 48))


def test_a_bag_loses_only_the_frames_without_odometry(tmp_path):
    bag = write_bag(tmp_path / "bag", [SMALL], 30, edit=lambda i, messages: 10 <= i < 20 and messages.pop("/tf"))
    source = open_source(bag, load_config())
    assert [frame.index for frame in source.frames()] == [*range(10), *range(20, 30)]
    assert source.drops.counts == {"no_transform": 10} and "lost: TF map -> link" in source.drops.commonest()


def test_run_refuses_and_doctor_fails_a_bag_with_two_publishers(tmp_path):
    def edit(index, messages):
        def make(name, **fields):
            return STORE.types[name](**fields)

        rival = LINK + np.outer([0.5, 0, 0, 0], [0, 0, 0, 1])
        stamp_ns = START_NS + index * PERIOD_NS + 10**7
        messages["/tf"].transforms += SMALL.transforms(make, stamp_ns, ("map", "link", rival)).transforms

    bag, out = write_bag(tmp_path / "bag", [SMALL], 6, edit=edit), tmp_path / "graph.json"
    detections = SMALL.write_detections(tmp_path / "seen.jsonl", 6)
    run = subprocess.run([*NOPA, "run", bag, "--detections", detections, "-o", out], capture_output=True, text=True)
    assert run.returncode and not out.exists() and "two publishers conflict over TF map -> link" in run.stderr
    doctor = subprocess.run([*NOPA, "doctor", bag], capture_output=True, text=True)
    assert doctor.returncode == 1 and "FAIL two publishers conflict" in doctor.stdout
