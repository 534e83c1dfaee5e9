"""Camera intrinsics. Pixel centres lie at whole coordinates; a box's edges lie between pixels."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nopa_ros.core.errors import MAX_IMAGE_SIDE, FrameError


def check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        raise FrameError("bad_image", f"the image is {width}x{height}; each side must be 1 to {MAX_IMAGE_SIDE} pixels")


@dataclass(frozen=True)
class Camera:
    """A pinhole camera, with OpenCV's distortion coefficients if it has any."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    cropped: bool = field(default=False, compare=False)  #: known to be cut from a larger image

    def __post_init__(self) -> None:
        check_size(self.width, self.height)
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not (all(map(math.isfinite, numbers)) and self.fx > 0 and self.fy > 0):
            raise FrameError("uncalibrated", f"the camera is uncalibrated (fx {self.fx}, fy {self.fy}); calibrate it")

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def fitted_to(self, width: int, height: int) -> "Camera":
        """The same lens on a resized image. Another aspect ratio means a crop, which cannot be guessed."""
        if (width, height) == (self.width, self.height):
            return self
        sx, sy = width / self.width, height / self.height
        if abs(sx / sy - 1) > 0.01:
            raise FrameError(
                "calibration_size",
                f"a {width}x{height} image cannot use a calibration for {self.width}x{self.height}; give each image "
                "its own CameraInfo (camera.camera_info_topic, camera.depth_info_topic)",
            )
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """x/z and y/z at the left, top, right and bottom edges of an undistorted image."""
        left, top = (-0.5 - self.cx) / self.fx, (-0.5 - self.cy) / self.fy
        return left, top, left + self.width / self.fx, top + self.height / self.fy

    def turned_clockwise(self) -> "Camera":
        distortion = self.distortion
        if distortion and not self.fisheye:  # The tangential, prism and tilt terms each have a direction.
            k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tilt_x, tilt_y = (*distortion, *[0.0] * 14)[:14]
            distortion = (k1, k2, p2, -p1, k3, k4, k5, k6, -s3, -s4, s1, s2, -tilt_y, tilt_x)[: len(distortion)]
        pinhole = self.height, self.width, self.fy, self.fx, self.height - 1 - self.cy, self.cx
        return Camera(*pinhole, distortion, self.fisheye, self.cropped)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels to (..., 2) x/z and y/z."""
        if not (self.distortion or self.fisheye) or not pixels.size:
            return (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        import cv2

        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        points = pixels.reshape(-1, 1, 2).astype(np.float64)
        return np.asarray(undistort(points, self.matrix, np.array(self.distortion))).reshape(pixels.shape)

    def boxes_in(self, other: "Camera", boxes: np.ndarray) -> np.ndarray:
        """(D, 4) boxes of this camera in the pixels of an undistorted camera with the same optical centre."""
        if other == self:
            return boxes
        x1, y1, x2, y2 = boxes.T - 0.5
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        midpoints = np.array([[x1, y], [x, y1], [x2, y], [x, y2]]).transpose(2, 0, 1)
        pixels = self.rays(midpoints) * (other.fx, other.fy) + (other.cx + 0.5, other.cy + 0.5)
        return pixels[:, [0, 1, 2, 3], [0, 1, 0, 1]]
