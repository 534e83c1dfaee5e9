"""An object's name, from the detector's votes, its second looks, and the sizes that the names allow."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from nopa_ros.core.vocabulary import Term

# Each source leaves a name this much of a chance without voting for it. A second look sees the whole object large,
# so it may overrule the detector, but often names the table that fills the picture of a chair.
_UNDETECTED, _UNSEEN = 0.08, 0.03
_OVERSIZE_POWER, _UNDERSIZE_POWER = 4, 1.5  # Of the factors by which the object does not fit a name.
_OVERSIZE_SLACK = 1.2  # Boxes are often this much too large,
_LENGTH_SEEN, _HEIGHT_SEEN = 0.8, 0.7  # or hold only this much of the thing.
_WHOLE_SHARE = 0.5  # Of a vote for a part, such as a lampshade, that also goes to the one whole that it can be part of.


class Shape(NamedTuple):
    length_m: float  #: of the longer horizontal side
    thickness_m: float  #: of the shorter one
    height_m: float
    on_floor: bool


class Naming(NamedTuple):
    term: Term
    detected: float  #: the share of the detector's votes that are for this kind of thing
    looked: float | None  #: the probability that the second looks give this kind; None if there were none


def oversize(term: Term, shape: Shape) -> float:
    """The factor by which the object is too large for the name, or 1."""
    return max(max(shape.height_m / term.height_m[1], shape.length_m / term.length_m[1]) / _OVERSIZE_SLACK, 1)


def undersize(term: Term, shape: Shape) -> float:
    """The factor by which it is too small, or 1. Furniture that does not reach the floor has no known height."""
    height = 1 if is_misplaced(term, shape) else _HEIGHT_SEEN * term.height_m[0] / shape.height_m
    return max(_LENGTH_SEEN * term.length_m[0] / shape.length_m, height, 1)


def is_misplaced(term: Term, shape: Shape) -> bool:
    return term.place == ("ceiling" if shape.on_floor else "floor")


def _by_name_and_kind(votes: Mapping[Term, float], wholes: Mapping[str, Term]) -> tuple[Counter[Term], Counter[str]]:
    by_name, by_kind = Counter(votes), Counter[str]()
    for term, share in votes.items():
        if len(term.part_of) == 1 and term.part_of[0] in wholes:
            by_name[wholes[term.part_of[0]]] += _WHOLE_SHARE * share  # type: ignore[assignment]
    for term, share in by_name.items():
        by_kind[term.kind] += share
    return by_name, by_kind


def choose_name(
    detected: Mapping[Term, float], looked: Mapping[Term, float], shape: Shape, wholes: Mapping[str, Term]
) -> Naming:
    """Both kinds of votes are shares of at most 1 in all. `wholes` are the names that are looked for."""
    (detected_name, detected_kind), (looked_name, looked_kind) = (
        _by_name_and_kind(v, wholes) for v in (detected, looked)
    )

    def merit(term: Term) -> float:
        by_detector = (detected_name[term] + detected_kind[term.kind]) / 2 + _UNDETECTED
        by_looks = (looked_name[term] + looked_kind[term.kind]) / 2 + _UNSEEN
        misfit = oversize(term, shape) ** _OVERSIZE_POWER * undersize(term, shape) ** _UNDERSIZE_POWER
        return float(by_detector * by_looks / misfit)

    best = max([*detected_name, *(term for term in looked_name if not term.background)], key=merit)
    return Naming(best, min(detected_kind[best.kind], 1), min(looked_kind[best.kind], 1) if looked else None)
