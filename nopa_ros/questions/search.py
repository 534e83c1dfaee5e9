"""Questions about a graph that may hold a description. The Python API, `nopa query` and the service ask them here."""

from dataclasses import replace
from typing import Any

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.questions import query


def ask(
    graph: SceneGraph, label: str | None = None, *, text: str | None = None, embedder: str = "", **conditions: Any
) -> query.Answer:
    """As `find`, with the objects' relations, and with the reason if there are no objects."""
    if text is not None:
        from nopa_ros.questions.descriptions import fit_to_text

        # A bad condition is refused before a model loads.
        query.find(replace(graph, objects=(), relations=()), label, **conditions)
        conditions["fit"] = fit_to_text(graph, text, embedder)
    return query.answer(graph, label, **conditions)


def find(
    graph: SceneGraph, label: str | None = None, *, text: str | None = None, **conditions: Any
) -> list[SceneObject]:
    """The objects that meet every condition: nearest first if `near` is given, else the best first.

    `text` describes a thing or a purpose, such as "red backpack" or "something to sit on", and loads models.
    A graph that was made with another `look.embedder` than the default needs that model named as `embedder`.
    The other conditions are `id`, `room`, `near`, `within`, `relation`, `to`, `of` and `limit`, as in
    `questions.query.find`.
    """
    return ask(graph, label, text=text, **conditions).objects
