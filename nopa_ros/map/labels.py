"""The table of labels: the names that detectors have used, numbered, with what is known about each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.errors import MAX_LABELS, FrameError
from nopa_ros.core.graph2d import folded
from nopa_ros.core.vocabulary import Term, default_vocabulary

LABEL = np.dtype(
    [
        ("kind", "i4"),  # labels of one kind, such as chair and armchair, may name one object
        ("on_floor", "?"),  # such things stand on the floor
        ("flat", "?"),  # they are thin, like a poster or a rug
        ("may_be_thin", "?"),  # or they can be, like a book
        ("background", "?"),  # they are never reported
        ("height_m", "f4", 2),  # the least and the greatest that is plausible
        ("length_m", "f4", 2),  # likewise for the longer horizontal side
        ("least_width_m", "f4"),  # of the shorter one
        ("moves", "?"),  # they are followed while in view, and then forgotten
        ("looked_for", "?"),  # the detector's settings let it through
        ("last_keyframe", "i4"),  # in which the detector reported it
    ],
    align=True,
)


class LabelTable:
    def __init__(self, config: Config) -> None:
        self.terms: list[Term] = []  #: what is known about each label, under the name as it was first spelled
        self._rows = np.zeros(MAX_LABELS, LABEL)
        self._numbers: dict[str, int] = {}  # by every spelling so far, and by the folded one
        self._kinds: dict[str, int] = {}
        self.alone = set[str]()  #: parts that count as things of their own
        self.configure(config)

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: len(self.terms)]

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    def configure(self, config: Config) -> None:
        self._config, self._vocabulary = config, config.detector.vocabulary
        self.wholes = {term.name: term for term in self._vocabulary.terms}  #: by name, all that are looked for
        self.alone |= {name for name, term in self.wholes.items() if term.part_of and not self.is_only_a_part(term)}
        for number in range(len(self.terms)):
            self._describe(number)

    def is_only_a_part(self, term: Term) -> bool:
        """A user who looks for handles, and not for doors, wants the handles. The map keeps them for good."""
        return not term.alone and term.name not in self.alone and any(whole in self.wholes for whole in term.part_of)

    def never_detected(self) -> list[str]:
        """Those of the names that the user listed."""
        reported = self._rows["last_keyframe"] > 0
        listed = ((name, self._numbers.get(folded(name))) for name in self._vocabulary.listed)
        return [name for name, number in listed if number is None or not reported[number]]

    def numbers(self, names: Sequence[str]) -> list[int]:
        """Names that are new are added."""
        return [self._numbers[name] if name in self._numbers else self._number(name) for name in names]

    def _number(self, name: str) -> int:
        if (key := folded(name)) not in self._numbers:
            known = self._vocabulary.find(name) or default_vocabulary().term(name)
            self.add(replace(known, name=name, synonyms=()))
        self._numbers[name] = self._numbers[key]
        return self._numbers[key]

    def add(self, term: Term) -> None:
        if len(self.terms) >= MAX_LABELS:
            raise FrameError("too_many_labels", f"a map may have at most {MAX_LABELS} different labels")
        self._numbers[folded(term.name)] = len(self.terms)
        self.terms.append(term)
        self._describe(len(self.terms) - 1)

    def _describe(self, number: int) -> None:
        term, row = self.terms[number], self.rows[number]
        row["kind"] = self._kinds.setdefault(term.kind, len(self._kinds))
        row["on_floor"], row["flat"] = term.place == "floor", term.flat
        row["may_be_thin"], row["background"] = term.flat or term.thin, term.background
        # A dining table is often called a coffee table, so the limits are at least those of the name's kind.
        kind = self.wholes.get(term.kind, term)
        row["height_m"] = term.height_m[0], max(term.height_m[1], kind.height_m[1])
        row["length_m"] = term.length_m[0], max(term.length_m[1], kind.length_m[1])
        row["least_width_m"] = term.width_m[0]
        row["moves"] = folded(term.name) in self._config.fusion.moving_classes
        row["looked_for"] = self._config.detector.keeps(term.name)
