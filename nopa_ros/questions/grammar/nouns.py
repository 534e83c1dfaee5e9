"""A noun, with the words before it: "the two tallest black kitchen chairs"."""

from abc import ABC, abstractmethod
from dataclasses import replace

from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.core.wording import is_plural
from nopa_ros.questions.grammar.cursor import END, Cursor
from nopa_ros.questions.grammar.meaning import (
    ANYTHING,
    EMPTY,
    WHERE_THE_ROBOT_IS,
    Best,
    Compared,
    Condition,
    Phrase,
    Range,
    Related,
)
from nopa_ros.questions.grammar.tokens import Token, Tokenizer
from nopa_ros.questions.names import serves

NOUN_WORDS = ("word", "name", "colour")
_NOUNS = (*NOUN_WORDS, "thing", "room", "place", "id")
_NOUN_STARTS = (*_NOUNS, "article", "pointer", "pronoun", "number", "empty", "much")


def as_one(condition: Condition) -> Condition:
    return replace(condition, is_one=True) if isinstance(condition, Best) else condition


class NounReader(Cursor, ABC):
    def __init__(self, tokenizer: Tokenizer, words: list[str], it: Phrase, asks_whether: bool) -> None:
        """`it` is what a pronoun stands for."""
        super().__init__(tokenizer.tokens(words))
        self._take_out_others()
        self._tokenizer, self._it, self.used_it = tokenizer, it, False
        #: In "is the door open", no word stands between the subject and what is said of it.
        self._has_subject = asks_whether and self._peek().value == "the"
        self._owners: list[Phrase] = []  # the phrases whose conditions are being read, the outermost first

    def _take_out_others(self) -> None:
        """ "Other" is understood only where "except", or the same name before it, says other than what."""
        has_exception = any(token.role == "except" for token in self._tokens)
        for at, token in enumerate(self._tokens):
            if token.role == "other" and not has_exception:
                forms = default_vocabulary().forms(self._peek(at + 1).words)
                if not any(earlier.role == "name" and earlier.words in forms for earlier in self._tokens[:at]):
                    self.skipped.append(token.words)
        self._tokens = [token for token in self._tokens if token.role != "other"]

    @abstractmethod
    def _conditions(self, phrase: Phrase) -> Phrase:
        """The phrase with the conditions that follow it, which may hold phrases in their turn."""

    def _phrase(self) -> Phrase:
        return self._conditions(self._noun())

    def _sees_noun(self, ahead: int = 0) -> bool:
        token, after = self._peek(ahead), self._peek(ahead + 1)
        if token.role in ("that", "which"):  # "Near that chair", but not "the chair that is red".
            return after.role in _NOUNS or (token.role == "that" and after.role in ("end", "relation", "idle"))
        if token.role in ("best", "more") and after.role == "of":
            return self._sees("article", "pointer", ahead=ahead + 2)
        if token.role in ("best", "more", "rank", "bound", "unknown", "idle") or token.words == "round":
            return after.role in (*_NOUNS, "number", *["article"] * (token.role == "unknown")) or (
                token.role == "rank" and after.role == "best"
            )
        return token.role in _NOUN_STARTS

    def _sees_placed_relation(self) -> bool:
        """A relation to something that is known by name, which ends the free words before it."""
        ahead = 1
        while self._sees("article", "pointer", "word", "colour", "much", "best", "number", ahead=ahead):
            ahead += 1
        known = ("name", "room", "place", "length", "id")
        return self._sees("relation") and self._sees(*known, ahead=ahead) and self._peek(ahead).words != "room"

    def _free_words(self) -> str:
        """Those of a purpose or a detail, up to the next condition."""
        words = []
        ends = ("end", ",", "that", "which", "be", "not", "but", "except", "best", "more", "bound", "storey")
        while not (self._sees(*ends) or self._sees_placed_relation() or self._sees_next_phrase()):
            words.append(self._next().words)
        return " ".join(words)

    def _sees_next_phrase(self) -> bool:
        return self._sees("and", "or") and self._sees("article", "thing", "relation", ahead=1)

    def _noun(self) -> Phrase:
        """Up to the name, with what stands before it."""
        phrase = self._name(self._modifiers())
        while self._take("owner"):
            owner, phrase = phrase, self._name(self._modifiers())
            if phrase.sort == "room":
                phrase = phrase.meeting(Related("in", (owner,), is_inverse=True))
            elif owner.sort == "room" or self._tokenizer.is_name(owner.name):
                phrase = phrase.meeting(Related("in" if owner.sort == "room" else "with", (owner,)))
            else:
                self.skipped += f"{owner.description}'s".split()
        return phrase

    def _modifiers(self) -> Phrase:
        phrase, rank, bound = ANYTHING, 1, ""
        while True:
            token, is_before_noun = self._peek(), self._sees_noun(1) or self._sees("of", ahead=1)
            if token.role == "article":
                phrase = replace(phrase, quantity=Range(0, 0)) if token.value == "no" else phrase
            elif token.role == "which" and self._sees("article", ahead=1):  # As in "what the cup is on".
                return phrase
            elif token.role in ("pointer", "that", "which") and is_before_noun and not self._sees_verb(1):
                if token.role != "which" and self._peek(1).words == "room":
                    phrase = phrase.meeting(WHERE_THE_ROBOT_IS)
            elif token.role == "of" and self._sees("article", "pointer", ahead=1):
                if not phrase.quantity:  # "The largest of the chairs" is one, and "the two largest" are two.
                    phrase = replace(phrase, conditions=tuple(map(as_one, phrase.conditions)))
            elif token.role == "bound" and self._sees("number", ahead=1):
                bound = token.value
            elif token.role == "number" and (is_before_noun or bound) and not self._sees_one():
                amount = float(token.value)
                phrase = replace(phrase, quantity=Range.bounded(bound or ">=", amount, is_count=True))
            elif token.role == "rank" and self._sees("best", ahead=1):
                rank = max(int(float(token.value)), 1)
            elif token.role in ("best", "more") and "count" not in token.value and not self._sees("than", ahead=1):
                phrase = phrase.meeting(Best(*token.degree, rank))
            elif token.role == "much" and is_before_noun:
                phrase = phrase.meeting(Compared(*token.degree))
            elif token.role == "empty" and is_before_noun and serves(self._peek(1).words, "sit", "a surface"):
                phrase = phrase.meeting(EMPTY)
            elif token.role in ("room", "place") and self._sees_modified_name():
                relation = "in" if token.role == "room" or token.value == "corner" else "on"
                phrase = phrase.meeting(Related(relation, (self._place(token),)))
                if self._sees("idle", ahead=1):
                    self._next()
            elif (token.role in ("unknown", "rank") or token.words == "left") and is_before_noun:
                self.skipped += token.words.split()
            else:
                return phrase
            self._next()

    def _sees_one(self) -> bool:
        """As in "the red one" and "one of the chairs", where it counts nothing."""
        is_one = self._peek().words == "one" and not self._sees("name", ahead=1)
        return is_one and (self._peek(-1).role in ("article", "which", "best") or self._at == 0)

    def _sees_modified_name(self) -> bool:
        """As in "bedroom chairs" and "the kitchen floor"."""
        is_place = self._peek().value not in ("", "here", "everywhere")
        ahead = 2 if self._sees("idle", "colour", ahead=1) else 1  # As in "wall mounted lamp".
        return is_place and (self._sees("name", ahead=ahead) or self._peek(1).value in ("floor", "wall", "ceiling"))

    def _sees_verb(self, ahead: int) -> bool:
        """As in "what keeps the room warm"."""
        word = self._peek(ahead)
        return word.role == "word" and word.words.endswith("s") and self._sees("article", "name", ahead=ahead + 1)

    @staticmethod
    def _place(token: Token) -> Phrase:
        if token.role == "room":
            name = token.words if token.value else ""
            return Phrase("room", name, is_plural=token.words.endswith("s"))
        return Phrase(token.value)  # type: ignore[arg-type]

    def _name(self, phrase: Phrase) -> Phrase:
        """`phrase` holds the modifiers."""
        if self._peek().words == "one" and self._sees("of", ahead=1):
            self._next()
            return replace(self._name(self._modifiers().meeting(*phrase.conditions)), is_plural=False)
        if (
            self._peek().words in ("those", "these")
            and self._owners
            and self._sees("relation", "that", "which", "with", ahead=1)
        ):
            self._next()  # As in "all cups except those in the sink".
            return replace(phrase, name=self._owners[-1].name, is_plural=True)
        if token := self._take("pronoun", "pointer", "that"):
            self.used_it = True
            return self._it.meeting(*phrase.conditions)
        if self._take("which"):
            return replace(phrase, purpose=f"that {self._free_words()}") if self._sees_verb(0) else phrase
        run = self._run()
        if not (run and run[-1].role == "name") and (token := self._take("room", "place")):
            self.skipped += [word for token in run for word in token.words.split()]
            return replace(self._place(token), conditions=phrase.conditions)
        if self._sees("thing") or self._peek().words == "one":
            word = self._next()
            # "The red one" is of the sort that was last named.
            name = self._owners[-1].name if self._owners and word.words in ("one", "ones") else ""
            if not run and not self._sees_verb(0):
                run = self._take_all("colour", "word") if word.words.endswith("thing") else []
            elif run and run[-1].role == "name" and word.words == "unit":
                name = run.pop().words
            looks = " ".join(token.words for token in run)
            phrase = replace(phrase, name=name, looks=looks, is_plural=word.value == "many")
        elif run:
            *looks_of, name = (token.words for token in run)
            if run[-1].role == "colour":
                return replace(phrase, looks=" ".join([*looks_of, name]))
            phrase = replace(phrase, name=name, looks=" ".join(looks_of), is_plural=is_plural(name))
        is_numbered = self._sees("id") and self._sees("number", ahead=1)
        if is_numbered or (self._sees("number") and self._peek().words.isdecimal() and not self._sees_noun(1)):
            self._take("id")
            phrase = replace(phrase, id=int(float(self._next().value)))
        elif self._sees("id"):
            self._skip()
        return phrase

    def _run(self) -> list[Token]:
        """The looks and the name."""
        run: list[Token] = []
        while True:
            token, last = self._peek(), run[-1] if run else END
            if last.role == "name" and self._ends_name():
                return run
            is_adjective = (
                (token.role in ("idle", "empty", "much", "relation") and self._sees(*NOUN_WORDS, ahead=1))
                and last.role != "name"
                and (token.role != "relation" or token.words == "round")
            )
            is_noun = token.role == "idle" and not run and self._peek(-1).role in ("article", "owner")  # "the stand"
            joins_colours = token.role in ("and", "or", ",") and last.role == "colour" and self._sees_colour(1)
            if not (token.role in NOUN_WORDS or is_adjective or is_noun or joins_colours):
                return run
            run.append(self._next())

    def _sees_colour(self, ahead: int) -> bool:
        return self._sees("colour", ahead=ahead) or self._peek(ahead).words == "orange"

    def _ends_name(self) -> bool:
        """Whether the word after a name starts something else, and does not make a longer name with it."""
        ahead = 0
        while self._sees("colour", ahead=ahead) or self._peek(ahead).words.endswith("ed"):
            ahead += 1
        if self._sees("name", ahead=ahead):  # As in "light blue chair" and "glass topped table".
            return False
        is_said_of_subject = self._has_subject and not self._owners and self._sees("end", ahead=1)
        is_verb = self._peek().words.endswith(("ed", "ing")) or self._sees("article", "pointer", ahead=1)
        return self._sees("colour") or is_said_of_subject or is_verb
