"""The conditions on sizes and distances: "over 2 m tall", "closer than the couch" and "the second largest"."""

from nopa_ros.questions.grammar.meaning import HERE, Best, Compared, Condition, Measured, Not, Phrase, Range, Related
from nopa_ros.questions.grammar.nouns import NounReader


class MeasureReader(NounReader):
    def _range_m(self) -> Range | None:
        """ "More than 2 m", "within a metre", "between 1 and 2 m" or "2 m"."""
        token = self._peek()
        is_span = self._sees("number", "length", ahead=1) and self._sees("and", "to", ahead=2)
        if token.words in ("between", "from") and is_span and self._sees("length", ahead=3):
            _, low, _, high = (self._next() for _ in range(4))
            if low.role == "number":  # It has the unit of the other.
                (low,) = self._tokenizer.tokens([low.words, high.words.split()[-1]])
            return Range(*sorted((float(low.value), float(high.value))))
        bounds = {"above": ">", "under": "<", "in": "<=", "around": "~", "far from": ">"}
        bound = token.value if token.role == "bound" else "~" if token.words == "about" else bounds.get(token.value)
        if bound and self._sees("length", ahead=1):
            self._next()
        return Range.bounded(bound or "~", float(self._next().value)) if self._sees("length") else None

    def _measure(self) -> Condition | None:
        start, is_elevation = self._at, bool(self._take("elevation"))
        is_vertical = self._peek().value in ("above", "under")
        if range_m := self._range_m():
            if token := self._take("much"):
                return Measured("height" if token.words == "high" else token.degree[0], range_m)
            is_away = bool(self._take("away"))
            if (self._sees("of", "from", "to") or self._peek().value == "far from") and self._sees_noun(1):
                self._next()
                return Measured("distance", range_m, self._phrase())
            if is_elevation or (is_vertical and not is_away):
                # A plant over 2 m is that large, and a lamp above 2 m is that high up.
                return Measured("size" if self._tokens[start].words in ("over", "under") else "elevation", range_m)
            if is_away or self._tokens[start].words == "within":
                return Measured("distance", range_m, HERE)
        self._at = start
        return None

    def _comparison(self) -> Condition | None:
        """ "Taller than 1 m", "closer to the door than the couch", "second nearest to the door" or "tall"."""
        rank = max(int(float(self._next().value)), 1) if self._sees("rank") and self._sees("best", ahead=1) else 1
        if self._sees("much") and self._peek().words.endswith(("floor", "ground")):
            self._next()
            return Not(Related("on", (Phrase("floor"),)))
        if self._peek().degree[0] == "count" or not (token := self._take("best", "more", "much")):
            return None
        (measure, is_more), anchor = token.degree, None
        if token.role == "much":
            return Compared(measure, is_more)
        if measure == "distance" and (self._sees_noun(1) if self._sees("to", "from") else self._sees_noun()):
            self._take("to", "from")
            anchor = self._phrase()
        if token.role == "best" or not self._take("than"):
            return Best(measure, is_more, rank, anchor)
        if length := self._take("length"):
            if measure == "distance" and not anchor and self._sees("to", "from") and self._sees_noun(1):
                self._next()
                anchor = self._phrase()
            range_m = Range.bounded(">" if is_more else "<", float(length.value))
            return Measured(measure, range_m, anchor or HERE if measure == "distance" else None)
        if self._sees_noun():
            return Compared(measure, is_more, self._phrase(), anchor or HERE if measure == "distance" else None)
        self.skipped.append("than")
        return Best(measure, is_more, rank, anchor)
