"""An English question, read into its meaning. Every word is either used or listed as not understood.

The opening of a sentence says what is asked. The rest is noun phrases, which are read by recursive descent:

    phrases    phrase {and phrase}
    phrase     {article, quantity, size, room or owner} looks name {condition}
    condition  [that is] [not] (relation phrase | with phrase [relation it] | comparison | superlative | looks)
               [that] phrase [is] relation

A condition goes to the noun before it. `attachment` moves it to an earlier noun where the graph shows that to be meant.
"""

from dataclasses import replace
from string import punctuation, whitespace

from nopa_ros.core.errors import NopaError
from nopa_ros.questions.grammar.meaning import (
    ANYTHING,
    EMPTY,
    HERE,
    Best,
    Condition,
    Either,
    Looks,
    Not,
    Phrase,
    Question,
    Related,
    Storey,
)
from nopa_ros.questions.grammar.measures import MeasureReader
from nopa_ros.questions.grammar.nouns import NOUN_WORDS, as_one
from nopa_ros.questions.grammar.openings import read_opening, sentences_of
from nopa_ros.questions.grammar.relations import RelationReader, any_of, are_exclusive, related
from nopa_ros.questions.grammar.tokens import Tokenizer, words_of
from nopa_ros.questions.names import serves

MAX_TEXT_LENGTH = 1000
MAX_PHRASES = 20
_CONDITION_STARTS = ("relation", "not", "with", "without", "best", "more", "bound", "length", "storey", "elevation")


