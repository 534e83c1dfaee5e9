"""Finds a camera that is mounted at another angle than its poses say, or whose images lag them.

Either makes the surfaces of nearby views part as the camera moves. The turn and the delay that bring them together
again are fitted by least squares, and believed only if they clearly do. That needs no floor, and no up direction.
"""

from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.config import Config
from nopa_ros.core.frame import REWIND_NS, Frame
from nopa_ros.core.pose import blended, motion_between, rigid
from nopa_ros.core.tally import Tally
from nopa_ros.slam.agreement import Surfaces
from nopa_ros.slam.spread import motions
from nopa_ros.slam.stations import station_of

_STEP_M, _STEP_RAD = 0.3, 0.2  # Views are taken this far apart, or a mix of both.
_VERDICTS_AT = (16, 32, 48)  # Views. The verdict of a recording is its last.
_MIN_VIEWS = 8
_SOUND_AT = (8, 12, 16, 24, 32)  # Views at which a quick fit may clear the camera, and so spare the rest.
_PAIRED_WITH = (1, 2, 4)  # A view is compared with those this many before it.
_MAX_POSES = 20_000  # Ten minutes at 30 Hz.
_DELAYS_S = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)  # Tried either way, as a start for the fit.
_BLURS = (4.0, 3.0, 2.0, 2.0, 1.0, 1.0, 1.0, 1.0)  # One for each round.
_QUICK_BLURS = (4.0, 1.0)
_PAIR_WEIGHT = 10.0  # The errors of a pair's points are not independent: together they count as this many points.
# The unknowns are a rotation vector in radians and a delay in seconds. The others stand for the odometry's drift, which
# must not be taken for them: the share by which it is too long, and the twist in the world that it gathers in a second.
_TURN, _DELAY, _SCALE, _DRIFT = slice(0, 3), 3, 4, slice(5, 11)
_USUAL_ERRORS = np.array([0.1, 0.1, 0.1, 0.2, 0.02, *[0.005] * 3, *[0.01] * 3])
_NUDGE = 0.05  # Each is changed by this share of its usual error, to find its effect.
_LEAST_TURN_RAD, _LEAST_DELAY_S = np.radians(1.5), 0.03  # Less may be the sensor's own distortion.
# A sound camera's errors are under this share of those, and the views leave this share of their usual variance.
_SOUND_SIZE, _SOUND_DOUBT = 0.5, 1 / 3
_MAX_TURN_RAD = np.radians(50)  # More is a wrong frame, which the check of the input names.
_FOCAL_STEP, _FOCAL_STEPS = 1.02, 10  # Beyond so many either way, the check of the input names the focal length.
_BETTER, _BETTER_BY = 1.02, 0.002  # A pair is won by a score that is this many times another, and this much more.
_WINS_PER_LOSS, _MANY_WINS, _FEW_WINS = 5, 20, 12
_MANY_WINS_PER_LOSS = 3  # With twice that many wins, such a lead is no less sure.
_MENDED, _LEAST_CLOSE = 0.5, 0.08  # The points that must then fit, of those that the other view shows, and of all.
_GROSS = 1.15  # The ratio of the mean scores at which few wins are enough.


