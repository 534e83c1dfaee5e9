"""Pixels from image files and from Image and CompressedImage messages, whether rclpy's or a bag reader's."""

import io
import re
import struct
import zlib
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from PIL import Image

from nopa_ros.core.camera import check_size
from nopa_ros.core.errors import MAX_FILE_BYTES, FrameError
from nopa_ros.sources.rvl import decode_rvl
from nopa_ros.sources.zstd import ZSTD_MAGIC, decompress

# ROS names a Bayer pattern by its first row, OpenCV by its second.
_BAYER = {"rggb": cv2.COLOR_BayerBG2RGB, "bggr": cv2.COLOR_BayerRG2RGB}
_BAYER |= {"gbrg": cv2.COLOR_BayerGR2RGB, "grbg": cv2.COLOR_BayerGB2RGB}
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
} | {f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()}
#: encoding: (NumPy type, channels, OpenCV's conversion to RGB)
_COLOR = {f"{name}{8 * size}": (f"u{size}", *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)}
_COLOR |= {"8uc1": _COLOR["mono8"], "8uc3": _COLOR["bgr8"], "8uc4": _COLOR["bgra8"]}
_COLOR |= dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY))
_COLOR |= dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2))
_DEPTH = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4", "64fc1": "f8"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressed_depth_image_transport: format, then the two inverse-depth terms
_ZSTD_HEADER = struct.Struct("<IIBII")  # zstd_image_transport: height, width, is_bigendian, step, encoding's length
_JPEG_START = b"\xff\xd8\xff"
_CORRUPT = "the image is corrupt, too large or of an unknown kind"


def file_shape(data: bytes | memoryview) -> tuple[int, int]:
    """Height and width, from the header alone."""
    try:
        width, height = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "PPM", "TIFF", "BMP", "WEBP")).size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise FrameError("bad_image", _CORRUPT) from error
    check_size(width, height)
    return height, width


def decode_file(data: bytes | memoryview, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    file_shape(data)  # before memory is spent on what the header claims
    with suppress(cv2.error):
        if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is not None:
            return pixels
    raise FrameError("bad_image", _CORRUPT)


def color_from_file(data: bytes | memoryview) -> np.ndarray:
    return cv2.cvtColor(decode_file(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), cv2.COLOR_BGR2RGB)


def depth_in_metres(raw: np.ndarray, scale: float = 0.0) -> np.ndarray:
    """float32 metres. Without a `scale`, integers are millimetres and floats are metres (REP 118)."""
    if raw.ndim != 2 or raw.dtype.itemsize == 1:
        raise FrameError("bad_depth", "the depth image has 8 bits or several channels; it needs one of 16 or 32 bits")
    if raw.dtype.kind == "f":
        return (raw * scale if scale else raw).astype(np.float32, copy=False)
    depth_m = raw.astype(np.float32)
    depth_m *= np.float32(scale or 0.001)
    if raw.max() == 65535:  # what some cameras report for no reading
        depth_m[raw == 65535] = 0
    return depth_m


def _unpack(message: Any, dtype: str, channels: int) -> np.ndarray:
    """An Image's pixels in native byte order, without its row padding."""
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    kind = np.dtype((">" if message.is_bigendian else "<") + dtype)
    data, row = np.frombuffer(message.data, np.uint8), width * channels * kind.itemsize
    if step < row or len(data) < step * (height - 1) + row:
        shape = f"{width}x{height} {message.encoding} with step {step}"
        raise FrameError("bad_image", f"{len(data)} bytes are too few, or the step too small, for {shape}")
    strides = (step, channels * kind.itemsize, kind.itemsize)
    return np.ascontiguousarray(np.ndarray((height, width, channels), kind, data, strides=strides), dtype)


def _from_zstd_transport(data: bytes) -> SimpleNamespace:
    """The Image inside a `/zstd` message. Despite the name, Jazzy's plugin compresses with gzip."""
    try:
        height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(data)
        encoding, payload = data[_ZSTD_HEADER.size :][:length].decode(), data[_ZSTD_HEADER.size + length :]
        if payload.startswith(ZSTD_MAGIC):
            pixels = decompress(payload)
        else:
            pixels = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32).decompress(payload, MAX_FILE_BYTES)
    except (struct.error, ValueError, zlib.error) as error:
        raise FrameError("bad_image", _CORRUPT) from error
    shape = {"height": height, "width": width, "step": step}
    return SimpleNamespace(encoding=encoding, is_bigendian=is_bigendian, data=pixels, **shape)


def color_from_message(message: Any, compressed: bool) -> np.ndarray:
    """(H, W, 3) uint8 RGB."""
    if compressed and message.format == "zstd":
        message, compressed = _from_zstd_transport(bytes(message.data)), False
    encoding = (message.format.split(";")[0] if compressed else message.encoding).strip().lower()
    if compressed and not encoding.startswith("bayer"):
        rgb = color_from_file(memoryview(message.data))
        # image_transport names the channel order that it handed to OpenCV's encoder. For TIFF it names none, and
        # hands over the image's own.
        as_it_was = message.format.rstrip().endswith("tiff compressed") and encoding.startswith("rgb")
        return rgb[..., ::-1].copy() if as_it_was or "compressed rgb" in message.format else rgb
    if encoding not in _COLOR:
        raise FrameError(
            "bad_image", f"the encoding {encoding!r} is not colour; use rgb8, bgr8, bgra8, mono8 or the like"
        )
    dtype, channels, conversion = _COLOR[encoding]
    pixels = decode_file(memoryview(message.data)) if compressed else _unpack(message, dtype, channels)
    pixels = pixels if pixels.itemsize == 1 else (pixels >> 8).astype(np.uint8)
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise FrameError("bad_image", f"pixels of shape {pixels.shape} are not {encoding}") from error


def jpeg_in_message(message: Any) -> bytes | None:
    """The JPEG in a CompressedImage, if it shows the colours as they are."""
    is_plain = not re.search("bayer|compressed rgb", message.format.lower())
    return bytes(message.data) if is_plain and bytes(message.data[: len(_JPEG_START)]) == _JPEG_START else None


def depth_from_message(message: Any, compressed: bool, scale: float = 0.0) -> np.ndarray:
    """(h, w) float32 metres."""
    if compressed and message.format == "zstd":
        message, compressed = _from_zstd_transport(bytes(message.data)), False
    if compressed:
        return depth_in_metres(_decompress_depth(message.format.lower(), bytes(message.data)), scale)
    if (dtype := _DEPTH.get(message.encoding.lower())) is None:
        raise FrameError("bad_depth", f"the encoding {message.encoding!r} is not depth; use 16UC1, mono16 or 32FC1")
    return depth_in_metres(_unpack(message, dtype, 1)[..., 0], scale)


def _decompress_depth(form: str, data: bytes) -> np.ndarray:
    if re.search("jpe?g", form) or data.startswith(_JPEG_START):
        raise FrameError("bad_depth", "JPEG keeps only 8 bits of depth; use the raw or the compressedDepth topic")
    headed = len(data) > _DEPTH_HEADER.size and not data.startswith((b"\x89PNG", b"II*\0", b"MM\0*"))
    payload = data[_DEPTH_HEADER.size :] if headed else data
    raw = decode_rvl(payload) if "rvl" in form else decode_file(payload)
    if not form.startswith("32fc1") or raw.dtype != np.uint16:
        return raw
    if not headed:
        raise FrameError("bad_depth", "32FC1 compressedDepth lacks the header that says how it was quantised")
    _, quant_a, quant_b = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(raw > 0, np.float32(quant_a) / (raw.astype(np.float32) - np.float32(quant_b)), np.float32(0))
