"""An object's pixels and points, against those that the simulator drew."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import labelled
from visiting import motion

from nopa_ros import Frame, NopaError, SceneGraph2D, locate
from nopa_ros.simulation.room import Room, camera_pose
from nopa_ros.simulation.sensor import Sensor, lens
from nopa_ros.simulation.solids import yaw_matrix
from nopa_ros.sources.calibration import pixel_rays

CAMERA = lens(320, 240)


def view_of(room, key, turn_rad=0.0):
    """With true depth, from a metre in front of the thing."""
    item, sensor = room.items[key], Sensor(room, CAMERA, noisy=False)
    position = item.position + yaw_matrix(item.yaw) @ (0, -1, 0.6)
    depth_m, ids = sensor.render(pose := camera_pose(position, item.yaw + np.pi / 2 + turn_rad, 0.45))
    points = (pixel_rays(CAMERA) * depth_m.ravel()).T @ pose[:3, :3].T + position
    return Frame(0, 0, None, depth_m, CAMERA, CAMERA, pose), sensor.detect(ids), ids, points.reshape(*ids.shape, 3)


def node_of(graph, room, key):
    item = room.items[key]
    return min(labelled(graph, item.label), key=lambda node: np.linalg.norm(node.box.center - item.position))


def corners(points):
    return np.array([points.min(0), points.max(0)])


@pytest.mark.parametrize("nudge_m", [0, 0.03])
@pytest.mark.parametrize("label", ["cup", "laptop", "backpack", "book", "lamp", "bin", "picture"])
def test_the_points_box_is_within_2_cm_of_what_is_in_view(mapper, label, nudge_m):
    room, graph = Room(0), mapper.graph(update_floor=False)
    node = node_of(graph, room, key := room.find(label))
    room.move(key, room.items[key].position + yaw_matrix(room.items[key].yaw) @ (nudge_m, 0, 0))
    frame, detections, ids, points = view_of(room, key)
    located = locate(graph, node.id, frame, detections)
    assert corners(located.points) == pytest.approx(corners(points[ids == key]), abs=0.02)
    assert (located.mask & (ids == key)).sum() > 0.85 * (located.mask | (ids == key)).sum() and located.detected


def test_it_needs_no_detection_nor_confirmation_and_any_axis_may_be_up(mapper):
    room, graph, world = Room(0), mapper.graph(update_floor=False), motion((90, 0, 30), (500, -20, 3))
    cup = node_of(graph, room, key := room.find("cup"))
    frame, _, ids, points = view_of(room, key)
    turn = Rotation.from_matrix(world[:3, :3]) * Rotation.from_quat(cup.box.orientation)
    box = cup.box._replace(center=tuple(world[:3] @ (*cup.box.center, 1)), orientation=tuple(turn.as_quat()))
    graph = replace(graph, objects=[], unconfirmed=[replace(cup, box=box, confirmed=False)])
    frame = replace(frame, world_T_camera=world @ frame.world_T_camera, camera=CAMERA.fitted_to(640, 480))
    located = locate(graph, cup.id, frame)
    back = (located.points - world[:3, 3]) @ world[:3, :3]
    assert corners(back) == pytest.approx(corners(points[ids == key]), abs=0.02) and not located.detected
    assert np.argwhere(located.mask).mean(0) == pytest.approx(2 * np.argwhere(ids == key).mean(0), abs=3)


def test_a_detections_mask_is_obeyed(mapper):
    room, graph = Room(0), mapper.graph(update_floor=False)
    frame, found, ids, _ = view_of(room, key := room.find("bin"))
    row = found.labels.index("bin")
    left_half = SceneGraph2D.of(["bin"], [1], found.boxes[[row]], masks=[np.array([[True, False]])])
    mask = locate(graph, node_of(graph, room, key).id, frame, left_half).mask
    assert 0.4 < mask.sum() / (ids == key).sum() < 0.6


def test_what_is_not_in_view_is_refused(mapper):
    room, graph = Room(0), mapper.graph(update_floor=False)
    cup = node_of(graph, room, key := room.find("cup"))
    frame, *_ = view_of(room, key)
    for turn_rad in (1.2, np.pi):
        with pytest.raises(NopaError, match="not in view: the camera looks elsewhere"):
            locate(graph, cup.id, view_of(room, key, turn_rad)[0])
    del room.items[key]
    gone_m = Sensor(room, CAMERA).render(frame.world_T_camera)[0]
    for depth_m in (gone_m, *(np.full_like(gone_m, reading) for reading in (0.4, 0, np.nan, np.inf))):
        with pytest.raises(NopaError, match="not in view: depth shows nothing in its place"):
            locate(graph, cup.id, replace(frame, depth_m=depth_m))
    with pytest.raises(NopaError, match="no object has the id 9999"):
        locate(graph, 9999, frame)
