"""How well the stations' depth agrees under some poses. This is the evidence between explanations of a correction."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nopa_ros.core.pose import LEVER_M
from nopa_ros.core.sketches import COLUMNS, DEPTH_OF_CODE_M, ROWS, reproject
from nopa_ros.slam.stations import FIXED

_SIDE = 4  # A sketch is cut into square patches with this many readings a side. A flat one gives a point and a plane.
_GRID = ROWS // _SIDE, COLUMNS // _SIDE
_PATCHES = _GRID[0] * _GRID[1]
_INVERSE_DEPTH_OF_CODE = np.r_[0, 1 / DEPTH_OF_CODE_M[1:]].astype(np.float32)
_MIN_READINGS = 8  # Of a patch's 16. Real depth is full of holes.
_FLAT = 0.02  # The share of its depth by which a flat patch may be rough. A sketch's steps alone make 0.005.
_NOISE_M, _NOISE_PER_M = 0.02, 0.01  # The error of a point, and its growth with depth.
_COARSE = 4.0  # Times that, for agreement that is only rough.
_IN_FRONT = 0.85  # A point at less than this share of the other view's depth would have blocked that view.
_LEVEL = 0.8  # The cosine of a level surface's slope. Floors agree under any shift or turn, and so prove nothing.
_NEIGHBOURS_M = (0.0, 0.5, 1.2)  # A station is compared with those that lie this far back along its track.
_RETURN_M = 4.0  # A station that lies farther back, and shows the same place, is from an earlier pass.
_SAME_PLACE_M = 2.5  # How far apart such views may be.


class _Landings(NamedTuple):
    """For P pairs of stations, the first's N points on the second's patches, in the second's frame; or NaN."""

    points: np.ndarray  #: (P, 3, N)
    normals: np.ndarray  #: (P, 3, N)
    errors_m: np.ndarray  #: (P, N) behind the plane
    noise_m: np.ndarray  #: (P, N)
    seen_through: np.ndarray  #: (P, N)


def _patches(stations: np.ndarray) -> np.ndarray:
    """(8, S, N) in the camera: a point, the unit normal and the distance of its plane, and the least depth; or NaN."""
    codes = stations["image"].reshape(-1, _GRID[0], _SIDE, _GRID[1], _SIDE).transpose(2, 4, 0, 1, 3)
    inverse = _INVERSE_DEPTH_OF_CODE[codes.reshape(_SIDE**2, -1)]
    read = (inverse > 0).astype(np.float32)
    # On a plane, one over the depth is linear in x/z and y/z, and its coefficients are the plane's normal.
    down, across = (np.indices((_SIDE, _SIDE), np.float32).reshape(2, -1) + 0.5) / _SIDE - 0.5
    design, count = np.c_[across, down, np.ones_like(down)], read.sum(0)
    enough = count >= _MIN_READINGS
    moments = read.T[enough] @ (design[:, :, None] * design[:, None]).reshape(-1, 9)
    fit, sums = np.full((3, len(count)), np.nan, np.float32), design.T @ inverse
    fit[:, enough] = np.linalg.solve(moments.reshape(-1, 3, 3), sums.T[enough, :, None])[..., 0].T
    fit[:, np.square(inverse).sum(0) - (fit * sums).sum(0) >= count * (_FLAT * fit[2]) ** 2] = np.nan
    slopes, middle = fit[:2].reshape(2, -1, _PATCHES), fit[2].reshape(-1, _PATCHES)
    corner, far_corner = stations["bounds"].T.reshape(2, 2, -1, 1)
    size = (far_corner - corner) / np.reshape(_GRID[::-1], (2, 1, 1))
    rays, slopes = corner + size * (np.indices(_GRID)[::-1].reshape(2, 1, -1) + 0.5), slopes / size
    plane = np.array([*slopes, middle - (slopes * rays).sum(0)])
    distance_m, nearest_m = 1 / np.linalg.norm(plane, axis=0), 1 / np.where(enough, inverse.max(0), np.nan)
    return np.array([*rays / middle, 1 / middle, *plane * distance_m, distance_m, nearest_m.reshape(-1, _PATCHES)])


