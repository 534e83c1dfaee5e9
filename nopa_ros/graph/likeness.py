"""Which of the objects that have gone is which of those that have come, where that is clear."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from nopa_ros.core.vocabulary import default_vocabulary

MOVED_M = 0.25  #: An object whose centre has gone less far is where it was.
# These are cosines between embeddings. Models differ in how alike two unrelated things come out, so a likeness that
# is less than striking must stand out from that of all other objects.
_STRIKING, _FAIR, _STANDS_OUT = 0.9, 0.7, 0.2
_LEAD = 0.04  # Over any rival for either object.
_SIZE_RATIO, _LOOSE_SIZE_RATIO, _SIZE_M = 1.3, 2.0, 0.05  # Of heights and of lengths: without embeddings, and with.


class Thing(NamedTuple):
    label: str
    size_m: Sequence[float]  #: of its upright box
    embedding: np.ndarray | None

    @property
    def kind(self) -> str:
        return default_vocabulary().term(self.label).kind


def _same_size(a: Thing, b: Thing, ratio: float) -> bool:
    sides_m = np.array([(max(thing.size_m[:2]), thing.size_m[2]) for thing in (a, b)])
    return bool((sides_m.max(0) < ratio * sides_m.min(0) + _SIZE_M).all())


def _cosine(a: Thing, b: Thing) -> float:
    """Minus one where there is nothing to compare."""
    if a.embedding is None or b.embedding is None or len(a.embedding) != len(b.embedding):
        return -1.0
    return float(a.embedding @ b.embedding)


def clear_pairs(gone: Sequence[Thing], come: Sequence[Thing], stayed: Iterable[Thing]) -> list[tuple[int, int]]:
    """Indices into `gone` and `come`. Without embeddings, only the sole object of its kind is recognised."""
    gone_kinds, come_kinds = [thing.kind for thing in gone], [thing.kind for thing in come]
    others, pairs = cache(lambda: list(stayed)), []  # They may be the whole of a large map, and are rarely needed.
    counts = cache(lambda: Counter([*gone_kinds, *come_kinds, *(thing.kind for thing in others())]))
    for i, old in enumerate(gone):
        for j in (j for j, kind in enumerate(come_kinds) if kind == gone_kinds[i]):
            new = come[j]
            if old.embedding is None:
                clear = old.label == new.label and _same_size(old, new, _SIZE_RATIO) and counts()[gone_kinds[i]] == 2
            else:
                cosine = _cosine(old, new)
                rivals = chain(
                    (_cosine(old, other) for other in come if other is not new),
                    (_cosine(other, new) for other in gone if other is not old),
                )
                clear = cosine > _FAIR and all(cosine > rival + _LEAD for rival in rivals)
                clear = clear and _same_size(old, new, _LOOSE_SIZE_RATIO)
                clear = clear and (cosine > _STRIKING or all(_cosine(old, x) < cosine - _STANDS_OUT for x in others()))
            if clear:
                pairs.append((i, j))
    return pairs
