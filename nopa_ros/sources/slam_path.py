"""A SLAM system's nav_msgs/Path messages, as corrected poses of the camera. Used live and on bags."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.config import CameraConfig
from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import REWIND_NS, SlamPath
from nopa_ros.core.pose import blended, separations_m
from nopa_ros.core.tally import Tally
from nopa_ros.sources.conventions import optical_pose
from nopa_ros.sources.path_stamps import UNKNOWN, Stamped, with_stamps
from nopa_ros.sources.tf.tree import TransformTree

PATH = "nav_msgs/msg/Path"
_REVISED_M = 0.03  # A pose that is this far from where it was said to be has been corrected.
_MIN_REVISED = 3  # New poses that must differ from TF. One or two may just lie at a jump of it.
_SAME_FRAME_M = 0.05
_LOG_PERIOD_NS, _MAX_LOG_GAP_NS, _MAX_LOGGED = 90_000_000, 2 * 10**9, 40_000
_MAX_WAITING = 64  # Messages that wait for a frame that is as new as they are.


class _Message(NamedTuple):
    stamp_ns: int
    frame: str
    path: Stamped


def _nanoseconds(header: Any) -> int:
    return int(header.stamp.sec) * 10**9 + int(header.stamp.nanosec)


def _matrices(poses: Iterable[Any]) -> np.ndarray:
    """NaN for what is not a pose."""
    parts = np.array([(p.x, p.y, p.z, q.x, q.y, q.z, q.w) for p, q in ((i.position, i.orientation) for i in poses)])
    valid = (np.abs(parts).max(1) < 1e9) & (np.abs(np.linalg.norm(parts[:, 3:], axis=1) - 1) < 0.5)
    matrices = np.where(valid[:, None, None], np.eye(4), np.nan)
    if valid.any():
        matrices[valid, :3, :3] = Rotation.from_quat(parts[valid, 3:]).as_matrix()
        matrices[valid, :3, 3] = parts[valid, :3]
    return matrices


class PathFollower:
    """Passes on only paths that revise the past. One that merely lists past poses would undo what TF has corrected."""

    def __init__(self, topic: str, config: CameraConfig, tree: TransformTree, notes: Tally) -> None:
        self._topic, self._config, self._tree, self._notes = topic, config, tree, notes
        self._waiting = deque[_Message](maxlen=_MAX_WAITING)
        self._last: Stamped | None = None
        self._restart()

    def _restart(self) -> None:
        self._latest: SlamPath | None = None
        self._base = ""  # The frame whose poses the path holds, once that is known.
        self._said: dict[int, np.ndarray] = {}  # By stamp: world_T_base, as first given or last passed on.
        self._by_tf: dict[int, np.ndarray] = {}  # By stamp: world_T_root and odom_T_root. The root is the robot's.
        # The same at the frames' stamps, since a live TF tree forgets.
        self._log_stamps, self._log = list[int](), list[np.ndarray]()

    def receive(self, message: Any) -> None:
        if not message.poses:
            return
        stamps_ns = np.array([_nanoseconds(item.header) for item in message.poses])
        poses = _matrices(item.pose for item in message.poses)
        if not (valid := np.isfinite(poses).all((1, 2))).all():
            self._notes.add("bad_path", f"{self._topic} holds poses that are not finite, or have no orientation")
        if valid.any():
            self._last = with_stamps(Stamped(stamps_ns[valid], poses[valid]), _nanoseconds(message.header), self._last)
            frame = str(message.header.frame_id or message.poses[0].header.frame_id).lstrip("/")
            self._waiting.append(_Message(int(self._last.stamps_ns.max()), frame, self._last))

    def at(self, world: str, camera: str, stamp_ns: int, final: bool = False) -> SlamPath | None:
        """The latest path for a frame that TF has just placed. The `final` frame of a recording takes all that came."""
        if self._log_stamps and stamp_ns < self._log_stamps[-1] - REWIND_NS:
            self._restart()
        if not self._log_stamps or stamp_ns >= self._log_stamps[-1] + _LOG_PERIOD_NS:
            if len(self._log) >= _MAX_LOGGED:
                self._log_stamps, self._log = self._log_stamps[::2], self._log[::2]
            self._log.append(self._look_up(world, camera, stamp_ns))
            self._log_stamps.append(stamp_ns)
        if len(self._waiting) == _MAX_WAITING and self._waiting[-1].stamp_ns > stamp_ns + 60 * REWIND_NS:
            self._notes.add("bad_path", f"{self._topic} is far ahead of the images; are both on one clock?")
        message = None
        while self._waiting and (final or self._waiting[0].stamp_ns <= stamp_ns):
            message = self._waiting.popleft()
        if message:
            try:
                self._latest = self._revision(message, world, camera, stamp_ns) or self._latest
            except FrameError as error:
                self._notes.add("bad_path", f"{self._topic} is not used: {error}")
        return self._latest

    def _look_up(self, world: str, camera: str, stamp_ns: int) -> np.ndarray:
        world_T_camera = self._tree.lookup(world, camera, stamp_ns)
        split = self._tree.split(world, camera, stamp_ns)
        world_T_root = world_T_camera @ np.linalg.inv(self._tree.lookup(split.robot[0], camera, stamp_ns))
        return np.array([world_T_root, np.linalg.inv(split.target_T_odom) @ world_T_root])

    def _from_tf(self, world: str, camera: str, stamp_ns: int) -> np.ndarray | None:
        if stamp_ns not in self._by_tf:
            try:
                self._by_tf[stamp_ns] = self._look_up(world, camera, stamp_ns)
            except FrameError:
                after = max(bisect_left(self._log_stamps, stamp_ns), 1)
                if after >= len(self._log) or stamp_ns < self._log_stamps[0]:
                    return None
                start_ns, end_ns = self._log_stamps[after - 1 : after + 1]
                if end_ns - start_ns > _MAX_LOG_GAP_NS:
                    return None
                shares = np.full(2, (stamp_ns - start_ns) / (end_ns - start_ns))
                self._by_tf[stamp_ns] = blended(self._log[after - 1], self._log[after], shares)
        return self._by_tf[stamp_ns]

    def _revision(self, message: _Message, world: str, camera: str, now_ns: int) -> SlamPath | None:
        robot, world_T_base = self._tree.split(world, camera, now_ns).robot, message.path.poses
        if message.frame not in ("", world):
            world_T_base = self._tree.fixed(world, message.frame) @ world_T_base
        stamps_ns, places = np.unique(message.path.stamps_ns, return_index=True)
        found = {
            stamp_ns: (place, by_tf)
            for stamp_ns, place in zip(stamps_ns.tolist(), places, strict=True)
            if stamp_ns != UNKNOWN and (by_tf := self._from_tf(world, camera, stamp_ns)) is not None
        }
        self._by_tf = {stamp_ns: by_tf for stamp_ns, (_, by_tf) in found.items()}
        if not found:
            if len(world_T_base) > 1:
                raise FrameError("bad_path", "none of its poses has a stamp at which TF places the robot")
            return None
        world_T_base = world_T_base[[place for place, _ in found.values()]]
        world_T_root, odom_T_root = np.array(list(self._by_tf.values())).swapaxes(0, 1)
        root_T_base = self._find_base(robot, now_ns, world_T_base[[0, -1]], world_T_root[[0, -1]])

        said = np.array([self._said.get(*item) for item in zip(found, world_T_root @ root_T_base, strict=True)])
        revised, known = separations_m(said, world_T_base) > _REVISED_M, np.array([key in self._said for key in found])
        is_news = (revised & known).any() or revised.sum() >= _MIN_REVISED
        self._said = dict(zip(found, np.where((known & ~is_news)[:, None, None], said, world_T_base), strict=True))
        if not is_news:
            return None
        root_T_camera = self._tree.lookup(robot[0], camera, now_ns)
        poses = np.array([world_T_base @ np.linalg.inv(root_T_base), odom_T_root]) @ root_T_camera
        corrected, by_odometry = (np.array([optical_pose(pose, self._config) for pose in side]) for side in poses)
        return SlamPath(np.array(list(found)), corrected, by_odometry)

    def _find_base(
        self, frames: list[str], now_ns: int, world_T_base: np.ndarray, world_T_root: np.ndarray
    ) -> np.ndarray:
        """root_T_base. A path does not name its frame, so that is the one of the robot's that matches its ends."""
        offsets = {}
        for frame in frames:
            with suppress(FrameError):
                offsets[frame] = self._tree.lookup(frames[0], frame, now_ns)
        if self._base not in offsets:
            misses_m = {frame: separations_m(world_T_root @ offsets[frame], world_T_base).min() for frame in offsets}
            best = min(misses_m, key=lambda frame: misses_m[frame])
            if misses_m[best] > _SAME_FRAME_M:
                return offsets[frames[0]]
            self._base = best
        return offsets[self._base]
