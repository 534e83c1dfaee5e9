"""Where each object of a graph rests or hangs, from the graph's edges where it has them, and else from the boxes."""

from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from nopa_ros.core.floor_plan import UNKNOWN
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.questions.grammar.tokens import relation_named
from nopa_ros.questions.names import serves
from nopa_ros.questions.space.boxes import Boxes

CONTACT_M = 0.08  #: Surfaces this close touch, given the errors of depth and pose.
_EDGE_M = 0.05  # A footprint is this much larger than its box, for the same reason.
_ON_FLOOR_M, _LEGS_M = 0.12, 0.7  # A foot may be this far over the floor, and that of furniture if legs were not seen.
_LEAST_SUPPORT = 0.8  # The radius of a support, as a share of that of its load.
_THIN_M, _WIDE_M = 0.15, 0.3  # What is thinner and wider cannot stand by itself.
_HUNG_M, _CEILING_M = 1.3, 2.15  # Over the floor: the foot of a large thing that must hang, and the top of a lamp.
_TO_WALL_M = np.array([0.05, 0.15, 0.25, 0.35, 0.45])  # Where a wall is looked for, beyond a box's sides.
_TALL_M = 1.2  # A floor plan takes what is taller than this for a wall, since it cannot be seen over.
#: What serves one of these has surfaces below its top, such as a seat or a shelf.
_HOLDING = ("sit", "a surface", "store things", "carry things", "eat from", "keep food cold", "rinse", "throw away")
#: For the kinds of furniture whose tops are often not detected, how high those are.
_SURFACES_M = {"counter": (0.8, 1.08), "table": (0.3, 0.85), "shelf": (0.2, 2.2)}


