"""A pose between two recorded ones, and the error for a time that lies outside them all."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from nopa_ros.core.errors import FrameError
from nopa_ros.core.pose import pose_matrix

Pose = tuple[float, ...]  #: x, y, z, qx, qy, qz, qw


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


def interpolate(start: Pose, end: Pose, share: float) -> np.ndarray:
    ends = np.array([matrix(start), matrix(end)])
    rotation = Slerp([0, 1], Rotation.from_matrix(ends[:, :3, :3]))(share)
    return pose_matrix((1 - share) * ends[0, :3, 3] + share * ends[1, :3, 3], rotation.as_quat())
