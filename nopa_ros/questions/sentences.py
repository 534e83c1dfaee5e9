"""A question in words, answered: the objects, how it was read, and the reply."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.questions import replies
from nopa_ros.questions.attachment import settled
from nopa_ros.questions.grammar.meaning import HERE, Phrase, Question, Related, phrases_in, say_phrase, say_question
from nopa_ros.questions.grammar.parser import parse
from nopa_ros.questions.grammar.tokens import Tokenizer
from nopa_ros.questions.refusals import CannotTell, NoneFits
from nopa_ros.questions.selection import Context, Selection


class Outcome(NamedTuple):
    objects: list[SceneObject]
    why_empty: str
    understood: str
    not_understood: list[str]
    reply: str


def _load_of(phrase: Phrase) -> Phrase | None:
    """The cup of "what is the cup on?"."""
    for condition in phrase.conditions:
        if isinstance(condition, Related) and condition.is_inverse and condition.relation in ("on", "in", "holding"):
            return condition.anchors[0]
    return None


class _Answering:
    def __init__(self, graph: SceneGraph, selection: Selection, question: Question, is_limited: bool) -> None:
        self._graph, self._selection, self._layout = graph, selection, selection.layout
        self.question, self.reasons, self.unknown = question, list[str](), list[str]()
        found = [np.zeros(0, int)]
        for phrase in question.phrases:
            try:
                found.append(selection.select(phrase, question.asks == "count", is_limited))
            except NoneFits as why:
                self._note(why)
        rows = np.concatenate(found)
        rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
        self.rows = rows[self._layout.is_confirmed[rows]] if question.asks == "count" else rows

    def _note(self, why: NoneFits) -> None:
        self.reasons.append(str(why))
        self.unknown += why.words if isinstance(why, CannotTell) else []

    def left_out(self) -> list[str]:
        """The words that had no part in the answer."""
        return list(dict.fromkeys([*self.question.not_understood, *self._selection.nouns.unchecked, *self.unknown]))

    def reply(self) -> str:
        try:
            return self._reply() if self.question.phrases and not self.unknown else ""
        except NoneFits as why:
            self._note(why)
            return "" if len(self.rows) or self.question.asks == "objects" else self._without_objects()

    def _without_objects(self) -> str:
        return {"count": "0", "whether": "No", "all": "No"}.get(self.question.asks, "")

    def _reply(self) -> str:
        (asks, (phrase, *_), _, anchor), rows, layout = self.question, self.rows, self._layout
        if phrase.sort == "room":
            return self._about_rooms(phrase)
        if asks in ("objects", "where") and (load := _load_of(phrase)) and not load.is_anything:
            loads = self._selection.select(load)
            held = loads[np.isin(layout.supports[loads], rows)]
            if len(held) or not len(rows):
                return replies.whereabouts(self._graph, layout, held if len(held) else loads)
            return replies.tally(layout, rows)
        if not len(rows):
            return self._without_objects()
        confirmed = rows[layout.is_confirmed[rows]]
        if asks == "count" or (asks == "objects" and phrase.quantity and len(rows) < phrase.quantity.low):
            return replies.how_many(self._graph, layout, rows)
        if asks == "all":
            everyone = self._selection.select(replace(phrase, conditions=()))
            others = everyone[~np.isin(everyone, rows)]
            verdict = "No" if len(others) else "Perhaps" if self.left_out() else "Yes"
            return f"{verdict}: {replies.whereabouts(self._graph, layout, others if len(others) else rows)}"
        if asks == "whether":
            is_enough = not phrase.quantity or phrase.quantity.low <= len(confirmed) <= phrase.quantity.high
            verdict = "Perhaps" if not len(confirmed) or self.left_out() else "Yes" if is_enough else "No"
            return f"{verdict}: {replies.whereabouts(self._graph, layout, confirmed if len(confirmed) else rows)}"
        if asks == "distance":
            gaps_m = self._selection.measures.distances_m(rows, anchor or HERE)
            name = replies.name_of(layout, rows[gaps_m.argmin()])
            return f"{name} is {gaps_m.min():.2f} m from {say_phrase(anchor or HERE)}" * bool(gaps_m.min() < np.inf)
        if asks == "where":
            return replies.whereabouts(self._graph, layout, confirmed if len(confirmed) else rows)
        return replies.sizes(layout, rows) if asks == "size" else ""

    def _about_rooms(self, phrase: Phrase) -> str:
        rooms, rows = self._selection.rooms.choose(phrase)
        names = replies.listed([replies.room_name(self._graph, room.id) for room in rooms])
        if self.question.asks == "size":
            names = replies.listed([replies.room_size(self._graph, room) for room in rooms])
        elif _load_of(phrase) not in (None, HERE):
            names += f": {replies.whereabouts(self._graph, self._layout, rows)}"
        return {"count": f"{len(rooms)}: {names}", "whether": f"Yes: {names}"}.get(self.question.asks, names)


def answer(graph: SceneGraph, text: str, context: Context, embedder: str) -> Outcome:
    selection = Selection(graph, context, embedder)
    layout = selection.layout
    question = parse(text, Tokenizer(layout.labels, {room.label for room in graph.rooms}, layout.edges))
    question = question._replace(phrases=tuple(settled(phrase, selection.count) for phrase in question.phrases))
    phrases = [*question.phrases, *filter(None, [question.anchor])]
    speaks_of_it = any(inner.sort == "given" for phrase in phrases for inner in phrases_in(phrase))
    if context.is_pictured and not speaks_of_it:
        pictured = (replace(phrase, sort="given") if phrase.is_anything else phrase for phrase in question.phrases)
        question = question._replace(phrases=tuple(pictured))
    if question.not_understood:  # Where all that is left of a phrase is "what", it does not ask for everything.
        question = question._replace(phrases=tuple(phrase for phrase in question.phrases if phrase != Phrase()))
    answering = _Answering(graph, selection, question, is_limited=not speaks_of_it)
    reply = answering.reply()
    unknown = answering.left_out()

    notes = [note for phrase in question.phrases for note in selection.notes_on(phrase)]
    notes += [f"{name!r} is taken as {replies.listed(labels)}." for name, labels in selection.nouns.readings.items()]
    if unchecked := " ".join(dict.fromkeys(selection.nouns.unchecked)):
        notes.append(f"Nothing in the graph can check {unchecked!r}.")
    understood = say_question(question) if question.phrases else "Nothing was understood."
    if reply and unknown:
        reply = f"{reply} (leaving out {' '.join(unknown)!r})"
    why_empty = "; ".join(dict.fromkeys(answering.reasons)) or (
        "nothing confirmed fits" if question.phrases else "no thing is named in the text"
    )
    objects = [layout.items[row] for row in answering.rows.tolist()]
    if objects:
        notes += map(replies.sentence, answering.reasons)
    return Outcome(
        objects, "" if objects else why_empty, " ".join([understood, *notes]), unknown, replies.sentence(reply)
    )
