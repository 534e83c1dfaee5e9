"""Recorded poses, interpolated with SciPy, and a TF tree made of them."""

from array import array
from collections import defaultdict
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from nopa_ros.core.errors import FrameError
from nopa_ros.core.pose import pose_matrix

_TF_GAP_S = 10.0  # what a tf2 buffer holds


class Trajectory:
    def __init__(self, name: str, stamps_ns: np.ndarray, poses: np.ndarray, max_gap_s: float) -> None:
        """`poses` is (N, 7): x, y, z, qx, qy, qz, qw."""
        self._name, self._max_gap_ns = name, max_gap_s * 1e9
        self._stamps, first = np.unique(stamps_ns, return_index=True)
        self._poses = poses[first]

    def at(self, stamp_ns: int) -> np.ndarray:
        stamps = self._stamps
        after = int(np.searchsorted(stamps, stamp_ns))
        if after < len(stamps) and stamps[after] == stamp_ns:
            return pose_matrix(self._poses[after, :3], self._poses[after, 3:])
        if after in (0, len(stamps)):
            skew = (stamp_ns - int(stamps[min(after, len(stamps) - 1)])) / 1e9
            raise FrameError(
                "no_transform",
                f"an image is stamped {abs(skew):.3f} s {'after the last' if after else 'before the first'} pose of "
                f"{self._name}" + ("; are both on one clock (use_sim_time)?" if abs(skew) > 1 else ""),
            )
        gap = int(stamps[after] - stamps[after - 1])
        if gap > self._max_gap_ns:
            raise FrameError("no_transform", f"{self._name} has no pose for {gap / 1e9:.1f} s around an image")
        ends = np.array([pose_matrix(pose[:3], pose[3:]) for pose in self._poses[after - 1 : after + 1]])
        share = (stamp_ns - int(stamps[after - 1])) / gap
        rotation = Slerp([0, 1], Rotation.from_matrix(ends[:, :3, :3]))(share)
        return pose_matrix((1 - share) * ends[0, :3, 3] + share * ends[1, :3, 3], rotation.as_quat())


def unconnected_message(target: str, source: str, known: list[str]) -> str:
    return (
        f"TF does not connect {source!r} to {target!r} (it has: {', '.join(known[:30]) or 'nothing'}); set world_frame "
        "or camera.frame, or check that /tf_static is recorded and played: a start offset skips it"
    )


class TransformTree:
    """All of a recording's TF. Add every transform before the first look-up."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: dict[str, np.ndarray] = {}
        self._samples: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("q"), array("d")))
        self._trajectory = cache(self._build_trajectory)

    def add(self, parent: str, child: str, stamp_ns: int | None, pose: tuple[float, ...]) -> None:
        """A `stamp_ns` of None makes the transform static. Like tf2, this ignores one that is not a pose."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if parent == child or not np.isfinite(sum(pose)) or not 0.25 < sum(q * q for q in pose[3:]) < 4:
            return
        self._parents[child] = parent
        if stamp_ns is None:
            self._static[child] = pose_matrix(pose[:3], pose[3:])
        else:
            self._samples[child][0].append(stamp_ns)
            self._samples[child][1].extend(pose)

    def _build_trajectory(self, child: str) -> Trajectory:
        stamps, poses = self._samples[child]
        name = f"TF {self._parents[child]} -> {child}"
        return Trajectory(name, np.array(stamps), np.array(poses).reshape(-1, 7), _TF_GAP_S)

    def ancestors(self, frame: str) -> list[str]:
        """From `frame` itself up to its root."""
        chain = [frame]
        while (parent := self._parents.get(chain[-1])) is not None and parent not in chain:
            chain.append(parent)
        return chain

    @property
    def frames(self) -> list[str]:
        return sorted({*self._parents, *self._parents.values()})

    def moves(self, frame: str) -> bool:
        return frame in self._samples

    def lookup(self, target: str, source: str, stamp_ns: int) -> np.ndarray:
        up, down = self.ancestors(source), self.ancestors(target)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            raise FrameError("no_transform", unconnected_message(target, source, self.frames))

        def common_T(chain: list[str]) -> np.ndarray:
            pose = np.eye(4)
            for frame in chain[: chain.index(common)]:
                pose = (self._trajectory(frame).at(stamp_ns) if self.moves(frame) else self._static[frame]) @ pose
            return pose

        return common_T(up) if common == target else np.linalg.inv(common_T(down)) @ common_T(up)
