"""Ways to spoil a walk, and ways to make it harder without spoiling it."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.pose import BODY_T_OPTICAL

OPENGL = np.diag([1.0, -1, -1, 1])


def rigid(rotation_vector=(0, 0, 0), translation=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(rotation_vector).as_matrix(), translation
    return pose


def poses(change):
    return lambda frames: [replace(frame, world_T_camera=change(frame.world_T_camera)) for frame in frames]


def depth(change):
    return lambda frames: [replace(frame, depth_m=change(frame.depth_m).astype(np.float32)) for frame in frames]


def translations(factor):
    return poses(lambda pose: np.c_[pose[:, :3], pose[:, 3] * (factor, factor, factor, 1)])


def lenses(focal, centre):
    def change(lens):
        return replace(lens, fx=lens.fx * focal, fy=lens.fy * focal, cx=lens.cx * centre, cy=lens.cy * centre)

    return lambda frames: [replace(f, camera=change(f.camera), depth_camera=change(f.depth_camera)) for f in frames]


def jitter(metres, degrees):
    def apply(frames):
        rng = np.random.default_rng(1)
        return poses(lambda pose: pose @ rigid(rng.normal(0, np.radians(degrees), 3), rng.normal(0, metres, 3)))(frames)

    return apply


def world_moves(motion):
    return lambda frames: [replace(f, world_T_camera=motion(i) @ f.world_T_camera) for i, f in enumerate(frames)]


def w_first(pose):
    quaternion = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)
    return rigid(Rotation.from_quat(quaternion).as_rotvec(), pose[:3, 3])


#: Each must be accepted.
HARDSHIPS = {
    "none": list,
    "2 cm and 1 degree of jitter": jitter(0.02, 1),
    "5 cm and 2 degrees of jitter": jitter(0.05, 2),
    "every 10th frame": lambda frames: frames[::10],
    "every 10th frame, with jitter": lambda frames: jitter(0.02, 1)(frames[3::10]),
    "a jump every 15 frames": world_moves(lambda i: rigid((0, 0, 0.2 * (i // 15)), (0.5 * (i // 15), 0, 0))),
    "drift": world_moves(lambda i: rigid((0, 0, 0.003 * i), (0.005 * i, 0, 0))),
    "odometry 10% long": translations(1.1),
    "focal length 5% long": lenses(1.05, 1),
    "blank depth at first": lambda frames: depth(np.zeros_like)(frames[:5]) + frames[5:],
    "a world with y down": poses(lambda pose: BODY_T_OPTICAL.T @ pose),
    "a world far away": poses(lambda pose: rigid(translation=(5e5, 4e6, 300)) @ pose),
}
#: Each must be refused with these words.
FAULTS = {
    "intrinsics of half the size": (lenses(0.5, 0.5), "principal point"),
    "intrinsics of twice the size": (lenses(2, 2), "principal point"),
    "half the focal length": (lenses(0.5, 1), "focal length should be about 2 times"),
    "1.5 times the focal length": (lenses(1.5, 1), "focal length should be about 0.67 times"),
    "depth x5": (depth(lambda d: d * 5), r"5 times too large.*Probably the depth.*\(0.0002 if"),
    "depth x10": (depth(lambda d: d * 10), "10 times too large.*Probably the depth"),
    "depth /4": (depth(lambda d: d / 4), "4 times too small.*Probably the depth"),
    "depth x1000": (depth(lambda d: d * 1000), "1000 times too large.*Probably the depth"),
    "depth /1000": (depth(lambda d: d / 1000), "1000 times too small.*Probably the depth"),
    "inverse depth": (depth(lambda d: (d > 0) / np.maximum(d, 0.01)), "disparity"),
    "poses that never change": (poses(lambda _: np.eye(4)), "the view keeps changing"),
    "empty depth": (depth(np.zeros_like), "depth image is empty"),
    "depth of NaN": (depth(lambda d: d * np.nan), "depth image is empty"),
    "OpenGL axes": (poses(lambda pose: pose @ OPENGL), "set camera.frame_convention=opengl$"),
    "body axes": (poses(lambda pose: pose @ BODY_T_OPTICAL.T), "set camera.frame_convention=body$"),
    "inverted poses": (poses(np.linalg.inv), "set camera.invert_poses=true$"),
    "OpenGL view matrices": (
        poses(lambda pose: np.linalg.inv(pose @ OPENGL)),
        "set camera.invert_poses=true and camera.frame_convention=opengl$",
    ),
    "poses in millimetres": (translations(1000), "Probably the poses'[^.]*camera.pose_scale=0.001\\."),
    "poses in centimetres": (translations(100), "Probably the poses'[^.]*camera.pose_scale=0.01\\."),
    "quaternions with w first": (poses(w_first), "quaternions"),
    "OpenGL axes, with jitter": (lambda frames: jitter(0.02, 1)(poses(lambda p: p @ OPENGL)(frames)), "=opengl$"),
    "OpenGL axes in millimetres": (lambda frames: translations(1000)(poses(lambda p: p @ OPENGL)(frames)), "no single"),
    "poses ten frames ahead": (
        lambda frames: [replace(a, world_T_camera=b.world_T_camera) for a, b in zip(frames, frames[10:], strict=False)],
        "10 frame.s. earlier",
    ),
}
