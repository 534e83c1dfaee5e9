"""Where an object is in a floor plan: in which room, and whether it stands on the floor or hangs on a wall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nopa_ros.core.floor_plan import FloorPlan, storeys_of
from nopa_ros.core.graph import Mount
from nopa_ros.floor.cell_set import CellSet

#: An object is in the first room on the way from it to where it was seen from, which is looked for at these distances.
_TOWARDS_VIEWER_M = np.r_[np.arange(0.1, 1.6, 0.05), 0]
_ON_FLOOR_M = 0.1  # A box may end this far over the floor that it stands on.
_THIN_M, _WIDE_M = 0.15, 0.3  # What is thinner and wider cannot stand by itself, whatever its name.
_BEHIND_M = np.array([-0.1, 0, 0.05, 0.1, 0.15])  # Where a wall is looked for, beyond a box's broad sides.


class Storey(NamedTuple):
    plan: FloorPlan  #: in the map's frame
    inside: CellSet  #: the cells between its walls
    rooms: np.ndarray  #: the index of each one's room among all rooms, or -1; and a last -1 for every other cell

    def rooms_at(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(self.rooms[self.inside.find(self.plan.cell_under(points))])


def rooms_along(storeys: Sequence[Storey], sightlines: np.ndarray) -> np.ndarray:
    """The index of each object's room, or -1. A picture's middle may lie in its wall, but it is seen from its room."""
    centres, towards = sightlines[:, 0], sightlines[:, 1] - sightlines[:, 0]
    distances_m = np.linalg.norm(towards[:, :2], axis=1, keepdims=True)
    shares = np.minimum(_TOWARDS_VIEWER_M / np.maximum(distances_m, 1e-6), 1)
    shares = np.c_[shares, np.ones(len(shares))]  # What was seen far from any room is in that of its viewer.
    rooms, levels = np.full(shares.shape, -1), storeys_of([storey.plan for storey in storeys], centres)
    for level, storey in enumerate(storeys):
        own = levels == level
        rooms[own] = storey.rooms_at(centres[own, None] + shares[own, :, None] * towards[own, None])
    return np.asarray(rooms[np.arange(len(rooms)), (rooms >= 0).argmax(1)])


def mounts(plans: Sequence[FloorPlan], rows: np.ndarray, may_hang: np.ndarray, is_held: np.ndarray) -> list[Mount]:
    """`rows` are of the object table. `may_hang` goes by their names, and `is_held` says that they are on something."""
    centres, halves_m = rows["centre"].astype(float), rows["half_size"]
    thickness_m, width_m = 2 * np.sort(halves_m[:, :2], 1).T
    turns = rows["yaw"] + np.pi / 2 * halves_m[:, :2].argmin(1)
    reaches_m = np.kron(thickness_m[:, None] / 2 + _BEHIND_M, (1, -1))
    beside = centres[:, None] + reaches_m[..., None] * np.c_[np.cos(turns), np.sin(turns), np.zeros(len(rows))][:, None]
    on_floor, at_wall, levels = np.zeros(len(rows), bool), np.zeros(len(rows), bool), storeys_of(plans, centres)
    for level, plan in enumerate(plans):
        own = levels == level
        on_floor[own] = plan.above_floor_m(centres[own]) - halves_m[own, 2] < _ON_FLOOR_M
        at_wall[own] = plan.at(beside[own], "walls").any(1)
    hangs = at_wall & ~is_held & (may_hang | ((thickness_m < _THIN_M) & (width_m > _WIDE_M)))
    return ["floor" if low else "wall" if hung else "" for low, hung in zip(on_floor, hangs, strict=True)]
