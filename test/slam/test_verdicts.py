"""What each kind of correction is taken for, judged by the poses that it leaves the past with. Nothing is fused."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from walks import FRAMES, LAP, frames_of, samples

from nopa_ros import load_config, open_source
from nopa_ros.core.pose import blended, separations_m
from nopa_ros.core.tally import Tally
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.simulation.drift import Odometry, planar, with_slam
from nopa_ros.slam.corrector import Corrector

RIGHT, EXACT_M = np.eye(4), 0.011
RAISED = planar(0.5) + np.outer([0, 0, 0.4, 0], [0, 0, 0, 1])
ERRORS = {"0.2 m": planar(0.2), "1 m": planar(0, 1), "4°": planar(degrees=4), "50 m": planar(30, 40, 150), "up": RAISED}


def poses_after(frames):
    """The index of each frame that became a station, and its pose at the end."""
    config = load_config({})
    scene = SceneMap(config)
    corrector = Corrector(config, scene, Tally())
    for frame in frames:
        frame = corrector.follow(frame)
        scene.keyframes.count += 1
        corrector.record(frame)
    arrays = corrector.arrays()
    return arrays["stations.keyframe"] - 1, arrays["stations.world_T_camera"]


def errors_m(frames, true):
    indices, poses = poses_after(frames)
    return separations_m(poses, np.array([true[index].world_T_camera for index in indices]))


def wrong_by(frames, *spans):
    """Each span is the index of a first frame and of one past the last, and the error of map to odom between them."""
    frames = [replace(f, world_T_odom=RIGHT if f.world_T_odom is None else f.world_T_odom) for f in frames]
    for start, end, error in spans:
        frames[start:end] = (
            replace(f, world_T_camera=error @ f.world_T_camera, world_T_odom=error @ f.world_T_odom)
            for f in frames[start:end]
        )
    return frames


@pytest.fixture
def true():
    return frames_of(samples())


@pytest.mark.parametrize("span", [(0, 9), (0, 130), (60, 100), (120, 121)], ids=str)
@pytest.mark.parametrize("name", ERRORS)
def test_perfect_odometry_is_believed(true, name, span):
    assert errors_m(wrong_by(true, (*span, ERRORS[name])), true).max() < EXACT_M


def test_several_corrections_in_and_after_each_other(true):
    spans = [(0, 30, planar(2)), (20, 90, planar(0.3, 0, 5)), (50, 51, RAISED), (85, 140, planar(0, 0.4))]
    assert errors_m(wrong_by(true, *spans), true).max() < EXACT_M


def test_a_wall_that_fits_by_chance_in_the_house_makes_no_break(data):
    true = [replace(frame, color=None) for frame in open_source(data / "house", load_config({})).frames()]
    for span in (0, 270), (300, 350):
        assert errors_m(wrong_by(true, (*span, planar(1))), true).max() < EXACT_M


@pytest.mark.parametrize(
    ("corrections", "size_m"),
    [*product([[FRAMES - 4]], [0.06, 0.3, 2, 1000]), *product([range(0, FRAMES, 3)], [0.3, 2])],
    ids=str,
)
def test_a_spike_leaves_a_drifting_walk_as_it_would_have_been(true, corrections, size_m):
    frames = with_slam(true, Odometry(0.03, 20), corrections)
    clean, spiked = errors_m(frames, true), errors_m(wrong_by(frames, (100, 101, planar(0, size_m))), true)
    assert spiked.max() < clean.max() + EXACT_M


@pytest.mark.parametrize("steps", [1, 4])
def test_wheels_that_slipped_move_only_what_came_after(true, steps):
    shares = np.clip((np.arange(FRAMES) - 100) / steps, 0, 1)
    slips = blended(np.tile(RIGHT, (FRAMES, 1, 1)), np.tile(planar(0.7, 0.5), (FRAMES, 1, 1)), shares)
    frames = [replace(f, world_T_camera=slip @ f.world_T_camera) for f, slip in zip(true, slips, strict=True)]
    assert errors_m(wrong_by(frames, (130, FRAMES, planar(-0.7, -0.5))), true).mean() < EXACT_M


def test_being_carried_there_and_back_is_not_a_correction_taken_back(true):
    carried = wrong_by(true, (LAP, 120, planar(1.5, 0, 40)))
    frames = [
        replace(frame, world_T_odom=np.linalg.inv(c.world_T_odom)) for frame, c in zip(true, carried, strict=True)
    ]
    assert errors_m(frames, true).max() < EXACT_M


def test_a_localiser_that_corrects_a_poor_gyro_in_every_frame_is_believed(true):
    degrees = 1.5 * np.clip(np.arange(FRAMES) - 60, 0, 30)
    frames = with_slam(true, Odometry(0.03, 10), range(FRAMES))
    frames = [replace(f, world_T_odom=f.world_T_odom @ planar(degrees=d)) for f, d in zip(frames, degrees, strict=True)]
    assert errors_m(frames, true).max() < 0.1


def test_a_tracked_robot_that_is_carried_off_unseen_leaves_the_past_in_place():
    true = frames_of(samples([*range(60), *range(20, 40)]))
    true[58:] = (replace(frame, depth_m=0 * frame.depth_m) for frame in true[58:])
    frames = with_slam(true, Odometry(0.03, 10, unnoticed=[60]), range(0, len(true), 3))
    assert errors_m(frames, true).max() < 0.1
