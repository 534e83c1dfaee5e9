"""What the page, the point cloud and the RViz markers have in common."""

import colorsys
import itertools
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import SceneObject

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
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
    return np.asarray(_CORNERS * sizes[:, None] @ Rotation.from_quat(turns).as_matrix().swapaxes(1, 2) + centres[:, None])
