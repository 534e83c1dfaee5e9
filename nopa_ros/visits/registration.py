"""Whether two graphs of a place are in one frame, and if not, the turn about the vertical and the shift between them.

Constellations of objects propose a transform, their particles refine it, and depth has the last word: under a wrong
transform, each graph's depth sees through the other's surfaces.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.sketches import Sketches
from nopa_ros.core.vocabulary import default_vocabulary

_MAX_NEW, _MAX_OLD, _MAX_PAIRS = 30, 500, 300  # Objects, and pairs of an old and a new one, that are tried.
_MATCH_M, _MATCH_SHARE = 0.2, 0.15  # Two centres may be this far apart, plus this share of the object's length.
_OVERLAP_M = 2.0  # A new object that is this near an old one lies in a part that both graphs cover.
_DRIFT_M, _SAME_LENGTH = 1.5, 1.5  # How far drift may have moved an object, and the ratio of its lengths.
_BASELINE_M = 0.7  # Objects that are nearer to each other do not fix a turn.
_PROPOSALS, _DISTINCT_M = 4, 0.6  # Transforms that are refined. They put the objects at least this far apart.
_PROBES = 32  # Particles of each object.
_REACHES_M = (0.3,) * 4 + (0.2,) * 6 + (0.1,) * 8  # Within which particles attract each other, in each round.
_FINE_STEP, _FINE_REACHES_M = 2, (0.15,) * 10 + (0.08,) * 20  # The same for the points of depth sketches.
_KIND_GAP_M = 100.0  # Kinds lie this far apart along a fourth axis, so that only like attracts like.
SAME_M = 0.12  #: A shift that is smaller is within the error of poses and of this method.
_SKETCH_STEP, _MAX_SKETCHES, _MAX_POINTS = 6, 60, 4000
_MIN_WITNESSED = 150  # Points that depth must show or see through, for their shares to mean anything.
_FLOOR_M = 0.15  # The floor looks the same under any shift, so points this near the lowest are left out.
_SLACK_M = 0.06  # Two visits' poses differ by this much even in one frame.
AGREEING, _CLASHING = 0.12, 0.35  # Shares of those points that depth sees through.
_ENOUGH, _PLENTY = 4, 8  # Matched objects that confirm a frame, and that leave little doubt of a shift.
_MIN_MATCHED, _MIN_KINDS, _MIN_SPREAD_M = 5, 3, 1.5  # For a transform to be certain.
_MANY_VIEWS = 30  # With fewer, it takes plenty of objects.
MOST = 0.5
_LEAD = 1.5  # A certain transform matches this many times more objects than any other that depth allows.


class Registration(NamedTuple):
    #: `same` frame; `shifted` by `old_T_new`, for certain; `alike` under `old_T_new`, though nothing speaks against
    #: the frame being the same; `clashing`, with no certain remedy; or `unknown` so far
    verdict: Literal["same", "shifted", "alike", "clashing", "unknown"]
    old_T_new: np.ndarray
    matched: int  #: objects that coincide under it
    clash: float  #: with no transform, the share of the surfaces that depth sees through; NaN if too few are in view


def transformed(a_T_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(points @ a_T_b[:3, :3].T + a_T_b[:3, 3])


def probes(item: SceneObject, count: int = _PROBES) -> np.ndarray:
    """(count, 3) of an object's particles."""
    points = item.particles if len(item.particles) else np.array([item.centroid])
    return np.asarray(points[np.arange(count) * len(points) // count], float)


class _Landmarks:
    """Objects in a level frame at their middle."""

    def __init__(self, objects: list[SceneObject], up: tuple[float, ...], kinds: dict[str, int]) -> None:
        centres, self.level_T_world = np.array([item.box.center for item in objects]), np.eye(4)
        self.level_T_world[:3, :3] = Rotation.align_vectors([(0, 0, 1)], [up])[0].as_matrix()
        self.level_T_world[:3, 3] = -self.level_T_world[:3, :3] @ centres.mean(0)
        self.centres = transformed(self.level_T_world, centres)
        self.lengths_m = np.array([max(item.box.size) for item in objects]) + 0.01
        names = (default_vocabulary().term(item.label).kind for item in objects)
        self.kinds = np.array([kinds.setdefault(name, len(kinds)) for name in names])
        self.objects = objects

    def cloud(self, count: int) -> np.ndarray:
        """(N, 4) particles, and their kinds."""
        points = transformed(self.level_T_world, np.vstack([probes(item, count) for item in self.objects]))
        return np.column_stack([points, np.repeat(self.kinds, count) * _KIND_GAP_M])


def _upright_fits(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(H, 4, 4) turns about z and shifts that take (H, N, 3) points nearest to their targets."""
    a, b = sources - sources.mean(1, keepdims=True), targets - targets.mean(1, keepdims=True)
    yaws = np.angle(((a[..., 0] - 1j * a[..., 1]) * (b[..., 0] + 1j * b[..., 1])).sum(1))
    fits, cos, sin = np.tile(np.eye(4), (len(yaws), 1, 1)), np.cos(yaws), np.sin(yaws)
    fits[:, 0, 0], fits[:, 0, 1], fits[:, 1, 0], fits[:, 1, 1] = cos, -sin, sin, cos
    fits[:, :3, 3] = targets.mean(1) - np.einsum("hij,hj->hi", fits[:, :3, :3], sources.mean(1))
    return fits


def _closest_points(fit: np.ndarray, cloud: np.ndarray, tree: KDTree, reaches_m: tuple[float, ...]) -> np.ndarray:
    """Iterative closest points. Any column of `cloud` after the third stays as it is."""
    for reach_m in reaches_m:
        placed = np.column_stack([transformed(fit, cloud[:, :3]), cloud[:, 3:]])
        distances_m, nearest = tree.query(placed, distance_upper_bound=reach_m)
        if (near := distances_m < reach_m).sum() > _PROBES:
            fit = _upright_fits(cloud[None, near, :3], tree.data[None, nearest[near], :3])[0]
    return fit


class _Constellations:
    """Transforms here take the new objects' level frame to the old ones'."""

    def __init__(self, old: SceneGraph, new: SceneGraph) -> None:
        # Where the two graphs overlap is where they are likeliest to hold the same things.
        gaps_m, _ = KDTree([item.centroid for item in old.objects]).query([item.centroid for item in new.objects])
        ranks = np.lexsort([[-item.sightings * item.score for item in new.objects], gaps_m > _OVERLAP_M])
        best_known = [new.objects[index] for index in ranks[:_MAX_NEW]]
        middle = np.mean([item.centroid for item in best_known], 0)
        nearest = np.linalg.norm([item.centroid for item in old.objects] - middle, axis=1).argsort()[:_MAX_OLD]
        kinds: dict[str, int] = {}
        self.old = _Landmarks([old.objects[index] for index in nearest], old.up, kinds)
        self.new = _Landmarks(best_known, new.up, kinds)
        ours, theirs = np.nonzero(self.new.kinds[:, None] == self.old.kinds)
        likeliest = np.abs(np.log(self.new.lengths_m[ours] / self.old.lengths_m[theirs])).argsort()[:_MAX_PAIRS]
        self._ours, theirs = ours[likeliest], theirs[likeliest]
        self._sources, self._targets = self.new.centres[self._ours], self.old.centres[theirs]
        self._slack_m = _MATCH_M + _MATCH_SHARE * self.old.lengths_m[theirs]
        self._tree, self._cloud = KDTree(self.old.cloud(4 * _PROBES)), self.new.cloud(_PROBES)
        self.identity = self.old.level_T_world @ np.linalg.inv(self.new.level_T_world)

    def in_world(self, fit: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.inv(self.old.level_T_world) @ fit @ self.new.level_T_world)

    def matches(self, fits: np.ndarray) -> np.ndarray:
        """(H, new objects) whether each lands on an old one of its kind."""
        placed = self._sources @ fits[:, :3, :3].transpose(0, 2, 1) + fits[:, None, :3, 3]
        close = np.square(placed - self._targets).sum(-1) < self._slack_m**2
        return np.asarray(close.astype(np.float32) @ np.eye(len(self.new.kinds), dtype=np.float32)[self._ours] > 0)

    def apart_m(self, fits: np.ndarray, other: np.ndarray) -> np.ndarray:
        """How far apart transforms put the new objects, on average."""
        difference = (fits - other)[..., :3, :]
        return np.asarray(
            np.linalg.norm(difference[..., :3] @ self.new.centres.T + difference[..., 3:], axis=-2).mean(-1)
        )

    def proposals(self) -> list[np.ndarray]:
        """Two pairs that are equally far apart in both graphs give a transform. These are the best, refined."""
        a, b = np.triu_indices(len(self._ours), 1)
        ours, theirs = self._sources[a] - self._sources[b], self._targets[a] - self._targets[b]
        our_m, their_m = np.hypot(*ours.T[:2]), np.hypot(*theirs.T[:2])
        alike = (np.hypot(our_m - their_m, ours[:, 2] - theirs[:, 2]) < _MATCH_M) & (our_m > _BASELINE_M)
        pairs = np.column_stack([a[alike], b[alike]])
        fits = _upright_fits(self._sources[pairs], self._targets[pairs])
        counts, best = self.matches(fits).sum(1), list[np.ndarray]()
        while len(best) < _PROPOSALS and counts.max(initial=0) >= _ENOUGH - 1:
            best.append(fits[counts.argmax()])
            counts[self.apart_m(fits, best[-1]) < _DISTINCT_M] = 0
        return [self._refined(fit) for fit in best]

    def _refined(self, fit: np.ndarray) -> np.ndarray:
        """By the particles of the objects that match."""
        cloud = self._cloud[np.repeat(self.matches(fit[None])[0], _PROBES)]
        return _closest_points(fit, cloud, self._tree, _REACHES_M)

    def polished(self, fit: np.ndarray, old: Sketches, new: Sketches) -> np.ndarray:
        """Walls and whole pieces of furniture fix a transform better than a few objects' particles do."""
        ours, theirs = _overlapping(old, new, self.in_world(fit))
        if not theirs.images:
            return fit
        cloud = transformed(self.new.level_T_world, ours.points(_SKETCH_STEP))
        tree = KDTree(transformed(self.old.level_T_world, theirs.points(_FINE_STEP)))
        return _closest_points(fit, cloud[_thinned(len(cloud), _MAX_POINTS // 2)], tree, _FINE_REACHES_M)

    def is_distinctive(self, matched: np.ndarray) -> bool:
        if matched.sum() < _MIN_MATCHED or len(set(self.new.kinds[matched])) < _MIN_KINDS:
            return False
        return bool(np.hypot(*np.ptp(self.new.centres[matched], axis=0)[:2]) > _MIN_SPREAD_M)


def _thinned(count: int, limit: int) -> np.ndarray:
    return np.arange(min(count, limit)) * count // min(max(count, 1), limit)


def _surfaces(graph: SceneGraph, sketches: Sketches) -> np.ndarray:
    """(N, 3) points on what a graph has seen, but for the floor."""
    if not sketches.images:
        return np.vstack([np.zeros((0, 3)), *map(probes, graph.objects)])
    points = sketches.points(_SKETCH_STEP)
    heights = points @ graph.up
    points = points[heights > np.quantile(heights, 0.02) + _FLOOR_M] if len(points) else points
    return np.asarray(points[_thinned(len(points), _MAX_POINTS)])


def _overlapping(old: Sketches, new: Sketches, old_T_new: np.ndarray) -> tuple[Sketches, Sketches]:
    """Some of the new sketches, and the old ones that look at the same things, which lie about two metres ahead."""
    ours, ahead = new.subset(_thinned(len(new.images), _MAX_SKETCHES).tolist()), (0, 0, 2, 1)
    distances_m, _ = KDTree(old_T_new @ ours.world_T_cameras @ ahead).query(old.world_T_cameras @ ahead)
    return ours, old.subset(distances_m.argsort()[:_MAX_SKETCHES].tolist())


def _tally(sketches: Sketches, points: np.ndarray) -> np.ndarray:
    """How many of the points the sketches mostly see through, and how many they show or see through at all."""
    votes = np.zeros((2, len(points)))
    for shown, pierced in sketches.testimony(points, _SLACK_M):
        votes[0, shown] += 1
        votes[1, pierced] += 1
    return np.array([(votes[1] > votes[0]).sum(), votes.any(0).sum()])


def _clash(old: SceneGraph, new: SceneGraph, old_T_new: np.ndarray) -> float:
    """Of the points of each graph that the other's depth shows or sees through, the share that it sees through."""
    if not new.sketches.images:
        return np.nan
    (ours, theirs), new_T_old = _overlapping(old.sketches, new.sketches, old_T_new), np.linalg.inv(old_T_new)
    there = _tally(ours, transformed(new_T_old, _surfaces(old, theirs)))
    pierced, witnessed = there + _tally(theirs, transformed(old_T_new, _surfaces(new, ours)))
    return float(pierced / witnessed) if witnessed >= _MIN_WITNESSED else np.nan


def _vanished(old: SceneGraph, new: SceneGraph) -> float:
    """The share of the old objects' surfaces in view that the new depth sees through; 0 if few are in view."""
    pierced, witnessed = _tally(new.sketches, _surfaces(old, Sketches()))
    return float(pierced / witnessed) if witnessed >= _PLENTY * _PROBES else 0.0


def _certain_shift(stars: _Constellations, old: SceneGraph, new: SceneGraph, clash: float) -> Registration | None:
    """The one transform that both the objects and depth agree with, if there is just one."""
    fits = stars.proposals()
    matches = [stars.matches(fit[None])[0] for fit in fits]
    most = max((matched.sum() for matched in matches), default=0)
    allowed = [
        (remaining, fit, matched)
        for fit, matched in zip(fits, matches, strict=True)
        if _LEAD * matched.sum() > most and not (remaining := _clash(old, new, stars.in_world(fit))) > _CLASHING
    ]
    if not allowed:
        return None
    remaining, fit, matched = min(allowed, key=lambda entry: np.nan_to_num(entry[0], nan=1))
    rivalled = any(stars.apart_m(other, fit) > _DISTINCT_M for _, other, _ in allowed)
    if rivalled or not stars.is_distinctive(matched):
        return None
    if matched.sum() < _PLENTY and len(new.sketches.images) < _MANY_VIEWS:
        return None  # One corner may look like another.
    fit = stars.polished(fit, old.sketches, new.sketches) if new.sketches.images else fit
    if stars.apart_m(fit, stars.identity) < SAME_M:
        return Registration("same", np.eye(4), int(matched.sum()), clash)
    # A shift along the walls clashes little, but leaves few objects in their places.
    few_in_place = 2 * stars.matches(stars.identity[None]).sum() < matched.sum()
    contradicts = clash > AGREEING or (few_in_place and (clash > AGREEING / 3 or _vanished(old, new) > AGREEING))
    if contradicts and remaining < min(AGREEING, clash / 2):
        return Registration("shifted", stars.in_world(fit), int(matched.sum()), clash)
    if few_in_place and matched.sum() >= _PLENTY and matched.mean() > MOST and remaining < AGREEING / 2:
        return Registration("alike", stars.in_world(fit), int(matched.sum()), clash)
    return None


def agrees(old: SceneGraph, new: SceneGraph) -> bool | None:
    """Whether the two graphs' depth shows the same surfaces in the same places; None if they share too few."""
    clash = _clash(old, new, np.eye(4))
    return None if np.isnan(clash) else clash < AGREEING


def share_gone(old: SceneGraph, sketches: Sketches, least: float = _ENOUGH) -> float:
    """Of the graph's objects that the sketches look at. NaN if that is less than `least` whole objects."""
    pierced, witnessed = _tally(sketches, _surfaces(old, Sketches())) if old.objects and sketches.images else (0, 0)
    return float(pierced / witnessed) if witnessed >= least * _PROBES else np.nan


def share_come(old: SceneGraph, sketches: Sketches) -> float:
    """Of the sketches' surfaces where the graph's depth has looked, those in free space. NaN if there are few."""
    ours, theirs = _overlapping(old.sketches, sketches, np.eye(4))
    pierced, witnessed = _tally(theirs, _surfaces(old, ours))
    return float(pierced / witnessed) if witnessed >= _MIN_WITNESSED else np.nan


def share_familiar(old: SceneGraph, new: SceneGraph) -> float:
    """Of the new objects among old ones, those that drift could have made of one. NaN if there are few."""
    if not (old.objects and new.objects):
        return np.nan
    offsets_m = np.array([item.box.center for item in new.objects])[:, None] - [item.box.center for item in old.objects]
    distances_m, kinds = np.linalg.norm(offsets_m, axis=2), dict[str, int]()
    ours, theirs = (_Landmarks(list(graph.objects), graph.up, kinds) for graph in (new, old))
    is_alike = (ours.kinds[:, None] == theirs.kinds) & (np.abs(offsets_m @ old.up) < _MATCH_M)
    is_alike &= np.abs(np.log(ours.lengths_m[:, None] / theirs.lengths_m)) < np.log(_SAME_LENGTH)
    familiar, among = ((is_alike & (distances_m < _DRIFT_M)).any(1).sum(), (distances_m < _DRIFT_M).any(1).sum())
    return float(familiar / max(among, _MIN_MATCHED)) if among >= _ENOUGH else np.nan


def is_in_view(graph: SceneGraph, sketches: Sketches) -> bool:
    """Whether the sketches show, or see through, about as much of the graph's objects as one has."""
    return bool(graph.objects and sketches.images) and _tally(sketches, _surfaces(graph, Sketches()))[1] >= _PROBES / 2


def register(old: SceneGraph, new: SceneGraph) -> Registration:
    clash, in_place = _clash(old, new, np.eye(4)), 0
    if min(len(old.objects), len(new.objects)) >= _ENOUGH:
        stars = _Constellations(old, new)
        in_place = int(stars.matches(stars.identity[None]).sum())
        if in_place >= _ENOUGH and clash < AGREEING / 3:
            return Registration("same", np.eye(4), in_place, clash)
        if certain := _certain_shift(stars, old, new, clash):
            return certain
    elif len(old.objects) < _ENOUGH and clash < AGREEING:  # So few objects could never align it anyway.
        return Registration("same", np.eye(4), 0, clash)
    # Another room may have its walls in the same places, but not its furniture.
    if clash > AGREEING and (vanished := _vanished(old, new)) > MOST:
        clash = max(clash, vanished)
    return Registration("clashing" if clash > _CLASHING else "unknown", np.eye(4), in_place, clash)
