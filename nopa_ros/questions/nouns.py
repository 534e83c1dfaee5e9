"""The objects that a noun means by its name, looks and purpose, before any condition on where they are."""

from dataclasses import replace

import numpy as np

from nopa_ros.config import BUILT_IN_EMBEDDERS
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.questions.descriptions import fit_to_text
from nopa_ros.questions.grammar.meaning import Phrase
from nopa_ros.questions.names import is_general, is_known, labels_named
from nopa_ros.questions.space.layout import Layout

#: In log odds: what looks add to the worth of a name where they plainly fit, or take from it where they do not.
_PLAIN_GAIN = 1.0


def knows_looks(graph: SceneGraph, embedder: str) -> bool:
    """Whether the graph's embeddings are by a model that a search may load. A file or a peer cannot choose that."""
    return bool(graph.embedding_model) and graph.embedding_model in (*BUILT_IN_EMBEDDERS, embedder)


class Nouns:
    """Every result is an array of rows, the best first."""

    def __init__(self, graph: SceneGraph, layout: Layout, embedder: str) -> None:
        self._graph, self._layout, self._embedder = graph, layout, embedder
        self._fits: dict[str, dict[int, float]] = {}
        self._knows_looks = knows_looks(graph, embedder)
        self.unchecked: list[str] = []  #: the words that nothing in the graph could check
        self.readings: dict[str, list[str]] = {}  #: the labels that were taken for a name that is not known

    def _fit(self, text: str) -> dict[int, float]:
        if text not in self._fits:
            fit = fit_to_text(self._graph, text, self._embedder)
            self._fits[text] = {self._layout.row_of[key]: worth for key, worth in fit.items()}
        return self._fits[text]

    @staticmethod
    def _by_worth(fit: dict[int, float]) -> np.ndarray:
        return np.fromiter(fit, int)[np.argsort(-np.fromiter(fit.values(), float), kind="stable")]

    def _labels(self, name: str) -> set[str]:
        """A stool is taken for a chair only where there is no chair."""
        layout = self._layout
        sorts, akin = labels_named(name, layout.labels)
        return sorts if (layout.labelled(sorts.__contains__) & layout.is_confirmed).any() else sorts | akin

    def _labelled(self, labels: set[str]) -> np.ndarray:
        return self._layout.by_score(self._layout.labelled(labels.__contains__) & self._layout.is_confirmed)

    def can_check_looks(self, rows: np.ndarray) -> bool:
        return self._knows_looks and any(self._layout.items[row].embedding is not None for row in rows)

    def described(self, phrase: Phrase) -> np.ndarray:
        """Those that fit its name and its looks together."""
        vocabulary, labels, name = default_vocabulary(), self._labels(phrase.name), phrase.name
        fit = {} if is_general(name) else dict(self._fit(phrase.description))
        # A description finds only the sorts that hold its name, so a "red bag" is also looked for as a "red backpack".
        for label in sorted(labels):
            if is_general(name) or not vocabulary.includes(name, label):
                found = self._fit(replace(phrase, name=label).description)
                fit |= {row: worth for row, worth in found.items() if self._layout.items[row].label == label}
        return self._by_worth(fit if is_general(name) or not labels else self._without_outshone(fit, name))

    def _without_outshone(self, fit: dict[int, float], name: str) -> dict[int, float]:
        """A grey door may pass for black by itself, but not beside doors that plainly are."""
        plain = self._fit(name)
        gains = {row: fit[row] - plain[row] for row in fit.keys() & plain.keys()}
        gains = {row: gain for row, gain in gains.items() if self._layout.items[row].embedding is not None}
        if max(gains.values(), default=0) < _PLAIN_GAIN:
            return fit
        return {row: worth for row, worth in fit.items() if gains.get(row, 0) > -_PLAIN_GAIN}

    def is_labelled(self, name: str) -> bool:
        return bool(len(self._labelled(self._labels(name))))

    def likely(self, name: str, rows: np.ndarray, is_sure: bool) -> np.ndarray:
        """Without the objects that have another label and only look the part, if some have the right one.

        A chair at a table has much of the table in its picture, and must not be "the smallest table". Unless `is_sure`,
        one that fits better than half of the rightly labelled stays.
        """
        if not (name and (is_right := self._layout.labelled(self._labels(name).__contains__)[rows]).any()):
            return rows
        is_ahead = np.arange(len(rows)) < np.median(np.flatnonzero(is_right))
        return rows[is_right | ~self._layout.is_confirmed[rows] | (is_ahead & (not is_sure))]

    def _named(self, phrase: Phrase, is_sure: bool) -> np.ndarray:
        labelled = self._labelled(self._labels(phrase.name)) if phrase.name else np.zeros(0, int)
        if looks := f"{phrase.looks} {phrase.detail}".split():
            if self.can_check_looks(labelled if len(labelled) else np.arange(len(self._layout.items))):
                return self.described(phrase)
            if len(labelled) or not phrase.name or is_known(phrase.name):
                self.unchecked += looks
                return self.rows(Phrase(name=phrase.name), is_sure) if phrase.name else labelled
        if is_general(phrase.name) or (is_sure and len(labelled)):
            return labelled
        found = self._by_worth(self._fit(phrase.description))
        if not len(found) and not len(labelled):
            return self._of_its_kind(phrase.name)
        others = labelled[~np.isin(labelled, found)]
        place = np.isin(found, labelled).nonzero()[0].max(initial=-1) + 1  # They follow the last of their fellows.
        return np.insert(found, place, others)

    def _of_its_kind(self, name: str) -> np.ndarray:
        """A "table" of the right height may be the coffee table, if no looks can tell."""
        vocabulary, layout = default_vocabulary(), self._layout
        term = vocabulary.term(name)
        rows = self._labelled({label for label in layout.labels if vocabulary.means(term.kind, label)})
        for sides_m, (least_m, most_m) in ((layout.heights_m, term.height_m), (layout.lengths_m, term.length_m)):
            rows = rows[(least_m <= sides_m[rows]) & (sides_m[rows] <= most_m)]
        if term.akin or self.can_check_looks(rows):
            return rows[:0]
        if len(rows):
            self.readings[name] = [term.kind]
            self.unchecked += [word for word in name.split() if not vocabulary.means(word, term.kind)]
        return rows

    def _note_reading(self, phrase: Phrase, rows: np.ndarray) -> np.ndarray:
        """A name that is not known was matched by its meaning. A "laptop charger" must not come out as a laptop."""
        labels = {self._layout.items[row].label for row in rows.tolist()}
        mistaken = {label for word in phrase.looks.split() for label in labels_named(word, labels)[0] if is_known(word)}
        rows = rows[~self._layout.labelled(mistaken.__contains__)[rows]]
        if len(rows):
            self.readings[phrase.description] = sorted(labels - mistaken)
        return rows

    def rows(self, phrase: Phrase, is_sure: bool) -> np.ndarray:
        """If `is_sure`, a name means the objects that have it, and others are taken only where none has."""
        if phrase.id is not None:
            item = self._graph.lookup(phrase.id)
            rows = np.array([self._layout.row_of[item.id]] if item else [], int)
            is_plain = replace(phrase, id=None).is_anything
            return rows if is_plain else rows[np.isin(rows, self.rows(replace(phrase, id=None), False))]
        if phrase.is_anything:
            return self._layout.by_score(self._layout.is_confirmed)
        if phrase.purpose:
            return self._for_purpose(phrase, is_sure)
        rows = self._named(phrase, is_sure)
        if phrase.name and not is_known(phrase.name) and not self._labels(phrase.name):
            return self._note_reading(phrase, rows)
        return rows

    def _for_purpose(self, phrase: Phrase, is_sure: bool) -> np.ndarray:
        plain = replace(phrase, purpose="")
        if phrase.name and not is_known(phrase.name) and not self._labels(phrase.name):
            return self._by_worth(self._fit(f"{phrase.description} {phrase.purpose}"))  # "a game for two players"
        serving = self._by_worth(self._fit(f"something {phrase.purpose}"))
        if plain.is_anything:
            return serving
        named = self.rows(plain, is_sure)
        if len(both := named[np.isin(named, serving)]) or not len(named):
            return both
        self.unchecked += phrase.purpose.split()
        return named
