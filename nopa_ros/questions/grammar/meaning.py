"""What a question means, as a tree, and that tree in plain words again."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from nopa_ros.core.wording import plural_of

Asks = Literal["objects", "where", "whether", "all", "count", "size", "distance"]
Sort = Literal["things", "given", "room", "here", "floor", "wall", "ceiling", "corner", "everywhere"]
_ROUGHLY = 0.2  # The share by which "2 m tall" may be off.


class Range(NamedTuple):
    low: float = 0.0
    high: float = math.inf

    @staticmethod
    def bounded(bound: str, amount: float, is_count: bool = False) -> "Range":
        """`bound` is one of the lexicon's, such as ">=". Any other means about that much."""
        step, slack = (1, 0) if is_count else (0, _ROUGHLY * amount)
        ranges = {">": (amount + step, math.inf), ">=": (amount, math.inf), "<": (0, amount - step), "<=": (0, amount)}
        return Range(*ranges.get(bound, (amount - slack, amount + slack)))

    def say(self, unit: str = "") -> str:
        if self.low == self.high or self.high == math.inf:
            return f"{'' if self.low == self.high else 'at least '}{self.low:.3g}{unit}"
        return f"{self.low:.3g} to {self.high:.3g}{unit}" if self.low else f"at most {self.high:.3g}{unit}"


@dataclass(frozen=True)
class Phrase:
    """A noun phrase. With no name, looks, purpose or id, it stands for anything."""

    sort: Sort = "things"  #: "given" is "it": what a picture or the other conditions select
    name: str = ""
    looks: str = ""  #: the words before the name, as in "red backpack"
    detail: str = ""  #: those after it, as in "poster about robots"
    purpose: str = ""  #: as in "to sit on"
    id: int | None = None
    is_plural: bool = False
    quantity: Range | None = None
    conditions: tuple["Condition", ...] = ()

    @property
    def description(self) -> str:
        return " ".join(filter(None, (self.looks, self.name or "object", self.detail)))

    def meeting(self, *conditions: "Condition") -> "Phrase":
        """With more conditions. Looks join the description, where they can also find what has the wrong label."""
        phrase = self
        for condition in conditions:
            if isinstance(condition, Looks) and phrase.sort == "things":
                looks, detail = f"{phrase.looks} {condition.looks}", f"{phrase.detail} {condition.detail}"
                phrase = replace(phrase, looks=looks.strip(), detail=detail.strip())
            else:
                phrase = replace(phrase, conditions=(*phrase.conditions, condition))
        return phrase

    @property
    def is_anything(self) -> bool:
        return (
            self.sort == "things" and not (self.name or self.looks or self.detail or self.purpose) and self.id is None
        )


@dataclass(frozen=True)
class Related:
    """It is on, near or between the anchors. If `is_inverse`, the anchor is on it or near it."""

    relation: str
    anchors: tuple[Phrase, ...]
    is_inverse: bool = False


@dataclass(frozen=True)
class Measured:
    """Its size, height, length, elevation or distance from the anchor is in a range, in metres."""

    measure: str
    range_m: Range
    anchor: Phrase | None = None


@dataclass(frozen=True)
class Compared:
    """It has more or less of a measure than another thing has, or than its fellows if there is none."""

    measure: str
    is_more: bool
    than: Phrase | None = None
    anchor: Phrase | None = None


@dataclass(frozen=True)
class Best:
    """Of those that meet the other conditions, it has the most or the least of a measure."""

    measure: str
    is_more: bool
    rank: int = 1
    anchor: Phrase | None = None  #: from which a distance is measured
    counted: Related | None = None  #: what the measure "count" counts
    is_one: bool = False  #: as in "the tallest of the chairs", whose noun is a plural


@dataclass(frozen=True)
class Looks:
    looks: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Storey:
    is_upstairs: bool


@dataclass(frozen=True)
class Not:
    condition: "Condition"


@dataclass(frozen=True)
class Either:
    conditions: tuple["Condition", ...]


Condition = Related | Measured | Compared | Best | Looks | Storey | Not | Either


class Question(NamedTuple):
    asks: Asks
    phrases: tuple[Phrase, ...]  #: the answer is what any of them selects
    not_understood: tuple[str, ...] = ()
    anchor: Phrase | None = None  #: from which a distance is asked


HERE, ANYTHING = Phrase("here"), Phrase()
EMPTY, WHERE_THE_ROBOT_IS = Not(Related("on", (ANYTHING,), True)), Related("in", (HERE,), True)
_PLACES = {"here": "the robot", "given": "it", "everywhere": "the map", "corner": "a corner", "wall": "a wall"}
#: For each measure, the words for less of it and for more: plain, comparative and superlative.
_DEGREES = {
    "size": (("small", "smaller", "smallest"), ("large", "larger", "largest")),
    "height": (("short", "shorter", "shortest"), ("tall", "taller", "tallest")),
    "length": (("narrow", "narrower", "narrowest"), ("long", "longer", "longest")),
    "elevation": (("low", "lower", "lowest"), ("high", "higher", "highest")),
    "distance": (("near", "nearer to", "nearest to"), ("far", "farther from", "farthest from")),
    "count": (("few", "fewer", "fewest"), ("many", "more", "most")),
}
_MEASURES = {"size": "in size", "height": "tall", "length": "long", "elevation": "above the floor", "distance": "from"}
_RANKS = {1: "", 2: "second ", 3: "third "}


