"""Where to stand, on plans whose answers are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from plans import drawn, two_rooms
from scipy.spatial.transform import Rotation
from support import ROOT, nopa, thing

from nopa_ros import NopaError, SceneGraph, goal, load_graph, save_graph, stands
from nopa_ros.core.floor_plan import OCCUPIED, UNKNOWN
from nopa_ros.simulation.drift import planar


def scene(free, furniture=(), at=(3, 0, 0.9), path=(-3, 0, 1.2), degrees=20):
    plan = drawn(free, furniture, degrees)
    return SceneGraph("map", [thing(7, "book", at)], [], {3: 7}, np.array([path]), floors=[plan])


TABLE = scene(two_rooms(), [(2.6, -2, 4.06, 2)])


@pytest.mark.parametrize("radius_m", [0.15, 0.3, 0.4])
def test_a_goal_is_beside_the_table_and_faces_the_book_on_it(radius_m):
    position, orientation = goal(TABLE, 7, radius_m)
    assert 2.6 - radius_m - 0.35 < position[0] < 2.6 - radius_m and abs(position[1]) < 0.3 and position[2] == 0
    towards = np.subtract((3, 0, 0), position)
    forward, _, up = Rotation.from_quat(orientation).as_matrix().T
    assert forward == pytest.approx(towards / np.linalg.norm(towards)) and up == pytest.approx((0, 0, 1))
    assert goal(TABLE, 3, radius_m) == (position, orientation)


def test_a_reach_gives_up_spare_room_and_keeps_a_margin_on_both_sides():
    assert stands(TABLE, 7)[0].distance_m > 0.9
    best, *others = found = stands(TABLE, 7, reach_m=0.9)
    assert 0.77 < best.distance_m < 0.86 and best.pose == goal(TABLE, 7, reach_m=0.9) and others
    places = np.array([stand.pose.position for stand in found])
    assert [stand.distance_m for stand in found] == pytest.approx(np.hypot(places[:, 0] - 3, places[:, 1]))
    assert max(stand.distance_m for stand in found) <= 0.9 and places[:, 0].max() < 2.3
    assert np.diff(np.sort(places[:, 1])).min() > 0.35


def test_a_large_thing_is_reached_at_its_nearest_side_and_a_long_reach_looks_farther():
    table = thing(7, "table", (3.3, 0, 0.4))
    best = stands(replace(TABLE, objects=[replace(table, box=table.box._replace(size=(1.4, 4, 0.8)))]), 7, reach_m=0.5)[
        0
    ]
    assert 0.5 >= best.distance_m == pytest.approx(2.6 - best.pose.position[0])
    far = scene(two_rooms(), [(1.6, -2, 4.06, 2)], at=(3.5, 0, 0.9))
    with pytest.raises(NopaError, match=r"no goal within 1\.5 m"):
        goal(far, 7)
    assert 2.2 < stands(far, 7, reach_m=2.5)[0].distance_m <= 2.5


def test_an_unconfirmed_object_has_a_goal_and_a_doubtful_one_is_in_nobodys_way():
    (book,), expected = TABLE.objects, goal(TABLE, 7)
    assert goal(replace(TABLE, objects=[], unconfirmed=[replace(book, confirmed=False)]), 7) == expected
    for score, is_in_the_way in ((0.3, False), (0.9, True)):
        stool = thing(8, "stool", np.add(expected.position, (0, 0, 0.3)), score)
        assert (goal(replace(TABLE, objects=[book, stool]), 7) != expected) == is_in_the_way


def test_a_goal_is_clear_of_an_object_that_the_plan_does_not_have_yet():
    assert all(stand.distance_m > 0.4 for stand in stands(scene(two_rooms(), at=(2, 0, 0.1)), 7, 0.3))


def test_a_door_that_is_too_narrow_leaves_no_goal_unless_the_robot_starts_behind_it():
    with pytest.raises(NopaError, match=r"no known way that is 1\.1 m wide"):
        goal(TABLE, 7, 0.55)
    assert 1 < goal(TABLE, 7, 0.55, start=(1, 1)).position[0] < 2.05


@pytest.mark.parametrize("side", [1, -1])
def test_a_picture_is_faced_from_its_own_side_of_the_wall(side):
    picture = thing(7, "picture", (side * 0.08, 1.3, 1.5))
    picture = replace(picture, box=picture.box._replace(size=(0.04, 0.6, 0.4)))
    assert goal(replace(scene(two_rooms()), objects=[picture]), 7).position[0] * side > 0.36
    with pytest.raises(NopaError, match="no known way"):
        goal(replace(scene(two_rooms()[:2], path=(-side, 0, 1)), objects=[picture]), 7)


def test_a_goal_is_not_on_floor_that_was_never_seen():
    graph = scene([(-4, -2, 4, 2)], degrees=0)
    graph.floors[0].cells[:, 320:] = UNKNOWN  # From x = 1 on.
    with pytest.raises(NopaError, match="no free floor has been seen"):
        goal(graph, 7)
    assert goal(replace(graph, objects=[thing(7, "book", (1.5, 0, 0.9))]), 7).position[0] <= 0.7


def test_another_up_direction():
    world = np.eye(4)
    world[:3, :3] = Rotation.from_euler("x", 90, degrees=True).as_matrix()
    book = thing(7, "book", world[:3, :3] @ (3, 0, 0.9))
    book = replace(book, box=book.box._replace(orientation=tuple(Rotation.from_matrix(world[:3, :3]).as_quat())))
    floors = [replace(plan, world_T_grid=world @ plan.world_T_grid) for plan in TABLE.floors]
    graph = replace(
        TABLE, objects=[book], floors=floors, up=(0, -1, 0), camera_path=TABLE.camera_path @ world[:3, :3].T
    )
    position, orientation = goal(graph, 7)
    assert position == pytest.approx(world[:3, :3] @ goal(TABLE, 7).position)
    assert Rotation.from_quat(orientation).apply((0, 0, 1)) == pytest.approx((0, -1, 0))
    with pytest.raises(NopaError, match="x, y and z"):
        goal(graph, 7, start=(0, 0))


def test_a_start_on_another_storey_is_refused():
    upstairs = planar()
    upstairs[2, 3] = 3
    graph = replace(TABLE, floors=[*TABLE.floors, replace(TABLE.floors[0], world_T_grid=upstairs)])
    assert goal(graph, 7, start=(-3, 0, 0)) == goal(TABLE, 7)
    with pytest.raises(NopaError, match="different storeys"):
        goal(graph, 7, start=(-3, 0, 3))
    with pytest.raises(NopaError, match="where the camera last was, and the object are on different storeys"):
        goal(replace(graph, camera_path=np.array([(-3, 0, 1.2), (-3, 0, 4.2)])), 7)


def test_the_default_start_is_never_an_earlier_point_of_the_path():
    with pytest.raises(NopaError, match=r"\(-7.00, 0.00, 1.20\), which is where the camera last was: none has been"):
        goal(replace(TABLE, camera_path=np.array([(-3, 0, 1.2), (-7, 0, 1.2)])), 7)
    with pytest.raises(NopaError, match="give a start"):
        goal(replace(TABLE, camera_path=np.zeros((0, 3))), 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((8,), "no object has the id 8"),
        ((7, 0), "radius"),
        ((7, float("nan")), "radius"),
        ((7, 30), "at most 5 m"),
        ((7, 2), "too narrow"),
        ((7, 0.3, None, 0), "reach must be above 0"),
        ((7, 0.3, None, float("nan")), "reach must be above 0"),
        ((7, 0.3, None, 0.6), r"beyond a reach of 0.6 m: the nearest goal is 0.7\d m off"),
        ((7, 0.3, (1,)), "two or three"),
        ((7, 0.3, (0, float("inf"))), "finite"),
        ((7, 0.3, (1e30, 0)), "no free floor at the start"),
        ((7, 0.3, (3, 0)), "an obstacle or a step is there"),
        ((7, 0.3, (-3, 0, 4)), "4.0 m above the floor"),
        ((7, 0.3, (-3, 0, -1)), "1.0 m below the floor"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(NopaError, match=message):
        goal(TABLE, *arguments)


def test_the_command(tmp_path):
    save_graph(TABLE, path := tmp_path / "graph.json")
    printed, expected = json.loads(nopa("goal", path, 7, "--json", "--radius", 0.2).stdout), goal(TABLE, 7, 0.2)
    assert [*printed["position"], *printed["orientation"]] == pytest.approx([*expected[0], *expected[1]], abs=1e-3)
    near = json.loads(nopa("goal", path, 7, "--json", "--reach", 0.8).stdout)
    for pose in (near, *near["others"]):
        assert (
            0.8 >= pose["distance"] == pytest.approx(np.hypot(pose["position"][0] - 3, pose["position"][1]), abs=1e-3)
        )
    assert nopa("goal", path, 7, "--reach", 0.6).returncode == 1
    refused = nopa("goal", path, 7, "--json", "--radius", 0.55)
    assert (refused.returncode, refused.stdout) == (1, "") and "there is no goal" in refused.stderr
    released = ROOT / "test/data/version-1.json"
    assert "no floor plan" in nopa("goal", released, load_graph(released).objects[0].id).stderr


def test_a_thing_is_faced_past_the_edge_of_a_tall_neighbour():
    """Only a nook that the robot does not fit has a clear line to the book."""
    graph = scene([(-4, -2, 4, 2)], [(3.7, -2, 4, 2)], at=(3.85, 0, 0.9), degrees=0)
    (plan,) = graph.floors
    plan.walls[260:340, 368] = True  # From x = 3.4 to 3.45,
    plan.cells[:, :368][np.abs(np.arange(600) - 300) < 16] = UNKNOWN  # which the robot can see only aslant.
    plan.cells[plan.walls] = OCCUPIED
    assert 2.3 < goal(graph, 7, start=(0, 1.4)).position[0] < 3.1
