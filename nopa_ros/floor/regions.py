"""Splits a storey into rooms at its doorways, which are the places where the walls come close and part again."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from nopa_ros.core.floor_plan import FREE, FloorPlan
from nopa_ros.floor.cell_set import CellSet
from nopa_ros.floor.grid import disc

_STEPS_ROUND = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]
_SMOOTHING_M = 0.05
_WIDEST_DOOR_M, _WIDEST_OPENING_M = 1.7, 3.5
_DOOR_DEPTH_M, _DOOR_RISE_M = 0.8, 0.08  # Within this distance on both sides of a door, there is this much more room.
_OPENING_SHARE = 0.65  # A wider opening parts two rooms if it is at most this share of the width of each,
_OPEN_ROOM_M2 = 9.0  # and each is this large.
_MOUTH_SHARE, _CORRIDOR_M2 = 0.5, 3.0  # A corridor with no door is a room where it meets one that is this much wider.
_SMALLEST_ROOM_M2, _GLIMPSE_M2 = 1.0, 3.0  # Up to the second, a room must have been seen out to its walls.
_LEAST_FLOOR_M2 = 0.4  # What shows less floor is no room, but the outdoors seen through a window.
_PASSAGE_M = 0.4  # Of floor that leads from one room to another.
_SLIVER_M = 0.4
_OUTLINE_M = 0.1  # A polygon keeps this near to its room's cells.
_MAX_OUTLINED_CELLS = 4e6  # A room that spreads over a larger rectangle is outlined on larger cells.


class Regions(NamedTuple):
    numbers: np.ndarray  #: the room of each cell, counted from 1; 0 for none
    sizes: np.ndarray  #: by number: the area in square metres, and the width of the largest circle between its walls
    links: set[tuple[int, int]]  #: the pairs of numbers that a doorway joins, the lesser first


def clearance_m(plan: FloorPlan) -> np.ndarray:
    """From each cell of a sheet to the nearest wall."""
    distances_m = cv2.distanceTransform((~plan.walls).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * plan.cell_m
    return cv2.GaussianBlur(np.minimum(distances_m, _WIDEST_OPENING_M), (0, 0), _SMOOTHING_M / plan.cell_m)


def _basins(inside: CellSet, clearances_m: np.ndarray) -> np.ndarray:
    """For each cell, the number of the peak of clearance that the steepest way up from it leads to."""
    peaks, steepest = np.arange(len(inside)), np.zeros(len(inside))
    for step in _STEPS_ROUND:
        beside = inside.beside(step)
        # Of two cells that are as high, the later counts as higher, so that a plateau has few peaks.
        slopes = (clearances_m[beside] - clearances_m + (1e-7 if step > (0, 0) else -1e-7)) / np.hypot(*step)
        is_steeper = (beside >= 0) & (slopes > steepest)
        peaks, steepest = np.where(is_steeper, beside, peaks), np.where(is_steeper, slopes, steepest)
    while not np.array_equal(farther := peaks[peaks], peaks):
        peaks = farther
    return np.asarray(np.cumsum(peaks == np.arange(len(peaks)))[peaks])


def _borders(inside: CellSet, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of cells that lie side by side in two regions: their (2, N) indices, and the regions' numbers."""
    pairs = []
    for beside in inside.beside((0, 1)), inside.beside((1, 0)):
        firsts = np.flatnonzero((beside >= 0) & (numbers != numbers[beside]) & (numbers > 0) & (numbers[beside] > 0))
        pairs.append([firsts, beside[firsts]])
    cells = np.hstack(pairs)
    return cells, np.sort(numbers[cells], 0)