def parts_of(condition: Condition) -> list[Condition]:
    """The plain conditions that it negates or joins, or else itself."""
    if isinstance(condition, Not):
        return parts_of(condition.condition)
    return (
        [part for one in condition.conditions for part in parts_of(one)]
        if isinstance(condition, Either)
        else [condition]
    )


def anchors_of(condition: Condition) -> list[Phrase]:
    """The phrases that it speaks of."""
    match condition:
        case Not() | Either():
            return [anchor for part in parts_of(condition) for anchor in anchors_of(part)]
        case Related(_, anchors) | Best(counted=Related(_, anchors)):
            return list(anchors)
        case Compared(_, _, than, anchor):
            return [phrase for phrase in (than, anchor) if phrase]
        case Measured(anchor=Phrase() as anchor) | Best(anchor=Phrase() as anchor):
            return [anchor]
    return []


def phrases_in(phrase: Phrase) -> list[Phrase]:
    """It, and all that its conditions speak of."""
    anchors = (anchor for condition in phrase.conditions for anchor in anchors_of(condition))
    return [phrase, *(inner for anchor in anchors for inner in phrases_in(anchor))]


def say_noun(phrase: Phrase) -> str:
    """Without an article or conditions."""
    if phrase.id is not None:
        return f"{phrase.description} {phrase.id} {phrase.purpose}".strip()
    name = phrase.name or ("room" if phrase.sort == "room" else "thing")
    name = plural_of(name) if phrase.is_plural and not phrase.name else name
    return " ".join(filter(None, (phrase.looks, name, phrase.detail, phrase.purpose)))


def say_phrase(phrase: Phrase) -> str:
    is_best = any(isinstance(condition, Best) for condition in phrase.conditions)
    if any(isinstance(condition, Best) and condition.is_one for condition in phrase.conditions) and phrase.is_plural:
        return f"the one of the {say_phrase(replace(phrase, is_plural=False, quantity=None)).removeprefix('the ')}"
    if phrase.sort not in ("things", "room"):
        noun = _PLACES.get(phrase.sort, f"the {phrase.sort}")
    elif phrase.quantity and is_best:
        noun = f"the {phrase.quantity.low:g} {say_noun(phrase)}"
    elif phrase.quantity:
        noun = f"{phrase.quantity.say()} {say_noun(phrase)}"
    elif phrase.is_anything and not phrase.is_plural and not is_best:
        noun = "anything"
    else:
        noun = say_noun(phrase) if phrase.id is not None else f"the {say_noun(phrase)}"
    in_order = sorted(phrase.conditions, key=lambda condition: isinstance(condition, Best))
    clauses = ", and ".join(say_condition(condition, phrase.is_plural) for condition in in_order)
    return f"{noun} that {clauses}" if clauses else noun


def say_condition(condition: Condition, is_plural: bool = False, is_negated: bool = False) -> str:
    """As what follows "that"."""
    be = ("are" if is_plural else "is") + " not" * is_negated
    have = f"{'do' if is_plural else 'does'} not have" if is_negated else "have" if is_plural else "has"
    it = "them" if is_plural else "it"
    match condition:
        case Not(inner):
            return say_condition(inner, is_plural, not is_negated)
        case Either(parts):
            return (" and " if is_negated else " or ").join(say_condition(c, is_plural, is_negated) for c in parts)
        case Related("on" | "in" as relation, (anchor,), True) if anchor.sort == "given":
            return f"it is{' not' * is_negated} {relation}"
        case Related(relation, (anchor,), True):
            place = {"with": f"on or by {it}", "holding": f"on or in {it}"}.get(relation, f"{relation} {it}")
            return f"{have} {say_phrase(anchor)} {place}"
        case Related(relation, anchors):
            relation = {
                "among": "",
                "around": "at ",
                "holding": "on or in ",
                "with": "on or by ",
                "": "related to ",
            }.get(relation, f"{relation} ")
            return f"{be} {relation}{' and '.join(map(say_phrase, anchors))}"
        case Measured(measure, range_m, anchor):
            return f"{be} {range_m.say(' m')} {_MEASURES[measure]}{f' {say_phrase(anchor)}' if anchor else ''}"
        case Compared(measure, is_more, than, anchor):
            plain, comparative, _ = _DEGREES[measure][is_more]
            start = f" {say_phrase(anchor)}" if anchor else ""
            return f"{be} {comparative}{start} than {say_phrase(than)}" if than else f"{be} {plain}"
        case Best(measure, is_more, rank, anchor, counted):
            best = _RANKS.get(rank, f"{rank}th ") + _DEGREES[measure][is_more][2]
            if counted:
                return f"{have} the {best} {say_noun(replace(counted.anchors[0], is_plural=True))}"
            return f"{be} {best} {say_phrase(anchor or HERE)}" if measure == "distance" else f"{be} the {best}"
        case Storey(is_upstairs):
            return f"{be} {'upstairs' if is_upstairs else 'downstairs'}"
        case Looks(looks, detail):
            return f"{be} {looks or detail}"


def say_question(question: Question) -> str:
    phrases = "; and ".join(map(say_phrase, question.phrases))
    openings = {"objects": "Find", "where": "Locate", "whether": "Check for", "count": "Count", "size": "Measure"}
    if question.asks == "all":
        return f"Check whether all of their kind are among {phrases}."
    if question.asks == "distance":
        return f"Measure the distance from {say_phrase(question.anchor or HERE)} to {phrases}."
    return f"{openings[question.asks]} {phrases}."
