"""Places for the markers' texts at which they do not print over each other."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from visualization_msgs.msg import Marker

from nopa_ros.core.graph import Vector
from nopa_ros.outputs.drawing import Color
from nopa_ros.ros.rviz.marker_bytes import Packed, pack
from nopa_ros.ros.rviz.rviz_config import PITCH
from nopa_ros.ros.rviz.view import View

_CHARACTER_WIDTH, _LINE_HEIGHT = 0.45, 1.05  # In text heights.
_COLUMN_M = 0.5  # Texts that are horizontally this near get lines of their own, and so stay apart from any side.
#: The places to try, nearest first, in steps to the right and in lines up.
_STEPS = np.array(sorted(product(range(-2, 3), range(7)), key=lambda step: math.hypot(1.4 * step[0], step[1])))
_LEADER_COLOR = (0.7, 0.72, 0.75)


class Caption(NamedTuple):
    namespace: str
    id: int
    text: str
    anchor: Vector  #: the point that it names
    color: Color
    size: float = 1.0  #: its height, in labels' heights


class _Placed(NamedTuple):
    marker: Packed
    row: np.ndarray  #: its position, then its centre and half size on the screen


def _printable(text: str) -> str:
    """RViz's font has only ASCII."""
    letters = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return "".join(letter if " " <= letter <= "~" else "?" for letter in letters).strip() or "?"


class CaptionLayout:
    """A caption that has not changed keeps its place. Of the others, the earlier ones choose first."""

    def __init__(self, view: View) -> None:
        self._view, self._placed = view, dict[Caption, _Placed]()

    def markers(self, captions: Sequence[Caption]) -> list[Packed]:
        """The texts, and a line from each to what it names."""
        placed = {caption: self._placed[caption] for caption in captions if caption in self._placed}
        rows = np.empty((len(captions), 7))
        rows[: len(placed)] = np.reshape([place.row for place in placed.values()], (-1, 7))
        for caption in captions:
            if caption not in placed:
                placed[caption] = self._place(caption, rows[: len(placed)])
                rows[len(placed) - 1] = placed[caption].row
        self._placed = placed
        if not placed:
            return []
        feet = rows[: len(placed), :3] - self._view.up * self._view.text_m / 2
        ends = np.hstack([[caption.anchor for caption in placed], feet]).reshape(-1, 3)
        leaders = pack("leaders", 0, Marker.LINE_LIST, _LEADER_COLOR, (self._view.text_m / 25, 0, 0), points=ends)
        return [*(place.marker for place in placed.values()), leaders]

    def _place(self, caption: Caption, taken: np.ndarray) -> _Placed:
        view, text = self._view, _printable(caption.text)
        height_m = view.text_m * caption.size
        half_size_m = np.array([(len(text) + 1) * _CHARACTER_WIDTH, _LINE_HEIGHT]) * height_m / 2
        line_m = view.text_m * _LINE_HEIGHT / math.cos(PITCH)  # The eye looks down, which shortens heights.
        step_m = max(half_size_m[0], 0.6 * _COLUMN_M)
        places = caption.anchor + (_STEPS + np.array([0, 0.7])) * (step_m, line_m) @ [view.right, view.up]
        seen = view.from_focus(places)
        depths_m = np.maximum(view.distance_m - seen[:, 2:], height_m)
        rows = np.hstack([places, seen[:, :2] / depths_m, half_size_m / depths_m])
        row = rows[self._clashes(rows, taken).argmin()]
        # RViz sets a space as wide as scale.x if that is given, and far too wide otherwise.
        scale = (height_m * _CHARACTER_WIDTH * 1.5, 0, height_m)
        kind, position = Marker.TEXT_VIEW_FACING, row[:3].tolist()
        return _Placed(
            pack(caption.namespace, caption.id, kind, caption.color, scale, position=position, text=text), row
        )

    def _clashes(self, rows: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """For each row, how many of the taken ones it would meet. One in the starting view counts double."""
        reach = np.abs(rows[:, 3] - rows[0, 3]).max() + rows[:, 5].max() + 2 * _COLUMN_M / self._view.distance_m
        taken = taken[np.abs(taken[:, 3] - rows[0, 3]) < reach + taken[:, 5]]
        offsets = taken - rows[:, None]
        on_screen = (np.abs(offsets[..., 3:5]) < taken[:, 5:] + rows[:, None, 5:]).all(-1)
        rises_m = offsets[..., :3] @ self._view.up
        in_column = np.square(offsets[..., :3]).sum(-1) - np.square(rises_m) < _COLUMN_M**2
        return np.asarray((2 * on_screen + (in_column & (np.abs(rises_m) < self._view.text_m))).sum(1))
