"""Which way is up in the world frame, from the surfaces in depth images and from how the cameras move.

Floors, table tops and walls leave a few directions that could be up. Each is scored by how usual the scene and the
camera would then be. Scores are rough log odds, and the world's z axis starts ahead.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import motion_between
from nopa_ros.map.bearings import NORMAL_STEPS, Bearings
from nopa_ros.sources.upright import unturned_pose

_Z = np.array([0.0, 0.0, 1.0])
_COLUMNS, _ROWS = 26, 20  # Of the grid of depth readings from which normals are taken.
_MAX_BEND = 0.25  # A flat patch's middle is off the line between its neighbours by less than this share of a step.
_MIN_NORMALS = 12  # A frame with fewer says nothing.
_STEP_M, _TURN_RAD = 0.3, 0.25  # A frame is examined once the camera has moved or turned this much.
_EAGER_VIEWS = 24  # After this many views without certainty, the steps between views grow.
_JUDGE_EVERY = 4  # Views. A verdict takes as long as fusing two frames.
_SPREAD_RAD = 0.12  # Of the normals of one plane.
_PEAKS, _PEAK_SHARE = 3, 0.04  # Directions that surfaces commonly face, and the least share of each.
_FLOOR_SHARE = 0.08  # This share of surfaces that face up is a floor or a table top.
_LEVEL_RAD = np.radians(2.9)  # An answer this near an axis of the world is that axis.
_FIRST_VIEW_RAD = np.radians(3.5)  # One view may be off by this much more.
_SETTLED_RAD = np.radians(0.7)  # The map is not turned by less.
_SURE_VIEWS, _SURE_LEAD, _SURE_TURN = 12, 3.0, 0.12
_RIVAL_RAD = np.radians(20)  # Answers that are nearer to each other are one answer.

# What speaks for a direction, and against it.
_SQUARE_GAIN = 8.0  # All surfaces are level or vertical.
_FLOOR_GAIN, _CEILING_LOSS = 1.7, 2.0  # Some face up; all face down.
_Z_GAIN, _NEAR_Z_GAIN, _AXIS_GAIN = 2.8, 1.2, 1.0
_SIDEWAYS_LOSS, _ASKEW_LOSS = 1.5, 2.5  # The image's rows do not run down; nor do its columns.
_DOUBLY_ODD_LOSS = 3.5  # A camera that is not upright, in a world whose z is not up either.
_LOOKING_DOWN_LOSS, _LOOKING_UP_LOSS = 1.0, 3.5
_TUMBLING_LOSS, _FULL_TUMBLE = 6.0, 0.25  # Cameras turn about the vertical, so up keeps its place in their images.
_CLIMBING_LOSS, _CLIMB_M = 3.0, (0.25, 0.8)  # And they stay at one height, with a deviation between these.


class Verdict(NamedTuple):
    up: np.ndarray  #: a unit vector in the world frame
    sure: bool


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def _ramp(value: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.asarray(((value - low) / (high - low)).clip(0, 1))


@lru_cache(maxsize=16)
def _grid(camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, the columns and the rays of evenly spaced pixels."""
    step = max(1, round((camera.width * camera.height / (_COLUMNS * _ROWS)) ** 0.5))
    columns, rows = np.meshgrid(np.arange(step // 2, camera.width, step), np.arange(step // 2, camera.height, step))
    return rows, columns, np.dstack([camera.rays(np.dstack([columns, rows])), np.ones(rows.shape)])


def surface_normals(frame: Frame, min_depth_m: float, max_depth_m: float) -> np.ndarray:
    """(N, 3) unit normals of the flat patches in a frame, in the world frame. They point to the camera's side."""
    rows, columns, rays = _grid(frame.depth_camera)
    depth_m = frame.depth_m[rows, columns]
    points = rays * np.where((depth_m > min_depth_m) & (depth_m < max_depth_m), depth_m, np.nan)[..., None]
    middle = points[1:-1, 1:-1]
    flat, spans = np.ones(middle.shape[:2], bool), []
    for before, after in ((points[:-2, 1:-1], points[2:, 1:-1]), (points[1:-1, :-2], points[1:-1, 2:])):
        spans.append(after - before)
        flat &= np.square(before + after - 2 * middle).sum(-1) < _MAX_BEND**2 * np.square(spans[-1]).sum(-1)
    return np.asarray(_unit(np.cross(spans[0][flat], spans[1][flat])) @ frame.world_T_camera[:3, :3].T)


def observe(bearings: Bearings, frame: Frame, min_depth_m: float, max_depth_m: float) -> Bearings | None:
    """The bearings with this frame's evidence added, or None if it has none that is new."""
    pose, last = unturned_pose(frame), bearings.last_poses.get(frame.camera_name)
    if last is not None:
        shift_m, turn_rad = motion_between(last, pose)
        if shift_m / _STEP_M + turn_rad / _TURN_RAD < max(1.0, bearings.views / _EAGER_VIEWS):
            return None
    normals = surface_normals(frame, min_depth_m, max_depth_m)
    return bearings.with_view(frame.camera_name, pose, normals) if len(normals) >= _MIN_NORMALS else None


def is_due(bearings: Bearings) -> bool:
    """Whether to judge again. After the first few, a single view adds little, unless views have become rare."""
    return not _JUDGE_EVERY < bearings.views < _EAGER_VIEWS or bearings.views % _JUDGE_EVERY == 0


def _closeness(sines_squared: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-sines_squared / (2 * _SPREAD_RAD**2)))


def _peaks(normals: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """The commonest axes of the normals."""
    peaks, left = [], shares.copy()
    for _ in range(_PEAKS):
        peak = normals[left.argmax()]
        near = np.abs(normals @ peak) > np.cos(1.5 / NORMAL_STEPS)
        if left[near].sum() >= _PEAK_SHARE:
            peaks.append(peak)
        left[near] = 0
    return peaks


def _squared_up(ups: np.ndarray, normals: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Turn each of (K, 3) directions a little, so that surfaces that are nearly level or vertical become so."""
    outer = (normals[:, :, None] * normals[:, None]).reshape(-1, 9)
    for _ in range(4):
        cosines_squared = np.square(ups @ normals.T)
        pull = shares * (_closeness(1 - cosines_squared) - _closeness(cosines_squared))
        # A direction stays as it is about an axis that the surfaces leave open.
        stay = _PEAK_SHARE / 4 * ups[:, :, None] * ups[:, None]
        turned = np.linalg.eigh((pull @ outer).reshape(-1, 3, 3) + stay)[1][..., -1]
        ups = turned * np.sign((turned * ups).sum(1, keepdims=True))
    return ups


def _camera_scores(ups: np.ndarray, near_z: np.ndarray, bearings: Bearings) -> np.ndarray:
    """How usual the cameras' mounting and motion would be."""
    scores = np.zeros(len(ups))
    for mean_rotation, share in bearings.mean_rotations():
        in_camera = ups @ mean_rotation
        right, down, forward = _unit(in_camera).T
        roll_rad, in_image = np.abs(np.arctan2(right, -down)), _ramp(np.hypot(right, down), 0.1, 0.4)
        askew_rad = np.abs((roll_rad + np.pi / 4) % (np.pi / 2) - np.pi / 4)
        # In a single view, two walls beside a sideways camera look just like a floor and a wall, so z has the benefit.
        in_level_world = np.maximum(_ramp(roll_rad, 2, 2.6), _ramp(np.array(bearings.views), 1, _SURE_VIEWS / 2))
        loss = np.where(near_z, _SIDEWAYS_LOSS * in_level_world, _DOUBLY_ODD_LOSS) * _ramp(roll_rad, 0.2, 0.8)
        loss = in_image * (loss + _ASKEW_LOSS * _ramp(askew_rad, 0.12, 0.45))
        loss += _LOOKING_DOWN_LOSS * _ramp(-forward, 0.75, 0.95) + _LOOKING_UP_LOSS * _ramp(forward, 0.3, 0.8)
        loss += _TUMBLING_LOSS * _ramp(1 - np.linalg.norm(in_camera, axis=1), 0, _FULL_TUMBLE)
        scores -= share * loss
    climb_m = np.sqrt(np.abs(((ups @ bearings.position_covariance()) * ups).sum(1)))
    return np.asarray(scores - _CLIMBING_LOSS * _ramp(climb_m, *_CLIMB_M))


def judge(bearings: Bearings, current: np.ndarray) -> Verdict:
    """The likeliest up direction. It stays `current` unless the evidence names another."""
    normals, shares = bearings.normals()
    peaks = _peaks(normals, shares)
    # The rotations of a camera that turns about one axis average to a matrix that shrinks all other directions.
    turn_axes, stretches, _ = np.linalg.svd(max(bearings.mean_rotations(), key=lambda camera: camera[1])[0])
    has_turned = stretches[0] - stretches[1] > _SURE_TURN
    crossings = [np.cross(a, b) for a, b in combinations(peaks, 2) if abs(a @ b) < 0.9]
    if not (crossings or has_turned):
        return Verdict(current, False)  # One plane may be a floor, a wall or a ramp.
    seeds = _unit(np.array([_Z, *peaks, *crossings, *[turn_axes[:, 0]] * int(has_turned)]))
    ups = _squared_up(seeds, normals, shares)
    ups = np.vstack([_Z, ups, -ups])

    cosines = ups @ normals.T
    level, vertical = _closeness(1 - cosines**2), _closeness(cosines**2)
    facing_up, facing_down = (level * (cosines > 0)) @ shares, (level * (cosines < 0)) @ shares
    nearest_axes = np.eye(3)[np.abs(ups).argmax(1)] * np.sign(ups)
    on_axis = (nearest_axes * ups).sum(1) > np.cos(_LEVEL_RAD + _FIRST_VIEW_RAD / bearings.views**2)
    near_z = ups[:, 2] > np.cos(np.pi / 4)
    scores = _SQUARE_GAIN * (level + vertical) @ shares + _camera_scores(ups, near_z, bearings)
    scores += _FLOOR_GAIN * _ramp(facing_up, 0, _FLOOR_SHARE) - _CEILING_LOSS * facing_down
    scores += np.select([on_axis & near_z, near_z, on_axis], [_Z_GAIN, _NEAR_Z_GAIN, _AXIS_GAIN])
    # The z axis itself loses its lead once many views show that the surfaces square up a little beside it.
    well_seen = bearings.views >= _SURE_VIEWS / 2 and facing_up[1] > _FLOOR_SHARE
    scores[0] -= (_Z_GAIN - _NEAR_Z_GAIN) * (well_seen and not on_axis[1])

    best = scores.argmax()
    up = nearest_axes[best] + 0.0 if on_axis[best] else ups[best]  # Adding zero turns -0.0 into 0.0.
    lead = scores[best] - scores[ups @ up < np.cos(_RIVAL_RAD)].max()
    sure = bearings.views >= _SURE_VIEWS and has_turned and lead > _SURE_LEAD and facing_up[best] > _FLOOR_SHARE / 2
    return Verdict(up if on_axis[best] or up @ current < np.cos(_SETTLED_RAD) else current, bool(sure))
