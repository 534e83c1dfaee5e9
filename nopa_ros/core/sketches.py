"""What the cameras have looked at: small depth images with their poses, which tell "gone" from "not looked at"."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

ROWS, COLUMNS = 48, 64
_NEAREST_M, _STEP = 0.15, 1.018  # Code 0 is no reading. Each later code is this many times farther than the last.
DEPTH_OF_CODE_M = np.r_[0, _NEAREST_M * _STEP ** np.arange(255)].astype(np.float32)
_TOLERANCE_M, _TOLERANCE_PER_M = 0.03, 0.02  # Between a point's depth and a sketch's.
RANGE_M = 5.0  #: Farther away, a sketch is too coarse to judge a point.


class Sketches(NamedTuple):
    """Oldest first."""

    world_T_cameras: np.ndarray = np.zeros((0, 4, 4))
    bounds: np.ndarray = np.zeros((0, 4))  #: x/z and y/z at the image's left, top, right and bottom edges
    images: Sequence[bytes] = ()  #: each has a code for each of ROWS x COLUMNS readings

    def subset(self, indices: Sequence[int]) -> "Sketches":
        rows = list(indices)
        return Sketches(self.world_T_cameras[rows], self.bounds[rows], [self.images[row] for row in rows])

    def moved(self, new_T_world: np.ndarray) -> "Sketches":
        return self._replace(world_T_cameras=new_T_world @ self.world_T_cameras)

    def depth_m(self, index: int) -> np.ndarray:
        return np.asarray(DEPTH_OF_CODE_M[np.frombuffer(self.images[index], np.uint8).reshape(ROWS, COLUMNS)])

    def rays(self, index: int) -> np.ndarray:
        """(ROWS, COLUMNS, 3) from the camera to where each reading would be at a depth of 1, in the world frame."""
        (left, top, right, bottom), (x_axis, y_axis, z_axis) = self.bounds[index], self.world_T_cameras[index, :3, :3].T
        across, down = left + _middles(COLUMNS) * (right - left), top + _middles(ROWS) * (bottom - top)
        return np.asarray(across[:, None] * x_axis + down[:, None, None] * y_axis + z_axis)

    def points(self, step: int) -> np.ndarray:
        """(N, 3) surface points in the world frame, from every `step`th row and column."""
        clouds, taken = [np.zeros((0, 3))], np.s_[step // 2 :: step, step // 2 :: step]
        for index, pose in enumerate(self.world_T_cameras):
            depth_m = self.depth_m(index)[taken]
            near = (depth_m > 0) & (depth_m < RANGE_M)
            clouds.append(self.rays(index)[taken][near] * depth_m[near, None] + pose[:3, 3])
        return np.vstack(clouds)

    def testimony(self, points: np.ndarray, slack_m: float = 0.0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each sketch, the indices of the (N, 3) points that it shows, and of those that it sees through.

        `slack_m` allows for more than the usual error of pose.
        """
        from scipy.ndimage import generate_binary_structure, minimum_filter
        from scipy.spatial import KDTree

        reach_m = RANGE_M * np.sqrt(1 + 2 * np.square(self.bounds).max(initial=0))
        nearest_m, _ = KDTree(points).query(self.world_T_cameras[:, :3, 3], distance_upper_bound=reach_m)
        near = np.flatnonzero(nearest_m < reach_m)
        for index, camera_T_world in zip(near, np.linalg.inv(self.world_T_cameras[near]), strict=True):
            (_, _, z), pixels = reproject(points.T, camera_T_world, self.bounds[index])
            if not len(seen := np.flatnonzero((pixels >= 0) & (z < RANGE_M))):
                continue
            z, pixels, depth_m = z[seen], pixels[seen], self.depth_m(int(index))
            # An error of pose alone makes a ray pass a thin part, so the rays beside it must pass too.
            beside_m = minimum_filter(np.where(depth_m > 0, depth_m, np.inf), footprint=generate_binary_structure(2, 1))
            reading_m, tolerance_m = depth_m.take(pixels), slack_m + _TOLERANCE_M + _TOLERANCE_PER_M * z
            pierced = (reading_m > 0) & (beside_m.take(pixels) > z + tolerance_m)
            yield seen[(reading_m > 0) & (np.abs(reading_m - z) < tolerance_m)], seen[pierced]


def reproject(
    points: np.ndarray, camera_T_points: np.ndarray, bounds: np.ndarray, shape: tuple[int, ...] = (ROWS, COLUMNS)
) -> tuple[np.ndarray, np.ndarray]:
    """(..., 3, N) points in the frames of (..., 4, 4) cameras, and the flat index of the pixel that each lands on.

    The images have (..., 4) `bounds` and this `shape`. The index is -1 for a point that is out of view, or NaN.
    """
    moved = camera_T_points[..., :3, :3] @ points
    moved += camera_T_points[..., :3, 3:]
    corner, sides = bounds[..., :2, None], np.array(shape[::-1], moved.dtype)[:, None]
    with np.errstate(all="ignore"):
        places = np.floor((moved[..., :2, :] / moved[..., 2:, :] - corner) * (sides / (bounds[..., 2:, None] - corner)))
        in_view = ((places >= 0) & (places < sides)).all(-2) & (moved[..., 2, :] > 0)
        return moved, np.where(in_view, places[..., 1, :] * shape[1] + places[..., 0, :], -1).astype(np.intp)


def _middles(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


@lru_cache(maxsize=4)
def code_of_each_mm(min_depth_m: float, max_depth_m: float) -> np.ndarray:
    """By a reading's whole number of millimetres. The first and the last are no reading."""
    depth_m = (np.arange(int(1000 * max_depth_m) + 2) + 0.5) / 1000
    usable = (depth_m > max(min_depth_m, _NEAREST_M)) & (depth_m < max_depth_m)
    return np.where(usable, np.minimum(np.log(depth_m / _NEAREST_M) / np.log(_STEP) + 1.5, 255), 0).astype(np.uint8)