class _Merger:
    """Basins that grow into rooms. Each group of them goes by the number of one of its members."""

    def __init__(self, inside: CellSet, clearances_m: np.ndarray, cell_m: float) -> None:
        self._inside, self._clearance_m, self._cell_m = inside, clearances_m, cell_m
        self.basins = _basins(inside, clearances_m)
        reach = round(_DOOR_DEPTH_M / cell_m)
        self._round_door = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
        self.areas_m2 = np.bincount(self.basins) * self._cell_m**2
        self.group_of, self.peaks_m = np.arange(len(self.areas_m2)), np.zeros(len(self.areas_m2), np.float32)
        np.maximum.at(self.peaks_m, self.basins, clearances_m)
        self._members = {basin: [basin] for basin in self.group_of.tolist()}

    def passages(self) -> list[tuple[int, int, int]]:
        """For each two basins that touch, their numbers and the index of the widest cell between; widest first."""
        cells, pairs = _borders(self._inside, self.basins)
        order = np.argsort(-self._clearance_m[cells].min(0), kind="stable")
        firsts = order[np.sort(np.unique(pairs[0, order] * np.int64(len(self.group_of)) + pairs[1, order], True)[1])]
        return list(zip(*pairs[:, firsts].tolist(), cells[0, firsts].tolist(), strict=True))

    def merge(self, a: int, b: int) -> None:
        kept, absorbed = sorted((a, b), key=lambda group: -len(self._members[group]))
        self.group_of[self._members[absorbed]] = kept
        self._members[kept] += self._members.pop(absorbed)
        self.areas_m2[kept] += self.areas_m2[absorbed]
        self.peaks_m[kept] = max(self.peaks_m[a], self.peaks_m[b])

    def could_be_room(self, groups: list[int] | slice) -> np.ndarray:
        least_m2 = np.square(2 * self.peaks_m[groups]).clip(_SMALLEST_ROOM_M2, _GLIMPSE_M2)
        return np.asarray(self.areas_m2[groups] > least_m2)

    def may_part(self, a: int, b: int, cell: int) -> bool:
        """Whether there is more room on both sides than at the passage, or far more on one."""
        half_m, peaks_m = self._clearance_m[cell], (self.peaks_m[a], self.peaks_m[b])
        is_mouth = 2 * half_m < _WIDEST_DOOR_M and half_m < _MOUTH_SHARE * max(peaks_m)
        return bool(2 * half_m < _WIDEST_OPENING_M and min(peaks_m) > half_m + (0 if is_mouth else _DOOR_RISE_M) + 0.02)

    def parts(self, a: int, b: int, cell: int) -> bool:
        """Whether the passage is a door, a wide opening, or the mouth of a corridor."""
        half_m, peaks_m = self._clearance_m[cell], (self.peaks_m[a], self.peaks_m[b])
        area_m2 = min(self.areas_m2[a], self.areas_m2[b])
        if area_m2 > _OPEN_ROOM_M2 and half_m < _OPENING_SHARE * min(peaks_m):
            return True
        if 2 * half_m > _WIDEST_DOOR_M or not self.could_be_room([a, b]).all():
            return False
        nearby = self._inside.find(self._inside.cells[cell] + self._round_door)
        groups, nearby_m = self.group_of[self.basins[nearby[nearby >= 0]]], self._clearance_m[nearby[nearby >= 0]]
        is_door = all(nearby_m[groups == group].max(initial=0) > half_m + _DOOR_RISE_M for group in (a, b))
        return is_door or bool(area_m2 > _CORRIDOR_M2 and half_m < _MOUTH_SHARE * max(peaks_m))


def split(inside: CellSet, clearances_m: np.ndarray, states: np.ndarray, cell_m: float) -> Regions:
    """`inside` has the cells between a storey's walls, and the arrays have a value for each."""
    merger = _Merger(inside, clearances_m, cell_m)
    passages = merger.passages()
    # The first round takes in the small basins, so that the second knows how large each room is.
    for keeps_apart in (merger.may_part, merger.parts):
        widest_seen = set()
        for *basins, cell in passages:
            a, b = sorted(merger.group_of[basins].tolist())
            if a != b and (a, b) not in widest_seen:
                widest_seen.add((a, b))
                if not keeps_apart(a, b, cell):
                    merger.merge(a, b)
    groups = merger.group_of[merger.basins]
    floor_m2 = np.bincount(groups[states == FREE], minlength=len(merger.areas_m2)) * cell_m**2
    kept = np.r_[0, 1 + np.flatnonzero((floor_m2[1:] > _LEAST_FLOOR_M2) & merger.could_be_room(np.s_[1:]))]
    renumbered = np.zeros(len(floor_m2), np.int32)
    renumbered[kept] = np.arange(len(kept))
    numbers = renumbered[groups]
    cells, pairs = _borders(inside, numbers)
    # A hatch or a window between two rooms has wall under it. The floor in a doorway may be unseen, but is not taken.
    pairs, lengths = np.unique(pairs[:, (states[cells] <= FREE).all(0)], axis=1, return_counts=True)
    links = {(a, b) for a, b in pairs[:, lengths * cell_m >= _PASSAGE_M].T.tolist()}
    return Regions(numbers, np.c_[merger.areas_m2, 2 * merger.peaks_m][kept], links)


def polygon_m(cells: np.ndarray, cell_m: float) -> np.ndarray:
    """(N, 2) corners of the outline of a room's rows and columns, anticlockwise, in the grid's frame."""
    first, spans = cells.min(0), np.ptp(cells, axis=0)
    origin_m, scale = first[::-1] * cell_m, math.ceil(math.sqrt((spans + 1).prod() / _MAX_OUTLINED_CELLS))
    mask, cell_m = np.zeros(spans // scale + 1, bool), scale * cell_m
    mask[tuple((cells - first).T // scale)] = True
    # Slivers that reach through a gap in a wall are left out, and the rest grows to the walls' faces.
    mask = np.pad(mask, 1).view(np.uint8)
    core = cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(_SLIVER_M / 2, cell_m), borderValue=0)
    mask = cv2.dilate(core if core.any() else mask, disc(cell_m, cell_m))
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    corners = cv2.approxPolyDP(outline, _OUTLINE_M / cell_m, True)
    corners = corners if len(corners) >= 3 else cv2.boxPoints(cv2.minAreaRect(outline))
    turn = 1 if cv2.contourArea(corners, oriented=True) > 0 else -1
    return np.asarray(origin_m + (corners.reshape(-1, 2)[::turn] - 0.5) * cell_m)
