"""RVL depth compression (Wilson, "Fast Lossless Depth Image Compression", 2017), as compressedDepth frames it."""

import numpy as np

from nopa_ros.core.camera import check_size
from nopa_ros.core.errors import FrameError


def _numbers(words: np.ndarray) -> np.ndarray:
    """Each number is a run of nibbles, 3 bits each and lowest first; the fourth bit means that more follow."""
    nibbles = ((words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32)) & 15).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    if not len(ends):
        return ends
    starts = np.concatenate([[0], ends[:-1]])
    place = np.arange(ends[-1]) - np.repeat(starts, ends - starts)
    return np.add.reduceat((nibbles[: ends[-1]] & 7).astype(np.int64) << (3 * np.minimum(place, 10)), starts)


def decode_rvl(payload: bytes) -> np.ndarray:
    """Width, height, then repeated: a count of zeros, a count of readings, and each reading's zigzag difference."""
    corrupt = FrameError("bad_depth", "the RVL depth image is corrupt")
    words = np.frombuffer(payload, "<u4", len(payload) // 4)
    if len(words) < 3:
        raise corrupt
    width, height = map(int, words[:2])
    check_size(width, height)
    numbers = _numbers(words[2:])
    is_reading, filled = np.zeros(len(numbers), bool), np.zeros(width * height, bool)
    at = pixel = 0
    while pixel < len(filled):
        if at + 2 > len(numbers):
            raise corrupt
        zeros, readings = numbers[at : at + 2].tolist()
        at, pixel = at + 2 + readings, pixel + zeros + readings
        if at > len(numbers) or pixel > len(filled):
            raise corrupt
        is_reading[at - readings : at] = filled[pixel - readings : pixel] = True
    zigzag, depth = numbers[is_reading], np.zeros(len(filled), np.uint16)
    depth[filled] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return depth.reshape(height, width)
