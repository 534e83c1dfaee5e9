"""Upright boxes round particles.

While a box is fitted it is held as its six faces: for each of its own axes, how far it reaches from the origin
forwards, and how far backwards. So two opposite faces add up to a side's length.
"""

import math

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.labelling import choose_label
from nopa_ros.fusion.shot import Point, put_point
from nopa_ros.map.objects import Objects

TOP, BOTTOM = 4, 5  #: faces
_ANGLES = 18  # Tried over a quarter turn.
_YAWS = np.arange(4 * _ANGLES) * math.pi / 2 / _ANGLES  # The directions of the four upright faces, at all those angles.
_COSINES, _SINES = np.cos(_YAWS).astype(np.float32), np.sin(_YAWS).astype(np.float32)
_YAW_PROBES = 64  # Particles that decide the angle.
_TRIM = 0.02  # The share of the particles that may lie beyond each face.
_MIN_HALF_M = 0.005  # A flat thing stays visible.
_ON_FLOOR_M = 0.06  # A box whose bottom is this near the floor stands on it.


@inlined
def to_box_axes(yaw: float, x: float, y: float, z: float) -> Point:
    cos, sin = math.cos(np.float64(yaw)), math.sin(np.float64(yaw))
    return cos * x + sin * y, cos * y - sin * x, np.float64(z)


@inlined
def distance_outside(row: np.record, x: float, y: float, z: float) -> float:
    """How far a point lies beyond the nearest face of an object's box; negative inside it."""
    along, across, up = to_box_axes(row.yaw, x - row.centre[0], y - row.centre[1], z - row.centre[2])
    return float(max(abs(along) - row.half_size[0], abs(across) - row.half_size[1], abs(up) - row.half_size[2]))


@inlined
def reach_along(face: int, yaw: float, x: float, y: float, z: float) -> float:
    """How far a point lies in the direction of a face."""
    along, across, up = to_box_axes(yaw, x, y, z)
    return (along if face < 2 else across if face < TOP else up) * (-1 if face % 2 else 1)


@inlined
def is_outside(point: np.ndarray, faces: np.ndarray, yaw: float, face: int) -> bool:
    return bool(reach_along(face, yaw, point[0], point[1], point[2]) > faces[face])


@inlined
def trusted_points(particles: np.ndarray) -> np.ndarray:
    """(k, 3) coordinates of the trusted particles, or of all if none is."""
    points, count = np.empty((len(particles), 3), np.float32), 0
    for anyhow in (False, True):
        for particle in particles:
            if particle.trusted or anyhow:
                put_point(points, count, (particle.x, particle.y, particle.z))
                count += 1
        if count:
            break
    return points[:count]


@inlined
def _tightest_yaw(points: np.ndarray) -> float:
    """Of the box with the shortest perimeter.

    Unlike the area, the perimeter has a clear minimum even for the two sides of a thing that was seen from a corner.
    """
    stride = max(1, len(points) // _YAW_PROBES)
    ranks = 1 + int(_TRIM * len(points) / stride)
    farthest, reaches = np.full((ranks, len(_YAWS)), -math.inf, np.float32), np.empty(len(_YAWS), np.float32)
    for place in range(0, len(points), stride):
        x, y = points[place, 0], points[place, 1]
        for turn in range(len(_YAWS)):
            reaches[turn] = _COSINES[turn] * x + _SINES[turn] * y
        for rank in range(ranks):  # Each rank keeps the greater reach, and hands the lesser one down.
            for turn in range(len(_YAWS)):
                held, offered = farthest[rank, turn], reaches[turn]
                farthest[rank, turn], reaches[turn] = max(held, offered), min(held, offered)
    shortest_m, best = math.inf, 0
    for angle in range(_ANGLES):
        perimeter_m = 0.0
        for face in range(4):
            perimeter_m += farthest[ranks - 1, angle + face * _ANGLES]
        if perimeter_m < shortest_m:
            shortest_m, best = perimeter_m, angle
    return float(_YAWS[best])


@inlined
def box_round(particles: np.ndarray) -> tuple[np.ndarray, float]:
    """The faces and the yaw of the tightest box, which leaves out the farthest few particles at each face."""
    points = trusted_points(particles)
    yaw, faces, farthest = _tightest_yaw(points), np.empty(6), np.empty(1 + int(_TRIM * len(points)))
    for face in range(6):
        farthest[:] = -math.inf
        for place in range(len(points)):
            reach, rank = (
                reach_along(face, yaw, points[place, 0], points[place, 1], points[place, 2]),
                len(farthest) - 1,
            )
            if reach > farthest[rank]:
                while rank and reach > farthest[rank - 1]:
                    farthest[rank], rank = farthest[rank - 1], rank - 1
                farthest[rank] = reach
        faces[face] = farthest[-1]
    return faces, yaw


@inlined
def set_box(objects: Objects, index: int, faces: np.ndarray, yaw: float, labels: np.ndarray, floor_z: float) -> None:
    row = objects.rows[index]
    middle = (faces[0] - faces[1]) / 2, (faces[2] - faces[3]) / 2, (faces[TOP] - faces[BOTTOM]) / 2
    row.centre[0], row.centre[1], row.centre[2] = to_box_axes(-yaw, *middle)
    for axis in range(3):
        row.half_size[axis] = max((faces[2 * axis] + faces[2 * axis + 1]) / 2, _MIN_HALF_M)
    row.yaw, row.unfitted = yaw, 0
    choose_label(row, objects.votes[index], labels)
    row.on_floor = -faces[BOTTOM] < floor_z + _ON_FLOOR_M if floor_z > -math.inf else labels[row.label].on_floor


@compiled
def fit_to_particles(objects: Objects, labels: np.ndarray, floor_z: float) -> None:
    """Fit the boxes that are due."""
    for index, row in enumerate(objects.rows):
        if row.unfitted > 0:
            faces, yaw = box_round(objects.particles[index])
            set_box(objects, index, faces, yaw, labels, floor_z)
