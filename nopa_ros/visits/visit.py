"""The start of a second visit: whether the poses that come now are in the frame that the map was saved in."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.pose import JUMP_M, separations_m
from nopa_ros.fusion.methods.particles import ParticleMethod
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.slam.levelling import follow_gravity
from nopa_ros.visits.registration import Registration, register

_FIRST_CHECK, _CHECK_GROWTH, _MAX_CHECK_GAP = 10, 1.3, 50  # In keyframes. Checks grow rarer while nothing is settled.
_PATIENCE = 80  # Viewpoints for which a clash may last while enough objects to align by come into view.
CONTACT_KEYFRAMES = 2 * _MAX_CHECK_GAP  #: Among saved objects, after which an open verdict is taken to stay open.
_STILL_KEYFRAMES = 8  # From one viewpoint, that are kept for fusing again.
_MAX_KEPT_BYTES = 256 << 20


class Visit:
    """Maps this visit's frames by themselves, and compares that map with the saved one."""

    def __init__(self, config: Config, map_name: str) -> None:
        self.frames: list[tuple[Frame, SceneGraph2D]] = []  #: to be fused again if the poses must be corrected
        self.frame_count = 0  #: of all so far
        self.contact = 0  #: keyframes that had saved objects in view
        self._config, self._map_name, self._saved = config, map_name, SceneGraph("", [], [])
        self._bytes = 0
        self.start_over()

    def start_over(self) -> None:
        """Judge by the frames from here on, as is needed once the SLAM system has corrected the earlier poses."""
        self.latest = Registration("unknown", np.eye(4), 0, np.nan)
        self._scene = SceneMap(self._config)
        self._method = ParticleMethod(self._config, self._scene)
        self._next_check, self._patience = _FIRST_CHECK, _PATIENCE

    def begin(self, saved: SceneGraph) -> None:
        self._saved = saved

    @property
    def is_settled(self) -> bool:
        return self.latest.verdict in ("same", "shifted") or self._patience <= 0

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        keyframes = self._scene.keyframes
        before, self.frame_count = keyframes.count, self.frame_count + 1
        follow_gravity(self._scene, frame, self._config)
        self._method.update(frame, detections)
        if keyframes.count == before:
            return
        dwell = keyframes.count - int(keyframes.rows["viewpoint"][-1])
        if dwell < _STILL_KEYFRAMES:
            self._keep(frame, detections)
        self._patience -= self.latest.verdict == "clashing" and dwell == 0
        if keyframes.count >= self._next_check or self._patience <= 0:
            self._next_check = min(int(keyframes.count * _CHECK_GROWTH), keyframes.count + _MAX_CHECK_GAP)
            self._check()

    def conclude(self) -> None:
        """No more frames may come, so a clash that remains is final."""
        if self.frame_count:
            self._patience = 0
            self._check()

    def _keep(self, frame: Frame, detections: SceneGraph2D) -> None:
        """A long walk is thinned to every other frame."""
        self.frames.append((replace(frame, color=None, depth_m=frame.depth_m.copy()), detections))
        self._bytes += frame.depth_m.nbytes
        if self._bytes > _MAX_KEPT_BYTES:
            self.frames, self._bytes = self.frames[::2], self._bytes // 2

    def _check(self) -> None:
        objects, up = self._method.snapshot()[0], tuple(self._scene.up.tolist())
        self.latest = register(self._saved, SceneGraph("", objects, [], up=up, sketches=self._scene.seen()))
        if self.latest.verdict != "clashing":
            self._patience = _PATIENCE

    def report(self) -> str:
        """Of a visit that has been aligned or refused."""
        _, saved_T_world, matched, clash = self.latest
        if self.latest.verdict == "clashing":
            return (
                f"the views do not fit {self._map_name}: depth sees through {clash:.0%} of the surfaces that they "
                "share, and too few objects match to align them. The map is left as it was saved. Localise in the "
                "frame that it was made in, or start a new map"
            )
        x, y, z = saved_T_world[:3, 3]
        turn_degrees = np.degrees(Rotation.from_matrix(saved_T_world[:3, :3]).magnitude())
        return (
            f"the poses' origin is at ({x:.2f}, {y:.2f}, {z:.2f}) in {self._map_name}, turned by {turn_degrees:.1f} "
            f"degrees; aligned by {matched} objects"
        )


def in_frame(new_T_world: np.ndarray, frame: Frame) -> Frame:
    return replace(
        frame,
        world_T_camera=new_T_world @ frame.world_T_camera,
        world_T_odom=None if frame.world_T_odom is None else new_T_world @ frame.world_T_odom,
        path=frame.path and replace(frame.path, world_T_camera=new_T_world @ frame.path.world_T_camera),
    )


def relocalises(frame: Frame, world_T_odom_before: np.ndarray | None, saved_T_world: np.ndarray) -> bool:
    """Whether the frame's pose has just jumped into the saved map's frame, as when a localiser at last finds itself."""
    if frame.world_T_odom is None or world_T_odom_before is None:
        return False
    unmoved = world_T_odom_before @ np.linalg.inv(frame.world_T_odom) @ frame.world_T_camera
    jump_m, left_m = (separations_m(pose, frame.world_T_camera) for pose in (unmoved, saved_T_world @ unmoved))
    return bool(jump_m > JUMP_M and left_m < jump_m / 2)


def change_of_world(scene: SceneMap, old_T_new: np.ndarray) -> MapChange:
    """Gives the map another world frame. Every object is written again, since its description changes."""
    return MapChange(
        map_T_world=scene.map_T_world @ old_T_new,
        objects=scene.objects.take(np.flatnonzero(scene.objects.alive)),
        bearings=Bearings(),
        up_is_sure=True,
    )
