"""The table of keyframes: the frames that the map took evidence from."""

from typing import NamedTuple

import numpy as np


class Keyframe(NamedTuple):
    number: int  #: counts from 1
    viewpoint: int  #: the number of the keyframe at which the camera came to this place
    camera: int  #: an index into the table's cameras
    stamp_ns: int
    map_T_camera: np.ndarray
    level_z: float  #: the height of the lowest level surface in view, or minus infinity
    level_m2: float  #: its area in view


#: The same as a row of the table.
KEYFRAME = np.dtype({"names": Keyframe._fields, "formats": ["i4", "i4", "i4", "i8", "(4,4)f8", "f4", "f4"]}, align=True)
_FIRST_CAPACITY = 1024
_ALWAYS_KEPT = 256  # the newest keyframes, from which the floor is found


class KeyframeTable:
    def __init__(self) -> None:
        self.count = 0  #: of all keyframes so far, forgotten ones too
        self.cameras: list[str] = []
        #: By camera: its last keyframe, and the one at which it came to that viewpoint.
        self.latest: dict[int, tuple[Keyframe, Keyframe]] = {}
        self._rows, self._length = np.zeros(_FIRST_CAPACITY, KEYFRAME), 0

    @property
    def rows(self) -> np.ndarray:
        """In order of their numbers."""
        return self._rows[: self._length]

    @property
    def full(self) -> bool:
        return self._length == len(self._rows)

    def camera_index(self, name: str) -> int:
        if name not in self.cameras:
            self.cameras.append(name)
        return self.cameras.index(name)

    def append(self, keyframe: Keyframe) -> None:
        self._rows[self._length] = keyframe
        self._length += 1
        self.count, camera = keyframe.number, keyframe.camera
        arrived = keyframe.viewpoint == self.count or camera not in self.latest
        self.latest[camera] = keyframe, keyframe if arrived else self.latest[camera][1]

    def revise(self, rows: np.ndarray) -> None:
        """Take new values for some keyframes of the table."""
        self.rows[self.rows["number"].searchsorted(rows["number"])] = rows
        for camera, pair in self.latest.items():
            last, arrival = self.rows[self.rows["number"].searchsorted([row.number for row in pair])].tolist()
            self.latest[camera] = Keyframe(*last), Keyframe(*arrival)

    def keep_only(self, numbers: np.ndarray) -> None:
        """Forget the older keyframes that are not among `numbers`, and make room for as many more as stay."""
        rows = self.rows
        needed = np.isin(rows["number"], numbers) | (rows["number"] > self.count - _ALWAYS_KEPT)
        needed |= np.isin(rows["number"], [row.number for pair in self.latest.values() for row in pair])
        self.restore(rows[needed])

    def restore(self, rows: np.ndarray) -> None:
        self._rows, self._length, self.latest = np.zeros(max(_FIRST_CAPACITY, 2 * len(rows)), KEYFRAME), 0, {}
        self.count = 0
        for row in rows.tolist():
            self.append(Keyframe(*row))
