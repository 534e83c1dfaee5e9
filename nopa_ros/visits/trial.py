"""Work that is in doubt: it is mapped by itself, and then either merged with the trusted map or set aside."""

import math
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from nopa_ros.builder import MapBuilder
from nopa_ros.checkpoint import state_of_part
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.sketches import Sketches
from nopa_ros.fusion.moved import departures, recognise_moved
from nopa_ros.fusion.sketching import sketch
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.scene_map import MapChange
from nopa_ros.map.trials import Scope
from nopa_ros.naming.describing import describe
from nopa_ros.naming.verdict import is_guessed
from nopa_ros.storage.map_saver import MapSaver
from nopa_ros.visits.changes import have_left
from nopa_ros.visits.registration import (
    SAME_M,
    Registration,
    agrees,
    is_in_view,
    register,
    share_come,
    share_familiar,
    share_gone,
)

_FIRST_CHECK, _CHECK_GROWTH, _MAX_CHECK_GAP = 10, 1.3, 25  # In keyframes. Checks grow rarer while nothing is settled.
_ENOUGH_CONTACT = 100  # Keyframes among trusted objects after which views that have not clashed are believed.
_LATEST_VIEWS = 60  # The trial is compared by these sketches and what was seen meanwhile, however long it has been.
# In another place, more of the furniture has gone, more of the surfaces have come, and fewer objects are familiar.
_FEW_GONE, _FEW_COME, _MANY_FAMILIAR = 0.25, 0.08, 0.4
_MAX_TRIALS = 62  # Each takes a bit of a signed 64-bit number.
_MAX_PAUSE_S = 2.0  # A camera keeps its speed for no longer than this.


def view_agrees(builder: MapBuilder, frame: Frame) -> bool | None:
    """Whether the frame shows what the map has seen in that place; None if it has seen too little there."""
    scene, fusion = builder.map, builder.config.fusion
    bounds, image = sketch(frame.depth_m, frame.depth_camera, fusion.min_depth_m, fusion.max_depth_m)
    seen, view = scene.seen(), Sketches(frame.world_T_camera[None], np.array([bounds]), [image])
    up = tuple(scene.up.tolist())
    return agrees(SceneGraph("", [], [], up=up, sketches=seen), SceneGraph("", [], [], up=up, sketches=view))


def carries_on(builder: MapBuilder, frame: Frame) -> bool:
    """Whether a camera is just where the map last had it going, and sees what it saw. That needs no trial."""
    scene, keyframes = builder.map, builder.map.keyframes.rows
    own = keyframes[keyframes["camera"] == scene.keyframes.camera_index(frame.camera_name)][-2:]
    if not len(own):
        return False
    places, stamps_s = own["map_T_camera"][:, :3, 3], (own["stamp_ns"] - frame.stamp_ns) / 1e9
    place, is_straight_after = (scene.map_T_world @ frame.world_T_camera)[:3, 3], -_MAX_PAUSE_S < stamps_s[0] < 0
    off_m = math.dist(place, places[-1])
    if is_straight_after and len(own) == 1:  # One view gives no speed.
        off_m = 0.0
    elif is_straight_after and stamps_s[0] < stamps_s[1] < 0:
        ahead = places[1] + (places[1] - places[0]) * stamps_s[1] / (stamps_s[0] - stamps_s[1])
        off_m = min(off_m, math.dist(place, ahead))
    if off_m > SAME_M:
        return False
    verdict = view_agrees(builder, frame)
    return bool(is_straight_after) if verdict is None else verdict


