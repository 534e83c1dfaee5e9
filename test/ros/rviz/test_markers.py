"""What the markers draw, read back by ROS's own deserialiser."""

import math
from dataclasses import replace
from itertools import combinations

import live  # noqa: F401

import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from rclpy.serialization import deserialize_message
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA, Header
from support import thing
from visualization_msgs.msg import Marker, MarkerArray

from nopa_ros.core.floor_plan import FREE, OCCUPIED, UNKNOWN, FloorPlan, Room, Sheet
from nopa_ros.core.graph import Relation, SceneGraph
from nopa_ros.core.sketches import Sketches
from nopa_ros.ros.rviz.marker_bytes import marker_array, pack
from nopa_ros.ros.rviz.markers import MarkerBuilder
from nopa_ros.ros.rviz.rviz_config import FOCUS_HEIGHT_M, PITCH, YAW

PANEL_PIXELS = np.array([1010, 765])  # The 3D panel in the window that rviz/nopa.rviz opens.
FOCAL_PIXELS = PANEL_PIXELS[1] / 2 / math.tan(math.radians(45 / 2))


def drawn(graph, builder=None):
    """By namespace."""
    layers, data = {}, marker_array(graph.frame_id, (builder or MarkerBuilder()).build(graph))
    for marker in deserialize_message(data, MarkerArray).markers:
        layers.setdefault(marker.ns, []).append(marker)
    return layers


def xyz(point):
    return np.array([point.x, point.y, point.z])


def points(marker):
    turn = marker.pose.orientation
    own = np.array([xyz(point) for point in marker.points])
    return Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply(own) + xyz(marker.pose.position)


def pixels(view, places):
    """From the panel's centre, and pixels for each metre there, as RViz's Orbit view projects them."""
    in_view = (np.c_[places, np.ones(len(places))] @ np.linalg.inv(view.world_T_view).T)[:, :3]
    axes = Rotation.from_euler("ZY", [YAW, -PITCH])  # x leads to the eye, y to the right, and z up the screen
    toward, right, above = axes.inv().apply(in_view - (0, 0, FOCUS_HEIGHT_M)).T
    scale = FOCAL_PIXELS / (view.distance_m - toward)
    return np.c_[right, above] * scale[:, None], scale


