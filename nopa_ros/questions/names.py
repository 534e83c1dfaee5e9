"""The labels that a user means by a name."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from nopa_ros.core.errors import MAX_LABELS
from nopa_ros.core.graph2d import folded
from nopa_ros.core.vocabulary import default_vocabulary, plurals
from nopa_ros.core.wording import name_lists, purposes


@cache
def _general_names() -> Mapping[str, tuple[str, ...]]:
    lists = name_lists(Path(__file__).with_name("general_names.txt"))
    return {form: names for word, names in lists.items() for form in (word, *plurals(word))}


@cache
def _kinds() -> frozenset[str]:
    return frozenset(form for term in default_vocabulary().terms for form in default_vocabulary().forms(term.kind))


def is_general(name: str) -> bool:
    """Whether it is broader than any kind of the vocabulary, as "furniture" is."""
    return name in _general_names()


def is_known(name: str) -> bool:
    vocabulary = default_vocabulary()
    return bool(vocabulary.find(name) or is_general(name) or vocabulary.forms(name) & _kinds())


@lru_cache(maxsize=MAX_LABELS)
def known_name(label: str) -> str:
    """The vocabulary's name for a label. For one that it lacks, such as "round table", that of its last words."""
    words = folded(label.replace("_", " ")).split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if default_vocabulary().find(ending)), label)


def serves(label: str, *uses: str) -> bool:
    """Whether such things are listed for one of these purposes."""
    return any(default_vocabulary().covers(name, known_name(label)) for use in uses for name in purposes()[use])


def labels_named(name: str, labels: Iterable[str]) -> tuple[set[str], set[str]]:
    """The labels that are this name or sorts of it, and those that are only akin to it, as a stool is to a chair."""
    vocabulary, name, labels = default_vocabulary(), folded(name), set(labels)
    members = _general_names().get(name, ())
    sorts, akin = set[str](), set[str]()
    for label in labels:
        known_as = known_name(label)
        if vocabulary.means(name, label) or any(vocabulary.covers(member, known_as) for member in members):
            sorts.add(label)
        elif vocabulary.covers(name, known_as):
            (sorts if vocabulary.means(name, known_as) or not vocabulary.term(known_as).akin else akin).add(label)
    if not is_known(name) or not (sorts or akin):  # "machine" is a coffee machine, and "glass" may be a wine glass.
        ending = {label for label in labels if any(vocabulary.means(name, last) for last in label.split()[-1:])}
        (akin if is_known(name) else sorts).update(ending)
    return sorts, akin
