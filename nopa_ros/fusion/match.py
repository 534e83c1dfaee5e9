"""The default association: one box to one object, by where the object falls in the image.

Two partial views of a large object are far apart as distributions, but the part in view fills the box.
"""

import numpy as np

from nopa_ros.fusion.associate import NEW, UNUSED, Association
from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.labelling import share_of_kind
from nopa_ros.fusion.lift import Lifted
from nopa_ros.fusion.repeats import find_familiar
from nopa_ros.fusion.shape import distance_outside
from nopa_ros.fusion.shot import Shot, area, iou, shared_area
from nopa_ros.fusion.two_stage import TwoStageTest
from nopa_ros.map.objects import Objects

_DUPLICATE_IOU = 0.8  # Two boxes that overlap this much show one thing.
_NESTED = 0.8  # The share of a box that lies in another, if it may show just a part of that one's object.
_KNOWN_AS = 0.15  # An object is known under every kind of label that has this share of its votes.
_FAIR_IOU, _GOOD_IOU = 0.3, 0.5  # Between a box and where an object falls in the image.
_SOME, _MOST = 0.15, 0.6  # Shares of a detection's points that lie in an object's box.
_MOSTLY_HIDDEN, _MOSTLY_PIERCED = 0.7, 0.5  # Shares of an object's particles.
_PROBES = 24  # Points of a detection that are tested against a box.
_PAD_M, _PAD_SHARE = 0.08, 0.15  # A box is widened by this, and by this share of half its longest side.
_NEARBY_M = 0.2  # And by this, to find the pairs that are worth the two-stage test.
_STRIDE_M, _SPEED_M_S = 0.4, 1.5  # How far a moving object may have gone since its last sighting.
# Among the objects that a box may be, these weigh against the overlap in the image.
_INSIDE_GAIN, _LABEL_GAIN, _HITS_GAIN, _ENOUGH_HITS = 0.5, 0.3, 0.3, 10
_DELETED_SHARE = 0.1  # A double that was deleted by hand must not starve the real object of its detections.
_MIN_SUPPORT = 0.06  # A box with less of its own surface in depth would start an object in the wrong place.
_PLAIN_SUPPORT = 0.5  # With this much, points that lie outside an object's box show a part that it lacks.
_COVERED = 0.5  # A spare box that lies this much in the outline of a familiar object was judged on the earlier pass.
_FREE = -1


@inlined
def _mark_duplicates(detections: np.ndarray, labels: np.ndarray) -> None:
    """A detector that cannot choose between backpack and handbag draws both, and the better box stands for the two."""
    for index, detection in enumerate(detections):
        for position, other in enumerate(detections):
            shared = shared_area(detection.box, other.box)
            if not shared or position == index:
                continue
            if iou(detection.box, other.box) > _DUPLICATE_IOU:
                best = detections[detection.lead].score
                if other.score > best or (other.score == best and position < detection.lead):
                    detection.lead = position
            elif shared > _NESTED * area(detection.box) and labels[other.label].kind == labels[detection.label].kind:
                detection.nested = True
    for detection in detections:
        while detections[detection.lead].lead != detection.lead:
            detection.lead = detections[detection.lead].lead


@inlined
def _share_inside(seen: Lifted, position: int, row: np.record, pad_m: float) -> float:
    """The share of a detection's points that lie in an object's box, widened a little."""
    points, probes, inside = seen.points[position], min(seen.detections[position].count, _PROBES), 0
    pad_m += _PAD_SHARE * max(row.half_size[0], row.half_size[1], row.half_size[2])
    for place in range(probes):
        inside += distance_outside(row, points[place, 0], points[place, 1], points[place, 2]) < pad_m
    return inside / max(probes, 1)


