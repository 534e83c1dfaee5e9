"""CameraInfo messages read as cameras, and depth brought into the colour camera's frame."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError
from nopa_ros.core.tally import Tally

_COEFFICIENTS = {"": 14, "plumb_bob": 14, "radtan": 14, "rational_polynomial": 14, "equidistant": 4, "fisheye": 4}


def _field(info: Any, name: str) -> list[float]:
    """ROS 1 spells K, P and D in capitals."""
    return [float(value) for value in getattr(info, name if hasattr(info, name) else name.upper())]


def camera_from_info(info: Any, shape: tuple[int, ...], rectified: bool, notes: Tally) -> Camera:
    """The camera that took an image of `shape`. K and D describe a raw image, P a rectified one."""
    k, p, d = _field(info, "k"), _field(info, "p"), _field(info, "d")
    matrices = {"K": (k[0], k[4], k[2], k[5]), "P": (p[0], p[5], p[2], p[6])}
    order = "PK" if rectified else "KP"
    usable = [name for name in order if np.isfinite(matrices[name]).all() and min(matrices[name][:2]) > 0]
    if not usable:
        raise FrameError("uncalibrated", "CameraInfo has neither K nor P: the camera is uncalibrated; calibrate it")
    if usable[0] != order[0]:
        notes.add("empty_matrix", f"CameraInfo's {order[0]} is empty; using its {usable[0]}")
    fx, fy, cx, cy = matrices[usable[0]]
    model, distortion = info.distortion_model.lower(), ()
    fisheye = _COEFFICIENTS.get(model) == 4 and not rectified and usable[0] == "K"
    if (any(d) or fisheye) and not rectified and usable[0] == "K":
        if model not in _COEFFICIENTS:
            raise FrameError("uncalibrated", f"unknown distortion model {model!r}; use the rectified image topic")
        distortion = tuple((d + [0.0] * 14)[: _COEFFICIENTS[model]])  # type: ignore[assignment]
    roi, (height, width) = info.roi, shape[:2]
    bin_x, bin_y = info.binning_x or 1, info.binning_y or 1
    full = roi.width or info.width or width * bin_x, roi.height or info.height or height * bin_y
    camera = Camera(*full, fx, fy, cx - roi.x_offset, cy - roi.y_offset, distortion, fisheye)
    if bin_x != bin_y:
        cx, cy = (camera.cx + 0.5) / bin_x - 0.5, (camera.cy + 0.5) / bin_y - 0.5
        size = full[0] // bin_x, full[1] // bin_y
        camera = Camera(*size, fx / bin_x, fy / bin_y, cx, cy, distortion, fisheye)
    cropped = (roi.width or info.width, roi.height or info.height) != (info.width, info.height)
    return replace(camera.fitted_to(width, height), cropped=cropped)


@lru_cache(maxsize=8)
def _undistortion_map(camera: Camera) -> np.ndarray:
    build = cv2.fisheye.initUndistortRectifyMap if camera.fisheye else cv2.initUndistortRectifyMap
    size = (camera.width, camera.height)
    x, y = build(camera.matrix, np.array(camera.distortion), np.eye(3), camera.matrix, size, cv2.CV_32FC1)
    return np.stack([x, y], -1).round().clip(-1, 32767).astype(np.int16)


def undistort_depth(depth_m: np.ndarray, camera: Camera) -> tuple[np.ndarray, Camera]:
    if not camera.distortion:
        return depth_m, camera
    straight = cv2.remap(depth_m, _undistortion_map(camera), None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    return straight, replace(camera, distortion=(), fisheye=False)


@lru_cache(maxsize=8)
def pixel_rays(camera: Camera) -> np.ndarray:
    """(3, pixels) x/z, y/z and 1, row by row."""
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1).reshape(-1, 2)
    return np.vstack([camera.rays(pixels).T, np.ones(len(pixels))]).astype(np.float32, order="C")


def register_depth(depth_m: np.ndarray, camera: Camera, color_T_depth: np.ndarray) -> np.ndarray:
    """The depth image that the same pinhole `camera` would take from the colour camera's place."""
    if np.abs(color_T_depth - np.eye(4)).max() < 1e-4:
        return depth_m
    flat = depth_m.ravel()
    projection = (camera.matrix @ color_T_depth[:3]).astype(np.float32)
    with np.errstate(all="ignore"):
        x, y, z = projection[:, :3] @ pixel_rays(camera) * flat + projection[:, 3:]
        u, v = np.rint(x / z), np.rint(y / z)
        keep = (flat > 0) & (z > 0) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    nearest = np.full(flat.shape, np.inf, np.float32)
    np.minimum.at(nearest, v[keep].astype(np.intp) * camera.width + u[keep].astype(np.intp), z[keep])
    return np.nan_to_num(nearest, posinf=0).reshape(depth_m.shape)
