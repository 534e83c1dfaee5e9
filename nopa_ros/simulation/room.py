"""A living room, furnished from a seed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nopa_ros.core.pose import rigid
from nopa_ros.simulation.solids import Shape, Solid, yaw_matrix

#: shape, then x and y of its centre, z of its underside, width, depth and height. An item's back is towards +y.
Part = tuple[Shape, float, float, float, float, float, float]


def _legs(width: float, depth: float, height: float) -> list[Part]:
    return [("cylinder", x * width / 2, y * depth / 2, 0, 0.045, 0.045, height) for x in (-1, 1) for y in (-1, 1)]


FURNITURE: dict[str, list[Part]] = {
    "couch": [
        ("box", 0, 0, 0.05, 2.0, 0.85, 0.38),
        ("box", 0, 0.34, 0.43, 2.0, 0.17, 0.42),
        *(("box", x, -0.08, 0.43, 0.16, 0.68, 0.18) for x in (-0.92, 0.92)),
    ],
    "table": [("cylinder", 0, 0, 0.71, 1.15, 1.15, 0.04), ("cylinder", 0, 0, 0, 0.12, 0.12, 0.71)],
    "desk": [("box", 0, 0, 0.69, 1.5, 0.65, 0.04), *_legs(1.4, 0.55, 0.69)],
    "chair": [("box", 0, 0, 0.42, 0.42, 0.42, 0.05), ("box", 0, 0.19, 0.6, 0.42, 0.04, 0.28), *_legs(0.37, 0.37, 0.42)],
    "cabinet": [("box", 0, 0, 0, 1.6, 0.42, 0.6)],
    "shelf": [
        *(("box", 0, 0, z, 0.9, 0.32, 0.03) for z in (0.02, 0.55, 1.08, 1.6)),
        *(("box", x, 0, 0, 0.03, 0.32, 1.63) for x in (-0.45, 0.45)),
        ("box", 0, 0.15, 0, 0.9, 0.02, 1.63),
    ],
    "plant": [("cylinder", 0, 0, 0, 0.32, 0.32, 0.4), ("ball", 0, 0, 0.38, 0.6, 0.6, 0.85)],
    "tv": [("box", 0, 0, 0, 0.3, 0.18, 0.06), ("box", 0, 0, 0.06, 0.95, 0.05, 0.56)],
    "laptop": [("box", 0, 0, 0, 0.33, 0.23, 0.02), ("box", 0, 0.11, 0.02, 0.33, 0.015, 0.22)],
    "lamp": [("cylinder", 0, 0, 0, 0.06, 0.06, 0.25), ("cylinder", 0, 0, 0.25, 0.24, 0.24, 0.18)],
    "picture": [("box", 0, 0, 0, 0.9, 0.04, 0.55)],
    "backpack": [("ball", 0, 0, 0, 0.36, 0.26, 0.42)],
    "pillow": [("ball", 0, 0, 0, 0.45, 0.2, 0.36)],
    "bin": [("cylinder", 0, 0, 0, 0.3, 0.3, 0.42)],
    "book": [("box", 0, 0, 0, 0.14, 0.19, 0.25)],
    "cup": [("cylinder", 0, 0, 0, 0.09, 0.09, 0.11)],
    "bowl": [("cylinder", 0, 0, 0, 0.22, 0.22, 0.09)],
    "bottle": [("cylinder", 0, 0, 0, 0.08, 0.08, 0.2), ("cylinder", 0, 0, 0.2, 0.035, 0.035, 0.08)],
    "person": [("cylinder", 0, 0, 0, 0.45, 0.28, 1.5), ("ball", 0, 0, 1.5, 0.2, 0.22, 0.26)],
}
#: The same, with what only a home of several rooms has.
THINGS: dict[str, list[Part]] = FURNITURE | {
    "bed": [("box", 0, 0, 0.05, 1.4, 2.0, 0.45), ("box", 0, 0.97, 0.5, 1.4, 0.06, 0.45)],
    "nightstand": [("box", 0, 0, 0, 0.42, 0.38, 0.5)],
    "wardrobe": [("box", 0, 0, 0, 1.1, 0.58, 2.1)],
    "counter": [("box", 0, 0, 0, 1.5, 0.6, 0.9)],
    "refrigerator": [("box", 0, 0, 0, 0.62, 0.62, 1.8)],
    "oven": [("box", 0, 0, 0, 0.58, 0.6, 0.88)],
    "microwave": [("box", 0, 0, 0, 0.48, 0.34, 0.28)],
    "toilet": [("cylinder", 0, -0.08, 0, 0.38, 0.5, 0.42), ("box", 0, 0.24, 0.3, 0.42, 0.18, 0.5)],
    "bathtub": [("box", 0, 0, 0, 1.6, 0.72, 0.55)],
    "sink": [("cylinder", 0, 0, 0, 0.18, 0.18, 0.7), ("box", 0, 0, 0.7, 0.55, 0.42, 0.15)],
}
PREDICATES = ("above", "in", "near", "on")


@dataclass(frozen=True)
class Item:
    label: str  #: a key of THINGS; anything else is background
    parts: list[Part]
    position: np.ndarray
    yaw: float = 0.0

    @cached_property
    def solids(self) -> list[Solid]:
        turn = yaw_matrix(self.yaw)
        return [
            Solid(shape, self.position + turn @ (x, y, z + size[2] / 2), turn * size / 2)
            for shape, x, y, z, *size in self.parts
        ]


def camera_pose(position: Sequence[float] | np.ndarray, heading: float, dip: float) -> np.ndarray:
    """The angles are radians: anticlockwise from x, and down from level."""
    dipped = np.array([[0, -np.sin(dip), np.cos(dip)], [-1, 0, 0], [0, -np.cos(dip), -np.sin(dip)]])
    return rigid(yaw_matrix(heading) @ dipped, position)


class Place(ABC):
    """`items` go by id, and may be changed between frames. The lowest floor is at z = 0."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self.items: dict[int, Item] = {}
        self.relations: list[tuple[int, int, str]] = []
        self._next_id = 1

    @abstractmethod
    def pose(self, progress: float) -> np.ndarray:
        """place_T_camera along a walk from 0 to 1."""

    def _add(self, item: Item) -> int:
        self.items[self._next_id], self._next_id = item, self._next_id + 1
        return self._next_id - 1

    def place(self, label: str, position: tuple[float, ...] | np.ndarray, yaw: float = 0.0) -> int:
        return self._add(Item(str(label), THINGS[label], np.array(position, float), yaw))

    def move(self, item: int, position: tuple[float, ...] | np.ndarray) -> None:
        self.items[item] = replace(self.items[item], position=np.array(position, float))

    def find(self, label: str) -> int:
        return next(key for key, item in self.items.items() if item.label == label)

    def _put(self, label: str, on: int, at: tuple[float, ...] | np.ndarray, predicate: str = "", yaw: float = 0) -> int:
        base = self.items[on]
        item = self.place(label, base.position + yaw_matrix(base.yaw) @ at, base.yaw + yaw)
        self.relations += [(item, on, predicate)] if predicate else []
        return item

    def _sofa(self, wall: int, x: float) -> None:
        couch, side = self._put("couch", wall, (x, -0.45, 0)), self._rng.choice([-1, 1])
        self._put("backpack", couch, (0.5 * side, -0.1, 0.43), "on")
        self._put("pillow", couch, (-0.55 * side, 0.13, 0.43), "on")
        self._put("picture", couch, (0, 0.42, 1.2), "above")
        self._put("plant", couch, (1.45 * side, 0.05, 0), "near")

    def _television(self, wall: int, x: float) -> None:
        cabinet = self._put("cabinet", wall, (x, -0.24, 0))
        self._put("tv", cabinet, (-0.2, 0.03, 0.6), "on")
        self._put(self._rng.choice(["lamp", "bottle"]), cabinet, (0.58, 0, 0.6), "on")
        self._put("plant", wall, (x - 1.6, -0.4, 0))

    def _study(self, wall: int, x: float) -> None:
        desk = self._put("desk", wall, (x, -0.35, 0))
        for label, along in zip(self._rng.permutation(["laptop", "lamp", "cup"]), (-0.5, 0, 0.5), strict=True):
            self._put(label, desk, (along, 0.05, 0.73), "on")
        self._put("chair", desk, (0.1, -0.5, 0), "near", np.pi + self._rng.uniform(-0.4, 0.4))
        self._put("bin", desk, (1.05, 0, 0), "near")

    def _library(self, wall: int, x: float) -> None:
        for along in (-0.7, 0.7):
            shelf = self._put("shelf", wall, (x + along, -0.18, 0))
            for z in (0.58, 1.11):
                self._put("book", shelf, (self._rng.uniform(-0.28, 0.28), -0.03, z), "in")


