"""One odometry's history of corrections, and the poses that they give its stations."""

import numpy as np

from nopa_ros.core.frame import SlamPath
from nopa_ros.core.pose import JUMP_M, MAX_DRIFT, separations_m
from nopa_ros.slam.explain import Correction, Past, Revision, Trial
from nopa_ros.slam.path import poses_on
from nopa_ros.slam.stations import Course

NOTICED_M = 0.01  #: A smaller correction waits until more has gathered.
_STRAIGHT_AFTER = 3  # Stations within which a correction may be the next part of the one before.
_LEFT_OVER = 1 / 3  # A jump takes back the one before if the two leave less than this share of it.
_KEPT_JUMPS = 4  # This many can be taken back, one after the other.
_NOISE_KEYFRAMES = 16  # A jump that may be a localiser's noise is forgotten after this many.
_REVIEWS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)  # Keyframes after a jump at which it is judged again.


class Track:
    def __init__(self, number: int, world_T_odom: np.ndarray, stamp_ns: int) -> None:
        self.number, self.stamp_ns = number, stamp_ns  #: and the stamp of its newest frame
        self.world_T_odom = world_T_odom  #: the correction that the stations' poses account for
        self.outdated: np.ndarray | None = None  #: what TF still says, while a path is ahead of it
        self.path: SlamPath | None = None
        self._last: Correction | None = None  # With all its parts, if it was eased in.
        self._jumps: list[Correction] = []  # The last few that were not routine and still stand, oldest first.
        self._jumps_before_last: list[Correction] = []
        self._corrected = self._jumped_ns = 0  # The keyframe of the last correction, and the stamp of the last jump.
        self._drifted_at_m: tuple[float, ...] = ()
        self._reviews: list[int] = []  # The keyframes at which the last jump is still to be judged.

    def is_due(self, keyframe: int) -> bool:
        return bool(self._jumps and self._reviews) and keyframe >= self._reviews[0]

    def review(self, course: Course) -> Revision | None:
        """Judge the last jump again, with the views that have come since."""
        del self._reviews[0]
        standing = Revision(course.poses)
        verdict = Trial(Past(course, self._jumps[-1])).verdict(standing)
        if verdict is standing:
            return None
        return Revision(verdict.poses, verdict.cause and f"on second sight, {verdict.cause}")

    def correct(self, new: np.ndarray, course: Course) -> Revision:
        """Take a new world_T_odom."""
        keyframe = int(course.keyframes[-1])
        step = Correction(
            old=self.world_T_odom,
            new=new,
            keyframe=keyframe,
            odom_T_camera=course.odometry[-1],
            keyframes=course.keyframes[:-1],
            before=course.poses[:-1],
            travel_m=float(course.travel_m[-1]),
            since=self._corrected,
            drifted_at_m=self._drifted_at_m,
        )
        last, self.world_T_odom, self._corrected = self._last, new, keyframe
        if last and last.is_routine and last._replace(new=new).size_m < NOTICED_M:  # It was a small spike.
            self._last, self._corrected, self._drifted_at_m = None, last.since, last.drifted_at_m
            return Revision(last.undone(course))
        if last and _goes_on(last, step, course):
            self._last = last.extended(step, course)
        else:
            kept = [jump for jump in self._jumps if keyframe - jump.keyframe <= _NOISE_KEYFRAMES or not jump.is_noise]
            self._last, self._jumps, self._jumps_before_last = step, kept, kept[-_KEPT_JUMPS:]
        if self._last.is_routine:
            self._drifted_at_m = self._last.drifted_after(is_drift=True)
            return Revision(Past(course, step).routine().poses)
        self._jumped_ns, self._reviews = int(course.stamps_ns[-1]), [keyframe + age for age in _REVIEWS]
        return self._judge(self._last, self._jumps_before_last, course)

    def _judge(self, jump: Correction, earlier: list[Correction], course: Course) -> Revision:
        trial, cause = Trial(Past(course, jump)), f"the pose was corrected by {jump.size_m:.2f} m"
        rest = earlier[-1].extended(jump, course) if earlier else jump
        # Two jumps also cancel when the robot is carried there and back.
        if rest.size_m < _LEFT_OVER * jump.size_m and not trial.shows_a_break():
            past = Past(course, rest)
            restored = past.routine() if rest.is_noise else Trial(past).verdict()
            self._jumps = earlier[:-1] if rest.is_routine else [*earlier[:-1], rest]
            self._corrected, self._drifted_at_m = rest.since, rest.drifted_at_m
            return Revision(restored.poses, "" if jump.is_noise else f"{cause}, which takes back the one before")
        verdict = trial.verdict()
        self._jumps, self._drifted_at_m = [*earlier, jump], jump.drifted_after(verdict.is_drift)
        return Revision(verdict.poses, verdict.cause and f"{cause}, taken as {verdict.cause}")

    def take_path(self, path: SlamPath, given: np.ndarray | None, course: Course) -> Revision | None:
        """`given` is the frame's world_T_odom. None if the path does not reach into this track."""
        stamps_ns, odometry = course.stamps_ns, course.odometry
        now_ns, past = int(stamps_ns[-1]), path.stamps_ns < stamps_ns[-1]
        if not past.any() or path.stamps_ns[past][-1] < stamps_ns[0]:
            return None
        end = min(int(past.sum()), len(past) - 1)
        known = self.world_T_odom if self.outdated is None else self.outdated
        new, self.outdated = np.eye(4) if given is None else given, None
        if given is not None and path.stamps_ns[end] >= self._jumped_ns:
            # The path and TF travel apart, so the path may bring a closure first.
            by_path = path.world_T_camera[end] @ np.linalg.inv(path.odom_T_camera[end])
            tf_is_quiet = separations_m(given @ odometry[-1], known @ odometry[-1]) < JUMP_M
            if separations_m(by_path @ odometry[-1], given @ odometry[-1]) > JUMP_M and tf_is_quiet:
                new, self.outdated = by_path, given
        whole = SlamPath(
            np.r_[path.stamps_ns[past], now_ns],
            np.concatenate([path.world_T_camera[past], [new @ odometry[-1]]]),
            np.concatenate([path.odom_T_camera[past], [odometry[-1]]]),
        )
        first = int(np.argmax(stamps_ns >= path.stamps_ns[0]))
        revised = poses_on(whole, stamps_ns[first:], odometry[first:])
        if first:  # What the path does not reach back to is bent to meet it.
            revised = np.concatenate([course.bent(course.poses[: first + 1], 0, revised[0]), revised[1:]])
        self.world_T_odom, self._corrected, self._last, self._jumps = new, int(course.keyframes[-1]), None, []
        size_m = separations_m(revised[:-1], course.poses[:-1]).max(initial=0)
        return Revision(revised, f"the path moved past poses by up to {size_m:.2f} m" if size_m > JUMP_M else "")


def _goes_on(last: Correction, step: Correction, course: Course) -> bool:
    """Whether `step` follows straight after the `last` correction, and adds more to it than drift could."""
    if last.keyframe < course.keyframes[-_STRAIGHT_AFTER:][0]:
        return False
    so_far, way_m = last._replace(odom_T_camera=step.odom_T_camera), course.travel_m[course.keyframes >= last.keyframe]
    return bool(so_far._replace(new=step.new).size_m - so_far.size_m > MAX_DRIFT * np.ptp(way_m))
