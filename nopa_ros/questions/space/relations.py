"""Spatial relations, worked out from the boxes when they are asked for. A graph's own edges count too.

Each takes the rows of subjects and of anchors, and gives the (2, P) pairs between which it holds.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.questions.space.boxes import plane
from nopa_ros.questions.space.layout import CONTACT_M, Layout

#: The widest gap between two small things, and between large ones. It grows with the length of the larger.
REACHES_M = {"touching": (0.05, CONTACT_M), "next to": (0.25, 0.5), "around": (0.3, 0.6), "near": (0.4, 0.8)}
_FULL_REACH_M = 1.0  # The length from which a thing is large.
_SYMMETRIC = {*REACHES_M, "connected to", "opposite"}
_MAX_STACK = 4  # A spoon in a cup on a tray on a table is on the table.
_WALL_M = 0.1  # Things in different rooms that are farther apart than this are not neighbours.
_OVERHANG_M = 0.35  # A picture is above a couch, though the wall is this far behind that.
_STOREY_M = 2.2  # What is higher over a thing is on another storey.
_ACROSS_M = 0.8  # There is room to walk between things that are opposite.
_AHEAD_M = {"in front of": 2.0, "behind": 1.5, "left of": 1.5, "right of": 1.5, "opposite": 5.0}
#: The turn from a thing's front. Left and right are those of someone who faces it.
_TURNS = {"in front of": 1, "opposite": 1, "behind": -1, "left of": -1j, "right of": 1j}
_VIEWPOINTS = 30  # So many of the nearest show from which side a thing is seen.
_BETWEEN_M, _BETWEEN_SHARE = 0.3, 0.15  # How far beside the line a thing may be: at least, and for each metre of it.
_BETWEEN_SPAN_M = 5.0  # Ends that are farther apart are not meant, if there are much nearer ones.

_Relation = Callable[[Layout, np.ndarray, np.ndarray], np.ndarray]


def marked(layout: Layout, rows: np.ndarray) -> np.ndarray:
    is_marked = np.zeros(len(layout.items), bool)
    is_marked[rows] = True
    return is_marked


def _among(layout: Layout, pairs: np.ndarray, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    return pairs[:, marked(layout, subjects)[pairs[0]] & marked(layout, anchors)[pairs[1]]]


def _stacked(layout: Layout, subjects: np.ndarray, anchors: np.ndarray, depth: int = _MAX_STACK) -> np.ndarray:
    pairs, carriers = [], subjects
    for _ in range(depth):
        carriers = layout.supports[carriers]
        subjects, carriers = subjects[carriers >= 0], carriers[carriers >= 0]
        pairs.append(np.array([subjects, carriers])[:, marked(layout, anchors)[carriers]])
    return np.concatenate(pairs, axis=1)


def _on(layout: Layout, subjects: np.ndarray, anchors: np.ndarray, depth: int = _MAX_STACK) -> np.ndarray:
    standing = subjects[layout.on_floor[subjects] & ~layout.is_rug[subjects]]
    a, b = pairs = layout.close_pairs(standing, anchors[layout.is_rug[anchors]], 0, as_points=True)
    is_on_rug = (layout.outside_m(layout.xy[a], b) == 0) & (layout.storeys[a] == layout.storeys[b])
    return np.c_[_stacked(layout, subjects, anchors, depth), pairs[:, is_on_rug]]


def _in(layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    a, b = held = _stacked(layout, subjects, anchors)
    is_sunk = layout.bottoms[a] < layout.tops[b] - np.minimum(CONTACT_M, layout.heights_m[b] / 3)
    a, b = close = layout.close_pairs(subjects[~layout.on_floor[subjects]], anchors, 0, as_points=True)
    is_inside = (layout.outside_m(layout.xy[a], b) == 0) & (layout.radii_m[a] < layout.radii_m[b])
    is_inside &= (layout.bottoms[b] < layout.z[a]) & (layout.tops[a] < layout.tops[b])
    return np.c_[held[:, is_sunk], close[:, is_inside]]


def _holding(layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    return np.c_[_on(layout, subjects, anchors), _in(layout, subjects, anchors)]


def _is_carried(layout: Layout, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether either rests on the other, or on something that does."""
    supports = layout.supports
    bases = np.where(supports >= 0, supports[supports], -1)
    return np.asarray((supports[a] == b) | (supports[b] == a) | (bases[a] == b) | (bases[b] == a))


