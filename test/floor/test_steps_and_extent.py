"""Steps, ramps, wild poses and sprawling storeys, in worlds of blocks."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support import content, fuse, labelled, nopa

from nopa_ros import Mapper, NopaError, goal, load_config, load_graph, save_graph
from nopa_ros.core.floor_plan import FREE, OCCUPIED
from nopa_ros.floor import tiles
from nopa_ros.floor.storeys import Outline, find_storeys
from nopa_ros.floor.strays import believed
from nopa_ros.outputs.free_space import along_world_axes, camera_floor
from nopa_ros.outputs.page.content import page_content
from nopa_ros.simulation.drift import planar
from nopa_ros.simulation.room import Item, Place, camera_pose
from nopa_ros.simulation.sensor import Jitter, Sensor, lens

UP = (0, 0, 1)


class Corridor(Place):
    """Along x and 2.4 m wide, with a bin at its start and a chair at its end. The floor's height changes at `edges`."""

    def __init__(self, length_m=8, height_m=lambda x: 0, edges=()):
        super().__init__(0)
        self.length_m, self.height_m = length_m, height_m
        for start, end in pairwise([0, *edges, length_m]):
            self.block((start, end), (-1.2, 1.2), (-3, height_m((start + end) / 2)))
        for side in (1, -1):
            self.block((0, length_m), (1.2 * side, 1.3 * side), (-3, 3))
        for x in (-0.1, length_m):
            self.block((x, x + 0.1), (-1.2, 1.2), (-3, 3))
        self.place("bin", (0.4, 0.8, height_m(0)))
        self.place("chair", (length_m - 0.5, 0, height_m(length_m)))

    def block(self, *spans):
        low, high = np.sort(spans).T
        self._add(Item("wall", [("box", 0, 0, 0, *(high - low))], np.r_[(low + high)[:2] / 2, low[2]]))

    def pose(self, progress):
        """There and back."""
        x = 1.8 + (self.length_m - 3.6) * (1 - abs(2 * progress - 1))
        return camera_pose((x, 0, self.height_m(x) + 1.2), np.pi * (progress > 0.5), 0.45)

    def walk(self, stride_m=0.2):
        sensor = Sensor(self, lens(96, 72), noisy=False, jitter=Jitter(0.005, 0.2))
        count = round(2 * (self.length_m - 3.6) / stride_m)
        return [sensor.capture(index, self.pose(index / count)) for index in range(count + 1)]


