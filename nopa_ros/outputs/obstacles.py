"""Which boxes a motion planner must be told about, to bring its scene up to date with a graph."""

import math

from nopa_ros.core.graph import Box, SceneGraph, SceneObject

_NOTICED_M = 0.01  # A box that has moved or grown by less is not sent again.
_AT_HAND_M = 1.5  # From the camera. What the arm holds may be mapped again this near, under a new id.


def _differ(old: Box, new: Box) -> bool:
    # A quaternion and its negative are the same turn, and their distance from another is about half the angle.
    half_turn_rad = min(math.dist(old.orientation, [sign * part for part in new.orientation]) for sign in (1, -1))
    swing_m = half_turn_rad * math.hypot(*new.size)
    return math.dist(old.center, new.center) + math.dist(old.size, new.size) / 2 + swing_m > _NOTICED_M


class Obstacles:
    def __init__(self) -> None:
        self._told: dict[int, SceneObject] = {}
        self._unheard: set[int] = set()  # told before the newest listener came
        self._waiting: list[tuple[int, SceneObject | None]] = []
        self.held: set[int] = set()

    def hold(self, ids: set[int]) -> None:
        """Nothing is told of the objects that the arm holds, from the next `follow` on. Until then, nothing at all."""
        self.held, self._waiting = ids, []

    def _is_held(self, item: SceneObject, graph: SceneGraph) -> bool:
        if not self.held:
            return False
        if item.id in {graph.merged.get(key, key) for key in self.held}:
            return True
        labels = {self._told[key].label for key in self.held & self._told.keys()}
        is_at_hand = len(graph.camera_path) > 0 and math.dist(item.centroid, graph.camera_path[-1]) < _AT_HAND_M
        return item.id not in self._told and item.label in labels and is_at_hand

    def follow(self, graph: SceneGraph, afresh: bool) -> None:
        """With `afresh`, every object is new again.

        New objects go first, then removals, then changes, which never cease while the camera moves. Among new objects
        and among changes, those nearest the camera go first.
        """
        if afresh:
            self._unheard = set(self._told)
        news = [item for item in graph.objects if self._is_new(item) or self._has_changed(item)]
        news = [item for item in news if not self._is_held(item, graph)]
        if len(graph.camera_path):
            news.sort(key=lambda item: math.dist(item.centroid, graph.camera_path[-1]))
        self._waiting = [
            *((item.id, item) for item in news if self._is_new(item)),
            *((key, None) for key in self._told if key not in graph.by_id and key not in self.held),
            *((item.id, item) for item in news if not self._is_new(item)),
        ]

    def _is_new(self, item: SceneObject) -> bool:
        return item.id not in self._told or item.id in self._unheard

    def _has_changed(self, item: SceneObject) -> bool:
        old = self._told[item.id]
        return old is not item and (old.label != item.label or _differ(old.box, item.box))

    def take(self, count: int) -> list[tuple[int, SceneObject | None]]:
        """The next ids to tell of, each with its object, or with None if that is gone."""
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        for key, item in taken:
            self._unheard.discard(key)
            if item:
                self._told[key] = item
            else:
                del self._told[key]
        return taken
