"""A graph's objects as arrays of upright boxes, with the gaps between them.

An object is a row. A point of the floor is a complex number, x + iy, in a level frame.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, product

import cv2
import numpy as np
from scipy.spatial import KDTree

from nopa_ros.core.floor_plan import Room, storeys_of
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.vocabulary import Term, default_vocabulary
from nopa_ros.questions.names import known_name

_CORNERS = np.array([0, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])  # With the centre, in half sides.
_RADII_M = (0.25, 0.7, 1.6)  # Boxes are searched in classes by size, so that one rug does not widen every search.
_TRIED = 6  # The nearest box is among this many whose centres are nearest.
_OUTLINE_POINTS = 100  # They stand for a room's outline.
_THINNEST_M = 0.05  # A side counts as this long in a volume, so that rugs and posters have one.
_FLOOR_QUANTILE = 0.25  # Of the feet of the furniture. Some are too high, since their legs were not seen.


def _numbers(values: Iterable[Iterable[float]], width: int) -> np.ndarray:
    return np.fromiter(chain.from_iterable(values), float).reshape(-1, width)


def plane(points: np.ndarray) -> np.ndarray:
    """(N, 2) for (N,) points of the floor."""
    return np.c_[points.real, points.imag]


class Boxes:
    def __init__(self, graph: SceneGraph) -> None:
        self.items = items = graph.everything
        self.row_of = {item.id: row for row, item in enumerate(items)}
        self.is_confirmed = np.arange(len(items)) < len(graph.objects)
        self._scores = np.array([item.score for item in items])
        self.rooms = np.array([-1 if item.room is None else item.room for item in items], int)
        self.mounts = np.array([item.mount for item in items], object)
        codes: dict[str, int] = {}
        self._label_codes = np.array([codes.setdefault(item.label, len(codes)) for item in items], int)
        self.labels, self.floors = list(codes), graph.floors

        self._up = up = np.array(graph.up)
        x_axis = np.cross(np.eye(3)[np.abs(up).argmin()], up)
        x_axis /= np.linalg.norm(x_axis)
        self._to_plane = x_axis + 1j * np.cross(up, x_axis)
        self._centres = _numbers((item.box.center for item in items), 3)
        self.sizes_m = _numbers((item.box.size for item in items), 3)
        x, y, z, w = _numbers((item.box.orientation for item in items), 4).T
        own_x_axes = np.c_[w * w + x * x - y * y - z * z, 2 * (x * y + z * w), 2 * (x * z - y * w)]
        self.headings = np.exp(1j * np.angle(own_x_axes @ self._to_plane))
        self.xy, self.z = self.level(self._centres)
        self.half_x, self.half_y, half_z = self.sizes_m.T / 2
        self.bottoms, self.tops, self.heights_m = self.z - half_z, self.z + half_z, 2 * half_z
        self.radii_m, self.lengths_m = np.hypot(self.half_x, self.half_y), self.sizes_m[:, :2].max(1)
        self.viewpoints = self.level(graph.camera_path)[0]

    def level(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where (..., 3) points of the world are on the floor, and how high."""
        return points @ self._to_plane, points @ self._up

    def in_world(self, xy: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.asarray((xy[..., None] * self._to_plane.conj()).real + z[..., None] * self._up)

    def rows_of(self, objects: Iterable[SceneObject]) -> np.ndarray:
        return np.array([self.row_of[item.id] for item in objects], int)

    def by_score(self, is_meant: np.ndarray) -> np.ndarray:
        """The rows that are marked, the best first."""
        rows = np.flatnonzero(is_meant)
        return rows[np.argsort(-self._scores[rows], kind="stable")]

    def confirmed_if_any(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.is_confirmed[rows]] if self.is_confirmed[rows].any() else rows

    def labelled(self, test: Callable[[str], bool]) -> np.ndarray:
        """(N,) whether each object's label passes."""
        return np.array(list(map(test, self.labels)), bool)[self._label_codes]

    def known_as(self, test: Callable[[Term], bool]) -> np.ndarray:
        return self.labelled(lambda label: test(default_vocabulary().term(known_name(label))))

    @cached_property
    def kinds(self) -> np.ndarray:
        """(N,) numbers that are equal for objects of one kind."""
        kinds = [default_vocabulary().term(known_name(label)).kind for label in self.labels]
        return np.unique(kinds, return_inverse=True)[1][self._label_codes]

    @cached_property
    def volumes_m3(self) -> np.ndarray:
        return np.asarray(np.maximum(self.sizes_m, _THINNEST_M).prod(1))

    @cached_property
    def storeys(self) -> np.ndarray:
        return storeys_of(self.floors, self._centres)

    @cached_property
    def elevations_m(self) -> np.ndarray:
        """Of each foot over the floor. With no floor plan, the furniture shows where that is. Otherwise NaN."""
        if not self.floors:
            feet = self.bottoms[(self.mounts == "floor") | self.known_as(lambda term: term.place == "floor")]
            return np.asarray(self.bottoms - (np.quantile(feet, _FLOOR_QUANTILE) if len(feet) else np.nan))
        centres_m = np.empty(len(self.items))
        for storey, plan in enumerate(self.floors):
            centres_m[self.storeys == storey] = plan.above_floor_m(self._centres[self.storeys == storey])
        return np.asarray(centres_m - self.heights_m / 2)

    def outside_m(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How far points of the floor are from the footprints of the rows; 0 inside them."""
        local = (points - self.xy[rows]) * self.headings[rows].conj()
        beyond_x, beyond_y = np.abs(local.real) - self.half_x[rows], np.abs(local.imag) - self.half_y[rows]
        return np.asarray(np.sqrt(np.maximum(beyond_x, 0) ** 2 + np.maximum(beyond_y, 0) ** 2))

    @cached_property
    def _corners(self) -> np.ndarray:
        local = _CORNERS.real[:, None] * self.half_x + 1j * _CORNERS.imag[:, None] * self.half_y
        return np.asarray(self.xy + local * self.headings)

    def gaps_m(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Between the boxes of pairs of rows."""
        level_m = np.minimum(*(self.outside_m(self._corners[:, one], other).min(0) for one, other in ((a, b), (b, a))))
        upright_m = np.maximum(self.bottoms[a] - self.tops[b], self.bottoms[b] - self.tops[a])
        return np.asarray(np.hypot(level_m, np.maximum(upright_m, 0)))

    def gaps_from_m(self, point: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From a point of the world to each box."""
        xy, z = self.level(point)
        upright_m = np.maximum(np.abs(z - self.z[rows]) - self.heights_m[rows] / 2, 0)
        return np.asarray(np.hypot(self.outside_m(xy, rows), upright_m))

    def is_in_room(self, point: np.ndarray, room: Room) -> bool:
        """Whether a point of the world is over its floor."""
        (xy, z), (corners, floor_z) = self.level(point), self.level(room.polygon)
        return bool(z >= floor_z.min() and cv2.pointPolygonTest(plane(corners - xy).astype("f4"), (0, 0), False) >= 0)

    def gaps_to_rooms_m(self, rows: np.ndarray, rooms: Sequence[Room]) -> np.ndarray:
        """From each centre to the nearest outline, and 0 in the rooms."""
        outlines = []
        for room in rooms:
            corners = self.level(np.r_[room.polygon, room.polygon[:1]])[0]
            along_m = np.r_[0, np.abs(np.diff(corners)).cumsum()]
            outlines.append(np.interp(np.linspace(0, along_m[-1], _OUTLINE_POINTS), along_m, corners))
        gaps_m, _ = KDTree(plane(np.concatenate(outlines)), balanced_tree=False).query(plane(self.xy[rows]))
        return np.where(np.isin(self.rooms[rows], [room.id for room in rooms]), 0, gaps_m)

    def _trees(self, rows: np.ndarray) -> list[tuple[np.ndarray, KDTree]]:
        classes = np.digitize(self.radii_m[rows], _RADII_M)
        parts = (rows[classes == size] for size in np.unique(classes))
        return [(part, KDTree(plane(self.xy[part]), balanced_tree=False, compact_nodes=False)) for part in parts]

    def close_pairs(self, a: np.ndarray, b: np.ndarray, reach_m: float, as_points: bool = False) -> np.ndarray:
        """(2, P) pairs of different rows whose footprints may be within reach. Those of `a` may count as points."""
        pairs, radii_m = [np.zeros((2, 0), int)], self.radii_m * (not as_points)
        for (ours, our_tree), (theirs, their_tree) in product(self._trees(a), self._trees(b)):
            farthest_m = radii_m[ours].max() + self.radii_m[theirs].max() + reach_m
            found = our_tree.sparse_distance_matrix(their_tree, farthest_m, output_type="ndarray")
            one, other = ours[found["i"]], theirs[found["j"]]
            is_close = (found["v"] <= radii_m[one] + self.radii_m[other] + reach_m) & (one != other)
            pairs.append(np.array([one[is_close], other[is_close]]))
        return np.concatenate(pairs, axis=1)

    def neighbours(self, rows: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(R, count or fewer) the distances from each centre to the nearest centres `among`, and their rows."""
        tree = KDTree(self._centres[among], balanced_tree=False, compact_nodes=False)
        distances_m, nearest = tree.query(self._centres[rows], range(1, min(count, len(among)) + 1))
        return distances_m, among[nearest]

    def nearest(self, rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the gap to the nearest other box `among`, and between their centres. Infinite if none."""
        centres_m, others = self.neighbours(rows, among, _TRIED)
        centres_m[others == rows[:, None]] = np.inf
        reaches_m = np.hypot(self.radii_m, self.heights_m / 2)
        may_be = centres_m - reaches_m[others] - reaches_m[rows, None] <= centres_m.min(1, keepdims=True)
        may_be &= np.isfinite(centres_m)
        gaps_m = np.full(centres_m.shape, np.inf)
        gaps_m[may_be] = self.gaps_m(rows[may_be.nonzero()[0]], others[may_be])
        return gaps_m.min(1), centres_m.min(1)