def stepped(rise_m, count=1, tread_m=0.28, length_m=8):
    edges = length_m / 2 + tread_m * (np.arange(count) - count // 2)
    return Corridor(length_m, lambda x: rise_m * edges.searchsorted(x), edges)


def mapped(walk, settings=None):
    return fuse(walk, {"up_axis": "z", **(settings or {})})


def goal_heights(graph, start=None):
    """Of the bin's goal and the chair's; None for one that is refused as out of reach."""
    heights_m = []
    for label in ("bin", "chair"):
        try:
            heights_m.append(goal(graph, labelled(graph, label)[0].id, start=start).position[2])
        except NopaError as error:
            assert "no known way" in str(error)
            heights_m.append(None)
    return pytest.approx(heights_m, abs=0.03)


def moved(walk, motion, first=0):
    """With stamps from `first` on."""
    return [
        (replace(frame, world_T_camera=motion @ frame.world_T_camera, stamp_ns=(first + index) * 2 * 10**8), seen)
        for index, (frame, seen) in enumerate(walk)
    ]


@pytest.mark.parametrize(("rise_m", "count"), [(-0.6, 1), (-0.12, 1), (-0.06, 1), (0.06, 1), (0.35, 1), (0.16, 3)])
def test_each_level_has_its_own_goals_and_none_beyond_a_step(rise_m, count):
    graph = mapped(stepped(rise_m, count).walk()).graph()
    assert len(graph.floors) == 1 and [item.mount for item in graph.objects] == ["floor", "floor"]
    assert goal_heights(graph) == [0, None]
    assert goal_heights(graph, start=(6, 0)) == [None, rise_m * count]


@pytest.mark.parametrize(("rise_m", "count"), [(0.02, 1), (0.1 / 8, 40), (-0.1 / 8, 40)], ids=["sill", "up", "down"])
def test_a_sill_and_a_ramp_are_passed(rise_m, count):
    graph = mapped(stepped(rise_m, count, tread_m=0.1, length_m=10).walk()).graph()
    assert goal_heights(graph) == [0, rise_m * count]


def test_a_ramp_that_was_driven_only_down_is_passed():
    walk = stepped(-0.1 / 8, 40, tread_m=0.1, length_m=10).walk()
    graph = mapped(walk[: len(walk) // 2]).graph()
    assert goal(graph, labelled(graph, "chair")[0].id, start=(2, 0)).position[2] == pytest.approx(-0.5, abs=0.03)


def test_the_step_that_the_robot_takes_is_a_setting(tmp_path):
    mapper = mapped(stepped(-0.12).walk())
    assert goal_heights(mapper.graph()) == [0, None]
    mapper.configure(load_config({"device": "cpu", "up_axis": "z", "floor.max_step_m": 0.15}))
    assert goal_heights(mapper.graph()) == [0, -0.12]
    mapper.save(path := tmp_path / "a.nopa")
    assert goal_heights(Mapper.load(path).graph()) == [0, -0.12]
    assert "position" in nopa("goal", path, labelled(mapper.graph(), "chair")[0].id).stdout


@pytest.mark.parametrize("size_m", [(0.2, 0.2, 0.12), (0.3, 0.3, 0.16), (0.6, 0.4, 0.07)])
def test_a_low_thing_with_a_level_top_is_no_floor(size_m):
    corridor = Corridor()
    corridor.block((4, 4 + size_m[0]), (0.4, 0.4 + size_m[1]), (0, size_m[2]))
    (plan,) = mapped(corridor.walk()).graph().floors
    top = np.array([4, 0.4, 0]) + np.mgrid[0.1:1:0.2, 0.1:1:0.2, 0:1].reshape(3, -1).T * size_m
    assert (plan.at(top) == OCCUPIED).mean() > 0.6


@pytest.fixture(scope="module")
def walk():
    return Corridor(10).walk()


@pytest.mark.parametrize(
    ("wild", "offset_m"),
    [
        ([0], (0, 0, -3)),
        ([30], (1e6, -1e6, 0)),
        ([30], (0, 0, -1.5)),
        ([-1], (0, 3, 0)),
        ([-1], (0, 0, 1.8)),
        ([-3, -2, -1], (1e3, 0, -9)),
    ],
)
def test_wild_poses_change_no_floor_and_no_goal(walk, wild, offset_m):
    error, spoilt = planar(), list(walk)
    error[:3, 3] = offset_m
    for index in wild:
        frame, seen = walk[index]
        spoilt[index] = replace(frame, world_T_camera=error @ frame.world_T_camera), seen
    graph = mapped(spoilt).graph()
    ((room,), (plan,)) = graph.rooms, graph.floors
    assert np.ptp(room.polygon, axis=0) == pytest.approx((10, 2.4, 0), abs=0.3) and not plan.more
    assert goal_heights(graph) == [0, 0] and np.abs(graph.camera_path[:, 1:] - (0, 1.2)).max() < 0.1


def test_a_jump_is_believed_once_the_camera_stays():
    path = np.r_[np.linspace((0, 0, 1), (9, 0, 1), 30), [(50, 0, 1)]]
    assert [np.flatnonzero(~part).tolist() for part in believed(path, path, np.arange(31), UP)] == [[30], [30]]
    assert np.all(believed(path, path, np.r_[:30, 45], UP))
    assert believed(path[:-1], path, np.arange(31), UP)[1].tolist() == [True] * 30 + [False]  # The path was thinned.


def test_the_last_steps_of_a_fast_camera_are_no_jumps():
    path = np.cumsum([(1 + 1.2 * (index % 2), 0, 0) if index != 55 else (0.2, 0, 0) for index in range(60)], 0)
    assert np.all(believed(path, path, np.arange(60), UP))


def test_a_landing_that_is_seen_from_above_is_no_storey():
    def seen(heights_m, areas_m2):
        return Outline(None, None, np.array(heights_m), np.array(areas_m2), None, None)

    assert find_storeys([seen([-1.5, 0, 0.75], [3.0, 200.0, 20.0])]) == [0]


@pytest.mark.parametrize("apart_m", [(300, 200), (-7e5, 7e5)])
def test_two_buildings_cost_their_area_however_far_apart(walk, apart_m, tmp_path):
    there = planar(*apart_m, degrees=30)
    there[2, 3] = 0.9
    mapper = mapped(moved(walk, planar()))
    (first,) = mapper.graph().rooms
    mapper.edit(rename_rooms={first.id: "lab"})
    save_graph(fuse(moved(walk, there, first=1000), mapper=mapper).graph(), tmp_path / "graph.json")
    graph = load_graph(tmp_path / "graph.json")
    (plan,), (lab, other) = graph.floors, graph.rooms
    assert sum(sheet.cells.size for sheet in plan.sheets) < 60_000
    assert content(graph)["floors"] == content(mapper.graph())["floors"]
    assert (lab.label, other.label) == ("lab", "room") and lab.polygon == pytest.approx(first.polygon, abs=0.1)
    near, far = labelled(graph, "chair")
    assert (goal(graph, far.id).position - there[:3, 3]) @ there[:3, :3] == pytest.approx((8.7, 0, 0), abs=0.7)
    assert goal(graph, near.id, start=(2, 0)).position == pytest.approx((8.7, 0, 0), abs=0.7)
    with pytest.raises(NopaError, match="no known way"):
        goal(graph, near.id)
    grid = along_world_axes(camera_floor(graph))
    assert grid.at(graph.camera_path[-1]) == FREE and grid.cells.size < 27e6
    assert len(page_content(graph)["floors"]) == 2


def test_rooms_and_ways_lead_on_from_sheet_to_sheet(monkeypatch):
    walk = moved(Corridor(20).walk(stride_m=0.4), planar(degrees=40))
    whole = mapped(walk).graph()
    monkeypatch.setattr(tiles, "_SMALL_SHEET_TILES", 4)
    monkeypatch.setattr(tiles, "_FULL_SHARE", 2)
    cut = mapped(walk).graph()
    (plan,), (cut_plan,) = whole.floors, cut.floors
    everywhere = plan.middles(np.argwhere(np.ones(plan.cells.shape)))
    assert not plan.more and len(cut_plan.more) > 4 and np.array_equal(cut_plan.at(everywhere), plan.cells.ravel())
    assert content(cut)["rooms"] == content(whole)["rooms"] and len(cut.rooms) == 1
    for item in whole.objects:
        assert goal(cut, item.id).position == pytest.approx(goal(whole, item.id).position, abs=0.06)
