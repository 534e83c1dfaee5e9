"""Boxes, upright cylinders and ellipsoids: where rays hit them, and points on their surfaces."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nopa_ros.core.camera import Camera

Shape = Literal["box", "cylinder", "ball"]
_ROUND_AXES = {"box": 0, "cylinder": 2, "ball": 3}  # the first axes are round, the others flat
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


def yaw_matrix(yaw: float) -> np.ndarray:
    return np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])


@dataclass(frozen=True)
class Solid:
    shape: Shape
    centre: np.ndarray
    axes: np.ndarray  #: (3, 3) takes the unit shape, which spans -1 to 1, to the room

    def window(self, camera: Camera, pose: np.ndarray) -> tuple[slice, slice] | None:
        """The pixels that the solid can cover."""
        x, y, z = ((_CORNERS @ self.axes.T + self.centre - pose[:3, 3]) @ pose[:3, :3]).T
        if z.max() <= 0:
            return None
        if z.min() <= 0.01 or camera.distortion:
            return slice(None), slice(None)
        u, v = camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy
        if u.max() < 0 or v.max() < 0 or u.min() > camera.width or v.min() > camera.height:
            return None
        return slice(max(0, int(v.min())), int(v.max()) + 2), slice(max(0, int(u.min())), int(u.max()) + 2)

    def hit(self, rays: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Depth along each of the (3, h, w) camera rays; infinite where it misses."""
        to_unit, count = np.linalg.inv(self.axes), _ROUND_AXES[self.shape]
        origin = (to_unit @ (pose[:3, 3] - self.centre)).astype(np.float32)[:, None, None]
        direction = np.tensordot((to_unit @ pose[:3, :3]).astype(np.float32), rays, 1)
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
