"""Notices that the robot is in another place with the same coordinates, as after a ride in a lift.

That needs a cut: a time at which the robot may have been taken elsewhere. Views from after one are held against those
from before. Drift makes views of one place clash too, so that is done only over a short way.
"""

import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from nopa_ros.core.pose import JUMP_M, LEVER_M, separations_m
from nopa_ros.core.sketches import DEPTH_OF_CODE_M
from nopa_ros.slam.agreement import Surfaces
from nopa_ros.slam.refine import aligned

_TEST_EVERY_M = 0.7
# Along the track, with its turns. Farther from a cut, drift may have gathered. After a leap the robot may be anywhere.
_BEFORE_RIDE_M, _AFTER_RIDE_M, _AFTER_LEAP_M = 20.0, 20.0, 100.0
_SAME_PLACE_M, _WITNESSES = 4.0, 6  # The earlier views that look at the same place, and how many are asked.
_PEOPLE_CODE = int(np.searchsorted(DEPTH_OF_CODE_M, 1.2))  # What is nearer may be a person, or the robot's own arm.
_CLASHING = 0.4  # The share of the surfaces that another pass sees through. The same pass must stay under half that.
_CUT = 0.7  # Such a share of the same pass means that the view did not carry on.
_CALM, _RECENT_TESTS = 0.03, 9  # Its median over so many tests, with sound poses in a scene at rest.
_CALM_EVERY = 4  # With no cut and no new view, only one of so many tests is made, to follow that median.
_LEAST_WITNESSED = 0.08  # The share of two views that must agree or be seen through, for them to prove anything.
# A ride is a wait of 5 s to 5 minutes. A robot that waits longer is parked, while things round it change.
_RIDE_NS = 5 * 10**9, 300 * 10**9
_CHANGED_CODES, _NEW_VIEW = 5, 0.6  # The view is new if depth has changed by a tenth in this share of the sketch.
_TESTS_IN_A_ROW = 2


def _seen_through(surfaces: Surfaces, poses: np.ndarray, others: np.ndarray) -> float:
    """Of the surfaces that the last view shares with these others. NaN if it shares few with any."""
    pairs = np.c_[np.full(len(others), len(poses) - 1), others]
    agreement, _, seen_through = surfaces.compare(np.r_[pairs, pairs[:, ::-1]], poses).reshape(3, 2, -1).mean(1)
    witnessed = agreement + seen_through
    counts = witnessed > _LEAST_WITNESSED
    return float(seen_through[counts].sum() / witnessed[counts].sum()) if counts.any() else np.nan


class Cut(NamedTuple):
    keyframe: int  #: the last before it
    stamp_ns: int  #: that keyframe's
    since_ns: float  #: what was seen from then on is held against what follows
    lasts_m: float