def crowd(turn=None, origin=(0, 0, 0)):
    """A table with eight things on it, in a room of 12 by 9 m."""
    turn = turn or Rotation.identity()
    places = [
        (6, 4, 0.4),
        *((5.6 + 0.25 * (n % 4), 3.9 + 0.3 * (n // 4), 0.9) for n in range(8)),
        (0, 0, 0),
        (12, 9, 2),
    ]
    names = ["dining table", *["cup", "fruit bowl"] * 4, "box", "clock"]
    objects = [thing(n, name, turn.apply(at) + origin) for n, (name, at) in enumerate(zip(names, places, strict=True))]
    objects[-1] = replace(objects[-1], box=objects[-1].box._replace(size=(2.0, 2.0, 2.0)))
    relations = [Relation(n, 0, "on", 1.0, "geometric") for n in (1, 4, 6)]
    return SceneGraph("odom", objects, relations, up=tuple(turn.apply([0, 0, 1])))


@pytest.mark.parametrize("length", range(9))
def test_the_bytes_are_the_message(length):
    """Strings of every length shift the padding."""
    word, corners = "x" * length, np.array([[1.0, 2, 3], [4, 5, 6]])
    placed = {"position": (7, 8, 9), "orientation": (0, 1, 0, 0), "text": word + "é"}
    packed = pack(word, 2**31 + 5, Marker.POINTS, (1, 0.5, 0), (1, 2, 3), points=corners, colors=corners / 8, **placed)
    expected = Marker(
        header=Header(frame_id=word * 3),
        ns=word,
        id=5,
        type=Marker.POINTS,
        pose=Pose(position=Point(x=7.0, y=8.0, z=9.0), orientation=Quaternion(y=1.0, w=0.0)),
        scale=Vector3(x=1.0, y=2.0, z=3.0),
        color=ColorRGBA(r=1.0, g=0.5, a=1.0),
        points=[Point(x=x, y=y, z=z) for x, y, z in corners.tolist()],
        colors=[ColorRGBA(r=r, g=g, b=b, a=1.0) for r, g, b in (corners / 8).tolist()],
        text=word + "é",
    )
    assert deserialize_message(marker_array(word * 3, [packed] * 3), MarkerArray).markers == [expected] * 3


@pytest.mark.parametrize(
    ("degrees", "origin"), [(0, (0, 0, 0)), (90, (0, 0, 0)), (180, (-40, 3, 7)), (25, (5e5, 4e6, 300))]
)
def test_the_starting_view_shows_all_and_can_be_read(degrees, origin):
    graph, builder = crowd(Rotation.from_euler("x", degrees, degrees=True), origin), MarkerBuilder()
    layers, view = drawn(graph, builder), builder.view
    np.testing.assert_allclose(view.up, graph.up, atol=1e-9)
    assert view.suits_world == (degrees == 0)
    corners, _ = pixels(view, np.vstack([points(box) for box in layers["boxes"]]))
    assert 0.75 < (np.abs(corners) / (PANEL_PIXELS / 2)).max() < 1

    texts = layers["labels"] + layers["predicates"]
    centres, scale = pixels(view, [xyz(text.pose.position) for text in texts])
    sizes = np.array([(0.45 * len(text.text) * text.scale.z, text.scale.z) for text in texts]) * scale[:, None]
    assert len(texts) == 14 and sizes[:, 1].min() > 10 and (np.abs(centres) + sizes / 2 < PANEL_PIXELS / 2).all()
    for a, b in combinations(range(len(texts)), 2):
        assert (np.abs(centres[a] - centres[b]) >= (sizes[a] + sizes[b]) / 2).any(), (texts[a].text, texts[b].text)

    def brightness(marker):
        return marker.color.r + marker.color.g + marker.color.b

    assert min(map(brightness, layers["labels"])) > 1.5 * max(map(brightness, layers["boxes"]))
    for arrow, edge in zip(layers["relations"], graph.relations, strict=True):
        np.testing.assert_allclose(points(arrow), [graph.by_id[end].centroid for end in edge[:2]], atol=1e-6)
        assert min(arrow.scale.y, arrow.scale.z) * scale.min() > 7
    # RViz holds a marker's own points in single precision.
    assert max(np.abs(xyz(p)).max() for layer in layers.values() for m in layer for p in m.points) < 1000


def test_the_floor_the_rooms_and_the_camera():
    cells = np.full((20, 40), UNKNOWN, np.int8)
    cells[2:12, :30], cells[5:7, 10:15] = FREE, OCCUPIED
    walls = np.zeros(cells.shape, bool)
    cells[12, :30], walls[12, :30] = OCCUPIED, True
    upstairs = np.eye(4)
    upstairs[:3, 3] = 1, 2, 3
    outline = np.array([(0, 0), (9, 0), (9, 9), (7, 9), (7, 1), (1, 1), (1, 9), (0, 9)], float)  # a U
    graph = replace(
        crowd(),
        floors=[FloorPlan(np.eye(4), 0.1, np.full((3, 3), UNKNOWN, np.int8)), FloorPlan(upstairs, 0.1, cells, walls)],
        rooms=[Room(4, "Küche 厨", np.c_[outline, np.zeros(8)])],
        camera_path=np.array([[0.0, 0, 1], [1, 2, 3]]),
        sketches=Sketches(upstairs[None], np.array([[-1.0, -0.5, 1, 0.5]]), [b""]),
    )
    layers = drawn(graph)
    free, occupied, wall = (points(marker).reshape(-1, 3, 3) for marker in layers["floor"])
    areas = [np.cross(t[:, 1] - t[:, 0], t[:, 2] - t[:, 0])[:, 2].sum() / 2 for t in (free, occupied, wall)]
    assert areas == pytest.approx([2.9, 0.1, 0.3])
    np.testing.assert_allclose([occupied.min((0, 1)), occupied.max((0, 1))], [(2, 2.5, 3), (2.5, 2.7, 3)])

    (room,), (name,), (path,) = layers["rooms"], layers["room_names"], layers["path"]
    np.testing.assert_allclose(points(room)[::2, :2], outline)
    assert (name.id, name.text) == (4, "Kuche ?") and 7 < name.pose.position.x < 9
    ball, pyramid, caption = layers["camera"]
    assert list(xyz(ball.pose.position)) == [1, 2, 3] == list(points(pyramid)[0]) and caption.text == "camera"
    assert (points(pyramid)[1::2, 2] > 3).all() and (points(path) == graph.camera_path).all()


def test_a_rooms_name_keeps_off_the_furniture():
    cells = np.full((90, 120), OCCUPIED, np.int8)
    cells[60:, :30] = FREE
    room = Room(0, "office", np.array([(0, 0, 0), (12, 0, 0), (12, 9, 0), (0, 9, 0)], float))
    (name,) = drawn(replace(crowd(), floors=[FloorPlan(np.eye(4), 0.1, cells)], rooms=[room]))["room_names"]
    np.testing.assert_allclose(xyz(name.pose.position)[:2], (1.5, 7.5), atol=0.4)


def test_every_sheet_of_a_floor_is_drawn_in_its_place():
    plan = FloorPlan(np.eye(4), 0.1, np.full((10, 10), FREE, np.int8))
    plan = replace(plan, more=(Sheet((-5000, 3000), plan.cells, plan.walls, plan.heights_cm),))
    (free,) = drawn(SceneGraph("map", [], [], floors=[plan]))["floor"]
    np.testing.assert_allclose([points(free).min(0), points(free).max(0)], [(0, -500, 0), (301, 1, 0)])


def test_a_ragged_floor_is_drawn_with_larger_cells():
    cells = np.random.default_rng(0).choice(np.array([FREE, OCCUPIED], np.int8), (1001, 1001), p=[0.99, 0.01])
    floor = drawn(SceneGraph("map", [], [], floors=[FloorPlan(np.eye(4), 0.05, cells)]))["floor"]
    assert sum(len(marker.points) for marker in floor) <= 6 * 8000
    assert max(points(marker).max() for marker in floor) == pytest.approx(50, abs=0.5)


def test_in_a_large_map_only_what_has_changed_is_drawn_again():
    objects = [thing(n, f"kind {n % 7}", (n % 100, n // 100, 1)) for n in range(10_000)]
    relations = [Relation(n, n + 1, "near", 1.0, "geometric") for n in range(0, 10_000, 10)]
    graph, builder = SceneGraph("map", objects, relations, camera_path=np.zeros((1, 3))), MarkerBuilder()
    before, layers = builder.build(graph), drawn(graph)
    assert [len(layers["boxes"]), len(layers["far_objects"][0].points)] == [500, 9500]
    assert max(math.hypot(*objects[box.id].centroid) for box in layers["boxes"]) < 25
    dots = layers["far_objects"][0]
    kinds = [round(p.x + 100 * p.y) % 7 for p in dots.points]
    assert len({(kind, c.r, c.g, c.b) for kind, c in zip(kinds, dots.colors, strict=True)}) == 7

    moved = replace(graph, objects=[thing(0, "kind 0", (0.2, 0, 1)), *objects[1:]])
    old = set(map(id, before))
    fresh = sorted(marker.namespace for marker in builder.build(moved) if id(marker) not in old)
    assert fresh == ["boxes", "camera", "far_objects", "labels", "leaders", "particles", "predicates", "relations"]


def test_an_empty_graph_draws_nothing():
    assert not drawn(SceneGraph("map", [], []))
