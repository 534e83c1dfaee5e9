"""A second visit: whether the poses that come now are in the frame that the map was saved in, and what follows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.builder import MapBuilder
from nopa_ros.core.errors import Contradiction
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import JUMP_M, separations_m
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.scene_map import MapChange
from nopa_ros.slam.gravity import judge, observe
from nopa_ros.slam.levelling import SLIGHT_RAD
from nopa_ros.sources.upright import turn_onto
from nopa_ros.storage.map_folder import refused_beside
from nopa_ros.visits.registration import Registration
from nopa_ros.visits.trial import Trial, carries_on

_PATIENCE = 80  # Viewpoints for which a clash may last while enough objects to align by come into view.
_OTHER_UP_RAD = np.radians(10)  # A smaller tilt of the floor may be an error of the camera's mount.
_Z = np.array([0.0, 0.0, 1.0])


class Visit:
    """Call `place` before a frame is fused, and `review` after."""

    def __init__(self, builder: MapBuilder, path: Path, follow_world: bool) -> None:
        self._builder, self._path, self._follow_world = builder, path, follow_world
        self.aside_beside = path  #: work that is refused goes to a file beside this one
        self.trial: Trial | None = None  #: while the origin is in doubt
        self.refusal = ""  #: why the map takes no more frames
        self.saved_T_world: np.ndarray | None = None  #: where the saved map's frame was found to differ from the poses'
        self.world_T_loaded = np.eye(4)  #: how the graph's frame has moved since, with `follow_world`
        self.alignments = 0  #: those that the user did not ask for
        self._is_asked = builder.config.map.origin == "changed"
        self._has_begun = False
        self._patience, self._closures, self._keyframe = _PATIENCE, 0, 0
        self._rooms = builder.map.rooms  # As they were saved.
        # Which way is up for the new poses, in the map's level frame, and the evidence for it until it is sure.
        self._up, self._bearings = _Z, Bearings() if builder.config.up_axis == "auto" else None
        self._world_T_odom: dict[str, np.ndarray | None] = {}  # as last given, by odometry frame

    @property
    def is_clashing(self) -> bool:
        return bool(self.trial and self.trial.latest.verdict == "clashing")

    @property
    def has_other_origin(self) -> bool:
        """Whether the user has said so, or the floor has shown it."""
        return self._is_asked or (self._bearings is None and self._up[2] < np.cos(_OTHER_UP_RAD))

    def place(self, frame: Frame) -> Frame:
        """The frame in the world frame that the map has now."""
        builder = self._builder
        if self.refusal:
            raise Contradiction(self.refusal)
        if not self._has_begun:
            self._has_begun = True
            is_in_doubt = self._is_asked or (builder.config.map.origin == "auto" and not carries_on(builder, frame))
            self.trial = Trial(builder) if is_in_doubt and builder.map.objects.alive.any() else None
        if self.trial:
            self._level(self.trial, frame)
        elif self.saved_T_world is not None and self._relocalises(frame, self.saved_T_world):
            if self._follow_world:
                self._change_world(np.linalg.inv(self.saved_T_world))
            self.saved_T_world, builder.world_T_poses = None, np.eye(4)
        self._world_T_odom[frame.odom_frame] = frame.world_T_odom
        is_moved = self.trial or (self.saved_T_world is not None and not self._follow_world)
        return _in_frame(builder.world_T_poses, frame) if is_moved else frame

    def _relocalises(self, frame: Frame, saved_T_world: np.ndarray) -> bool:
        """Whether the pose has just jumped into the saved map's frame, as when a localiser at last finds itself."""
        before = self._world_T_odom.get(frame.odom_frame)
        if frame.world_T_odom is None or before is None:
            return False
        unmoved = before @ np.linalg.inv(frame.world_T_odom) @ frame.world_T_camera
        jump_m, left_m = (separations_m(pose, frame.world_T_camera) for pose in (unmoved, saved_T_world @ unmoved))
        return bool(jump_m > JUMP_M and left_m < jump_m / 2)

    def _level(self, trial: Trial, frame: Frame) -> None:
        """Turn the visit about its camera, so that its floor is level in the map."""
        map_T_world, fusion = self._builder.map.map_T_world, self._builder.config.fusion
        in_map = _in_frame(map_T_world, frame)
        if not (seen := self._bearings and observe(self._bearings, in_map, fusion.min_depth_m, fusion.max_depth_m)):
            return
        up, is_sure = judge(seen, self._up)
        if not np.array_equal(up, self._up):
            turn, pivot = turn_onto(up, _Z) if up[2] < np.cos(SLIGHT_RAD) else np.eye(4), seen.positions[0]
            turn[:3, 3] = pivot - turn[:3, :3] @ pivot
            self._move_to(trial, np.linalg.inv(map_T_world) @ turn @ map_T_world)
        self._up, self._bearings = up, None if is_sure else seen

    def _move_to(self, trial: Trial, saved_T_world: np.ndarray) -> None:
        if not np.allclose(saved_T_world, self._builder.world_T_poses):
            trial.move(saved_T_world @ np.linalg.inv(self._builder.world_T_poses))
        self._builder.world_T_poses = saved_T_world

    def review(self) -> None:
        """Raises Contradiction if the visit is refused."""
        if not (trial := self.trial):
            return
        corrector, keyframes = self._builder.corrector, self._builder.map.keyframes
        if corrector.closures > self._closures:
            self._closures, self._bearings = corrector.closures, Bearings() if self._up is not _Z else self._bearings
            trial.start_over()
        is_new_viewpoint = keyframes.count > self._keyframe and keyframes.rows["viewpoint"][-1] == keyframes.count
        self._keyframe = keyframes.count
        self._patience = self._patience - is_new_viewpoint if self.is_clashing and not self._is_asked else _PATIENCE
        if trial.is_due or self._patience <= 0:
            self._judge(trial, is_final=self._patience <= 0)

    def check_before_save(self, path: Path) -> None:
        """More frames may come, so only a certain verdict ends the trial. Raises Contradiction if it does not fit."""
        if not (trial := self.trial):
            return
        self.aside_beside, found = path, trial.comparison()
        if found.verdict in ("same", "shifted") or (found.verdict == "alike" and self.has_other_origin):
            self._judge(trial, is_final=True)
        elif found.verdict == "clashing" or self.has_other_origin:
            raise Contradiction(self._why_refused(found, trial.save_apart(refused_beside(path))))

    def conclude(self) -> None:
        """No more frames may come. Raises Contradiction if the visit is refused."""
        if self.trial:
            self._judge(self.trial, is_final=True)
        if self.refusal:
            raise Contradiction(self.refusal)

    def _judge(self, trial: Trial, is_final: bool) -> None:
        verdict = trial.compare().verdict
        if verdict == "shifted" or (self.has_other_origin and verdict in ("alike", "same")):
            self._align(trial)
        elif not self.has_other_origin and (trial.is_borne_out or (is_final and verdict != "clashing")):
            self._move_to(trial, np.eye(4))
            self.trial = None
            trial.accept()
        elif is_final:
            self._refuse(trial)
        if verdict == "alike" and not self.has_other_origin:
            advice = "if it is the same place under another origin, resume with map.origin=changed"
            self._builder.notes.add("alike", f"this place looks just like another in {self._path}; {advice}")

    def _align(self, trial: Trial) -> None:
        builder = self._builder
        self._move_to(trial, trial.latest.old_T_new @ builder.world_T_poses)
        self.trial = None
        trial.accept()
        if np.array_equal(builder.world_T_poses, np.eye(4)):
            return
        self.saved_T_world, self.alignments = builder.world_T_poses, self.alignments + (not self._is_asked)
        x, y, z = self.saved_T_world[:3, 3]
        turn_degrees = np.degrees(Rotation.from_matrix(self.saved_T_world[:3, :3]).magnitude())
        builder.notes.add(
            "aligned",
            f"the poses' origin is at ({x:.2f}, {y:.2f}, {z:.2f}) in {self._path}, turned by {turn_degrees:.1f} "
            f"degrees; aligned by {trial.latest.matched} objects",
        )
        if self._follow_world:
            self._change_world(self.saved_T_world)
            builder.world_T_poses = np.eye(4)

    def _change_world(self, old_T_new: np.ndarray) -> None:
        """Give the map another world frame. Every object is written again, since its description changes."""
        scene, new_T_old = self._builder.map, np.linalg.inv(old_T_new)
        objects = scene.objects.take(np.flatnonzero(scene.objects.alive))
        map_T_world = scene.map_T_world @ old_T_new
        scene.apply(MapChange(map_T_world=map_T_world, objects=objects, bearings=Bearings(), up_is_sure=True))
        self._builder.corrector.move_poses(0, new_T_old)
        self.world_T_loaded = new_T_old @ self.world_T_loaded

    def _refuse(self, trial: Trial) -> None:
        scene = self._builder.map
        self.refusal = self._why_refused(trial.latest, trial.set_aside(refused_beside(self.aside_beside)))
        scene.apply(MapChange(rooms=self._rooms._replace(next_id=scene.rooms.next_id)))
        self.trial, self._builder.world_T_poses = None, np.eye(4)
        raise Contradiction(self.refusal)

    def _why_refused(self, found: Registration, outcome: str) -> str:
        cause = f"depth sees through {found.clash:.0%} of the surfaces that they share"
        cause = "their origin has changed" if self.has_other_origin else cause
        return (
            f"the views do not fit {self._path}: {cause}, and too few objects match to align them. The map is left as "
            f"it was saved. {outcome}. Localise in the map's frame, start a new map, or set map.origin=same if the "
            "poses are right"
        )


def _in_frame(new_T_world: np.ndarray, frame: Frame) -> Frame:
    return replace(
        frame,
        world_T_camera=new_T_world @ frame.world_T_camera,
        world_T_odom=None if frame.world_T_odom is None else new_T_world @ frame.world_T_odom,
        path=frame.path and replace(frame.path, world_T_camera=new_T_world @ frame.path.world_T_camera),
    )
