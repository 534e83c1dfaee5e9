"""Poses as other programs store them, read as ours: camera to world, in metres, with optical axes."""

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.config import CameraConfig, Config
from nopa_ros.core.pose import BODY_T_OPTICAL, level_frame

#: stored_T_optical for each value of `camera.frame_convention`
CAMERA_AXES = {"optical": np.eye(4), "body": BODY_T_OPTICAL, "opengl": np.diag([1.0, -1.0, -1.0, 1.0])}
_STRAIGHT_UP = 0.8  # the cosine of the angle between the line of sight and up


def optical_pose(stored: np.ndarray, config: CameraConfig) -> np.ndarray:
    """world_T_camera from a rigid pose in the convention that `config` describes."""
    pose = (np.linalg.inv(stored) if config.invert_poses else stored) @ CAMERA_AXES[config.frame_convention]
    pose[:3, 3] *= config.pose_scale
    if config.mount_turn_deg:
        pose[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec(config.mount_turn_deg, degrees=True).as_matrix()
    return np.asarray(pose)


def time_taken_ns(stamp_ns: int, config: CameraConfig) -> int:
    """When an image with this stamp was taken, on the poses' clock."""
    return stamp_ns - round(config.delay_s * 1e9)


def looks_up(frame_name: str, world_T_camera: np.ndarray, config: Config) -> str:
    """A complaint if a TF frame may have x forward, since a level one then seems to look straight up; else empty."""
    if "optical" in frame_name or "frame_convention" in config.camera.model_fields_set:
        return ""
    if world_T_camera[:3, 2] @ level_frame(config.up_axis)[:, 2] < _STRAIGHT_UP:
        return ""
    return (
        f"the camera frame {frame_name!r} looks straight up; if its x axis points forward, set "
        "camera.frame_convention=body, or camera.frame to the optical frame. If it is an optical frame, set "
        "camera.frame_convention=optical, and up_axis if the world's z is not up"
    )
