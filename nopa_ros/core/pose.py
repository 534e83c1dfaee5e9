"""Rigid transforms as 4x4 matrices. `a_T_b` takes points from frame b to frame a.

SciPy is imported late, since that takes longer than a whole `nopa query`.
"""

import math
from collections.abc import Sequence

import numpy as np

from nopa_ros.core.errors import FrameError

BODY_T_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], dtype=float)
LEVER_M = 2.0  #: A turn counts as the distance by which it moves an object this far away.
MAX_DRIFT = 0.15  #: Odometry errs by no more than this share of the way.
JUMP_M = 0.2  #: A correction that moves objects by more than this at once is a loop closure or a relocalisation.


def rigid(rotation: np.ndarray, translation: Sequence[float] | np.ndarray = (0, 0, 0)) -> np.ndarray:
    """From a 3x3 rotation."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def pose_matrix(translation: Sequence[float] | np.ndarray, quaternion_xyzw: Sequence[float] | np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    if not (np.isfinite(translation).all() and 0.5 < np.linalg.norm(quaternion_xyzw) < 2):
        raise FrameError("bad_pose", f"not a pose: position {translation}, quaternion {quaternion_xyzw}")
    return rigid(Rotation.from_quat(quaternion_xyzw).as_matrix(), translation)


def pose_parts(pose: np.ndarray) -> tuple[list[float], list[float]]:
    """The translation and the quaternion (x, y, z, w), as Python floats."""
    from scipy.spatial.transform import Rotation

    return pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def check_pose(pose: np.ndarray, count: int | None = None) -> None:
    """With a `count`, of that many poses in one array."""
    if pose.shape != ((4, 4) if count is None else (count, 4, 4)) or not np.abs(pose).max() < 1e9:
        raise FrameError("bad_pose", "the pose is not a finite 4x4 matrix")
    rotation = pose[..., :3, :3]
    if np.abs(rotation @ rotation.swapaxes(-1, -2) - np.eye(3)).max() > 0.02 or np.linalg.det(rotation).min() < 0:
        raise FrameError("bad_pose", "the pose's upper left 3x3 block is not a rotation")


def level_frame(up_axis: str) -> np.ndarray:
    """world_R_level: the rotation whose z axis is `up_axis` (such as `z` or `-y`) of the world. `auto` starts as z."""
    up_axis = "z" if up_axis == "auto" else up_axis
    axes = np.roll(np.eye(3), "zxy".index(up_axis[-1]), axis=0)
    return axes * (1, -1, -1) if up_axis.startswith("-") else axes


def motion_between(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The shift in metres and the turn in radians from one pose to another."""
    ours, theirs = a.ravel().tolist(), b.ravel().tolist()
    shift_m = math.dist(ours[3::4], theirs[3::4])
    del ours[3::4], theirs[3::4]
    return shift_m, 2 * math.asin(min(math.dist(ours, theirs) / math.sqrt(8), 1.0))


def separations_m(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How far apart two (..., 4, 4) poses put an object in view, at most."""
    squares = np.square(a - b)[..., :3, :]
    shift_m, chord = np.sqrt(squares[..., 3].sum(-1)), np.sqrt(squares[..., :3].sum((-2, -1)) / 2)
    return np.asarray(shift_m + LEVER_M * chord)


def blended(start: np.ndarray, end: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The (N, 4, 4) poses that lie `shares` of the way from `start` to `end`."""
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_matrix(start[:, :3, :3].transpose(0, 2, 1) @ end[:, :3, :3]).as_rotvec()
    poses = start + shares[:, None, None] * (end - start)
    poses[:, :3, :3] = start[:, :3, :3] @ Rotation.from_rotvec(shares[:, None] * turns).as_matrix()
    return np.asarray(poses)
