"""One keyframe's depth and camera, in the form that the compiled loops read.

A place in the image is the x/z and y/z of its ray, so that nothing depends on the resolution.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame
from nopa_ros.fusion.compiled import inlined, per_point
from nopa_ros.fusion.keyframes import Novelty

Point = tuple[float, float, float]
Rectangle = tuple[float, float, float, float]  #: left, top, right and bottom, as places
_NEAREST_M = 0.01  # A point that is nearer, or behind the camera, is projected as if it were this far ahead.


class Shot(NamedTuple):
    depth_m: np.ndarray  #: (h, w) float32
    right: Point  #: the camera's axes, in the map's frame
    down: Point
    forward: Point
    origin: Point
    fx: float  #: of the depth image, in pixels
    fy: float
    cx: float  #: measured from the image's edge, not from the centre of its first pixel
    cy: float
    bounds: Rectangle  #: of the colour image
    min_depth_m: float
    max_depth_m: float
    stamp_ns: int
    keyframe: int  #: its number
    viewpoint: int  #: the number of the keyframe at which the camera came to this place
    weight: float  #: how many keyframes it stands for
    phase: float  #: from 0 to 1; it follows from the seed and the keyframe, and starts the paper's resampling
    floor_z: float = -math.inf  #: where it is known


@lru_cache(maxsize=16)
def _bounds(camera: Camera) -> Rectangle:
    """The middles of the image's sides, as places."""
    pinhole = Camera(1, 1, 1.0, 1.0, -0.5, -0.5)  # Its pixels are places.
    left, top, right, bottom = camera.boxes_in(pinhole, np.array([[0.0, 0.0, camera.width, camera.height]]))[0].tolist()
    return left, top, right, bottom


def plain_depth(depth_m: np.ndarray) -> np.ndarray:
    """Numba would compile every loop again for another type or layout, or for an array that may not be written."""
    return depth_m if depth_m.dtype == np.float32 and depth_m.flags.carray else np.array(depth_m, np.float32, order="C")


def make_shot(frame: Frame, map_T_camera: np.ndarray, novelty: Novelty, config: Config) -> Shot:
    lens = frame.depth_camera
    right, down, forward, origin = map(tuple, map_T_camera[:3].T.tolist())
    # Multiples of two unrelated irrational numbers never repeat, and need no generator whose state must be saved.
    phase = (novelty.keyframe * math.sqrt(2) + config.seed * math.sqrt(3)) % 1
    return Shot(
        plain_depth(frame.depth_m),
        right,
        down,
        forward,
        origin,
        float(lens.fx),
        float(lens.fy),
        float(lens.cx) + 0.5,
        float(lens.cy) + 0.5,
        _bounds(frame.camera),
        config.fusion.min_depth_m,
        config.fusion.max_depth_m,
        int(frame.stamp_ns),
        *novelty,
        phase,
    )


@per_point
def put_point(points: np.ndarray, place: int, point: Point) -> None:
    """Numba takes seconds longer to compile the assignment of a whole row."""
    points[place, 0], points[place, 1], points[place, 2] = point


@per_point
def dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@per_point
def _pixel(shot: Shot, u: float, v: float) -> tuple[int, int]:
    """The row and the column of the depth image at a place, or -1 and -1."""
    column, row = u * shot.fx + shot.cx, v * shot.fy + shot.cy
    if 0 <= column < shot.depth_m.shape[1] and 0 <= row < shot.depth_m.shape[0]:
        return int(row), int(column)
    return -1, -1


@per_point
def _usable(shot: Shot, row: int, reading: float) -> float:
    return float(reading) if row >= 0 and shot.min_depth_m < reading < shot.max_depth_m else 0.0


@per_point
def depth_at(shot: Shot, u: float, v: float) -> float:
    """The reading at a place, or 0 if there is none."""
    row, column = _pixel(shot, u, v)
    return _usable(shot, row, shot.depth_m[row, column])


@inlined
def depths_at(shot: Shot, places: np.ndarray) -> np.ndarray:
    """The same for (N, 2 or more) places. Most reads wait for memory, and in a loop of their own they wait together."""
    pixels, depths = np.empty((len(places), 2), np.int64), np.empty(len(places))
    for index in range(len(places)):
        pixels[index, 0], pixels[index, 1] = _pixel(shot, places[index, 0], places[index, 1])
    for index in range(len(places)):
        depths[index] = shot.depth_m[pixels[index, 0], pixels[index, 1]]
    for index in range(len(places)):
        depths[index] = _usable(shot, pixels[index, 0], depths[index])
    return depths


@per_point
def to_map_axes(shot: Shot, x: float, y: float, z: float) -> Point:
    return (
        shot.right[0] * x + shot.down[0] * y + shot.forward[0] * z,
        shot.right[1] * x + shot.down[1] * y + shot.forward[1] * z,
        shot.right[2] * x + shot.down[2] * y + shot.forward[2] * z,
    )


@per_point
def unproject(shot: Shot, u: float, v: float, depth: float) -> Point:
    """The point in the map that a place shows at this depth (eq. 6)."""
    x, y, z = to_map_axes(shot, u * depth, v * depth, depth)
    return shot.origin[0] + x, shot.origin[1] + y, shot.origin[2] + z


@per_point
def to_camera(shot: Shot, x: float, y: float, z: float) -> Point:
    offset = (x - shot.origin[0], y - shot.origin[1], z - shot.origin[2])
    return dot(shot.right, offset), dot(shot.down, offset), dot(shot.forward, offset)


@per_point
def project(shot: Shot, x: float, y: float, z: float) -> Point:
    """The place and the depth of a point in the map."""
    across, below, depth = to_camera(shot, x, y, z)
    scale = 1 / max(depth, _NEAREST_M)
    return across * scale, below * scale, depth


@per_point
def area(box: np.ndarray) -> float:
    return float(max(box[2] - box[0], 0) * max(box[3] - box[1], 0))


@per_point
def shared_area(a: np.ndarray, b: np.ndarray) -> float:
    return float(max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0))


@per_point
def iou(a: np.ndarray, b: np.ndarray) -> float:
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared) if shared else 0.0
