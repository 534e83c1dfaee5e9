"""The table of objects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nopa_ros.core.errors import MAX_OBJECTS, FrameError
from nopa_ros.map.columns import ROW, ROW_COLUMNS, Pair, list_columns

_FIRST_CAPACITY = 256


class Objects(NamedTuple):
    """Copies of some objects of a table. Changing them changes nothing until they are applied to the map."""

    slots: np.ndarray  #: (M,) their places in the table
    rows: np.ndarray  #: (M,) of ROW
    particles: np.ndarray  #: (M, n) of PARTICLE
    views: np.ndarray  #: (M, MAX_VIEWS) of VIEW
    votes: np.ndarray  #: (M, MAX_LABEL_VOTES) of VOTE, heaviest first


def surface_points(particles: np.ndarray) -> np.ndarray:
    """(B, n, 3) coordinates for (B, n) particles. Trusted ones are repeated in the places of the others."""
    trusted = particles["trusted"] | ~particles["trusted"].any(1, keepdims=True)
    trusted_first = np.argsort(~trusted, axis=1, kind="stable")
    places = np.take_along_axis(trusted_first, np.arange(trusted.shape[1]) % trusted.sum(1, keepdims=True), 1)
    return np.stack([np.take_along_axis(particles[axis], places, 1) for axis in "xyz"], -1)


def holds(rows: np.ndarray, points: np.ndarray, pad_m: float) -> np.ndarray:
    """Whether the boxes of these rows, widened, hold (..., 3) points. The two are broadcast together."""
    x, y, z = np.moveaxis(points - rows["centre"], -1, 0)
    cos, sin = np.cos(rows["yaw"]), np.sin(rows["yaw"])
    in_box = np.stack([cos * x + sin * y, cos * y - sin * x, z], -1)
    return np.asarray((np.abs(in_box) < rows["half_size"] + pad_m).all(-1))


def join(objects: Objects, kept: int, absorbed: int, together: float = 0.0) -> None:
    """Fold the object at index `absorbed` into that at `kept`, each column by its own rule.

    `together` is the share of their sightings that were in the same keyframes.
    """
    ours, theirs = objects.rows[kept], objects.rows[absorbed]
    pair = Pair(float(theirs["weight"] / (ours["weight"] + theirs["weight"])), 1 - together)
    values = zip(ROW_COLUMNS.values(), ours.item(), theirs.item(), strict=True)
    objects.rows[kept] = tuple(column.merge(our, their, pair) for column, our, their in values)
    for name, column in list_columns(objects.particles.shape[1]).items():
        lists = getattr(objects, name)
        _as_bytes(lists[kept])[:] = _as_bytes(column.merge(lists[kept], lists[absorbed], pair))


class ObjectTable:
    """An object keeps its slot for life. Slots are reused, and an empty one is all zeros."""

    def __init__(self, particles: int) -> None:
        self.arrays = {"rows": np.zeros(0, ROW)}
        self.arrays |= {name: np.zeros((0, *c.shape), c.dtype) for name, c in list_columns(particles).items()}
        # These repeat a little of each row in a compact form, for searches over the whole table.
        self.alive = np.zeros(0, bool)
        self.moves = np.zeros(0, bool)
        self.groups = np.zeros(0, np.int64)  #: 1 more than the object's trials; 0 if no frame is fused with it
        self.is_fixed = np.zeros(0, bool)  #: it was deleted or merged by hand
        self._wholes = [_whole_type(array) for array in self.arrays.values()]

    @property
    def rows(self) -> np.ndarray:
        return self.arrays["rows"]

    def take(self, slots: np.ndarray) -> Objects:
        rows, particles, views, votes = self.arrays.values()
        rows = np.frombuffer(np.frombuffer(rows, self._wholes[0]).take(slots), ROW)
        return Objects(slots, rows, particles.take(slots, 0), views.take(slots, 0), votes.take(slots, 0))

    def radii_m(self, slots: np.ndarray) -> np.ndarray:
        """Of the spheres round the objects' boxes."""
        return np.asarray(np.linalg.norm(self.rows["half_size"][slots], axis=-1))

    def under(self, trials: int) -> np.ndarray:
        """For each slot, whether its object is fused with the frames that are under these trials."""
        return self.groups == trials + 1

    def slots_near(self, point: Sequence[float], radius_m: float) -> np.ndarray:
        offsets = self.rows["centre"] - np.array(point, np.float32)
        return np.flatnonzero(self.alive & (np.einsum("ij,ij->i", offsets, offsets) < radius_m**2))

    def free_slots(self, count: int) -> np.ndarray:
        """Slots for new objects. They stay free until objects are put in them."""
        while len(slots := (~self.alive).nonzero()[0][:count]) < count:
            capacity = len(self.alive)
            if capacity >= MAX_OBJECTS:
                raise FrameError("map_full", f"the map has reached the limit of {MAX_OBJECTS} objects")
            self._grow(min(max(_FIRST_CAPACITY, capacity * 3 // 2), MAX_OBJECTS))
        return slots

    def _grow(self, capacity: int) -> None:
        def grown(array: np.ndarray) -> np.ndarray:
            larger = np.zeros((capacity, *array.shape[1:]), array.dtype)
            _as_bytes(larger)[: array.nbytes] = _as_bytes(array)
            return larger

        self.arrays = {name: grown(array) for name, array in self.arrays.items()}
        self.alive, self.moves = grown(self.alive), grown(self.moves)
        self.groups, self.is_fixed = grown(self.groups), grown(self.is_fixed)

    def put(self, objects: Objects) -> None:
        slots, rows = objects.slots, objects.rows
        for array, values, whole in zip(self.arrays.values(), objects[1:], self._wholes, strict=True):
            np.frombuffer(array, whole)[slots] = np.frombuffer(values, whole)
        self.alive[slots], self.moves[slots] = True, rows["moves"]
        self.groups[slots] = np.where(rows["vacated"], 0, rows["trials"] + 1)
        self.is_fixed[slots] = rows["deleted"] | rows["whole"]

    def remove(self, slot: int) -> None:
        for array, whole in zip(self.arrays.values(), self._wholes, strict=True):
            np.frombuffer(array, whole)[slot] = b""  # NumPy pads it with zeros.
        self.alive[slot] = self.moves[slot] = self.is_fixed[slot] = False
        self.groups[slot] = 0


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, which is many times slower."""
    return np.frombuffer(array, np.uint8)


def _whole_type(array: np.ndarray) -> np.dtype[np.void]:
    """Likewise, one plain item for all that a slot holds."""
    return np.dtype((np.void, array.itemsize * math.prod(array.shape[1:])))
