"""A graph as the data that `web/graph.js` reads. Places are in the page's frame, and ids are strings, since
JavaScript's numbers cannot hold every 64-bit id."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nopa_ros.core.blobs import to_text
from nopa_ros.core.floor_plan import PLAIN_ROOM, FloorPlan
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.outputs.drawing import BOX_EDGES, Color, box_corners, class_colors
from nopa_ros.outputs.page.pictures import photos_in_budget, plan_picture
from nopa_ros.outputs.page.space import Space, plan_outline, thinned
from nopa_ros.outputs.page.words import other_names, with_plurals
from nopa_ros.outputs.room_names import clearest_place

_MAX_POINTS, _LEAST_POINTS_EACH = 200_000, 4
_MAX_PATH_POINTS = 20_000
_EMPTY_ADVICE = "`nopa doctor` checks the input."


class _Placed(NamedTuple):
    """An object in the page's frame."""

    item: SceneObject
    storey: int
    corners: np.ndarray  #: (8, 3)
    points: np.ndarray  #: (N, 3)


def _placed(graph: SceneGraph, objects: Sequence[SceneObject], space: Space) -> list[_Placed]:
    points_each = max(_LEAST_POINTS_EACH, _MAX_POINTS // max(len(objects), 1))
    placed = []
    for item, corners in zip(objects, box_corners(objects), strict=True):
        storey = space.storey_of(corners.mean(0)) if item.room is None else graph.rooms_by_id[item.room].storey
        points = thinned(item.particles, points_each)
        placed.append(_Placed(item, storey, space.local(corners, storey), space.local(points, storey)))
    return placed


def _css(color: Color) -> str:
    return "#" + bytes(round(255 * part) for part in color).hex()


def _floats(arrays: Sequence[np.ndarray]) -> str:
    return to_text(b"".join(array.astype("<f4").tobytes() for array in arrays))


def first_seen_ms(item: SceneObject) -> int:
    return item.first_seen_ns // 10**6


def _objects(placed: Sequence[_Placed]) -> list[dict[str, Any]]:
    photos = photos_in_budget([each.item.photo for each in placed])
    return [
        {
            "id": str(item.id),
            "label": item.label,
            "confirmed": item.confirmed,
            "score": round(item.score, 2),  # as shown, so that the filter agrees with what the user reads
            "position": np.round(item.centroid, 2),
            "size": np.round(item.box.size, 2),
            "room": item.room,
            "storey": storey,
            "sightings": item.sightings,
            "firstSeenMs": first_seen_ms(item),
            "lastSeenMs": item.last_seen_ns // 10**6,
            "pointCount": len(points),
            "photo": to_text(photo) if photo else None,
        }
        for (item, storey, _, points), photo in zip(placed, photos, strict=True)
    ]


def _labels(objects: Sequence[SceneObject]) -> list[dict[str, Any]]:
    return [
        {"name": label, "color": _css(color), "spellings": with_plurals(label), "otherNames": other_names(label)}
        for label, color in class_colors(item.label for item in objects).items()
    ]


def _rooms(graph: SceneGraph, space: Space) -> list[dict[str, Any]]:
    """A room's name has its id in it, unless its label alone tells it from the others."""
    namesakes = Counter(room.label for room in graph.rooms)
    colors = class_colors(str(room.id) for room in graph.rooms)
    records, plans = [], dict(enumerate(graph.floors))
    boxes_in = defaultdict(list)
    for item, corners in zip(graph.objects, box_corners(graph.objects), strict=True):
        boxes_in[item.room].append(corners)
    for room in graph.rooms:
        name_place = clearest_place(room, plans.get(room.storey), np.array(graph.up), boxes_in[room.id])
        numbered, polygon = f"{room.label} #{room.id}", space.local(room.polygon, room.storey)
        records.append(
            {
                "id": room.id,
                "name": room.label if namesakes[room.label] == 1 and room.label != PLAIN_ROOM else numbered,
                "color": _css(colors[str(room.id)]),
                "spellings": with_plurals(room.label),
                "otherNames": [numbered, f"{PLAIN_ROOM} #{room.id}"],
                "storey": room.storey,
                "polygon": polygon,
                "namePlace": space.local(name_place, room.storey),
            }
        )
    return records


def _floor(plan: FloorPlan, storey: int, space: Space) -> dict[str, Any]:
    rows, columns = plan.cells.shape
    corners = plan.in_world(plan.cell_m * np.array([(0, 0), (columns, 0), (columns, rows), (0, rows)]))
    return {
        "storey": storey,
        "corners": space.local(corners, storey),
        "outline": space.local(plan_outline(plan), storey),
        "picture": to_text(plan_picture(plan)),
    }


def _walks(graph: SceneGraph, space: Space) -> list[dict[str, Any]]:
    """The camera's path, cut where it goes from one storey to another."""
    walks = itertools.groupby(thinned(graph.camera_path, _MAX_PATH_POINTS), space.storey_of)
    return [{"storey": storey, "points": space.local(np.array(list(points)), storey)} for storey, points in walks]


def _why_empty(graph: SceneGraph) -> str:
    if graph.objects:
        return ""
    if reason := graph.stats.get("why_empty"):
        return f"Why: {str(reason).removeprefix('no objects: ')}"
    match graph.stats.get("frames_fused"):
        case None:
            return "Its file does not say how it was made."
        case 0:
            return f"No frame was fused into it. {_EMPTY_ADVICE}"
        case frames:
            return f"In {frames} frames, nothing was detected often enough, or all was removed. {_EMPTY_ADVICE}"


def page_content(
    graph: SceneGraph, unconfirmed: Sequence[SceneObject] = (), deleted_labels: Mapping[int, str] | None = None
) -> dict[str, Any]:
    """The page shows those `unconfirmed` objects only while they are found or pinned."""
    space, objects = Space(graph), [*graph.objects, *unconfirmed]
    placed = _placed(graph, objects, space)
    return {
        "frame": graph.frame_id,
        "pageFromWorld": {str(storey): space.page_T_world(storey).ravel() for storey in space.storeys},
        "merged": {str(retired): str(heir) for retired, heir in graph.merged.items()},
        "deleted": {str(key): (deleted_labels or {}).get(key, "") for key in graph.deleted},
        "objects": _objects(placed),
        "corners": _floats([each.corners for each in placed]),
        "points": _floats([each.points for each in placed]),
        "boxEdges": BOX_EDGES,
        "labels": _labels(objects),
        "relations": [
            edge._asdict() | {"subject": str(edge.subject), "object": str(edge.object)} for edge in graph.relations
        ],
        "storeys": space.storeys,
        "rooms": _rooms(graph, space),
        "floors": [
            _floor(plan.plan_of(sheet), storey, space)
            for storey, plan in enumerate(graph.floors)
            for sheet in plan.sheets
        ],
        "walks": _walks(graph, space),
        "whyEmpty": _why_empty(graph),
        "whyNoRooms": graph.why_no_rooms,
    }
