"""The names to look for, and what is known about each. `vocabulary.txt` holds the default ones and shows the format."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

from nopa_ros.core.errors import MAX_LABELS, MAX_SETTINGS_BYTES, NopaError
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.name_table import table_lines

Place = Literal["floor", "wall", "ceiling", "anywhere"]
Frequency = Literal["seldom", "sometimes", "often"]
FREQUENCIES = get_args(Frequency)

#: In a list or a file of names, this word stands for all the default ones.
DEFAULT = "default"
MAX_NAME_LENGTH = 100
_FLAGS = ("alone", "thin", "flat", "akin", "background")
_FIELDS = ("also", "kind", "part of", "height", "length", "width", "place", "frequency", *_FLAGS)
_TABLE_SUFFIXES = (".csv", ".tsv")
_FILE_SUFFIXES = (".txt", ".names", *_TABLE_SUFFIXES)
#: The endings of plurals, each with the ending of its singular.
_PLURALS = [("s", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe")]
_PLURALS += [(f"{ending}es", ending) for ending in ("s", "x", "z", "ch", "sh", "o")]
_PLURALS += [("mice", "mouse"), ("people", "person"), ("men", "man"), ("children", "child")]


@dataclass(frozen=True)
class Term:
    """One name. What is not known about it has a value that rules nothing out."""

    name: str
    kind: str  #: shared by names that are easily taken for each other; the name itself if there are none
    synonyms: tuple[str, ...] = ()
    part_of: tuple[str, ...] = ()  #: names or kinds
    height_m: tuple[float, float] = (0, math.inf)
    length_m: tuple[float, float] = (0, math.inf)  #: of the longest horizontal side
    width_m: tuple[float, float] = (0, math.inf)  #: of the shortest one
    place: Place = "anywhere"
    frequency: Frequency = "often"  #: how often such things are met indoors
    alone: bool = False  #: it can be a part, but is more often a thing of its own
    thin: bool = False  #: it can be as thin as a picture, without being flat
    flat: bool = False
    background: bool = False  #: looked for so that it is not taken for something else, and never reported
    akin: bool = False  #: it is only like the things of its kind, as a stool is like a chair

    def __hash__(self) -> int:
        """Votes are counted by term, and hashing every field would be much of that work."""
        return hash(self.name)

    def is_part_of(self, whole: "Term") -> bool:
        return whole.name in self.part_of or whole.kind in self.part_of


def _tidy(text: str) -> str:
    """In lower case, with single spaces, and without the quotes or brackets that were round it."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("\"'“”‘’[] ")


@lru_cache(maxsize=MAX_LABELS)
def _key(text: str) -> str:
    """The same for "Tea cup", "tea_cup" and "teacup"."""
    return re.sub(r"[ _-]", "", _tidy(text))


@lru_cache(maxsize=MAX_LABELS)
def _singulars(key: str) -> tuple[str, ...]:
    """Every word that `key` could be the plural of."""
    return tuple(key.removesuffix(plural) + singular for plural, singular in _PLURALS if key.endswith(plural))


def plurals(word: str) -> list[str]:
    """Every word that could be the plural of `word`."""
    return [word.removesuffix(singular) + plural for plural, singular in _PLURALS if word.endswith(singular)]


@lru_cache(maxsize=MAX_LABELS)
def _forms(word: str) -> frozenset[str]:
    return frozenset({_key(word), *_singulars(_key(word))})


class Vocabulary:
    def __init__(self, terms: Iterable[Term], lines: Sequence[str] = (), listed: Iterable[str] = ()) -> None:
        """A later term replaces an earlier one of the same name, and takes its name from the others' synonyms."""
        self.lines = tuple(lines)  #: from which `load_vocabulary` makes it again, with no file
        self.listed = tuple(dict.fromkeys(listed))  #: the names that a user gave one by one
        named = {_key(term.name): term for term in terms}
        if len(named) > MAX_LABELS:
            raise NopaError(f"a vocabulary may have at most {MAX_LABELS} names, and this one has {len(named)}")
        self.terms = tuple(
            replace(term, synonyms=tuple(word for word in term.synonyms if _key(word) not in named))
            for term in named.values()
        )
        exact = {_key(word): term for term in self.terms for word in (term.name, *term.synonyms)}
        # Some names are plurals, such as "shoes", and must be found by their singulars too.
        self._by_key = {singular: term for key, term in exact.items() for singular in _singulars(key)} | exact

    def find(self, word: str) -> Term | None:
        """The term that `word` is the name or a synonym of, in any case and in the singular or the plural."""
        key = _key(word)
        return next((self._by_key[form] for form in (key, *_singulars(key)) if form in self._by_key), None)

    def term(self, label: str) -> Term:
        """As `find`, but an unknown label gets a term that rules nothing out."""
        return self.find(label) or Term(_tidy(label), _tidy(label))

    def forms(self, word: str) -> frozenset[str]:
        """Two words mean one thing if they share one of these."""
        return _forms(self.term(word).name)

    def means(self, word: str, label: str) -> bool:
        """Whether the two are words for one thing: "Sofas" means "couch"."""
        return not self.forms(word).isdisjoint(self.forms(label))

    def includes(self, word: str, label: str) -> bool:
        """Whether things labelled `label` are plainly `word`s: "chair" includes "armchair", but not "stool"."""
        found = self.term(label)
        is_category = self.find(found.kind) is None  # such as "fruit"
        return self.means(word, label) or (
            self.covers(word, label) and (is_category or found.name.endswith(found.kind))
        )

    def covers(self, word: str, label: str) -> bool:
        """Whether `word` is the name or the kind of things labelled `label`: "Chairs" covers "stool"."""
        asked, found = self.term(word), self.term(label)
        return not {_key(asked.name), *_forms(word)}.isdisjoint({_key(found.kind), *_forms(found.name)})


