"""A TF tree. It serves bags and the live node, so that both obey one rule."""

import math
from typing import NamedTuple

import numpy as np

from nopa_ros.core.errors import FrameError
from nopa_ros.sources.tf.links import MovingLink, Pose, Role, StaticLink

_CONFLICT_MEMORY_NS = 10 * 10**9  # A live conflict is over when it has not shown for this long.
_ODOM_NAME_M = 1.0  # A parent called odom (REP 105) counts as this much travel, which decides while the robot stands.
_EVER = -(2**63)


def is_odom(frame: str) -> bool:
    return "odom" in frame.rpartition("/")[2].lower()


class Unconnected(FrameError):
    def __init__(self, target: str, source: str, known: list[str]) -> None:
        message = (
            f"TF does not connect {source!r} to {target!r} (it has: {', '.join(known[:30]) or 'nothing'}); set "
            "world_frame or camera.frame, or check that /tf_static is recorded and played: a start offset skips it"
        )
        super().__init__("no_transform", message)


class Split(NamedTuple):
    """The way from a target frame down to a source frame, cut at the odometry."""

    odom: str  #: the odometry's own frame; empty if no moving transform corrects it
    target_T_odom: np.ndarray  #: the identity in that case
    robot: list[str]  #: the frames below the odometry, from the top down to the source


