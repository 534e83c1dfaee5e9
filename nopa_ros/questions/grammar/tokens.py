"""A sentence as tokens: the phrases of `lexicon.txt`, numbers, and the names of things and rooms."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.vocabulary import default_vocabulary, plurals
from nopa_ros.questions.names import is_known, labels_named
from nopa_ros.questions.room_names import ROOM_WORDS

_LONGEST_PHRASE = 6  # words
_SPELLINGS = {
    r"[’`´]": "'",
    r"\b(can'?t|cannot)\b": "can not",
    r"\b(is|are|was|were|do|does|did|has|have)n'?t\b": r"\1 not",
    r"\b(what|where|that|there|which|who|how)'?s\b|\b(it)'s\b": r"\1\2 is",
    r"'re\b": " are",
    r"\bi'?m\b": "i am",
    r"\b(where|what|how)'d\b": r"\1 did",
    r"'d\b": " would",
    r"'ll\b": " will",
    r"(?:\bis|'s) got\b": " has",
    r"'ve\b": " have",
    r"s'(?= )": "s 's",
    r"\b(each other|one another)\b": "ones",
    r"\bnothing\b": "no thing",
    r"\bhalf an? ?(?=[mf])": "0.5 ",
    r"(?<![\w.])\.(?=\d)": "0.",
    r"(?<=\d),(?=\d\d?\b)": ".",
    r"#(?=\d)": " id ",
    r"&|\+": " and ",
    r"\bw/o\b": "without",
    r"\bw/": "with ",
    r"/": " or ",
    r"<=?": " less than ",
    r">=?": " more than ",
    r"[;:()—–]| - ": " , ",
    r"[?!]|\.(?!\d)": " . ",
    r"\bon the top(?= *(?:$|[,.]|and\b|or\b))": "on top",  # Before a name, "top" means the highest.
}
_WORD = re.compile(r"[0-9]+(?:\.[0-9]+|st\b|nd\b|rd\b|th\b)?|'s\b|[^\W_]+|[,.]")
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SLIP_RATIO = 0.9  # One letter too many or too few, in a word of six.


class Token(NamedTuple):
    role: str
    value: str
    words: str  #: as they were written

    @property
    def degree(self) -> tuple[str, bool]:
        """Of a word such as "tallest": its measure, and whether it means more of that."""
        return self.value[1:], self.value.startswith("+")


def words_of(text: str) -> list[str]:
    """In lower case, with contractions written out. A comma and the end of a sentence are words."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return _WORD.findall(text)


def _expanded(phrase: str) -> Iterator[str]:
    choices = [word.strip("[]").split("|") + [""] * word.startswith("[") for word in phrase.split()]
    return (" ".join(filter(None, words)) for words in product(*choices))


@cache
def _lexicon() -> Mapping[str, tuple[str, str]]:
    """The role and the value of each phrase."""
    entries = {name: ("room", "named") for word in ROOM_WORDS for name in (word, f"{word}s") if not _is_thing(word)}
    entries |= {",": (",", ""), ".": (",", "")} | {word: ("number", str(n)) for n, word in enumerate(_NUMBERS)}
    for _, line in content_lines(read_text(Path(__file__).with_name("lexicon.txt"))):
        head, phrases = line.split(": ")
        role, _, value = head.partition(" ")
        entries |= {form: (role, value) for phrase in phrases.split(", ") for form in _expanded(phrase)}
    return entries


def _is_thing(word: str) -> bool:
    term = default_vocabulary().find(word)
    return term is not None and not term.background


def relation_named(predicate: str) -> str:
    """The lexicon's name for a predicate, such as "on" for "standing on". Any other is its own name."""
    words = words_of(predicate)
    for start in range(len(words)):
        role, value = _lexicon().get(" ".join(words[start:]), ("", ""))
        if role == "relation":
            return value
        if _lexicon().get(words[start], ("", ""))[0] not in ("idle", "be"):
            break
    return " ".join(words)


