"""Objects and rooms as the JSON records that `nopa query`, `nopa rooms` and the MCP tools answer with."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.questions.query import distances_m
from nopa_ros.questions.search import Answer
from nopa_ros.questions.text import area_m2
from nopa_ros.storage.floor_records import room_record
from nopa_ros.storage.graph_file import object_record


def object_answers(
    graph: SceneGraph, objects: Sequence[SceneObject], near: Sequence[float] | None = None
) -> list[dict[str, Any]]:
    """As in graph.json, without what is bulky, and with the room's label and the distance from `near`."""
    labels: dict[int | None, str] = {room.id: room.label for room in graph.rooms}
    records = [
        object_record(item, False) | {"room_label": labels.get(item.room), "confirmed": item.confirmed}
        for item in objects
    ]
    if near is not None:
        for record, metres in zip(records, distances_m(graph, objects, near), strict=True):
            record["distance"] = round(metres, 3)
    return records


def answer_in_words(answer: Answer) -> dict[str, Any]:
    """All that an answer says besides its objects."""
    return {
        "understood": answer.understood,
        "not_understood": list(answer.not_understood),
        "reply": answer.reply,
        "why_empty": answer.why_empty,
    }


def room_answers(graph: SceneGraph) -> list[dict[str, Any]]:
    """As in graph.json, with the area and the number of objects."""
    counts = Counter(item.room for item in graph.objects)
    return [
        room_record(room) | {"area_m2": round(area_m2(room), 2), "objects": counts[room.id]} for room in graph.rooms
    ]
