"""A graph in words."""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import Room
from nopa_ros.core.graph import Relation, SceneGraph, SceneObject
from nopa_ros.core.printing import printable
from nopa_ros.questions.room_names import rooms_named, why_no_room_is_named


def _word(text: str) -> str:
    """In quotes if it has punctuation, so that a label cannot pass for a position, a relation or a heading."""
    return text if re.fullmatch(r"\w[\w '-]*", text) else json.dumps(printable(text), ensure_ascii=False)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _numbers(values: Sequence[float], separator: str) -> str:
    return separator.join(f"{value:.2f}" for value in values)


def area_m2(room: Room) -> float:
    corners = room.polygon - room.polygon[0]
    return float(np.linalg.norm(np.cross(corners[:-1], corners[1:]).sum(0)) / 2)


def _by_usefulness(objects: Sequence[SceneObject]) -> list[SceneObject]:
    """The doubtful come last. Before them, the best of each label in each room come first, then the second best."""
    counts, places = Counter[tuple[int | None, str]](), {}
    for item in sorted(objects, key=lambda item: (-item.score, item.id)):
        counts[item.room, item.label] += 1
        places[item] = item.is_doubtful, counts[item.room, item.label]
    return sorted(places, key=places.__getitem__)


class _Kept(NamedTuple):
    """How much of a graph a text holds. Each count is of the most useful."""

    sizes: bool
    objects: int
    positions: int
    rooms: int


class _Description:
    def __init__(self, graph: SceneGraph, rooms: Sequence[Room], objects: Sequence[SceneObject]) -> None:
        self._graph, self._objects = graph, _by_usefulness(objects)
        self._population = Counter(item.room for item in objects)
        self._rooms = sorted(rooms, key=lambda room: -self._population[room.id])
        self._names = {item.id: f"{_word(item.label)} #{item.id}" for item in graph.objects}
        self._positions = {item: f" at ({_numbers(item.centroid, ', ')})" for item in objects}
        self._has_storeys = any(room.storey for room in graph.rooms)
        self._relations: dict[int, list[Relation]] = defaultdict(list)
        for edge in graph.relations:
            self._relations[edge.subject].append(edge)

    def choices(self) -> list[_Kept]:
        """From everything to nothing, each a little less than the one before."""
        objects, rooms = len(self._objects), len(self._rooms)
        sure = sum(not item.is_doubtful for item in self._objects)
        return [
            _Kept(True, objects, objects, rooms),
            *(_Kept(False, count, count, rooms) for count in range(objects, sure, -1)),
            *(_Kept(False, sure, count, rooms) for count in range(sure, 0, -1)),
            *(_Kept(False, count, 0, rooms) for count in range(sure, 0, -1)),
            *(_Kept(False, 0, 0, count) for count in range(rooms, -1, -1)),
        ]

    def text(self, kept: _Kept) -> str:
        placed, dropped = set(self._objects[: kept.positions]), {item.id for item in self._objects[kept.objects :]}
        by_room = defaultdict(list)
        for item in sorted(self._objects[: kept.objects], key=lambda item: (item.label, item.id)):
            by_room[item.room].append(self._object_line(item, item in placed, kept.sizes, dropped))
        lines = self._opening(kept)
        for room in sorted(self._rooms[: kept.rooms], key=lambda room: (room.storey, room.id)):
            lines += ["", self._heading(room), *by_room[room.id]]
        if self._rooms and by_room[None]:
            lines += ["", "In no known room:"]
        lines += by_room[None]
        if left_out := self._left_out(kept):
            lines += ["", f"Left out to fit: {left_out}."]
        return "\n".join(lines) + "\n"

    def _opening(self, kept: _Kept) -> list[str]:
        graph, counts = self._graph, _counted(len(self._objects), "object")
        if self._rooms:
            counts += f" and {_counted(len(self._rooms), 'room')}"
        line = f"{counts} in the frame {graph.frame_id!r}."
        if kept.positions:
            line += f" Positions (x, y, z) {'and sizes ' if kept.sizes else ''}are in metres."
        if kept.positions and round(graph.up[2], 2) != 1:
            line += f" Up is ({_numbers(graph.up, ', ')})."
        if any(item.is_doubtful for item in self._objects[: kept.objects]):
            line += " A doubtful object may be misnamed, or not there."
        return [line, f"No rooms are known: {printable(graph.why_no_rooms)}"] if graph.why_no_rooms else [line]

    def _room_name(self, key: int) -> str:
        return f"{_word(self._graph.rooms_by_id[key].label)} (room {key})"

    def _heading(self, room: Room) -> str:
        facts = [self._room_name(room.id), f"{area_m2(room):.0f} m2", _counted(self._population[room.id], "object")]
        facts += [f"storey {room.storey}"] if self._has_storeys else []
        doors = f"; connects to {', '.join(map(self._room_name, room.neighbors))}" if room.neighbors else ""
        return f"## {', '.join(facts)}{doors}"

    def _object_line(self, item: SceneObject, with_position: bool, with_size: bool, dropped: set[int]) -> str:
        parts = [self._names[item.id], " (doubtful)" if item.is_doubtful else ""]
        parts += [self._positions[item]] if with_position else []
        parts += [f", size {_numbers(item.box.size, 'x')}"] if with_size else []
        parts += ["; on a wall"] if item.mount == "wall" else []
        relations = (edge for edge in self._relations[item.id] if edge.object not in dropped)
        return "".join([*parts, *(f"; {_word(edge.predicate)} {self._names[edge.object]}" for edge in relations)])

    def _left_out(self, kept: _Kept) -> str:
        doubtful = sum(item.is_doubtful for item in self._objects[kept.objects :])
        counts = {
            "position": kept.objects - kept.positions,
            "doubtful object": doubtful,
            "other object" if doubtful else "object": len(self._objects) - kept.objects - doubtful,
            "room": len(self._rooms) - kept.rooms,
        }
        sizes = ["sizes"] if kept.objects and not kept.sizes else []
        return ", ".join([*sizes, *(_counted(count, noun) for noun, count in counts.items() if count)])


def describe(graph: SceneGraph, max_chars: int | None = None, room: str | int | None = None) -> str:
    """One line for each object, with its relations, under the heading of its room. `room` is a name or an id.

    The text is never longer than `max_chars`. It loses sizes, doubtful objects, positions, other objects and rooms,
    in that order, and its last line says what it lost.
    """
    rooms, objects = graph.rooms, graph.objects
    if room not in (None, ""):
        if not (rooms := rooms_named(graph, room)):
            raise NopaError(why_no_room_is_named(graph, room))
        ids = {found.id for found in rooms}
        objects = [item for item in objects if item.room in ids]
    description = _Description(graph, rooms, objects)
    choices = description.choices()
    whole = description.text(choices[0])
    if max_chars is None or len(whole) <= max_chars:
        return whole
    first_to_fit = bisect_left(choices, True, key=lambda kept: len(description.text(kept)) <= max_chars)
    if first_to_fit < len(choices):
        return description.text(choices[first_to_fit])
    shortest = f"Left out to fit: {_counted(len(objects), 'object')}, {_counted(len(rooms), 'room')}.\n"
    if len(shortest) > max_chars:
        raise NopaError(f"{max_chars} characters are too few; the shortest text has {len(shortest)}")
    return shortest
