"""The rooms that a phrase means: "the kitchen", "the room with the piano" or "the largest bedroom"."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nopa_ros.core.floor_plan import Room
from nopa_ros.core.graph import SceneGraph
from nopa_ros.questions import replies
from nopa_ros.questions.grammar.meaning import (
    Best,
    Condition,
    Either,
    Not,
    Phrase,
    Range,
    Related,
    Storey,
    say_condition,
    say_noun,
)
from nopa_ros.questions.refusals import CannotTell, NoneFits, robot_at
from nopa_ros.questions.room_names import rooms_named, why_no_room_is_named, why_no_rooms
from nopa_ros.questions.space.layout import layout_of
from nopa_ros.questions.text import area_m2


class RoomChoice:
    def __init__(self, graph: SceneGraph, select: Callable[[Phrase], np.ndarray], here: np.ndarray | None) -> None:
        self._graph, self._layout, self._select, self._here = graph, layout_of(graph), select, here

    def choose(self, phrase: Phrase) -> tuple[list[Room], np.ndarray]:
        """The rooms that it means, and the objects in them that it speaks of, or else all."""
        graph, layout = self._graph, self._layout
        if not graph.rooms:
            raise CannotTell(why_no_rooms(graph), say_noun(phrase))
        if not (rooms := rooms_named(graph, phrase.name) if phrase.name else list(graph.rooms)):
            raise NoneFits(why_no_room_is_named(graph, phrase.name))
        rooms = [room for room in rooms if phrase.id in (None, room.id)]
        rows = layout.by_score(layout.is_confirmed)
        for condition in sorted(phrase.conditions, key=lambda condition: isinstance(condition, Best)):
            kept, spoken_of = self._keep(condition, rooms)
            if not (rooms := kept):
                why = f"no {say_noun(replace(phrase, is_plural=False))} {say_condition(condition)}"
                raise NoneFits(why if spoken_of is None else f"{why}; {replies.whereabouts(graph, layout, spoken_of)}")
            rows = rows if spoken_of is None else spoken_of
        return rooms, rows[np.isin(layout.rooms[rows], [room.id for room in rooms])]

    def _keep_if_any(self, condition: Condition, rooms: list[Room]) -> list[Room]:
        try:
            return self._keep(condition, rooms)[0]
        except CannotTell:
            raise
        except NoneFits:
            return []

    def _keep(self, condition: Condition, rooms: list[Room]) -> tuple[list[Room], np.ndarray | None]:
        match condition:
            case Related(_, (Phrase(sort="here"),), True):
                inside = [room for room in rooms if self._layout.is_in_room(robot_at(self._here, "here"), room)]
                return sorted(inside, key=lambda room: room.storey)[-1:], None
            case Related("in" | "with" | "holding", (anchor,), True):
                rows, wanted = self._select(anchor), anchor.quantity or Range(1)
                return [room for room in rooms if wanted.low <= self._count_in(room, rows) <= wanted.high], rows
            case Related("in", (Phrase(sort="everywhere"),)):
                return rooms, None
            case Related("next to" | "near", (Phrase(sort="room") as anchor,)):
                ids = {key for room in self.choose(anchor)[0] for key in room.neighbors}
                return [room for room in rooms if room.id in ids], None
            case Related("among", (Phrase(sort="room") as anchor,)):
                ids = {room.id for room in self.choose(anchor)[0]}
                return [room for room in rooms if room.id in ids], None
            case Either(parts):
                ids = {room.id for part in parts for room in self._keep_if_any(part, rooms)}
                return [room for room in rooms if room.id in ids], None
            case Storey(is_upstairs):
                return [room for room in rooms if bool(room.storey) == is_upstairs], None
            case Best("size", is_more, rank):
                return sorted(rooms, key=area_m2, reverse=is_more)[rank - 1 : rank], None
            case Best("count", is_more, counted=Related(_, (anchor,))):
                rows = self._select(anchor)
                counts = [self._count_in(room, rows) for room in rooms]
                best = max(counts) if is_more else min(counts)
                return [room for room, count in zip(rooms, counts, strict=True) if count == best], rows
            case Not(inner):
                excluded = self._keep_if_any(inner, rooms)
                return [room for room in rooms if room not in excluded], None
        said = say_condition(condition)
        raise CannotTell(f"a graph cannot tell which room {said}", said.partition(" ")[2])

    def _count_in(self, room: Room, rows: np.ndarray) -> int:
        return int((self._layout.rooms[rows] == room.id).sum())
