"""Keeps the map's frame level while the up direction is still being found."""

import logging
from pathlib import Path

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.errors import NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import level_frame
from nopa_ros.fusion.shape import fit_to_particles
from nopa_ros.fusion.view_fit import fit_to_views
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.slam.gravity import is_due, judge, observe
from nopa_ros.sources.upright import turn_onto

log = logging.getLogger("nopa")
SLIGHT_RAD = np.radians(3)  #: Boxes and the floor's height outlast a smaller turn.


def follow_gravity(scene: SceneMap, frame: Frame, config: Config) -> None:
    """Call it before the frame is fused. Once the answer is sure, this does nothing."""
    fusion = config.fusion
    if scene.bearings is None or any(scope.camera is None for scope in scene.trials):
        return  # The poses of a visit that is on trial may have another up than the map.
    if not (seen := observe(scene.bearings, frame, fusion.min_depth_m, fusion.max_depth_m)):
        return
    up, sure = judge(seen, scene.up) if is_due(seen) else (scene.up, False)
    if up @ scene.up < np.cos(SLIGHT_RAD):
        log.info("floors and walls show that up is (%.2f, %.2f, %.2f) in the poses' frame", *up)
    if not np.array_equal(up, scene.up):
        _turn(scene, up, config)
    scene.apply(MapChange(bearings=seen, up_is_sure=sure))


def check_up_axis(scene: SceneMap, up_axis: str, path: Path | str) -> None:
    """A saved map keeps its own up direction, so the setting may not name another."""
    if up_axis != "auto" and scene.up @ level_frame(up_axis)[:, 2] < np.cos(SLIGHT_RAD):
        raise NopaError(f"{path} was made with up_axis={_axis_name(scene.up)}; set the same to carry on from it")


def _axis_name(up: np.ndarray) -> str:
    """`auto` for a direction that is no axis of the world."""
    axis = int(np.abs(up).argmax())
    return "-" * int(up[axis] < 0) + "xyz"[axis] if abs(up[axis]) == 1 else "auto"


def _turn(scene: SceneMap, up: np.ndarray, config: Config) -> None:
    """Turn the map's frame about its origin, so that its z axis is `up` of the world."""
    map_T_world = scene.map_T_world.copy()
    if (axis := _axis_name(up)) != "auto":
        map_T_world[:3, :3] = level_frame(axis).T
    else:
        map_T_world[:3, :3] = map_T_world[:3, :3] @ turn_onto(up, scene.up)[:3, :3]
    turn = map_T_world[:3, :3] @ scene.map_T_world[:3, :3].T
    map_T_world[:3, 3] = turn @ scene.map_T_world[:3, 3]

    objects, keyframes = scene.objects.take(np.flatnonzero(scene.objects.alive)), scene.keyframes.rows.copy()
    particles = objects.particles
    points = np.stack([particles[name] for name in "xyz"], -1) @ turn.T
    particles["x"], particles["y"], particles["z"] = np.moveaxis(points, -1, 0)
    for vectors in (objects.rows["centre"], objects.views["origin"], objects.views["normals"]):
        vectors[:] = vectors @ turn.T
    keyframes["map_T_camera"][:, :3] = turn @ keyframes["map_T_camera"][:, :3]
    is_slight = np.trace(turn) > 1 + 2 * np.cos(SLIGHT_RAD)
    rise_m = (keyframes["map_T_camera"] - scene.keyframes.rows["map_T_camera"])[:, 2, 3]
    keyframes["level_z"] += rise_m if is_slight else -np.inf
    scene.apply(MapChange(map_T_world=map_T_world, revised_keyframes=keyframes, objects=objects, sets_shapes=True))
    if len(keyframes) and not is_slight:
        objects.rows["unfitted"] = 1
        (fit_to_views if config.fusion.carving else fit_to_particles)(objects, scene.labels.rows, -np.inf)
        scene.apply(MapChange(objects=objects))
