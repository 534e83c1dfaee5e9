"""Questions about a graph that need no model. `search` adds descriptions to them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.graph2d import folded
from nopa_ros.questions.names import is_known, labels_named
from nopa_ros.questions.room_names import rooms_named, why_no_room_is_named


def _labels(graph: SceneGraph, wanted: str) -> tuple[set[str], set[str]]:
    """As `labels_named`. A word that names nothing finds the labels that hold it."""
    labels = {item.label for item in graph.objects}
    sorts, akin = labels_named(wanted, labels)
    if not (sorts or akin or is_known(wanted)):
        sorts = {label for label in labels if f" {folded(wanted)} " in f" {folded(label)} "}
    return sorts, akin


def _ids(graph: SceneGraph, which: str | int) -> set[int]:
    """An id, which may be a retired one, or a label."""
    if isinstance(which, int) or which.isdecimal():
        return {item.id} if (item := graph.lookup(int(which))) else set()
    labels = set.union(*_labels(graph, which))
    return {item.id for item in graph.objects if item.label in labels}


def _related(
    graph: SceneGraph, objects: list[SceneObject], relation: str | None, to: str | int | None, of: str | int | None
) -> list[SceneObject]:
    if not objects:
        return []
    from nopa_ros.questions.selection import related_to  # This needs SciPy, which is slow to import.

    end = of if to is None else to
    return related_to(graph, objects, relation or "", end, None if end is None else _ids(graph, end), of is not None)


def find(
    graph: SceneGraph,
    label: str | None = None,
    *,
    near: Sequence[float] | None = None,
    within: float | None = None,
    relation: str | None = None,
    to: str | int | None = None,
    of: str | int | None = None,
    limit: int | None = None,
    id: int | None = None,
    room: str | int | None = None,
    fit: Mapping[int, float] | None = None,
) -> list[SceneObject]:
    """The objects that meet every condition: nearest first if `near` is given, else best score first.

    `near` is as in `distances_m`, and `within` metres from it. `relation="on", to="table"` is what is on a table;
    `relation="on", of="cup"` is what a cup is on. `to`, `of` and `room` take a label or an id. A retired `id` finds the
    object that took it in. `fit` holds the only ids to find, each with a number that ranks it in place of its score.
    """
    if near is not None and (len(near) not in (2, 3) or not all(map(math.isfinite, near))):
        raise NopaError("near takes two or three finite numbers: x, y and perhaps z")
    if within is not None and (near is None or not within >= 0):
        raise NopaError("within takes a distance of 0 or more, and needs near")
    if to is not None and of is not None:
        raise NopaError("give either to or of, not both")
    if limit is not None and limit < 1:
        raise NopaError("limit must be 1 or more")
    doubtful = graph.unconfirmed if fit is not None or id is not None else ()
    found, akin = [item for item in (*graph.objects, *doubtful) if fit is None or item.id in fit], set[str]()
    if id is not None:
        wanted = _ids(graph, int(id))
        found = [item for item in found if item.id in wanted]
    if label:
        sorts, akin = _labels(graph, label)
        found = [item for item in found if item.label in sorts or item.label in akin]
    if room not in (None, ""):
        rooms = {named.id for named in rooms_named(graph, room)}
        found = [item for item in found if item.room in rooms]
    if relation or to is not None or of is not None:
        found = _related(graph, found, relation, to, of)
    if near is None:
        found.sort(key=lambda item: (item.label in akin, -(item.score if fit is None else fit[item.id])))
        return found[:limit]
    ranked = sorted((metres, position) for position, metres in enumerate(distances_m(graph, found, near)))
    return [found[position] for metres, position in ranked if within is None or metres <= within][:limit]


def _all_of(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names)))


def why_empty(graph: SceneGraph, conditions: Mapping[str, Any]) -> str:
    """The first condition that nothing meets, or else that nothing meets them all."""
    labels = f"the labels are: {_all_of(item.label for item in graph.objects)}"
    reasons: dict[str, Callable[[Any], str]] = {
        "id": lambda key: f"no object has the id {key}",
        "room": lambda room: (
            f"nothing was seen in the room {room!r}" if rooms_named(graph, room) else why_no_room_is_named(graph, room)
        ),
        "label": lambda label: f"nothing is labelled {label!r}; {labels}",
        "fit": lambda _: f"nothing looks like the picture; {labels}",
        "relation": lambda relation: (
            f"no relation is {relation!r}; besides those of space, such as on, near and under, the relations are: "
            f"{_all_of(edge.predicate for edge in graph.relations) or 'none'}"
        ),
    }
    if not graph.objects:
        return "the graph has no objects"
    for name, reason in reasons.items():
        if (value := conditions.get(name)) is not None and not find(graph, **{name: value}):
            return reason(value)
    for end in (conditions.get("to"), conditions.get("of")):
        if end is not None and not _ids(graph, end) and end not in ("floor", "wall", "ceiling"):
            return f"no object has the label or id {end!r}; {labels}"
    if nearest := find(graph, **{**conditions, "within": None}):
        (metres,) = distances_m(graph, nearest[:1], conditions["near"])
        return f"nothing is within {conditions['within']:g} m; the nearest that fits is {metres:.2f} m away"
    if elsewhere := find(graph, **{**conditions, "room": None, "limit": None}):
        rooms = ("no known room" if item.room is None else graph.rooms_by_id[item.room].label for item in elsewhere)
        return f"nothing that fits is in the room {conditions['room']!r}; what fits is in: {_all_of(rooms)}"
    return "no object meets all of the conditions together"


def photo_of(graph: SceneGraph, id: int) -> bytes:
    """An object's photo, as JPEG. Raises NopaError if there is none."""
    if not (found := graph.lookup(id)):
        raise NopaError(f"no object has the id {id}")
    if found.photo:
        return found.photo
    if any(item.photo for item in graph.objects):
        raise NopaError(f"object {id} has no photo: a person may have been in its views, or it had no second look")
    raise NopaError("the graph has no photos; the second look takes them (see look.enabled and look.photos)")


def point_at(graph: SceneGraph, point: Sequence[float]) -> np.ndarray:
    """Two coordinates leave out the axis that is nearest to up: they are x, y where z is up, and x, z where y is."""
    if len(point) == 3:
        return np.array(point, float)
    up = np.array(graph.up)
    axis = int(np.abs(up).argmax())
    place = np.insert(np.array(point, float), axis, 0.0)
    # Where up is along no axis, the missing coordinate matters. It is the one that gives the camera's height.
    reference = next(iter([*graph.camera_path[-1:], *(item.centroid for item in graph.objects[:1])]), place)
    place[axis] = (reference - place) @ up / up[axis]
    return place


def distances_m(graph: SceneGraph, objects: Sequence[SceneObject], point: Sequence[float]) -> list[float]:
    """From a point, as in `point_at`, to each centroid. With two coordinates, the distance is level."""
    offsets = np.array([item.centroid for item in objects]).reshape(-1, 3) - point_at(graph, point)
    return list(map(float, np.linalg.norm(offsets if len(point) == 3 else np.cross(offsets, graph.up), axis=1)))
