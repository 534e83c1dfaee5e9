"""Known objects projected into a keyframe: where they fall, and whether its depth shows, hides or sees through them."""

import math

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined, per_point
from nopa_ros.fusion.shot import Shot, depth_at, depths_at, project, put_point, to_camera
from nopa_ros.map.objects import Objects

SIGHT = np.dtype(
    [
        ("outline", "f4", 4),  # the rectangle round the object's box, cut to the image
        ("visible", "f4", 4),  # and round those of its particles that nothing hides
        ("shown", "f4"),  # the share of its particles at which the depth image has a surface
        ("pierced", "f4"),  # at which it has one only farther away
        ("hidden", "f4"),  # and at which it has a nearer one
        ("depth_m", "f4"),  # of its centre
    ],
    align=True,
)
#: What a depth image says about a point.
OUTSIDE, UNKNOWN, HIDDEN, SHOWN, PIERCED = range(5)
_PROBES = 48  # Particles of each object that are projected.
_TOLERANCE_M, _TOLERANCE_PER_M = 0.04, 0.015  # Between a particle's depth and the image's.
_POSE_ERROR_RAD = 0.02  # About a degree.


@compiled
def slots_in_view(rows: np.ndarray, alive: np.ndarray, shot: Shot, scale: float) -> np.ndarray:
    """The objects whose spheres, enlarged by `scale`, touch the space that the camera sees."""
    slots, count = np.empty(len(rows), np.int64), 0
    left, top, right, bottom = shot.bounds
    widening = math.sqrt(1 + max(-left, -top, right, bottom) ** 2)
    for slot, row in enumerate(rows):
        if alive[slot]:
            x, y, depth = to_camera(shot, row.centre[0], row.centre[1], row.centre[2])
            half = row.half_size
            radius = scale * math.sqrt(half[0] ** 2 + half[1] ** 2 + half[2] ** 2) + _TOLERANCE_M
            if -radius < depth < shot.max_depth_m + radius:
                beyond = max(max(left * depth - x, x - right * depth), max(top * depth - y, y - bottom * depth))
                if beyond < radius * widening:
                    slots[count] = slot
                    count += 1
    return slots[:count]


@per_point
def visibility(shot: Shot, u: float, v: float, depth: float) -> int:
    """What the depth image says about a point at this place and depth."""
    return _judge(shot, u, v, depth, depth_at(shot, u, v))


@per_point
def _judge(shot: Shot, u: float, v: float, depth: float, reading: float) -> int:
    left, top, right, bottom = shot.bounds
    if not (depth > shot.min_depth_m and left < u < right and top < v < bottom):
        return OUTSIDE
    tolerance_m = _TOLERANCE_M + _TOLERANCE_PER_M * depth
    if not reading:
        return UNKNOWN
    if reading < depth - tolerance_m:
        return HIDDEN
    if reading < depth + tolerance_m:
        return SHOWN
    # An error of pose alone makes a ray pass a thin part, so the rays beside it must pass too.
    step = _POSE_ERROR_RAD
    for near_u, near_v in ((u - step, v), (u + step, v), (u, v - step), (u, v + step)):
        if 0 < depth_at(shot, near_u, near_v) < depth + tolerance_m:
            return UNKNOWN
    return PIERCED


@per_point
def _include(rectangle: np.ndarray, u: float, v: float) -> None:
    rectangle[0], rectangle[1] = min(rectangle[0], u), min(rectangle[1], v)
    rectangle[2], rectangle[3] = max(rectangle[2], u), max(rectangle[3], v)


@inlined
def _outline(row: np.record, shot: Shot, outline: np.ndarray) -> None:
    cos, sin = math.cos(row.yaw), math.sin(row.yaw)
    left, top, right, bottom = shot.bounds
    for corner in range(8):
        along = row.half_size[0] * (1 if corner & 1 else -1)
        across = row.half_size[1] * (1 if corner & 2 else -1)
        up = row.half_size[2] * (1 if corner & 4 else -1)
        x, y = row.centre[0] + cos * along - sin * across, row.centre[1] + sin * along + cos * across
        u, v, _ = project(shot, x, y, row.centre[2] + up)
        _include(outline, min(max(u, left), right), min(max(v, top), bottom))


@compiled
def project_objects(known: Objects, shot: Shot) -> np.ndarray:
    """(M,) of SIGHT."""
    sights, stride = np.empty(len(known.rows), SIGHT), max(1, known.particles.shape[1] // _PROBES)
    probed = np.empty((known.particles.shape[1], 3))  # Each has a place and a depth.
    for index, sight in enumerate(sights):
        row, visible = known.rows[index], sight.visible
        for side in range(4):
            sight.outline[side] = visible[side] = math.inf if side < 2 else -math.inf
        _outline(row, shot, sight.outline)
        sight.depth_m = to_camera(shot, row.centre[0], row.centre[1], row.centre[2])[2]
        probes = shown = pierced = hidden = 0
        for place in range(0, known.particles.shape[1], stride):
            particle = known.particles[index, place]
            if particle.trusted:
                put_point(probed, probes, project(shot, particle.x, particle.y, particle.z))
                probes += 1
        for probe, reading in enumerate(depths_at(shot, probed[:probes])):
            u, v = probed[probe, 0], probed[probe, 1]
            state = _judge(shot, u, v, probed[probe, 2], reading)
            shown += state == SHOWN
            pierced += state == PIERCED
            hidden += state == HIDDEN
            if state in (SHOWN, UNKNOWN):
                _include(visible, u, v)
        probes = max(probes, 1)
        sight.shown, sight.pierced, sight.hidden = shown / probes, pierced / probes, hidden / probes
    return sights
