"""What moves with the camera is not mapped, and what only seems to is."""

from dataclasses import replace

import numpy as np
import pytest
from support import fuse, labelled

from nopa_ros import SceneGraph2D
from nopa_ros.core.floor_plan import FREE
from nopa_ros.simulation.room import Room, camera_pose
from nopa_ros.simulation.sensor import Sensor, lens

BOX, GRIPPER = (190, 200, 234, 290), np.s_[290:, 150:270]


def carrying(sample, index):
    """A thermos that sways a little, in a gripper that no detector names."""
    frame, seen = sample
    left, top, right, bottom = box = np.add(BOX, index % 3)
    depth_m = frame.depth_m.copy()
    depth_m[top:bottom, left:right], depth_m[GRIPPER] = 0.45 + 0.005 * (index % 2), 0.35
    labels, scores = [*seen.labels, "thermos"], [*seen.scores, 0.95]
    return replace(frame, depth_m=depth_m), SceneGraph2D.of(labels, scores, [*seen.boxes, box], seen.relations)


def free_m2(graph):
    return (graph.floors[0].cells == FREE).sum() * graph.floors[0].cell_m ** 2


@pytest.mark.parametrize("picked_up_at", [0, 30])
def test_a_carried_thing_leaves_no_objects_and_no_obstacles(samples, picked_up_at):
    """The robot first stands with it, which makes it an object."""
    frame, seen = samples[picked_up_at]
    standing = [(replace(frame, stamp_ns=frame.stamp_ns + index * 2 * 10**8), seen) for index in range(-5, 0)]
    mapper = fuse(samples[:picked_up_at] + [carrying(sample, 0) for sample in standing])
    assert len(labelled(mapper.graph(update_floor=False), "thermos")) == 1
    rest = [carrying(sample, index) for index, sample in enumerate(samples[picked_up_at:])]
    graph, clean = fuse(rest, mapper=mapper).graph(), fuse(samples).graph()
    assert not [item for item in (*graph.objects, *graph.unconfirmed) if item.label == "thermos"]
    assert free_m2(graph) > 0.95 * free_m2(clean) and len(graph.objects) >= len(clean.objects) - 2


def test_a_thing_that_the_camera_circles_stays_although_its_readings_are_steady():
    room = Room(0)
    room.place("bin", centre := (1.5, 1.5, 0))
    sensor, turns = Sensor(room, lens(128, 96), noisy=False), np.arange(0, 6, 0.3)
    poses = [camera_pose(np.add(centre, (-0.6 * np.cos(turn), -0.6 * np.sin(turn), 0.7)), turn, 0.6) for turn in turns]
    mapper = fuse(sensor.capture(index, pose, index * 10**9) for index, pose in enumerate(poses))
    (found,) = (
        item for item in labelled(mapper.graph(), "bin") if np.hypot(*np.subtract(item.centroid, centre)[:2]) < 0.2
    )
    assert found.sightings == len(poses)


def test_a_pose_that_jumps_under_a_still_camera_carries_nothing(samples):
    frame, seen = carrying(samples[0], 0)
    shifts = [np.outer([0.5 * (index % 2), 0, 0, 0], [0, 0, 0, 1]) for index in range(8)]
    frames = [
        replace(frame, world_T_camera=frame.world_T_camera + shift, stamp_ns=index * 10**9)
        for index, shift in enumerate(shifts)
    ]
    assert fuse((frame, seen) for frame in frames).graph().sketches.depth_m(-1)[-1, 32] == pytest.approx(0.35, abs=0.01)
