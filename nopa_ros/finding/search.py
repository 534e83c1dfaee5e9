"""A search for one thing: where to look from next, until it is found or nothing is left. It drives no robot."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import FloorPlan, Goal, storeys_of
from nopa_ros.core.graph import DOUBTFUL_SCORE, SceneGraph, SceneObject
from nopa_ros.core.pose import pose_matrix, separations_m
from nopa_ros.core.sketches import Sketches
from nopa_ros.core.vocabulary import Term
from nopa_ros.finding import spots
from nopa_ros.finding.outlooks import best_outlook, places_to_stand
from nopa_ros.finding.wanted import leads
from nopa_ros.questions.goals import Stand, stands
from nopa_ros.questions.ways import DEFAULT_RADIUS_M, apart_m, around, check_robot

Reason = Literal["sighting", "surface", "unseen"]
DEFAULT_PATIENCE_S = 30.0
SETTLE_S = 2.0  #: A camera that has arrived is given this long to look.
_AREA_M = 30.0  # Poses are sought up to this far from the camera, along each axis.
_SIGHTINGS = 5  # Of the matches, only the best are visited.
# What a spot is worth, where a lone one on furniture that no camera has come close to is worth 1.
_UNSEEN_WORTH, _NOOK_WORTH, _FLOOR_WORTH, _LEAST_WORTH = 0.15, 0.03, 0.01, 0.1
_FELLOWS_M = 1.0  # Spots on furniture that are this near together are taken to be on one piece.
_FOUND_FROM_AFAR = 0.7  # The chance that a thing is detected from up to twice its close range.
_SEEN_BEFORE = 0.15  # The share that a spot keeps if it was seen before the search, unless the thing has been moved.
_SEEN_NOW, _ENOUGH_VIEWS = 0.3, 2  # It keeps this share for each view during the search, and none after this many.
_SPENT = 0.25  # A pose is given up on the way once its spots have only this share of their worth left.
_STILL_M, _CAMERAS = 0.2, 4  # A camera stands still while its views are this near to one of its robot's last few.
_ARRIVED_M, _ARRIVED_RAD = 0.8, 0.7  # These allow for a camera ahead of the base, and for a navigator's tolerance.


class LookFrom(NamedTuple):
    pose: Goal
    reason: Reason
    message: str


class Waiting(NamedTuple):
    message: str


class Ended(NamedTuple):
    item: SceneObject | None
    stand: Stand | None
    message: str = ""  #: why there is no object, or no place to stand


class _Spots(NamedTuple):
    """(N,) each, but for the points."""

    points: np.ndarray
    ranges_m: np.ndarray
    worth: np.ndarray  #: before the views of this search are counted
    reasons: np.ndarray

    def take(self, indices: np.ndarray) -> "_Spots":
        return _Spots(*(column[indices] for column in self))


class _Leg(NamedTuple):
    """A pose that has been given out."""

    look: LookFrom
    shown: _Spots
    worth: float  #: of those spots, at that time
    sighting: SceneObject | None = None  #: as it was then


def _spots(points: np.ndarray, range_m: float, worth: float | np.ndarray, reason: Reason) -> _Spots:
    return _Spots(points, *(np.full(len(points), value) for value in (range_m, worth, reason)))


def _room_at(graph: SceneGraph, plan: FloorPlan, point: np.ndarray) -> str:
    """Words for the room that a point is in, or is nearest to."""

    def depth_in(polygon: np.ndarray) -> float:
        return cv2.pointPolygonTest(plan.drawable(polygon), plan.drawable(point).tolist(), True)

    rooms = [room for room in graph.rooms if room.storey == storeys_of(graph.floors, point)]
    room = max(rooms, key=lambda room: depth_in(room.polygon), default=None)
    return f" in the {room.label} (room {room.id})" if room else ""


class Search:
    """Call `step` about once a second with the latest graph, and drive to each pose that it gives."""

    def __init__(
        self,
        graph: SceneGraph,
        term: Term,
        radius_m: float = DEFAULT_RADIUS_M,
        reach_m: float | None = None,
        must_see: bool = False,
        patience_s: float = DEFAULT_PATIENCE_S,
        needs_look: bool = False,
    ) -> None:
        """`term` says what sort of thing it is. With `must_see`, only what is seen from now on is found.

        A pose is given up when the camera has stood still elsewhere for `patience_s`. With `needs_look`, the name does
        not say enough, as for a red backpack, so a match must have had its second look.
        """
        check_robot(radius_m, reach_m)
        if not patience_s >= SETTLE_S:
            raise NopaError(f"the patience must be at least {SETTLE_S:g} s, not {patience_s:g}")
        self._term, self._radius_m, self._reach_m, self._patience_s = term, radius_m, reach_m, patience_s
        self._range_m, self._old_images = spots.close_range_m(term), set(graph.sketches.images)
        self._old_stamps = {item.last_seen_ns for item in graph.everything if must_see}
        self._needs_look = needs_look
        self._inspected: set[int] = set()  # The sightings that the camera has come close to, and seen again.
        self._was_mapped = False  # Then it may have been moved to where the camera has already looked.
        self._tried = np.zeros((0, 3))  # The spots of each pose that was reached or given up.
        self._cameras, self._still_since = deque[np.ndarray](maxlen=_CAMERAS), math.inf
        self._current: _Leg | None = None
        self._sighted: set[int] = set()  # The ids that the current pose was chosen among.
        self._out_of_reach: Ended | None = None  # What was found, but has no goal.
        self.candidates: list[SceneObject] = []  #: the latest matches, and then what may turn out to be one
        self.searched: list[str] = []  #: what was looked at in vain, in order and each once

    def step(self, graph: SceneGraph, matches: Sequence[SceneObject], now_s: float) -> LookFrom | Waiting | Ended:
        """`matches` are the objects of the graph that fit, the best first. A pose that holds is the same object."""
        still_s = self._still_s(graph.sketches, now_s) if len(graph.sketches.images) else 0.0
        self._inspect(graph, still_s)
        self.candidates = list(dict.fromkeys([*matches, *leads(graph, self._term)]))
        self._was_mapped |= any(item.confirmed and item.last_seen_ns in self._old_stamps for item in matches)
        found = [item for item in matches if self._is_sure(item) and item.last_seen_ns not in self._old_stamps]
        self._out_of_reach = None
        for item in found[:_SIGHTINGS]:
            try:
                return Ended(item, stands(graph, item.id, self._radius_m, None, self._reach_m)[0])
            except NopaError as error:  # A closer look may show the floor round it.
                self._out_of_reach = self._out_of_reach or Ended(item, None, str(error))
        if not len(graph.sketches.images):
            return Waiting("no frame has been mapped yet")
        sightings = (found or self.candidates)[:_SIGHTINGS]
        if self._current and self._holds(graph, {item.id for item in sightings}, still_s):
            return self._current.look
        self._current, self._sighted = None, {item.id for item in sightings}
        try:
            if leg := self._plan(graph, sightings, only_sightings=bool(found)):
                self._current, self._still_since = leg, now_s
                return leg.look
            why, wait_s = "nothing is left to look at that the robot can drive to", SETTLE_S
        except NopaError as error:
            why, wait_s = str(error), self._patience_s
        if still_s < wait_s:  # The map may yet change.
            return Waiting(why)
        return self.given_up(why)

    def given_up(self, why: str) -> Ended:
        """The outcome if the search ends now."""
        return self._out_of_reach or Ended(None, None, f"it was not found: {why}")

    def _is_sure(self, item: SceneObject) -> bool:
        """A small or unusual thing may never be confirmed. A second look, or a close one, bears it out instead."""
        is_inspected = item.id in self._inspected
        if item.embedding is None:
            return item.confirmed and (is_inspected or not self._needs_look)
        return item.confirmed or item.score >= DOUBTFUL_SCORE or is_inspected

    def _still_s(self, sketches: Sketches, now_s: float) -> float:
        pose = sketches.world_T_cameras[-1]
        if all(separations_m(pose, earlier) > _STILL_M for earlier in self._cameras):
            self._cameras.append(pose)
            self._still_since = now_s
        return now_s - self._still_since

    def _has_arrived(self, graph: SceneGraph, pose: Goal, still_s: float) -> bool:
        base, up = pose_matrix(*pose), np.array(graph.up)
        return still_s >= SETTLE_S and any(
            np.linalg.norm(np.cross(camera[:3, 3] - base[:3, 3], up)) < _ARRIVED_M
            and abs(math.atan2(camera[:3, 2] @ base[:3, 1], camera[:3, 2] @ base[:3, 0])) < _ARRIVED_RAD
            for camera in self._cameras
        )

    def _inspect(self, graph: SceneGraph, still_s: float) -> None:
        """Note the sighting that the camera has come to, if it has been detected again."""
        if (leg := self._current) and leg.sighting and self._has_arrived(graph, leg.look.pose, still_s):
            item = graph.lookup(leg.sighting.id)
            if item and item.last_seen_ns != leg.sighting.last_seen_ns:
                self._inspected.add(item.id)

    def _holds(self, graph: SceneGraph, sighted: set[int], still_s: float) -> bool:
        """Whether the current pose is still to be driven to."""
        assert self._current
        look, shown, worth, _ = self._current
        has_arrived = self._has_arrived(graph, look.pose, still_s)
        if has_arrived or still_s >= self._patience_s:
            self._tried = np.vstack([self._tried, *[shown.points] * (1 if has_arrived else _ENOUGH_VIEWS)])
            self._note(look.message if has_arrived else f"{look.message}, which the robot did not get to")
            return False
        if self._worth_now(graph.sketches, shown).sum() < _SPENT * worth:
            self._note(look.message)
            return False
        return sighted == self._sighted if look.reason == "sighting" else sighted <= self._sighted

    def _note(self, message: str) -> None:
        self.searched += [] if message in self.searched else [message]

    def _sketches(self, sketches: Sketches, are_old: bool) -> Sketches:
        return sketches.subset([i for i, image in enumerate(sketches.images) if (image in self._old_images) == are_old])

    def _worth_now(self, sketches: Sketches, among: _Spots) -> np.ndarray:
        views = spots.count_views(self._sketches(sketches, are_old=False), among.points, among.ranges_m)
        # A glance in passing does not settle a sighting.
        views = np.where(among.reasons == "sighting", np.minimum(views, _ENOUGH_VIEWS - 1), views)
        tries = KDTree(self._tried).query_ball_point(among.points, spots.SPACING_M / 2, return_length=True)
        kept = np.where(among.reasons == "sighting", 1.0, _SEEN_NOW ** (views + tries))
        return np.asarray(among.worth * kept * (views + tries < _ENOUGH_VIEWS))

    def _likely_spots(self, graph: SceneGraph, plan: FloorPlan) -> _Spots:
        if self._term.place == "floor":
            surfaces = [(spots.on_floor(plan), 1.0)]
        elif self._term.place == "anywhere":
            raised = spots.on_furniture(plan, graph.sketches)
            # A bed is no likelier than a few shelves, so the spots of a large surface share their worth.
            fellows = KDTree(raised).query_ball_point(raised, _FELLOWS_M, return_length=True)
            surfaces = [(raised, 1 / np.sqrt(fellows)), (spots.on_floor(plan), _FLOOR_WORTH)]
        else:
            surfaces = [(spots.at_walls(plan), 1.0)]
        # A look from afar may find it too, so each spot is there twice, with a share of its worth.
        shares = (self._range_m, 1 - _FOUND_FROM_AFAR), (min(2 * self._range_m, spots.FAR_M), _FOUND_FROM_AFAR)
        parts = [
            _spots(points, range_m, share * worth, "surface") for points, worth in surfaces for range_m, share in shares
        ]
        unseen, leads_on = spots.in_unseen_space(plan)
        parts.append(_spots(unseen, spots.FAR_M, np.where(leads_on, _UNSEEN_WORTH, _NOOK_WORTH), "unseen"))
        likely = _Spots(*map(np.concatenate, zip(*parts, strict=True)))
        if not self._was_mapped:
            views = spots.count_views(self._sketches(graph.sketches, are_old=True), likely.points, likely.ranges_m)
            likely.worth[views >= _ENOUGH_VIEWS] *= _SEEN_BEFORE
        return likely

    def _plan(self, graph: SceneGraph, sightings: Sequence[SceneObject], only_sightings: bool) -> _Leg | None:
        """Raises NopaError if the map does not say where the robot can drive."""
        if not graph.floors:
            raise NopaError(graph.why_no_rooms or "the graph has no floor plan")
        camera = graph.sketches.world_T_cameras[-1, :3, 3]
        storey = int(storeys_of(graph.floors, camera))
        plan = around(graph.floors[storey], camera, _AREA_M)
        places, ways_m = places_to_stand(graph, plan, camera, self._radius_m)
        if not len(places):
            raise NopaError(f"a robot with a radius of {self._radius_m:g} m does not fit where the camera is")

        def look_at(among: _Spots) -> tuple[Goal, _Spots, float] | None:
            worth = self._worth_now(graph.sketches, among)
            among, worth = among.take(np.flatnonzero(worth)), worth[worth > 0]
            best = best_outlook(graph, plan, places, ways_m, among.points, among.ranges_m, worth, _LEAST_WORTH)
            return best and (best.pose, among.take(best.shown), float(worth[best.shown].sum()))

        for item in sightings:
            centre, range_m = np.array([item.box.center]), self._range_m + max(item.box.size) / 2
            if storeys_of(graph.floors, centre[0]) == storey and (
                best := look_at(_spots(centre, range_m, 1, "sighting"))
            ):
                what = f"the {item.label} #{item.id}" if item.confirmed else f"the doubtful sighting #{item.id}"
                return _Leg(LookFrom(best[0], "sighting", what + _room_at(graph, plan, centre[0])), *best[1:], item)
        if only_sightings or not (best := look_at(self._likely_spots(graph, plan))):
            return None
        pose, shown, worth = best
        is_unseen = 2 * shown.worth[shown.reasons == "unseen"].sum() > shown.worth.sum()
        reason: Reason = "unseen" if is_unseen else "surface"
        where = _room_at(graph, plan, shown.points[apart_m(plan, shown.points, shown.points.mean(0)).argmin()])
        return _Leg(LookFrom(pose, reason, ("unseen space" if is_unseen else "surfaces") + where), shown, worth)
