"""What a correction means for the past. TF says how far the robot was out, but not since when.

The odometry is believed, so the past moves as one piece, unless the depth clearly agrees better with one of these:

- A break: the robot was carried off, or its wheels slipped. What came after moves as one, and what came before stays.
- Drift: the error grew along a stretch of the track, and a loop has closed.
"""

from typing import NamedTuple

import numpy as np

from nopa_ros.core.pose import JUMP_M, MAX_DRIFT, blended, separations_m
from nopa_ros.slam.agreement import Surfaces, neighbours, revisits
from nopa_ros.slam.refine import refined
from nopa_ros.slam.stations import Course

_DRIFT_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)  # Drift may have begun this share of the track ago.
_TRACKING_CORRECTIONS, _TRACKING_M = 3, 6.0  # A localiser is tracking if it corrected drift so often over this way.
_GROSS_M = 0.75  # Such a localiser is never out by more than this, unless it is lost or closes a loop.
_BREAKS = 5  # This many steps, those that agree least, are tried as breaks.
_BLIND_AGREEMENT, _BLIND_OVERLAP = 0.01, 0.03  # Added to each step's, so that one that shows nothing counts as weak.
_SPREAD_PROBES, _LOCAL_PROBES = 128, 8  # Stations that are compared: along the whole track, and at each place of note.
_UNMOVED = 1e-6  # In metres or radians: the rounding of a pose.
_CHANCE = 0.3  # Walls and corners look alike, so this share of an overlap agrees even under wrong poses.
# A clear gain exceeds its standard error by a lead, in whole views. A wrong bend does little harm. A break that
# mends no step rests on revisits alone, where one wall that fits by chance gains up to a view.
_BENDING_LEAD, _MENDING_LEAD, _TEARING_LEAD = 0.03, 0.1, 1.5
_NOISY_ERRORS = 2.5  # Standard errors instead of one, for a localiser whose noise brings trial after trial.


class Correction(NamedTuple):
    """A change of world_T_odom, and the track as it was before."""

    old: np.ndarray
    new: np.ndarray
    keyframe: int  #: the first that `new` placed
    odom_T_camera: np.ndarray  #: of that keyframe
    keyframes: np.ndarray  #: (N,) of the track's stations before it
    before: np.ndarray  #: (N, 4, 4) their poses in the world
    travel_m: float  #: where on the track it began
    since: int  #: the keyframe of the correction before
    drifted_at_m: tuple[float, ...]  #: where the last few corrections that were taken for drift or noise were made

    @property
    def size_m(self) -> float:
        return float(separations_m(self.old @ self.odom_T_camera, self.new @ self.odom_T_camera))

    @property
    def is_tracked(self) -> bool:
        """Whether a localiser was keeping the robot in its place."""
        return sum(self.travel_m - at_m < _TRACKING_M for at_m in self.drifted_at_m) >= _TRACKING_CORRECTIONS

    @property
    def is_noise(self) -> bool:
        return self.is_tracked and self.size_m < _GROSS_M

    @property
    def is_routine(self) -> bool:
        """Whether it is too small to be tried against the depth."""
        return self.size_m < (JUMP_M if self.drifted_at_m else JUMP_M / 2)

    def drifted_after(self, is_drift: bool) -> tuple[float, ...]:
        return (*self.drifted_at_m, self.travel_m)[-_TRACKING_CORRECTIONS:] if is_drift else self.drifted_at_m

    def undone(self, course: Course) -> np.ndarray:
        """The track's poses, had neither this correction nor a later one come."""
        poses, earlier = self.old @ course.odometry, course.keyframes < self.keyframe
        poses[earlier] = self.before[self.keyframes.searchsorted(course.keyframes[earlier])]
        return np.asarray(poses)

    def extended(self, step: "Correction", course: Course) -> "Correction":
        """This and all later corrections as one, which comes with the newest `step`."""
        now = step._replace(old=self.old, before=self.undone(course)[:-1])
        return now._replace(travel_m=self.travel_m, since=self.since, drifted_at_m=self.drifted_at_m)


