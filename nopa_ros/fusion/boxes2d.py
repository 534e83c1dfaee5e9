"""A frame's boxes, and how they overlap."""

from typing import NamedTuple

import numpy as np

_DUPLICATE_IOU, _NESTED = 0.8, 0.8


class Overlap(NamedTuple):
    """(A, B) each."""

    iou: np.ndarray
    a_inside: np.ndarray  #: the share of a that is inside b
    b_inside: np.ndarray


def overlaps(a: np.ndarray, b: np.ndarray) -> Overlap:
    """For (A, 4) and (B, 4) reaches."""

    def area(reach: np.ndarray) -> np.ndarray:
        sides = np.maximum(reach[:2] + reach[2:], 1e-6)
        return np.multiply(sides[0], sides[1])

    a, b = np.ascontiguousarray(a.T)[:, :, None], np.ascontiguousarray(b.T)[:, None]
    common, area_a, area_b = area(np.minimum(a, b)), area(a), area(b)
    return Overlap(common / (area_a + area_b - common), common / area_a, common / area_b)


def distinct_boxes(mutual: Overlap, labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the best of those that coincide with it, and whether it lies inside another of its class.

    A detector that cannot choose between backpack and handbag draws both. A box inside another of its class may be
    a part of that object, so it is no proof of a second one.
    """
    lead, coincide = np.arange(len(labels)), mutual.iou > _DUPLICATE_IOU
    if np.count_nonzero(coincide) > len(labels):
        lead = (coincide * (scores + 1)).argmax(1)
        while not np.array_equal(lead, further := lead[lead]):
            lead = further
    return lead, (((mutual.a_inside > _NESTED) > coincide) & (labels[:, None] == labels)).any(1)
