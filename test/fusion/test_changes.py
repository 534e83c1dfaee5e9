"""What the map does when the world, or the detector's opinion of it, changes."""

from dataclasses import replace

import numpy as np
import pytest
from rig import VGA
from support import fuse, labelled, triplets

from nopa_ros import Frame, Relation2D, SceneGraph2D, find
from nopa_ros.simulation.room import Item, Room
from nopa_ros.simulation.sensor import Sensor
from nopa_ros.simulation.solids import yaw_matrix

WALL = Frame(0, 1, None, np.full((480, 640), 2, np.float32), VGA, VGA, np.eye(4))


class Stage:
    """A desk with a cup and a bottle, 1.6 m ahead of a camera that runs at 5 Hz."""

    def __init__(self, noisy=False):
        self.room = room = Room(0)
        room.items, room.relations = {1: room.items[1]}, []
        self.desk = room.place("desk", (1.6, 0, 0), np.pi / 2)
        self.cup, self.bottle = room.place("cup", (1.5, 0.35, 0.73)), room.place("bottle", (1.6, -0.1, 0.73))
        self.sensor, self.mapper, self.frames = Sensor(room, noisy=noisy), fuse([]), 0

    def pose(self, y=0.0, heading=0.0):
        pose, (sin, cos) = np.eye(4), (np.sin(0.35), np.cos(0.35))
        pose[:3, :3], pose[:3, 3] = yaw_matrix(heading) @ [[0, -sin, cos], [-1, 0, 0], [0, -cos, -sin]], (-0.3, y, 1.4)
        return pose

    def watch(self, frames, edit=lambda graph: graph, **place):
        pose = self.pose(**place)
        depth, ids = self.sensor.render(pose)
        frame = self.sensor.sense(0, pose, depth, ids)
        for _ in range(frames):
            self.frames += 1
            self.mapper.add(replace(frame, stamp_ns=self.frames * 200_000_000), edit(self.sensor.detect(ids)))
        return self.mapper.graph()


def ids(graph):
    return {item.label: item.id for item in graph.objects}


def test_a_removed_object_goes_and_takes_its_edges():
    stage = Stage()
    stage.room.relations = [(stage.cup, stage.desk, "on")]
    before = stage.watch(20)
    assert triplets(before) == {("cup", "on", "desk")}
    del stage.room.items[stage.cup]
    after = stage.watch(5)
    assert ids(after) == {label: key for label, key in ids(before).items() if label != "cup"} and not after.relations


@pytest.mark.parametrize("y", [-0.5, 0.15])
def test_a_moved_object_is_only_at_its_new_place(y):
    stage = Stage()
    stage.watch(20)
    stage.room.move(stage.cup, (1.5, y, 0.73))
    (cup,) = labelled(stage.watch(10), "cup")
    np.testing.assert_allclose(cup.centroid, (1.5, y, 0.79), atol=0.06)


def test_a_hidden_or_unseen_object_stays():
    stage = Stage()
    before = ids(stage.watch(5))
    assert ids(stage.watch(100, heading=np.pi)) == before
    stage.room.items[99] = Item("screen", [("box", 0, 0, 0, 0.05, 4, 2)], np.array([0.8, 0, 0]))
    for y in np.linspace(-0.5, 0.5, 20):
        assert ids(stage.watch(5, y=y)) == before


def test_ten_minutes_of_standing_still_add_nothing():
    stage = Stage(noisy=True)
    stage.room.relations = [(stage.bottle, stage.desk, "on")]
    early, late = stage.watch(25), stage.watch(3000)
    assert ids(late) == ids(early) and len(late.objects) == 3
    assert triplets(late) == triplets(early) == {("bottle", "on", "desk")}


def test_a_false_box_from_one_viewpoint_is_outvoted_by_the_others():
    def with_bed(graph):
        return SceneGraph2D.of([*graph.labels, "bed"], [*graph.scores, 0.9], [*graph.boxes, (20, 250, 100, 310)], [])

    stage = Stage()
    assert "bed" in ids(stage.watch(500, with_bed))
    for y in (0.4, 0.0) * 12:
        graph = stage.watch(1, y=y)
    assert set(ids(graph)) == {"desk", "cup", "bottle"}


def test_a_walking_person_is_one_node_and_leaves_no_trail():
    stage = Stage()
    person, seen = stage.room.place("person", (2.6, -1.2, 0)), set()
    for y in np.arange(-1.2, 1.3, 0.25):
        stage.room.move(person, (2.6, y, 0))
        people = labelled(stage.watch(1), "person")
        assert len(people) == 1 and abs(people[0].centroid[1] - y) < 0.25
        seen.add(people[0].id)
    assert len(seen) == 1 and set(ids(stage.watch(12, heading=np.pi))) == {"desk", "cup", "bottle"}


def boxes(*items, relations=()):
    return SceneGraph2D.of(
        [label for label, _ in items], [0.9] * len(items), [box for _, box in items], list(relations)
    )


