"""The default merge: an even sample of all views, less the particles that other views show not to be the object's."""

import math

import numpy as np

from nopa_ros.fusion.absorb import add_weighted_view, start_shape
from nopa_ros.fusion.compiled import compiled, inlined, per_point
from nopa_ros.fusion.lift import Lifted
from nopa_ros.fusion.project import PIERCED, SHOWN, visibility
from nopa_ros.fusion.shot import Shot, area, project
from nopa_ros.map.objects import Objects

_BOX_SLACK, _POSE_SLACK_RAD = 0.06, 0.005  # A side of a box may be off by this share of the box, plus this angle.
_VETO_SLACK = 1.5  # Times that, where a single view decides.
_MAX_AGAINST = 0.3  # The share of an object's views that may have a particle outside their box.
_MOVED_PIERCED, _MOVED_SUPPORT = 0.6, 0.3  # An object has moved if depth sees through this much, and shows this much.
_POSE_ERROR_M, _POSE_ERROR_RAD = 0.06, 0.04  # A poor pose can shift a thing this far, so such a shift is no move.
_GOLDEN = (math.sqrt(5) - 1) / 2  # Lots that rise in steps of this size pick any share evenly, with no chance.


@inlined
def _slack_rad(span_rad: float) -> float:
    return _BOX_SLACK * span_rad + _POSE_SLACK_RAD


@inlined
def _outvoted(views: np.ndarray, centre: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """For each point, whether too many views have it beyond a firm side of their box."""
    against, outside, count = np.zeros(len(x), np.int32), np.zeros(len(x), np.int32), 0
    for view in views:
        if not view.keyframe:
            continue
        count += 1
        origin = view.origin
        range_m = math.sqrt((centre[0] - origin[0]) ** 2 + (centre[1] - origin[1]) ** 2 + (centre[2] - origin[2]) ** 2)
        for side in range(4):
            if view.firm[side]:
                nx, ny, nz = view.normals[side, 0], view.normals[side, 1], view.normals[side, 2]
                slack_m = _slack_rad(view.spans[side % 2]) * range_m
                limit = np.float32(nx * origin[0] + ny * origin[1] + nz * origin[2] + slack_m)
                for place in range(len(x)):
                    outside[place] |= nx * x[place] + ny * y[place] + nz * z[place] > limit
        for place in range(len(x)):
            against[place], outside[place] = against[place] + outside[place], 0
    allowed = round(_MAX_AGAINST * count)
    for place in range(len(x)):
        outside[place] = against[place] > allowed
    return outside


@per_point
def _contradicted(particle: np.record, box: np.ndarray, shot: Shot) -> bool:
    """A stray on the floor or on a neighbour is inside the box from one side, and shows outside it from another."""
    u, v, depth = project(shot, particle.x, particle.y, particle.z)
    slack_u, slack_v = _VETO_SLACK * _slack_rad(box[2] - box[0]), _VETO_SLACK * _slack_rad(box[3] - box[1])
    in_box = box[0] - slack_u < u < box[2] + slack_u and box[1] - slack_v < v < box[3] + slack_v
    return not in_box and visibility(shot, u, v, depth) in (SHOWN, PIERCED)


@inlined
def _carve(objects: Objects, index: int, seen: Lifted, position: int, share: float, shot: Shot) -> None:
    """Let the detection's points take the places of the strays, and of `share` of the other particles."""
    particles, detection, points = objects.particles[index], seen.detections[position], seen.points[position]
    size, total = len(particles), len(particles) + detection.count
    x, y, z = np.empty(total, np.float32), np.empty(total, np.float32), np.empty(total, np.float32)
    for place, particle in enumerate(particles):
        x[place], y[place], z[place] = particle.x, particle.y, particle.z
    for place in range(detection.count):
        x[size + place], y[size + place], z[size + place] = points[place, 0], points[place, 1], points[place, 2]
    outvoted = _outvoted(objects.views[index], objects.rows[index].centre, x, y, z)
    offer, lot = size, shot.keyframe * math.sqrt(2) % 1
    for place, particle in enumerate(particles):
        lot += _GOLDEN - (lot + _GOLDEN >= 1)
        if particle.trusted and (outvoted[place] or _contradicted(particle, detection.box, shot)):
            particle.trusted = False
        if not particle.trusted or lot > 1 - share:
            while offer < total and outvoted[offer]:
                offer += 1
            if offer < total:
                particle.x, particle.y, particle.z = x[offer], y[offer], z[offer]
                particle.keyframe, particle.trusted = shot.keyframe, True
                offer += 1


@inlined
def _has_moved(row: np.record, sight: np.record, detection: np.record, points: np.ndarray) -> bool:
    if sight.pierced <= _MOVED_PIERCED or detection.support <= _MOVED_SUPPORT or not detection.count:
        return False
    squared_m = 0.0
    for axis in range(3):
        total = 0.0
        for place in range(detection.count):
            total += points[place, axis]
        squared_m += (total / detection.count - row.centre[axis]) ** 2
    return bool(math.sqrt(squared_m) > _POSE_ERROR_M + _POSE_ERROR_RAD * detection.depth_m)


@compiled
def merge_by_carving(objects: Objects, seen: Lifted, targets: np.ndarray, sights: np.ndarray, shot: Shot) -> None:
    for position, detection in enumerate(seen.detections):
        index = targets[position]
        if index < 0:
            continue
        is_new = index >= len(sights)
        moved = not is_new and _has_moved(objects.rows[index], sights[index], detection, seen.points[position])
        starts = detection.count > 0 and (is_new or moved or objects.rows[index].moves)
        if starts:
            start_shape(objects, index, seen, position, shot)
        if starts or detection.counts:
            # A box that is large in the image shows much of its object, or shows it from near by.
            share = add_weighted_view(objects, index, detection, shot, math.sqrt(area(detection.box)))
            if not starts:
                _carve(objects, index, seen, position, share, shot)