class _Parser(RelationReader, MeasureReader):
    _phrases = 0  # how many have been read

    def phrases(self) -> list[Phrase]:
        """All of the sentence."""
        if self._sees("relation") and self._sees("which", ahead=1):  # "On what is it?" is "What is it on?".
            self._tokens.append(self._tokens.pop(0))
        phrases: list[Phrase] = []
        sharing = 0  # how many of the last phrases are bare, and so share the conditions of the next
        while not self._sees("end"):
            is_joined = bool(self._take_all("and", "or", ",")) or not phrases
            is_bare_condition = not phrases and self._sees(*_CONDITION_STARTS)
            if self._sees("of") and not phrases:  # As in "how many of the cups".
                self._next()
            # A word that is not known, and that an article follows, is a verb.
            is_verb = self._sees("word") and self._sees("article", ahead=1)
            is_noun = (self._sees_noun() or self._sees("which")) and not is_verb
            if self._sees("end") or not (is_joined and (is_noun or is_bare_condition)):
                self._skip()
                continue
            has_article = self._sees("article")
            noun = self._noun() if is_noun else ANYTHING
            phrase = self._conditions(noun)
            if sharing and (phrases[-1].is_plural or not has_article):
                shared = phrase.conditions[len(noun.conditions) :]
                phrases[-sharing:] = [earlier.meeting(*shared) for earlier in phrases[-sharing:]]
            sharing = sharing + 1 if phrase == noun else 0
            phrases.append(phrase)
        return phrases

    def _conditions(self, phrase: Phrase) -> Phrase:
        self._phrases += 1
        if self._phrases > MAX_PHRASES:
            raise NopaError(f"a question may speak of at most {MAX_PHRASES} things")
        is_outermost, is_first = not self._owners, True
        self._owners.append(phrase)
        while not self._sees("end"):
            start = self._at
            links = self._links()
            if is_outermost or self._may_take(phrase, links, is_first):
                if read := self._condition(phrase, links):
                    phrase, is_first = read, False
                    continue
                if is_outermost and not (links and links[-1] in ("and", "or", ",") and self._sees_noun()):
                    if not self._sees("end") and self._at == start:
                        self._skip()
                    continue
            self._at = start
            break
        self._owners.pop()
        return phrase

    def _links(self) -> list[str]:
        """The roles of the words that lead up to a condition, such as those of ", the one that is standing"."""
        links = []
        while True:
            if self._peek().value == "the" and self._peek(1).words in ("one", "ones") and "not" not in links:
                self._next()
                links.append("the one")
            elif self._peek().words == "right" and self._sees("relation", ahead=1):
                pass
            elif self._peek().words == "around" and "idle" in links and self._sees("relation", ahead=1):
                pass  # As in "lying around on the floor".
            elif self._sees("that", "which", "be", "idle", ",", "and", "but", "or"):
                links.append(self._peek().role.replace("which", "that"))
            else:
                return links
            self._next()

    def _may_take(self, phrase: Phrase, links: list[str], is_first: bool) -> bool:
        """Whether the next condition may be about an anchor, and is not plainly about an earlier noun."""
        if phrase.sort not in ("things", "room"):
            return self._sees("of") and not links
        if phrase.sort == "room":
            is_held = self._sees("with", "without", "where") and not {"and", "but", "or", ",", "be"} & set(links)
            return is_held and (not phrase.name or "that" in links or self._peek().words == "as")
        if self._sees("except") or (links and links[0] in ("be", ",", "but")):
            return False
        if links and links[0] in ("and", "or"):
            return not is_first and "that" in links
        verb = self._peek(-1).words
        if "that" in links and verb in ("is", "are") and (verb == "are") != phrase.is_plural:
            return not any(owner.is_plural == (verb == "are") for owner in self._owners[:-1])
        is_verb = self._peek().words in ("has", "have", "holds", "contains", "contain") and not links
        return not is_verb and not (self._sees("not") and not links)

    def _condition(self, phrase: Phrase, links: list[str]) -> Phrase | None:
        """The phrase with its next condition. None if there is none, and then nothing was read."""
        start = self._mark()
        is_one = "be" in links and self._peek(-1).words == "is"
        is_negated = bool(self._take("not"))
        is_said_of = is_negated or "be" in links or (self._has_subject and len(self._owners) == 1 and not links)
        if is_negated:
            self._take_all("idle", "be")
        elif read := self._completion(phrase, links):
            return read
        if conditions := self._plain_conditions(phrase, links, is_said_of):
            conditions = list(map(as_one, conditions)) if is_one else conditions
            if is_negated:
                conditions = [Not(any_of(conditions))]
            if "or" in links and phrase.conditions:
                *earlier, last = phrase.conditions
                if not isinstance(last, Not):  # "Neither on it nor under it" is two conditions.
                    return replace(phrase, conditions=(*earlier, Either((last, *conditions))))
                conditions = conditions if is_negated else [Not(any_of(conditions))]
            elif "and" in links and phrase.conditions and are_exclusive(phrase.conditions[-1], conditions[0]):
                return replace(
                    phrase, conditions=(*phrase.conditions[:-1], Either((phrase.conditions[-1], *conditions)))
                )
            return phrase.meeting(*conditions)
        self._go_back(start)
        return None

    def _completion(self, phrase: Phrase, links: list[str]) -> Phrase | None:
        """What adds to the noun itself: its purpose, the anchor of its superlative, or what it is said to be."""
        last = phrase.conditions[-1] if phrase.conditions else None
        lacks_anchor = isinstance(last, Best) and last.measure == "distance" and last.anchor is None
        is_verb_next = self._sees("word", "idle", ahead=1) or (self._sees("name", ahead=1) and not phrase.name)
        if lacks_anchor and self._sees("to", "from") and self._sees_noun(1) and not is_verb_next:
            self._next()
            assert isinstance(last, Best)
            return replace(phrase, conditions=(*phrase.conditions[:-1], replace(last, anchor=self._phrase())))
        is_use = self._sees("use") or (self._sees("to") and not self._sees("article", "room", "place", ahead=1))
        is_deed = links == ["that"] and self._sees("word") and (not phrase.name or self._sees_verb(0))
        if (is_use or is_deed) and phrase.sort == "things" and not phrase.purpose and not self._sees("end", ahead=1):
            link = "that" if is_deed else "for" if self._next().words.endswith("for") else "to"
            words = self._free_words()
            self.skipped += [] if words else [link]
            return replace(phrase, purpose=f"{link} {words}" if words else "")
        is_clause = self._sees("article", "pronoun", "pointer", "id") or self._peek().value == "here"
        is_clause |= self._sees("name", "thing") and bool(links) and links[-1] in ("be", "that")
        is_clause |= links[-2:] == ["be", "that"] and self._sees("relation") and self._is_stranded()
        if is_clause and not {"and", "or", "but", ","} & set(links):
            return self._clause(phrase, links)
        return None

    def _clause(self, phrase: Phrase, links: list[str]) -> Phrase | None:
        """ "The table that the mug is on", "which table is the mug on" and "which plant is the tallest"."""
        start = self._mark()
        if self._sees("best", "rank", "more", ahead=1) and not self._sees_noun(1):
            return None  # It is a plain superlative.
        if self._sees("relation"):  # As in "what is that on", where the link was a pronoun.
            self._at -= 1
        inner = self._phrase()
        verbs = self._take_all("be", "idle", "not")
        if self._sees("relation") and self._is_stranded():
            condition = related(self._next().value, inner, is_inverse=True)
            return phrase.meeting(Not(condition) if any(verb.role == "not" for verb in verbs) else condition)
        if "be" in links or (self._has_subject and len(self._owners) == 1):
            self._at -= len(verbs)
            if phrase.is_anything:
                return inner.meeting(*phrase.conditions)
            is_same_sort = inner.sort == "things" and inner.name in ("", phrase.name)
            if is_same_sort and inner.id is None and not inner.purpose and "be" in links:
                return phrase.meeting(Looks(inner.looks, inner.detail), *inner.conditions)
            return phrase.meeting(Related("among", (inner,)))
        self._go_back(start)
        return None

    def _plain_conditions(self, phrase: Phrase, links: list[str], is_said_of: bool) -> list[Condition]:
        token = self._peek()
        if token.value == "the" and self._sees("best", "rank", "more", ahead=1) and not self._sees_noun(1):
            self._next()
        if measured := self._measure() or self._comparison():
            return [measured]
        if self._take("storey"):
            return [Storey(token.value == "1")]
        if self._sees("where") or (self._sees("relation") and self._peek(1).words == "which"):
            return self._fronted_relation(phrase)
        if self._sees("relation"):
            return self._relation()
        if self._sees("with", "without"):
            return self._having(phrase)
        if token.role == "room" and token.value and set(links) <= {","} and phrase.name:  # As in "tv, bedroom".
            return self._anchors("in")
        if self._take("except") or (links[-1:] == ["but"] and self._sees("article", "name")):
            inner = self._plain_conditions(phrase, [], False) if self._sees("relation") else self._anchors("among")
            return [Not(any_of(inner))] if inner else []
        if self._sees("of", "to", "from") and (self._sees("room", ahead=1) or self._sees("room", ahead=2)):
            self._next()
            return self._anchors("near" if token.role == "to" else "in")
        if (self._sees("from") and self._peek(1).value == "the") or self._sees_owner():
            self._next()
            return self._anchors("holding" if token.role == "from" else "with")
        if self._take("of", "showing"):
            words = self._free_words()
            return [Looks(detail=f"{token.words} {words}")] if words else []
        if is_said_of and self._sees("article") and self._peek(-1).role == "not":
            return self._anchors("among")
        if is_said_of and self._sees("empty") and serves(phrase.name, "sit", "a surface"):
            self._next()
            return [EMPTY]
        if (is_said_of or self._sees("colour")) and self._sees(*NOUN_WORDS, "empty"):
            return [self._looks()]
        return []

    def _sees_owner(self) -> bool:
        """As in "the chair of the desk"."""
        is_of_the = self._sees("of") and self._peek(1).value == "the" and self._sees("name", ahead=2)
        return is_of_the and self._tokenizer.is_in_graph(self._peek(2).words)

    def _looks(self) -> Condition:
        """ "Black", "black and white" or "black or white"."""
        choices: list[list[str]] = [[]]
        while self._sees(*NOUN_WORDS, "empty") or (self._sees("and", "or") and self._sees_colour(1)):
            if (token := self._next()).role == "or":
                choices.append([])
            else:
                choices[-1].append(token.words)
        return any_of([Looks(" ".join(words)) for words in choices])