def _is_slip(typed: str, word: str) -> bool:
    """Two letters swapped or, inside a long word, a wrong vowel or a letter more or fewer."""
    if len(typed) < 3 or typed[0] != word[0] or abs(len(typed) - len(word)) > 1:
        return False
    if len(typed) == len(word):
        swaps = (typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :] for at in range(len(word) - 1))
        wrong = [{ours, theirs} for ours, theirs in zip(typed, word, strict=True) if ours != theirs]
        return word in swaps or (len(word) > 6 and len(wrong) == 1 and wrong[0] <= set("aeiou"))
    return typed[-1] == word[-1] and difflib.SequenceMatcher(None, typed, word).ratio() >= _SLIP_RATIO


class Tokenizer:
    """Knows the names that one graph adds to the vocabulary and the lexicon."""

    def __init__(self, labels: Collection[str], rooms: Collection[str], predicates: Collection[str]) -> None:
        self._labels, self._rooms = labels, {" ".join(words_of(room)) for room in rooms} - {"room"}
        self._label_forms = {form for label in labels for form in default_vocabulary().forms(label)}
        self._predicates = set(map(relation_named, predicates))

    def is_name(self, words: str) -> bool:
        return is_known(words) or not self._label_forms.isdisjoint(default_vocabulary().forms(words))

    def is_in_graph(self, name: str) -> bool:
        return any(labels_named(name, self._labels))

    def _meaning(self, words: Sequence[str]) -> tuple[str, str] | None:
        phrase = " ".join(words).replace(" 's", "'s")
        if entry := _lexicon().get(phrase):
            return entry
        if match := re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?)(st|nd|rd|th)?", phrase):
            return "rank" if match[2] else "number", match[1]
        if self.is_name(phrase):
            # "The kitchen table" is any table in the kitchen, unless something has that name.
            is_placed = len(words) > 1 and words[0] in self._rooms and not self.is_in_graph(phrase)
            return None if is_placed else ("name", phrase)
        if phrase in self._rooms or re.fullmatch(r"room [0-9]+", phrase):
            return "room", "named"
        return ("relation", phrase) if phrase in self._predicates else None

    def _corrected(self, typed: str) -> str:
        if self._meaning([typed]) or typed in _single_words():
            return typed
        names = {word for label in (*self._labels, *self._rooms) for word in label.casefold().split()}
        known = {*names, *(form for name in names for form in plurals(name)), *_single_words()}
        meant = [word for word in known if _is_slip(typed, word)]
        return meant[0] if len(meant) == 1 and typed not in known else typed

    def corrected(self, words: Sequence[str]) -> list[str]:
        return list(map(self._corrected, words))

    def tokens(self, words: Sequence[str]) -> list[Token]:
        tokens: list[Token] = []
        while words:
            runs = (words[:length] for length in range(min(len(words), _LONGEST_PHRASE), 0, -1))
            run, meaning = next(((run, m) for run in runs if (m := self._meaning(run))), (words[:1], ("word", "")))
            token, words = Token(*meaning, " ".join(run).replace(" 's", "'s")), words[len(run) :]
            if token.role == "unit" and tokens and (tokens[-1].role == "number" or tokens[-1].words in ("a", "an")):
                amount = tokens.pop()
                metres = float(token.value) * (float(amount.value) if amount.role == "number" else 1)
                token = Token("length", str(metres), f"{amount.words} {token.words}")
            if tokens and tokens[-1].role == "owner" and token.role in ("relation", "not", "article"):
                tokens[-1] = Token("be", "", "is")  # As in "which cup's on the table".
            if tokens and tokens[-1].words == "no" and token.role == "more":
                tokens[-1] = Token("not", "", "no")  # As in "no taller than".
            if token.role != "filler":
                tokens.append(token._replace(role="word") if token.role == "unit" else token)
        return tokens


@cache
def _single_words() -> frozenset[str]:
    names = (name for term in default_vocabulary().terms for name in (term.name, *term.synonyms))
    return frozenset(word for phrase in (*_lexicon(), *names) for word in phrase.split())
