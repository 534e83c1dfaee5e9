"""Depth, calibration and poses that belong together pass, and others are refused by name."""

import re
from dataclasses import replace

import numpy as np
import pytest
from faults import FAULTS, HARDSHIPS, depth, jitter, lenses, poses, rigid

from nopa_ros import load_config, open_source
from nopa_ros.cli.sample import Sample
from nopa_ros.core.errors import Contradiction
from nopa_ros.core.tally import Tally
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Sensor, lens
from nopa_ros.sources.consistency.check import InputCheck


def examine(frames):
    check = InputCheck(load_config())
    list(check.passed(frames, Tally()))
    check.conclude()
    return check


@pytest.fixture(scope="module", params=["simulated", "office-lounge", "house", "flat"])
def recording(request, frames):
    if request.param == "simulated":
        return frames
    source = open_source(request.getfixturevalue("data") / request.param, load_config())
    return list(source.frames(color=False, limit=150))


@pytest.fixture(scope="module")
def turning(data):
    return list(open_source(data / "rgbd_dataset_freiburg1_rpy", load_config()).frames(color=False))


def test_a_good_recording_is_confirmed(recording):
    (verdict,) = examine(recording).verdicts.values()
    assert verdict.confirmed and verdict.agreement > 0.85


@pytest.mark.parametrize("name", HARDSHIPS)
def test_a_hardship_is_no_fault(recording, name):
    examine(HARDSHIPS[name](recording))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(recording, name):
    spoil, words = FAULTS[name]
    with pytest.raises(Contradiction, match=words):
        examine(spoil(recording))


@pytest.mark.parametrize("name", HARDSHIPS)
def test_a_real_camera_that_only_turns_passes(turning, name):
    examine(HARDSHIPS[name](turning))


@pytest.mark.parametrize("name", ["OpenGL axes", "inverted poses", "intrinsics of half the size", "depth x5"])
def test_a_real_camera_that_only_turns_shows_faults(turning, name):
    spoil, words = FAULTS[name]
    with pytest.raises(
        Contradiction, match="too large.*a rough figure.*Probably the depth" if name == "depth x5" else words
    ):
        examine(spoil(turning))


def among_people(camera_poses, count, swing_m):
    room = Room(3)
    sensor, people = Sensor(room, lens(128, 96)), [room.place("person", (0, 0, 0)) for _ in range(count)]
    frames = []
    for index, pose in enumerate(camera_poses):
        for rank, person in enumerate(people):
            aside = swing_m * np.sin(index * 0.23 * (1 + 0.4 * rank) + 2 * rank)
            x, y, _, _ = pose @ (aside, 0, 0.6 + 0.3 * rank + 0.1 * np.sin(0.3 * index), 1)
            room.move(person, (x, y, 0))
        frames.append(sensor.capture(index, pose)[0])
    return frames


@pytest.mark.parametrize("step", [0, 1 / 160], ids=["still", "walking"])
@pytest.mark.parametrize(("count", "swing_m"), [(1, 0.7), (3, 0.7), (1, 0)], ids=["passer-by", "crowd", "leader"])
def test_people_close_to_the_camera_are_no_fault(step, count, swing_m):
    room = Room(3)
    frames = among_people([room.pose(0.2 + step * index) for index in range(60)], count, swing_m)
    examine(frames)
    examine(jitter(0.02, 1)(frames))


def test_jitter_on_a_tripod_is_not_taken_for_a_wrong_unit():
    sensor = Sensor(Room(4), lens(128, 96))
    start = sensor.room.pose(0.1)
    turns = [rigid(translation=start[:3, 3]) @ rigid((0, 0, 0.07 * index)) for index in range(100)]
    start[:3, 3] = 0
    examine(jitter(0.05, 2)([sensor.capture(index, turn @ start)[0] for index, turn in enumerate(turns)]))


def test_a_short_recording_is_judged_at_its_end(frames):
    check = InputCheck(load_config())
    list(check.passed(FAULTS["OpenGL axes"][0](frames[:12]), Tally()))
    assert not check.has_judged
    with pytest.raises(Contradiction, match="opengl"):
        check.conclude()


def test_a_unit_shows_when_a_camera_that_has_turned_for_long_sets_off(frames):
    sensor, start = Sensor(Room(1), lens(128, 96)), frames[0].world_T_camera
    turning = [sensor.capture(index, start @ rigid((0, 0.5 * np.sin(index), 0)))[0] for index in range(100)]
    with pytest.raises(Contradiction, match="too large"):
        examine(depth(lambda d: 2 * d)(turning + frames))


def test_each_camera_is_judged_alone(frames):
    other = [replace(frame, camera_name="rear") for frame in frames[80:]]
    check = examine([frame for both in zip(frames, other, strict=False) for frame in both])
    assert [verdict.confirmed for verdict in check.verdicts.values()] == [True, True]
    with pytest.raises(Contradiction, match="invert_poses"):
        examine([frame for both in zip(frames, poses(np.linalg.inv)(other), strict=False) for frame in both])


def test_a_cropped_image_may_have_its_principal_point_anywhere(frames):
    corner = replace(frames[0].camera, width=80, height=60)
    cropped = [replace(f, color=None, depth_m=f.depth_m[:60, :80], camera=corner, depth_camera=corner) for f in frames]
    assert examine(cropped).verdicts["camera"].confirmed


def test_the_colour_calibration_is_checked_too(frames):
    halved = lenses(0.5, 0.5)(frames[:1])[0].camera
    with pytest.raises(Contradiction, match="about 64x48, not 128x96"):
        examine([replace(frame, camera=halved) for frame in frames])


def test_only_the_frames_under_a_pose_that_has_stuck_are_dropped(frames):
    stuck = [replace(f, world_T_camera=frames[60].world_T_camera) if 60 < f.index < 120 else f for f in frames]
    check, drops = InputCheck(load_config()), Tally()
    dropped = {f.index for f in frames} - {frame.index for frame in check.passed(stuck, drops)}
    check.conclude()
    assert set(range(80, 120)) <= dropped <= set(range(61, 120)) and list(drops.counts) == ["frozen_pose"]


@pytest.mark.parametrize(
    ("spoil", "ok", "words"),
    [
        (jitter(0.05, 2), True, "agree only roughly"),
        (jitter(0.1, 5), False, "only .*% of it does.*SLAM has lost track"),
        (lambda frames: frames[:1] * 5, True, "not checked.*too few of the views overlap"),
    ],
)
def test_the_doctor_says_why_views_are_not_confirmed(frames, spoil, ok, words):
    sample = Sample(load_config(), Tally())
    for frame in spoil(frames):
        sample.add(frame)
    *_, verdict = sample.findings()
    assert verdict.ok == ok and re.search(words, verdict.text)