class TransformTree:
    """Unlike tf2, it does not interpolate across lost odometry, and it notices two publishers of one transform."""

    def __init__(self, history_s: float | None = None) -> None:
        """A live tree forgets what is older than `history_s`. A recording's keeps all, so one conflict spoils it."""
        self._history_ns = None if history_s is None else round(history_s * 1e9)
        self._static: dict[str, StaticLink] = {}
        self._moving: dict[str, MovingLink] = {}
        # Static transforms are timed by their arrival, on a clock that starts with the first moving transform.
        self._first_ns: dict[str, int] = {}
        self._origin_ns: int | None = None
        self._elapsed_ns = 0
        self._overruled = ""  # The frame that a pose topic places, whatever TF says of it.

    def overrule(self, parent: str, child: str, stamp_ns: int, pose: Pose) -> None:
        """Add a transform that takes the place of TF's own for that child."""
        self.forget(child)
        self._overruled = ""
        self.add(parent, child, stamp_ns, pose)
        self._overruled = child

    def add(self, parent: str, child: str, stamp_ns: int | None, pose: Pose) -> None:
        """A `stamp_ns` of None makes the transform static. Like tf2, this ignores one that is not a pose."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if parent == child or not math.isfinite(sum(pose)) or not 0.25 < sum(q * q for q in pose[3:]) < 4:
            return
        if child == self._overruled:
            if stamp_ns is not None or parent == self._parent(child):
                return
            # The frame turns out to be a part of something larger, which is what the poses are of.
            self._moving.pop(self._overruled, None)
            self._overruled = ""
        if stamp_ns is None:
            static = self._static.setdefault(child, StaticLink(child))
            static.add(parent, self._elapsed_ns + 1, pose)
            if self._history_ns:
                static.forget_before(self._elapsed_ns - self._history_ns)
            return
        if child not in self._moving:
            self._moving[child], self._first_ns[child] = MovingLink(child), stamp_ns
        link = self._moving[child]
        link.add(parent, stamp_ns, pose)
        if stamp_ns - self._first_ns[child] >= self._elapsed_ns:
            self._origin_ns, self._elapsed_ns = self._first_ns[child], stamp_ns - self._first_ns[child]
        if self._history_ns and link.stamps[0] < stamp_ns - 2 * self._history_ns:
            link.forget_before(stamp_ns - self._history_ns)

    def forget(self, child: str) -> None:
        """What TF has said of this frame's place so far was wrong."""
        if child != self._overruled:
            self._moving.pop(child, None)
            self._static.pop(child, None)

    def restart(self) -> None:
        """Time has jumped back: forget all but the static transforms."""
        self._moving.clear()
        self._origin_ns, self._elapsed_ns = None, 0
        for link in self._static.values():
            link.restart()

    def newest_ns(self, frame: str) -> int | None:
        return self._moving[frame].stamps[-1] if self.moves(frame) else None

    def moves(self, frame: str) -> bool:
        return frame in self._moving

    def ever_changes(self, frame: str) -> bool:
        """Whether any link above the frame has had more than one value."""
        return any(self._moving[name].has_changed for name in self.ancestors(frame) if self.moves(name))

    def _elapsed_at(self, stamp_ns: int) -> int:
        return 0 if self._origin_ns is None else stamp_ns - self._origin_ns

    def _parent(self, frame: str, stamp_ns: int | None = None) -> str | None:
        if self.moves(frame):
            return self._moving[frame].sample(stamp_ns)[0]
        if frame in self._static:
            return self._static[frame].sample(None if stamp_ns is None else self._elapsed_at(stamp_ns))[0]
        return None

    def parents(self) -> dict[str, str]:
        return {child: parent for child in (*self._static, *self._moving) if (parent := self._parent(child))}

    @property
    def frames(self) -> list[str]:
        parents = self.parents()
        return sorted({*parents, *parents.values()})

    def ancestors(self, frame: str, stamp_ns: int | None = None) -> list[str]:
        """From `frame` itself up to its root; at that time, or else as last heard."""
        chain = [frame]
        while (parent := self._parent(chain[-1], stamp_ns)) is not None and parent not in chain:
            chain.append(parent)
        return chain

    def lookup(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        """target_T_source. Raises FrameError if there is none at that time, and PublisherConflict."""
        up, down = self.ancestors(source, stamp_ns), self.ancestors(target, stamp_ns)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            self._check_publishers(up + down, stamp_ns)  # A rival parent may be what leads away from the target.
            raise Unconnected(target, source, self.frames)
        up, down = up[: up.index(common)], down[: down.index(common)]
        self._check_publishers(up + down, stamp_ns)
        pose = self._chained(up, stamp_ns)
        if down:
            pose = np.linalg.inv(self._chained(down, stamp_ns)) @ pose
        # With a fixed camera there is no moving transform, and only the images say that time passes.
        self._origin_ns = stamp_ns if self._origin_ns is None else self._origin_ns
        self._elapsed_ns = max(self._elapsed_ns, self._elapsed_at(stamp_ns))
        return pose

    def split(self, target: str, source: str, stamp_ns: int) -> Split:
        """For a `lookup` that has succeeded."""
        up, down = self.ancestors(source, stamp_ns), self.ancestors(target, stamp_ns)
        common = next(frame for frame in up if frame in down)
        chain = up[: up.index(common)]
        roles = self._roles([frame for frame in chain if self.moves(frame)])
        cut = next((chain.index(frame) + 1 for frame in roles if roles[frame] is Role.ODOMETRY), 1)
        corrections = list(roles.values()).count(Role.CORRECTION)
        # Under several moving transforms, a link that is not called odometry is more likely a joint of an arm.
        if not corrections or (corrections > 1 and not is_odom(up[cut])):
            return Split("", np.eye(4), up[:cut][::-1])
        common_T_target = self._chained(down[: down.index(common)], stamp_ns)
        target_T_odom = np.linalg.inv(common_T_target) @ self._chained(chain[cut:], stamp_ns, roles)
        return Split(up[cut], target_T_odom, up[:cut][::-1])

    def fixed(self, target: str, source: str) -> np.ndarray:
        """target_T_source, for frames that only static transforms connect. Raises FrameError for others."""
        if any(map(self.moves, set(self.ancestors(target)) ^ set(self.ancestors(source)))):
            raise FrameError("no_transform", f"its frame {source!r} is not fixed in the world frame {target!r}")
        return self.lookup(target, source, (self._origin_ns or 0) + self._elapsed_ns)

    def _check_publishers(self, frames: list[str], stamp_ns: int) -> None:
        since_ns = stamp_ns - _CONFLICT_MEMORY_NS if self._history_ns else _EVER
        for frame in frames:
            moving, static = self._moving.get(frame), self._static.get(frame)
            if moving and (conflict := moving.conflict(since_ns)):
                raise conflict
            if static and (conflict := static.conflict(self._elapsed_at(since_ns), moving)):
                raise conflict

    def _chained(self, chain: list[str], stamp_ns: int, roles: dict[str, Role] | None = None) -> np.ndarray:
        """From the first frame of `chain` to the parent of its last."""
        pose, roles = np.eye(4), roles or self._roles([frame for frame in chain if self.moves(frame)])
        for frame in chain:
            if frame in roles:
                pose = self._moving[frame].at(stamp_ns, roles[frame]) @ pose
            else:
                pose = self._static[frame].at(self._elapsed_at(stamp_ns)) @ pose
        return pose

    def _roles(self, frames: list[str]) -> dict[str, Role]:
        """`frames` are the moving ones, from the camera up. The odometry is the one that has travelled farthest."""

        def travel_m(frame: str) -> float:
            link = self._moving[frame]
            return link.travel_m + _ODOM_NAME_M * is_odom(link.sample(None)[0])

        if not frames:
            return {}
        odometry = frames.index(max(reversed(frames), key=travel_m))
        roles = [Role.JOINT] * odometry + [Role.ODOMETRY] + [Role.CORRECTION] * (len(frames) - odometry - 1)
        return dict(zip(frames, roles, strict=True))
