"""The rooms that a user means by a name or an id."""

import re

from nopa_ros.core.floor_plan import PLAIN_ROOM, Room
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.wording import without_article

_SYNONYMS = (
    ("living room", "lounge", "sitting room", "living area", "family room"),
    ("hall", "hallway", "corridor", "passage", "entrance hall"),
    ("bathroom", "toilet", "restroom", "washroom", "lavatory", "wc"),
    ("office", "study", "home office"),
    ("kitchen", "kitchenette"),
    ("dining room", "dining area"),
)
ROOM_WORDS = tuple(name for names in _SYNONYMS for name in names)
_USUAL_NAME = {name.replace(" ", ""): names[0] for names in _SYNONYMS for name in names}


def _words(name: str) -> str:
    return without_article(" ".join(re.sub("[_-]", " ", name).casefold().split()))


def _meaning(words: str) -> str:
    """The same for "lounge", "living room" and "livingroom"."""
    joined = words.replace(" ", "")
    return _USUAL_NAME.get(joined, joined).replace(" ", "")


def rooms_named(graph: SceneGraph, which: str | int) -> list[Room]:
    """The rooms with that label; else the one with that id; else those with a label that means or contains it.

    A label comes before an id, since an office may be called "12". An int is always an id.
    """
    if isinstance(which, int):
        return [room for room in graph.rooms if room.id == which]
    wanted, labels = _words(which), {room: _words(room.label) for room in graph.rooms}
    if exact := [room for room, label in labels.items() if label == wanted]:
        return exact
    if number := re.fullmatch(r"(?:room )?#?(\d{1,18})", wanted):
        return rooms_named(graph, int(number[1]))
    forms = {wanted, wanted.removesuffix("s")}
    meanings = set(map(_meaning, forms))
    if same := [room for room, label in labels.items() if _meaning(label) in meanings]:
        return same
    parts = forms - {PLAIN_ROOM}
    return [room for room, label in labels.items() if any(f" {part} " in f" {label} " for part in parts)]


def why_no_rooms(graph: SceneGraph) -> str:
    return f"the graph has no rooms: {graph.why_no_rooms or 'they were not looked for when it was made'}"


def why_no_room_is_named(graph: SceneGraph, which: str | int) -> str:
    if not graph.rooms:
        return why_no_rooms(graph)
    rooms = ", ".join(f"{room.label} ({room.id})" for room in graph.rooms)
    return f"no room has the name or id {which!r}; the rooms are: {rooms}"
