"""The map, and the one way to change it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.pose import level_frame
from nopa_ros.core.sketches import Sketches
from nopa_ros.core.weights import weights_of_setting
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.departures import MAX_DEPARTURES, Departure
from nopa_ros.map.keyframes import Keyframe, KeyframeTable
from nopa_ros.map.labels import LabelTable
from nopa_ros.map.looks import Glance, LookTable
from nopa_ros.map.lost import Lost, LostObjects
from nopa_ros.map.objects import Objects, ObjectTable
from nopa_ros.map.protection import intruders, keep_shapes
from nopa_ros.map.rooms import RoomBook
from nopa_ros.map.sketch_table import SketchRow, SketchTable
from nopa_ros.map.trials import Scope
from nopa_ros.map.votes import RelationVotes

_REMEMBERED_MERGES = 1000


@dataclass(slots=True)
class MapChange:
    """Everything that one frame, or one correction, does to a map. Its parts are applied in this order."""

    map_T_world: np.ndarray | None = None
    opened: Scope | None = None  #: a trial
    keyframe: Keyframe | None = None
    revised_keyframes: np.ndarray | None = None  #: new values of known keyframes
    reported_labels: Sequence[int] = ()  #: what the detector found in that keyframe
    without_depth: int = 0  #: how many of those detections had no depth
    objects: Objects | None = None  #: new objects, and new values of known ones
    sets_shapes: bool = False  #: it is an edit, or moves objects with their views, and so may change any shape
    returned: list[Lost] = field(default_factory=list)  #: those of the new objects that the map had lost
    glances: list[tuple[int, Glance]] = field(default_factory=list)  #: each with its object's id
    embedding_model: str = ""  #: of those glances
    relation_votes: list[tuple[int, int, str]] = field(default_factory=list)  #: subject id, object id, predicate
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
    accepted: Scope | None = None  #: a trial whose work is no longer in doubt
    refused: Scope | None = None  #: a trial whose work leaves the map


class SceneMap:
    """Has a frame of its own, level and near the first camera, so that float32 is exact enough anywhere on Earth."""

    def __init__(self, config: Config) -> None:
        self.map_T_world = np.eye(4)
        self.map_T_world[:3, :3] = level_frame(config.up_axis).T
        self.objects = ObjectTable(config.fusion.particles)
        self.keyframes = KeyframeTable()
        self.labels = LabelTable(config)
        self.looks = LookTable()
        self.weights = weights_of_setting(config.weights)  #: of the verdict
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
        self.trials: list[Scope] = []  #: those that are open

    @property
    def up(self) -> np.ndarray:
        """In the world frame. Rounding keeps an axis exact."""
        return np.asarray(self.map_T_world[2, :3].round(12) + 0.0)

    def seen(self) -> Sketches:
        return self.sketches.in_world(self.keyframes.rows, self.map_T_world)

    def trials_of(self, camera: int) -> int:
        """The bits of the trials that a camera's next frame is under."""
        return sum(scope.bit for scope in self.trials if scope.camera in (None, camera))

    def keyframes_on(self, scope: Scope) -> np.ndarray:
        """For each row of the table of keyframes, whether it is on this trial."""
        return scope.covers(self.keyframes.rows["number"], self.keyframes.rows["camera"])

    def slots_on(self, scope: Scope) -> np.ndarray:
        return np.flatnonzero(self.objects.rows["trials"] & scope.bit)

    def trials_by_keyframe(self) -> np.ndarray:
        none = np.zeros(len(self.keyframes.rows), np.int64)
        return sum((scope.bit * self.keyframes_on(scope) for scope in self.trials), none)

    def keyframes_under(self, trials: int) -> np.ndarray:
        """The rows of the keyframes that are under just these trials. The poses of others may have another origin."""
        return self.keyframes.rows[self.trials_by_keyframe() == trials] if self.trials else self.keyframes.rows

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
        if change.opened:
            self.trials.append(change.opened)
        trials = 0
        if change.keyframe is not None:
            if self.keyframes.full:
                self.keyframes.keep_only(self._keyframes_in_use())
            self.keyframes.append(change.keyframe)
            if self.trials and change.objects is not None:
                change.objects.rows["trials"] = trials = self.trials_of(change.keyframe.camera)
        if change.revised_keyframes is not None:
            self.keyframes.revise(change.revised_keyframes)
        last_reported = self.labels.rows["last_keyframe"]
        for label in change.reported_labels:
            last_reported[label] = self.keyframes.count
        self.without_depth += change.without_depth
        if change.objects is not None and len(change.objects.slots):
            if not change.sets_shapes and self.objects.is_fixed.any():
                self._protect_edits(change, change.objects)
            change.objects.rows["revision"] = self.revision
            self.objects.put(change.objects)
            self.next_id = max(self.next_id, max(change.objects.rows["id"].tolist()) + 1)
        for lost in change.returned:
            self._take_back(lost)
        for object_id, glance in change.glances:
            self.looks.add(object_id, glance, change.embedding_model, asked_for=change.keyframe is None)
        for subject, target, predicate in change.relation_votes:
            self.relation_votes.add(subject, target, predicate)
        for a, b in change.links:
            self.relation_votes.link(a, b)
        for slot, heir in change.joined:
            self._retire(slot, int(self.objects.rows["id"][heir]))
        for slot in change.removed:
            if change.keyframe is not None:
                item = self.objects.take(np.array([slot]))
                self.lost.keep(item, self.keyframes.count, self.relation_votes, self.looks)
            self._retire(slot, None)
        for departure in change.departed:
            self.departed[departure.id] = departure
            if len(self.departed) > MAX_DEPARTURES:
                del self.departed[next(iter(self.departed))]
        for retired_id, heir_id in change.renumbered:
            del self.departed[heir_id]
            self.lost[:] = [lost for lost in self.lost if lost.item.rows["id"][0] != heir_id]
            self._retire_id(retired_id, heir_id)
        if change.objects is not None and (change.glances or change.joined or change.renumbered or change.sets_shapes):
            self.erase_photos(change.objects.rows)
        if change.sketch is not None:
            self.sketches.add(change.sketch, trials)
        if change.bearings is not None:
            self.bearings = None if change.up_is_sure else change.bearings
        if change.rooms is not None:
            self.rooms = change.rooms
        self.room_names |= change.room_names
        if change.accepted:
            self._accept(change.accepted)
        if change.refused:
            self._refuse(change.refused)

    def _keyframes_in_use(self) -> np.ndarray:
        """The numbers of those that something would have to move with, even an object that is lost."""
        lists = [self.objects.arrays["particles"], self.objects.arrays["views"]]
        lists += [items for lost in self.lost for items in (lost.item.particles, lost.item.views)]
        return np.concatenate([self.sketches.keyframes, *(items["keyframe"].ravel() for items in lists)])

    def _protect_edits(self, change: MapChange, objects: Objects) -> None:
        """Take out of a change what would undo a correction by hand."""
        keep_shapes(self.objects, objects)
        is_vacated = objects.rows["deleted"] & np.isin(objects.slots, change.removed)
        objects.rows["vacated"] |= is_vacated
        spared = {slot for pair in change.joined for slot in pair}
        unwanted = set(intruders(self.objects, objects, self.labels.rows["kind"])) - spared
        change.removed = sorted(unwanted.union(change.removed) - set(objects.slots[is_vacated].tolist()))

    def erase_photos(self, rows: np.ndarray) -> None:
        """Of those of these objects that may have none."""
        for object_id in rows["id"][rows["deleted"] | rows["no_photo"]].tolist():
            self.looks.erase_photo(object_id)

    def _take_back(self, lost: Lost) -> None:
        object_id, ids = int(lost.item.rows["id"][0]), self.objects.rows["id"][self.objects.alive]
        self.departed.pop(object_id, None)
        if lost.appearance:
            self.looks.of[object_id] = lost.appearance
        for subject, target, predicate, votes in lost.votes:
            # A vote between two objects that return together is with the one that was lost first.
            if subject in ids and target in ids:
                self.relation_votes.add(subject, target, predicate, votes)

    def _accept(self, scope: Scope) -> None:
        self.trials.remove(scope)
        objects = self.objects.take(self.slots_on(scope))
        for rows in (objects.rows, *(lost.item.rows for lost in self.lost)):
            rows["trials"] &= ~scope.bit
        self.objects.put(objects)
        self.sketches = self.sketches.regrouped(self.keyframes.rows, self.trials_by_keyframe())

    def _refuse(self, scope: Scope) -> None:
        self.trials.remove(scope)
        for slot in self.slots_on(scope).tolist():
            self._retire(slot, None)
        self.lost[:] = [lost for lost in self.lost if not lost.item.rows["trials"][0] & scope.bit]
        self.keyframes.restore(self.keyframes.rows[~self.keyframes_on(scope)])
        count = self.keyframes.count = max(self.keyframes.count, scope.since - 1)
        # The numbers of the keyframes after that one are given out again, so nothing may go on counting from them.
        kept = self.keyframes.rows["number"]
        self.departed = {
            key: gone
            for key, gone in self.departed.items()
            if gone.last_keyframe < scope.since or gone.last_keyframe in kept
        }
        np.minimum(self.objects.rows["edited_at"], max(count, 1), out=self.objects.rows["edited_at"])
        self.sketches = self.sketches.regrouped(self.keyframes.rows, self.trials_by_keyframe())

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