@inlined
def _fit(
    seen: Lifted, position: int, known: Objects, index: int, sight: np.record, shot: Shot, labels: np.ndarray
) -> float:
    """How well a detection fits a known object: 0 if it cannot be that object, and higher for a better fit."""
    detection, row = seen.detections[position], known.rows[index]
    overlap = max(iou(detection.box, sight.visible), iou(detection.box, sight.outline))
    same_kind = labels[detection.label].kind == labels[row.label].kind
    if not (same_kind or overlap > _FAIR_IOU):
        return 0.0
    agreement = share_of_kind(known.votes[index], labels, detection.label)
    inside = _share_inside(seen, position, row, _PAD_M)
    if row.moves:
        stride_m = _STRIDE_M + _SPEED_M_S * abs(shot.stamp_ns - row.last_seen_ns) / 1e9
        accepted = _share_inside(seen, position, row, stride_m) > _MOST
    elif same_kind or agreement > _KNOWN_AS:
        # A black or a half hidden thing is lifted onto something else, but its box is still in the right place.
        placed_by_box = overlap > _GOOD_IOU and sight.hidden < _MOSTLY_HIDDEN and sight.pierced < _MOSTLY_PIERCED
        accepted = placed_by_box or (overlap > _FAIR_IOU and inside > _SOME) or (same_kind and inside > _MOST)
    else:
        accepted = overlap > _GOOD_IOU and inside > _MOST
    standing = min(row.hits, _ENOUGH_HITS) / _ENOUGH_HITS
    preference = _DELETED_SHARE if row.deleted else 1.0
    return float(
        accepted * preference * (overlap + _INSIDE_GAIN * inside + _LABEL_GAIN * agreement + _HITS_GAIN * standing)
    )


@inlined
def _assign(fits: np.ndarray) -> np.ndarray:
    """Each box takes its best object, and a box that it displaces goes on to its own next best."""
    matches, holder = np.full(fits.shape[0], NEW), np.full(fits.shape[1], _FREE)
    for position in range(len(matches)):
        while position != _FREE:
            best, best_fit = NEW, 0.0
            for index in range(len(holder)):
                fit = fits[position, index]
                if fit > best_fit and (holder[index] == _FREE or fit > fits[holder[index], index]):
                    best, best_fit = index, fit
            matches[position] = best
            if best == NEW:
                break
            holder[best], position = position, holder[best]
    return matches


@compiled
def _match_in_image(
    seen: Lifted, known: Objects, sights: np.ndarray, shot: Shot, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The matches; and the (P, 2) detections and objects of one kind that are left over, though they lie close."""
    _mark_duplicates(seen.detections, labels)
    fits = np.zeros((len(seen.detections), len(known.rows)), np.float32)
    for position, detection in enumerate(seen.detections):
        moves = labels[detection.label].moves
        for index, row in enumerate(known.rows):
            if (
                detection.lead == position
                and row.moves == moves
                and (moves or shared_area(detection.box, sights[index].outline))
            ):
                fits[position, index] = _fit(seen, position, known, index, sights[index], shot, labels)
    matches, taken = _assign(fits), np.zeros(len(known.rows), np.bool_)
    familiar = find_familiar(known, shot)
    for position, index in enumerate(matches):
        if index >= 0:
            taken[index] = True
            detection, inside = seen.detections[position], _share_inside(seen, position, known.rows[index], _PAD_M)
            detection.repeats = familiar[index] and (detection.support < _PLAIN_SUPPORT or inside > _MOST)
    pairs, count = np.empty((len(matches), 2), np.int64), 0
    for position, detection in enumerate(seen.detections):
        if matches[position] != NEW:
            continue
        nearest, most_inside, is_part = NEW, _MOST, False
        for index, row in enumerate(known.rows):
            if labels[row.label].kind != labels[detection.label].kind:
                continue
            if taken[index]:
                if detection.nested and fits[position, index] > 0:
                    is_part |= _share_inside(seen, position, row, 0.0) > _MOST
                covered = shared_area(detection.box, sights[index].outline) > _COVERED * area(detection.box)
                if covered and familiar[index]:
                    is_part |= _share_inside(seen, position, row, _PAD_M) > _SOME
            elif _share_inside(seen, position, row, _NEARBY_M) > most_inside:
                nearest, most_inside = index, _share_inside(seen, position, row, _NEARBY_M)
        if detection.lead != position or detection.support < _MIN_SUPPORT or is_part:
            matches[position] = UNUSED
        elif nearest != NEW:
            pairs[count, 0], pairs[count, 1], count = position, nearest, count + 1
    return matches, pairs[:count]


def by_projection(
    seen: Lifted, known: Objects, sights: np.ndarray, shot: Shot, labels: np.ndarray, test: TwoStageTest
) -> Association:
    """The paper's two-stage test decides on the pairs that the image leaves open."""
    matches, open_pairs = _match_in_image(seen, known, sights, shot, labels)
    merges, alike = test(seen, known, open_pairs)
    for position, index in merges:
        if index not in matches:
            matches[position] = index
    return Association(matches, alike)
