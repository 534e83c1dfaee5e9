"""The floor's height for each storey and under each camera, from the level surfaces that the sketches show."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nopa_ros.core.sketches import RANGE_M, Sketches
from nopa_ros.floor.evidence import DEEPEST_M, DRIFT_M

_BIN_M = 0.04  # Of a histogram of heights. A surface may lie across three bins.
_BELOW_CAMERA_M = (0.05, 3.0)  # Where a floor can be.
_STEP = 2  # Every other reading is enough, and makes a slope less noisy.
_MIN_UPNESS = 0.9  # The cosine of the steepest slope that counts as level.
_MIN_STOREY_M = 2.0  # Between two floors. Whatever is nearer above a floor is furniture, or a landing.
_FLOOR_SHARE = 0.15  # A floor shows this share of the largest surface that would be in its storey.
_MIN_FLOOR_M2 = 1.0  # That all sketches together must show.
_SQUARE_M, _SQUARE_SHARE = 0.5, 0.6  # One can stand on a square that is this much level. A stair's tread is narrower.
_HELD_OVER_M = 0.15  # A camera that is this much nearer than usual to what is under it is held over furniture.


class Outline(NamedTuple):
    """What matters about a sketch before its tiles are worked out."""

    low: np.ndarray  #: the least x and y that it shows
    high: np.ndarray
    heights_m: np.ndarray  #: of its level surfaces, by bin
    areas_m2: np.ndarray
    squares: np.ndarray  #: those that it shows to be level, as `_squares` numbers them
    squares_z: np.ndarray


def _squares(points: np.ndarray) -> np.ndarray:
    """A number for the square that each point is in, seen from above."""
    return np.asarray(np.floor(points[:, :2] / _SQUARE_M).astype(np.int64) @ (2**32, 1))


def _level_squares(middles: np.ndarray, areas_m2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers and the heights of the squares that small level patches cover, all at one height."""
    squares, members = np.unique(_squares(middles), return_inverse=True)
    totals_m2 = np.bincount(members, areas_m2)
    heights_m = np.bincount(members, areas_m2 * middles[:, 2]) / totals_m2
    astray = np.bincount(members, np.abs(middles[:, 2] - heights_m[members]) > _BIN_M)
    is_level = (totals_m2 > _SQUARE_SHARE * _SQUARE_M**2) & (astray == 0)
    return squares[is_level], heights_m[is_level]


def outline(sketches: Sketches, index: int) -> Outline:
    depth_m, origin = sketches.depth_m(index)[::_STEP, ::_STEP], sketches.world_T_cameras[index, :3, 3]
    points = origin + sketches.rays(index)[::_STEP, ::_STEP] * np.minimum(depth_m, RANGE_M)[..., None]
    usable = (depth_m > 0) & (depth_m < RANGE_M)
    # Each quadrilateral of four readings has half the cross product of its diagonals as its area and normal.
    areas = np.cross(points[1:, :-1] - points[:-1, 1:], points[1:, 1:] - points[:-1, :-1]) / 2
    corners = np.stack([points[1:, 1:], points[1:, :-1], points[:-1, 1:], points[:-1, :-1]])
    middles, corners_z = corners.mean(0), corners[..., 2]
    below_m = origin[2] - middles[..., 2]
    level = usable[1:, 1:] & usable[1:, :-1] & usable[:-1, 1:] & usable[:-1, :-1]
    level &= (np.abs(areas[..., 2]) > _MIN_UPNESS * np.linalg.norm(areas, axis=2)) & (np.ptp(corners_z, 0) < 2 * _BIN_M)
    level &= (below_m > _BELOW_CAMERA_M[0]) & (below_m < _BELOW_CAMERA_M[1])
    seen = np.vstack([origin, points.reshape(-1, 3)])[:, :2]
    middles, areas_m2 = middles[level], np.abs(areas[level, 2])
    return Outline(seen.min(0), seen.max(0), *_binned(middles[:, 2], areas_m2), *_level_squares(middles, areas_m2))


def _binned(heights_m: np.ndarray, areas_m2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean height and the area in each bin that is not empty, lowest first."""
    _, bins = np.unique(np.floor(heights_m / _BIN_M), return_inverse=True)
    totals_m2 = np.bincount(bins, areas_m2)
    return np.bincount(bins, areas_m2 * heights_m) / totals_m2, totals_m2


def _lowest_floor(heights_m: np.ndarray, areas_m2: np.ndarray) -> float | None:
    """The lowest surface that is not dwarfed by one above it, as a landing or a reflection is."""
    rises_m = heights_m - heights_m[:, None]
    members = np.abs(rises_m) < 1.5 * _BIN_M
    surfaces_m2 = members @ areas_m2
    largest_above_m2 = (surfaces_m2 * ((rises_m >= 0) & (rises_m < _MIN_STOREY_M))).max(1, initial=0)
    is_peak = surfaces_m2 >= (surfaces_m2 * (np.abs(rises_m) < DRIFT_M)).max(1, initial=0)
    floors = np.flatnonzero(is_peak & (surfaces_m2 >= np.maximum(_MIN_FLOOR_M2, _FLOOR_SHARE * largest_above_m2)))
    return float(np.average(heights_m, weights=areas_m2 * members[floors[0]])) if len(floors) else None


def find_storeys(outlines: list[Outline]) -> list[float]:
    """The heights of their floors, lowest first."""
    heights_m, areas_m2 = _binned(
        np.concatenate([item.heights_m for item in outlines]), np.concatenate([item.areas_m2 for item in outlines])
    )
    floors_z, above = list[float](), np.ones(len(heights_m), bool)
    while (floor_z := _lowest_floor(heights_m[above], areas_m2[above])) is not None:
        floors_z.append(floor_z)
        above = heights_m > floor_z + _MIN_STOREY_M
    return floors_z


def floors_under(cameras: np.ndarray, outlines: list[Outline], floor_z: float) -> np.ndarray:
    """The floor's height under each of a storey's (N, 3) cameras, or else under the nearest for which it was seen."""
    squares = np.concatenate([item.squares for item in outlines])
    heights_m, own_squares = np.concatenate([item.squares_z for item in outlines]), _squares(cameras)
    passed = np.isin(squares, own_squares) & (heights_m > floor_z - DEEPEST_M)
    if not passed.any():
        return np.full(len(cameras), floor_z)
    squares, members = np.unique(squares[passed], return_inverse=True)
    squares_z = ndimage.median(heights_m[passed], members, np.arange(len(squares)))
    known = np.isin(own_squares, squares)
    places, under_z = cameras[known], np.asarray(squares_z)[squares.searchsorted(own_squares[known])]
    stands = places[:, 2] - under_z > np.median(places[:, 2] - under_z) - _HELD_OVER_M
    return np.asarray(under_z[stands][KDTree(places[stands, :2]).query(cameras[:, :2])[1]])
