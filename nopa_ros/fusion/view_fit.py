"""Boxes fitted to what many views saw, and not only to depth, which misses black, thin and hidden parts.

A box should touch the planes of its views, hold its particles, and have a size that a thing of its name can stand
on. Each of these wishes is linear in the six faces, so the fit is least squares, reweighted against outliers.
"""

import math

import numpy as np

from nopa_ros.fusion.backdrop import distrust_backdrop
from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.shape import BOTTOM, TOP, box_round, is_outside, set_box, to_box_axes
from nopa_ros.map.objects import Objects

_REFIT_SHARE = 0.15  # A box is fitted again once this share of the particles is new.
#: How strongly a view that disagrees with the others is discounted, in each round. The first takes all alike.
_DISCOUNTS = (0.0, 0.3, 0.6, 0.6)
_SIDE_SHARE, _SIDE_RAD = 0.06, 0.01  # The error of a side of a 2D box: a share of that box, plus the pose's.
_ROUNDNESS = 0.4  # Real things do not fill their boxes' corners: 0 is a cuboid, and 1 an ellipsoid.
_FACE_M, _FACE_SHARE = 0.02, 0.05  # The error of the particles' faces: this, plus a share of the longest side.
# For each view, and beside a weight of 1 for a side of its box: the weight against cutting particles off, against
# growing past them, and against doing so on a face that the view's depth saw from outside.
_CUT_WEIGHT, _GROW_WEIGHT, _EXPOSED_WEIGHT = 3.0, 0.05, 1.0
_LEAST_SUPPORT = 0.1  # The particles always count a little, or a box with a single view would be undetermined.
_FOOT_SHARE, _FOOT_M = 0.55, 0.45  # Furniture is at least this share of its height wide and deep, up to this.
_TOO_SMALL_M, _TOO_LARGE_M = 0.05, 0.09  # The errors of the least and of the greatest size that a name allows.
_LIKELY = 0.2  # A name with this share of the best one's votes may yet be right.
_HEIGHT_SLACK = 1.2  # Times the greatest plausible height.
_FLOOR_M, _FLOOR_SHARE = 0.15, 0.12  # What ends this near the floor, or this share of its own height, reaches it.
_RIGID = 1e7  # The weight of a wish that must hold.


@inlined
def _wish(system: np.ndarray, gains: np.ndarray, target: float, weight: float) -> None:
    """Add to the (6, 7) normal equations the wish that the faces, times `gains`, add up to `target`."""
    for i in range(6):
        pull = weight * gains[i]
        for j in range(6):
            system[i, j] += pull * gains[j]
        system[i, 6] += pull * target


@inlined
def _wish_face(system: np.ndarray, face: int, target: float, weight: float) -> None:
    system[face, face] += weight
    system[face, 6] += weight * target


@inlined
def _solve(system: np.ndarray, faces: np.ndarray) -> None:
    """Gauss-Jordan elimination. The matrix is positive definite, and so needs no pivoting."""
    for pivot in range(6):
        for i in range(6):
            if i != pivot:
                factor = system[i, pivot] / system[pivot, pivot]
                for j in range(pivot, 7):
                    system[i, j] -= factor * system[pivot, j]
    for i in range(6):
        faces[i] = system[i, 6] / system[i, i]


@inlined
def _touch_views(system: np.ndarray, faces: np.ndarray, yaw: float, views: np.ndarray, discount: float) -> None:
    gains = np.empty(6)
    for view in views:
        if not view.keyframe:
            continue
        origin, squared_m2 = to_box_axes(yaw, view.origin[0], view.origin[1], view.origin[2]), 0.0
        for axis in range(3):
            squared_m2 += (origin[axis] - (faces[2 * axis] - faces[2 * axis + 1]) / 2) ** 2
        for side in range(4):
            normal = to_box_axes(yaw, view.normals[side, 0], view.normals[side, 1], view.normals[side, 2])
            cuboid_m, squared_ellipsoid_m2 = 0.0, 0.0
            for axis in range(3):
                width_m = abs(normal[axis]) * max(faces[2 * axis] + faces[2 * axis + 1], _FACE_M)
                cuboid_m, squared_ellipsoid_m2 = cuboid_m + width_m, squared_ellipsoid_m2 + width_m**2
            fullness = 1 - _ROUNDNESS * (1 - math.sqrt(squared_ellipsoid_m2) / cuboid_m)
            plane_m, reach_m = 0.0, 0.0
            for axis in range(3):
                gains[2 * axis] = (fullness * abs(normal[axis]) + normal[axis]) / 2
                gains[2 * axis + 1] = (fullness * abs(normal[axis]) - normal[axis]) / 2
                plane_m += normal[axis] * origin[axis]
                reach_m += gains[2 * axis] * faces[2 * axis] + gains[2 * axis + 1] * faces[2 * axis + 1]
            # An object may go on past a side at which it is cut off, but it reaches at least that far.
            if view.firm[side] or reach_m < plane_m:
                variance_m2 = (_SIDE_SHARE * view.spans[side % 2] + _SIDE_RAD) ** 2 * squared_m2
                _wish(system, gains, plane_m, 1 / (variance_m2 + discount * (reach_m - plane_m) ** 2 + 1e-9))


