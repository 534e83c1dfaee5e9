"""A closer search for small things: in four overlapping tiles of an image, each of which the network sees enlarged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nopa_ros.core.vocabulary import Term

_TILE_SHARE = 0.6  # Of each side, so that anything up to a fifth of the image lies whole in some tile.
_LEAST_SIDE_PX = 400  # The networks enlarge a smaller image so much already that its tiles show nothing more.
_EDGE_SHARE = 0.02  # A box this near to a tile's edge, as a share of the tile, is cut off by it.
_SMALL_M = 0.25
_SMALL_SHARE = 1 / 3  # Of a tile's sides. The whole image shows a larger thing well enough.


class Tile(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.bottom, self.left : self.right]


def tiles_of(height: int, width: int) -> list[Tile]:
    if max(height, width) < _LEAST_SIDE_PX:
        return []
    down, across = round(_TILE_SHARE * height), round(_TILE_SHARE * width)
    return [Tile(x, y, x + across, y + down) for y in (0, height - down) for x in (0, width - across)]


def can_be_small(terms: Sequence[Term]) -> np.ndarray:
    """(N,) A tile shows parts of furniture, whose boxes would only spoil those of the whole image."""
    return np.array([max(term.height_m[0], term.length_m[0]) < _SMALL_M for term in terms])


def small_finds(rows: np.ndarray, tile: Tile, size: Sequence[int], is_small_name: np.ndarray) -> np.ndarray:
    """Those of a tile's `kept_rows` that show a whole small thing, in the image's pixels."""
    (height, width), corners = size, np.array(tile, np.float32)
    sides_px, boxes = np.tile(corners[2:] - corners[:2], 2), rows[:, :4] + np.tile(corners[:2], 2)
    is_cut = (np.abs(boxes - corners) < _EDGE_SHARE * sides_px) & (corners != (0, 0, width, height))
    is_small = (boxes[:, 2:] - boxes[:, :2] < _SMALL_SHARE * sides_px[:2]).all(1)
    return np.asarray(np.c_[boxes, rows[:, 4:]][is_small & is_small_name[rows[:, -1].astype(int)] & ~is_cut.any(1)])
