"""Where a plan is split into rooms, and what they are called."""

import cv2
import numpy as np
import pytest
from plans import drawn, two_rooms
from support import content, fuse

from nopa_ros import Mapper, NopaError
from nopa_ros.core.floor_plan import OCCUPIED
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.floor import names


def mapped(plan, mapper=None):
    mapper = mapper or Mapper()
    mapper.use_floor_plan(plan)
    return mapper.graph()


def area_m2(room):
    return cv2.contourArea(room.polygon[:, :2].astype(np.float32), oriented=True)


def room_at(graph, x, y):
    (room,) = [r for r in graph.rooms if cv2.pointPolygonTest(r.polygon[:, :2].astype(np.float32), (x, y), False) > 0]
    return room


@pytest.mark.parametrize("degrees", [0, 17, 45, 200])
@pytest.mark.parametrize("door_m", [0.6, 0.9, 1.6, 2.4])
def test_a_doorway_parts_two_rooms_at_any_angle(degrees, door_m):
    graph = mapped(drawn(two_rooms(door_m), degrees=degrees))
    left, right = room_at(graph, -0.3, 0), room_at(graph, 0.3, 0)
    assert len(graph.rooms) == 2 and (left.neighbors, right.neighbors) == ((right.id,), (left.id,))
    assert [area_m2(left), area_m2(right)] == pytest.approx([16, 16], rel=0.06)
    assert not left.polygon[:, 2].any() and not graph.why_no_rooms


@pytest.mark.parametrize("degrees", [0, 30])
@pytest.mark.parametrize(
    "free",
    [
        two_rooms(3.4),
        [(-4, -4, 4, 0), (-4, -4, 0, 4)],
        [(-10, 0, 10, 1.1), (9, 0, 10, 8)],
        [(0, 0, 5, 4), (5, 1, 5.7, 2)],
    ],
    ids=["stubs of wall", "an L", "a corridor round a corner", "a niche"],
)
def test_what_is_one_room_stays_one(free, degrees):
    assert len(mapped(drawn(free, degrees=degrees)).rooms) == 1


def test_pillars_part_no_rooms():
    pillars = [(-0.2, y - 0.2, 0.2, y + 0.2) for y in (-0.7, 0.7)]
    assert len(mapped(drawn([(-4, -2, 4, 2)], pillars)).rooms) == 1


@pytest.mark.parametrize("degrees", [0, 25])
def test_a_corridor_with_facing_doors_is_one_hall(degrees):
    rooms = [(x - 1.5, *sorted((side * 0.7, side * 4))) for x in (-3.2, 0, 3.2) for side in (1, -1)]
    rooms = [(left, bottom, left + 3, top) for left, bottom, top in rooms]
    doors = [(x - 0.42, -0.8, x + 0.42, 0.8) for x in (-3.2, 0, 3.2)]
    graph = mapped(drawn([(-4.7, -0.55, 4.7, 0.55), *rooms, *doors], degrees=degrees))
    hall = room_at(graph, -4, 0)
    assert len(graph.rooms) == 7 and hall is room_at(graph, 4, 0) and (hall.label, len(hall.neighbors)) == ("hall", 6)
    assert {(room.label, room.neighbors) for room in graph.rooms if room is not hall} == {("room", (hall.id,))}


def test_rooms_with_no_door_between_them_are_not_neighbors():
    assert [room.neighbors for room in mapped(drawn(two_rooms()[:2])).rooms] == [(), ()]


def test_a_patch_of_floor_gives_a_plan_but_no_rooms():
    graph = mapped(drawn([(0, 0, 1.6, 1.5)]))
    assert len(graph.floors) == 1 and not graph.rooms and "only 2.4 square metres" in graph.why_no_rooms
    assert "too little floor" in Mapper().graph().why_no_rooms


def test_ids_and_names_outlast_a_union_and_a_split(tmp_path):
    mapper, (left, right, door) = Mapper(), two_rooms()
    wider = (-6, *left[1:])
    first = mapped(drawn([wider, right, door]), mapper)
    large, small = room_at(first, -1, 0).id, room_at(first, 1, 0).id
    assert [room.id for room in mapped(drawn([(-6, -2, 4, 2)]), mapper).rooms] == [large]
    with pytest.raises(NopaError, match=f"no room {small}"):
        mapper.edit(rename_rooms={small: "Lab"})
    again = mapped(drawn([wider, right, door]), mapper)
    assert (room_at(again, -1, 0).id, room_at(again, 1, 0).id) == (large, small)
    mapper.edit(rename_rooms={small: "  R&D   lab "})
    assert [(room.id, room.label) for room in mapped(drawn([(-6, -2, 4, 2)]), mapper).rooms] == [(small, "R&D lab")]


def test_a_name_stays_where_it_was_given_when_its_room_grows_and_then_splits():
    mapper, (left, right, door) = Mapper(), two_rooms()
    (room,) = mapped(drawn([right]), mapper).rooms
    mapper.edit(rename_rooms={room.id: "lab"})
    assert [room.label for room in mapped(drawn([(-14, -2, 4.06, 2)]), mapper).rooms] == ["lab"]
    graph = mapped(drawn([(-14, *left[1:]), right, door]), mapper)
    assert (room_at(graph, -1, 0).label, room_at(graph, 1, 0).label) == ("room", "lab")


def test_a_saved_map_keeps_a_given_plan_until_it_is_carried_on(samples, tmp_path):
    mapper = Mapper()
    graph = mapped(drawn(two_rooms(), degrees=20), mapper)
    mapper.save(tmp_path / "a.nopa")
    loaded = Mapper.load(tmp_path / "a.nopa")
    assert len(graph.rooms) == 2 and content(loaded.graph()) == content(graph)
    assert len(fuse(samples, mapper=loaded).graph().rooms) == 1


def test_a_given_plan_is_not_changed(samples):
    plan, mapper = drawn([(-4, -4, 4, 4)]), Mapper()
    before = plan.cells.copy()
    for sample in samples[60:]:
        mapper.add(*sample)
    (used,) = mapped(plan, mapper).floors
    assert used.at(np.zeros(3)) == OCCUPIED and np.array_equal(plan.cells, before)  # The table stands there.
    assert mapped(None, mapper).floors[0].cells.shape != used.cells.shape


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ("bed, desk, office chair, laptop", "bedroom"),
        ("Sofa, tv, oven, fridge, sink", "living room"),
        ("oven, refrigerator, dining table, chair, chair", "kitchen"),
        ("toilet, sink", "bathroom"),
        ("desk, monitor, chair, chair", "office"),
        ("dining table, chair, chair", "dining room"),
        ("sink", "room"),
        ("picture, potted plant, chair", "room"),
        ("toilet, couch, tv", "room"),
    ],
)
def test_names(labels, name):
    assert names.name_room([(label, 0.9) for label in labels.split(", ")], 20, 4, 1) == name


def test_a_doubtful_object_names_no_room():
    assert names.name_room([("couch", 0.2)], 20, 4, 1) == "room"


def test_each_sign_is_a_name_of_the_vocabulary():
    signs = {name for kinds in names._SIGNS.values() for words in kinds.values() for name in words.split(", ")}
    assert signs <= {term.name for term in default_vocabulary().terms}