@inlined
def _hold_particles(system: np.ndarray, faces: np.ndarray, surface: np.ndarray, yaw: float, views: np.ndarray) -> None:
    """`surface` are the faces of the box round the particles. They count for as much as depth showed the object."""
    cut, grow = _CUT_WEIGHT * _LEAST_SUPPORT, np.full(6, _GROW_WEIGHT)
    for view in views:
        if view.keyframe:
            cut += _CUT_WEIGHT * view.support
            for face in range(6):
                exposed = is_outside(view.origin, surface, yaw, face)
                grow[face] += _GROW_WEIGHT + _EXPOSED_WEIGHT * view.support * exposed
    longest_m = max(surface[0] + surface[1], surface[2] + surface[3], surface[TOP] + surface[BOTTOM])
    variance_m2 = (_FACE_M + _FACE_SHARE * longest_m) ** 2
    for face in range(6):
        beyond_m = faces[face] - surface[face]
        weight = cut / (variance_m2 + beyond_m**2) if beyond_m < 0 else grow[face] / variance_m2
        _wish_face(system, face, surface[face], weight)


@inlined
def _stands(surface: np.ndarray, label: np.record, floor_z: float) -> bool:
    """Whether the object reaches the floor, though depth may have shown only its top."""
    own_m, gap_m = surface[TOP] + surface[BOTTOM], -surface[BOTTOM] - floor_z
    if not -_FLOOR_M < gap_m < math.inf:
        return False
    whole_and_aloft = own_m >= label.height_m[0] and gap_m > max(own_m, _FLOOR_M)  # such as a bin on a table
    furniture = label.on_floor and gap_m + own_m < _HEIGHT_SLACK * label.height_m[1] and not whole_and_aloft
    return bool(furniture or gap_m < min(_FLOOR_M, _FLOOR_SHARE * own_m))


@inlined
def _wish_side(system: np.ndarray, axis: int, length_m: float, weight: float) -> None:
    for face in (2 * axis, 2 * axis + 1):
        system[face, 2 * axis] += weight
        system[face, 2 * axis + 1] += weight
        system[face, 6] += weight * length_m


@inlined
def _longest_plausible_m(votes: np.ndarray, labels: np.ndarray) -> float:
    """Under any of the object's likely names, so that a wrong first guess does not keep it small."""
    longest_m = 0.0
    for vote in votes:
        if vote.weight > _LIKELY * votes[0].weight:
            longest_m = max(longest_m, labels[vote.label].length_m[1])
    return longest_m


@inlined
def _fit_name(
    system: np.ndarray, faces: np.ndarray, label: np.record, stands: bool, longest_m: float, views: int
) -> None:
    is_furniture = stands and label.on_floor and not label.flat
    least_height_m = label.height_m[0] if is_furniture else 0.0
    foot_m = max(min(_FOOT_SHARE * (faces[TOP] + faces[BOTTOM]), _FOOT_M) * is_furniture, label.least_width_m)
    for axis in range(3):
        side_m, least_m = faces[2 * axis] + faces[2 * axis + 1], least_height_m if axis == 2 else foot_m
        if side_m < least_m:
            _wish_side(system, axis, least_m, views / _TOO_SMALL_M**2)
        elif axis < 2 and side_m > longest_m:
            _wish_side(system, axis, longest_m, views / _TOO_LARGE_M**2)


@compiled
def fit_to_views(objects: Objects, labels: np.ndarray, floor_z: float) -> None:
    """Fit the boxes that are due."""
    system = np.empty((6, 7))
    for index, row in enumerate(objects.rows):
        if row.unfitted < _REFIT_SHARE:
            continue
        particles, views, label, view_count = objects.particles[index], objects.views[index], labels[row.label], 0
        for view in views:
            view_count += view.keyframe > 0
        surface, yaw = box_round(particles)
        if distrust_backdrop(particles, views, surface, yaw):
            surface, yaw = box_round(particles)
        faces, stands = surface.copy(), _stands(surface, label, floor_z)
        for discount in _DISCOUNTS:
            system[:] = 0
            _touch_views(system, faces, yaw, views, discount)
            _hold_particles(system, faces, surface, yaw, views)
            _fit_name(system, faces, label, stands, _longest_plausible_m(objects.votes[index], labels), view_count)
            if stands:
                _wish_face(system, BOTTOM, -floor_z, _RIGID)
            _solve(system, faces)
        set_box(objects, index, faces, yaw, labels, floor_z)
