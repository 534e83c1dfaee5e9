"""What a sentence asks for, from how it opens. `openings.txt` holds the patterns."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, cast

from nopa_ros.core.files import content_lines, read_text
from nopa_ros.questions.grammar.meaning import Asks

_GREETING = (
    r"(?:(?:hey|hi|hello|ok|okay)(?: robot)?|so|now|well|um|and|then|please|pls|kindly|excuse me|sorry|nopa|robot ,|,"
    r"|(?:robot|go|come)(?= (?:and|please|wh\w+|how|go|get|grab|fetch|find|bring|pick|look|check|see|search) )"
    r"|(?:go|come)$|(?:can|could|would|will) you(?! see\b)|i (?:want|need|would like) you to|help me(?: to)?|try to"
    r"|let 's|(?:tell|show) me(?= wh| how| if)|do you (?:know|remember)|let me know|find out|any idea"
    r"|i wonder|i (?:want|need|would like) to know|(?:check|see)(?= if| wh))"
)
_THANKS = r"(?:please|pls|thanks|thank you|for me|for us|now|again|robot(?<=, robot)|,)"
#: As in "find the cup and tell me what it is on".
_SECOND_QUESTION = (
    r" (?:, and|,|and) (?=(?:tell me )?(?:what|where|which room|how|can you|could you)\b.* (?:it|they|them)\b"
    r"|(?<=and )(?:pick up|grab|fetch|bring|find) )"
)
#: As in "Find the cup. The one on the desk."
_AFTERTHOUGHT = r" \. (?=(?:not )?the ones? )"


@cache
def _openings() -> list[tuple[str, re.Pattern[str], str]]:
    openings, parts = [], dict[str, str]()
    for _, line in content_lines(read_text(Path(__file__).with_name("openings.txt"))):
        if " :: " in line:
            asks, pattern, rest = line.split(" :: ")
            openings.append((asks, re.compile(pattern.format(**parts)), rest))
        else:
            name, pattern = line.split(" = ")
            parts[name] = f"(?:{pattern.format(**parts)})"
    return openings


def sentences_of(words: Sequence[str]) -> list[str]:
    """Without greetings and thanks."""
    text = re.sub(_AFTERTHOUGHT, " , ", re.sub(_SECOND_QUESTION, " . ", " ".join(words)))
    bare = (re.sub(rf"^(?:{_GREETING} )*|(?: {_THANKS})*$", "", part.strip()) for part in re.split(r"(?<!\d)\.", text))
    return [sentence for sentence in bare if sentence and not re.fullmatch(f"{_GREETING}|{_THANKS}", sentence)]


class Opening(NamedTuple):
    asks: Asks
    words: list[str]  #: of the things that are asked about
    anchor_words: list[str]  #: of where a distance starts
    left_out: list[str]  #: those that a search can do nothing with, such as where a thing is to be put


def read_opening(sentence: str) -> Opening:
    left_out: list[str] = []
    for asks, pattern, rest in _openings():
        if not (match := pattern.fullmatch(sentence)):
            continue
        named = match.groupdict("")
        anchor_words = named.pop("anchor", "").split()
        left_out += " ".join(named.values()).split()
        if asks != "again":
            return Opening(cast(Asks, asks), match.expand(rest).split(), anchor_words, left_out)
        sentence = re.sub(rf"^(?:{_GREETING} )*", "", match.expand(rest))
    return Opening("objects", sentence.split(), [], left_out)
