"""Some cells of a grid, at a cost that follows their number, however far apart they lie."""

import numpy as np

_KEY_OF_CELL = np.array([2**32, 1])


class CellSet:
    def __init__(self, cells: np.ndarray) -> None:
        """`cells` are (N, 2) rows and columns, each at most once."""
        self.order = np.argsort(cells @ _KEY_OF_CELL, kind="stable")  #: sorts values that came with the cells
        self.cells = cells[self.order]
        self._keys = self.cells @ _KEY_OF_CELL

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, cells: np.ndarray) -> np.ndarray:
        """The index of each of (..., 2) cells, or -1."""
        return self._find(cells @ _KEY_OF_CELL)

    def beside(self, step: tuple[int, int]) -> np.ndarray:
        """For each cell, the index of the one that is so many rows and columns on, or -1."""
        return self._find(self._keys + step @ _KEY_OF_CELL)

    def _find(self, keys: np.ndarray) -> np.ndarray:
        if not len(self):
            return np.full(keys.shape, -1)
        indices = self._keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(self._keys[indices] == keys, indices, -1)
