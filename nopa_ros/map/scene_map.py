"""The map, and the one way to change it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.pose import level_frame
from nopa_ros.core.sketches import Sketches
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.departures import MAX_DEPARTURES, Departure
from nopa_ros.map.keyframes import Keyframe, KeyframeTable
from nopa_ros.map.labels import LabelTable
from nopa_ros.map.looks import Glance, LookTable
from nopa_ros.map.lost import LostObjects
from nopa_ros.map.objects import Objects, ObjectTable
from nopa_ros.map.rooms import RoomBook
from nopa_ros.map.sketch_table import SketchRow, SketchTable
from nopa_ros.map.votes import RelationVotes

_REMEMBERED_MERGES = 1000


@dataclass(slots=True)
class MapChange:
    """Everything that one frame, or one correction, does to a map. Its parts are applied in this order."""

    map_T_world: np.ndarray | None = None
    keyframe: Keyframe | None = None
    revised_keyframes: np.ndarray | None = None  #: new values of known keyframes
    reported_labels: Sequence[int] = ()  #: what the detector found in that keyframe
    without_depth: int = 0  #: how many of those detections had no depth
    objects: Objects | None = None  #: new objects, and new values of known ones
    glances: list[tuple[int, Glance]] = field(default_factory=list)  #: each with its object's id
    embedding_model: str = ""  #: of those glances
    relation_votes: list[tuple[int, int, str]] = field(default_factory=list)  #: subject id, object id, predicate
    ballots: list[tuple[int, int, str, float]] = field(default_factory=list)  #: the same, with a number of votes
    links: list[list[int]] = field(default_factory=list)  #: ids of objects in one affinity cluster
    joined: list[tuple[int, int]] = field(default_factory=list)  #: the slot that is given up, and that of its heir
    removed: list[int] = field(default_factory=list)  #: slots
    departed: list[Departure] = field(default_factory=list)  #: those of the removed that may turn up elsewhere
    renumbered: list[tuple[int, int]] = field(default_factory=list)  #: an object's id, and the departed one's it takes
    sketch: SketchRow | None = None  #: of the keyframe's depth
    bearings: Bearings | None = None
    up_is_sure: bool = False
    rooms: RoomBook | None = None
    room_names: dict[int, str] = field(default_factory=dict)  #: given by hand, by id


class SceneMap:
    """Has a frame of its own, level and near the first camera, so that float32 is exact enough anywhere on Earth."""

    def __init__(self, config: Config) -> None:
        self.map_T_world = np.eye(4)
        self.map_T_world[:3, :3] = level_frame(config.up_axis).T
        self.objects = ObjectTable(config.fusion.particles)
        self.keyframes = KeyframeTable()
        self.labels = LabelTable(config)
        self.looks = LookTable()
        self.relation_votes = RelationVotes()
        self.lost = LostObjects()
        self.merged: dict[int, int] = {}  #: a retired id to the id that took it in
        self.next_id = 0
        self.without_depth = 0  #: detections so far
        self.revision = 0  #: counts the changes
        self.departed: dict[int, Departure] = {}  #: by id, oldest first
        self.sketches = SketchTable()
        self.rooms = RoomBook()
        self.room_names: dict[int, str] = {}
        self.bearings = Bearings() if config.up_axis == "auto" else None  #: None once the up direction is sure

    @property
    def up(self) -> np.ndarray:
        """In the world frame. Rounding keeps an axis exact."""
        return np.asarray(self.map_T_world[2, :3].round(12) + 0.0)

    def seen(self) -> Sketches:
        return self.sketches.in_world(self.keyframes.rows, self.map_T_world)

    def slot_of(self, object_id: int) -> int | None:
        """Of the object with this id, or of the one that took it in."""
        for _ in self.merged:
            if object_id not in self.merged:
                break
            object_id = self.merged[object_id]
        slots = np.flatnonzero(self.objects.alive & (self.objects.rows["id"] == object_id))
        return int(slots[0]) if len(slots) else None

    def apply(self, change: MapChange) -> None:
        self.revision += 1
        if change.map_T_world is not None:
            self.map_T_world = change.map_T_world
            self.lost.clear()  # They have not turned with the map.
        if change.keyframe is not None:
            if self.keyframes.full:
                lists = self.objects.arrays["particles"], self.objects.arrays["views"]
                in_use = [items["keyframe"].ravel() for items in lists]
                self.keyframes.keep_only(np.concatenate([*in_use, self.sketches.keyframes]))
            self.keyframes.append(change.keyframe)
        if change.revised_keyframes is not None:
            self.keyframes.revise(change.revised_keyframes)
        last_reported = self.labels.rows["last_keyframe"]
        for label in change.reported_labels:
            last_reported[label] = self.keyframes.count
        self.without_depth += change.without_depth
        if change.objects is not None and len(change.objects.slots):
            change.objects.rows["revision"] = self.revision
            self.objects.put(change.objects)
            self.next_id = max(self.next_id, max(change.objects.rows["id"].tolist()) + 1)
        for object_id, glance in change.glances:
            self.looks.add(object_id, glance, change.embedding_model, asked_for=change.keyframe is None)
        for subject, target, predicate in change.relation_votes:
            self.relation_votes.add(subject, target, predicate)
        for ballot in change.ballots:
            self.relation_votes.add(*ballot)
        for a, b in change.links:
            self.relation_votes.link(a, b)
        for slot, heir in change.joined:
            self._retire(slot, int(self.objects.rows["id"][heir]))
        for slot in change.removed:
            if change.keyframe is not None:
                self.lost.keep(self.objects.take(np.array([slot])), self.keyframes.count, self.relation_votes)
            self._retire(slot, None)
        for departure in change.departed:
            self.departed[departure.id] = departure
            if len(self.departed) > MAX_DEPARTURES:
                del self.departed[next(iter(self.departed))]
        for retired_id, heir_id in change.renumbered:
            del self.departed[heir_id]
            self.lost[:] = [lost for lost in self.lost if lost.item.rows["id"][0] != heir_id]
            self._retire_id(retired_id, heir_id)
        if change.sketch is not None:
            self.sketches.add(change.sketch)
        if change.bearings is not None:
            self.bearings = None if change.up_is_sure else change.bearings
        if change.rooms is not None:
            self.rooms = change.rooms
        self.room_names |= change.room_names

    def _retire(self, slot: int, heir_id: int | None) -> None:
        self._retire_id(int(self.objects.rows["id"][slot]), heir_id)
        self.objects.remove(slot)

    def _retire_id(self, retired_id: int, heir_id: int | None) -> None:
        self.relation_votes.retire(retired_id, heir_id)
        self.looks.retire(retired_id, heir_id)
        if heir_id is not None:
            self.merged[retired_id] = heir_id
            if len(self.merged) > _REMEMBERED_MERGES:
                del self.merged[next(iter(self.merged))]
