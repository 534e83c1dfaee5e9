"""The embeddings of the objects that were searched, as one matrix. A later search adds only those that are new."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

_SPARE_SHARE, _SPARE_ROWS = 0.25, 256  # Room for new embeddings. When it is used up, the outdated ones are dropped.

#: Takes (I, E) embeddings of images and (T, E) of texts to (I, T) numbers that are higher for a better match.
Match = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Catalogue:
    """Any thread may use it."""

    def __init__(self, match: Match, names: np.ndarray) -> None:
        """`names` are the (N, E) embeddings of all the names that an object could have."""
        self._match, self._lock, self.names = match, threading.Lock(), names
        self._clear(0)

    def _clear(self, capacity: int) -> None:
        self._images = np.empty((capacity, self.names.shape[1]), np.float32)
        self._best_names = np.empty(capacity, np.float32)
        self._row_of: dict[int, int] = {}  # by the identity of an embedding
        self._held: list[np.ndarray] = []  # An array that is held keeps its identity to itself.

    def _rows(self, embeddings: Sequence[np.ndarray]) -> np.ndarray:
        new = {id(vector): vector for vector in embeddings if id(vector) not in self._row_of}
        if len(self._held) + len(new) > len(self._images):
            self._clear(round(len(embeddings) * (1 + _SPARE_SHARE)) + _SPARE_ROWS)
            new = {id(vector): vector for vector in embeddings}
        if new:
            start, end = len(self._held), len(self._held) + len(new)
            self._images[start:end] = list(new.values())
            self._best_names[start:end] = self._match(self._images[start:end], self.names).max(1)
            self._row_of.update(zip(new, range(start, end), strict=True))
            self._held += new.values()
        return np.array([self._row_of[id(vector)] for vector in embeddings], int)

    def matches(self, embeddings: Sequence[np.ndarray], text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How well each embedding matches that of a text, and how well it matches the best of the names."""
        with self._lock:
            rows = self._rows(embeddings)
            return self._match(self._images[: len(self._held)], text[None])[rows, 0], self._best_names[rows]
