"""What a sentence asks for, from how it opens. `openings.txt` holds the patterns."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import cast

from nopa_ros.core.files import content_lines, read_text
from nopa_ros.questions.grammar.meaning import Asks

_GREETING = (
    r"(?:hey|hi|hello|ok|okay|so|now|well|um|and|then|please|pls|kindly|excuse me|sorry|nopa|robot ,|,"
    r"|(?:can|could|would|will) you(?! see\b)|help me(?: to)?|try to|let 's|go and"
    r"|(?:tell|show) me(?= wh| how| if)|do you (?:know|remember)|let me know|find out|any idea|i wonder"
    r"|i (?:want|need|would like) to know|(?:check|see)(?= if| wh))"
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


def read_opening(sentence: str) -> tuple[Asks, list[str], list[str]]:
    """What is asked, the words of the things that it is asked about, and those of where a distance starts."""
    for asks, pattern, rest in _openings():
        if (match := pattern.fullmatch(sentence)) and asks == "again":
            sentence = re.sub(rf"^(?:{_GREETING} )*", "", match.expand(rest))
        elif match:
            return cast(Asks, asks), match.expand(rest).split(), match.groupdict().get("anchor", "").split()
    return "objects", sentence.split(), []
