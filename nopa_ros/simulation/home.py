"""A home from a seed: rooms on both sides of a hall, behind open doors, on one or more storeys, at any angle."""

from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from nopa_ros.simulation.room import THINGS, Item, Place, camera_pose
from nopa_ros.simulation.solids import yaw_matrix

STOREY_M = 2.8
_WALL_M, _SLAB_M, _DOOR_HEIGHT_M = 0.12, 0.2, 2.05
_TREAD_M, _STEPS, _FLIGHT_WIDTH_M, _LANDING_M = 0.28, 8, 1.0, 1.1  # Two flights lead from one storey to the next.
_STEP_M, _TURN_RAD = 0.2, 0.2  # Between the frames of a walk.
#: The least and the greatest length of each kind of room along the hall.
_LENGTHS_M = {
    "living room": (4.2, 5.2),
    "kitchen": (3.2, 4.0),
    "bedroom": (3.4, 4.2),
    "bathroom": (2.3, 2.8),
    "office": (3.0, 3.6),
}


class TrueRoom(NamedTuple):
    label: str
    storey: int
    low: np.ndarray  #: its least x and y, before the home is turned
    high: np.ndarray
    door_x: float = 0.0
    entered: bool = True  #: if not, the walk only looks in from the hall


class Home(Place):
    """`rooms` are the truth, each storey's hall first. The walk enters about a share `entered` of the others."""

    def __init__(
        self, seed: int, storeys: int = 1, rooms_a_side: int = 2, entered: float = 0.6, camera_height_m: float = 1.3
    ) -> None:
        super().__init__(seed)
        self.rooms: list[TrueRoom] = []
        self._hall_m, self._depth_m = self._rng.uniform(1.1, 1.7), self._rng.uniform(3.5, 4.4)
        labels = cycle(self._rng.permutation(list(_LENGTHS_M)).tolist())
        rows = [[next(labels) for _ in range(rooms_a_side)] for _ in range(2 * storeys)]
        lengths_m = [np.array([self._rng.uniform(*_LENGTHS_M[label]) for label in row]) for row in rows]
        self._length_m = max(row.sum() for row in lengths_m)
        self._stops: list[tuple[float, float, float, float]] = []  # x, y, the z underfoot, and the heading
        for storey in range(storeys):
            self._hall(storey, storeys)
            for row, side in ((2 * storey, 1), (2 * storey + 1, -1)):
                ends_m = np.r_[0, lengths_m[row].cumsum()] * self._length_m / lengths_m[row].sum()
                for label, start_m, end_m in zip(rows[row], ends_m, ends_m[1:], strict=False):
                    self._room(label, storey, side, start_m, end_m, self._rng.random() < entered)
            self._tour(storey, storeys)
        self._turn = yaw_matrix(yaw := self._rng.uniform(0, 2 * np.pi))
        for key, item in self.items.items():
            self.items[key] = replace(item, position=self._turn @ item.position, yaw=item.yaw + yaw)
        self._walk = np.array(self._stops) + np.array([0, 0, camera_height_m, yaw])
        self._walk[:, :3], self._walk[:, 3] = self._walk[:, :3] @ self._turn.T, np.unwrap(self._walk[:, 3])
        legs = np.diff(self._walk, axis=0)
        self._frames_at = np.r_[
            0, (np.linalg.norm(legs[:, :3], axis=1) / _STEP_M + abs(legs[:, 3]) / _TURN_RAD).cumsum()
        ]
        self.frames = int(self._frames_at[-1])  #: of a walk at a steady pace

    def pose(self, progress: float) -> np.ndarray:
        frame = progress * self._frames_at[-1]
        *position, heading = (np.interp(frame, self._frames_at, values) for values in self._walk.T)
        return camera_pose(position, heading, dip=0.3 + 0.12 * np.cos(frame / 3))

    def room_at(self, point: np.ndarray) -> int:
        """The index of the true room that a point is in, or is nearest to."""
        x, y, z = self._turn.T @ point
        outside_m = [
            np.linalg.norm(np.clip((x, y), room.low, room.high) - (x, y)) + 100 * abs(z // STOREY_M - room.storey)
            for room in self.rooms
        ]
        return int(np.argmin(outside_m))

    def grid_in(self, room: TrueRoom, pitch_m: float) -> np.ndarray:
        """(N, 3) the middles of the fewest equal tiles of a room's floor that have no longer side than this."""
        counts = np.ceil((room.high - room.low) / pitch_m).astype(int)
        middles = room.low + (np.argwhere(np.ones(counts)) + 0.5) / counts * (room.high - room.low)
        return np.asarray(np.c_[middles, np.full(len(middles), room.storey * STOREY_M)] @ self._turn.T)

    def things(self) -> dict[int, Item]:
        return {key: item for key, item in self.items.items() if item.label in THINGS}

    def _block(self, xs: tuple[float, float], ys: tuple[float, float], zs: tuple[float, float]) -> None:
        (width, depth, height), centre = np.ptp([xs, ys, zs], axis=1), np.array([np.mean(xs), np.mean(ys), min(zs)])
        self._add(Item("wall", [("box", 0, 0, 0, width, depth, height)], centre))

    def _hall(self, storey: int, storeys: int) -> None:
        """With the outer walls, the floor, the ceiling, and the stairs at the hall's far end."""
        length_m, half_m, z = self._length_m, self._hall_m / 2, storey * STOREY_M
        outer_m, zs = half_m + _WALL_M + self._depth_m, (z, z + STOREY_M)
        self.rooms.append(TrueRoom("hall", storey, np.array([0, -half_m]), np.array([length_m, half_m])))
        for top_z in zs if storey == 0 else zs[1:]:
            self._block((0, length_m), (-outer_m, outer_m), (top_z - _SLAB_M, top_z))
        self._block((-_WALL_M, 0), (-outer_m, outer_m), zs)
        for side in (1, -1):
            self._block((0, length_m), (side * outer_m, side * (outer_m + _WALL_M)), zs)
            self._block((length_m, length_m + _WALL_M), (side * half_m * (storeys > 1), side * outer_m), zs)
        self._put("picture", self._anchor(0, 0, z, np.pi / 2), (0, -0.02, 1.2))
        if storeys > 1:
            self._stairs(z, leads_up=storey < storeys - 1)

    def _stairs(self, z: float, leads_up: bool) -> None:
        foot_m = self._length_m + _LANDING_M
        head_m, rise_m, width_m = foot_m + _STEPS * _TREAD_M, STOREY_M / 2 / _STEPS, _FLIGHT_WIDTH_M
        end_m, zs = head_m + _LANDING_M, (z, z + STOREY_M)
        self._block((self._length_m, foot_m), (-width_m, width_m), (z - _SLAB_M, z))
        self._block((end_m, end_m + _WALL_M), (-width_m, width_m), zs)
        for side in (1, -1):
            self._block((self._length_m, end_m), (side * width_m, side * (width_m + _WALL_M)), zs)
        if leads_up:
            self._block((head_m, end_m), (-width_m, width_m), (z, z + STOREY_M / 2))
            for step in range(1, _STEPS + 1):
                self._block((foot_m + (step - 1) * _TREAD_M, head_m), (0, width_m), (z, z + step * rise_m))
                top_z = z + STOREY_M / 2 + step * rise_m
                self._block((foot_m, head_m - (step - 1) * _TREAD_M), (-width_m, 0), (top_z - _SLAB_M, top_z))

    def _anchor(self, x: float, y: float, z: float, yaw: float) -> int:
        """A place on a wall to furnish from. The room lies towards its -y."""
        return self._add(Item("wall", [], np.array([x, y, z]), yaw))

    def _room(self, label: str, storey: int, side: int, start_m: float, end_m: float, entered: bool) -> None:
        z, near_m = storey * STOREY_M, self._hall_m / 2 + _WALL_M
        ys, zs, far_m = (side * self._hall_m / 2, side * near_m), (z, z + STOREY_M), near_m + self._depth_m
        door_m = self._rng.uniform(0.78, 1.0)
        door_x = (start_m + end_m) / 2 + self._rng.uniform(-0.1, 0.1) * (end_m - start_m)
        left_m, right_m = door_x - door_m / 2, door_x + door_m / 2
        self._block((start_m, left_m), ys, zs)
        self._block((right_m, end_m), ys, zs)
        self._block((left_m, right_m), ys, (z + _DOOR_HEIGHT_M, zs[1]))
        self._block((left_m - 0.04, left_m), (ys[1], side * (near_m + door_m)), (z, z + _DOOR_HEIGHT_M))  # The door.
        if start_m:
            self._block((start_m - _WALL_M, start_m), (ys[0], side * far_m), zs)
        end_m -= _WALL_M * (end_m < self._length_m - _WALL_M)
        low, high = np.sort([(start_m, side * near_m), (end_m, side * far_m)], axis=0)
        self.rooms.append(TrueRoom(label, storey, low, high, door_x, entered))
        back = self._anchor((start_m + end_m) / 2, side * far_m, z, 0 if side > 0 else np.pi)
        left = self._anchor(start_m, side * (near_m + far_m) / 2, z, np.pi / 2)
        right = self._anchor(end_m, side * (near_m + far_m) / 2, z, -np.pi / 2)
        self._furnish(label, back, left, right)

    def _furnish(self, label: str, back: int, left: int, right: int) -> None:
        """Things stand and hang on the walls between rooms too, where the next room is only a hand away."""
        self._put("picture", left, (0, -0.02, 1.3))
        if label == "living room":
            self._sofa(back, 0)
            self._put("tv", self._put("cabinet", right, (0, -0.24, 0)), (0, 0.03, 0.6), "on")
        elif label == "kitchen":
            counter = self._put("counter", back, (0, -0.32, 0))
            self._put("microwave", counter, (-0.4, 0.05, 0.9), "on")
            self._put("bottle", counter, (0.4, 0, 0.9), "on")
            self._put("oven", counter, (-1.08, 0, 0), "near")
            self._put("refrigerator", right, (0, -0.33, 0))
        elif label == "bedroom":
            bed = self._put("bed", back, (-0.3, -1.02, 0))
            self._put("pillow", bed, (0.2, 0.75, 0.5), "on")
            self._put("lamp", self._put("nightstand", bed, (-0.95, 0.78, 0), "near"), (0, 0, 0.5), "on")
            self._put("wardrobe", right, (0, -0.31, 0))
        elif label == "bathroom":
            self._put("bathtub", back, (0, -0.38, 0))
            self._put("toilet", right, (0.45, -0.35, 0))
            self._put("sink", right, (-0.45, -0.23, 0))
        else:
            self._study(back, -0.2)
            self._put("book", self._put("shelf", right, (0, -0.18, 0)), (0.1, -0.03, 1.11), "in")

    def _tour(self, storey: int, storeys: int) -> None:
        """Along the hall, into or up to each door in turn, and on to the stairs."""
        z, half_m, stops = storey * STOREY_M, self._hall_m / 2, self._stops
        ahead = np.pi if storey else 0.0  # Upstairs, the walk begins at the far end.
        rooms = [room for room in self.rooms if room.storey == storey and room.label != "hall"]
        if not storey:
            stops += [(1.6, 0, z, heading) for heading in (np.pi, np.pi / 2, 0)]
        for room in sorted(rooms, key=lambda room: room.door_x, reverse=storey > 0):
            x, side = room.door_x, np.sign(room.low[1])
            inward = side * np.pi / 2
            stops += [(x, 0, z, ahead), (x, 0, z, inward)]
            if room.entered:
                stops += [(x, side * (half_m + 1.3), z, inward + turn * np.pi / 2) for turn in range(7)]
                stops += [(x, 0, z, -inward)]
            else:
                stops += [(x, side * (half_m - 0.1), z, inward + turn) for turn in (0, -0.7, 0.7, 0)]
            stops += [(x, 0, z, ahead)]
        if storey < storeys - 1:
            foot_m, aside_m = self._length_m + _LANDING_M / 2, _FLIGHT_WIDTH_M / 2
            head_m, landing_z = foot_m + _STEPS * _TREAD_M + _LANDING_M, z + STOREY_M / 2
            stops += [(stops[-1][0], 0, z, 0), (foot_m, 0, z, 0), (foot_m, aside_m, z, 0)]
            stops += [(head_m, aside_m, landing_z, 0), (head_m, 0, landing_z, -np.pi / 2)]
            stops += [(head_m, -aside_m, landing_z, np.pi), (foot_m, -aside_m, z + STOREY_M, np.pi)]
            stops += [(foot_m, 0, z + STOREY_M, np.pi)]
