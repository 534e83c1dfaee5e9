"""Boxes and particles of things whose true shape is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import fuse, labelled, triplets

from nopa_ros import SceneGraph2D
from nopa_ros.simulation.room import Item, Room, camera_pose
from nopa_ros.simulation.sensor import Sensor
from nopa_ros.simulation.solids import yaw_matrix


def empty_room():
    room = Room(0)
    room.items, room.relations = {1: room.items[1]}, []
    return room


def circle(room, degrees=360, blind_to=(), radius=2.2, frames=36):
    """Views of the origin from round it. The items in `blind_to` return no depth, as black plastic does."""
    sensor, samples = Sensor(room, noisy=False), []
    for index, angle in enumerate(np.radians(np.linspace(-degrees / 2, degrees / 2, frames))):
        pose, (sin, cos) = np.eye(4), (np.sin(0.4), np.cos(0.4))
        pose[:3, :3] = yaw_matrix(angle) @ [[0, -sin, cos], [-1, 0, 0], [0, -cos, -sin]]
        pose[:3, 3] = yaw_matrix(angle) @ (-radius, 0, 1.4)
        depth, ids = sensor.render(pose)
        frame = sensor.sense(index, pose, depth, ids, index * 200_000_000)
        speckle = np.random.default_rng(index).random(ids.shape) < 0.2
        depth_m = frame.depth_m * (
            ~np.isin(ids, blind_to) | (speckle & (depth < depth[ids > 1].min() + 0.08)) | speckle & (index < 3)
        )
        samples.append((replace(frame, depth_m=depth_m), replace(sensor.detect(ids), relations=None)))
    return samples


def z_range(item):
    return item.box.center[2] - item.box.size[2] / 2, item.box.center[2] + item.box.size[2] / 2


def test_a_turned_cabinet_gets_its_size_its_angle_and_distinct_particles():
    room = empty_room()
    room.place("cabinet", (0, 0, 0), np.radians(30))
    (item,) = fuse(circle(room)).graph().objects
    np.testing.assert_allclose(item.box.size, (1.6, 0.42, 0.6), atol=0.1)
    np.testing.assert_allclose(item.box.center, (0, 0, 0.3), atol=0.04)
    assert np.degrees(Rotation.from_quat(item.box.orientation).as_rotvec()[2]) == pytest.approx(30, abs=5)
    assert len(np.unique(item.particles, axis=0)) > 240


@pytest.mark.parametrize("behind_m", [0, 1.5], ids=["no depth", "a room"])
def test_a_door_lies_in_its_wall_whatever_depth_shows_through_it(behind_m):
    room, wall = empty_room(), [("box", 0, y, 0, 0.1, 1.5, 2.5) for y in (-1.2, 1.2)]
    room.items[50] = Item("wall", [*wall, ("box", 0, 0, 2, 0.1, 0.9, 0.5)], np.zeros(3))
    room.items[51] = Item("door", [("box", 0, 0, 0, 0.04, 0.9, 2)], np.zeros(3))
    sensor, samples = Sensor(room, noisy=False), []
    for index, y in enumerate(np.linspace(-0.6, 0.6, 12)):
        depth, ids = sensor.render(pose := camera_pose((-3, y, 1.2), 0, 0.05))
        frame, (rows, columns) = sensor.sense(index, pose, depth, ids, index * 200_000_000), np.nonzero(ids == 51)
        depth_m = np.where(ids == 51, (frame.depth_m + behind_m) * bool(behind_m), frame.depth_m)
        box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        samples.append((replace(frame, depth_m=depth_m), SceneGraph2D.of(["door"], [0.9], [box])))
    (door,) = fuse(samples).graph().objects
    np.testing.assert_allclose(door.box.center, (0, 0, 1), atol=0.1)
    np.testing.assert_allclose(sorted(door.box.size), (0.05, 0.9, 2), atol=0.15)


def test_an_oven_that_shows_only_its_front_gets_the_depth_of_an_oven():
    room = empty_room()
    room.place("oven", (0, 0, 0))
    room.items[50] = Item("wall", [("box", 0.05, 0, 0, 0.6, 3, 2.5)], np.zeros(3))
    (oven,) = fuse(circle(room, degrees=20, frames=10)).graph().objects
    assert min(oven.box.size) > 0.35 and oven.box.center[0] > -0.15


def test_a_chair_that_returns_little_depth_is_placed_by_its_views():
    room = empty_room()
    chair = room.place("chair", (0, 0, 0))
    (item,) = fuse(circle(room, blind_to=[chair])).graph().objects
    np.testing.assert_allclose(item.box.center[:2], (0, 0), atol=0.05)
    np.testing.assert_allclose(item.box.size[:2], (0.42, 0.42), atol=0.12)
    assert z_range(item)[0] == pytest.approx(0, abs=0.03) and 0.6 < z_range(item)[1] < 0.95


def test_a_table_of_which_only_the_top_is_seen_reaches_the_floor():
    room = empty_room()
    room.items[9] = Item("table", [("box", 0, 0, 0.71, 1.2, 0.8, 0.04)], np.zeros(3))
    (table,) = fuse(circle(room)).graph().objects
    np.testing.assert_allclose(z_range(table), (0, 0.75), atol=0.05)


def test_a_bin_on_a_table_stays_there_though_bins_stand_on_the_floor():
    room = empty_room()
    room.place("table", (0, 0, 0))
    room.place("bin", (0, 0, 0.75))
    graph = fuse(circle(room, radius=2.6)).graph()
    assert z_range(labelled(graph, "bin")[0])[0] == pytest.approx(0.75, abs=0.06)
    assert triplets(graph) == {("bin", "on", "table")}


def test_the_wall_behind_a_chair_is_not_part_of_it():
    room = empty_room()
    room.place("chair", (0, 0, 0), -np.pi / 2)
    room.items[9] = Item("wall", [("box", 0, 0, 0, 0.1, 6, 2.6)], np.array([0.55, 0, 0]))
    (chair,) = fuse(circle(room, degrees=40)).graph().objects
    assert (chair.particles[:, 0] > 0.3).mean() < 0.05 and max(chair.box.size[:2]) < 0.6


def test_a_name_that_is_too_small_for_the_thing_loses_to_one_that_fits():
    room = empty_room()
    room.place("couch", (0, 0, 0), -np.pi / 2)
    samples = [
        (frame, SceneGraph2D.of(["suitcase" if frame.index % 3 else "couch"], graph.scores, graph.boxes))
        for frame, graph in circle(room, degrees=90, radius=3)
    ]
    assert [item.label for item in fuse(samples).graph().objects] == ["couch"]


def test_a_thing_seen_through_leaves_leaves_no_copy_on_them():
    room = empty_room()
    room.place("cabinet", (0.6, 0, 0), np.pi / 2)
    places = np.random.default_rng(0).uniform((-0.25, -0.6, 0.6), (0.25, 0.6, 1.4), (150, 3))
    room.items[9] = Item("foliage", [("ball", *place, 0.1, 0.1, 0.1) for place in places], np.array([-1.0, 0, 0]))
    through, free = circle(room, degrees=6, frames=6), circle(room, degrees=360, frames=44)[:12]
    mapper = fuse(through)
    (ghost,) = mapper.graph().objects
    assert ghost.centroid[0] < -0.6
    later = [(replace(frame, stamp_ns=frame.stamp_ns + 10**10), graph) for frame, graph in free * 2]
    graph = fuse(later, mapper=mapper).graph()
    (real,) = graph.objects
    assert real.centroid[0] > 0.3 and graph.merged[ghost.id] == real.id


def test_a_detection_with_a_mask_is_lifted_from_its_mask_alone():
    room = empty_room()
    room.items[9] = Item("lamp", [("box", 0, 0, 0, 0.2, 0.2, 1.2)], np.zeros(3))
    (frame, graph), upper_half = circle(room)[0], np.array([[True], [False]])
    masked = SceneGraph2D.of(graph.labels, graph.scores, graph.boxes, masks=[upper_half])
    whole, half = (fuse([(frame, seen)]).graph().objects[0].particles for seen in (graph, masked))
    assert whole[:, 2].min() < 0.2 and half[:, 2].min() > 0.5
