"""Where a robot can be: the free floor of each storey, and its rooms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

#: A cell's states, which are those of a nav_msgs/OccupancyGrid.
UNKNOWN, FREE, OCCUPIED = -1, 0, 100
MAX_SIDE_CELLS = 20_000  #: a kilometre of 5 cm cells
PLAIN_ROOM = "room"  #: the label of a room whose objects do not say what it is
Layer = Literal["cells", "walls", "heights_cm"]
_BEYOND: dict[Layer, np.generic] = {"cells": np.int8(UNKNOWN), "walls": np.False_, "heights_cm": np.int16(0)}
_FARTHEST_CELL = 2**40  # An index is clipped to this, so that any point has one.


class Sheet(NamedTuple):
    """A rectangle of a plan's cells."""

    corner: tuple[int, int]  #: the row and the column of its first cell, in the plan's grid
    cells: np.ndarray
    walls: np.ndarray
    heights_cm: np.ndarray


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """One storey as a grid. The grid's frame has its origin on the floor, at the first cell's corner, and z up."""

    world_T_grid: np.ndarray  #: (4, 4)
    cell_m: float
    cells: np.ndarray  #: (rows along y, columns along x) int8: UNKNOWN, FREE or OCCUPIED
    walls: np.ndarray = None  # type: ignore[assignment]  #: bool, of the same shape: what cannot be seen over
    heights_cm: np.ndarray = None  # type: ignore[assignment]  #: int16, of the same shape: the floor's, in this frame
    more: tuple[Sheet, ...] = ()  #: the rest of a storey that one rectangle would fit too loosely

    def __post_init__(self) -> None:
        for layer, nothing in _BEYOND.items():
            if getattr(self, layer) is None:
                object.__setattr__(self, layer, np.zeros(self.cells.shape, nothing.dtype))

    @property
    def sheets(self) -> tuple[Sheet, ...]:
        return Sheet((0, 0), self.cells, self.walls, self.heights_cm), *self.more

    def plan_of(self, sheet: Sheet) -> "FloorPlan":
        """One sheet as a plan of its own."""
        world_T_grid = self.world_T_grid.copy()
        world_T_grid[:3, 3] = self.in_world(np.array(sheet.corner[::-1]) * self.cell_m)
        return FloorPlan(world_T_grid, self.cell_m, sheet.cells, sheet.walls, sheet.heights_cm)

    def in_grid(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points of the world in the grid's frame, in metres."""
        return np.asarray((points - self.world_T_grid[:3, 3]) @ self.world_T_grid[:3, :3])

    def in_world(self, xy_m: np.ndarray) -> np.ndarray:
        """(..., 2) places on the floor, in the grid's frame, as points of the world."""
        return np.asarray(xy_m @ self.world_T_grid[:3, :2].T + self.world_T_grid[:3, 3])

    def cell_under(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) the row and the column for (..., 3) points of the world, which may be beyond the sheets."""
        cells = np.floor(self.in_grid(points)[..., 1::-1] / self.cell_m)
        return np.asarray(cells.clip(-_FARTHEST_CELL, _FARTHEST_CELL), np.int64)

    def drawable(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) the column and the row, in the type and the range that OpenCV draws."""
        return self.cell_under(points)[..., ::-1].clip(-(2**20), 2**20).astype(np.int32)

    def middles(self, cells: np.ndarray) -> np.ndarray:
        """(..., 3) points of the world for (..., 2) rows and columns."""
        return self.in_world((cells[..., ::-1] + 0.5) * self.cell_m)

    def at(self, points: np.ndarray, layer: Layer | np.ndarray = "cells") -> np.ndarray:
        """A layer's values under (..., 3) points of the world. An array is laid on the first sheet, with 0 round it."""
        rows, columns = np.moveaxis(self.cell_under(points), -1, 0)
        if isinstance(layer, str):
            beyond, grids = _BEYOND[layer], [(sheet.corner, getattr(sheet, layer)) for sheet in self.sheets]
        else:
            beyond, grids = layer.dtype.type(0), [((0, 0), layer)]
        values = np.full(rows.shape, beyond)
        for (bottom, left), grid in grids:
            top, right = bottom + grid.shape[0], left + grid.shape[1]
            is_on = (rows >= bottom) & (rows < top) & (columns >= left) & (columns < right)
            values[is_on] = grid[rows[is_on] - bottom, columns[is_on] - left]
        return values

    def above_floor_m(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.in_grid(points)[..., 2] - self.at(points, "heights_cm") / 100)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row and column of any sheet, and those after the last."""
        ends = [np.add(sheet.corner, sheet.cells.shape) for sheet in self.sheets]
        return np.min([sheet.corner for sheet in self.sheets], 0), np.max(ends, 0)

    def window(self, first: np.ndarray, end: np.ndarray) -> "FloorPlan":
        """The rows and columns from `first` up to `end`, as far as the plan has them, on a single sheet."""
        low, high = self.bounds()
        first = np.clip(first, low, high - 1)
        end = np.clip(end, first + 1, high)
        layers = {layer: np.full(end - first, beyond) for layer, beyond in _BEYOND.items()}
        for sheet in self.sheets:
            start, stop = np.maximum(first, sheet.corner), np.minimum(end, np.add(sheet.corner, sheet.cells.shape))
            if (start < stop).all():
                source = tuple(map(slice, start - sheet.corner, stop - sheet.corner))
                for layer, grid in layers.items():
                    grid[tuple(map(slice, start - first, stop - first))] = getattr(sheet, layer)[source]
        return self.plan_of(Sheet(tuple(first), *layers.values()))


def storey_at(floors_m: Sequence[float], heights_m: np.ndarray | float) -> np.ndarray:
    """The index of the storey that each height is in, given those of the floors. The lowest takes what is under it."""
    return np.maximum(np.searchsorted(floors_m, heights_m) - 1, 0)


def storeys_of(plans: Sequence[FloorPlan], points: np.ndarray, slack_m: float = 0.1) -> np.ndarray:
    """The index of the highest plan whose floor is at most `slack_m` above each of (..., 3) points, or else 0."""
    storeys = np.zeros(points.shape[:-1], int)
    for storey, plan in enumerate(plans[1:], 1):
        storeys[plan.above_floor_m(points) > -slack_m] = storey
    return storeys


@dataclass(frozen=True, eq=False)
class Room:
    id: int
    label: str
    polygon: np.ndarray  #: (N, 3) corners on the floor, anticlockwise from above
    storey: int = 0  #: an index into the graph's `floors`
    neighbors: tuple[int, ...] = ()  #: ids of the rooms that a doorway leads to


class Goal(NamedTuple):
    """A pose of the robot's base, on the floor. Its x axis faces the object, and its z axis points up."""

    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]  #: quaternion x, y, z, w