def parse(text: str, tokenizer: Tokenizer) -> Question:
    """The last sentence is the question. An earlier one may say what its "it" is."""
    if len(text) > MAX_TEXT_LENGTH or not text.strip(punctuation + whitespace):
        raise NopaError(f"text takes a description or a question of 1 to {MAX_TEXT_LENGTH} characters")
    question, it, earlier_words = Question("objects", ()), Phrase("given"), list[str]()
    for sentence in sentences_of(tokenizer.corrected(words_of(text))):
        asks, words, anchor_words, left_out = read_opening(sentence)
        parser = _Parser(tokenizer, words, it, asks in ("whether", "all"))
        phrases = parser.phrases()
        goes_on = parser.used_it and len(question.phrases) == 1 and not {"it", "them", "they"} & set(parser.skipped)
        skipped = [*(question.not_understood if goes_on else earlier_words), *left_out, *parser.skipped]
        anchor = None
        if anchor_words:
            parser = _Parser(tokenizer, anchor_words, it, False)
            anchor, *others = parser.phrases() or [HERE]
            skipped += [*parser.skipped, *(word for other in others for word in other.description.split())]
        question = Question(asks, tuple(phrases), tuple(skipped), anchor)
        it, earlier_words = phrases[0] if phrases else it, earlier_words + sentence.replace(" ,", "").split()
    return question