def _words(text: str) -> tuple[str, ...]:
    words = tuple(word for part in re.split(r"[,;\t]", text) if _key(word := _tidy(part)))
    for word in words:
        if len(word) > MAX_NAME_LENGTH or ":" in word or not word.isprintable():
            raise ValueError(f"{word[:40]!r} is not a name; put commas between names, and a | before each field")
    return words


def _one_word(text: str) -> str:
    if len(words := _words(text)) != 1:
        raise ValueError(f"expected one name, not {text.strip()!r}; synonyms go in a field, as in 'cup | also: mug'")
    return words[0]


def _range_m(text: str) -> tuple[float, float]:
    number = r"(\d*[.,]?\d+) ?m?"
    if match := re.fullmatch(rf"{number} ?(?:-|–|to) ?{number}", text):
        low, high = (float(side.replace(",", ".")) for side in match.groups())
        if low < high:
            return low, high
    raise ValueError(f"{text!r} is not a rising range in metres, such as 0.4-1.2")


def _field(text: str) -> dict[str, Any]:
    """One field of a line, as an attribute of `Term`."""
    name, _, value = map(_tidy, text.partition(":"))
    match name:
        case "also":
            return {"synonyms": _words(value)}
        case "kind":
            return {"kind": _one_word(value)}
        case "part of":
            return {"part_of": _words(value)}
        case "height" | "length" | "width":
            return {f"{name}_m": _range_m(value)}
        case "place" | "frequency":
            if value not in (choices := get_args(Place) if name == "place" else FREQUENCIES):
                raise ValueError(f"the {name} {value!r} is not one of {', '.join(choices)}")
            return {name: value}
        case _ if name in _FLAGS:
            if value not in ("", "yes", "true", "no", "false"):
                raise ValueError(f"{name} is yes or no, not {value!r}")
            return {name: value not in ("no", "false")}
    likely = difflib.get_close_matches(name, _FIELDS, n=1) or _FIELDS
    raise ValueError(f"{name!r} is not a field; try {', '.join(likely)}")


def _line_terms(line: str, known: Vocabulary) -> Iterator[Term]:
    """A line holds several names, or one name with fields. A name that is `known` starts with what is known of it."""
    head, *fields = line.split("|")
    facts = {key: value for field in fields if field.strip() for key, value in _field(field).items()}
    for name in [_one_word(head)] if facts else _words(head):
        if name == DEFAULT:
            yield from known.terms
            continue
        like = known.term(name)
        if _key(like.name) not in (_key(name), *_singulars(_key(name))):  # It is a synonym that gets its own label.
            like = replace(like, name=name, synonyms=(like.name,))
        yield replace(like, **{"background": False, "frequency": "often", **facts})  # Whoever lists a name expects it.


def _file_lines(path: Path, known: Vocabulary) -> list[tuple[str, list[Term]]]:
    """Each line that holds names, with its terms."""
    lines, text = [], read_text(path, MAX_SETTINGS_BYTES)
    try:
        numbered = table_lines(text, _FIELDS) if path.suffix.casefold() in _TABLE_SUFFIXES else content_lines(text)
    except ValueError as error:
        raise NopaError(f"{path}, {error}") from error
    for number, line in numbered:
        bare = re.split(r"\s(?:#|//)", re.sub(r"^([-*•]|\d+[.):])\s+", "", line))[0]
        try:
            lines.append((bare, list(_line_terms(bare, known))))
        except ValueError as error:
            raise NopaError(f"{path}, line {number}: {error}") from error
    if not any(terms for _, terms in lines):
        raise NopaError(f"{path} holds no names; write one on each line")
    return lines


@cache
def default_vocabulary() -> Vocabulary:
    lines = _file_lines(Path(__file__).with_suffix(".txt"), Vocabulary([]))
    return Vocabulary(term for _, terms in lines for term in terms)


def is_vocabulary_file(entry: str) -> bool:
    """Told from the spelling alone, so that a mistyped path is an error and not a name to look for."""
    return entry.strip().startswith(("/", "./", "../", "~")) or entry.strip().casefold().endswith(_FILE_SUFFIXES)


def load_vocabulary(entries: str | Sequence[str] = ()) -> Vocabulary:
    """From a list, or a comma list, of names, files of names and the word `default`. An empty one is the default.

    The default background names are always included, unless an entry asks for one of them.
    """
    known = default_vocabulary()
    lines: list[tuple[str, list[Term]]] = []
    for entry in map(str.strip, entries.split(",") if isinstance(entries, str) else entries):
        if is_vocabulary_file(entry):
            lines += _file_lines(Path(entry).expanduser(), known)
            continue
        try:
            lines.append((entry, list(_line_terms(entry, known))))
        except ValueError as error:
            raise NopaError(f"in the list of names: {error}") from error
    terms = [term for _, of_line in lines for term in of_line]
    if not terms:
        return known
    given = Vocabulary(terms)
    background = [term for term in known.terms if term.background and not given.find(term.name)]
    # A line of a file may look like the name of a file. An empty name before it, and an empty field after, end that.
    plain_lines = [f",{line} |" if is_vocabulary_file(line) else line for line, _ in lines]
    built_in = set(map(id, known.terms))
    listed = (term.name for term in terms if id(term) not in built_in and not term.background)
    return Vocabulary(terms + background, plain_lines, listed)
