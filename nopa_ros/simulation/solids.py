"""Boxes, upright cylinders and ellipsoids: where rays hit them, and points on their surfaces."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nopa_ros.core.camera import Camera

Shape = Literal["box", "cylinder", "ball"]
_ROUND_AXES = {"box": 0, "cylinder": 2, "ball": 3}  # the first axes are round, the others flat
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_NEAREST_M = 0.01  # A corner that is nearer has no useful place in the image.


def yaw_matrix(yaw: float) -> np.ndarray:
    return np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])


@dataclass(frozen=True)
class Solid:
    shape: Shape
    centre: np.ndarray
    axes: np.ndarray  #: (3, 3) takes the unit shape, which spans -1 to 1, to the room

    @cached_property
    def corners(self) -> np.ndarray:
        return np.asarray(_CORNERS @ self.axes.T + self.centre)

    @cached_property
    def _to_unit(self) -> np.ndarray:
        return np.linalg.inv(self.axes)

    def hit(self, rays: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Depth along each of the (3, h, w) camera rays; infinite where it misses."""
        to_unit, count = self._to_unit, _ROUND_AXES[self.shape]
        origin = (to_unit @ (pose[:3, 3] - self.centre)).astype(np.float32)[:, None, None]
        direction = ((to_unit @ pose[:3, :3]).astype(np.float32) @ rays.reshape(3, -1)).reshape(rays.shape)
        enter, leave = np.zeros(rays.shape[1:], np.float32), np.full(rays.shape[1:], np.inf, np.float32)
        with np.errstate(all="ignore"):
            if count:
                a = np.square(direction[:count]).sum(0)
                middle = -(direction[:count] * origin[:count]).sum(0) / a
                half = np.sqrt((1 - np.square(origin[:count] + middle * direction[:count]).sum(0)) / a)
                enter, leave = middle - half, middle + half
            for axis in range(count, 3):
                middle, half = -origin[axis] / direction[axis], np.abs(1 / direction[axis])
                enter, leave = np.maximum(enter, middle - half), np.minimum(leave, middle + half)
            return np.where((enter < leave) & (enter > 0), enter, np.float32(np.inf))

    def surface(self, spacing_m: float) -> np.ndarray:
        steps = [np.linspace(-1, 1, 2 + int(2 * half / spacing_m)) for half in np.linalg.norm(self.axes, axis=0)]
        grid = np.stack(np.meshgrid(*steps), -1).reshape(-1, 3)
        grid, count = grid[np.abs(grid).max(1) == 1], _ROUND_AXES[self.shape]
        if count:
            part = grid[:, :count]
            part *= np.abs(part).max(1, keepdims=True) / np.linalg.norm(part, axis=1, keepdims=True).clip(1e-9)
        return grid @ self.axes.T + self.centre


def windows(corners: np.ndarray, camera: Camera, pose: np.ndarray) -> Iterator[tuple[int, tuple[slice, slice]]]:
    """For the (N, 8, 3) corners of solids: the index of each that may be in view, and the pixels that it can cover."""
    points, size = (corners - pose[:3, 3]) @ pose[:3, :3], np.array([camera.width, camera.height])
    depth, scaled = points[..., 2:], points @ camera.matrix[:2].T  # The second holds pixels times their depth.
    in_view = depth.max((1, 2)) > 0
    if not camera.distortion:  # A solid is out of view if all its corners are beyond one of the image's edges.
        in_view &= ((scaled.max(1) >= 0) & ((scaled - size * depth).min(1) <= 0)).all(1)
    for index in np.flatnonzero(in_view).tolist():
        if camera.distortion or depth[index].min() <= _NEAREST_M:
            yield index, (slice(None), slice(None))
        else:
            pixels = (scaled[index] / depth[index]).astype(int)
            (left, top), (right, bottom) = pixels.min(0).clip(0), pixels.max(0) + 2
            yield index, (slice(top, bottom), slice(left, right))
