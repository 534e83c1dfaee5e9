"""The objects that a phrase selects. Every result is an array of rows, the best first, and is never empty."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.questions import replies
from nopa_ros.questions.grammar.meaning import (
    WHERE_THE_ROBOT_IS,
    Best,
    Compared,
    Condition,
    Either,
    Looks,
    Measured,
    Not,
    Phrase,
    Range,
    Related,
    Sort,
    Storey,
    anchors_of,
    parts_of,
    phrases_in,
    say_condition,
    say_noun,
    say_phrase,
)
from nopa_ros.questions.grammar.tokens import relation_named
from nopa_ros.questions.measures import Measures
from nopa_ros.questions.names import is_known
from nopa_ros.questions.nouns import Nouns
from nopa_ros.questions.refusals import CannotTell, NoneFits
from nopa_ros.questions.room_choice import RoomChoice
from nopa_ros.questions.room_names import rooms_named
from nopa_ros.questions.space import relations
from nopa_ros.questions.space.layout import layout_of

_STRETCHES = (1.0, 1.5, 2.0)  # If nothing of a name is within reach, this much farther will do.
_NEAR_PLACE_M, _FAR_M = 1.5, 2.0  # From the robot or a room, and from anything.
_LOW_M = 0.5  # What starts lower than this is near the floor.


class Context(NamedTuple):
    """What a question is given besides its text."""

    given: Sequence[SceneObject] | None = None  #: what the other conditions select, and so what "it" stands for
    allowed: Sequence[SceneObject] = ()  #: those, and what is unconfirmed but meets the conditions too
    here: np.ndarray | None = None  #: where the robot is
    is_pictured: bool = False  #: a picture says what is asked for, so the text need not name it


class Selection:
    def __init__(self, graph: SceneGraph, context: Context, embedder: str = "") -> None:
        self._graph, self.layout, here = graph, layout_of(graph), context.here
        self._given = None if context.given is None else self.layout.rows_of(context.given)
        self._allowed = self.layout.rows_of(context.allowed)
        self.nouns = Nouns(graph, self.layout, embedder)
        self.rooms = RoomChoice(graph, self.select, here)
        self.measures = Measures(self.layout, self.select, self.rooms, here)
        self._known: dict[tuple[Phrase, bool], np.ndarray | NoneFits] = {}
        self._notes: dict[Condition, str] = {}

    def select(self, phrase: Phrase, is_sure: bool = True, is_limited: bool = False) -> np.ndarray:
        """If `is_sure`, as for an anchor or a count, what is unconfirmed is taken only where nothing else fits.

        If `is_limited`, only what the context allows is taken.
        """
        if is_limited and self._given is not None:
            return self._select(phrase, is_sure, self._given if phrase.is_anything else self._allowed)
        if (phrase, is_sure) not in self._known:
            try:
                self._known[phrase, is_sure] = self._select(phrase, is_sure, None)
            except NoneFits as why:
                self._known[phrase, is_sure] = why
        if isinstance(known := self._known[phrase, is_sure], NoneFits):
            raise copy(known)
        return known

    def _candidates(self, phrase: Phrase, is_sure: bool) -> np.ndarray:
        if phrase.sort == "given":
            if self._given is None:
                raise CannotTell("nothing says what 'it' is; name the thing, or give an id or a picture", "it")
            return self._given
        if phrase.sort == "room":
            return self.rooms.choose(phrase)[1]
        if phrase.sort != "things":
            raise NoneFits(f"{say_phrase(phrase)} is not an object of the graph")
        if len(rows := self.nouns.rows(replace(phrase, conditions=()), is_sure)):
            return self.nouns.likely(phrase.name, rows, is_sure) if phrase.conditions or is_sure else rows
        if phrase.id is not None:
            item = self._graph.lookup(phrase.id)
            raise NoneFits(
                f"object {phrase.id} is labelled {item.label!r}" if item else f"no object has the id {phrase.id}"
            )
        labels = ", ".join(sorted({item.label for item in self._graph.objects}))
        raise NoneFits(f"nothing fits the description {say_noun(phrase)!r}{replies.LABELS}{labels}")

    def _select(self, phrase: Phrase, is_sure: bool, among: np.ndarray | None) -> np.ndarray:
        rows = named = among if among is not None and phrase.is_anything else self._candidates(phrase, is_sure)
        if among is not None and not len(rows := rows[relations.marked(self.layout, among)[rows]]):
            raise NoneFits(self._with_whereabouts("no object meets all of the conditions together", phrase, named))
        # Sizes and superlatives compare what the other conditions have left.
        conditions = sorted(phrase.conditions, key=lambda c: isinstance(c, Compared) + 2 * isinstance(c, Best))
        for condition in conditions if phrase.sort != "room" else ():
            try:
                kept = self.keep(condition, rows, phrase)
                if not len(kept):
                    raise NoneFits(self._why_not(condition, phrase, len(rows) < len(named)))
            except NoneFits as why:
                why.args = (self._with_whereabouts(str(why), phrase, rows),)
                raise
            rows = kept
        return self.layout.confirmed_if_any(rows) if is_sure else rows

    def _why_not(self, condition: Condition, phrase: Phrase, is_narrowed: bool) -> str:
        is_named = phrase.sort == "things" and not phrase.is_anything
        subject, is_plural = (f"no {say_noun(phrase)}", phrase.is_plural) if is_named else ("nothing", False)
        if is_narrowed or phrase.sort == "given":
            subject += f" that meet{'s' * (not is_plural)} the other conditions"
        why = f"{subject} {say_condition(condition, is_plural)}"
        chosen = [a for a in anchors_of(condition) if a.sort == "things" and a.conditions and self.count(a) == 1]
        return f"{why}, which is {replies.name_of(self.layout, self.select(chosen[0])[0])}" if chosen else why

    def _with_whereabouts(self, why: str, phrase: Phrase, rows: np.ndarray) -> str:
        if phrase.is_anything or phrase.sort == "room" or not len(rows):
            return why
        return f"{why}; {replies.whereabouts(self._graph, self.layout, self.layout.confirmed_if_any(rows))}"

    def count(self, phrase: Phrase) -> int:
        try:
            return len(self.select(phrase))
        except NoneFits:
            return 0

    def notes_on(self, phrase: Phrase) -> list[str]:
        """Where one of its conditions was read more freely than usual."""
        conditions = (
            condition for inner in phrases_in(phrase) for whole in inner.conditions for condition in parts_of(whole)
        )
        return [self._notes[condition] for condition in conditions if condition in self._notes]

    def keep(self, condition: Condition, rows: np.ndarray, phrase: Phrase, is_strict: bool = False) -> np.ndarray:
        """Those of the rows that meet it. Unless `is_strict`, a relation is read more freely where none does."""
        match condition:
            case Not(Looks() as looks) | (Looks() as looks) if not self.nouns.can_check_looks(rows):
                self.nouns.unchecked += f"{'not' * (looks != condition)} {looks.looks} {looks.detail}".split()
                return rows
            case Not(Either(parts)):
                for part in parts:
                    rows = self.keep(Not(part), rows, phrase) if len(rows) else rows
                return rows
            case Not(inner):
                return rows[~np.isin(rows, self._keep_if_any(inner, rows, phrase))]
            case Either(parts):
                kept = np.concatenate([self._keep_if_any(part, rows, phrase) for part in parts])
                return rows[np.isin(rows, kept)]
            case Looks(looks, detail):
                return rows[np.isin(rows, self.nouns.described(Phrase(name=phrase.name, looks=looks, detail=detail)))]
            case Storey(is_upstairs):
                if not self._graph.floors:
                    raise CannotTell("the graph has no floor plan", "upstairs" if is_upstairs else "downstairs")
                return rows[(self.layout.storeys[rows] > 0) == is_upstairs]
            case Measured():
                return self.measures.in_range(condition, rows)
            case Compared():
                return self.measures.compared(condition, rows, phrase)
            case Best(counted=Related() as counted):
                counts = self._partners(counted, rows, phrase)
                return rows[counts == (max(counts.max(), 1) if condition.is_more else counts.min())]
            case Best():
                return self.measures.best(condition, rows, phrase)
        return self._related(condition, rows, phrase, is_strict)

    def _keep_if_any(self, condition: Condition, rows: np.ndarray, phrase: Phrase) -> np.ndarray:
        """Where there is no piano, no chair is near it, and so every chair is not."""
        try:
            return self.keep(condition, rows, phrase, is_strict=True)
        except CannotTell:
            raise
        except NoneFits as why:
            self._notes[condition] = replies.sentence(str(why))
            for anchor in anchors_of(condition):
                if anchor.sort == "things" and anchor.name and not is_known(anchor.name) and not self.count(anchor):
                    self.nouns.unchecked += anchor.description.split()
            return rows[:0]

    def _partners(self, related: Related, rows: np.ndarray, phrase: Phrase, **options: float) -> np.ndarray:
        """To how many anchors each row is so related."""
        anchors = self.select(related.anchors[0])
        if related.is_inverse:
            # What a cup is on is its saucer, but the table that it is on is the one under that.
            options |= {"depth": 1} if related.relation == "on" and phrase.is_anything else {}
            ours = relations.pairs_of(self.layout, related.relation, anchors, rows, **options)[1]
        else:
            ours = relations.pairs_of(self.layout, related.relation, rows, anchors, **options)[0]
        return np.bincount(ours, minlength=len(self.layout.items))[rows]

    def _related(self, related: Related, rows: np.ndarray, phrase: Phrase, is_strict: bool) -> np.ndarray:
        relation, (anchor, *others), layout = related.relation, related.anchors, self.layout
        if relation == "far from":
            gaps_m = self.measures.distances_m(rows, anchor)
            return rows[(gaps_m > _FAR_M) & np.isfinite(gaps_m)]
        if anchor.sort not in ("things", "given"):
            return self._placed(related, rows, phrase)
        if relation == "among":
            return rows[np.isin(rows, self.select(anchor, is_sure=not is_strict))]
        if relation == "between":
            return rows[relations.between(layout, rows, self.select(anchor), self.select((others or [anchor])[0]))]
        if len(kept := self.on_unseen(related, rows)):
            return kept
        wanted, is_reach = anchor.quantity or Range(1), relation in relations.REACHES_M
        if is_reach and phrase.is_anything:
            rows = rows[~layout.is_rug[rows]]
        for stretch in _STRETCHES if is_reach and not (is_strict or phrase.is_anything) else _STRETCHES[:1]:
            counts = self._partners(related, rows, phrase, **({"stretch": stretch} if is_reach else {}))
            if len(kept := rows[(wanted.low <= counts) & (counts <= wanted.high)]):
                break
        if is_reach and len(kept) and stretch > 1:
            gap_m = self.measures.distances_m(kept, anchor).min()
            if gap_m > relations.REACHES_M[relation][0]:
                self._notes[related] = f"The nearest is {gap_m:.1f} m away."
        is_described = phrase.looks or phrase.detail or phrase.purpose or phrase.sort == "given"
        return kept if is_described or len(kept) < 2 else self._in_order(related, kept, phrase)

    def _in_order(self, related: Related, rows: np.ndarray, phrase: Phrase) -> np.ndarray:
        """The nearest first. "The chair at the table nearest the door" may also mean the chair that is nearest."""
        anchor = related.anchors[0]
        last = anchor.conditions[-1] if anchor.conditions else None
        if isinstance(last, Best) and last.anchor and phrase.name and not phrase.is_plural:
            ranks = self.measures.for_ranking("distance", rows, last.anchor) * (-1 if last.is_more else 1)
        elif related.relation in relations.REACHES_M:
            ranks = self.measures.for_ranking("distance", rows, anchor)
        elif related.relation == "on" and not related.is_inverse:  # What is on a table comes before what is on a desk.
            is_so_named = self.layout.labelled(lambda label: label.endswith(anchor.name.removesuffix("s")))
            ranks = ~is_so_named[self.layout.supports[rows]]
        else:
            return rows
        return rows[np.lexsort((ranks, ~self.layout.is_confirmed[rows]))]

    def on_unseen(self, related: Related, rows: np.ndarray) -> np.ndarray:
        """Where the graph has no counter, what stands at a counter's height is on it."""
        (anchor,) = related.anchors
        is_on_named = related.relation == "on" and not related.is_inverse and anchor.sort == "things" and anchor.name
        if not is_on_named or anchor.id is not None or anchor.looks or self.nouns.is_labelled(anchor.name):
            return rows[:0]
        kept = rows[self.layout.on_unseen_top(anchor.name)[rows]]
        # The counter is in the room that they are in, or by the sink that they are by.
        for condition in anchor.conditions:
            with suppress(CannotTell):
                kept = self.keep(condition, kept, Phrase(is_plural=True)) if len(kept) else kept
        if len(kept):
            self._notes[related] = f"No {anchor.name} was detected, so a surface of that height is taken for it."
        return kept

    def _placed(self, related: Related, rows: np.ndarray, phrase: Phrase) -> np.ndarray:
        """In a room, on the floor, by a wall or near the robot."""
        relation, anchor, layout = related.relation, related.anchors[0], self.layout
        is_in, is_on = relation in ("in", "holding", "with"), relation in ("on", "holding")
        is_by = relation in relations.REACHES_M
        if anchor.sort == "everywhere" or (anchor == Phrase("room") and is_in):
            return rows
        if anchor.sort == "here" and is_in:
            anchor = Phrase("room", conditions=(WHERE_THE_ROBOT_IS,))
        if anchor.sort == "room" and (is_in or relation == "around"):
            rooms, spoken_of = self.rooms.choose(anchor)
            is_other = ~np.isin(rows, spoken_of) if anchor.conditions and phrase.is_anything else True
            is_inside = np.isin(layout.rooms[rows], [room.id for room in rooms])
            return rows[is_inside & is_other if (is_inside & is_other).any() else is_inside]
        if anchor.sort in ("room", "here") and is_by:
            return self.keep(Measured("distance", Range(0, _NEAR_PLACE_M), anchor), rows, phrase)
        if anchor.sort == "floor" and (is_on or is_by):
            self.measures.need_floor(f"{relation} the floor")
            is_there = (layout.on_floor if is_on else layout.elevations_m < _LOW_M)[rows]
        elif anchor.sort == "ceiling" and (is_on or is_by or is_in):
            is_there = layout.on_ceiling[rows]
        elif anchor.sort == "wall" and (is_on or is_in):
            is_there = layout.on_wall[rows]
        elif anchor.sort in ("wall", "corner") and (is_by or is_in) and self._graph.floors:
            walls = layout.walls_beside(rows)
            is_there = (walls & np.roll(walls, 1, 1)).any(1) if anchor.sort == "corner" else walls.any(1)
        else:
            words = f"{relation} {say_phrase(replace(anchor, conditions=()))}"
            raise CannotTell(f"this graph cannot tell what is {words}", words)
        rows = rows[is_there]
        for condition in anchor.conditions:  # "The floor of the kitchen" puts them in the kitchen.
            rows = self.keep(condition, rows, phrase) if len(rows) else rows
        return rows


def related_to(
    graph: SceneGraph,
    objects: Sequence[SceneObject],
    predicate: str,
    name: str | int | None,
    ids: Collection[int] | None,
    is_inverse: bool,
) -> list[SceneObject]:
    """Those of the objects that are so related to one of the `ids`, which `name` means, or to anything without it."""
    selection = Selection(graph, Context(None if ids is None else [item for key in ids if (item := graph.lookup(key))]))
    if ids is None or ids:
        anchor = Phrase() if ids is None else Phrase("given")
    elif name in ("floor", "wall", "ceiling"):
        anchor = Phrase(cast(Sort, name))
    else:
        anchor = Phrase("room" if rooms_named(graph, str(name)) else "things", str(name))
    related, rows = Related(relation_named(predicate), (anchor,), is_inverse), selection.layout.rows_of(objects)
    try:
        is_lacking = anchor.name and anchor.sort == "things"
        kept = selection.on_unseen(related, rows) if is_lacking else selection.keep(related, rows, Phrase(), True)
    except NoneFits:
        return []
    return [selection.layout.items[row] for row in kept.tolist()]