class Room(Place):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        rng = self._rng
        self.half_size = rng.uniform(2.9, 3.4, 2)
        width, depth = 2 * self.half_size
        self._add(Item("floor", [("box", 0, 0, -0.1, width, depth, 0.1)], np.zeros(3)))
        for side, furnish in enumerate(rng.permutation(4)):
            reach, length = np.roll(self.half_size, 1 - side % 2)
            yaw = side * np.pi / 2
            wall = Item("wall", [("box", 0, 0.05, 0, 2 * length, 0.1, 2.6)], yaw_matrix(yaw) @ (0, reach, 0), yaw)
            (self._sofa, self._television, self._study, self._library)[furnish](self._add(wall), rng.uniform(-0.6, 0.6))
        table = self.place("table", (*rng.uniform(-0.2, 0.2, 2), 0))
        for angle in rng.uniform(0, 7) + np.linspace(0, 2 * np.pi, rng.integers(3, 5), endpoint=False):
            self._put("chair", table, (-0.78 * np.sin(angle), 0.78 * np.cos(angle), 0), "near", angle)
            self._put(
                rng.choice(["cup", "cup", "bowl", "bottle"]), table, yaw_matrix(angle + 0.6) @ (0, 0.33, 0.75), "on"
            )

    def pose(self, progress: float) -> np.ndarray:
        """A lap that faces the walls, then one that faces the table."""
        angle = 4 * np.pi * progress
        position = [*((self.half_size - 1.45) * (np.cos(angle), np.sin(angle))), 1.35]
        inward = np.clip((progress - 0.5) * 12, 0, 1)
        heading = angle + 0.9 + 2.2 * inward + 0.45 * np.sin(4 * angle)
        dip = 0.3 + 0.15 * inward + 0.12 * np.cos(5 * angle)
        return camera_pose(position, heading, dip)
