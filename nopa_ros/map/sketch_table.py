"""The table of depth sketches: the newest from each place and direction. Their poses are their keyframes'."""

from typing import NamedTuple

import numpy as np

from nopa_ros.core.sketches import COLUMNS, ROWS, Sketches

_CELL_M, _DIRECTION_STEPS = 0.5, 2  # Directions are about 30 degrees apart.
_ROOMY_SKETCHES = 4096  # 12 MB. A table that is larger is thinned whenever it has doubled.
_THINNED_CELLS = 3  # Then a direction keeps one sketch in a block of this many cells a side, so no place is forgotten.


class SketchRow(NamedTuple):
    cell: tuple[int, ...]  #: of the camera's position and direction
    keyframe: int
    bounds: tuple[float, ...]
    image: bytes


def cell_of(map_T_camera: np.ndarray) -> tuple[int, ...]:
    forward, origin = map_T_camera[:3, 2:].T.tolist()
    return *(round(x / _CELL_M) for x in origin), *(round(x * _DIRECTION_STEPS) for x in forward)


class SketchTable:
    def __init__(self) -> None:
        self._rows: dict[tuple[int, ...], SketchRow] = {}  # by cell and trials, oldest first
        self._limit = _ROOMY_SKETCHES

    def add(self, row: SketchRow, trials: int = 0) -> None:
        """A sketch takes the place only of one that was made under the same trials."""
        self._rows.pop((*row.cell, trials), None)
        self._rows[(*row.cell, trials)] = row
        if len(self._rows) > self._limit:
            newest = {(*(x // _THINNED_CELLS for x in cell[:3]), *cell[3:]): cell for cell in self._rows}
            kept = set(newest.values())
            self._rows = {cell: row for cell, row in self._rows.items() if cell in kept}
            self._limit = max(_ROOMY_SKETCHES, 2 * len(kept))

    def newest_of(self, keyframe: int) -> tuple[tuple[float, ...], bytes] | None:
        """The bounds and the image of the newest sketch, if it is of this keyframe."""
        row = next(reversed(self._rows.values()), None)
        return (row.bounds, row.image) if row and row.keyframe == keyframe else None

    def regrouped(self, keyframes: np.ndarray, trials: np.ndarray) -> "SketchTable":
        """The sketches of these rows of the table of keyframes, by their poses and (N,) trials of now."""
        table, place_of = SketchTable(), {number: place for place, number in enumerate(keyframes["number"].tolist())}
        table._limit = self._limit
        for row in self._rows.values():
            if (place := place_of.get(row.keyframe)) is not None:
                table.add(row._replace(cell=cell_of(keyframes["map_T_camera"][place])), int(trials[place]))
        return table

    @property
    def keyframes(self) -> np.ndarray:
        return np.array([row.keyframe for row in self._rows.values()], int)

    def _bounds(self) -> np.ndarray:
        return np.array([row.bounds for row in self._rows.values()]).reshape(-1, 4)

    def in_world(self, keyframes: np.ndarray, map_T_world: np.ndarray) -> Sketches:
        poses = keyframes["map_T_camera"][keyframes["number"].searchsorted(self.keyframes)]
        return Sketches(np.linalg.inv(map_T_world) @ poses, self._bounds(), [row.image for row in self._rows.values()])

    def export(self) -> dict[str, np.ndarray]:
        images = np.frombuffer(b"".join(row.image for row in self._rows.values()), np.uint8)
        return {
            "sketches.cell": np.array([row.cell for row in self._rows.values()], int).reshape(-1, 6),
            "sketches.keyframe": self.keyframes,
            "sketches.bounds": self._bounds(),
            "sketches.image": images.reshape(-1, ROWS, COLUMNS),
        }

    def restore(self, arrays: dict[str, np.ndarray], keyframes: np.ndarray) -> None:
        """Raises LookupError, TypeError or ValueError for arrays that `export` did not make."""
        numbers, bounds = arrays["sketches.keyframe"], arrays["sketches.bounds"].reshape(-1, 4)
        if not (np.isin(numbers, keyframes["number"]).all() and (np.abs(bounds) < 1e6).all()):
            raise ValueError("a depth sketch has no keyframe, or no bounds")
        images = arrays["sketches.image"].astype(np.uint8, casting="safe").reshape(-1, ROWS, COLUMNS)
        self._limit = max(_ROOMY_SKETCHES, 2 * len(images))
        for cell, number, edges, image in zip(arrays["sketches.cell"].tolist(), numbers, bounds, images, strict=True):
            self.add(SketchRow(tuple(cell), int(number), tuple(edges.tolist()), image.tobytes()))
