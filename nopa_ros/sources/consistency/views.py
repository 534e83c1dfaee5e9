"""The verdict on one camera: depth from nearby views must agree once it is moved through the poses."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nopa_ros.config import CameraConfig
from nopa_ros.core.frame import Frame, is_untimed
from nopa_ros.sources.consistency.pairs import Comparison, Motion, Pair, Pairing
from nopa_ros.sources.consistency.suspects import Kind, Suspect, delays, suspects

_PAIRS_OF_A_KIND = 32  # for each kind of motion; the faults in question are there from the start
_VERDICTS_AT = (8, 20)  # pairs; and when there are enough of a kind
_MINORITY = 0.6  # of the pairs
_MAX_POSES = 10_000
_SCREENING_PAIRS, _FINALISTS = 4, 12
_EXPLAINED, _CLEAR = 0.5, 0.8  # a pair's agreement
#: The given reading's median agreement must be under this for a suspect to be blamed.
_BLAME_UNDER = {Kind.COMMON: _CLEAR, Kind.RARE: 0.55, Kind.MILD: 0.3}
_COMMON_BONUS = 0.03  # in mean agreement
_LEAD, _SMALL_LEAD = 0.25, 0.05  # in agreement, by which one reading of a pair beats another
_MIN_WINS, _WINS_PER_LOSS, _WIN_SHARE = 4, 3, 0.4
_GROSS_RATIO = 2.5  # of a unit: no odometry is so far out
_JITTER_SHIFT, _IMPOSSIBLE_SHIFT = 0.2, 20  # distances between paired views, over the median depth
_CHANCE = 0.12  # the agreement that wrong poses reach
_ROUGH = 0.25  # poses that jitter by 5 cm and 2 degrees reach this
_NEXT_FRAME_NS = 250_000_000  # views this near in time overlap, whatever their poses say
_CONFLICT, _CONFLICT_SHARE, _MIN_CONFLICTS = 0.15, 0.5, 10
_DISAGREES = "depth from nearby views does not agree through the poses"


class Verdict(NamedTuple):
    fault: str = ""
    confirmed: bool = False  #: the views agree, which is more than not being shown to disagree
    agreement: float = 0.0  #: the median over the pairs
    overlap: bool = False  #: enough views that the camera moved between show the same things

    @property
    def warning(self) -> str:
        """For views that should agree and do not, though no fault is certain."""
        if self.confirmed or not self.overlap or self.agreement >= _ROUGH:
            return ""
        return (
            f"{_DISAGREES}: only {self.agreement:.0%} of it does, and no usual misreading explains that. The poses are "
            "probably wrong, as when SLAM has lost track, unless people or machines fill the view"
        )


def _best_suspect(comparison: Comparison, poses: Mapping[int, np.ndarray], config: CameraConfig) -> Suspect:
    """Every suspect is tried on a few pairs, and the most promising on all."""

    def merit(on: Comparison, suspect: Suspect) -> float:
        return float(on.fit(suspect.reading).agreement.mean()) + _COMMON_BONUS * (suspect.kind is Kind.COMMON)

    moved = [row for row, pair in enumerate(comparison.pairs) if pair.moved]
    rows = moved if len(moved) >= _SCREENING_PAIRS else list(range(len(comparison.pairs)))
    rows = rows[:: len(rows) // _SCREENING_PAIRS][-_SCREENING_PAIRS:]
    few = Comparison([comparison.pairs[row] for row in rows])

    def promise(suspect: Suspect) -> float:
        reading = suspect.reading._replace(world_T_camera=suspect.reading.world_T_camera[:, rows])
        return merit(few, suspect._replace(reading=reading))

    finalists = sorted(suspects(comparison, poses, config), key=promise, reverse=True)[:_FINALISTS]
    return max(finalists, key=lambda suspect: merit(comparison, suspect))


def _beats(better: np.ndarray, worse: np.ndarray, lead: float, moved: int) -> bool:
    """Counts pairs, so that a pose jump or a passer-by spoils only its own."""
    wins = int(np.count_nonzero((better > _EXPLAINED) & (better > worse + lead)))
    losses = int(np.count_nonzero((worse > _EXPLAINED) & (worse > better + lead / 2)))
    return bool(wins >= max(_MIN_WINS, _WINS_PER_LOSS * losses, _WIN_SHARE * moved))


def _is_to_blame(suspect: Suspect, comparison: Comparison, given: np.ndarray, moved: int) -> bool:
    mended, reading = comparison.fit(suspect.reading).agreement, suspect.reading
    if np.median(given) >= _BLAME_UNDER[suspect.kind]:
        return False
    if reading.depth_factor != 1 and reading.depth_power == 1:
        # A camera that mostly turns shows its unit only faintly, and jitter in its position looks like depth that is
        # too small. Real translations fit better than none at all, which jitter does not.
        turns_only = reading.world_T_camera.copy()
        turns_only[..., :3, 3] = 0
        rival = np.maximum(given, comparison.fit(reading._replace(world_T_camera=turns_only)).agreement)
        gross = max(reading.depth_factor, 1 / reading.depth_factor) > _GROSS_RATIO
        if gross and np.median(mended) > _CLEAR and _beats(mended, rival, _SMALL_LEAD, max(moved, _VERDICTS_AT[1])):
            return True
        if np.median([pair.shift for pair in comparison.pairs]) < _JITTER_SHIFT:
            return _beats(mended, rival, _LEAD, moved)
    return _beats(mended, given, _LEAD, moved)


def judge(pairs: list[Pair], poses: Mapping[int, np.ndarray], config: CameraConfig) -> Verdict:
    """Noise, drift and people lower the agreement of every reading alike, so a fault is another reading's lead."""
    comparison = Comparison(pairs)
    given, conflict, overlaps = comparison.fit(comparison.given)
    moved, typical = np.array([pair.moved for pair in pairs]), float(np.median(given))
    if typical < _CLEAR and len(pairs) >= _MIN_WINS:
        suspect = _best_suspect(comparison, poses, config)
        if _is_to_blame(suspect, comparison, given, int(moved.sum())):
            mended = np.median(comparison.fit(suspect.reading).agreement)
            return Verdict(f"{_DISAGREES} ({typical:.0%} of it agrees, and {mended:.0%} would): {suspect.cause}")
    conflict = conflict[moved & ~np.isnan(conflict)]
    conflicts = np.count_nonzero(conflict > _CONFLICT)
    leaps = len(pairs) >= _MIN_WINS and np.median([pair.shift for pair in pairs]) > _IMPOSSIBLE_SHIFT
    if leaps or (typical < _CHANCE and conflicts >= max(_MIN_CONFLICTS, _CONFLICT_SHARE * len(conflict))):
        return Verdict(
            f"{_DISAGREES} ({typical:.0%} of it agrees), and no single usual cause explains it. Check that the poses "
            "are this camera's and on its clock, their convention (camera.frame_convention, camera.invert_poses, "
            "camera.pose_scale), the depth's unit (camera.depth_scale) and the calibration"
        )
    overlaps |= [not is_untimed(a.stamp_ns) and 0 < b.stamp_ns - a.stamp_ns < _NEXT_FRAME_NS for a, b, *_ in pairs]
    confirmed = np.count_nonzero(given[moved] > _EXPLAINED) >= max(2, moved.sum() / 2)
    if overlap := np.count_nonzero(moved & overlaps) >= _MIN_WINS:
        typical = typical if confirmed else float(np.median(given[moved & overlaps]))
    return Verdict("", bool(confirmed), typical, bool(overlap))


