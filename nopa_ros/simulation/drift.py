"""A walk as a robot would report it: odometry that drifts, and a SLAM system that corrects it now and then."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.frame import Frame, SlamPath
from nopa_ros.core.pose import rigid


def planar(x_m: float = 0.0, y_m: float = 0.0, degrees: float = 0.0) -> np.ndarray:
    """A turn about z, and then a shift."""
    return rigid(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), (x_m, y_m, 0))


@dataclass(frozen=True)
class Odometry:
    """The errors of odometry in a world with z up."""

    scale: float = 0.0  #: the share by which each step is too long
    degrees: float = 0.0  #: the error of heading that gathers evenly over the whole way
    wander_degrees: float = 0.0  #: and the random one, for each square root of a metre
    climb_m: float = 0.0  #: the error of height over the whole way
    unnoticed: Collection[int] = ()  #: frames before which the robot was carried, so that it measured no motion
    start: np.ndarray = field(default_factory=planar)  #: odom_T_world at the first frame
    seed: int = 0

    def along(self, world_T_camera: np.ndarray) -> np.ndarray:
        """odom_T_camera for (N, 4, 4) true poses."""
        rng, positions = np.random.default_rng(self.seed), world_T_camera[:, :3, 3]
        lengths_m = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        poses = [self.start @ world_T_camera[0]]
        for index, length_m in enumerate(lengths_m, 1):
            before, now, share = world_T_camera[index - 1], world_T_camera[index], length_m / lengths_m.sum()
            step, degrees = now[:3, 3] - before[:3, 3], share * self.degrees
            degrees += self.wander_degrees * np.sqrt(length_m) * rng.standard_normal()
            if index in self.unnoticed:
                turn = Rotation.from_matrix(now[:3, :3] @ before[:3, :3].T).as_euler("ZYX", degrees=True)
                step, degrees = step * (0, 0, 1), -turn[0]
            odom_R_world = poses[-1][:3, :3] @ before[:3, :3].T
            position = poses[-1][:3, 3] + odom_R_world @ step * (1 + self.scale) + (0, 0, share * self.climb_m)
            poses.append(rigid(planar(degrees=degrees)[:3, :3] @ odom_R_world @ now[:3, :3], position))
        return np.array(poses)


def with_slam(
    frames: Sequence[Frame],
    odometry: Odometry,
    corrections: Collection[int],
    noise: tuple[float, float] = (0.0, 0.0),
    path_every: int = 0,
) -> list[Frame]:
    """True `frames` as reported. At each index in `corrections`, the pose is put right to within `noise`.

    `noise` is in metres and degrees. With `path_every`, a correction also brings that share of the true poses so far.
    """
    true, stamps_ns = np.array([frame.world_T_camera for frame in frames]), np.array([f.stamp_ns for f in frames])
    odom_T_camera, rng = odometry.along(true), np.random.default_rng(odometry.seed + 1)
    world_T_odom, path, reported = np.eye(4), None, []
    for index, frame in enumerate(frames):
        if index in corrections:
            error, pose = planar(*rng.standard_normal(3) * (noise[0], *noise)), true[index].copy()
            pose[:3, :3], pose[:3, 3] = error[:3, :3] @ pose[:3, :3], pose[:3, 3] + error[:3, 3]
            world_T_odom = pose @ np.linalg.inv(odom_T_camera[index])
            if path_every:
                nodes = np.unique(np.r_[0:index:path_every, index])
                path = SlamPath(stamps_ns[nodes], true[nodes], odom_T_camera[nodes])
        pose = world_T_odom @ odom_T_camera[index]
        reported.append(replace(frame, world_T_camera=pose, world_T_odom=world_T_odom, path=path))
    return reported
