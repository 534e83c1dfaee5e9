"""Which objects of a list are as they were in an earlier one, so that what was worked out for them still holds."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

#: An object as it was at one time. Any records with these two fields serve as versions.
VERSION = np.dtype([("id", "i8"), ("revision", "i8")])


def versions_of(rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
    versions = np.empty(len(slots), VERSION)
    versions["id"], versions["revision"] = rows["id"][slots], rows["revision"][slots]
    return versions


def object_array(items: Iterable[Any]) -> np.ndarray:
    """(N,) Python objects, which may be tuples, so that they can be picked by indices and masks."""
    items = list(items)
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


class Pairs(NamedTuple):
    """(P,) each. Subjects and targets are indices into a list of objects."""

    subjects: np.ndarray = np.zeros(0, int)
    targets: np.ndarray = np.zeros(0, int)
    facts: np.ndarray = np.zeros(0, object)  #: what is known about each pair

    def take(self, which: np.ndarray) -> "Pairs":
        return Pairs(*(column[which] for column in self))

    def joined(self, others: "Pairs") -> "Pairs":
        return Pairs(*map(np.concatenate, zip(self, others, strict=True)))


class Turnover:
    """From one list of versions to a later one. Both are in order of id."""

    def __init__(self, before: np.ndarray, now: np.ndarray) -> None:
        _, was, still = np.intersect1d(before["id"], now["id"], assume_unique=True, return_indices=True)
        same = before["revision"][was] == now["revision"][still]
        self._was, self._still = was[same], still[same]
        self._index_now = np.full(len(before), -1)
        self._index_now[self._was] = self._still
        self.is_gone = self._index_now < 0  #: for each earlier version; an object that has changed is gone, and new
        self.is_new = np.ones(len(now), bool)  #: for each later version
        self.is_new[self._still] = False

    def carried(self, before: np.ndarray, of_the_new: np.ndarray) -> np.ndarray:
        """A value for each later version, from one for each earlier version and one for each new one."""
        values = np.empty(len(self.is_new), of_the_new.dtype)
        values[self._still], values[self.is_new] = before[self._was], of_the_new
        return values

    def surviving(self, pairs: Pairs) -> Pairs:
        """The earlier pairs of which neither object has changed, with indices into the later list."""
        moved = Pairs(self._index_now[pairs.subjects], self._index_now[pairs.targets], pairs.facts)
        return moved.take((moved.subjects >= 0) & (moved.targets >= 0))
