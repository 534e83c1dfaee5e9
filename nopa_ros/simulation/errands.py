"""A robot that is sent to find things in a simulated home, and goes where the search tells it."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from nopa_ros.config import Config
from nopa_ros.core.floor_plan import FREE, OCCUPIED, FloorPlan, Goal
from nopa_ros.core.frame import untimed_stamp_ns
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.pose import pose_matrix, rigid
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.finding.outlooks import way_lengths_m
from nopa_ros.finding.search import Ended, LookFrom, Search
from nopa_ros.mapper import Mapper
from nopa_ros.questions.ways import clearance_m
from nopa_ros.simulation.home import Home
from nopa_ros.simulation.room import camera_pose
from nopa_ros.simulation.sensor import Sensor, lens
from nopa_ros.simulation.solids import yaw_matrix

RADIUS_M = 0.25
_HIDDEN, _MOVED = ("cup", "bottle", "bowl"), ("backpack", "book", "laptop")  # A large thing is seldom hidden.
#: Free places on or beside each sort of furniture, in its own frame.
_PLACES: dict[str, list[tuple[float, float, float]]] = {
    "couch": [(0, -0.15, 0.43)],
    "cabinet": [(-0.65, -0.05, 0.6), (0.65, -0.05, 0.6)],
    "counter": [(0.1, -0.1, 0.9)],
    "bed": [(-0.4, -0.6, 0.5), (0.4, 0, 0.5), (0.9, 0.5, 0)],
    "desk": [(-0.25, -0.18, 0.73)],
    "shelf": [(-0.2, -0.03, 0.58)],
    "bathtub": [(0.5, -0.1, 0.55)],
    "sink": [(0, 0, 0.85)],
}
_CAMERA, _HEIGHT_M, _DIP_RAD = lens(128, 96), 1.3, 0.3
_STEP_M, _TURN_RAD, _FRAME_S = 0.2, 0.25, 0.4  # Between frames.
_FRAMES_A_STEP, _FRAMES_A_SURVEY = 3, 9  # Of the search and of the floor: about as often as in the fusion node.
_CELL_M, _HALF_SIDE_M, _ROBOT_HEIGHT_M = 0.05, 13.0, 1.4
_WALKED = 0.7  # Of the home's own walk, so that some space stays unseen.
_SWEEP_PITCH_M = 2.1  # Then no floor is farther from a stop than the 1.5 m from which a cup is looked for.
_RIGHT_M, _MOST_FRAMES, _SIGHTINGS = 0.3, 1500, 3


class Errand(NamedTuple):
    label: str
    was_moved: bool  #: since the first walk; if not, it was there all along, and that walk never had it in view
    is_found: bool  #: in its true place, and with a goal that the robot can drive to
    path_m: float
    sweep_m: float  #: the path of a robot that sweeps every room, and turns round at each stop
    sweep_until_m: float  #: how much of that it takes to have the thing in view three times; NaN if that never happens


def _true_floor(home: Home) -> FloorPlan:
    """Free where the robot fits, as a navigator with a laser would know."""
    side = round(2 * _HALF_SIDE_M / _CELL_M)
    plan = FloorPlan(rigid(np.eye(3), (-_HALF_SIDE_M, -_HALF_SIDE_M, 0)), _CELL_M, np.zeros((side, side), np.int8))
    blocked = np.zeros(plan.cells.shape, np.uint8)
    for solid in (solid for item in home.items.values() for solid in item.solids):
        if solid.corners[:, 2].max() > _CELL_M and solid.corners[:, 2].min() < _ROBOT_HEIGHT_M:
            cv2.fillConvexPoly(blocked, cv2.convexHull(plan.drawable(solid.corners)), 1)
    return replace(plan, cells=np.where(clearance_m(blocked > 0, _CELL_M) < RADIUS_M - _CELL_M, OCCUPIED, FREE))


def _place_and_heading(pose: np.ndarray) -> tuple[np.ndarray, float]:
    return pose[:3, 3] * (1, 1, 0), math.atan2(pose[1, 2], pose[0, 2])


class _Robot:
    def __init__(self, floor: FloorPlan, camera: np.ndarray) -> None:
        self._floor, self.path_m = floor, 0.0
        self.place, self.heading = _place_and_heading(camera)

    @property
    def camera(self) -> np.ndarray:
        return camera_pose(np.add(self.place, (0, 0, _HEIGHT_M)), self.heading, _DIP_RAD)

    def _ways(self) -> tuple[np.ndarray, np.ndarray]:
        cells = np.argwhere(is_free := self._floor.cells == FREE)
        start = cells[np.abs(cells - self._floor.cell_under(self.place)).sum(1).argmin()]
        return way_lengths_m(is_free, start, self._floor.cell_m)

    def way_to(self, goal: Goal) -> list[np.ndarray] | None:
        """Places that are a step apart, or None if the robot does not fit there or on the way."""
        floor, (lengths_m, before) = self._floor, self._ways()
        way = [tuple(floor.cell_under(np.array(goal.position)))]
        if not math.isfinite(lengths_m[way[0]]):
            return None
        while before[way[-1]] >= 0:
            way.append(np.unravel_index(before[way[-1]], before.shape))
        return list(floor.middles(np.array(way[: -1 : round(_STEP_M / _CELL_M)][::-1]).reshape(-1, 2)))

    def _turn(self, heading: float) -> Iterator[None]:
        while abs(left := math.remainder(heading - self.heading, 2 * math.pi)) > _TURN_RAD:
            self.heading += math.copysign(_TURN_RAD, left)
            yield
        self.heading = heading

    def _follow(self, way: list[np.ndarray]) -> Iterator[None]:
        for index, place in enumerate(way):
            ahead = way[min(index + 2, len(way) - 1)] - self.place
            if np.linalg.norm(ahead) > _STEP_M:
                yield from self._turn(math.atan2(ahead[1], ahead[0]))
            self.place, self.path_m = place, self.path_m + math.dist(place, self.place)
            yield

    def drive(self, goal: Goal) -> Iterator[None]:
        """Yields for each frame. It stays where it is if it cannot get there."""
        if (way := self.way_to(goal)) is not None:
            yield from self._follow(way)
            forward = pose_matrix(*goal)[:3, 0]
            yield from self._turn(math.atan2(forward[1], forward[0]))

    def go_to(self, place: np.ndarray) -> Iterator[None]:
        return self._follow(self.way_to(Goal(tuple(place), (0, 0, 0, 1))) or [])

    def sweep(self, points: np.ndarray) -> Iterator[None]:
        """Turns round as near to each of the (N, 3) points as it can get, and always takes the nearest next."""
        cells = np.argwhere(np.isfinite(self._ways()[0]))
        stops = cells[KDTree(self._floor.middles(cells)).query(points)[1]].tolist()
        while stops:
            stop = stops.pop(self._ways()[0][tuple(np.transpose(stops))].argmin())
            yield from self.go_to(self._floor.middles(np.array(stop)))
            for _ in range(3):
                yield from self._turn(self.heading + 2 * math.pi / 3)


def _matches(graph: SceneGraph, label: str) -> list[SceneObject]:
    return sorted((item for item in graph.objects if item.label == label), key=lambda item: -item.score)


def _search(home: Home, mapper: Mapper, key: int, start: np.ndarray, seed: int) -> tuple[bool, float]:
    label, sensor = home.items[key].label, Sensor(home, _CAMERA, seed=seed)
    robot = _Robot(_true_floor(home), start)
    search = Search(
        mapper.with_all_unconfirmed(mapper.graph()), default_vocabulary().term(label), RADIUS_M, must_see=True
    )
    going: LookFrom | None = None
    moves: Iterator[None] = iter(())
    for index in range(_MOST_FRAMES):
        if index % _FRAMES_A_STEP == 0:
            graph = mapper.with_all_unconfirmed(mapper.graph(update_floor=index % _FRAMES_A_SURVEY == 0))
            step = search.step(graph, _matches(graph, label), index * _FRAME_S)
            if isinstance(step, Ended):
                if not (step.item and step.stand):
                    break
                is_right = math.dist(step.item.box.center[:2], home.items[key].position[:2]) < _RIGHT_M
                return is_right and robot.way_to(step.stand.pose) is not None, robot.path_m
            if isinstance(step, LookFrom) and step is not going:
                going, moves = step, robot.drive(step.pose)
        next(moves, None)
        number = mapper.frames
        mapper.add(*sensor.capture(number, robot.camera, untimed_stamp_ns(4 * number)))
    return False, robot.path_m


def _shows(home: Home, key: int, pose: np.ndarray) -> bool:
    """Whether a detector that misses nothing would find the thing."""
    x, y, z = (home.items[key].position - pose[:3, 3]) @ pose[:3, :3]
    if not (abs(x) < z + 0.3 and abs(y) < z + 0.3):
        return False
    sensor = Sensor(home, _CAMERA)
    return home.items[key].label in sensor.detect((ids := sensor.render(pose)[1]) * (ids == key), noisy=False).labels


def _sweep_m(home: Home, start: np.ndarray, key: int) -> tuple[float, float]:
    robot = _Robot(_true_floor(home), start)
    frames = robot.sweep(np.vstack([home.grid_in(room, _SWEEP_PITCH_M) for room in home.rooms if room.label != "hall"]))
    views_m = list(islice((robot.path_m for _ in frames if _shows(home, key, robot.camera)), _SIGHTINGS))
    for _ in frames:
        pass
    return robot.path_m, views_m[-1] if len(views_m) == _SIGHTINGS else math.nan


def errands(config: Config, seed: int, each: int = 2) -> Iterator[Errand]:
    """After a first walk through one home, up to `each` errands for what it missed, and for what was moved since."""
    home, rng = Home(seed, entered=0.5), np.random.default_rng(seed)
    walk = [home.pose(index / home.frames) for index in range(round(_WALKED * home.frames))]
    # The robot then goes back to some place on that walk, so it does not stand just where the unseen space begins.
    robot, home_place = _Robot(_true_floor(home), walk[-1]), _place_and_heading(walk[rng.integers(len(walk))])[0]
    walk += [robot.camera for _ in robot.go_to(home_place)]
    places = [
        (item.position + yaw_matrix(item.yaw) @ place, item.yaw)
        for item in home.things().values()
        for place in _PLACES.get(item.label, ())
    ]
    # The first walk meets none of the things to be hidden, and one at most of each that is to be moved.
    mapped = {item.label: key for key, item in home.things().items() if item.label in _MOVED}
    home.items = {
        key: item
        for key, item in home.items.items()
        if item.label not in _HIDDEN and mapped.get(item.label, key) == key
    }
    missing = rng.permutation(_HIDDEN)[:each].tolist()
    sensor, mapper = Sensor(home, _CAMERA, seed=seed), Mapper(config)
    for index, pose in enumerate(walk):
        mapper.add(*sensor.capture(index, pose, untimed_stamp_ns(4 * index)))
    known = {item.label for item in mapper.graph().objects}
    for label in [*missing, *[label for label in mapped if label in known][:each]]:
        for position, yaw in (places[index] for index in rng.permutation(len(places))):
            changed = copy.copy(home)
            changed.items = {key: item for key, item in home.items.items() if item.label != label}
            key = changed.place(label, position, yaw)
            if label in mapped:
                is_fit = math.dist(position, home.items[mapped[label]].position) > 1
            else:
                is_fit = not any(_shows(changed, key, pose) for pose in walk)
            if is_fit:
                outcome = _search(changed, copy.deepcopy(mapper), key, walk[-1], seed)
                yield Errand(label, label in mapped, *outcome, *_sweep_m(changed, walk[-1], key))
                break
