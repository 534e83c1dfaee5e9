"""Stations: the keyframes that showed something new, each with its odometry and a sketch of its depth.

A correction is worked out for the stations, and every other keyframe moves with the last station of its camera.
"""

from collections.abc import Sequence

import numpy as np

from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import LEVER_M, motion_between
from nopa_ros.core.sketches import COLUMNS, ROWS, code_of_each_mm
from nopa_ros.slam.spread import as_drift

FIXED = -1  #: the track of a station that nothing moves any more, such as one of a resumed map
STATION = np.dtype(
    [
        ("keyframe", "i4"),  # its number
        ("camera", "i4"),  # as in the table of keyframes
        ("track", "i4"),  # the number of the odometry that placed it
        ("stamp_ns", "i8"),
        ("travel_m", "f8"),  # along its track; turning counts too
        ("world_T_camera", "f8", (4, 4)),
        ("odom_T_camera", "f8", (4, 4)),
        ("bounds", "f4", 4),  # and the image, as in `Sketches`
        ("image", "u1", (ROWS, COLUMNS)),
    ],
    align=True,
)
_MAX_STATIONS = 2048  # Then the older half is thinned to half.
_NEW_PLACE_M = 0.15
_CHANGED_CODES, _NEW_VIEW = 5, 0.4  # The view is new if depth has changed by a tenth in this share of the sketch.
_TURN_SHARE = 0.15  # Of the way that a turn moves objects in view, this much counts as travel.


def make_station(frame: Frame, odom_T_camera: np.ndarray, bounds: Sequence[float], image: bytes) -> np.ndarray:
    """An array of one station, which is not yet on any track."""
    station = np.zeros(1, STATION)
    station["bounds"], station["image"] = bounds, np.frombuffer(image, np.uint8).reshape(ROWS, COLUMNS)
    station["stamp_ns"], station["track"] = frame.stamp_ns, FIXED
    station["world_T_camera"], station["odom_T_camera"] = frame.world_T_camera, odom_T_camera
    return station


def station_of(frame: Frame, min_depth_m: float, max_depth_m: float) -> np.ndarray:
    """The same for a frame that is not being fused. It needs no compiled loop, which would be slow to load."""
    camera, codes = frame.depth_camera, code_of_each_mm(min_depth_m, max_depth_m)
    rows, columns = (
        (2 * np.arange(n) + 1) * side // (2 * n) for n, side in ((ROWS, camera.height), (COLUMNS, camera.width))
    )
    readings_mm = np.nan_to_num(1000 * frame.depth_m[rows[:, None], columns]).clip(0, len(codes) - 1)
    return make_station(frame, np.eye(4), camera.bounds, codes[readings_mm.astype(int)].tobytes())


class Course:
    """The stations of one track, of which the last is the frame in hand, among all that there are."""

    def __init__(self, stations: np.ndarray, track: int, map_T_world: np.ndarray) -> None:
        self.stations, self.map_T_world = stations, map_T_world
        self.own = np.flatnonzero(stations["track"] == track)
        self.keyframes, self.stamps_ns, self.travel_m, self.poses, self.odometry = (
            stations[name][self.own] for name in ("keyframe", "stamp_ns", "travel_m", "world_T_camera", "odom_T_camera")
        )

    def in_map(self, poses: np.ndarray) -> np.ndarray:
        """map_T_camera of all stations, if the track's have these `poses` in the world."""
        everyone = self.stations["world_T_camera"].copy()
        everyone[self.own] = poses
        return np.asarray(self.map_T_world @ everyone)

    def bent(self, poses: np.ndarray, first: int, target: np.ndarray) -> np.ndarray:
        """The track's first `poses`, with drift spread over those after `first`, so that the last is at `target`."""
        travel_m = self.travel_m[first : len(poses)]
        stretch = as_drift(self.map_T_world @ poses[first:], travel_m, self.map_T_world @ target)
        return np.concatenate([poses[:first], np.linalg.inv(self.map_T_world) @ stretch])


class Stations:
    def __init__(self, rows: np.ndarray | None = None) -> None:
        self._rows = np.zeros(0, STATION) if rows is None else rows
        self._length = len(self._rows)

    @property
    def rows(self) -> np.ndarray:
        """In order of their keyframes."""
        return self._rows[: self._length]

    def place(self, station: np.ndarray, track: int, camera: int) -> bool:
        """Put a new station on a track, and say whether it differs from the last of its camera."""
        new, rows = station[0], self.rows[::-1]
        new["track"], new["camera"] = track, camera
        new["travel_m"] = next((row["travel_m"] for row in rows if row["track"] == track), 0)
        if (last := next((row for row in rows if row["track"] == track and row["camera"] == camera), None)) is None:
            return True
        shift_m, turn_rad = motion_between(last["odom_T_camera"], new["odom_T_camera"])
        new["travel_m"] = max(new["travel_m"], last["travel_m"] + shift_m + _TURN_SHARE * LEVER_M * turn_rad)
        if shift_m + LEVER_M * turn_rad > _NEW_PLACE_M:
            return True
        # A robot that is carried off sees a new view while its odometry stands still.
        changed = np.abs(last["image"].astype(np.int16) - new["image"]) > _CHANGED_CODES
        return bool(np.count_nonzero(changed) > _NEW_VIEW * changed.size)

    def followed_by(self, station: np.ndarray) -> np.ndarray:
        """The rows, and after them a station that is not kept."""
        if self._length == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros(self._length + 1, STATION)])
        self._rows[self._length] = station[0]
        return self._rows[: self._length + 1]

    def append(self, station: np.ndarray) -> None:
        if self._length >= _MAX_STATIONS:
            self._thin()
        self._length = len(self.followed_by(station))

    def _thin(self) -> None:
        rows, kept = self.rows, np.ones(self._length, bool)
        older = rows[["track", "camera"]][: self._length // 2]
        for source in np.unique(older):
            kept[np.flatnonzero(older == source)[1::2]] = False
        self._rows, self._length = rows[kept], int(kept.sum())

    def leading(self, keyframes: np.ndarray, cameras: np.ndarray) -> np.ndarray:
        """The index of the station that each keyframe moves with, or -1."""
        rows, leaders = self.rows, np.full(len(keyframes), -1)
        for camera in np.unique(cameras):
            own, theirs = np.flatnonzero(rows["camera"] == camera), cameras == camera
            leaders[theirs] = np.r_[-1, own][rows["keyframe"][own].searchsorted(keyframes[theirs], "right")]
        return leaders
