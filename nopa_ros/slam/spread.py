"""Spreads an error back along a stretch of poses, so that the first stays and the last reaches its target.

All poses are in the map's frame, whose z axis points up. A twist is a turn about its origin, and then a shift.
"""

import numpy as np
from scipy.spatial.transform import Rotation

#: The errors that odometry gathers over one metre: tilts and heading in radians, then shifts in metres.
DRIFT = np.array([0.002, 0.002, 0.015, 0.03, 0.03, 0.015])
_ROUNDS = 3
_LEAST_STEP_M = 1e-3  # A robot that stands still takes its share too.


def motions(twists: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """(N, 4, 4) turns about `pivots`, with the shifts that the (N, 6) `twists` give there."""
    result = np.tile(np.eye(4), (len(twists), 1, 1))
    result[:, :3, :3] = turns = Rotation.from_rotvec(twists[:, :3]).as_matrix()
    result[:, :3, 3] = twists[:, 3:] + np.cross(twists[:, :3], pivots) + pivots - np.einsum("nij,nj->ni", turns, pivots)
    return result


def drift_covariances(positions: np.ndarray, lengths_m: np.ndarray) -> np.ndarray:
    """(N, 6, 6) of the twists by which odometry errs over steps of these lengths, taken at these positions."""
    carried = np.tile(np.eye(6), (len(positions), 1, 1))
    carried[:, 3:, :3] = np.cross(np.eye(3), positions[:, None])
    return np.asarray(lengths_m[:, None, None] * (carried * DRIFT**2) @ carried.transpose(0, 2, 1))


def as_drift(poses: np.ndarray, travel_m: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The least change to the odometry's steps, as a pose graph would find it. A wrong turn swings all that follows."""
    poses = poses.copy()
    for _ in range(_ROUNDS):
        positions = poses[:, :3, 3].copy()
        turn = Rotation.from_matrix(target[:3, :3] @ poses[-1, :3, :3].T).as_rotvec()
        error = np.r_[turn, target[:3, 3] - positions[-1] - np.cross(turn, positions[-1])]
        covariances = drift_covariances(positions[:-1], np.maximum(np.diff(travel_m), _LEAST_STEP_M))
        twists = np.cumsum(covariances @ np.linalg.solve(covariances.sum(0), error), 0)
        # Each step is turned as a whole, so that a large turn keeps its length.
        turns = Rotation.from_rotvec(twists[:, :3]).as_matrix()
        own = np.diff(twists, axis=0, prepend=0)
        shifts = own[:, 3:] + np.cross(own[:, :3], positions[:-1])
        steps = np.einsum("nij,nj->ni", turns, np.diff(positions, axis=0)) + shifts
        poses[1:, :3, :3], poses[1:, :3, 3] = turns @ poses[1:, :3, :3], positions[0] + np.cumsum(steps, 0)
    poses[-1] = target
    return poses