class Layout(Boxes):
    def __init__(self, graph: SceneGraph) -> None:
        super().__init__(graph)
        self._relations = graph.relations

    @cached_property
    def edges(self) -> dict[str, np.ndarray]:
        """For each predicate, the (2, P) rows of the graph's edges."""
        ends = defaultdict[str, list[int]](list)
        for subject, target, predicate, _, _ in self._relations:
            ends[predicate] += (self.row_of[subject], self.row_of[target])
        return {predicate: np.reshape(rows, (-1, 2)).T for predicate, rows in ends.items()}

    def edges_of(self, relation: str) -> np.ndarray:
        """Those whose predicates mean the relation or hold it as a word. All of them, if it is empty."""
        named = [
            pairs
            for predicate, pairs in self.edges.items()
            if (meant := relation_named(predicate)) == relation or not relation or _holds_word(meant, relation)
        ]
        return np.concatenate([np.zeros((2, 0), int), *named], axis=1)

    @cached_property
    def _stands(self) -> np.ndarray:
        """Such things stand on the floor."""
        return self.known_as(lambda term: term.place == "floor")

    @cached_property
    def _is_low(self) -> np.ndarray:
        return np.asarray((self.mounts == "floor") | (self.elevations_m < _ON_FLOOR_M))

    @cached_property
    def is_flat(self) -> np.ndarray:
        is_slab = (self.sizes_m[:, :2].min(1) < _THIN_M) & (np.minimum(self.lengths_m, self.heights_m) > _WIDE_M)
        return np.asarray(is_slab | (self.known_as(lambda term: term.flat) & (self.heights_m > 2 * CONTACT_M)))

    @cached_property
    def is_rug(self) -> np.ndarray:
        return np.asarray(self._is_low & (self.heights_m < _ON_FLOOR_M) & (self.sizes_m[:, :2].min(1) > _WIDE_M))

    @cached_property
    def is_holder(self) -> np.ndarray:
        return self.labelled(lambda label: serves(label, *_HOLDING))

    @cached_property
    def supports(self) -> np.ndarray:
        """(N,) the row of what each object is on or in, or -1."""
        hangs = (self.mounts == "wall") | self.known_as(lambda term: term.place in ("wall", "ceiling"))
        supports = np.full(len(self.items), -1)
        for relation in ("on", "in"):
            loads, carriers = self.edges_of(relation)
            supports[loads] = carriers
        loose = np.flatnonzero((supports < 0) & ~self._is_low & ~hangs)
        a, b = self.close_pairs(loose, np.arange(len(self.items)), _EDGE_M, as_points=True)
        rises_m, is_solid = self.bottoms[a] - self.tops[b], ~self.is_flat[b]
        is_at_top = (np.abs(rises_m) < CONTACT_M) & is_solid
        is_sunk = (rises_m < 0) & self.is_holder[b] & is_solid
        is_draped = (rises_m < 0) & (np.abs(self.tops[a] - self.tops[b]) < CONTACT_M) & (self.kinds[a] != self.kinds[b])
        holds = is_at_top | ((is_sunk | is_draped) & ~self._stands[a] & (self.radii_m[b] > self.radii_m[a]))
        holds &= (self.bottoms[a] > self.bottoms[b]) & (self.radii_m[b] > _LEAST_SUPPORT * self.radii_m[a])
        holds &= self.outside_m(self.xy[a], b) < _EDGE_M
        # The best is confirmed. Then its top is nearest to the foot, or else it is the smallest that surrounds it.
        closeness = np.where(is_at_top, np.abs(rises_m), self.volumes_m3[b])
        ranks = np.lexsort((closeness, ~is_sunk & ~is_at_top, ~is_at_top, ~self.is_confirmed[b]))
        ranks = ranks[holds[ranks]]
        loads, best = np.unique(a[ranks], return_index=True)
        supports[loads] = b[ranks[best]]
        return supports

    @cached_property
    def is_enclosed(self) -> np.ndarray:
        """It is in its support, and not on it."""
        is_container = self.is_holder & self.labelled(lambda label: not serves(label, "sit", "a surface"))
        is_enclosed = is_container[self.supports]
        is_enclosed &= self.bottoms < (self.tops - np.minimum(CONTACT_M, self.heights_m / 3))[self.supports]
        is_enclosed[self.edges_of("on")[0]], is_enclosed[self.edges_of("in")[0]] = False, True
        return is_enclosed

    @cached_property
    def on_floor(self) -> np.ndarray:
        is_on_nothing = (self.supports < 0) | self.is_rug[self.supports]
        lacks_legs = self._stands & ~(self.elevations_m > _LEGS_M)
        is_hung = (self.mounts != "floor") & self.known_as(lambda term: term.place == "wall")
        return np.asarray(is_on_nothing & (self._is_low | lacks_legs) & ~is_hung & (self.mounts != "wall"))

    @cached_property
    def _is_aloft(self) -> np.ndarray:
        return np.asarray((self.supports < 0) & ~self.on_floor)

    @cached_property
    def on_ceiling(self) -> np.ndarray:
        is_high = self.known_as(lambda term: term.kind in ("lamp", "fan") and term.place != "wall")
        is_high &= (self.elevations_m + self.heights_m > _CEILING_M) & (self.mounts != "wall")
        return np.asarray(self._is_aloft & (is_high | self.known_as(lambda term: term.place == "ceiling")))

    @cached_property
    def on_wall(self) -> np.ndarray:
        # Any two of these show it. A small picture at a table's height may stand there.
        signs = (self.is_flat, self.elevations_m > _HUNG_M, self.sizes_m.max(1) > _WIDE_M)
        must_hang = np.sum(signs, axis=0) >= 2
        must_hang |= self.known_as(lambda term: term.place == "wall")
        return np.asarray((self.mounts == "wall") | (self._is_aloft & must_hang & ~self.on_ceiling))

    @cached_property
    def on_unseen(self) -> np.ndarray:
        """It neither hangs nor stands on the floor, so it rests on something that the graph lacks."""
        return np.asarray(self._is_aloft & ~self.on_wall & ~self.on_ceiling & ~np.isnan(self.elevations_m))

    def on_unseen_top(self, name: str) -> np.ndarray:
        """(N,) whether each object rests at the height of such furniture, and on no seat or surface that is known."""
        term = default_vocabulary().term(name)
        low_m, high_m = _SURFACES_M.get(term.kind, (np.inf, 0))
        low_m, high_m = max(low_m, term.height_m[0]), min(high_m, term.height_m[1] + CONTACT_M)
        bases = self.supports
        is_placed = self.labelled(lambda label: serves(label, "sit", "a surface")) & self.is_confirmed
        for _ in range(2):  # A cup may be on a plate, and a plate on a dishwasher that is under the counter.
            bases = np.where((bases >= 0) & (self.supports[bases] >= 0), self.supports[bases], bases)
        is_free = np.where(bases < 0, self.on_unseen, ~is_placed[bases] & ~self.on_wall[bases])
        return np.asarray(is_free & (low_m <= self.elevations_m) & (self.elevations_m <= high_m))

    def walls_beside(self, rows: np.ndarray) -> np.ndarray:
        """(R, 4) whether the floor plan has a wall beyond each side of a box, going round it."""
        turns = 1j ** np.arange(4)
        halves_m = np.c_[self.half_x, self.half_y, self.half_x, self.half_y][rows]
        # A tall thing's own sides are walls to the plan, so a wall behind it shows by the floor there being unknown.
        is_tall = self.heights_m[rows, None] > _TALL_M
        steps_m = np.maximum(_TO_WALL_M, is_tall * _TO_WALL_M[1])
        directions = turns[:, None] * self.headings[rows, None, None]
        xy = self.xy[rows, None, None] + (halves_m[..., None] + steps_m[:, None]) * directions
        points, walls = self.in_world(xy, self.z[rows, None, None]), np.zeros((len(rows), 4), bool)
        for storey, plan in enumerate(self.floors):
            own = self.storeys[rows] == storey
            walls[own] = plan.at(points[own], "walls").any(2)
            walls[own] |= is_tall[own] & (plan.at(points[own]) == UNKNOWN).all(2)
        return walls


def _holds_word(predicate: str, word: str) -> bool:
    """ "Parked on" is a way of being on, but "in front of" is no way of being in."""
    return predicate.endswith(f" {word}") or (predicate.startswith(f"{word} ") and word not in ("in", "on"))


_layouts: WeakKeyDictionary[SceneGraph, Layout] = WeakKeyDictionary()


def layout_of(graph: SceneGraph) -> Layout:
    """It is kept for as long as the graph is."""
    if graph not in _layouts:
        _layouts[graph] = Layout(graph)
    return _layouts[graph]
