"""What the page, the point cloud and the RViz markers have in common."""

import colorsys
import itertools
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import SceneObject

UNIT_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
#: The 24 corners, by index, at the ends of a box's 12 edges.
BOX_EDGES = [end for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1 for end in (a, b)]


@lru_cache(maxsize=4096)
def class_color(label: str) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1; the same in every run."""
    code = zlib.crc32(label.encode())
    return colorsys.hsv_to_rgb(code % 997 / 997, 0.55 + 0.15 * (code // 997 % 3), 0.95)


def box_corners(objects: Sequence[SceneObject]) -> np.ndarray:
    """(N, 8, 3)."""
    if not objects:
        return np.zeros((0, 8, 3))
    centres, sizes, turns = (np.array(column) for column in zip(*(item.box for item in objects), strict=True))
    return np.asarray(
        UNIT_CORNERS * sizes[:, None] @ Rotation.from_quat(turns).as_matrix().swapaxes(1, 2) + centres[:, None]
    )


def colored_points(objects: Sequence[SceneObject]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every particle: (P, 3) positions, (P, 3) uint8 colours and (P,) object ids."""
    counts = [len(item.particles) for item in objects]
    colors = (255 * np.array([class_color(item.label) for item in objects]).reshape(-1, 3)).astype(np.uint8)
    points = np.concatenate([np.zeros((0, 3)), *(item.particles for item in objects)])
    return points, colors.repeat(counts, 0), np.array([item.id for item in objects], np.int64).repeat(counts)
