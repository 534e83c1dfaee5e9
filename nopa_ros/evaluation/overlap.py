"""The volume that upright boxes share."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import Box
from nopa_ros.outputs.drawing import UNIT_CORNERS

_FOOTPRINT = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2  # A point of the floor is a complex number, x + iy.


@dataclass(frozen=True)
class UprightBoxes:
    centers: np.ndarray  #: (N, 3)
    sizes: np.ndarray  #: (N, 3)
    yaws: np.ndarray  #: (N,), radians about z

    @staticmethod
    def around(boxes: Sequence[Box], level_T_world: np.ndarray) -> "UprightBoxes":
        """The smallest upright box round each of `boxes`, in the level frame."""
        rows = np.zeros((len(boxes), 7))
        for row, box in zip(rows, boxes, strict=True):
            offsets = Rotation.from_quat(box.orientation).apply(UNIT_CORNERS * box.size) @ level_T_world[:3, :3].T
            _, sides, degrees = cv2.minAreaRect(offsets[:, :2].astype(np.float32))
            row[:] = *(level_T_world @ (*box.center, 1))[:3], *sides, np.ptp(offsets[:, 2]), np.radians(degrees)
        return UprightBoxes(rows[:, :3], rows[:, 3:6], rows[:, 6])

    def padded_to(self, side_m: float) -> "UprightBoxes":
        return UprightBoxes(self.centers, np.maximum(self.sizes, side_m), self.yaws)

    @property
    def volumes(self) -> np.ndarray:
        return np.asarray(self.sizes.prod(1))


def shared_volumes(a: UprightBoxes, b: UprightBoxes) -> np.ndarray:
    """(len(a), len(b)), in cubic metres."""
    radii_a, radii_b = (np.hypot(*boxes.sizes[:, :2].T) / 2 for boxes in (a, b))
    close = cdist(a.centers[:, :2], b.centers[:, :2]) <= radii_a[:, None] + radii_b
    volumes = np.zeros(close.shape)
    for i, j in zip(*close.nonzero(), strict=True):
        top = min(a.centers[i, 2] + a.sizes[i, 2] / 2, b.centers[j, 2] + b.sizes[j, 2] / 2)
        bottom = max(a.centers[i, 2] - a.sizes[i, 2] / 2, b.centers[j, 2] - b.sizes[j, 2] / 2)
        if top > bottom:
            corners = (_FOOTPRINT.real * a.sizes[i, 0] + 1j * _FOOTPRINT.imag * a.sizes[i, 1]) * np.exp(1j * a.yaws[i])
            corners_in_b = (corners + complex(*(a.centers[i] - b.centers[j])[:2])) * np.exp(-1j * b.yaws[j])
            volumes[i, j] = (top - bottom) * _area_inside(corners_in_b.tolist(), *b.sizes[j, :2])
    return volumes


def _area_inside(polygon: list[complex], length: float, width: float) -> float:
    """The area of a convex polygon within a rectangle round the origin, by Sutherland and Hodgman's clipping.

    OpenCV's intersection of polygons fails where edges coincide, as those of a perfect answer do.
    """
    for edge_x in (length / 2, width / 2) * 2:
        kept = []
        for start, end in _edges(polygon):
            if (start.real <= edge_x) != (end.real <= edge_x):
                kept.append(start + (end - start) * (edge_x - start.real) / (end.real - start.real))
            if end.real <= edge_x:
                kept.append(end)
        polygon = [corner * 1j for corner in kept]  # A quarter turn brings the rectangle's next edge to the right.
    return abs(sum((start.conjugate() * end).imag for start, end in _edges(polygon))) / 2


def _edges(polygon: list[complex]) -> list[tuple[complex, complex]]:
    return [(polygon[index - 1], corner) for index, corner in enumerate(polygon)]
