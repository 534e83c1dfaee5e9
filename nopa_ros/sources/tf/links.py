"""The history of one link of a TF tree, and the times at which it gives a pose that can be trusted."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.pose import JUMP_M, LEVER_M, blended, pose_matrix
from nopa_ros.sources.tf.conflicts import DISAGREEMENT_M, PublisherConflict, last_change_of_parent, last_flip

Pose = tuple[float, ...]  #: x, y, z, qx, qy, qz, qw

# A silence is bridged if it lasts a few of the link's usual periods, within these bounds.
_BRIDGED_PERIODS, _MIN_BRIDGED_S, _MAX_BRIDGED_S = 5, 0.5, 1.5
_USUAL_SAMPLES = 20  # The usual period is the median over this many samples on each side.
_STALE_CORRECTION_S = 10.0
_STILL_M = 0.03
_LEAP_M, _LEAP_M_S = 1.0, 8.0  # No camera moves the objects in its view by this much, plus this much a second.
_MAX_STRIDE_M = 0.1  # A longer step counts as this much travel, so that a jump does not make a link the odometry.
_TOGETHER_NS = 300_000_000  # Latched messages of several publishers arrive within this time of each other.
_EXAMINE_PERIOD_NS = 190_000_000  # A search for a conflict goes through all poses, which takes milliseconds.
_COLUMNS = 8  # x, y, z, qx, qy, qz, qw, and the number of the parent


class Role(Enum):
    CORRECTION = auto()  #: above the odometry, as map -> odom is; its value holds until the next one
    ODOMETRY = auto()  #: carries the camera through the world; while it is silent, the camera may be anywhere
    JOINT = auto()  #: below the odometry, as a pan-tilt head is


class OutOfRange(FrameError):
    """An image is older than the first pose of `link`, or newer than its last."""

    def __init__(self, link: str, stamp_ns: int, first_ns: int, last_ns: int, child: str) -> None:
        self.link, self.child, self.ahead_s = link, child, (stamp_ns - last_ns) / 1e9
        off_s = self.ahead_s if self.ahead_s > 0 else (first_ns - stamp_ns) / 1e9
        if self.ahead_s > 0:
            side, advice = "after the last", "; was odometry lost, or are they not on one clock (use_sim_time)?"
        else:
            side, advice = "before the first", "; are both on one clock (use_sim_time)?"
        super().__init__(
            "no_transform", f"an image is stamped {off_s:.3f} s {side} pose of {link}{advice if off_s > 1 else ''}"
        )


def matrix(pose: Pose) -> np.ndarray:
    return pose_matrix(pose[:3], pose[3:])


def _interpolate(start: Pose, end: Pose, share: float) -> np.ndarray:
    return np.asarray(blended(matrix(start)[None], matrix(end)[None], np.array([share]))[0])


def separation_m(a: Pose, b: Pose) -> float:
    """How far apart two poses put an object in view, at most."""
    cosine = abs(sum(p * q for p, q in zip(a[3:], b[3:], strict=True))) / (math.hypot(*a[3:]) * math.hypot(*b[3:]))
    return math.dist(a[:3], b[:3]) + 2 * LEVER_M * math.acos(min(cosine, 1))


class _Conflict(NamedTuple):
    stamp_ns: int
    link: str
    evidence: str


class MovingLink:
    """What /tf has said about one child frame, in order of time."""

    def __init__(self, child: str) -> None:
        self._child, self._parents = child, list[str]()
        self.stamps, self._rows = array("q"), array("d")
        self.travel_m, self.has_changed = 0.0, False
        self._on_a_timer = False  # It has repeated a value, which a publisher that sends only changes does not.
        self._unexamined = False
        self._examined_ns = -math.inf  # The newest stamp at the last search for a conflict.
        self._conflict: _Conflict | None = None

    def _pose(self, index: int) -> Pose:
        return tuple(self._rows[index * _COLUMNS : (index + 1) * _COLUMNS - 1])

    def _parent(self, index: int) -> str:
        return self._parents[int(self._rows[(index + 1) * _COLUMNS - 1])]

    def _latest_by(self, stamp_ns: int | None) -> int:
        return len(self.stamps) - 1 if stamp_ns is None else max(bisect_right(self.stamps, stamp_ns) - 1, 0)

    def sample(self, stamp_ns: int | None) -> tuple[str, Pose]:
        """The parent and the pose that were last given by then, or else the first."""
        index = self._latest_by(stamp_ns)
        return self._parent(index), self._pose(index)

    def name(self, stamp_ns: int | None = None) -> str:
        return f"TF {self.sample(stamp_ns)[0]} -> {self._child}"

    def add(self, parent: str, stamp_ns: int, pose: Pose) -> None:
        index = bisect_right(self.stamps, stamp_ns)
        if index:
            before, elapsed_s = self._pose(index - 1), (stamp_ns - self.stamps[index - 1]) / 1e9
            same = before == pose and self._parent(index - 1) == parent
            if same and not elapsed_s:
                return
            self._on_a_timer, self.has_changed = self._on_a_timer or same, self.has_changed or not same
            self._unexamined |= self._parent(index - 1) != parent or separation_m(before, pose) > DISAGREEMENT_M
            if elapsed_s <= _MAX_BRIDGED_S:
                self.travel_m += min(math.dist(before[:3], pose[:3]), _MAX_STRIDE_M)
        if parent not in self._parents:
            self._parents.append(parent)
        self.stamps.insert(index, stamp_ns)
        self._rows[index * _COLUMNS : index * _COLUMNS] = array("d", (*pose, self._parents.index(parent)))

    def forget_before(self, stamp_ns: int) -> None:
        count = self._latest_by(stamp_ns)
        del self.stamps[:count], self._rows[: count * _COLUMNS]

    def conflict(self, since_ns: int) -> PublisherConflict | None:
        """If two publishers have contended for the link since then."""
        if self._unexamined and self.stamps[-1] >= self._examined_ns + _EXAMINE_PERIOD_NS:
            self._unexamined, self._examined_ns = False, self.stamps[-1]
            self._conflict = self._find_conflict() or self._conflict
        found = self._conflict
        return PublisherConflict(found.link, found.evidence) if found and found.stamp_ns >= since_ns else None

    def _find_conflict(self) -> _Conflict | None:
        stamps, rows = np.array(self.stamps), np.array(self._rows).reshape(-1, _COLUMNS)
        if len(stamps) < 2:
            return None
        if len(self._parents) > 1 and (stamp_ns := last_change_of_parent(stamps, rows[:, -1])) is not None:
            evidence = f"its parent alternates between {' and '.join(map(repr, self._parents))}"
            return _Conflict(stamp_ns, f"the TF frame {self._child!r}", evidence)
        if flip := last_flip(stamps, rows[:, :-1]):
            evidence = f"it keeps jumping between two values that put objects {flip[1]:.2f} m apart"
            return _Conflict(flip[0], self.name(), evidence)
        return None

    def _usual_period_s(self, index: int) -> float:
        """Leaves out the interval that follows `index`, which is the one in question. With no other, it is infinite."""
        sides = self.stamps[max(index - _USUAL_SAMPLES, 0) : index + 1], self.stamps[index + 1 : index + _USUAL_SAMPLES]
        periods = sorted((b - a) / 1e9 for side in sides for a, b in pairwise(side) if b > a)
        return periods[len(periods) // 2] if periods else math.inf

    def at(self, stamp_ns: int, role: Role) -> np.ndarray:
        stamps, after = self.stamps, bisect_left(self.stamps, stamp_ns)
        if after < len(stamps) and stamps[after] == stamp_ns:
            return matrix(self._pose(after))
        if after == 0 or (after == len(stamps) and role is not Role.CORRECTION):
            raise OutOfRange(self.name(stamp_ns), stamp_ns, stamps[0], stamps[-1], self._child)
        before, start = after - 1, self._pose(after - 1)
        period_s, age_s = self._usual_period_s(before), (stamp_ns - stamps[before]) / 1e9
        gap_s = (stamps[after] - stamps[before]) / 1e9 if after < len(stamps) else math.inf
        bridged = gap_s <= min(max(_BRIDGED_PERIODS * period_s, _MIN_BRIDGED_S), _MAX_BRIDGED_S)
        if after < len(stamps) and self._parent(before) != self._parent(after):
            raise FrameError("no_transform", f"the TF frame {self._child!r} changes its parent around an image")
        if bridged and role is Role.CORRECTION and separation_m(start, self._pose(after)) > JUMP_M:
            return matrix(start)  # The robot never was anywhere between the two sides of a loop closure.
        is_a_stream = bridged and role is Role.ODOMETRY and period_s < math.inf
        if is_a_stream and separation_m(start, self._pose(after)) > _LEAP_M + _LEAP_M_S * gap_s:
            raise FrameError("no_transform", f"{self.name(stamp_ns)} jumps around an image, as when odometry restarts")
        if bridged:
            return _interpolate(start, self._pose(after), age_s / gap_s)
        if role is Role.CORRECTION:
            if self._on_a_timer and age_s > max(_STALE_CORRECTION_S, _BRIDGED_PERIODS * period_s):
                raise FrameError(
                    "no_transform",
                    f"localisation was lost: {self.name(stamp_ns)} has no pose for the {age_s:.1f} s before an image",
                )
            return matrix(start)
        # Visual odometry recovers when the camera returns to where it was lost, so equal ends prove nothing there.
        may_rest = role is Role.JOINT or gap_s <= 2 * period_s
        if may_rest and separation_m(start, self._pose(after)) < _STILL_M:
            return _interpolate(start, self._pose(after), age_s / gap_s)
        what = "odometry" if role is Role.ODOMETRY else "a joint's state"
        raise FrameError(
            "no_transform",
            f"{what} was lost: {self.name(stamp_ns)} has no pose for {gap_s:.1f} s; those frames are dropped",
        )


class Trajectory(MovingLink):
    """The poses of a file, by stamp. As in TF, there are none across a time in which tracking was lost."""

    def __init__(self, name: str, poses: Iterable[tuple[int, Pose]]) -> None:
        super().__init__("camera")
        self._name = name
        for stamp_ns, pose in poses:
            self.add("world", stamp_ns, pose)
        if not self.stamps:
            raise NopaError(f"{name} has no valid pose")

    def name(self, stamp_ns: int | None = None) -> str:
        return self._name

    def pose_at(self, stamp_ns: int) -> np.ndarray:
        return self.at(stamp_ns, Role.ODOMETRY)


class _Value(NamedTuple):
    since_ns: int
    parent: str
    pose: Pose
    matrix: np.ndarray
    rival: tuple[str, Pose] | None


class StaticLink:
    """What /tf_static has said about one child frame. Its stamps mean nothing, so a value holds from its arrival."""

    def __init__(self, child: str) -> None:
        self._child, self._values = child, list[_Value]()

    def add(self, parent: str, arrived_ns: int, pose: Pose) -> None:
        values, rival = self._values, None
        if values:
            last = values[-1]
            together = arrived_ns - last.since_ns < _TOGETHER_NS
            if (last.parent, last.pose) == (parent, pose) and (together or not last.rival):
                return
            # One publisher may change its value, but it latches only one, and it does not go back and forth.
            came_back = any((value.parent, value.pose) == (parent, pose) for value in values[-3:-1])
            if together and (len(values) == 1 or came_back) and _disagree((last.parent, last.pose), (parent, pose)):
                rival = last.parent, last.pose
        values.append(_Value(arrived_ns, parent, pose, matrix(pose), rival))

    def forget_before(self, stamp_ns: int) -> None:
        del self._values[: self._latest_by(stamp_ns)]

    def restart(self) -> None:
        """Keep only the last value, for a time that begins again."""
        self._values = [self._values[-1]._replace(since_ns=-_TOGETHER_NS)]

    def _latest_by(self, stamp_ns: int | None) -> int:
        if stamp_ns is None:
            return len(self._values) - 1
        return max(bisect_right(self._values, stamp_ns, key=lambda value: value.since_ns) - 1, 0)

    def sample(self, stamp_ns: int | None) -> tuple[str, Pose]:
        value = self._values[self._latest_by(stamp_ns)]
        return value.parent, value.pose

    def at(self, stamp_ns: int) -> np.ndarray:
        return self._values[self._latest_by(stamp_ns)].matrix

    def conflict(self, since_ns: int, moving: MovingLink | None) -> PublisherConflict | None:
        """If two publishers on /tf_static disagree since then, or one of them and the same link on /tf."""
        for value in self._values[self._latest_by(since_ns) :]:
            if value.rival:
                return self._dispute("/tf_static has two values", (value.parent, value.pose), value.rival)
        if moving and _disagree(self.sample(None), moving.sample(None)):
            return self._dispute("/tf_static and /tf both have it, with values", self.sample(None), moving.sample(None))
        return None

    def _dispute(self, lead: str, a: tuple[str, Pose], b: tuple[str, Pose]) -> PublisherConflict:
        if a[0] != b[0]:
            return PublisherConflict(
                f"the TF frame {self._child!r}", f"{lead} that name {a[0]!r} and {b[0]!r} as its parent"
            )
        evidence = f"{lead} that put objects {separation_m(a[1], b[1]):.2f} m apart"
        return PublisherConflict(f"TF {a[0]} -> {self._child}", evidence)


def _disagree(a: tuple[str, Pose], b: tuple[str, Pose]) -> bool:
    return a[0] != b[0] or separation_m(a[1], b[1]) > DISAGREEMENT_M
