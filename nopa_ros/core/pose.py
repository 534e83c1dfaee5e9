"""Rigid transforms as 4x4 matrices. `a_T_b` takes points from frame b to frame a."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.errors import FrameError

BODY_T_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], dtype=float)


def pose_matrix(translation: Sequence[float] | np.ndarray, quaternion_xyzw: Sequence[float] | np.ndarray) -> np.ndarray:
    if not (np.isfinite(translation).all() and 0.5 < np.linalg.norm(quaternion_xyzw) < 2):
        raise FrameError("bad_pose", f"not a pose: position {translation}, quaternion {quaternion_xyzw}")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion_xyzw).as_matrix(), translation
    return pose


def pose_parts(pose: np.ndarray) -> tuple[list[float], list[float]]:
    """The translation and the quaternion (x, y, z, w), as Python floats."""
    return pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def check_pose(pose: np.ndarray) -> None:
    if pose.shape != (4, 4) or not np.abs(pose).max() < 1e9:
        raise FrameError("bad_pose", "the pose is not a finite 4x4 matrix")
    rotation = pose[:3, :3]
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.02 or np.linalg.det(rotation) < 0:
        raise FrameError("bad_pose", "the pose's upper left 3x3 block is not a rotation")


def level_frame(up_axis: str) -> np.ndarray:
    """world_R_level: the rotation whose z axis is `up_axis` (such as `z` or `-y`) of the world."""
    axes = np.roll(np.eye(3), "zxy".index(up_axis[-1]), axis=0)
    return axes * (1, -1, -1) if up_axis.startswith("-") else axes