def _shares_a_room(layout: Layout, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A door is in both of its rooms."""
    is_anywhere = (layout.rooms < 0) | layout.known_as(lambda term: term.kind == "door")
    return np.asarray((layout.rooms[a] == layout.rooms[b]) | is_anywhere[a] | is_anywhere[b])


def _within(relation: str, layout: Layout, subjects: np.ndarray, anchors: np.ndarray, stretch: float = 1) -> np.ndarray:
    least_m, most_m = np.multiply(REACHES_M[relation], stretch)
    a, b = pairs = layout.close_pairs(subjects, anchors, most_m)
    gaps_m, lengths_m = layout.gaps_m(a, b), layout.sizes_m.max(1)
    holds = gaps_m <= np.maximum(
        least_m, most_m * np.minimum(np.maximum(lengths_m[a], lengths_m[b]) / _FULL_REACH_M, 1)
    )
    holds &= _shares_a_room(layout, a, b) | (gaps_m < _WALL_M)
    if relation != "touching" and (relation != "near" or stretch == 1):
        holds &= ~_is_carried(layout, a, b)
    if relation in ("next to", "around"):  # What hangs over a table is not next to it.
        holds &= (layout.outside_m(layout.xy[a], b) > 0) | (np.abs(layout.z[a] - layout.z[b]) < layout.heights_m[b])
    return pairs[:, holds]


def _around(layout: Layout, subjects: np.ndarray, anchors: np.ndarray, stretch: float = 1) -> np.ndarray:
    """A chair between two tables is at the nearer one."""
    a, b = pairs = _within("around", layout, subjects, anchors, stretch)
    if not len(a):
        return pairs
    rivals = np.flatnonzero(np.isin(layout.kinds, layout.kinds[b]) & layout.is_confirmed)
    near, rival = layout.close_pairs(np.unique(a), rivals, REACHES_M["around"][1] * stretch)
    is_rival = layout.kinds[near] != layout.kinds[rival]
    least_m = np.full(len(layout.items), np.inf)
    np.minimum.at(least_m, near[is_rival], layout.gaps_m(near[is_rival], rival[is_rival]))
    return pairs[:, layout.gaps_m(a, b) <= least_m[a] + CONTACT_M]


def _with(layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    held = _holding(layout, subjects, anchors)
    return held if held.size else _around(layout, subjects, anchors)


def _above(layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    a, b = pairs = layout.close_pairs(subjects, anchors, _OVERHANG_M)
    aside_m = np.minimum(layout.outside_m(layout.xy[a], b), layout.outside_m(layout.xy[b], a))
    rises_m = layout.bottoms[a] - layout.tops[b]
    hangs = layout.on_wall[a] | layout.on_ceiling[a]
    holds = (aside_m <= np.where(hangs, _OVERHANG_M, CONTACT_M)) & ~layout.on_floor[a] & _shares_a_room(layout, a, b)
    holds &= (rises_m > -np.where(hangs, 2 * CONTACT_M, CONTACT_M)) & (layout.z[a] > layout.tops[b] - CONTACT_M / 2)
    return pairs[:, holds & (rises_m < _STOREY_M) & (layout.storeys[a] == layout.storeys[b])]


def _over(layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Above it, and not on it, unless nothing else is."""
    a, b = pairs = _above(layout, subjects, anchors)
    is_clear = ~_is_carried(layout, a, b)
    return pairs[:, is_clear] if is_clear.any() else pairs


def _under(layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    a, b = pairs = layout.close_pairs(subjects[layout.on_floor[subjects]], anchors, 0, as_points=True)
    is_between_legs = (layout.outside_m(layout.xy[a], b) == 0) & (layout.tops[a] < layout.tops[b] - CONTACT_M)
    is_between_legs &= layout.is_holder[b] & (layout.storeys[a] == layout.storeys[b])
    over = np.c_[_above(layout, anchors, subjects), _on(layout, anchors, subjects, depth=1)]
    return np.c_[over[::-1], pairs[:, is_between_legs]]


def _sides(layout: Layout, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The direction of the side of each box that faces a point. A broad side is preferred to a narrow one."""
    towards = (points - layout.xy[rows]) * layout.headings[rows].conj()
    along_x = np.abs(towards.real) * layout.half_y[rows] ** 2 > np.abs(towards.imag) * layout.half_x[rows] ** 2
    sides = np.where(along_x, np.copysign(1, towards.real), 1j * np.copysign(1, towards.imag))
    return np.asarray(sides * layout.headings[rows])


def _seen_from(layout: Layout, rows: np.ndarray) -> np.ndarray:
    """The middle of the nearest part of the camera's path. Without a path, that of the objects in the same room."""
    if not len(places := layout.viewpoints):
        rooms = np.unique(layout.rooms, return_inverse=True)[1]
        sums = np.bincount(rooms, layout.xy.real) + 1j * np.bincount(rooms, layout.xy.imag)
        return np.asarray((sums / np.bincount(rooms))[rooms[rows]])
    _, nearest = KDTree(plane(places)).query(plane(layout.xy[rows]), range(1, min(_VIEWPOINTS, len(places)) + 1))
    return np.asarray(places[nearest].mean(1))


def _towards(relation: str, layout: Layout, subjects: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    a, b = pairs = layout.close_pairs(subjects, anchors, _AHEAD_M[relation])
    if not len(a):
        return pairs
    rows, places = np.unique(b, return_inverse=True)
    viewers = layout.xy[a] if relation == "opposite" else _seen_from(layout, rows)[places]
    directions = _sides(layout, b, viewers) * _TURNS[relation]
    offsets = (layout.xy[a] - layout.xy[b]) * directions.conj()
    is_along_x = np.abs((directions * layout.headings[b].conj()).real) > 0.5
    depths_m, widths_m = np.where(
        is_along_x, (layout.half_x[b], layout.half_y[b]), (layout.half_y[b], layout.half_x[b])
    )
    ahead_m, aside_m = offsets.real - depths_m, np.abs(offsets.imag) - widths_m
    least_m = _ACROSS_M if relation == "opposite" else 0
    holds = (ahead_m > least_m) & (aside_m < layout.radii_m[a] / 2 + ahead_m / 3) & ~_is_carried(layout, a, b)
    holds &= (layout.gaps_m(a, b) < _AHEAD_M[relation]) & (layout.storeys[a] == layout.storeys[b])
    return pairs[:, holds & _shares_a_room(layout, a, b)]


def between(layout: Layout, subjects: np.ndarray, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(S,) whether each subject lies on the way from one of the first anchors to one of the second."""
    a = subjects[:, None, None]
    b, c = layout.neighbours(subjects, firsts, 3)[1][:, :, None], layout.neighbours(subjects, seconds, 3)[1][:, None]
    line = layout.xy[c] - layout.xy[b]
    lengths_m = np.maximum(np.abs(line), 1e-6)
    offsets = (layout.xy[a] - layout.xy[b]) * line.conj() / lengths_m
    widths_m = np.minimum(layout.radii_m[b], layout.radii_m[c]) + np.minimum(layout.half_x[a], layout.half_y[a])
    holds = (offsets.real > 0) & (offsets.real < lengths_m) & (b != c)
    if (is_one_room := _shares_a_room(layout, b, c) & (b != c)).any():
        holds &= is_one_room
    holds &= np.abs(offsets.imag) < np.maximum(np.maximum(_BETWEEN_M, _BETWEEN_SHARE * lengths_m), widths_m * 0.75)
    holds &= lengths_m <= max(_BETWEEN_SPAN_M, 2 * np.where(b != c, lengths_m, np.inf).min())
    for end in (b, c):
        holds &= (layout.outside_m(layout.xy[a], end) > 0) & (layout.storeys[a] == layout.storeys[end])
    # Nor is a lamp on the ceiling between two chairs.
    holds &= layout.bottoms[a] < np.maximum(layout.tops[b], layout.tops[c]) + _OVERHANG_M
    return np.asarray(holds.any((1, 2)))


_RELATIONS: dict[str, _Relation] = {
    "on": _on,
    "in": _in,
    "holding": _holding,
    "with": _with,
    "above": _over,
    "under": _under,
    **{relation: partial(_within, relation) for relation in REACHES_M},
    "around": _around,
    **{relation: partial(_towards, relation) for relation in _TURNS},
}


def is_spatial(relation: str) -> bool:
    return relation in _RELATIONS


def pairs_of(layout: Layout, relation: str, subjects: np.ndarray, anchors: np.ndarray, **options: float) -> np.ndarray:
    """Each pair once. `on` takes the `depth` of a stack, and those of REACHES_M a `stretch` of their reach."""
    edges = layout.edges_of(relation)
    pairs = _among(layout, np.c_[edges, edges[::-1]] if relation in _SYMMETRIC else edges, subjects, anchors)
    if relation in _RELATIONS:
        pairs = np.c_[pairs, _RELATIONS[relation](layout, subjects, anchors, **options)]
    return np.array(np.divmod(np.unique(pairs[0] * len(layout.items) + pairs[1]), max(len(layout.items), 1)))