class ViewCheck:
    """Collects one camera's pairs until it has enough, and judges them as their number grows."""

    def __init__(self, config: CameraConfig) -> None:
        self._config, self._pairing, self._motions = config, Pairing(), Counter[Motion]()
        self._poses: dict[int, np.ndarray] = {}
        self.pairs: list[Pair] = []
        self.verdict, self.judged = Verdict(), 0  #: and the number of pairs that it rests on

    @property
    def settled(self) -> bool:
        """Only shifts show a wrong unit, and only turns a wrong focal length."""
        return min(self._motions["shifted"], self._motions["turned"]) >= _PAIRS_OF_A_KIND

    def add(self, frame: Frame) -> None:
        if self.settled:
            return
        if len(self._poses) < _MAX_POSES:
            self._poses[frame.index] = frame.world_T_camera
        if not (pair := self._pairing.add(frame)):
            return
        if self.pairs and self.pairs[-1].second.thumbnail_m.shape != pair.second.thumbnail_m.shape:
            self.pairs, self.judged, self._motions = [], 0, Counter()
        if wanted := [motion for motion in pair.motions if self._motions[motion] < _PAIRS_OF_A_KIND]:
            self._motions.update(pair.motions)
            self.pairs.append(pair)
            if len(self.pairs) in _VERDICTS_AT or any(self._motions[motion] == _PAIRS_OF_A_KIND for motion in wanted):
                self.conclude()

    def delay(self) -> str:
        """The cause, if the depth fits the poses of other frames better than its own, however slightly that harms."""
        comparison = Comparison(self.pairs)
        fits = [(comparison.fit(each.reading).agreement, each.cause) for each in delays(comparison, self._poses)]
        (best, cause), given = max(fits, key=lambda fit: fit[0].mean()), comparison.fit(comparison.given).agreement
        return cause if _beats(best, given, _SMALL_LEAD, sum(pair.moved for pair in self.pairs)) else ""

    def conclude(self) -> None:
        if self.judged == len(self.pairs):
            return
        self.verdict, self.judged = judge(self.pairs, self._poses, self._config), len(self.pairs)
        for motion in ("shifted", "turned"):
            # What only a few of the pairs can show would be outvoted by the rest.
            few = [pair for pair in self.pairs if motion in pair.motions]
            if not self.verdict.fault and _VERDICTS_AT[0] <= len(few) < _MINORITY * len(self.pairs):
                self.verdict = self.verdict._replace(fault=judge(few, self._poses, self._config).fault)
