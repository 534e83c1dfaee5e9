"""Where objects are, and how many, in plain words."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from nopa_ros.core.floor_plan import Room
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.wording import plural_of
from nopa_ros.questions.space.layout import Layout
from nopa_ros.questions.space.relations import REACHES_M
from nopa_ros.questions.text import area_m2

LABELS = "; the labels are: "
_MOST_LISTED = 4
_LANDMARK_M3 = 0.1  # About a chair's box.
_TRIED = 32  # The nearest landmark is among this many whose centres are nearest.


def sentence(text: str) -> str:
    """With a capital and a full stop, and without a list of all the labels."""
    return f"{text[0].upper()}{text[1:].partition(LABELS)[0]}." if text else ""


def listed(parts: Sequence[str], separator: str = ", ") -> str:
    rest = [f"{len(parts) - _MOST_LISTED} more"] if len(parts) > _MOST_LISTED + 1 else parts[_MOST_LISTED:]
    *first, last = *parts[:_MOST_LISTED], *rest
    return f"{separator.join(first)}{separator if separator != ', ' else ' '}and {last}" if first else last


def counted(count: int, name: str) -> str:
    return f"{count} {name if count == 1 else plural_of(name)}"


def name_of(layout: Layout, row: int) -> str:
    item = layout.items[row]
    return f"the {'' if item.confirmed else 'unconfirmed '}{item.label} ({item.id})"


def tally(layout: Layout, rows: Sequence[int] | np.ndarray) -> str:
    """ "2 chairs and 1 table", or one object by its id."""
    if len(rows) == 1:
        return name_of(layout, rows[0])
    counts = Counter(layout.items[row].label for row in rows)
    return listed([counted(count, label) for label, count in counts.most_common()])


def room_name(graph: SceneGraph, key: int) -> str:
    return f"the {graph.rooms_by_id[key].label} (room {key})" if key in graph.rooms_by_id else "no known room"


def room_size(graph: SceneGraph, room: Room) -> str:
    return f"{room_name(graph, room.id)} has {area_m2(room):.0f} m2"


def _rest_of(layout: Layout, row: int) -> str:
    if (support := layout.supports[row]) >= 0:
        return f"{'in' if layout.is_enclosed[row] else 'on'} {name_of(layout, support)}"
    if layout.on_unseen[row]:
        return f"on a surface that was not detected, {layout.elevations_m[row]:.1f} m above the floor"
    places = {"on the floor": layout.on_floor, "on a wall": layout.on_wall, "on the ceiling": layout.on_ceiling}
    return next((place for place, is_there in places.items() if is_there[row]), "")


def _landmark_of(layout: Layout, row: int) -> str:
    """The nearest furniture of another kind."""
    is_landmark = layout.is_confirmed & (layout.kinds != layout.kinds[row]) & ~layout.is_rug & layout.on_floor
    if not len(rows := np.flatnonzero(is_landmark & (layout.volumes_m3 > min(layout.volumes_m3[row], _LANDMARK_M3)))):
        return ""
    rows = rows[np.argsort(np.abs(layout.xy[rows] - layout.xy[row]))[:_TRIED]]
    gaps_m = layout.gaps_m(np.full(len(rows), row), rows)
    distance = "next to" if gaps_m.min() < REACHES_M["next to"][0] else f"{gaps_m.min():.1f} m from"
    return f"{distance} {name_of(layout, rows[gaps_m.argmin()])}"


def whereabouts(graph: SceneGraph, layout: Layout, rows: np.ndarray) -> str:
    """Such as "the cup (2) is on the table (1), in the kitchen (room 0)". Many objects are told by room."""
    is_few, places = len(rows) <= _MOST_LISTED, defaultdict(list)
    for row, room in zip(rows.tolist(), layout.rooms[rows].tolist(), strict=True):
        parts = [_rest_of(layout, row)] if is_few or not graph.rooms else []
        parts += [_landmark_of(layout, row)] if is_few and layout.supports[row] < 0 else []
        parts += [f"in {room_name(graph, room)}"] if graph.rooms else []
        places[", ".join(filter(None, parts)) or "in the map"].append(row)
    largest = sorted(places.items(), key=lambda entry: -len(entry[1]))
    told = [
        f"{tally(layout, there)} {'is' if len(there) == 1 else 'are'} {place}"
        for place, there in largest[:_MOST_LISTED]
    ]
    others = sum(len(there) for _, there in largest[_MOST_LISTED:])
    return "; ".join(told + [f"{others} more elsewhere"] * bool(others))


def how_many(graph: SceneGraph, layout: Layout, rows: np.ndarray) -> str:
    """It starts with the number."""
    kinds, rooms = tally(layout, rows), Counter(layout.rooms[rows].tolist())
    number = kinds if kinds.startswith(f"{len(rows)} ") else f"{len(rows)}: {kinds}"
    by_room = [f"{count} in {room_name(graph, room)}" for room, count in rooms.most_common()]
    return f"{number}, with {listed(by_room)}" if len(rooms) > 1 else number


def sizes(layout: Layout, rows: np.ndarray) -> str:
    def size_of(row: int) -> str:
        (width_m, length_m), foot_m = sorted(layout.sizes_m[row, :2]), layout.elevations_m[row]
        size = f"{length_m:.2f} m long, {width_m:.2f} m wide and {layout.heights_m[row]:.2f} m tall"
        is_raised = not (layout.on_floor[row] or np.isnan(foot_m))
        return f"{name_of(layout, row)} is {size}" + f", and starts {foot_m:.2f} m above the floor" * is_raised

    others = [f"{len(rows) - _MOST_LISTED} more fit"] * (len(rows) > _MOST_LISTED)
    return "; ".join([*map(size_of, rows[:_MOST_LISTED].tolist()), *others])
