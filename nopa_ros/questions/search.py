"""Questions about a graph that may hold a description. The Python API, `nopa query` and the service ask them here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nopa_ros.core.graph import Relation, SceneGraph, SceneObject
from nopa_ros.questions import query


class Answer(NamedTuple):
    objects: list[SceneObject]
    relations: list[Relation]  #: all that have one of the objects at an end
    related: list[SceneObject]  #: the other objects that those name
    why_empty: str  #: empty if there are objects
    understood: str = ""  #: how the text was read, as one plain sentence
    not_understood: Sequence[str] = ()  #: the words of the text that had no part in the answer
    reply: str = ""  #: the answer in words, where the text asks for a count, a room, a support or the like


def ask(
    graph: SceneGraph,
    label: str | None = None,
    *,
    text: str | None = None,
    image: np.ndarray | None = None,
    embedder: str = "",
    **conditions: Any,
) -> Answer:
    """As `find`, with the objects' relations, and with the reason if there are no objects."""
    if text is not None:
        from nopa_ros.questions.descriptions import fit_to_text

        # A bad condition is refused before a model loads.
        query.find(replace(graph, objects=(), relations=()), label, **conditions)
        conditions["fit"] = fit_to_text(graph, text, embedder)
    if image is not None:
        from nopa_ros.questions.examples import fit_to_image

        fit = fit_to_image(graph, image, embedder)
        conditions["fit"] = {key: worth for key, worth in fit.items() if key in conditions.get("fit", fit)}
    if not (objects := query.find(graph, label, **conditions)):
        return Answer([], [], [], query.why_empty(graph, {"label": label, **conditions}))
    ids = {item.id for item in objects}
    relations = [edge for edge in graph.relations if edge.subject in ids or edge.object in ids]
    related = [graph.by_id[key] for key in sorted({end for edge in relations for end in edge[:2]} - ids)]
    return Answer(objects, relations, related, "")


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