def _closeness(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fine and coarse, from 1 down to 0, for errors in units of the noise. NaN gives 0."""
    squares = np.square(errors)
    return np.fmax(1 / (1 + squares), 0), np.fmax(np.square(1 / (1 + squares / _COARSE**2)), 0)


class Surfaces:
    """The stations' flat patches. `pairs` are (P, 2) indices, and `poses` are of all stations, in the map's frame."""

    def __init__(self, stations: np.ndarray) -> None:
        self._stations, self._known = stations, np.zeros(len(stations), bool)
        self._patches = np.zeros((8, len(stations), _PATCHES), np.float32)

    def _land(self, pairs: np.ndarray, poses: np.ndarray) -> _Landings:
        needed = np.unique(pairs[~self._known[pairs]])
        self._patches[:, needed], self._known[needed] = _patches(self._stations[needed]), True
        own, other = pairs.T
        other_T_own = (np.linalg.inv(poses[other]) @ poses[own]).astype(np.float32)
        own_points = self._patches[:3, own].swapaxes(0, 1)
        points, patches = reproject(own_points, other_T_own, self._stations["bounds"][other], _GRID)
        found = self._patches[3:].reshape(5, -1).take(other[:, None] * _PATCHES + patches, 1)
        normals, distances_m, nearest_m = found[:3].swapaxes(0, 1), found[3], found[4]
        # Otherwise the two see opposite sides, as of a wall between two rooms.
        same_side = (other_T_own[:, None, :3, 3] @ normals)[:, 0] < distances_m
        errors_m = np.where((patches >= 0) & same_side, (normals * points).sum(1) - distances_m, np.nan)
        noise_m = _NOISE_M + _NOISE_PER_M * np.maximum(own_points[:, 2], points[:, 2])
        return _Landings(points, normals, errors_m, noise_m, (patches >= 0) & (points[:, 2] < _IN_FRONT * nearest_m))

    def compare(self, pairs: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(3, P) shares of the first's points: on the second's upright planes, in line with them, and seen through."""
        landed = self._land(pairs, poses)
        upright = np.abs(poses[pairs[:, 1], 2:3, :3].astype(np.float32) @ landed.normals)[:, 0] < _LEVEL
        fine, coarse = _closeness(landed.errors_m / landed.noise_m)
        return np.array([upright * (fine + coarse) / 2, upright & (coarse > 0), landed.seen_through]).mean(2)

    def closeness(self, pairs: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(2, P) shares of the first's points: on any of the second's planes, and in line with them."""
        landed = self._land(pairs, poses)
        fine, _ = _closeness(landed.errors_m / landed.noise_m)
        return np.array([fine, ~np.isnan(landed.errors_m)]).mean(2)

    def misfit(self, pairs: np.ndarray, poses: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """The (P, 6, 6) curvature and (P, 6) slope of the points' squared errors, for a twist of the first station.

        `blur` is 1, or more to reach surfaces that are still far apart.
        """
        landed, other = self._land(pairs, poses), poses[pairs[:, 1]]
        fine, coarse = _closeness(landed.errors_m / landed.noise_m / blur)
        roots = np.sqrt(np.sqrt(fine) * coarse / _PATCHES) / landed.noise_m
        (x, y, z), (nx, ny, nz) = landed.points.swapaxes(0, 1), landed.normals.swapaxes(0, 1)
        terms = np.stack([y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, nx, ny, nz, landed.errors_m], 1)
        terms = np.where(roots[:, None] > 0, roots[:, None] * terms, 0)
        sums = terms @ terms.swapaxes(1, 2)
        to_map = np.zeros((len(pairs), 6, 6))
        to_map[:, :3, :3] = to_map[:, 3:, 3:] = other[:, :3, :3]
        to_map[:, :3, 3:] = np.cross(other[:, :3, 3:], other[:, :3, :3], axis=1)
        return to_map @ sums[:, :6, :6] @ to_map.swapaxes(1, 2), (to_map @ sums[:, :6, 6:])[..., 0]


def neighbours(stations: np.ndarray, probes: np.ndarray, lags_m: tuple[float, ...] = _NEIGHBOURS_M) -> np.ndarray:
    """(P, 2) the `probes`, which are on one track, each with stations of its camera from just before."""
    pairs = [np.zeros((0, 2), int)]
    for camera in np.unique(stations["camera"][probes]):
        own = np.flatnonzero((stations["camera"] == camera) & (stations["track"] == stations["track"][probes[0]]))
        places, travel_m = np.flatnonzero(np.isin(own, probes)), stations["travel_m"][own]
        for lag_m in lags_m:
            before = np.minimum(travel_m.searchsorted(travel_m[places] - lag_m, "right"), places) - 1
            pairs.append(np.c_[own[places], own[before]][before >= 0])
    return np.concatenate(pairs)


def revisits(stations: np.ndarray, probes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(P, 2) the `probes` that show a place which another pass showed, each with the most alike of those views."""
    views, travel_m = np.c_[poses[:, :3, 3] + LEVER_M * poses[:, :3, 2], poses[:, :3, 2]], stations["travel_m"]
    earlier = (travel_m < travel_m[probes, None] - _RETURN_M) | (stations["track"] == FIXED)
    distances_m = np.where(earlier, cdist(views[probes], views), np.inf)
    return np.asarray(np.c_[probes, distances_m.argmin(1)][distances_m.min(1) < _SAME_PLACE_M])