class Revision(NamedTuple):
    poses: np.ndarray  #: world_T_camera of the track's stations
    cause: str = ""  #: in words; empty for a routine correction
    drifted_from: int | None = None  #: the first of the stations over which drift was spread

    @property
    def is_drift(self) -> bool:
        return self.drifted_from is not None or not self.cause


class Past:
    """The ways to join the track as it was before a correction to the poses that have come since."""

    def __init__(self, course: Course, correction: Correction) -> None:
        self.course, self.correction, self.undone = course, correction, correction.undone(course)
        #: The first stations after the correction before, and after this one.
        self.since, self.end = course.keyframes.searchsorted([correction.since, correction.keyframe]).tolist()

    def _way_m(self, first: int) -> float:
        return float(self.course.travel_m[self.end] - self.course.travel_m[first])

    def _joined(self, poses: np.ndarray) -> np.ndarray:
        return np.concatenate([poses[: self.end], self.course.poses[self.end :]])

    def broken(self, first: int, last: int) -> Revision:
        """The error arose in the steps that led to the stations from `first` to `last`."""
        poses = self.correction.new @ np.linalg.inv(self.correction.old) @ self.undone
        shares = np.arange(1, last - first + 2) / (last - first + 1)
        poses[first : last + 1] = blended(self.undone[first : last + 1], poses[first : last + 1], shares)
        poses[:first] = self.undone[:first]
        cause = f"a relocalisation after a break {self._way_m(first):.0f} m back"
        return Revision(self._joined(poses), cause if first else "a localisation, which moves all of this run")

    def stays(self) -> Revision:
        """If the correction came in parts, each was right for the stations that it placed."""
        poses, before = self.course.poses.copy(), self.course.travel_m < self.correction.travel_m
        poses[before] = self.undone[before]
        return Revision(poses, "a relocalisation, which leaves the past as it is")

    def drifted(self, first: int, rate: float = MAX_DRIFT) -> Revision | None:
        """None if that takes more than this `rate` of drift."""
        if self.correction.size_m >= rate * self._way_m(first):
            return None
        target = self.correction.new @ self.course.odometry[self.end]
        poses = self.course.bent(self.undone[: self.end + 1], first, target)
        return Revision(self._joined(poses), f"drift over the last {self._way_m(first):.0f} m", first)

    def routine(self) -> Revision:
        """The drift since the correction before. What is too much for that is noise, and says nothing of the past."""
        drift = self.drifted(self.since, MAX_DRIFT / 2) if self.end - self.since > 1 else None
        return Revision(drift.poses if drift else self._joined(self.undone))