def on_wall(graphs, settings=None):
    return fuse([(replace(WALL, stamp_ns=i * 10**9), graph) for i, graph in enumerate(graphs)], settings).graph()


def test_flickering_and_doubled_labels_are_one_object():
    box = (100, 100, 200, 220)
    graph = on_wall(
        [boxes((label, box)) for label in ("handbag", "backpack", "suitcase")]
        + [boxes(("backpack", box), ("handbag", box)), boxes(("backpack", box))]
    )
    assert [(item.id, item.label) for item in graph.objects] == [(0, "backpack")]


def test_two_boxes_in_one_frame_are_two_objects():
    assert len(on_wall([boxes(("book", (100, 100, 120, 200)), ("book", (118, 100, 138, 200)))] * 6).objects) == 2


def test_fragments_join_and_keep_their_votes():
    left, right, whole = (("shelf", (x1, 100, x2, 200)) for x1, x2 in ((20, 150), (420, 550), (20, 550)))
    lamp, near = ("lamp", (480, 210, 520, 250)), [Relation2D(1, 0, "near", 0.9)]
    apart = [boxes(left), boxes(right, lamp, relations=near)] * 3 + [boxes(left)]
    # As if each were a new viewpoint. Each half is detected in only every other one.
    moving = {"fusion.keyframes": False, "fusion.min_detection_rate": 0.1}
    before, after = on_wall(apart, moving), on_wall([*apart, *[boxes(whole, lamp)] * 4], moving)
    (survivor,) = labelled(after, "shelf")
    (retired,) = {item.id for item in labelled(before, "shelf")} - {survivor.id}
    assert after.merged[retired] == survivor.id and triplets(after) == {("lamp", "near", "shelf")}
    assert [item.label for item in find(after, relation="near", to=retired)] == ["lamp"]
    assert np.ptp(survivor.particles[:, 0]) > 1.9


def test_a_sheet_of_paper_that_depth_cannot_tell_from_its_desk_is_found():
    stage = Stage()
    stage.room.items[99] = Item("book", [("box", 0, 0, 0, 0.2, 0.3, 0.002)], np.array([1.5, -0.45, 0.73]))
    (sheet,) = labelled(stage.watch(5), "book")
    np.testing.assert_allclose(sheet.centroid, (1.5, -0.45, 0.73), atol=0.06)


def test_a_flat_wall_seen_twice_is_one_visible_object():
    (wall,) = on_wall([boxes(("wall", (0, 0, 640, 480)))] * 2).objects
    assert min(wall.box.size) >= 0.009 and np.isfinite(wall.particles).all()


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_box_without_depth_is_dropped_with_its_edges_and_counted(value):
    depth = WALL.depth_m.copy()
    depth[:, :320] = value
    graph = boxes(
        ("cup", (50, 50, 90, 90)),
        ("desk", (400, 50, 600, 200)),
        ("dot", (400, 300, 400, 300)),
        ("far", (700, 0, 800, 90)),
        relations=[Relation2D(0, 1, "by", 1)],
    )
    result = fuse([(replace(WALL, depth_m=depth), graph)], {"fusion.edge_checks": False}).graph()
    assert set(ids(result)) == {"desk"} and not result.relations and result.stats["detections_without_depth"] == 3


def test_a_relation_needs_support_and_possible_geometry():
    stage = Stage()
    stage.room.relations = [
        (stage.desk, stage.cup, "on"),
        (stage.cup, stage.desk, "on"),
        (stage.cup, stage.bottle, "likes"),
    ]
    assert triplets(stage.watch(1)) == {("cup", "on", "desk")}
    assert triplets(stage.watch(5)) == {("cup", "on", "desk"), ("cup", "likes", "bottle")}


def test_a_jump_of_the_map_frame_is_reported_and_leaves_no_ghosts():
    stage = Stage()
    stage.watch(8)
    assert not stage.mapper.notes.counts
    frame, graph = stage.sensor.capture(0, stage.pose())
    frame.world_T_camera[0, 3] += 0.5
    result = fuse(
        [(replace(frame, stamp_ns=(9 + i) * 200_000_000), graph) for i in range(10)], mapper=stage.mapper
    ).graph()
    assert "jumped 0.50 m" in stage.mapper.notes.messages["uncorrected_jump"]
    assert [round(cup.centroid[0], 1) for cup in labelled(result, "cup")] == [2.0] and len(result.objects) == 3


@pytest.mark.parametrize("off_m", [3, 1000])
def test_what_one_wild_pose_shows_is_not_published(samples, off_m):
    frame, graph = samples[60]
    wild = frame.world_T_camera.copy()
    wild[0, 3] += off_m
    mapper = fuse(samples[:60])
    before = mapper.graph(update_floor=False).by_id.keys()
    mapper.add(replace(frame, world_T_camera=wild), graph)
    assert len(graph.labels) > 2 and mapper.graph(update_floor=False).by_id.keys() <= before
