"""A lift that takes only those pixels of a box that lie on its object."""

import math

import numpy as np

from nopa_ros.fusion.compiled import compiled, inlined, per_point
from nopa_ros.fusion.floor import PROBE_RAD, is_level
from nopa_ros.fusion.labelling import lies_flat
from nopa_ros.fusion.lift import Lifted, in_mask, place_boxes, sample_place
from nopa_ros.fusion.shot import Point, Shot, area, depths_at, put_point, shared_area, unproject
from nopa_ros.fusion.surround import (
    MAX_PLANES,
    PLANE,
    RING_SAMPLE,
    SIDE_SAMPLES,
    close_opening,
    find_planes,
    lies_in,
    sample_ring,
    share_beyond,
)

# A doubtful pixel keeps a small weight, which tells only in a box that has no better ones.
_SURE = 1.0
_SHARED = 0.1  # It is in a neighbour's box too.
_IN_WALL = 0.08  # It is in an upright plane that goes on past the box, as an oven's front is in a row of cupboards.
_CLAIMED = 0.02  # It is in a smaller box.
_BACKGROUND = 0.002  # It is on the floor or on a support, or higher than a thing of this name can reach.

_SMALLER = 0.72  # A box claims pixels from one whose area is this much larger, but not from its own duplicate.
_CONTAINS = 0.8  # A larger box that holds this share of ours is a support or a backdrop, and not a neighbour.
_HEIGHT_SLACK, _RUG_M = 1.1, 0.04  # Times the greatest plausible height; and how far a rug rises from the floor.
_PROBE_SHARE, _MIN_PROBE_PIXELS = 0.1, 2  # In a small box, slopes are measured over a share of its size.
# A box that is filled this far by one doubtful surface shows a flat thing, such as a sheet of paper on a desk.
_FLUSH, _FLUSH_SUPPORT = 0.85, 0.1
_DEPTH_BINS = 64
_DEPTH_SIZES, _DEPTH_SLACK_M = 0.7, 0.05  # An object reaches this many of its sizes, plus this, from its median depth.
_OCCLUDER_SIZES, _OCCLUDER_M = 0.4, 0.1  # What is nearer than the median depth by as much stands in front of it.
_RELIEF_SIZES = 0.3  # An object stands out from what lies this many of its sizes behind it.
_MAX_OCCLUDED = 0.3  # The share of a side along which something may stand in front.


@inlined
def _rival_boxes(detections: np.ndarray, own: np.ndarray, rivals: np.ndarray) -> int:
    """Fill `rivals` with the boxes that cast doubt on pixels of ours, each with their weight. Returns how many."""
    count = 0
    for other in detections:
        shared = shared_area(own, other.box)
        if shared:
            smaller = area(other.box) < _SMALLER * area(own)
            if smaller or shared < _CONTAINS * area(own):
                for side in range(4):
                    rivals[count, side] = other.box[side]
                rivals[count, 4] = _CLAIMED if smaller else _SHARED
                count += 1
    return count


@per_point
def _weight_among_rivals(rivals: np.ndarray, u: float, v: float) -> float:
    weight = _SURE
    for index in range(len(rivals)):
        inside = (rivals[index, 0] < u) & (u < rivals[index, 2]) & (rivals[index, 1] < v) & (v < rivals[index, 3])
        weight = min(weight, rivals[index, 4] + _SURE * (not inside))  # A branch here could not be predicted.
    return weight


@per_point
def _weight_among_planes(
    planes: np.ndarray, label: np.record, shot: Shot, place: Point, point: Point, probe_rad: float
) -> float:
    """`place` is the pixel's place and depth. The first plane is the floor."""
    tallest_m = _RUG_M if lies_flat(label) else _HEIGHT_SLACK * label.height_m[1]
    if label.on_floor and tallest_m < point[2] - shot.floor_z < math.inf:
        return _BACKGROUND
    if lies_flat(label):
        return _SURE
    u, v, depth = place
    for index, plane in enumerate(planes):
        if lies_in(plane, point, depth):
            if not plane.nz:
                return _SURE if label.flat else _IN_WALL
            if index == 0 or is_level(shot, u, v, depth, probe_rad):
                return _BACKGROUND
    return _SURE


