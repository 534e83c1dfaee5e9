"""What Nav2 and MoveIt are given, and the map that Nav2 gives, before any of it is a message."""

from dataclasses import replace
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from small_home import HOME, floor
from support import thing

from nopa_ros import NopaError, SceneGraph
from nopa_ros.core.floor_plan import FREE, OCCUPIED, UNKNOWN
from nopa_ros.core.pose import pose_matrix
from nopa_ros.outputs.free_space import along_world_axes, camera_floor
from nopa_ros.outputs.obstacles import Obstacles
from nopa_ros.sources.occupancy import plan_from_message


def placed(position, degrees):
    turn = Rotation.from_euler("zx", degrees, degrees=True)
    return replace(floor(), world_T_grid=pose_matrix(position, turn.as_quat()))


def centres(plan, mask):
    return plan.in_world((np.argwhere(mask)[:, ::-1] + 0.5) * plan.cell_m)


def states_as_nav2_reads_them(plan, points):
    columns, rows = ((points[:, :2] - plan.world_T_grid[:2, 3]) // plan.cell_m).astype(int).T
    return plan.cells[rows, columns]


@pytest.mark.parametrize("degrees", [(0, 0), (17, 0), (45, 0), (90, 0), (-152, 0), (30, 1.5)])
def test_nav2_gets_a_grid_along_the_axes_with_every_obstacle(degrees):
    plan = placed((500000.03, -20.51, 1.2), degrees)
    aligned = along_world_axes(plan)
    assert np.array_equal(aligned.world_T_grid[:3, :3], np.eye(3))
    assert aligned.world_T_grid[2, 3] == pytest.approx(1.2, abs=0.15)
    open_floor = ndimage.binary_erosion(plan.cells == FREE, np.ones((3, 3)))
    assert (states_as_nav2_reads_them(aligned, centres(plan, open_floor)) == FREE).all()
    assert (states_as_nav2_reads_them(aligned, centres(plan, plan.cells == OCCUPIED)) == OCCUPIED).all()
    plan.cells[:, 40] = OCCUPIED
    passable = along_world_axes(plan).cells == FREE
    assert ndimage.label(passable)[1] == 2


def test_a_grid_that_needs_no_turning_or_cannot_be_turned_stays_as_it_is():
    plan = placed((-0.3, 0.7, 0), (0, 0))
    aligned = along_world_axes(plan)
    assert np.array_equal(aligned.cells, plan.cells) and np.allclose(aligned.world_T_grid, plan.world_T_grid)
    upright = placed((0, 0, 0), (0, 90))
    assert along_world_axes(upright) is upright


@pytest.mark.parametrize(("heights_m", "storey"), [([4, 1], 0), ([1, 2.9], 0), ([1, 3.2], 1), ([-1], 0), ([], 0)])
def test_the_storey_is_the_one_that_the_camera_is_on(heights_m, storey):
    floors = [placed((0, -height_m, 0), (0, 90)) for height_m in (0, 3)]  # Up is -y.
    path = np.array([(1, -height_m, 1) for height_m in heights_m]).reshape(-1, 3)
    assert camera_floor(replace(HOME, floors=floors, camera_path=path, up=(0, -1, 0))) is floors[storey]


def grid(data=(-1, 0, 25, 26, 64, 65), frame="/map", resolution=0.05, turn=(0, 0, 0.5**0.5, 0.5**0.5), width=3):
    origin = Fields(position=Fields(x=10, y=20, z=0), orientation=Fields(**dict(zip("xyzw", turn, strict=True))))
    info = Fields(width=width, height=2, resolution=float(np.float32(resolution)), origin=origin)
    return Fields(header=Fields(frame_id=frame), info=info, data=data)


def test_nav2s_map_becomes_a_plan():
    plan = plan_from_message(grid(), "/map", "map")
    assert plan.cells.tolist() == [[UNKNOWN, FREE, FREE], [UNKNOWN, UNKNOWN, OCCUPIED]] and plan.cell_m == 0.05
    assert centres(plan, plan.cells == OCCUPIED)[0] == pytest.approx((9.925, 20.125, 0))
    assert np.array_equal(plan_from_message(grid(turn=(0, 0, 0, 0)), "/map", "map").world_T_grid[:3, :3], np.eye(3))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"frame": "odom"}, "in the frame 'odom', and the graph in 'map'"),
        ({"data": (0, 0)}, "2 values for 3x2 cells"),
        ({"data": (), "width": 0}, "0x2 cells"),
        ({"width": 10**6}, "1 to 20000"),
        ({"resolution": np.nan}, "resolution of nan"),
        ({"turn": (0, 0, 0, 9)}, "origin that is not a pose"),
    ],
)
def test_a_map_that_cannot_be_used_is_refused(fault, words):
    with pytest.raises(NopaError, match=f"the map on /map .*{words}"):
        plan_from_message(grid(**fault), "/map", "map")


def test_a_planner_is_told_only_what_has_changed():
    obstacles = Obstacles()

    def told(objects, count=10, afresh=False):
        obstacles.follow(SceneGraph("map", objects, [], camera_path=np.zeros((1, 3))), afresh)
        return [(key, item and item.label) for key, item in obstacles.take(count)]

    bed, cup = thing(1, "bed", (5, 0, 0)), thing(2, "cup", (1, 0, 0))
    assert told([bed, cup], count=1) == [(2, "cup")]
    assert told([cup]) == []  # The bed was never told of, so it is not removed.
    assert told([bed, cup]) == [(1, "bed")]
    assert [told([bed, thing(2, "cup", (x, 0, 0))]) for x in (1.006, 1.012, 1.018)] == [[], [(2, "cup")], []]
    assert told([bed, cup], count=1, afresh=True) == [(2, "cup")]
    assert told([bed, cup]) == [(1, "bed")]
    for turn, news in (((0, 0, 0, -1), []), ((0, 0, 0.1, 0.995), [(1, "bed")])):
        assert told([replace(bed, box=bed.box._replace(orientation=turn)), cup]) == news
    assert told([replace(cup, label="vase"), thing(3, "tv", (9, 0, 0))]) == [(3, "tv"), (1, None), (2, "vase")]
    assert told([]) == [(2, None), (3, None)] and told([], afresh=True) == []


def test_what_the_arm_holds_is_neither_moved_nor_removed_nor_added_again():
    obstacles = Obstacles()

    def told(*objects, merged=None):
        obstacles.follow(SceneGraph("map", objects, [], merged or {}, np.zeros((1, 3))), afresh=False)
        return [(key, item and item.label) for key, item in obstacles.take(10)]

    cup, lifted, far = thing(1, "cup", (1, 0, 0)), thing(2, "cup", (0.5, 0, 0.2)), thing(3, "cup", (4, 0, 0))
    assert told(cup) == [(1, "cup")]
    obstacles.hold({1})
    assert told(thing(1, "cup", (0.9, 0, 0.1))) == told() == told(lifted) == []
    assert told(thing(4, "vase", (1, 0, 0)), merged={1: 4}) == []
    assert told(lifted, far) == [(3, "cup")]
    obstacles.hold(set())
    assert told(lifted, far) == [(2, "cup"), (1, None)]