class Trial:
    """Tries the explanations of one correction against the depth."""

    def __init__(self, past: Past) -> None:
        self._past, self._course, self._surfaces = past, past.course, Surfaces(past.course.stations)
        self._steps, own = self._weakest_steps(), past.course.own
        self._weak = self._steps[:_BREAKS]
        noted = np.r_[past.end - _LOCAL_PROBES, past.end, len(own) - _LOCAL_PROBES, self._weak]
        places = np.r_[(noted[:, None] + np.arange(_LOCAL_PROBES)).ravel(), np.linspace(0, len(own), _SPREAD_PROBES)]
        self._probes = own[np.unique(places.astype(int).clip(0, len(own) - 1))]
        self._near = neighbours(past.course.stations, self._probes)
        self._near[::2] = self._near[::2, ::-1]  # Sampling favours one of the two views, so each takes its turn.
        if past.correction.is_noise:  # Noise parts neighbours, and to bend the past to mend that would be wrong.
            self._near = self._near[:0]
        # Most explanations move most neighbours together, and those need to be compared only once.
        undone = past.course.in_map(past.undone)
        self._undone_inverse, self._near_undone = np.linalg.inv(undone), self._pair_scores(self._near, undone)

    def _weakest_steps(self) -> np.ndarray:
        """The stations whose depth followed least from the one before, the weakest first, and of equals the newest."""
        course, poses = self._course, self._course.in_map(self._past.undone)
        pairs = neighbours(course.stations, course.own[: self._past.end + 1], (0.0,))
        forth, back = self._surfaces.compare(pairs, poses), self._surfaces.compare(pairs[:, ::-1], poses)
        agreement, overlap, seen_through = forth + back
        shares = (agreement + _BLIND_AGREEMENT) / (overlap + seen_through + _BLIND_OVERLAP)
        return np.asarray(course.own.searchsorted(pairs[np.lexsort((-pairs[:, 0], shares)), 0]))

    def _presumed(self) -> Revision:
        """The odometry is believed until it has drifted, and a past that a localiser has placed is not given up."""
        past = self._past
        if past.correction.drifted_at_m and (drift := past.drifted(past.since)):
            return drift
        first = next(iter(self._steps[self._steps > past.since]), past.end) if past.correction.is_tracked else 0
        return past.broken(first, first)

    def _drifts(self) -> list[Revision]:
        past, course = self._past, self._course
        # A loop begins at the earlier view of the place where it closes.
        passes = revisits(course.stations, course.own[[past.end]], course.in_map(past.broken(past.end, past.end).poses))
        guesses = course.travel_m.searchsorted((1 - np.array(_DRIFT_SHARES)) * course.travel_m[past.end])
        starts = dict.fromkeys([past.since, *np.flatnonzero(np.isin(course.own, passes[:, 1])), *guesses])
        return list(filter(None, map(past.drifted, starts)))

    def _breaks(self) -> list[Revision]:
        weak = self._weak
        slips = [weak[abs(weak - first) < _LOCAL_PROBES] for first in weak]  # Wheels may slip for several steps.
        spans = [*zip(weak, weak, strict=True), *((slip.min(), slip.max()) for slip in slips)]
        return [self._past.broken(*span) for span in dict.fromkeys(spans)]

    def _pair_scores(self, pairs: np.ndarray, poses: np.ndarray) -> np.ndarray:
        agreement, overlap, seen_through = self._surfaces.compare(pairs, poses)
        return np.asarray(agreement - _CHANCE * overlap - seen_through)

    def _scores(self, explanation: Revision) -> np.ndarray:
        """Of each pair of neighbours, and then of each probe's revisit."""
        poses, probes = self._course.in_map(explanation.poses), self._probes
        near, far = self._near_undone.copy(), np.zeros(len(probes))
        motions = poses @ self._undone_inverse
        parted = np.abs(np.subtract(*motions[self._near.T])).max((1, 2), initial=0) > _UNMOVED
        near[parted] = self._pair_scores(self._near[parted], poses)
        pairs = revisits(self._course.stations, probes, poses)
        # Passes that disagree may just have drifted apart, which tearing the track would hide but not mend.
        far[probes.searchsorted(pairs[:, 0])] = np.maximum(self._pair_scores(pairs, poses), 0)
        return np.concatenate([near, far])

    def _best(self, best: Revision, rivals: list[Revision]) -> Revision:
        """Each rival in turn takes the place of the `best` so far, if it is clearly better."""
        scores, errors = self._scores(best), _NOISY_ERRORS if self._past.correction.is_noise else 1
        for rival in rivals:
            gains = self._scores(rival) - scores
            mends_a_step = gains[: len(self._near)].sum() > _BENDING_LEAD
            lead = _BENDING_LEAD if rival.is_drift else _MENDING_LEAD if mends_a_step else _TEARING_LEAD
            if gains.sum() > errors * np.linalg.norm(gains) + lead:
                best, scores = rival, scores + gains
        return best

    def shows_a_break(self) -> bool:
        whole = self._past.broken(0, 0)
        return self._best(whole, self._breaks()) is not whole

    def verdict(self, standing: Revision | None = None) -> Revision:
        """The presumed explanation, or one that is `standing` already, unless another is clearly better."""
        past, rivals = self._past, [*self._drifts(), *self._breaks()]
        if past.correction.is_noise:
            best = self._best(standing or Revision(past.stays().poses), rivals)
        else:
            first, *rivals = filter(None, [standing, self._presumed(), past.broken(0, 0), *rivals, past.stays()])
            best = self._best(first, rivals)
        if best.drifted_from is None:
            return best
        poses = refined(self._course, self._surfaces, best.poses, best.drifted_from, past.end)
        return self._best(best, [best._replace(poses=poses)])
