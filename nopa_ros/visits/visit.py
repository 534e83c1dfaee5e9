"""Whether the poses that come now are in the map's frame, and what follows.

That is in doubt when a saved map is resumed, and after a break: a restart of the odometry, or a ride in a lift.
"""

import math
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.builder import MapBuilder
from nopa_ros.core.errors import Contradiction, FrameError
from nopa_ros.core.frame import REWIND_NS, Frame
from nopa_ros.core.pose import JUMP_M, separations_m
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.scene_map import MapChange
from nopa_ros.slam.gravity import judge, observe
from nopa_ros.slam.jumps import JumpWatch
from nopa_ros.slam.levelling import SLIGHT_RAD
from nopa_ros.sources.upright import turn_onto
from nopa_ros.storage.map_folder import refused_beside
from nopa_ros.visits.lifts import LiftWatch
from nopa_ros.visits.registration import AGREEING, Registration
from nopa_ros.visits.trial import Trial, carries_on, view_agrees

_PATIENCE = 80  # Viewpoints for which a clash may last while enough objects to align by come into view.
_OTHER_UP_RAD = np.radians(10)  # A smaller tilt of the floor may be an error of the camera's mount.
_RECENT_FRAMES = 2000
_LASTING_CLASH = 15  # Keyframes. A run may end just as a cart goes by.
_LIFT = (
    "the robot is in another place with the same coordinates, as on another storey after a ride in a lift, or after "
    "its odometry was reset"
)
_Z, _IDENTITY = np.array([0.0, 0.0, 1.0]), np.eye(4)


class _Break(NamedTuple):
    cause: str
    frame: int  #: the index of the first that is in doubt
    may_align: bool  #: otherwise the same place in another position is the SLAM system's to correct
    sound_until_ns: float = math.inf  #: where it was noticed only some time after it happened
    is_jump: bool = True  #: otherwise only the views speak of it, and the scene may just have changed


