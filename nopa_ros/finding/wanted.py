"""What an open search asks of perception: a name to look for, and the objects whose second looks are urgent."""

import re
from collections.abc import Sequence

from nopa_ros.config import Config
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.vocabulary import DEFAULT, MAX_NAME_LENGTH, Term, Vocabulary, default_vocabulary
from nopa_ros.questions.grammar.parser import parse
from nopa_ros.questions.grammar.tokens import Tokenizer
from nopa_ros.questions.names import is_known

ANYTHING = Term("", "")  #: for a picture, or for a text that names no one sort of thing
_MOST_NAMES = 16
_LEAD_SIGHTINGS = 2  # A single box is too often false to drive to. It gets only a second look.
_SIZE_SLACK = 2.0  # A box from the first few views may be this many times too large or too small.


def is_plain_name(name: str) -> bool:
    """Whether a list of names takes it for one name, and not for a file, a field or several."""
    return name != DEFAULT and len(name) <= MAX_NAME_LENGTH and bool(re.fullmatch(r"[^\W_]+(['\- ][^\W_]+)*", name))


def wanted_term(text: str, vocabulary: Vocabulary) -> Term:
    """The backpack of "my red backpack on the couch". A thing that no vocabulary has gets a term of its own."""
    phrases = parse(text, Tokenizer([term.name for term in vocabulary.terms], (), ())).phrases
    if not (phrase := next((phrase for phrase in phrases if phrase.sort == "things" and phrase.name), None)):
        return ANYTHING
    if term := vocabulary.find(phrase.name) or default_vocabulary().find(phrase.name):
        return term
    name = f"{phrase.looks} {phrase.name}".strip()
    return Term(name, name) if is_plain_name(name) and not is_known(phrase.name) else ANYTHING


def while_searching(config: Config, names: Sequence[str]) -> Config:
    """The settings under which these names are looked for too, and the second looks take no rests."""
    detector = config.detector
    if new := [name for name in names[:_MOST_NAMES] if is_plain_name(name) and not detector.vocabulary.find(name)]:
        detector = config.changed({"detector.names": [*(detector.names or [DEFAULT]), *new]}).detector
    return config.model_copy(update={"detector": detector, "look": config.look.model_copy(update={"time_share": 1.0})})


def _has_the_size(item: SceneObject, term: Term) -> bool:
    sizes = (max(item.box.size[:2]), term.length_m), (item.box.size[2], term.height_m)
    return all(low_m / _SIZE_SLACK <= size_m <= high_m * _SIZE_SLACK for size_m, (low_m, high_m) in sizes)


def with_leads(graph: SceneGraph, matches: Sequence[SceneObject], term: Term) -> list[SceneObject]:
    """After the matches, the unconfirmed things of that name of which no second look has yet said whether they fit."""
    leads = [item for item in graph.unconfirmed if item.label == term.name and item.embedding is None]
    leads = [item for item in leads if item.sightings >= _LEAD_SIGHTINGS]
    return list(dict.fromkeys([*matches, *sorted(leads, key=lambda item: -item.score)]))


def urgent_ids(graph: SceneGraph, matches: Sequence[SceneObject], term: Term) -> list[int]:
    """The matches, and then what may be the thing under another name.

    Of those, things of its kind come first, then those that have had no look, and among equals the latest.
    """
    others = [
        item for item in graph.everything if (item.embedding is None or item.is_doubtful) and _has_the_size(item, term)
    ]
    term_of = default_vocabulary().term
    others.sort(
        key=lambda item: (term_of(item.label).kind != term.kind, item.embedding is not None, -item.last_seen_ns)
    )
    return list(dict.fromkeys(item.id for item in (*matches, *others)))
