"""Finds where along a loop the drift arose, by aligning the stations' depth while the loop's two ends stay."""

import numpy as np
from scipy.linalg import block_diag

from nopa_ros.slam.agreement import Surfaces, neighbours, revisits
from nopa_ros.slam.spread import drift_covariances, motions
from nopa_ros.slam.stations import Course

_PIECE_M, _MAX_PIECES = 1.5, 24  # The loop bends at the joints of pieces that are at least this long.
_PROBES = 128  # The most stations that are aligned with their neighbours.
_BLURS = (3.0, 3.0, 2.0, 1.0, 1.0, 1.0)  # One for each round.
_FIRST_BLURS = (6.0, 4.0)  # One view that is aligned by itself may start from farther off.
_DAMPING = 5.0  # Keeps that view from sliding along a wall, in the units of `Surfaces.misfit`.
_SCALE_ERROR = 0.03  # Odometry may also take every step for too long, or too short, by about this share.
_PAIR_WEIGHT = 20.0  # The errors of a pair's points are not independent: together they count as this many points.


def refined(course: Course, surfaces: Surfaces, own_poses: np.ndarray, first: int, last: int) -> np.ndarray:
    """New poses of the track's stations in the world, in which those between `first` and `last` have moved."""
    stations, stretch = course.stations, course.own[first : last + 1]
    travel_m = stations["travel_m"][stretch] - stations["travel_m"][stretch[0]]
    if (pieces := min(int(travel_m[-1] / _PIECE_M), _MAX_PIECES)) < 2:
        return own_poses
    poses = course.in_map(own_poses)
    joints_m = np.linspace(0, travel_m[-1], pieces + 1)
    shares = np.zeros((len(poses), pieces - 1))  # of each inner joint's twist, that each station takes
    shares[stretch] = np.maximum(1 - np.abs(travel_m[:, None] - joints_m[1:-1]) / joints_m[1], 0)

    # Each piece resists bending as much as odometry is to be trusted over its length.
    middles = poses[stretch[travel_m.searchsorted(joints_m[1:] - joints_m[1] / 2)], :3, 3]
    joints = poses[stretch[travel_m.searchsorted(joints_m).clip(max=len(stretch) - 1)], :3, 3]
    by_scale = _SCALE_ERROR * np.c_[np.zeros((pieces, 3)), np.diff(joints, axis=0)].ravel()
    covariance = block_diag(*drift_covariances(middles, np.diff(joints_m))) + np.outer(by_scale, by_scale)
    bend_of_pieces = np.kron(np.diff(np.eye(pieces + 1)[:, 1:-1], axis=0), np.eye(6))
    stiffness = bend_of_pieces.T @ np.linalg.solve(covariance, bend_of_pieces)
    probes = course.own[first:]
    probes = probes[:: -(-len(probes) // _PROBES)]
    near, bends = neighbours(stations, probes), np.zeros(len(stiffness))
    for blur in _BLURS:
        pairs = np.concatenate([near, revisits(stations, probes, poses)])
        pairs[::2] = pairs[::2, ::-1]  # Sampling favours one of the two views, so each takes its turn.
        curvature, slope = surfaces.misfit(pairs, poses, blur)
        gains = shares[pairs[:, 0]] - shares[pairs[:, 1]]
        step = -np.linalg.solve(
            stiffness + _PAIR_WEIGHT * _normal_matrix(gains, curvature),
            stiffness @ bends + _PAIR_WEIGHT * (gains.T @ slope).ravel(),
        )
        bends += step
        poses[stretch] = motions(shares[stretch] @ step.reshape(-1, 6), poses[stretch, :3, 3]) @ poses[stretch]
    return np.asarray(np.linalg.inv(course.map_T_world) @ poses[course.own])


def aligned(surfaces: Surfaces, poses: np.ndarray) -> np.ndarray:
    """The poses of all the stations, with the last moved so that its surfaces meet those of the others."""
    poses, others = poses.copy(), np.arange(len(poses) - 1)
    poses[:, :3, 3] -= (centre := poses[-1, :3, 3].copy())
    pairs = np.c_[np.full(len(others), len(others)), others]
    for blur in (*_FIRST_BLURS, *_BLURS):
        curvatures, slopes = surfaces.misfit(np.r_[pairs, pairs[:, ::-1]], poses, blur)
        slope = slopes[others].sum(0) - slopes[len(others) :].sum(0)
        twist = -np.linalg.solve(curvatures.sum(0) + _DAMPING * np.eye(6), slope)
        poses[-1] = motions(twist[None], poses[-1:, :3, 3])[0] @ poses[-1]
    poses[:, :3, 3] += centre
    return poses


def _normal_matrix(gains: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(6 J, 6 J), for P measurements with (P, 6, 6) weights, each the sum of J twists times its (P, J) gains."""
    count, joints = gains.shape
    products = (gains[:, :, None] * gains[:, None]).reshape(count, joints**2)
    blocks = np.tensordot(products, weights, (0, 0)).reshape(joints, joints, 6, 6)
    return np.asarray(blocks.transpose(0, 2, 1, 3).reshape(6 * joints, 6 * joints))
