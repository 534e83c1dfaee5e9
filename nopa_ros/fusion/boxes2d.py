"""A frame's boxes, and how they overlap."""

from typing import NamedTuple

import numpy as np

from nopa_ros.fusion.view import REACH

_DUPLICATE_IOU, _NESTED = 0.8, 0.8


class Overlap(NamedTuple):
    """(A, B) each."""

    iou: np.ndarray
    a_inside: np.ndarray  #: the share of a that is inside b
    b_inside: np.ndarray


def overlaps(a: np.ndarray, b: np.ndarray) -> Overlap:
    """For (A, 4) and (B, 4) reaches."""

    def area(reach: np.ndarray) -> np.ndarray:
        width, height = np.maximum(reach[:2] + reach[2:], 1e-6)
        return np.asarray(width * height)

    a, b = np.ascontiguousarray(a.T)[:, :, None], np.ascontiguousarray(b.T)[:, None]
    common, area_a, area_b = area(np.minimum(a, b)), area(a), area(b)
    return Overlap(common / (area_a + area_b - common), common / area_a, common / area_b)


def distinct_boxes(boxes: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the best of those that coincide with it, and whether it lies inside another of its class.

    A detector that cannot choose between backpack and handbag draws both. A box inside another of its class may be
    a part of that object, so it is no proof of a second one.
    """
    reach = boxes * REACH
    iou, inside, _ = overlaps(reach, reach)
    if not len(boxes):
        return labels, labels < 0
    lead = ((iou > _DUPLICATE_IOU) * (scores + 1)).argmax(1)
    while not np.array_equal(lead, further := lead[lead]):
        lead = further
    return lead, ((inside > _NESTED) & (iou <= _DUPLICATE_IOU) & (labels[:, None] == labels)).any(1)