class Visit:
    """Call `place` before a frame is fused, and `review` after."""

    def __init__(self, builder: MapBuilder, path: Path | None = None, follow_world: bool = False) -> None:
        """`path` is that of a map that is resumed."""
        self._builder, self._path = builder, path
        self.follow_world = follow_world  #: if their origins differ, the map is moved to the poses, and not the reverse
        self.aside_beside = path  #: work that is refused goes to a file beside this one
        self.trial: Trial | None = None  #: while the origin is in doubt
        self.refusal = ""  #: why the map takes no more frames
        self.saved_T_world: np.ndarray | None = None  #: where the saved map's frame was found to differ from the poses'
        self.world_T_loaded = np.eye(4)  #: how the graph's frame has moved since, with `follow_world`
        self.alignments = 0  #: those that the user did not ask for
        self._is_asked = path is not None and builder.config.map.origin == "changed"
        self._has_begun = path is None
        self._believed = np.eye(4)  # What takes the poses to the map, unless the trial finds otherwise.
        self._jumps = JumpWatch(builder.config.fusion.min_depth_m, builder.config.fusion.max_depth_m)
        self._lifts, self._jumped_ns = LiftWatch(builder), 0
        self._recent = deque[tuple[int, int]](maxlen=_RECENT_FRAMES)  # Stamps and indices, to name where a break was.
        self._break: _Break | None = None  # What began the trial, unless that was the resuming.
        self._is_excused = False  # The trial's last clash may be a change of the scene.
        self._patience, self._closures, self._keyframe = _PATIENCE, 0, 0
        self._rooms = builder.map.rooms  # As they were saved.
        # Which way is up for the new poses, in the map's level frame, and the evidence for it until it is sure.
        self._up, self._bearings = _Z, Bearings() if path and builder.config.up_axis == "auto" else None
        self._world_T_odom: dict[str, np.ndarray | None] = {}  # as last given, by odometry frame

    @property
    def is_clashing(self) -> bool:
        return bool(self.trial and self.trial.latest.verdict == "clashing" and not self._is_excused)

    @property
    def is_after_break(self) -> bool:
        return self._break is not None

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
        if self._is_watching:
            self._follow_jump(frame)
        if self.trial:
            self._level(self.trial, _in_frame(self._believed, frame))
        elif self.saved_T_world is not None and self._relocalises(frame, self.saved_T_world):
            if self.follow_world:
                self._change_world(np.linalg.inv(self.saved_T_world))
            self.saved_T_world, builder.world_T_poses = None, np.eye(4)
        self._world_T_odom[frame.odom_frame] = frame.world_T_odom
        return _in_frame(builder.world_T_poses, frame)

    @property
    def _is_watching(self) -> bool:
        """For breaks. All poses move together, so there must be one robot."""
        config = self._builder.config
        follows = config.slam.follow and config.map.origin != "same" and config.fusion.model == "particles"
        return follows and len(self._world_T_odom) < 2

    def _follow_jump(self, frame: Frame) -> None:
        builder = self._builder
        if 0 < self._jumped_ns - frame.stamp_ns < REWIND_NS:
            raise FrameError("before_restart", "a frame from before the odometry restarted came after one from since")
        if not (jump := self._jumps.add(frame, builder.map.up, self.saved_T_world)):
            return
        # The pose is right if the map shows the same from there. With odometry, a view that carries on is surer.
        is_proven = jump.old_T_new is not None and (frame.world_T_odom is not None or jump.is_return)
        if not jump.is_restart or (not is_proven and view_agrees(builder, _in_frame(builder.world_T_poses, frame))):
            self._lifts.note_leap()
            return
        self._jumped_ns = frame.stamp_ns
        self._world_T_odom.clear()
        builder.corrector.end_tracks()
        cause = f"the odometry jumped by {jump.size_m:.1f} m, as when it restarts"
        if jump.old_T_new is None:
            builder.notes.add("restart", f"{cause}, and the view does not carry on; testing the poses against the map")
            self._doubt(_Break(cause, frame.index, may_align=True), has_other_origin=not jump.is_made_up_for)
            return
        builder.notes.add("restart", f"{cause}; the view carries on, and so does the map")
        self._believed, builder.world_T_poses = self._believed @ jump.old_T_new, builder.world_T_poses @ jump.old_T_new
        if not self.trial:
            self._settle()

    def _doubt(self, found: _Break, has_other_origin: bool = False) -> None:
        builder = self._builder
        if self.trial:
            self.trial.start_over()
        elif builder.map.objects.alive.any():
            self._break, self._believed, self._rooms = found, builder.world_T_poses, builder.map.rooms
            self._is_asked, self._up, self._bearings = has_other_origin, _Z, None
            self.trial, self._closures = Trial(builder, None, found.sound_until_ns), builder.corrector.closures

    def _settle(self) -> None:
        """`world_T_poses` is no longer in doubt."""
        builder, moved = self._builder, self._builder.world_T_poses
        if self.follow_world and not _is_identity(moved):
            self._change_world(moved)
        if self.follow_world and self.saved_T_world is not None:
            moved = self.saved_T_world @ moved
        self.saved_T_world = None if _is_identity(moved) else moved
        if self.follow_world or self.saved_T_world is None:
            builder.world_T_poses = np.eye(4)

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
            self._move_to(trial, np.linalg.inv(map_T_world) @ turn @ map_T_world @ self._believed)
        self._up, self._bearings = up, None if is_sure else seen

    def _move_to(self, trial: Trial, saved_T_world: np.ndarray) -> None:
        if not np.allclose(saved_T_world, self._builder.world_T_poses):
            trial.move(saved_T_world @ np.linalg.inv(self._builder.world_T_poses))
        self._builder.world_T_poses = saved_T_world

    def review(self, frame: Frame) -> None:
        """Raises Contradiction if the visit is refused."""
        self._recent.append((frame.stamp_ns, frame.index))
        if not (trial := self.trial):
            if self._is_watching and (since_ns := self._lifts.doubt_since_ns()) is not None:
                first = next((index for stamp_ns, index in self._recent if stamp_ns > since_ns), frame.index)
                self._doubt(_Break(_LIFT, first, frame.world_T_odom is None, since_ns, is_jump=False))
            return
        corrector, keyframes = self._builder.corrector, self._builder.map.keyframes
        if corrector.closures > self._closures:
            self._closures, self._bearings = corrector.closures, Bearings() if self._up is not _Z else self._bearings
            self._is_asked &= not self._break  # The SLAM system has found the robot again.
            trial.start_over()
        is_new_viewpoint = keyframes.count > self._keyframe and keyframes.rows["viewpoint"][-1] == keyframes.count
        self._keyframe = keyframes.count
        has_clash = trial.latest.verdict == "clashing" and not self._is_asked
        self._patience = self._patience - is_new_viewpoint if has_clash else _PATIENCE
        if trial.is_due or self._patience <= 0:
            self._judge(trial, is_final=self._patience <= 0)

    def check_before_save(self, path: Path) -> None:
        """More frames may come, so only a certain verdict ends the trial. Raises Contradiction if it does not fit."""
        if not (trial := self.trial):
            return
        self.aside_beside, found = path, trial.comparison()
        if found.verdict in ("same", "shifted") or (found.verdict == "alike" and self.has_other_origin):
            self._judge(trial, is_final=True)
        elif (found.verdict == "clashing" and not self._may_be_change(trial)) or self.has_other_origin:
            raise Contradiction(self._why_refused(found, trial.save_apart(refused_beside(path))))

    def conclude(self) -> None:
        """No more frames may come. Raises Contradiction if the visit is refused."""
        if self.trial:
            self._judge(self.trial, is_final=True)
        if self.refusal:
            raise Contradiction(self.refusal)

    def _may_be_change(self, trial: Trial) -> bool:
        """Whether a clash is no proof of another place. Poses that have not jumped get the benefit of the doubt."""
        if not self._break or self._break.is_jump:
            return False
        return trial.contact < _LASTING_CLASH or trial.is_in_known_place()

    def _judge(self, trial: Trial, is_final: bool) -> None:
        before, verdict = trial.latest, trial.compare().verdict
        # Another storey has walls in the same places here and there, which settles nothing.
        if self._break and before.verdict == "clashing" and verdict == "unknown" and not trial.latest.clash < AGREEING:
            trial.latest, verdict = before, before.verdict
        self._is_excused = verdict == "clashing" and self._may_be_change(trial)
        verdict = "unknown" if self._is_excused else verdict
        if verdict == "shifted" and self._break and not self._break.may_align:
            self._accept(trial, self._believed)
        elif verdict == "shifted" or (self.has_other_origin and verdict in ("alike", "same")):
            self._align(trial)
        elif not self.has_other_origin and (trial.is_borne_out or (is_final and verdict != "clashing")):
            self._accept(trial, self._believed)
        elif is_final:
            self._refuse(trial)
        if verdict == "alike" and not (self.has_other_origin or self._break):
            advice = "if it is the same place under another origin, resume with map.origin=changed"
            self._builder.notes.add("alike", f"this place looks just like another in {self._path}; {advice}")

    def _accept(self, trial: Trial, world_T_poses: np.ndarray) -> None:
        self._move_to(trial, world_T_poses)
        self.trial = None
        trial.accept()
        self._settle()

    def _align(self, trial: Trial) -> None:
        builder = self._builder
        self._accept(trial, trial.latest.old_T_new @ builder.world_T_poses)
        if self.saved_T_world is None:
            return
        self.alignments += not (self._is_asked or self._break)
        x, y, z = self.saved_T_world[:3, 3]
        turn_degrees = np.degrees(Rotation.from_matrix(self.saved_T_world[:3, :3]).magnitude())
        builder.notes.add(
            "aligned",
            f"the poses' origin is at ({x:.2f}, {y:.2f}, {z:.2f}) in {self._path or 'the map'}, turned by "
            f"{turn_degrees:.1f} degrees; aligned by {trial.latest.matched} objects",
        )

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
        self.refusal = self._why_refused(
            trial.latest, trial.set_aside(self.aside_beside and refused_beside(self.aside_beside))
        )
        scene.apply(MapChange(rooms=self._rooms._replace(next_id=scene.rooms.next_id)))
        self.trial, self._builder.world_T_poses = None, self._believed
        raise Contradiction(self.refusal)

    def _why_refused(self, found: Registration, outcome: str) -> str:
        cause = f"depth sees through {found.clash:.0%} of the surfaces that they share"
        cause = "their origin has changed" if self.has_other_origin else cause
        if self._break:
            return (
                f"the views from frame {self._break.frame} on do not fit the map: {cause}, and too few objects match "
                f"to align them. It seems that {self._break.cause}. {outcome}. Map each part in a run of its own "
                "(--max-frames ends one), or set map.origin=same if the poses are right"
            )
        return (
            f"the views do not fit {self._path}: {cause}, and too few objects match to align them. The map is left as "
            f"it was saved. {outcome}. Localise in the map's frame, start a new map, or set map.origin=same if the "
            "poses are right"
        )


def _is_identity(transform: np.ndarray) -> bool:
    return bool(np.abs(transform - _IDENTITY).max() < 1e-9)


def _in_frame(new_T_world: np.ndarray, frame: Frame) -> Frame:
    if _is_identity(new_T_world):
        return frame
    return replace(
        frame,
        world_T_camera=new_T_world @ frame.world_T_camera,
        world_T_odom=None if frame.world_T_odom is None else new_T_world @ frame.world_T_odom,
        path=frame.path and replace(frame.path, world_T_camera=new_T_world @ frame.path.world_T_camera),
    )
