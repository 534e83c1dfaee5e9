"""Colour and depth images of a recording, paired by stamp."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

from nopa_ros.core.tally import Tally

T = TypeVar("T")
_QUEUE = 60


def unpaired_message(offset_ns: int | None, slop_s: float) -> str:
    if offset_ns is None:
        return "a colour image has no depth image"
    return (
        f"depth is stamped {offset_ns / 1e9:+.3f} s from colour, more than camera.sync_slop_s ({slop_s}); "
        "turn on the driver's synchronisation, or raise the setting"
    )


def pair_by_stamp(
    images: Iterable[tuple[int, bool, T | None]], slop_s: float, drops: Tally
) -> Iterator[tuple[int, int, T, T]]:
    """From (stamp, is depth, image) in order of arrival: (index, stamp, colour, its nearest depth).

    An image that could not be read is None. It is left out, but a colour one keeps its index.
    """
    colors: deque[tuple[int, int, T]] = deque()
    depths: deque[tuple[int, T]] = deque(maxlen=_QUEUE)

    def settle() -> Iterator[tuple[int, int, T, T]]:
        index, stamp, color = colors.popleft()
        nearest = min(reversed(depths), key=lambda depth: abs(depth[0] - stamp), default=None)
        if nearest and abs(nearest[0] - stamp) <= slop_s * 1e9:
            yield index, stamp, color, nearest[1]
        else:
            drops.add("unpaired", unpaired_message(nearest[0] - stamp if nearest else None, slop_s))

    count = 0
    for stamp, is_depth, image in images:
        if image is not None and is_depth:
            depths.append((stamp, image))
        elif image is not None:
            colors.append((count, stamp, image))
        count += not is_depth
        while colors and (len(colors) > _QUEUE // 2 or (depths and depths[-1][0] >= colors[0][1])):
            yield from settle()
    while colors:
        yield from settle()
