"""A walk through a simulated home, and how well a graph's rooms match the home's."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from nopa_ros.core.floor_plan import Room
from nopa_ros.core.frame import Frame, untimed_stamp_ns
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.simulation.home import Home
from nopa_ros.simulation.sensor import NO_JITTER, Jitter, Sensor, lens


def walk_through(home: Home, jitter: Jitter = NO_JITTER) -> list[tuple[Frame, SceneGraph2D]]:
    """At 5 Hz, with noisy detections."""
    sensor = Sensor(home, lens(128, 96), jitter=jitter)
    return [sensor.capture(i, home.pose(i / home.frames), untimed_stamp_ns(2 * i)) for i in range(home.frames)]


class RoomScore(NamedTuple):
    right: int  #: objects whose room is the one that stands for their true room
    found: dict[int, Room]  #: the room that stands for each true room, by its index; no room stands for two


def score_rooms(home: Home, graph: SceneGraph) -> RoomScore:
    """An object's true room is that of the true thing nearest to it."""
    middles = np.array([np.mean([solid.centre for solid in item.solids], 0) for item in home.things().values()])
    column_of = {room.id: column for column, room in enumerate(graph.rooms)}
    counts = np.zeros((len(home.rooms), len(graph.rooms)))
    for item in graph.objects:
        if item.room is not None:
            nearest = middles[np.linalg.norm(middles - item.box.center, axis=1).argmin()]
            counts[home.room_at(nearest), column_of[item.room]] += 1
    # A room without objects goes by its place, which is worth less than any object.
    places = np.zeros_like(counts)
    for column, room in enumerate(graph.rooms):
        places[home.room_at(np.add(room.polygon.mean(0), (0, 0, 1))), column] = 0.01
    rows, columns = linear_sum_assignment(counts + places, maximize=True)
    found = {row: graph.rooms[column] for row, column in zip(rows.tolist(), columns.tolist(), strict=True)}
    return RoomScore(int(counts[rows, columns].sum()), found)
