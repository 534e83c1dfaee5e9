"""One frame's depth and camera, on the device and in the map's frame."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from nopa_ros.config import FusionConfig
from nopa_ros.core.frame import Frame

#: A box x1, y1, x2, y2 times this is its "reach": how far it goes left, up, right and down. Larger is always outside.
REACH = np.array([-1, -1, 1, 1], np.float32)


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Free on the CPU. On CUDA, a copy that does not wait for the work already queued."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def download(tensor: Tensor) -> np.ndarray:
    """The only way in which fusion waits for the device."""
    return tensor.cpu().numpy()


def sample(image: Tensor, places: Tensor) -> Tensor:
    """(B, n) values of a (1, 1, h, w) image at (B, 2, n) places; 0 outside it."""
    return grid_sample(image, places.mT[None], "nearest", align_corners=False)[0, 0]


class View:
    """A place in the image runs from -1 to 1 on both axes, so that nothing here depends on the resolution."""

    def __init__(self, frame: Frame, map_T_camera: np.ndarray, config: FusionConfig, device: torch.device) -> None:
        camera = frame.depth_camera
        self.device, self.position = device, map_T_camera[:3, 3].astype(np.float32)
        self.min_depth_m, self.max_depth_m = config.min_depth_m, config.max_depth_m
        self._frame, self._depth = frame, upload(np.require(frame.depth_m, np.float32, "CW")[None, None], device)
        fx, fy = 2 * camera.fx / camera.width, 2 * camera.fy / camera.height
        cx, cy = (2 * camera.cx + 1) / camera.width - 1, (2 * camera.cy + 1) / camera.height - 1
        self.focal = np.array([fx, fy, fx, fy], np.float32)
        rotation = map_T_camera[:3, :3]
        rows = np.zeros((8, 5), np.float32)
        rows[:5, :3] = np.array([[-fx, 0, -cx], [0, -fy, -cy], [fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ rotation.T
        rows[:5, 3] = rows[:5, :3] @ -self.position
        rows[5:, :3] = rotation @ np.array([[1 / fx, 0, -cx / fx], [0, 1 / fy, -cy / fy], [0, 0, 1]])
        rows[5:, 3] = self.position
        self._projection = rows[:5]
        on_device = upload(rows, device)
        self._to_image, self._to_image_offset = on_device[:5, :3], on_device[:5, 3:4]
        self._to_ray, self._to_ray_offset, self._origin = on_device[5:, :2], on_device[5:, 2:3], on_device[5:, 3:4]

    def places(self, boxes: np.ndarray) -> np.ndarray:
        """(D, 4) boxes in colour pixels as places, cut to the depth image."""
        camera = self._frame.depth_camera
        scale = np.array([2 / camera.width, 2 / camera.height] * 2, np.float32)
        boxes = self._frame.camera.boxes_in(camera, boxes).astype(np.float32) * scale - 1
        return np.minimum(np.maximum(boxes, -1), 1)

    def depth_at(self, places: Tensor, invalid: float) -> Tensor:
        """(B, n) metres; `invalid` outside the image and where there is no reading."""
        return torch.threshold_(sample(self._depth, places).nan_to_num_(0, 0), self.min_depth_m, invalid)

    def unproject(self, places: Tensor, depth: Tensor) -> Tensor:
        """(B, 2, n) places at (B, n) depths to (B, 3, n) points (eq. 6)."""
        rays = torch.baddbmm(self._to_ray_offset, self._to_ray.expand(len(places), 3, 2), places)
        return torch.addcmul(self._origin, rays, depth[:, None])

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(B, 3, n) points to their (B, 4, n) reach and (B, n) depth. Those behind the camera land far outside."""
        scaled = torch.baddbmm(self._to_image_offset, self._to_image.expand(len(points), 5, 3), points)
        depth = scaled[:, 4:].clamp_min(1e-6)
        return scaled[:, :4] / depth, depth[:, 0]

    def in_frustum(self, spheres: np.ndarray, reach: float) -> np.ndarray:
        """Which of the (5, N) spheres (x, y, z, 1, radius), enlarged by `reach`, touch the space that is in view."""
        planes = self._projection[4] - self._projection
        planes[4] = -self._projection[4]
        planes[4, 3] += self.max_depth_m
        planes[:, 4] = reach * np.sqrt(np.square(planes[:, :3]).sum(1))
        return ((planes @ spheres).min(0) > 0).nonzero()[0]
