"""What an open search asks of perception: a name to look for, and the objects whose second looks are urgent."""

import re
from collections.abc import Sequence

from nopa_ros.config import Config
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.vocabulary import DEFAULT, MAX_NAME_LENGTH, Term, Vocabulary, default_vocabulary
from nopa_ros.questions.grammar.meaning import Phrase
from nopa_ros.questions.grammar.parser import parse
from nopa_ros.questions.grammar.tokens import Tokenizer
from nopa_ros.questions.names import is_known

ANYTHING = Term("", "")  #: for a picture, or for a text that names no one sort of thing
_MOST_NAMES = 16
_LOOKS_SHARE = 0.5  # Of the time. With more, a busy CPU detects too few frames to have the best views.
_LEAD_SIGHTINGS = 2  # A single box is too often false to drive to. It gets only a second look.
_LEAD_SCORE = 0.1  # A thing of another name that scores less is seldom anything at all.
_AKIN_URGENCY = 3.0  # Of a match, or a thing of the same kind, against any other.
_SIZE_SLACK = 2.0  # A box from the first few views may be this many times too large or too small.


def is_plain_name(name: str) -> bool:
    """Whether a list of names takes it for one name, and not for a file, a field or several."""
    return name != DEFAULT and len(name) <= MAX_NAME_LENGTH and bool(re.fullmatch(r"[^\W_]+(['\- ][^\W_]+)*", name))


def _first_thing(text: str, vocabulary: Vocabulary) -> Phrase | None:
    phrases = parse(text, Tokenizer([term.name for term in vocabulary.terms], (), ())).phrases
    return next((phrase for phrase in phrases if phrase.sort == "things" and phrase.name), None)


def tells_of_looks(text: str, vocabulary: Vocabulary) -> bool:
    """As "my red backpack" does, and "the backpack on the couch" does not."""
    return bool((phrase := _first_thing(text, vocabulary)) and (phrase.looks or phrase.detail))


def wanted_term(text: str, vocabulary: Vocabulary) -> Term:
    """The backpack of "my red backpack on the couch". A thing that no vocabulary has gets a term of its own."""
    if not (phrase := _first_thing(text, vocabulary)):
        return ANYTHING
    if term := vocabulary.find(phrase.name) or default_vocabulary().find(phrase.name):
        return term
    name = f"{phrase.looks} {phrase.name}".strip()
    return Term(name, name) if is_plain_name(name) and not is_known(phrase.name) else ANYTHING


def while_searching(config: Config, names: Sequence[str]) -> Config:
    """The settings under which these names are looked for too, and the second looks get more of the time."""
    detector = config.detector
    if new := [name for name in names[:_MOST_NAMES] if is_plain_name(name) and not detector.vocabulary.find(name)]:
        detector = config.changed({"detector.names": [*(detector.names or [DEFAULT]), *new]}).detector
    look = config.look.model_copy(update={"time_share": max(config.look.time_share, _LOOKS_SHARE)})
    return config.model_copy(update={"detector": detector, "look": look})


def _has_the_size(item: SceneObject, term: Term) -> bool:
    sizes = (max(item.box.size[:2]), term.length_m), (item.box.size[2], term.height_m)
    return all(low_m / _SIZE_SLACK <= size_m <= high_m * _SIZE_SLACK for size_m, (low_m, high_m) in sizes)


def _is_of_its_kind(item: SceneObject, term: Term) -> bool:
    return item.label == term.name or default_vocabulary().term(item.label).kind == term.kind


def leads(graph: SceneGraph, term: Term) -> list[SceneObject]:
    """What may turn out to be the thing from closer by, the likeliest first.

    That is a doubtful one of its name that has had no second look, or of its kind, or one that is known only by its
    kind, as a bag is where a backpack is sought.
    """

    def is_lead(item: SceneObject) -> bool:
        if item.label == term.name:
            return not item.confirmed and item.embedding is None
        return (item.is_doubtful or item.label == term.kind) and item.score >= _LEAD_SCORE and _has_the_size(item, term)

    akin = (item for item in graph.everything if item.sightings >= _LEAD_SIGHTINGS and _is_of_its_kind(item, term))
    return sorted(filter(is_lead, akin), key=lambda item: (item.label != term.name, -item.score))


def urgencies(graph: SceneGraph, matches: Sequence[SceneObject], term: Term) -> dict[int, float]:
    """By id, how much a second look matters. Whatever has the size may be the thing, under any name."""
    matching = {item.id for item in matches}
    return {
        item.id: (item.score + _LEAD_SCORE)
        * (_AKIN_URGENCY if item.id in matching or _is_of_its_kind(item, term) else 1)
        for item in graph.everything
        if item.id in matching or _has_the_size(item, term)
    }