class ClashWatch:
    def __init__(self) -> None:
        self._tested_m, self._tested = -np.inf, 0  # The travel and the keyframe at the last test.
        self._tests = self._clashes = 0  # In all, and in a row.
        self.cut: Cut | None = None  #: the latest, until it lies some way back
        self._unrest = deque[float](maxlen=_RECENT_TESTS)  # The shares that the same pass saw through.

    @property
    def is_calm(self) -> bool:
        """Whether views mostly follow from each other. Among people, or with noisy poses, a cut means nothing."""
        return not self._unrest or statistics.median(self._unrest) < _CALM

    def note_leap(self, station: np.ndarray) -> None:
        """The next view does not follow from this one."""
        if self.is_calm:
            self.cut = Cut(int(station["keyframe"]), int(station["stamp_ns"]), -np.inf, _AFTER_LEAP_M)

    def clashes(self, stations: np.ndarray, map_T_world: np.ndarray) -> bool:
        """Whether the newest station clashes with those from before the cut, as the last did too."""
        if not len(stations) or abs((newest := stations[-1])["travel_m"] - self._tested_m) < _TEST_EVERY_M:
            return False
        own = np.flatnonzero((stations["track"] == newest["track"]) & (stations["camera"] == newest["camera"]))
        has_new_view = self._note_ride(stations, own)
        self._tested_m, self._tested = newest["travel_m"], newest["keyframe"]
        since_cut = own[stations["keyframe"][own] > self.cut.keyframe] if self.cut else own[:0]
        if self.cut and len(since_cut) and np.ptp(stations["travel_m"][since_cut]) > self.cut.lasts_m:
            self.cut, self._clashes = None, 0
        self._tests += 1
        if not (self.cut or has_new_view or self._tests % _CALM_EVERY == 1):
            return False
        if not np.isnan(share := self._clash(stations, own, self._witnesses(stations), map_T_world)):
            self._clashes = self._clashes + 1 if share > _CLASHING else 0
        if has_clashed := self._clashes >= _TESTS_IN_A_ROW:
            self._clashes = 0
        return has_clashed

    def _note_ride(self, stations: np.ndarray, own: np.ndarray) -> bool:
        """A wait, or a new view from the same pose, as when the doors open. Returns whether any view was new."""
        recent = stations[own[stations["keyframe"][own] >= self._tested]]
        images, poses = recent["image"].astype(np.int16), recent["odom_T_camera"]
        is_new = (np.abs(np.diff(images, axis=0)) > _CHANGED_CODES).mean((1, 2)) > _NEW_VIEW
        for station in recent[:-1][is_new & (separations_m(poses[:-1], poses[1:]) < JUMP_M)]:
            self.note_leap(station)
        has_stayed = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) < _TEST_EVERY_M
        waits_ns = np.diff(recent["stamp_ns"])
        for station in recent[:-1][has_stayed & (waits_ns > _RIDE_NS[0]) & (waits_ns < _RIDE_NS[1])]:
            if not self.cut or self.cut.keyframe < station["keyframe"]:
                first = own[stations["travel_m"][own].searchsorted(station["travel_m"] - _BEFORE_RIDE_M)]
                since_ns = int(stations["stamp_ns"][first])
                self.cut = Cut(int(station["keyframe"]), int(station["stamp_ns"]), since_ns, _AFTER_RIDE_M)
        return bool(is_new.any())

    def _witnesses(self, stations: np.ndarray) -> np.ndarray:
        if not self.cut:
            return np.zeros(0, int)
        looked_at = stations["world_T_camera"][:, :3] @ (0, 0, LEVER_M, 1)
        distances_m = np.linalg.norm(looked_at - looked_at[-1], axis=1)
        is_before = (stations["keyframe"] <= self.cut.keyframe) & (stations["stamp_ns"] >= self.cut.since_ns)
        found = np.flatnonzero((is_before & (distances_m < _SAME_PLACE_M))[:-1])
        return np.asarray(found[distances_m[found].argsort()[:_WITNESSES]])

    def _clash(self, stations: np.ndarray, own: np.ndarray, witnesses: np.ndarray, map_T_world: np.ndarray) -> float:
        """The share of the surfaces that are seen through. NaN if few are witnessed, or if things in view move."""
        same_pass = own[stations["travel_m"][own] < stations["travel_m"][-1] - _TEST_EVERY_M / 2][-1:]
        if not len(same_pass):
            return np.nan
        chosen, others = stations[np.r_[witnesses, same_pass, -1]], np.arange(len(witnesses))
        chosen["image"][chosen["image"] < _PEOPLE_CODE] = 0
        surfaces, poses = Surfaces(chosen), map_T_world @ chosen["world_T_camera"]
        unrest = _seen_through(surfaces, poses, np.array([len(witnesses)]))
        if unrest > _CUT and not (self.cut and self.cut.keyframe >= chosen["keyframe"][-2]):
            self.note_leap(chosen[-2])
        if not np.isnan(unrest):
            self._unrest.append(unrest)
        if not (len(witnesses) and unrest < _CLASHING / 2):
            return np.nan
        if not (share := _seen_through(surfaces, poses, others)) > _CLASHING:
            return share
        # A little drift, or an error of pose, is mended by an alignment.
        surfaces = Surfaces(np.delete(chosen, len(witnesses)))
        return min(share, _seen_through(surfaces, aligned(surfaces, np.delete(poses, len(witnesses), 0)), others))
