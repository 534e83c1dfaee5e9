"""The 3D scene graph: a snapshot that is usable without the mapper. Lengths are metres in `frame_id`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from nopa_ros.core.floor_plan import FloorPlan, Room
from nopa_ros.core.sketches import Sketches

Source = Literal["observed", "propagated", "geometric"]
Mount = Literal["floor", "wall", ""]
Vector = tuple[float, float, float]
DOUBTFUL_SCORE = 0.55  #: Nearly half of the objects that score less are wrong; see docs/method.md.


class Box(NamedTuple):
    """An oriented box whose own z axis points up."""

    center: Vector
    size: Vector
    orientation: tuple[float, float, float, float]  #: quaternion x, y, z, w


@dataclass(frozen=True, eq=False, slots=True)
class SceneObject:
    id: int
    label: str
    score: float
    centroid: Vector
    particles: np.ndarray  #: (n, 3)
    box: Box
    sightings: int = 0
    first_seen_ns: int = 0
    last_seen_ns: int = 0
    embedding: np.ndarray | None = None  #: (E,) float32 of unit length, by the graph's `embedding_model`
    photo: bytes | None = field(default=None, repr=False)  #: JPEG
    room: int | None = None  #: the id of the room that it is in
    mount: Mount = ""  #: whether it stands on the floor or hangs on a wall; empty for neither, or if unknown
    confirmed: bool = True  #: false for one of a graph's `unconfirmed`

    @property
    def is_doubtful(self) -> bool:
        return not self.confirmed or self.score < DOUBTFUL_SCORE


class Relation(NamedTuple):
    """`subject predicate object`, as in "cup on table"; both are object ids."""

    subject: int
    object: int
    predicate: str
    score: float
    source: Source


@dataclass(frozen=True, eq=False)
class SceneGraph:
    frame_id: str
    objects: Sequence[SceneObject]
    relations: Sequence[Relation]
    merged: Mapping[int, int] = field(default_factory=dict)  #: retired id to the id that took it in
    camera_path: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    stats: Mapping[str, Any] = field(default_factory=dict)
    embedding_model: str = ""  #: what made the objects' embeddings; a search encodes its text with the same model
    up: Vector = (0.0, 0.0, 1.0)  #: of unit length
    sketches: Sketches = field(default_factory=Sketches)  #: what the cameras have looked at
    floors: Sequence[FloorPlan] = ()  #: one for each storey, lowest first
    rooms: Sequence[Room] = ()
    why_no_rooms: str = ""  #: empty if there are rooms, or if they were never looked for
    #: What was seen, but is too doubtful to be among the `objects`. It has no relations, and only a search finds it.
    unconfirmed: Sequence[SceneObject] = ()
    deleted: Sequence[int] = ()  #: the ids that were deleted by hand, and can be restored

    @cached_property
    def by_id(self) -> Mapping[int, SceneObject]:
        return {item.id: item for item in self.objects}

    @property
    def everything(self) -> list[SceneObject]:
        """The objects, and then the unconfirmed."""
        return [*self.objects, *self.unconfirmed]

    def lookup(self, id: int) -> SceneObject | None:
        """The object of this id, confirmed or not, or the one that took it in."""
        id = self.merged.get(id, id)
        return self.by_id.get(id) or next((item for item in self.unconfirmed if item.id == id), None)

    @cached_property
    def rooms_by_id(self) -> Mapping[int, Room]:
        return {room.id: room for room in self.rooms}
