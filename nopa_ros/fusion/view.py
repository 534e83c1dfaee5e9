"""One frame's depth and camera, on the device and in the map's frame."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import FusionConfig
from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame

#: A box x1, y1, x2, y2 times this is its "reach": how far it goes left, up, right and down. Larger is always outside.
REACH = np.array([-1, -1, 1, 1], np.float32)
_NEAREST, _ZERO_OUTSIDE = 1, 0  # grid_sample's modes


@lru_cache(maxsize=64)
def constant(value: float) -> Tensor:
    """A number that works with any device. Torch would wrap a Python number anew at each use, doubling a small op."""
    return torch.tensor(value, dtype=torch.float32, device="cpu")


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Free on the CPU. On CUDA, a copy that does not wait for the work already queued."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)


def download(tensor: Tensor) -> np.ndarray:
    """The only way in which fusion waits for the device."""
    return tensor.cpu().numpy()


def sample(image: Tensor, places: Tensor) -> Tensor:
    """(B, n) values of a (1, 1, h, w) image at (B, 2, n) places; 0 outside it."""
    return torch.grid_sampler_2d(image, places.mT.unsqueeze(0), _NEAREST, _ZERO_OUTSIDE, False).squeeze((0, 1))


class _Lens(NamedTuple):
    focal: np.ndarray  #: (4,) places per unit of tangent
    per_pixel: np.ndarray  #: (4,)
    to_image: np.ndarray  #: (10, 3) camera to reach times depth, and depth; then the five planes of the frustum
    to_ray: np.ndarray  #: (4, 4) place to ray, with room for a translation


@lru_cache(maxsize=16)
def _lens(camera: Camera) -> _Lens:
    sx, sy = 2 / camera.width, 2 / camera.height
    fx, fy, cx, cy = camera.fx * sx, camera.fy * sy, (camera.cx + 0.5) * sx - 1, (camera.cy + 0.5) * sy - 1
    rows = np.array([[-fx, 0, -cx], [0, -fy, -cy], [fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    planes = np.vstack([rows[4] - rows[:4], -rows[4]])
    to_ray = np.eye(4)
    to_ray[:3, :3] = np.linalg.inv(rows[2:])
    focal, per_pixel = np.array([[fx, fy] * 2, [sx, sy] * 2], np.float32)
    return _Lens(focal, per_pixel, np.vstack([rows, planes / np.linalg.norm(planes, axis=1, keepdims=True)]), to_ray)


class View:
    """A place in the image runs from -1 to 1 on both axes, so that nothing here depends on the resolution."""

    def __init__(self, frame: Frame, map_T_camera: np.ndarray, config: FusionConfig, device: torch.device) -> None:
        self._frame, self._config, self.device = frame, config, device
        self._lens = lens = _lens(frame.depth_camera)
        self._depth = upload(np.require(frame.depth_m, np.float32, ["C", "W"])[None, None], device)
        self.focal, self.max_depth = lens.focal, constant(config.max_depth_m)
        rows = np.empty((13, 5), np.float32)
        rows[:3, :4] = map_T_camera[:3] @ lens.to_ray
        rows[3:, :3] = directions = lens.to_image @ map_T_camera[:3, :3].T
        rows[3:, 3] = directions @ -map_T_camera[:3, 3]
        self.position, self._planes = rows[:3, 3], rows[8:]
        to_ray, to_image = upload(rows[None, :8, :4].copy(), device).split_with_sizes((3, 5), 1)
        self._to_ray, self._ray_offset, self._origin = to_ray.split_with_sizes((2, 1, 1), 2)
        self._to_image, self._image_offset = to_image.split_with_sizes((3, 1), 2)
        self.height = self._origin.select(1, 2)

    def places(self, boxes: np.ndarray) -> np.ndarray:
        """(D, 4) boxes in colour pixels as places, cut to the depth image."""
        boxes = self._frame.camera.boxes_in(self._frame.depth_camera, boxes) * self._lens.per_pixel - 1
        return np.minimum(np.maximum(boxes, -1), 1, dtype=np.float32)

    def depth_at(self, places: Tensor, invalid: float) -> Tensor:
        """(B, n) metres; `invalid` outside the image and where there is no reading."""
        return torch.threshold_(sample(self._depth, places).nan_to_num_(0, 0), self._config.min_depth_m, invalid)

    def unproject(self, places: Tensor, depth: Tensor) -> Tensor:
        """(B, 2, n) places at (B, n) depths to (B, 3, n) points (eq. 6)."""
        rays = torch.baddbmm(self._ray_offset, self._to_ray.expand(places.shape[0], 3, 2), places)
        return torch.addcmul(self._origin, rays, depth.unsqueeze(1))

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(B, 3, n) points to their (B, 4, n) reach and (B, n) depth. Those behind the camera land far outside."""
        scaled = torch.baddbmm(self._image_offset, self._to_image.expand(points.shape[0], 5, 3), points)
        reach, depth = scaled.split_with_sizes((4, 1), 1)
        return reach.div_(depth.clamp_min_(1e-6)), depth.squeeze(1)

    def in_frustum(self, spheres: np.ndarray, reach: float) -> np.ndarray:
        """Which of the (5, N) spheres (x, y, z, 1, radius), enlarged by `reach`, touch the space that is in view."""
        planes = self._planes.copy()
        planes[4, 3] += self._config.max_depth_m
        planes[:, 4] = reach
        return ((planes @ spheres).min(0) > 0).nonzero()[0]
