"""What the English words of a description say by themselves: the thing that they name, or a purpose."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.graph2d import folded

_OPENING = re.compile(r"(please )?(find( me)?|show me|look for|go to|where('s| is| are)|is there|are there) ")
_ARTICLE = re.compile(r"(an?|the|my|our|some|any|all( the)?) ")
_ASKS_FOR_PURPOSE = re.compile(
    r"((some|any)(thing|where)|(an? )?(place|thing|object|spot|device)s?) "
    r"(to|for|that|which|where|i can|you can)( i| you)? "
    r"|(where|what|how) ((can|could|do|does|should) (i|we|you|one) |to )"
)
#: The thing that a description names comes before the first of these, as in "poster about robots".
_LINK = re.compile(r" (?:with|without|of|on|in|at|by|to|for|from|about|near|next|under|above|behind|that|which) ")


def plain(text: str) -> str:
    """In lower case, without the words of a request: "Where is the red cup?" becomes "the red cup"."""
    text = folded(re.sub(r"[?!.\"“”]", " ", text.replace("’", "'")))
    return text[match.end() :] if (match := _OPENING.match(text)) else text


def without_article(text: str) -> str:
    return text[match.end() :] if (match := _ARTICLE.match(text)) else text


def stated_purpose(text: str) -> str:
    """What follows the opening of "something to sit on". Empty if the text has no such form."""
    return text[match.end() :] if (match := _ASKS_FOR_PURPOSE.match(text)) else ""


def possible_names(text: str) -> list[str]:
    """The runs of words that may name the thing described, longest first: "red tea cup", "tea cup" and "cup"."""
    words = _LINK.split(text)[0].split()
    return [text, *(" ".join(words[start:]) for start in range(len(words)))]


def is_plural(name: str) -> bool:
    return name.endswith(("s", "mice", "people", "men", "children")) and not name.endswith(("ss", "us"))


def plural_of(name: str) -> str:
    if is_plural(name):
        return name
    for ending, plural in ((r"(?<![aeou])y$", "ies"), (r"(?<=l)f$", "ves"), (r"([sxz]|[cs]h)$", r"\1es")):
        if re.search(ending, name):
            return re.sub(ending, plural, name)
    return f"{name}s"


def name_lists(path: Path) -> Mapping[str, tuple[str, ...]]:
    """From lines of phrases, a colon and names: the names for each phrase."""
    lines = (line.split(": ") for _, line in content_lines(read_text(path)))
    return {phrase: tuple(names.split(", ")) for phrases, names in lines for phrase in phrases.split(", ")}


@cache
def purposes() -> Mapping[str, tuple[str, ...]]:
    """For each way to say a purpose, the names that serve it, the best first."""
    return name_lists(Path(__file__).with_name("purposes.txt"))