@inlined
def _median_depth(depths: np.ndarray, weights: np.ndarray) -> float:
    """The weighted median, to within a bin of a histogram; 0 if nothing has any weight."""
    low, high, total = math.inf, 0.0, 0.0
    for sample in range(len(depths)):
        if weights[sample]:
            low, high, total = min(low, depths[sample]), max(high, depths[sample]), total + weights[sample]
    histogram, step_m = np.zeros(_DEPTH_BINS + 1), max(high - low, 1e-6) / _DEPTH_BINS
    for sample in range(len(depths)):
        if weights[sample]:
            histogram[int((depths[sample] - low) / step_m)] += weights[sample]
    nearer = 0.0
    for index in range(len(histogram)):
        nearer += histogram[index]
        if total and nearer >= total / 2:
            return low + (index + 0.5) * step_m
    return 0.0


@inlined
def _keep_best(detection: np.record, points: np.ndarray, weights: np.ndarray) -> None:
    """Move to the front the points of the best grades that together hold half of the weight."""
    total = 0.0
    for weight in weights:
        total += weight
    least = _BACKGROUND**2
    for grade in (_SURE, _SHARED, _IN_WALL, _CLAIMED):
        held = 0.0
        for weight in weights:
            held += weight * (weight >= grade)
        if held >= total / 2:
            least = grade
            break
    count = 0
    for sample in range(len(weights)):
        put_point(points, count, (points[sample, 0], points[sample, 1], points[sample, 2]))
        count += weights[sample] >= least
    detection.count = count
    is_flush = detection.count > _FLUSH * len(weights)
    detection.support = max(total / len(weights), _FLUSH_SUPPORT * is_flush)


@inlined
def _open_hidden_sides(detection: np.record, ring: np.ndarray, nearer_than_m: float, higher_than_z: float) -> None:
    for side in range(4):
        hidden = 0
        for sample in range(side * SIDE_SAMPLES, (side + 1) * SIDE_SAMPLES):
            beside = ring[sample]
            hidden += beside.depth_m > 0 and (beside.depth_m < nearer_than_m or beside.z > higher_than_z)
        if hidden > _MAX_OCCLUDED * SIDE_SAMPLES:
            detection.firm[side] = 0


@compiled
def lift_foreground(seen: Lifted, shot: Shot, labels: np.ndarray) -> None:
    place_boxes(seen.detections, shot)
    samples = seen.points.shape[1]
    places, weights, rivals = np.empty((samples, 2)), np.empty(samples), np.empty((len(seen.detections), 5), np.float32)
    ring, planes = np.empty(4 * SIDE_SAMPLES, RING_SAMPLE), np.empty(MAX_PLANES, PLANE)
    for index, detection in enumerate(seen.detections):
        box, label, points = detection.box, labels[detection.label], seen.points[index]
        size_rad = math.sqrt(area(box))
        if not size_rad:
            continue
        probe_rad = max(min(PROBE_RAD, _PROBE_SHARE * size_rad), _MIN_PROBE_PIXELS / shot.fy)
        sample_ring(box, shot, ring)
        own_planes = planes[: find_planes(ring, shot, probe_rad, planes)]
        own_rivals = rivals[: _rival_boxes(seen.detections, box, rivals)]
        for sample in range(samples):
            places[sample, 0], places[sample, 1] = sample_place(box, sample, shot.keyframe)
        depths = depths_at(shot, places)
        if label.flat and not lies_flat(label):
            close_opening(own_planes, ring, shot, places, depths)
        for sample in range(samples):
            u, v, weights[sample] = places[sample, 0], places[sample, 1], 0.0
            if depths[sample]:
                point = unproject(shot, u, v, depths[sample])
                put_point(points, sample, point)
                if detection.has_mask:
                    weights[sample] = _SURE * in_mask(seen.masks[index], detection.whole_box, u, v)
                else:
                    place = u, v, depths[sample]
                    weights[sample] = _weight_among_planes(own_planes, label, shot, place, point, probe_rad)
                    weights[sample] *= _weight_among_rivals(own_rivals, u, v)
        detection.depth_m = median_m = _median_depth(depths, weights)
        size_m = size_rad * median_m
        for sample in range(samples):
            # A rug is seen at a slant, so its box says nothing about how far back it reaches.
            if abs(depths[sample] - median_m) > _DEPTH_SIZES * size_m + _DEPTH_SLACK_M and not lies_flat(label):
                weights[sample] = 0.0
        _keep_best(detection, points, weights)
        detection.relief = share_beyond(ring, median_m + _RELIEF_SIZES * size_m)
        if lies_flat(label) and shot.floor_z > -math.inf:  # Whatever rises from the floor may hide a part of a rug.
            _open_hidden_sides(detection, ring, 0.0, shot.floor_z + _OCCLUDER_M)
        else:
            _open_hidden_sides(detection, ring, median_m - _OCCLUDER_SIZES * size_m - _OCCLUDER_M, math.inf)
