"""The text of a graph.json as a graph. The bulky parts that a caller does not ask for are passed over unread."""

import gc
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from nopa_ros.core.blobs import unit_embeddings
from nopa_ros.core.graph import Box, Mount, Relation, SceneGraph, SceneObject, Source, Vector
from nopa_ros.storage.floor_records import FloorRecord, RoomId, RoomRecord, check_rooms
from nopa_ros.storage.record_types import Finite, FourNumbers, Point
from nopa_ros.storage.sketch_records import SketchRecord, sketches_from_records

#: The parts of a graph that are slow to read, and that most questions do without. The rest is its outline.
Detail = Literal["particles", "embeddings", "photos", "seen", "floors"]
ALL_DETAILS: frozenset[Detail] = frozenset(get_args(Detail))

_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_STAMPS = Meta(ge=0, lt=2**31 * 10**9)
_Stamp = Annotated[int, _STAMPS] | Annotated[float, _STAMPS]  # Some JSON tools write large numbers as floats.
_NO_ITEMS, _NULL, _NO_POINTS = Raw(b"[]"), Raw(b"null"), np.zeros((0, 3))
_POINTS, _BASE64 = msgspec.json.Decoder(list[Vector]), msgspec.json.Decoder(bytes | None)


def _points(text: Raw, what: str) -> np.ndarray:
    try:
        return np.fromiter(chain.from_iterable(_POINTS.decode(text)), float).reshape(-1, 3)
    except ValueError as error:
        raise ValueError(f"{what} must be a list of [x, y, z]") from error


def _blob(text: Raw, what: str) -> bytes | None:
    try:
        return _BASE64.decode(text) or None
    except ValueError as error:
        raise ValueError(f"{what} is not base64") from error


def _records(text: Raw, kind: Any, name: str) -> Any:
    try:
        return msgspec.json.decode(text, type=list[kind], strict=False)
    except ValueError as error:
        raise ValueError(f"in `{name}`: {error}") from error


class _Box(Struct):
    center: Point
    size: Point
    orientation: FourNumbers


class _Object(Struct):
    id: _Whole
    label: str
    score: Finite
    centroid: Point
    particles: Raw = _NO_ITEMS
    box: _Box | None = None
    sightings: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    first_seen_ns: _Stamp = 0
    last_seen_ns: _Stamp = 0
    embedding: Raw = _NULL
    photo: Raw = _NULL
    room: RoomId | None = None
    mount: Mount = ""

    def _read_particles(self) -> np.ndarray:
        return _points(self.particles, f"the particles of object {self.id}")

    def _read_box(self) -> Box:
        """Where there is none, the bounds of the particles."""
        if self.box is None:
            particles = self._read_particles()
            extent = particles if len(particles) else np.array([self.centroid])
            low, high = extent.min(0), extent.max(0)
            return Box(tuple(((low + high) / 2).tolist()), tuple((high - low).tolist()), (0.0, 0.0, 0.0, 1.0))
        if not 0.9 < math.hypot(*self.box.orientation) < 1.1:
            raise ValueError(f"the orientation of object {self.id} must be a unit quaternion")
        return Box(self.box.center, self.box.size, self.box.orientation)

    def build(self, details: Collection[Detail], embedding: np.ndarray | None, confirmed: bool) -> SceneObject:
        particles = self._read_particles() if "particles" in details else _NO_POINTS
        photo = _blob(self.photo, f"the photo of object {self.id}") if "photos" in details else None
        seen = self.sightings, int(self.first_seen_ns), int(self.last_seen_ns)
        return SceneObject(
            self.id,
            self.label,
            self.score,
            self.centroid,
            particles,
            self._read_box(),
            *seen,
            embedding,
            photo,
            self.room,
            self.mount,
            confirmed,
        )


class _Relation(Struct):
    subject: int
    object: int
    predicate: str
    score: Finite
    source: Source = "observed"


class _Graph(Struct):
    format: Literal["nopa-scene-graph"]
    version: Literal[1]
    frame_id: str
    objects: list[_Object]
    unconfirmed: list[_Object] = []
    up: Point = (0.0, 0.0, 1.0)
    embedding_model: str = ""
    relations: list[_Relation] = []
    rooms: list[RoomRecord] = []
    why_no_rooms: str = ""
    floors: Raw = _NO_ITEMS
    merged: dict[_Whole, _Whole] = {}
    deleted: list[_Whole] = []
    camera_path: Raw = _NO_ITEMS
    seen: Raw = _NO_ITEMS
    stats: dict[str, Any] = {}


def _embeddings(objects: list[_Object]) -> dict[int, np.ndarray]:
    """By id."""
    blobs = {item.id: blob for item in objects if (blob := _blob(item.embedding, f"the embedding of object {item.id}"))}
    if len(set(map(len, blobs.values()))) > 1:
        raise ValueError("the objects' embeddings differ in length")
    vectors = [np.frombuffer(blob, "<f2") for blob in blobs.values()]
    return dict(zip(blobs, unit_embeddings(vectors), strict=True)) if vectors else {}


def _check(graph: SceneGraph) -> None:
    check_rooms(graph.rooms, {item.room for item in graph.everything})
    if not 0.99 < math.hypot(*graph.up) < 1.01:
        raise ValueError("up must be a unit vector")
    if len(graph.by_id.keys() | {item.id for item in graph.unconfirmed}) < len(graph.everything):
        raise ValueError("two objects have the same id")
    if unknown := {end for relation in graph.relations for end in relation[:2]} - graph.by_id.keys():
        raise ValueError(f"a relation names object {min(unknown)}, which is not there")


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large graph parses to very many small objects, and searching them for cycles would double the time."""
    resume = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    try:
        yield
    finally:
        resume()


@collector_paused()
def read_graph(text: memoryview, details: Collection[Detail], only: int | None = None) -> SceneGraph:
    """With `only`, just the object of that id, or its heir, gets its details. Raises ValueError for a bad text."""
    parsed = msgspec.json.decode(text, type=_Graph, strict=False)
    everything = parsed.objects + parsed.unconfirmed
    detailed = [item for item in everything if only is None or item.id == parsed.merged.get(only, only)]
    embeddings, ids = _embeddings(detailed) if "embeddings" in details else {}, {item.id for item in detailed}
    seen = _records(parsed.seen, SketchRecord, "seen") if "seen" in details else []
    floors = _records(parsed.floors, FloorRecord, "floors") if "floors" in details else []

    def built(records: list[_Object], confirmed: bool) -> list[SceneObject]:
        return [item.build(details if item.id in ids else (), embeddings.get(item.id), confirmed) for item in records]

    graph = SceneGraph(
        parsed.frame_id,
        built(parsed.objects, confirmed=True),
        [Relation(edge.subject, edge.object, edge.predicate, edge.score, edge.source) for edge in parsed.relations],
        parsed.merged,
        _points(parsed.camera_path, "camera_path"),
        parsed.stats,
        embedding_model=parsed.embedding_model,
        up=parsed.up,
        deleted=parsed.deleted,
        sketches=sketches_from_records(seen),
        floors=[record.build() for record in floors],
        rooms=[record.build() for record in parsed.rooms],
        why_no_rooms=parsed.why_no_rooms,
        unconfirmed=built(parsed.unconfirmed, confirmed=False),
    )
    _check(graph)
    return graph
