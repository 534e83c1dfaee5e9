"""The colour and depth images of a folder: in files, or as the frames of a video."""

import io
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from nopa_ros.core.camera import check_size
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.sources.folders.parsing import ANY_NUMBERED, File, Size, numbered_files, reading
from nopa_ros.sources.images import color_from_file, decode_file, file_shape

DepthReader = Callable[[], np.ndarray]  #: gives the depth in the folder's own unit
_COLOR_SUFFIX, _DEPTH_SUFFIX = r"\.(?:jpe?g|png|ppm|bmp|webp|tiff?)", r"\.(?:png|pgm|tiff?|npy)"
_FFMPEG_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"


class ColorImage(NamedTuple):
    name: str
    read: Callable[[bool], tuple[Size, np.ndarray | None]]  #: gives its size and, if they are wanted, its RGB pixels


def read_color(file: File, with_pixels: bool) -> tuple[Size, np.ndarray | None]:
    with reading(file) as data:
        height, width = file_shape(data)
        return (width, height), color_from_file(data) if with_pixels else None


def color_files(folder: File, stem: str = ANY_NUMBERED, suffix: str = _COLOR_SUFFIX) -> dict[float, ColorImage]:
    files = numbered_files(folder, stem + suffix)
    return {number: ColorImage(str(file), partial(read_color, file)) for number, file in files.items()}


def read_depth(file: File) -> np.ndarray:
    with reading(file) as data:
        if not file.name.lower().endswith(".npy"):
            return decode_file(data)
        try:
            depth = np.squeeze(np.lib.format.read_array(io.BytesIO(data), allow_pickle=False))
        except Exception as error:  # NumPy's header parser fails in many ways of its own.
            raise ValueError("it is not a NumPy array, or is damaged") from error
        if depth.dtype.kind not in "uif" or not depth.size:
            raise ValueError(f"an array of {depth.size} {depth.dtype} values is not depth")
        return depth


def depth_files(folder: Path, stem: str = ANY_NUMBERED) -> dict[float, DepthReader]:
    return {number: partial(read_depth, file) for number, file in numbered_files(folder, stem + _DEPTH_SUFFIX).items()}


def without_doubtful(depth: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """ARKit grades each reading 0, 1 or 2. Those of grade 0 are guesses, at edges and beyond the LiDAR's range."""
    if confidence.shape != depth.shape:
        raise FrameError("bad_depth", f"the confidence image is {confidence.shape}, but the depth is {depth.shape}")
    return np.where(confidence > 0, depth, 0).astype(depth.dtype)


def _read_confident(depth: DepthReader, confidence: DepthReader) -> np.ndarray:
    return without_doubtful(depth(), confidence())


def confident_depths(depths: dict[float, DepthReader], grades: dict[float, DepthReader]) -> dict[float, DepthReader]:
    """Each without its doubtful readings, if it has an image of grades."""
    return depths | {key: partial(_read_confident, depths[key], grades[key]) for key in depths.keys() & grades.keys()}


class Video:
    """Quick when its frames are read in order. They are numbered as they are stored."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._rewind()
        if not self._capture.isOpened():
            raise NopaError(f"{path} is missing, or is not a video that OpenCV can read")
        self.size = int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        check_size(*self.size)

    def _rewind(self) -> None:
        # FFmpeg would drop a picture whose time is before zero, as the first of Stray Scanner's is, and so give every
        # frame its neighbour's. OpenCV takes FFmpeg's options only from the environment.
        given = os.environ.pop(_FFMPEG_OPTIONS, None)
        os.environ[_FFMPEG_OPTIONS] = "ignore_editlist;1"
        try:
            self._capture, self._next_number = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG), 0
        finally:
            del os.environ[_FFMPEG_OPTIONS]
            os.environ.update({} if given is None else {_FFMPEG_OPTIONS: given})
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # The depth and the intrinsics are not turned either.

    def frame(self, number: int) -> ColorImage:
        name = f"frame {number} of {self.path}"
        return ColorImage(name, lambda with_pixels: (self.size, self._rgb(number) if with_pixels else None))

    def _rgb(self, number: int) -> np.ndarray:
        with self._lock:
            if number < self._next_number:
                self._rewind()
            while self._next_number <= number:  # Seeking is not exact in a video whose frame rate varies.
                if not self._capture.grab():
                    raise FrameError("bad_image", f"{self.path} ends before frame {number}")
                self._next_number += 1
            decoded, bgr = self._capture.retrieve()
        if not decoded:
            raise FrameError("bad_image", f"frame {number} of {self.path} is corrupt")
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
