"""What goes into the page, checked without a browser."""

import io
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from browsing import carried, house, jpeg, solid
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from support import thing

from nopa_ros import SceneGraph
from nopa_ros.core.floor_plan import FREE, OCCUPIED, FloorPlan, Room
from nopa_ros.outputs.drawing import box_corners
from nopa_ros.outputs.page import pictures
from nopa_ros.outputs.page.content import page_content
from nopa_ros.outputs.page.space import Space
from nopa_ros.outputs.room_names import clearest_place


def test_photos_are_shrunk_only_beyond_their_budget(monkeypatch):
    photo = jpeg(np.random.default_rng(0).integers(0, 255, (128, 256, 3)))
    photos = [photo, photo, photo, photo, None]
    assert pictures.photos_in_budget(photos) == photos
    monkeypatch.setattr(pictures, "PHOTO_BUDGET_BYTES", len(photo))
    *shrunk, missing, damaged = pictures.photos_in_budget([*photos, b"?"])
    assert {Image.open(io.BytesIO(each)).size for each in shrunk} == {(128, 64)}
    assert sum(map(len, shrunk)) < len(photo) and missing is None and damaged is None


def test_a_large_graph_keeps_some_points_of_each_object():
    objects = [thing(key, "box", (key, 0, 0), particles=np.zeros((256, 3))) for key in range(2000)]
    content = page_content(SceneGraph("map", objects, []))
    counts = [record["pointCount"] for record in content["objects"]]
    assert min(counts) >= 50 and sum(counts) <= 200_000 and len(b64decode(content["points"])) == 12 * sum(counts)


def test_a_floor_plan_fits_in_a_texture():
    picture = pictures.plan_picture(FloorPlan(np.eye(4), 0.05, np.full((10, 8000), FREE, np.int8)))
    assert Image.open(io.BytesIO(picture)).size == (4000, 5)


def test_storeys_come_from_heights_where_there_are_no_rooms():
    graph = house()
    objects = [replace(item, room=None) for item in graph.objects]
    path = np.array([(0, 0, 1.2), (0, 0, 2.5), (0, 0, 4.2)])
    content = page_content(replace(graph, objects=objects, rooms=(), camera_path=path))
    assert [record["storey"] for record in content["objects"]] == [0, 0, 0, 0, 0, 1, 1]
    assert [(walk["storey"], walk["points"][:, 2].tolist()) for walk in content["walks"]] == [
        (0, [1.2, 2.5]),
        (1, [1.2]),
    ]


@pytest.mark.parametrize("count", [2, 5])
def test_no_storey_lies_over_another(count):
    kitchen = house().rooms[0]
    rooms = [replace(kitchen, id=n, storey=n, polygon=kitchen.polygon + np.array([0, 0, 3 * n])) for n in range(count)]
    middles = [record["polygon"].mean(0) for record in page_content(SceneGraph("map", [], [], rooms=rooms))["rooms"]]
    assert pdist(middles, "chebyshev").min() > 4 and not np.ptp(middles, axis=0)[2]


def test_a_rooms_name_keeps_clear_of_its_walls_and_its_objects():
    l_shape = np.array([(0, 0, 1), (8, 0, 1), (8, 2, 1), (2, 2, 1), (2, 8, 1), (0, 8, 1)], float)
    plan = FloorPlan(np.eye(4), 0.1, np.full((80, 80), OCCUPIED, np.int8))
    plan.cells[60:] = FREE
    place = clearest_place(Room(0, "room", l_shape), plan, np.array([0, 0, 1]))
    assert place == pytest.approx((1, 7, 1), abs=0.2)
    boxes = box_corners([solid(1, "bed", (4, 1, 1), (8, 2, 1)), solid(2, "bed", (1, 4, 1), (2, 4, 1))])
    place = clearest_place(Room(0, "room", l_shape), None, np.array([0, 0, 1]), boxes)
    assert place == pytest.approx((1, 7, 1), abs=0.2)


@pytest.mark.parametrize(("axis", "degrees"), [("x", 90), ("x", 180), ("y", 90), ("y", -90), ("y", 20), ("z", -40)])
def test_the_page_is_level_and_square_in_any_world(axis, degrees):
    graph = carried(house(), Rotation.from_euler(axis, degrees, degrees=True), (500_000, 5_400_000, 300))
    first, *others = Space(graph).local(graph.floors[0].in_world(np.array([(0, 0), (1, 0), (0, 1)])), 0)
    along, across = others - first
    assert np.abs(along).max() == pytest.approx(1, abs=2e-3)
    assert np.cross(along, across) == pytest.approx((0, 0, 1), abs=2e-3) and np.abs(first).max() < 20


def test_rooms_with_one_label_are_told_apart_by_id():
    labels = ["bedroom", "bedroom", "room"]
    rooms = [replace(room, label=label) for room, label in zip(house().rooms, labels, strict=True)]
    names = [record["name"] for record in page_content(replace(house(), rooms=rooms))["rooms"]]
    assert names == ["bedroom #0", "bedroom #1", "room #2"]
