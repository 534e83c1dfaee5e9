"""visualization_msgs/MarkerArray, written straight to its wire format (CDR).

rclpy needs a Python object for each point, and converts them all again whenever a message is sent. Here points cross as
whole arrays, and a marker that has not changed is only copied.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from visualization_msgs.msg import Marker

from nopa_ros.outputs.drawing import Color

_LITTLE_ENDIAN = b"\0\1\0\0"
_NO_POINTS = np.zeros((0, 3))
_ANCHOR_STEP_M = 1000.0


class Packed(NamedTuple):
    """One marker without its header. `rest` starts at the pose, which needs more or less padding before it."""

    namespace: str
    id: int
    start: bytes
    rest: bytes


def _count(number: int) -> bytes:
    return struct.pack("<I", number)


def _string(text: str) -> bytes:
    """With the padding for the field after it."""
    data = text.encode(errors="replace").replace(b"\0", b"") + b"\0"
    return _count(len(data)) + data + bytes(-len(data) % 4)


_ZERO_STAMP = bytes(8)  # RViz then uses the latest transform, however old the latched message is.
_NO_TEXTURE = _string("") + _ZERO_STAMP + _string("") + _string("") + _count(0) + _count(0)
_NO_MESH = _string("") + _string("") + _count(0) + b"\0"


def pack(
    namespace: str,
    key: int,
    kind: int,
    color: Color,
    scale: Sequence[float],
    *,
    points: np.ndarray = _NO_POINTS,
    colors: np.ndarray = _NO_POINTS,
    position: Sequence[float] | None = None,
    orientation: Sequence[float] = (0, 0, 0, 1),
    text: str = "",
    alpha: float = 1.0,
    action: int = Marker.ADD,
) -> Packed:
    """`points` and `colors` are (N, 3). Without a `position`, the points are in the array's frame."""
    if position is None:
        # RViz keeps points in single precision, which is too coarse for a map that lies far from its frame's origin.
        anchor = np.round(points[0] / _ANCHOR_STEP_M) * _ANCHOR_STEP_M if len(points) else np.zeros(3)
        position, points = anchor.tolist(), points - anchor
    rgba = np.full((len(colors), 4), alpha, "<f4")
    rgba[:, :3] = colors
    rest = [
        struct.pack("<3d4d3d4f12x", *position, *orientation, *scale, *color, alpha),  # No lifetime or frame lock.
        _count(len(points)) + points.astype("<f8").tobytes(),
        _count(len(colors)) + rgba.tobytes(),
        _NO_TEXTURE + _string(text) + _NO_MESH,
    ]
    key %= 2**31
    return Packed(namespace, key, _string(namespace) + struct.pack("<3i", key, kind, action), b"".join(rest))


def marker_array(frame_id: str, markers: Sequence[Packed]) -> bytes:
    """What a publisher of MarkerArray takes in place of the message."""
    header, parts = _ZERO_STAMP + _string(frame_id), [_count(len(markers))]
    size = len(parts[0])
    for marker in markers:
        start = bytes(-size % 4) + header + marker.start
        start += bytes(-(size + len(start)) % 8)
        parts += start, marker.rest
        size += len(start) + len(marker.rest)
    return b"".join([_LITTLE_ENDIAN, *parts])
