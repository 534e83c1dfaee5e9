"""Which noun a condition is meant for.

In "the chair at the table nearest the window", the last words are about the table. They are about the chair if they
tell no table from another, or, unless they are a superlative, if only that reading finds anything.
"""

from collections.abc import Callable
from dataclasses import replace

from nopa_ros.questions.grammar.meaning import Best, Compared, Condition, Either, Measured, Not, Phrase, Related

#: Gives the number of objects that a phrase selects.
Count = Callable[[Phrase], int]


def _last_anchor(condition: Condition) -> Phrase | None:
    if isinstance(condition, Related):
        return condition.anchors[-1]
    return condition.anchor if isinstance(condition, (Best, Measured)) else None


def _with_last_anchor(condition: Condition, anchor: Phrase) -> Condition:
    if isinstance(condition, Related):
        return replace(condition, anchors=(*condition.anchors[:-1], anchor))
    assert isinstance(condition, (Best, Measured))
    return replace(condition, anchor=anchor)


def _stands_before_its_noun(condition: Condition) -> bool:
    """As "large" and "largest" do, which can be about no other."""
    return isinstance(condition, (Compared, Best)) and not condition.anchor


def _with_settled_anchors(condition: Condition, count: Count) -> Condition:
    if isinstance(condition, Not):
        return Not(_with_settled_anchors(condition.condition, count))
    if isinstance(condition, Either):
        return Either(tuple(_with_settled_anchors(part, count) for part in condition.conditions))
    anchor = _last_anchor(condition)
    return _with_last_anchor(condition, settled(anchor, count)) if anchor else condition


def settled(phrase: Phrase, count: Count) -> Phrase:
    """With each condition on the noun that it is meant for."""
    phrase = replace(phrase, conditions=tuple(_with_settled_anchors(part, count) for part in phrase.conditions))
    is_one = not phrase.is_plural and not phrase.is_anything
    for place, condition in reversed(list(enumerate(phrase.conditions))):
        anchor = _last_anchor(condition)
        if not (anchor and anchor.sort == "things" and anchor.conditions):
            continue
        plain, last = replace(anchor, conditions=anchor.conditions[:-1]), anchor.conditions[-1]
        is_idle = count(anchor) == count(plain)
        if _stands_before_its_noun(last) or (isinstance(last, Best) and not is_idle):
            continue
        before, after = phrase.conditions[:place], phrase.conditions[place + 1 :]
        moved = replace(phrase, conditions=(*before, _with_last_anchor(condition, plain), last, *after))
        if count(moved) if not count(phrase) else is_idle and is_one and 0 < count(moved) < count(phrase):
            phrase = moved
    return phrase