class Trial:
    """From now on, the frames of one camera, or of all, are kept apart from the trusted objects."""

    def __init__(self, builder: MapBuilder, camera_name: str | None = None, sound_until_ns: float = math.inf) -> None:
        """What the map has first seen after `sound_until_ns` may be as wrong as the trial, and does not bear it out."""
        self._builder, self._scene, self._sound_until_ns = builder, builder.map, sound_until_ns
        scene, used = builder.map, {scope.bit for scope in builder.map.trials}
        if len(used) >= _MAX_TRIALS:
            raise FrameError("too_many_cameras", f"at most {_MAX_TRIALS} cameras can be checked at once")
        bit = next(1 << place for place in range(_MAX_TRIALS) if 1 << place not in used)
        camera = None if camera_name is None else scene.keyframes.camera_index(camera_name)
        self._scope = Scope(bit, scene.keyframes.count + 1, camera)
        scene.apply(MapChange(opened=self._scope))
        self.frames = 0  #: that it holds, those that were passed over included
        self.latest = Registration("unknown", np.eye(4), 0, np.nan)  #: how it compared with the trusted objects
        self.contact = 0  #: keyframes, up to the last comparison, that had trusted objects in view
        self._compared = scene.keyframes.count  # The keyframe of that comparison.
        self._next_check = self._compared + _FIRST_CHECK
        self._may_tilt_map = scene.bearings is not None and camera is not None

    @property
    def is_due(self) -> bool:
        return self._scene.keyframes.count >= self._next_check

    def _sketches(self, is_wanted: np.ndarray) -> tuple[Sketches, np.ndarray]:
        """Those of some rows of the table of keyframes, and their keyframes' numbers."""
        numbers = self._scene.sketches.keyframes
        wanted = np.flatnonzero(np.isin(numbers, self._scene.keyframes.rows["number"][is_wanted]))
        return self._scene.seen().subset(wanted.tolist()), numbers[wanted]

    def _trusted(self) -> SceneGraph:
        scene, graph = self._scene, self._builder.snapshot()
        ids = set(scene.objects.rows["id"][scene.objects.under(0)].tolist())
        objects = [item for item in graph.objects if item.id in ids and item.first_seen_ns <= self._sound_until_ns]
        is_sound = scene.keyframes.rows["stamp_ns"] <= self._sound_until_ns
        sketches, _ = self._sketches((scene.trials_by_keyframe() == 0) & is_sound)
        return replace(graph, objects=objects, relations=[], sketches=sketches)

    def _latest_work(self) -> tuple[SceneGraph, Sketches]:
        """What it has lately seen, and the sketches that have come since the last comparison."""
        scene, fusion = self._scene, self._builder.config.fusion
        sketches, numbers = self._sketches(scene.keyframes_on(self._scope))
        since = numbers[-_LATEST_VIEWS] if len(numbers) > _LATEST_VIEWS else self._scope.since
        slots = np.intersect1d(believed_slots(scene, fusion, with_doubles=True), scene.slots_on(self._scope))
        slots = slots[scene.objects.rows["last_keyframe"][slots] >= since]
        described = zip(describe(scene, slots), is_guessed(scene.objects.rows[slots], scene.weights), strict=True)
        objects = [item for (item, _), guessed in described if not guessed or item.score >= fusion.min_object_score]
        latest, fresh = (sketches.subset(np.flatnonzero(numbers >= n).tolist()) for n in (since, self._compared + 1))
        return SceneGraph("", objects, [], up=tuple(scene.up.tolist()), sketches=latest), fresh

    def comparison(self) -> Registration:
        """What `compare` would find, but this changes nothing."""
        found = register(self._trusted(), self._latest_work()[0])
        return self.latest if found.verdict == "unknown" and self.latest.verdict == "clashing" else found

    def compare(self) -> Registration:
        """A clash stands until later views of the trusted objects settle it."""
        count, compared = self._scene.keyframes.count, self._compared
        self._next_check = count + min(math.ceil((_CHECK_GROWTH - 1) * (count - self._scope.since + 1)), _MAX_CHECK_GAP)
        if self._scene.objects.under(0).any():
            trusted, (work, fresh) = self._trusted(), self._latest_work()
            found, has_contact = register(trusted, work), is_in_view(trusted, fresh)
            self.contact += (count - compared) * has_contact
            if found.verdict != "unknown" or has_contact:
                self.latest = found
        self._compared = count
        return self.latest

    def is_in_known_place(self) -> bool:
        """Whether its clash may come of drift, or of a change: a gate has shut, or a room has been cleared."""
        trusted, (sketches, _) = self._trusted(), self._sketches(self._scene.keyframes_on(self._scope))
        if not (sketches.images and trusted.sketches.images):
            return True
        familiar = share_familiar(trusted, self._latest_work()[0])
        has_stayed = share_gone(trusted, sketches, least=2) < _FEW_GONE and familiar != 0
        return has_stayed or familiar > _MANY_FAMILIAR or share_come(trusted, sketches) < _FEW_COME

    @property
    def is_borne_out(self) -> bool:
        """Whether the trusted objects have confirmed the poses, or have long been in view without a clash."""
        verdict = self.latest.verdict
        return verdict == "same" or (verdict in ("unknown", "alike") and self.contact >= _ENOUGH_CONTACT)

    def start_over(self) -> None:
        """Its poses have been corrected, so the comparisons so far no longer hold."""
        self.latest, self.contact = Registration("unknown", np.eye(4), 0, np.nan), 0
        self._next_check = min(self._next_check, self._scene.keyframes.count + _FIRST_CHECK)

    def move(self, new_T_old: np.ndarray) -> None:
        """Move its work, and the poses that are still to come, in the world frame. It must cover all cameras."""
        scene, builder = self._scene, self._builder
        keyframes = scene.keyframes.rows[scene.keyframes_on(self._scope)]
        motion = scene.map_T_world @ new_T_old @ np.linalg.inv(scene.map_T_world)
        builder.corrector.mover.move(keyframes, np.tile(motion, (len(keyframes), 1, 1)))
        builder.corrector.move_poses(self._scope.since, new_T_old)
        builder.world_T_poses = new_T_old @ builder.world_T_poses

    def _seen_to_be_gone(self) -> list[int]:
        """The ids of the trusted objects, those that were deleted included, whose places it has seen empty."""
        scene, trusted = self._scene, self._trusted()
        deleted = np.flatnonzero(scene.objects.under(0) & scene.objects.rows["deleted"])
        objects = [*trusted.objects, *(item for item, _ in (describe(scene, deleted) if len(deleted) else ()))]
        views, _ = self._sketches(scene.trials_by_keyframe() == self._scope.bit)
        return [item.id for item in compress(objects, have_left(replace(trusted, objects=objects), views))]

    def accept(self) -> None:
        """Its objects join their doubles, and what it has seen to be gone leaves the map."""
        scene, table, corrector = self._scene, self._scene.objects, self._builder.corrector
        gone, slots = self._seen_to_be_gone(), scene.slots_on(self._scope)
        scene.apply(MapChange(accepted=self._scope))
        corrector.mover.meet(slots)
        corrector.finish()
        is_gone = table.alive & np.isin(table.rows["id"], gone) & (table.rows["last_keyframe"] < self._scope.since)
        objects = table.take(np.flatnonzero(is_gone))
        objects.rows["seen_through"] = 1
        departed = departures(scene, objects, np.arange(len(objects.slots)))
        scene.apply(MapChange(objects=objects, removed=objects.slots.tolist(), departed=departed))
        # Written again, its objects are held against the corrections by hand, from which the trial kept them apart.
        scene.apply(MapChange(objects=table.take(slots[table.alive[slots]])))
        recognise_moved(scene, self._builder.config.fusion)

    def save_apart(self, path: Path) -> str:
        """Write its work as a map of its own. Returns a sentence that says so."""
        try:
            MapSaver().save(state_of_part(self._builder, self._scope, self.frames), path)
        except NopaError as error:
            return f"What was mapped meanwhile could not be set aside: {error}"
        return f"What was mapped meanwhile is set aside as {path}"

    def set_aside(self, path: Path | None) -> str:
        """Its work leaves the map, for a file of its own if there is a `path`. Returns a sentence that says so."""
        scene, builder = self._scene, self._builder
        outcome = self.save_apart(path) if path else "What was mapped meanwhile has left the map"
        numbers = builder.corrector.keyframes_on(self._scope)
        scene.apply(MapChange(refused=self._scope, bearings=Bearings() if self._may_tilt_map else None))
        builder.corrector.forget(numbers)
        builder.frames -= self.frames
        return outcome
