"""The conditions that place a thing by others: "on the table", "between the doors" and "with a cup on it"."""

from dataclasses import replace

from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.questions.grammar.meaning import HERE, Best, Condition, Either, Looks, Not, Phrase, Range, Related
from nopa_ros.questions.grammar.nouns import NounReader

_EXCLUSIVE = ("on", "in", "among")  # Nothing is on two things, so "on the table and the desk" means on either.


def any_of(conditions: list[Condition]) -> Condition:
    return conditions[0] if len(conditions) == 1 else Either(tuple(conditions))


def related(relation: str, anchor: Phrase, is_inverse: bool = False) -> Condition:
    if relation == "outside":
        return Not(related("in" if anchor.sort == "room" else "holding", anchor, is_inverse))
    if anchor.quantity == Range(0, 0):
        return Not(Related(relation, (replace(anchor, quantity=None),), is_inverse))
    return Related(relation, (anchor,), is_inverse)


def are_exclusive(first: Condition, second: Condition) -> bool:
    if not (isinstance(first, Related) and isinstance(second, Related)) or first.is_inverse:
        return False
    are_alike = (first.anchors[0].sort == "room") == (second.anchors[0].sort == "room")
    return first.relation == second.relation and first.relation in _EXCLUSIVE and are_alike


class RelationReader(NounReader):
    _open_withs = 0  # how many "with" await their "on it"

    def _is_stranded(self) -> bool:
        """Whether the relation ahead has no noun after it, or only the "it" of "with a cup on it"."""
        if self._open_withs and self._sees("pronoun", ahead=1):
            return True
        return not self._sees_noun(1) and not self._sees("length", ahead=1)

    def _relation(self) -> list[Condition]:
        if self._sees("or", ahead=1) and self._sees("relation", ahead=2) and self._sees_noun(3):  # "On or under it".
            first, _, second = (self._next().value for _ in range(3))
            anchors, _ = self._more_anchors()
            return [any_of([related(relation, anchor) for relation in (first, second) for anchor in anchors])]
        if self._is_stranded():
            # "Is there a chair nearby?" is about where the robot is.
            is_here = len(self._owners) == 1 and self._peek().words in ("nearby", "close by", "close")
            return [Related(self._next().value, (HERE,))] if is_here else []
        relation = self._next().value
        if relation != "between":
            return self._anchors(relation)
        anchors = [self._phrase()]
        if self._sees("and") and self._sees_noun(1):
            self._next()
            anchors.append(self._phrase())
        return [Related(relation, tuple(replace(anchor, quantity=None) for anchor in anchors))]

    def _more_anchors(self) -> tuple[list[Phrase], bool]:
        """One phrase or a list of them, and whether it is joined by "or"."""
        anchors, is_either = [self._phrase()], False
        while self._sees("and", "or") and self._sees_noun(1):
            start = self._mark()
            is_or = self._next().role == "or"
            noun = self._noun()
            # In "the mug on the desk and the book on the couch", the book is asked for too.
            is_parallel = self._sees("relation") and not self._is_stranded() and not self._open_withs
            is_parallel &= not is_or and not self._sees("room", ahead=2)
            if is_parallel or (noun.sort == "room") != (anchors[0].sort == "room"):
                self._go_back(start)
                break
            anchors.append(self._conditions(noun))
            is_either |= is_or
        return anchors, is_either

    def _anchors(self, relation: str) -> list[Condition]:
        if not self._sees_noun():
            return []
        anchors, is_either = self._more_anchors()
        conditions = [related(relation, anchor) for anchor in anchors]
        return [any_of(conditions)] if is_either or relation in _EXCLUSIVE else conditions

    def _fronted_relation(self, phrase: Phrase) -> list[Condition]:
        """ "The table on which the mug stands" and "the room where the bed is"."""
        relation = self._next().value or ("in" if phrase.sort == "room" else "holding")
        self._take_all("which", "be", "idle")
        if not self._sees_noun():
            return []
        inner = self._phrase()
        self._take_all("be", "idle")
        return [related(relation, inner, is_inverse=True)]

    def _having(self, phrase: Phrase) -> list[Condition]:
        link, start = self._next(), self._mark()
        if self._peek().value == "the" and self._peek(1).degree[0] == "count":
            self._next()
        most = self._next() if self._peek().degree[0] == "count" else None
        if not self._sees_noun():
            return []
        self._open_withs += 1
        anchors, is_either = self._more_anchors()
        self._take_all("idle")
        relation = self._next().value if self._sees("relation") and self._is_stranded() else ""
        if relation:
            self._take("pronoun")
        self._open_withs -= 1
        if not (relation or most or phrase.sort == "room" or all(map(self._is_whole, anchors))):
            self._go_back(start)
            looks = Looks(detail=f"with {self._free_words()}")
            return [] if self._mark() == start else [Not(looks) if link.role == "without" else looks]
        relation = (
            relation
            or ("in" if phrase.sort == "room" else link.value)
            or ("holding" if anchors[0].is_anything else "with")
        )
        if most:
            self.skipped += [word for other in anchors[1:] for word in other.description.split()]
            return [Best(*most.degree, counted=Related(relation, (anchors[0],), is_inverse=True))]
        has_none = anchors[0].quantity == Range(0, 0) and is_either  # As in "with no cup or plate".
        anchors = [replace(anchor, quantity=None) for anchor in anchors] if has_none else anchors
        conditions = [related(relation, anchor, is_inverse=True) for anchor in anchors]
        if (link.role == "without") != has_none:
            return [Not(any_of(conditions))]
        return [any_of(conditions)] if is_either else conditions

    def _is_whole(self, phrase: Phrase) -> bool:
        """ "With a laptop" speaks of another object, and "with a handle" of this one's looks."""
        if not phrase.name:
            return not phrase.looks
        is_part = bool(default_vocabulary().term(phrase.name).part_of)
        return self._tokenizer.is_in_graph(phrase.name) or (self._tokenizer.is_name(phrase.name) and not is_part)
