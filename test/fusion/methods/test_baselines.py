"""The boxes and the point clouds of the paper's table 10."""

import numpy as np
import pytest
from support import fuse, triplets

from nopa_ros import Camera, Frame, Relation2D, SceneGraph2D, load_config
from nopa_ros.fusion.methods.boxes import Bounds
from nopa_ros.fusion.methods.points import Cloud

FUSION = load_config().fusion
CAMERA = Camera(64, 64, 64, 64, 31.5, 31.5)
LEFT, MIDDLE = (0, 24, 16, 40), (24, 24, 40, 40)  # 16 by 16 pixels, which at 2 m lie 1/32 m apart.
SPAN_M = 15 / 32


def cube(x, count=8):
    return Bounds(np.array([x, 0.0, 0.0]), np.array([x + 1, 1.0, 1.0]), np.full((count, 3), float(x)))


def line(xs, y=0.0):
    return Cloud(np.array([(x, y, 0.0) for x in xs]))


def view(x, boxes, labels=("box",), relations=None, depth_m=2.0):
    """A camera at `x` that looks along z at a wall."""
    pose = np.eye(4)
    pose[0, 3] = x
    frame = Frame(0, 0, None, np.full((64, 64), depth_m, np.float32), CAMERA, CAMERA, pose)
    return frame, SceneGraph2D.of(labels, [0.9] * len(labels), boxes, relations)


def fused(model, views):
    return fuse(views, {"preset": "paper", "fusion.model": model, "fusion.particles": 256}).graph()


def test_a_box_merges_with_that_of_the_highest_iou_above_a_tenth():
    # Unit cubes that are d apart have an IoU of (1 - d) / (1 + d), which is 0.1 at 0.818.
    assert cube(0).nearest([cube(0.81)], FUSION) == 0 and cube(0).nearest([cube(0.83)], FUSION) is None
    assert cube(0).nearest([cube(0.6), cube(-0.3), cube(5)], FUSION) == 1
    apart_on_two_axes = Bounds(np.array([2.0, 2, 0]), np.array([3.0, 3, 1]), np.zeros((8, 3)))
    assert cube(0).nearest([apart_on_two_axes], FUSION) is None


def test_a_box_only_grows_and_holds_points_of_each_detection_alike():
    box = cube(0, 240)
    before = box.points
    for x in (0.5, -0.25, 0.1):
        box.absorb(cube(x, 240))
        assert (box.points[:, 0] == x).sum() == 240 / box.detections
    assert box.box()[:2] == ((0.625, 0.5, 0.5), (1.75, 1, 1)) and not before.any()
    assert np.unique(box.points[:, 0], return_counts=True)[1] == pytest.approx([60] * 4, abs=21)


def test_a_cloud_merges_if_over_a_tenth_of_the_smaller_has_a_neighbour():
    ten = line(range(10))
    assert ten.nearest([line(range(9, 100))], FUSION) is None and ten.nearest([line(range(8, 100))], FUSION) == 0
    assert line(range(8, 100)).nearest([ten], FUSION) == 0
    assert ten.nearest([line(range(10), 0.06), line(range(5, 20)), line(range(10), 0.04)], FUSION) == 2
    assert ten.nearest([line(np.arange(10) + 0.5)], FUSION) is None


@pytest.mark.parametrize(("model", "pad_m", "points"), [("boxes", 0.02, 256), ("points", 0, 512)])
def test_two_views_of_a_wall_give_their_union(model, pad_m, points):
    (item,) = fused(model, [view(0, [MIDDLE]), view(0.25, [MIDDLE], ["Box"])]).objects
    assert (item.label, item.sightings, len(item.particles)) == ("box", 2, points)
    assert item.box.center == pytest.approx((0.125, 0, 2))
    assert item.box.size == pytest.approx((SPAN_M + 0.25 + pad_m, SPAN_M + pad_m, pad_m))


@pytest.mark.parametrize("model", ["boxes", "points"])
def test_what_stays_apart_and_what_a_third_view_joins(model):
    apart = [view(0, [MIDDLE]), view(0.6, [MIDDLE])]
    assert len(fused(model, apart).objects) == 2
    assert len(fused(model, [view(0, [MIDDLE]), view(0, [MIDDLE], ["vase"])]).objects) == 2
    assert [item.sightings for item in fused(model, [*apart, view(0.3, [MIDDLE])]).objects] == [3]


@pytest.mark.parametrize("model", ["boxes", "points"])
def test_relations_go_by_majority_and_a_box_without_depth_is_left_out(model):
    views = [view(0, [LEFT, MIDDLE], ["cup", "box"], [Relation2D(0, 1, name, 1)]) for name in ("on", "near", "on")]
    views += [view(9, [MIDDLE], depth_m=depth_m) for depth_m in (0, np.nan, np.inf)] + [view(9, [(70, 0, 90, 20)])]
    graph = fused(model, views)
    assert len(graph.objects) == 2 and triplets(graph) == {("cup", "on", "box")}
    assert graph.relations[0].score == pytest.approx(2 / 3)
