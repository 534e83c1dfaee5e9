"""`graph.json`."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import orjson

from nopa_ros.core.blobs import embedding_to_text, to_text
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import read_content, write_file
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.storage.floor_records import floor_record, room_record
from nopa_ros.storage.graph_reader import ALL_DETAILS, Detail, read_graph
from nopa_ros.storage.sketch_records import sketches_to_records

FORMAT, VERSION = "nopa-scene-graph", 1
_DECIMALS = 4


def _rounded(values: Any, decimals: int = _DECIMALS) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64).round(decimals)


def _outline_record(item: SceneObject) -> dict[str, Any]:
    return {
        "id": item.id,
        "label": item.label,
        "score": item.score,
        "centroid": item.centroid,
        "box": item.box._asdict(),
        "sightings": item.sightings,
        "first_seen_ns": item.first_seen_ns,
        "last_seen_ns": item.last_seen_ns,
        "room": item.room,
        "mount": item.mount,
        "confirmed": item.confirmed,
    }


def object_record(item: SceneObject, particles: bool = True) -> dict[str, Any]:
    """Without `particles`, the embedding and the photo are left out too."""
    record = _outline_record(item)
    record["score"] = round(item.score, _DECIMALS)
    record["centroid"] = [round(value, _DECIMALS) for value in item.centroid]
    record["box"] = {
        name: [round(value, 6 if name == "orientation" else _DECIMALS) for value in values]
        for name, values in record["box"].items()
    }
    if particles:
        record["particles"] = _rounded(item.particles)
        if item.embedding is not None:
            record["embedding"] = embedding_to_text(item.embedding)
        if item.photo:
            record["photo"] = to_text(item.photo)
    return record


def _file_bytes(
    graph: SceneGraph, record_of: Callable[[SceneObject], Any], relations: list[Any], seen: list[Any]
) -> bytes:
    record = {
        "format": FORMAT,
        "version": VERSION,
        "frame_id": graph.frame_id,
        "up": _rounded(graph.up, 6),
        "embedding_model": graph.embedding_model,
        "objects": list(map(record_of, graph.objects)),
        "unconfirmed": list(map(record_of, graph.unconfirmed)),
        "relations": relations,
        "rooms": [room_record(room) for room in graph.rooms],
        "why_no_rooms": graph.why_no_rooms,
        "floors": [floor_record(plan) for plan in graph.floors],
        "merged": {str(old): new for old, new in graph.merged.items()},
        "deleted": list(graph.deleted),
        "camera_path": _rounded(graph.camera_path),
        "seen": seen,
        "stats": dict(graph.stats),
    }
    return orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def graph_bytes(graph: SceneGraph) -> bytes:
    relations = [edge._replace(score=round(edge.score, _DECIMALS))._asdict() for edge in graph.relations]
    return _file_bytes(graph, object_record, relations, sketches_to_records(graph.sketches))


def outline_bytes(graph: SceneGraph) -> bytes:
    """A graph.json without particles, embeddings, photos and `seen`, whose objects and relations are not rounded."""
    relations = [edge._asdict() for edge in graph.relations]
    return _file_bytes(graph, _outline_record, relations, [])


def save_graph(graph: SceneGraph, path: Path | str) -> None:
    write_file(Path(path), graph_bytes(graph))


class _Heading(msgspec.Struct):
    format: str
    version: int


def _refusal(content: memoryview, error: Exception) -> str:
    """What to say about a file that did not read, with the most basic cause first."""
    try:
        str(content, "utf-8")
    except UnicodeDecodeError:
        return "is not UTF-8 text; save it as UTF-8"
    with suppress(ValueError, RecursionError):
        heading = msgspec.json.decode(content, type=_Heading)
        if heading.format == FORMAT and heading.version > VERSION:
            return f"is format version {heading.version}, newer than this release's {VERSION}; upgrade nopa_ros"
    return f"is not a scene graph file: {error}"


def read_graph_file(path: Path, details: Collection[Detail] = ALL_DETAILS, only: int | None = None) -> SceneGraph:
    content = read_content(path)
    try:
        return read_graph(content, details, only)
    except (ValueError, RecursionError) as error:
        raise NopaError(f"{path} {_refusal(content, error)}") from error