class _Fit:
    def __init__(self, stations: np.ndarray, stamps_ns: np.ndarray, poses: np.ndarray) -> None:
        """`poses` are of every frame. A station's `odom_T_camera` is the turn that its images have been given."""
        self._surfaces, self._image_turns = Surfaces(stations), stations["odom_T_camera"]
        self._times_s, self._view_times_s = ((t - stamps_ns[0]) / 1e9 for t in (stamps_ns, stations["stamp_ns"]))
        self._poses = rigid(np.eye(3), -poses[0, :3, 3]) @ poses
        views = np.arange(len(stations))
        pairs = np.concatenate([np.c_[views[back:], views[:-back]] for back in _PAIRED_WITH])
        self._pairs = np.concatenate([pairs, pairs[:, ::-1]])

    def _placed(self, unknowns: np.ndarray) -> np.ndarray:
        """The (..., views, 4, 4) poses under (..., unknowns)."""
        sets, times_s = unknowns.reshape(-1, 1, len(_USUAL_ERRORS)), self._view_times_s
        places = np.interp(times_s - sets[..., _DELAY], self._times_s, np.arange(len(self._times_s))).ravel()
        before = np.minimum(places.astype(int), len(self._poses) - 2)
        poses = blended(self._poses[before], self._poses[before + 1], places - before)
        poses[:, :3, 3] /= 1 + sets[:, 0, _SCALE].repeat(len(times_s))[:, None]
        drift = (times_s - times_s.mean())[:, None] * sets[..., _DRIFT]
        poses = (motions(drift.reshape(-1, 6), poses[:, :3, 3]) @ poses).reshape(len(sets), -1, 4, 4)
        poses[..., :3, :3] = poses[..., :3, :3] @ Rotation.from_rotvec(sets[:, 0, _TURN]).as_matrix()[:, None]
        return np.asarray(poses @ self._image_turns).reshape(*unknowns.shape[:-1], -1, 4, 4)

    def scores(self, unknowns: np.ndarray) -> np.ndarray:
        """For each pair, how much of the two views lies on the other's surfaces."""
        return np.asarray(self._surfaces.closeness(self._pairs, self._placed(unknowns))[0].reshape(2, -1).mean(0))

    def likeliest_delay(self) -> np.ndarray:
        starts = np.outer([0, *_DELAYS_S, *np.negative(_DELAYS_S)], np.eye(len(_USUAL_ERRORS))[_DELAY])
        next_views = self._pairs[: len(self._image_turns) - 1]
        scores = [self._surfaces.closeness(next_views, poses)[0].mean() for poses in self._placed(starts)]
        return np.asarray(starts[np.argmax(scores)])

    def _step(self, unknowns: np.ndarray, is_free: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """The unknowns after one Gauss-Newton step, and the curvature of the misfit in those that are free."""
        sizes, nudges = _NUDGE * _USUAL_ERRORS[is_free], np.diag(_NUDGE * _USUAL_ERRORS)[is_free]
        prior = np.diag(_USUAL_ERRORS[is_free] ** -2) / _PAIR_WEIGHT
        placed = self._placed(np.vstack([unknowns, unknowns + nudges, unknowns - nudges]))
        poses, (more, less) = placed[0], np.split(placed[1:], 2)
        rates = (more - less) @ np.linalg.inv(poses) / (2 * sizes[:, None, None, None])
        twists = rates[..., (2, 0, 1, 0, 1, 2), (1, 2, 0, 3, 3, 3)].transpose(1, 2, 0)
        effects = twists[self._pairs[:, 0]] - twists[self._pairs[:, 1]]
        curvatures, slopes = self._surfaces.misfit(self._pairs, poses, blur)
        curvature = (effects.swapaxes(1, 2) @ curvatures @ effects).sum(0) + prior
        slope, stepped = np.einsum("pik,pi->k", effects, slopes) + prior @ unknowns[is_free], unknowns.copy()
        stepped[is_free] -= np.linalg.solve(curvature, slope)
        return stepped, curvature

    def refined(self, unknowns: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """What the motion leaves open, such as the roll on a straight way, stays at zero."""
        unknowns = unknowns * is_free
        for blur in _BLURS:
            unknowns, _ = self._step(unknowns, is_free, blur)
        return unknowns

    def _fits(self, unknowns: np.ndarray) -> bool:
        """Views that a delay takes beyond the poses all get the same one, and prove nothing."""
        times_s = self._view_times_s - unknowns[_DELAY]
        is_posed = ((times_s >= 0) & (times_s <= self._times_s[-1]))[self._pairs].all(1)
        close, landed = (self._surfaces.closeness(self._pairs, self._placed(unknowns)) * is_posed).mean(1)
        return bool(close > max(_MENDED * landed, _LEAST_CLOSE))

    def is_sound(self) -> bool:
        """Whether the views agree as they are, and the motion would have shown any turn or delay that matters."""
        unknowns, is_free = np.zeros(len(_USUAL_ERRORS)), np.ones(len(_USUAL_ERRORS), bool)
        if not self._fits(unknowns):
            return False
        for blur in _QUICK_BLURS:
            unknowns, curvature = self._step(unknowns, is_free, blur)
        doubt = np.linalg.inv(_PAIR_WEIGHT * curvature) / np.outer(_USUAL_ERRORS, _USUAL_ERRORS)
        size = max(np.linalg.norm(unknowns[_TURN]) / _LEAST_TURN_RAD, abs(unknowns[_DELAY]) / _LEAST_DELAY_S)
        return bool(size < _SOUND_SIZE and np.linalg.eigvalsh(doubt[:_SCALE, :_SCALE]).max() < _SOUND_DOUBT)

    def _is_clearly_better(self, unknowns: np.ndarray, rival: np.ndarray) -> bool:
        ours, theirs = self.scores(unknowns), self.scores(rival)
        wins, losses = (np.count_nonzero(a > _BETTER * b + _BETTER_BY) for a, b in ((ours, theirs), (theirs, ours)))
        is_gross, has_many = ours.mean() > _GROSS * theirs.mean(), len(self._image_turns) >= _VERDICTS_AT[0]
        needed = _FEW_WINS if is_gross else _MANY_WINS if has_many else np.inf
        return bool(wins >= max(needed, (_WINS_PER_LOSS if wins < 2 * _MANY_WINS else _MANY_WINS_PER_LOSS) * losses))

    @cached_property
    def _best(self) -> np.ndarray:
        return self.refined(self.likeliest_delay(), np.ones(len(_USUAL_ERRORS), bool))

    @cached_property
    def best_score(self) -> float:
        return float(self.scores(self._best).mean())

    def errors(self) -> tuple[np.ndarray, float]:
        """The turn and the delay. Each is zero unless it is large, and the views are clearly worse without it."""
        best, is_free = self._best, np.ones(len(_USUAL_ERRORS), bool)
        for part, least, most in ((_DELAY, _LEAST_DELAY_S, np.inf), (_TURN, _LEAST_TURN_RAD, _MAX_TURN_RAD)):
            others = is_free.copy()
            others[part] = False
            if (size := np.linalg.norm(best[part])) < least:
                best, is_free = best * others, others
            elif not (self._is_clearly_better(best, rival := self.refined(best, others)) and size < most):
                best, is_free = rival, others
        # Under another fault, such as a wrong unit, a turn or a delay may help a little. The input's check names it.
        is_mended = self._fits(best)
        return best[_TURN] * is_mended, float(best[_DELAY] * is_mended)


class Calibrator:
    """Give it the pose of each of one camera's frames in order, and the frames that it `wants`."""

    def __init__(self, config: Config, notes: Tally) -> None:
        self.camera, self._notes = config.camera, notes  #: the settings, with what it has found
        self._limits_m = config.fusion.min_depth_m, config.fusion.max_depth_m
        self.start_over()

    def start_over(self) -> None:
        self._stamps_ns, self._poses, self._views = list[int](), list[np.ndarray](), list[np.ndarray]()
        self._last_view: np.ndarray | None = None
        self._is_sound = False

    @property
    def is_done(self) -> bool:
        return not self.camera.calibrate or self._is_sound or len(self._views) >= _VERDICTS_AT[-1]

    @property
    def is_due(self) -> bool:
        return len(self._views) in _VERDICTS_AT

    def add_pose(self, stamp_ns: int, pose: np.ndarray) -> None:
        if self.is_done:
            return
        if self._poses and (stamp_ns < self._stamps_ns[-1] - REWIND_NS or len(self._poses) >= _MAX_POSES):
            self.start_over()
        if not self._poses or stamp_ns > self._stamps_ns[-1]:
            self._stamps_ns.append(stamp_ns)
            self._poses.append(pose)

    def wants(self, pose: np.ndarray) -> bool:
        shift_m, turn_rad = (np.inf, 0) if self._last_view is None else motion_between(self._last_view, pose)
        return not self.is_done and shift_m / _STEP_M + turn_rad / _STEP_RAD >= 1

    def add_view(self, pose: np.ndarray, frame: Frame) -> None:
        """`pose` is the one that it was given. The frame's own differs if its images have been turned since."""
        station = station_of(frame, *self._limits_m)
        station["odom_T_camera"], self._last_view = np.linalg.inv(pose) @ frame.world_T_camera, pose
        self._views.append(station)
        self._is_sound = len(self._views) in _SOUND_AT and self._has_enough and self._fit().is_sound()

    @property
    def _has_enough(self) -> bool:
        return min(len(self._views), len(self._poses)) >= _MIN_VIEWS

    def _fit(self, focal_ratio: float = 1.0) -> _Fit:
        stations = np.concatenate(self._views)
        stations["bounds"] /= focal_ratio
        return _Fit(stations, np.array(self._stamps_ns), np.array(self._poses))

    def _errors(self) -> tuple[np.ndarray, float]:
        """A turn of several degrees can make up for a focal length that is a little off, so that is fitted too."""
        turn, delay_s = (given := self._fit()).errors()
        if not (turn.any() or delay_s):
            return turn, delay_s
        best = given
        for step in (_FOCAL_STEP, 1 / _FOCAL_STEP):
            for steps in range(1, _FOCAL_STEPS + 1):
                if (other := self._fit(step**steps)).best_score <= best.best_score:
                    break
                best = other
        return (turn, delay_s) if best is given else best.errors()

    def judge(self) -> bool:
        """Whether it has changed `camera`. Later poses must follow those settings, and are judged afresh."""
        if self._is_sound or not self._has_enough:
            return False
        turn, delay_s = self._errors()
        if turn.any():
            known = Rotation.from_rotvec(self.camera.mount_turn_deg or (0, 0, 0), degrees=True)
            degrees = (known * Rotation.from_rotvec(turn)).as_rotvec(degrees=True).round(1) + 0.0
            self.camera = self.camera.model_copy(update={"mount_turn_deg": tuple(degrees.tolist())})
            self._notes.add(
                "tilted_mount",
                "the camera's mount is tilted by {:.1f} degrees from what its poses say (pitch {}, yaw {}, roll {}); "
                "correcting that, as camera.mount_turn_deg={},{},{} does. Mend the transform to the camera for "
                "good".format(float(np.linalg.norm(degrees)), *degrees, *degrees),
            )
        if delay_s:
            self.camera = self.camera.model_copy(
                update={"delay_s": (total_s := round(self.camera.delay_s + delay_s, 3))}
            )
            self._notes.add(
                "delay",
                f"the images {'lag' if total_s > 0 else 'lead'} their poses by {abs(total_s):.2f} s; correcting that, "
                f"as camera.delay_s={total_s} does. Put the camera and the poses on one clock for good",
            )
        if has_changed := bool(turn.any() or delay_s):
            self.start_over()
        return has_changed
