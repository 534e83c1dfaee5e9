"""Recent colour images, kept until a second look may ask for them."""

import math
import threading
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from nopa_ros.core.graph2d import SceneGraph2D

_JPEG_QUALITY = 92


def to_jpeg(rgb: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class KeptImage(NamedTuple):
    jpeg: bytes
    found: SceneGraph2D  #: the labels and boxes that the detector gave

    def rgb(self) -> np.ndarray:
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        return cv2.cvtColor(np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), flags)), cv2.COLOR_BGR2RGB)


class ImageStore:
    """In memory only, and compressed. The oldest images give way. One thread may add while another reads."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._bytes = max_bytes, 0
        self._images: dict[tuple[str, int], KeptImage] = {}
        self._lock = threading.Lock()

    def add(self, camera_name: str, stamp_ns: int, color: np.ndarray | bytes, found: SceneGraph2D) -> None:
        """`color` is RGB, or a JPEG already."""
        jpeg = color if isinstance(color, bytes) else to_jpeg(color, _JPEG_QUALITY)
        image = KeptImage(jpeg, replace(found, relations=None, masks=None, embeddings=None))
        with self._lock:
            if earlier := self._images.pop((camera_name, stamp_ns), None):
                self._bytes -= len(earlier.jpeg)
            self._images[camera_name, stamp_ns] = image
            self._bytes += len(image.jpeg)
            while self._bytes > self._max_bytes:
                self._bytes -= len(self._images.pop(next(iter(self._images))).jpeg)

    def capacity(self) -> float:
        """About how many images it has room for, going by those that it holds."""
        with self._lock:
            return self._max_bytes * len(self._images) / self._bytes if self._images else math.inf

    def get(self, camera_name: str, stamp_ns: int) -> KeptImage | None:
        with self._lock:
            return self._images.get((camera_name, stamp_ns))
