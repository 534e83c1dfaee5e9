"""Questions about a graph that may hold a description. The Python API, `nopa query` and the service ask them here."""

import logging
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
    """As `find`, with the objects' relations, the reason if there are none, and how the text was read."""
    # A bad condition is refused before a model loads.
    query.find(replace(graph, objects=(), relations=(), unconfirmed=()), label, **conditions)
    if image is not None:
        from nopa_ros.questions.examples import fit_to_image

        conditions["fit"] = fit_to_image(graph, image, embedder)
    conditions["label"] = label or None
    if text is not None:
        return _with_relations(graph, _ask_in_words(graph, text, embedder, conditions))
    objects = query.find(graph, **conditions)
    why_empty = "" if objects else query.why_empty(graph, conditions)
    return _with_relations(graph, Answer(objects, [], [], why_empty, not_understood=[]))


def _ask_in_words(graph: SceneGraph, text: str, embedder: str, conditions: dict[str, Any]) -> Answer:
    from nopa_ros.questions.selection import Context
    from nopa_ros.questions.sentences import answer

    near, fit, limit = conditions.get("near"), conditions.get("fit"), conditions.pop("limit", None)
    here = graph.camera_path[-1] if len(graph.camera_path) else None
    context, why_none = Context(here=here if near is None else query.point_at(graph, near)), ""
    if any(value not in (None, "") for name, value in conditions.items() if name != "near"):
        everything = {item.id: item.score for item in graph.everything}
        given = query.find(graph, **conditions)
        wider: dict[str, Any] = {"fit": everything} | conditions
        allowed = query.find(graph, **wider) if graph.unconfirmed else given
        context = context._replace(given=given, allowed=allowed, is_pictured=fit is not None)
        why_none = "" if given else query.why_empty(graph, conditions)
    outcome = answer(graph, text, context, embedder)
    objects = outcome.objects
    if near is not None:
        objects = [objects[place] for place in np.argsort(query.distances_m(graph, objects, near), kind="stable")]
    elif fit:
        objects.sort(key=lambda item: -fit.get(item.id, 0))
    why_empty = "" if objects else "the graph has no objects" if not graph.objects else why_none or outcome.why_empty
    return Answer(objects[:limit], [], [], why_empty, outcome.understood, outcome.not_understood, outcome.reply)


def _with_relations(graph: SceneGraph, answer: Answer) -> Answer:
    ids = {item.id for item in answer.objects}
    relations = [edge for edge in graph.relations if edge.subject in ids or edge.object in ids]
    related = [graph.by_id[key] for key in sorted({end for edge in relations for end in edge[:2]} - ids)]
    return answer._replace(relations=relations, related=related)


def find(
    graph: SceneGraph, label: str | None = None, *, text: str | None = None, **conditions: Any
) -> list[SceneObject]:
    """The objects that meet every condition: nearest first if `near` is given, else the best first.

    `text` is a description or a question, such as "red backpack", "something to sit on" or "what is on the table?".
    Words of it that were not understood are logged as a warning; `ask` returns them. `image` is an example picture, as
    (H, W, 3) uint8 RGB. Both may load models, and may find objects that are not `confirmed`.
    A graph that was made with another `look.embedder` than the built-in ones needs that model named as `embedder`.
    The other conditions are `id`, `room`, `near`, `within`, `relation`, `to`, `of` and `limit`, as in
    `questions.query.find`.
    """
    answer = ask(graph, label, text=text, **conditions)
    if answer.not_understood:
        logging.getLogger("nopa").warning("not understood in %r: %s", text, " ".join(answer.not_understood))
    return answer.objects
