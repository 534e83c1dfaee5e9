"""Questions about a graph. The Python API, `nopa query` and the ROS service all ask them here."""

import math
from collections.abc import Iterable, Sequence

from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph, SceneObject

_SYMMETRIC = {"near", "next to", "close by", "connected to"}


def _named(wanted: str, names: Iterable[str]) -> set[str]:
    """The exact name, in any case; if there is none, those that have it as a word: `table` finds `dining table`."""
    wanted, names = " ".join(wanted.casefold().split()), set(names)
    exact = {name for name in names if name.casefold() == wanted}
    return exact or {name for name in names if f" {wanted} " in f" {name.casefold()} "}


def _ids(graph: SceneGraph, which: str | int) -> set[int]:
    """An id, which may be a retired one, or a label."""
    if isinstance(which, int) or which.isdecimal():
        return {graph.merged.get(int(which), int(which))}
    labels = _named(which, (item.label for item in graph.objects))
    return {item.id for item in graph.objects if item.label in labels}


def _related(graph: SceneGraph, relation: str | None, to: str | int | None, of: str | int | None) -> set[int]:
    predicates = {edge.predicate for edge in graph.relations}
    predicates = _named(relation, predicates) if relation else predicates
    pairs = [edge[:2] for edge in graph.relations if edge.predicate in predicates]
    pairs += [(edge.object, edge.subject) for edge in graph.relations if edge.predicate in predicates & _SYMMETRIC]
    if of is not None:
        subjects = _ids(graph, of)
        return {target for subject, target in pairs if subject in subjects}
    targets = graph.by_id.keys() if to is None else _ids(graph, to)
    return {subject for subject, target in pairs if target in targets}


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
) -> list[SceneObject]:
    """The objects that meet every condition: nearest first if `near` is given, else best score first.

    `near` is x, y or x, y, z, and `within` metres from it. `relation="on", to="table"` is what is on a table;
    `relation="on", of="cup"` is what a cup is on. `to` and `of` take a label or an id.
    """
    if near is not None and (len(near) not in (2, 3) or not all(map(math.isfinite, near))):
        raise NopaError("near takes two or three finite numbers: x, y and perhaps z")
    if within is not None and (near is None or not within >= 0):
        raise NopaError("within takes a distance of 0 or more, and needs near")
    if to is not None and of is not None:
        raise NopaError("give either to or of, not both")
    if limit is not None and limit < 1:
        raise NopaError("limit must be 1 or more")
    found = list(graph.objects)
    if label:
        labels = _named(label, (item.label for item in found))
        found = [item for item in found if item.label in labels]
    if relation or to is not None or of is not None:
        related = _related(graph, relation, to, of)
        found = [item for item in found if item.id in related]
    if near is None:
        return sorted(found, key=lambda item: -item.score)[:limit]
    ranked = sorted((distance(item, near), position) for position, item in enumerate(found))
    return [found[position] for metres, position in ranked if within is None or metres <= within][:limit]


def distance(item: SceneObject, point: Sequence[float]) -> float:
    return math.dist(item.centroid[: len(point)], point)
