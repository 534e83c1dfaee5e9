"""Notices that the robot is in another place with the same coordinates, as after a ride in a lift.

Drift makes views of one place clash too, but only over a long way. So a view is held against those from a short way
back, and against all from before a cut: a time at which the robot may have been taken elsewhere.
"""

import statistics
from collections import deque

import numpy as np

from nopa_ros.core.pose import JUMP_M, LEVER_M, separations_m
from nopa_ros.core.sketches import DEPTH_OF_CODE_M
from nopa_ros.slam.agreement import Surfaces
from nopa_ros.slam.refine import aligned

_TEST_EVERY_M = 0.7
_NEAREST_WAY_M, _FARTHEST_WAY_M = 2.0, 12.0  # Back along the track: beyond the present pass, but before drift gathers.
_SAME_PLACE_M, _WITNESSES = 4.0, 6  # The earlier views that look at the same place, and how many are asked.
_PEOPLE_CODE = int(np.searchsorted(DEPTH_OF_CODE_M, 1.2))  # What is nearer may be a person, or the robot's own arm.
_CLASHING = 0.4  # The share of the surfaces that another pass sees through. The same pass must stay under half that.
_CUT = 0.7  # Such a share of the same pass means that the view did not carry on.
_CALM, _RECENT_TESTS = 0.03, 9  # Its median over so many tests, with sound poses in a scene at rest.
_LEAST_WITNESSED = 0.08  # The share of two views that must agree or be seen through, for them to prove anything.
_RIDE_NS, _CABIN_CODE = 5 * 10**9, int(np.searchsorted(DEPTH_OF_CODE_M, 3.0))  # A ride is a wait in a small space.
_CABIN_SHARE = 0.95
_CHANGED_CODES, _NEW_VIEW = 5, 0.6  # The view is new if depth has changed by a tenth in this share of the sketch.
_TESTS_IN_A_ROW = 2


def _seen_through(surfaces: Surfaces, poses: np.ndarray, others: np.ndarray) -> float:
    """Of the surfaces that the last view shares with these others. NaN if it shares few with any."""
    pairs = np.c_[np.full(len(others), len(poses) - 1), others]
    agreement, _, seen_through = surfaces.compare(np.r_[pairs, pairs[:, ::-1]], poses).reshape(3, 2, -1).mean(1)
    witnessed = agreement + seen_through
    counts = witnessed > _LEAST_WITNESSED
    return float(seen_through[counts].sum() / witnessed[counts].sum()) if counts.any() else np.nan


class ClashWatch:
    def __init__(self) -> None:
        self._tested_m, self._tested, self._clashes = (
            -np.inf,
            0,
            0,
        )  # Where and at which keyframe, and how many in a row.
        self.cut = 0  #: the last keyframe before the latest cut
        self._unrest = deque[float](maxlen=_RECENT_TESTS)  # The shares that the same pass saw through.

    @property
    def is_calm(self) -> bool:
        """Whether views mostly follow from each other. Among people, or with noisy poses, a cut means nothing."""
        return not self._unrest or statistics.median(self._unrest) < _CALM

    def clashes(self, stations: np.ndarray, map_T_world: np.ndarray) -> int | None:
        """If the newest station clashes with earlier ones, as the last did too: the stamp since which that may be."""
        if not len(stations) or abs((newest := stations[-1])["travel_m"] - self._tested_m) < _TEST_EVERY_M:
            return None
        own = np.flatnonzero((stations["track"] == newest["track"]) & (stations["camera"] == newest["camera"]))
        self._note_ride(stations[own[stations["keyframe"][own] >= self._tested]])
        witnesses = self._witnesses(stations)
        share = self._clash(stations, own, witnesses, map_T_world)
        self._tested_m, self._tested = newest["travel_m"], newest["keyframe"]
        if not np.isnan(share):
            self._clashes = self._clashes + 1 if share > _CLASHING else 0
        if self._clashes < _TESTS_IN_A_ROW:
            return None
        self._clashes, last_sound = 0, max(self.cut, stations["keyframe"][witnesses].max())
        return int(stations["stamp_ns"][stations["keyframe"] <= last_sound][-1])

    def _note_ride(self, recent: np.ndarray) -> None:
        """A wait in a small space, or a new view from the same pose, as when the doors open."""
        images, poses = recent["image"].astype(np.int16), recent["odom_T_camera"]
        has_waited, stands = np.diff(recent["stamp_ns"]) > _RIDE_NS, separations_m(poses[:-1], poses[1:]) < JUMP_M
        is_cabin = (images[:-1] < _CABIN_CODE).mean((1, 2)) > _CABIN_SHARE
        is_new = (np.abs(np.diff(images, axis=0)) > _CHANGED_CODES).mean((1, 2)) > _NEW_VIEW
        for keyframe in recent["keyframe"][:-1][(has_waited & is_cabin) | (stands & is_new & self.is_calm)].tolist():
            self.cut = keyframe

    def _witnesses(self, stations: np.ndarray) -> np.ndarray:
        newest, poses = stations[-1], stations["world_T_camera"]
        way_m = newest["travel_m"] - stations["travel_m"]
        is_near = (stations["track"] == newest["track"]) & (way_m > _NEAREST_WAY_M) & (way_m < _FARTHEST_WAY_M)
        looked_at = poses[:, :3, 3] + LEVER_M * poses[:, :3, 2]
        distances_m = np.linalg.norm(looked_at - looked_at[-1], axis=1)
        # What has been seen since a cut would agree with the new place, and outvote the old.
        for allowed in (stations["keyframe"] <= self.cut, is_near):
            if len(found := np.flatnonzero((allowed & (distances_m < _SAME_PLACE_M))[:-1])):
                break
        return np.asarray(found[distances_m[found].argsort()[:_WITNESSES]])

    def _clash(self, stations: np.ndarray, own: np.ndarray, witnesses: np.ndarray, map_T_world: np.ndarray) -> float:
        """The share of the surfaces that are seen through. NaN if few are witnessed, or if things in view move."""
        same_pass = own[stations["travel_m"][own] < stations["travel_m"][-1] - _TEST_EVERY_M / 2][-1:]
        if not len(same_pass):
            return np.nan
        chosen, others = stations[np.r_[witnesses, same_pass, -1]], np.arange(len(witnesses))
        chosen["image"][chosen["image"] < _PEOPLE_CODE] = 0
        surfaces, poses = Surfaces(chosen), map_T_world @ chosen["world_T_camera"]
        if not np.isnan(unrest := _seen_through(surfaces, poses, np.array([len(witnesses)]))):
            self._unrest.append(unrest)
        if unrest > _CUT and self.is_calm:
            self.cut = max(self.cut, int(chosen["keyframe"][-2]))
        if not (len(witnesses) and unrest < _CLASHING / 2):
            return np.nan
        if not (share := _seen_through(surfaces, poses, others)) > _CLASHING:
            return share
        # A little drift, or an error of pose, is mended by an alignment.
        surfaces = Surfaces(np.delete(chosen, len(witnesses)))
        return min(share, _seen_through(surfaces, aligned(surfaces, np.delete(poses, len(witnesses), 0)), others))
