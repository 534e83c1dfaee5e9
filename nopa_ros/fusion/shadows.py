"""False objects that arise where a thing is seen through a gap, and its box is lifted onto what stands in front."""

import math

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.joining import share_together
from nopa_ros.fusion.shape import to_box_axes
from nopa_ros.fusion.shot import Point

_PAD_M = 0.05  # The box that is to explain a view is widened by this.
_INSET = 0.2  # The rays that stand for a 2D box lie this far inside its corners, as a share of the box.
_EXPLAINED = 0.6  # The share of a shadow's views that must point at the real object.
_REAL_EVIDENCE = 5  # An object with no more casts no shadow.
_MAX_TOGETHER = 0.25  # A thing that was detected beside the other in this share of its sightings is real too.


@inlined
def _between(normals: np.ndarray, side: int, share: float) -> Point:
    """The normal of the plane that lies `share` of the way from a side of a view's box to the opposite one."""
    return (
        share * normals[side + 2, 0] - (1 - share) * normals[side, 0],
        share * normals[side + 2, 1] - (1 - share) * normals[side, 1],
        share * normals[side + 2, 2] - (1 - share) * normals[side, 2],
    )


@inlined
def _ray_hits(view: np.record, across: float, down: float, row: np.record) -> bool:
    """Whether the ray through a place in a view's 2D box meets an object's 3D box."""
    a, b, origin = _between(view.normals, 0, across), _between(view.normals, 1, down), view.origin
    heading = to_box_axes(row.yaw, a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])
    start = to_box_axes(row.yaw, origin[0] - row.centre[0], origin[1] - row.centre[1], origin[2] - row.centre[2])
    enter, leave = 0.0, math.inf
    for axis in range(3):
        middle, half = -start[axis] / heading[axis], (row.half_size[axis] + _PAD_M) / abs(heading[axis])
        enter, leave = max(enter, middle - half), min(leave, middle + half)
    return enter < leave


@inlined
def _is_shadow(row: np.record, views: np.ndarray, real: np.record) -> bool:
    """Whether most of what was seen of an object could have been a part of the `real` one behind it."""
    count = explained = 0
    for view in views:
        if view.keyframe:
            farther_m2 = 0.0
            for axis in range(3):
                farther_m2 += (real.centre[axis] - view.origin[axis]) ** 2 - (row.centre[axis] - view.origin[axis]) ** 2
            on_real = farther_m2 > 0
            for across in (_INSET, 1 - _INSET):
                for down in (_INSET, 1 - _INSET):
                    on_real = on_real and _ray_hits(view, across, down, real)
            count, explained = count + 1, explained + on_real
    return explained > _EXPLAINED * count


@compiled
def find_shadows(rows: np.ndarray, views: np.ndarray, slots: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(P, 2) among these `slots` of the table: a shadow, and the better known object of its kind that casts it."""
    pairs, count = np.empty((len(slots), 2), np.int64), 0
    for slot in slots:
        for other in slots:
            row, real = rows[slot], rows[other]
            if (
                row.last_keyframe != real.last_keyframe
                and labels[row.label].kind == labels[real.label].kind
                and real.evidence > max(row.evidence, _REAL_EVIDENCE)
                and _is_shadow(row, views[slot], real)
                and share_together(row, real) < _MAX_TOGETHER
            ):
                pairs[count, 0], pairs[count, 1], count = slot, other, count + 1
                break
    return pairs[:count]
