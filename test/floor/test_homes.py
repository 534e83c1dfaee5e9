"""Floor plans and rooms from depth, in simulated homes."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from support import content, fuse, labelled, nopa
from visiting import lap, motion, moved

from nopa_ros import Mapper, NopaError, goal, load_graph, save_graph
from nopa_ros.core.floor_plan import FREE, OCCUPIED
from nopa_ros.map.scene_map import MapChange
from nopa_ros.map.sketch_table import SketchRow, SketchTable
from nopa_ros.simulation.drift import Odometry, with_slam
from nopa_ros.simulation.home import STOREY_M, Home
from nopa_ros.simulation.home_walk import score_rooms, walk_through
from nopa_ros.simulation.room import Room, camera_pose
from nopa_ros.simulation.sensor import Jitter, Sensor, lens


@pytest.fixture(scope="module")
def home():
    return Home(3, entered=1)


@pytest.fixture(scope="module")
def walk(home):
    return walk_through(home)


@pytest.fixture(scope="module")
def two_storeys():
    home = Home(0, storeys=2)
    return home, fuse(walk_through(home)).graph()


def assert_rooms_are_right(home, graph):
    right, found = score_rooms(home, graph)
    assert right >= 0.9 * len(graph.objects) > 0.5 * len(home.things())
    assert len(found) == len(home.rooms) >= len(graph.rooms) - (len(graph.floors) - 1)  # Stairs may be a room.
    halls = {room.storey: found[index].id for index, room in enumerate(home.rooms) if room.label == "hall"}
    for index, true in enumerate(home.rooms):
        assert found[index].storey == true.storey and found[index].label in (true.label, "room")
        assert true.label == "hall" or found[index].neighbors == (halls[true.storey],)
    assert sum(room.label == "room" for room in found.values()) <= 1


def test_two_storeys(two_storeys):
    home, graph = two_storeys
    assert_rooms_are_right(home, graph)
    assert [plan.world_T_grid[2, 3] for plan in graph.floors] == pytest.approx([0, STOREY_M], abs=0.03)


def test_furniture_upstairs_stands_on_its_own_floor(two_storeys):
    _, graph = two_storeys
    standing = [item for label in ("couch", "bed", "desk", "toilet", "chair") for item in labelled(graph, label)]
    bottoms_m = [item.box.center[2] - item.box.size[2] / 2 for item in standing if item.box.center[2] > STOREY_M]
    assert len(bottoms_m) >= 3 and bottoms_m == pytest.approx([STOREY_M] * len(bottoms_m), abs=0.05)


def test_what_stands_on_the_floor_and_what_hangs_on_a_wall(two_storeys):
    _, graph = two_storeys
    for labels, mount in (("couch bed toilet oven", "floor"), ("picture", "wall"), ("pillow laptop microwave tv", "")):
        found = [item.mount for label in labels.split() for item in labelled(graph, label)]
        assert len(found) >= 3 and set(found) == {mount}


def test_no_free_floor_is_inside_a_thing_or_over_the_stairs(two_storeys):
    home, graph = two_storeys
    for plan in graph.floors:
        middles = np.array([solid.centre for item in home.things().values() for solid in item.solids])
        heights_m = plan.in_grid(middles)[:, 2]
        assert (plan.at(middles[(heights_m > 0.1) & (heights_m < 1.2)]) == FREE).mean() < 0.05
    climbing = graph.camera_path[(graph.camera_path[:, 2] > 1.8) & (graph.camera_path[:, 2] < 3.6)]
    first_flight = climbing[climbing[:, 2] < 2.7]
    is_free = graph.floors[0].at(first_flight) == FREE
    assert len(first_flight[~is_free]) > 5
    assert graph.floors[0].at(first_flight[is_free], "heights_cm") == pytest.approx(
        100 * STOREY_M / 2, abs=3
    )  # The landing.
    assert FREE not in graph.floors[1].at(climbing)


def test_goals_are_clear_of_the_true_things_and_in_the_objects_rooms(two_storeys):
    home, graph = two_storeys
    surfaces = np.vstack([solid.surface(0.05) for item in home.items.values() for solid in item.solids])
    goals = []
    for item in graph.objects:
        start = graph.camera_path[-1 if item.box.center[2] > STOREY_M else 0]
        try:
            position = np.array(goal(graph, item.id, start=start).position)
        except NopaError:
            continue
        in_the_way = surfaces[(surfaces[:, 2] > position[2] + 0.1) & (surfaces[:, 2] < position[2] + 1.3)]
        assert np.linalg.norm(in_the_way[:, :2] - position[:2], axis=1).min() > 0.3
        goals.append(home.room_at(np.add(position, (0, 0, 1))) == home.room_at(np.array(item.box.center)))
    assert len(goals) > 0.8 * len(graph.objects) and np.mean(goals) > 0.95


@pytest.mark.parametrize(("entered", "height_m"), [(0, 1.5), (0.5, 0.4)], ids=["from the doors", "a low robot"])
def test_other_walks(entered, height_m):
    home = Home(1, entered=entered, camera_height_m=height_m)
    assert_rooms_are_right(home, fuse(walk_through(home, jitter=Jitter(0.01, 0.3))).graph())


def test_a_far_and_tilted_world_has_the_same_rooms_and_goals(walk):
    world = motion((100, 10, 30), (4e5, -5e6, 300))
    level, tilted = fuse(walk).graph(), fuse(moved(walk, world)).graph()
    assert sorted(room.label for room in tilted.rooms) == sorted(room.label for room in level.rooms)
    corners = (np.vstack([room.polygon for room in tilted.rooms]) - world[:3, 3]) @ world[:3, :3]
    assert np.abs(corners[:, 2]).max() < 0.15
    (a,), (b,) = labelled(level, "couch"), labelled(tilted, "couch")
    assert (goal(tilted, b.id).position - world[:3, 3]) @ world[:3, :3] == pytest.approx(
        goal(level, a.id).position, abs=0.4
    )


def test_rooms_keep_their_ids_as_the_map_grows_and_updates_change_nothing_else(home, walk):
    mapper, rooms_of_objects = Mapper(), {}
    for first in range(0, len(walk), 15):
        for item in fuse(walk[first : first + 15], mapper=mapper).graph().objects:
            rooms_of_objects.setdefault(item.id, []).append(item.room)
    graph, at_once = mapper.graph(), fuse(walk).graph()
    assert_rooms_are_right(home, graph)
    assert np.mean([rooms.count(rooms[-1]) / len(rooms) for rooms in rooms_of_objects.values()]) > 0.9
    assert content(graph)["floors"] == content(at_once)["floors"]
    assert [item.box for item in graph.objects] == [item.box for item in at_once.objects]


def test_an_update_may_finish_after_later_frames_and_is_dropped_if_overtaken(walk):
    mapper = fuse(walk[:150])
    job, expected = mapper.floor_job(), copy.deepcopy(mapper).graph()
    fuse(walk[150:], mapper=mapper)
    assert not mapper.graph(update_floor=False).rooms
    overtaken = mapper.floor_job()
    job.finish(job.run())
    overtaken.finish(overtaken.run())
    assert content(mapper.graph(update_floor=False))["rooms"] == content(expected)["rooms"]
    assert len(mapper.graph().rooms) > len(expected.rooms) and mapper.floor_job() is None


def test_a_loop_closure_moves_the_floor_and_keeps_the_ids(home, walk):
    frames = with_slam([frame for frame, _ in walk], Odometry(0.03, 15), [len(walk) - 3], path_every=2)
    drifting = list(zip(frames, (detections for _, detections in walk), strict=True))
    mapper = fuse(drifting[:-3])
    before, after = mapper.graph(), fuse(drifting[-3:], mapper=mapper).graph()
    (true,) = fuse(walk).graph().floors
    free = true.in_world((np.argwhere(true.cells == FREE)[:, ::-1] + 0.5) * true.cell_m)
    assert (after.floors[0].at(free) == FREE).mean() > 0.95 > 0.9 > (before.floors[0].at(free) == FREE).mean()
    assert_rooms_are_right(home, after)
    for label in ("couch", "bed", "bathtub"):
        assert labelled(after, label)[0].room == labelled(before, label)[0].room


def test_rooms_and_their_names_are_saved(walk, tmp_path):
    mapper, path = fuse(walk), tmp_path / "home.nopa"
    key = labelled(mapper.graph(), "bed")[0].room
    mapper.save(path)
    assert "renamed room" in nopa("edit", path, "--rename-room", f"{key}=Gäste & co").stdout
    assert "no room 99" in nopa("edit", path, "--rename-room", "99=x").stderr
    mapper.edit(rename_rooms={key: "Gäste & co"})
    assert content(Mapper.load(path).graph()) == content(mapper.graph())
    later = [(replace(frame, stamp_ns=frame.stamp_ns + 10**12), found) for frame, found in walk]
    resumed = fuse(later, mapper=Mapper.load(path)).graph()
    assert {room.id: room.label for room in resumed.rooms} == {room.id: room.label for room in mapper.graph().rooms}
    save_graph(resumed, tmp_path / "graph.json")
    read, written = content(load_graph(tmp_path / "graph.json")), content(resumed)
    assert all(read[name] == written[name] for name in ("floors", "rooms", "objects"))


def test_the_floor_follows_what_is_put_down_and_taken_away():
    room, spot = Room(0), np.array([1.2, 1.0, 0])
    mapper = fuse(lap(room))
    assert mapper.graph().floors[0].at(spot) == FREE
    crate = room._add(replace(room.items[room.find("bin")], label="crate", position=spot))  # Never detected.
    assert fuse(lap(room, 1), mapper=mapper).graph().floors[0].at(spot) == OCCUPIED
    del room.items[crate]
    assert fuse(lap(room, 2), mapper=mapper).graph().floors[0].at(spot) == FREE


@pytest.mark.parametrize(("score", "state"), [(0.95, OCCUPIED), (0.3, FREE)])
def test_only_a_sure_object_blocks_floor_that_was_seen(mapper, monkeypatch, score, state):
    """The bin's box is put where no depth image has it."""
    graph = mapper.graph()
    free = graph.floors[0].middles(np.argwhere(graph.floors[0].cells == FREE))
    beside_the_way = np.linalg.norm((free[:, None] - graph.camera_path)[..., :2], axis=2).min(1) > 0.5
    spot = free[beside_the_way][np.linalg.norm(free[beside_the_way], axis=1).argmin()] + (0, 0, 0.2)
    (item,) = labelled(graph, "bin")
    objects = mapper.map.objects.take(np.array([mapper.map.slot_of(item.id)]))
    objects.rows["centre"] = mapper.map.map_T_world[:3] @ (*spot, 1)
    mapper.map.apply(MapChange(objects=objects, sets_shapes=True))
    snapshot = mapper.snapshot()
    scored = [replace(other, score=score) if other.id == item.id else other for other in snapshot.objects]
    monkeypatch.setattr(mapper, "snapshot", lambda: replace(snapshot, objects=scored))
    assert mapper.graph().floors[0].at(spot) == state


def test_a_camera_that_looks_at_the_walls_gives_no_rooms():
    sensor = Sensor(Room(0), lens(128, 96))
    graph = fuse(sensor.capture(i, camera_pose((0, 1.2, 1.3), i / 5, -0.3)) for i in range(64)).graph()
    assert graph.objects and not graph.rooms and "floor" in graph.why_no_rooms
    assert {item.room for item in graph.objects} == {None}
    with pytest.raises(NopaError, match="no goal"):
        goal(graph, graph.objects[0].id)


def test_a_full_table_of_sketches_forgets_no_place_and_is_bounded_by_the_area():
    table, cells = SketchTable(), [(x, y, 0, d, 0, 0) for x in range(60) for y in range(60) for d in range(3)]
    for number, cell in enumerate(cells * 3):
        table.add(SketchRow(cell, number, (0, 0, 1, 1), bytes(48 * 64)))
    kept = table.export()["sketches.cell"]
    assert len(kept) <= 4096 and len(np.unique(kept // (3, 3, 3, 1, 1, 1), axis=0)) == 20 * 20 * 3
