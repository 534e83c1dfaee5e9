"""Frames and their 2D scene graphs in, a scene graph out. The fusion node and `nopa run` are both shells round this."""

import copy
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nopa_ros.config import DEFAULT_WORLD_FRAME, Config, load_config
from nopa_ros.core.errors import Contradiction, FrameError, NopaError
from nopa_ros.core.floor_plan import FloorPlan
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.tally import Tally
from nopa_ros.floor.given import plan_arrays, saved_plan
from nopa_ros.floor.surveyor import Job, Surveyor
from nopa_ros.fusion.methods.choice import make_method
from nopa_ros.fusion.moved import recognise_moved
from nopa_ros.fusion.view_fit import fit_to_views
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.edits import Edit, change_for_edit, repeat_edit
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.best_views import WantedLooks
from nopa_ros.naming.second_looks import change_for_looks
from nopa_ros.slam.corrector import Corrector
from nopa_ros.slam.levelling import check_up_axis, follow_gravity
from nopa_ros.storage.map_file import MapState, read_map
from nopa_ros.storage.map_saver import MapSaver
from nopa_ros.storage.map_state import export_state, import_state
from nopa_ros.storage.migrate import from_version_1, with_station_sketches
from nopa_ros.storage.saved_graph import outline_arrays
from nopa_ros.visits.visit import CONTACT_KEYFRAMES, Visit, change_of_world, in_frame, relocalises
from nopa_ros.warm_up import warm_up

_PATIENCE = 5  # Keyframes, or about a second.
#: A map cannot go on under other values of these.
_SHAPE = ("fusion.particles", "fusion.model")


class Mapper:
    def __init__(self, config: Config | None = None, frame_id: str = "") -> None:
        self.config = config = config or load_config()
        self.frame_id = frame_id or config.world_frame or DEFAULT_WORLD_FRAME
        self.notes = Tally()  #: things that look wrong, but do not stop a frame
        self.frames = 0
        self.map = SceneMap(config)
        self._method = make_method(config, self.map)
        self.device = self._method.device
        self._corrector = Corrector(config, self.map, self.notes)
        self._surveyor = Surveyor(self.map)
        self._given_plan: FloorPlan | None = None
        self._saved_plan: FloorPlan | None = None  # It stands in for a given one until the map is carried on.
        self._saver, self._seconds, self._warm = MapSaver(), 0.0, False
        self._wanted_looks = WantedLooks(self.map)
        self.refusal = ""  #: why a resumed map takes no more frames
        self.saved_T_world: np.ndarray | None = None  #: where a resumed map's frame was found to differ from the poses'
        self._visit: Visit | None = None  # until the poses are known to fit a resumed map
        self._as_saved: Mapper | None = None  # meanwhile
        self._follow_world = False
        self.world_T_loaded = np.eye(4)  #: how the graph's frame has moved since, with `follow_world`
        self._world_T_odom: dict[str, np.ndarray | None] = {}  # as last given, by odometry frame

    def configure(self, config: Config) -> None:
        """Change thresholds on the way."""
        self.config = config
        self._method.configure(config)

    def warm_up(self) -> None:
        """Compile or load what fusion needs now, which the first frame would otherwise wait for."""
        warm_up(self.config)
        self._warm = True

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Fuse every one of `detections`, whatever its score."""
        if not self._warm:
            self.warm_up()
        if self.refusal:
            raise Contradiction(self.refusal)
        start, self._saved_plan = time.perf_counter(), None
        frame, closures_before = self._aligned(frame), self._corrector.closures
        if self._visit and not self._as_saved:
            self._as_saved = copy.deepcopy(self, {id(self.notes): self.notes})
            self._visit.begin(self._snapshot())
        follow_gravity(self.map, frame, self.config)
        corrected, revision = self._corrector.follow(frame), self.map.revision
        self._method.update(corrected, detections)
        self._corrector.record(corrected)
        self.frames += 1
        self._seconds += time.perf_counter() - start
        if self._visit and self._as_saved:
            rows = self.map.objects.rows
            is_saved = rows["id"] < self._as_saved.map.next_id
            self._visit.contact += bool((rows["revision"][is_saved] > revision).any())
            if self._corrector.closures > closures_before:
                self._visit.start_over()
            self._visit.add(frame, detections)
            self._settle_visit()

    def pass_over(self, count: int = 1) -> None:
        """Count frames that brought nothing new, and so never came to the detector."""
        self.frames += count
        if self._visit:
            self._visit.frame_count += count

    def _aligned(self, frame: Frame) -> Frame:
        """The frame in the world frame that the map has now."""
        if self.saved_T_world is None:
            return frame
        if relocalises(frame, self._world_T_odom.get(frame.odom_frame), self.saved_T_world):
            if self._follow_world:
                self._change_world(np.linalg.inv(self.saved_T_world))
            self.saved_T_world = None
            return frame
        self._world_T_odom[frame.odom_frame] = frame.world_T_odom
        return frame if self._follow_world else in_frame(self.saved_T_world, frame)

    def _change_world(self, old_T_new: np.ndarray) -> None:
        self.map.apply(change_of_world(self.map, old_T_new))
        self._corrector.change_world(new_T_old := np.linalg.inv(old_T_new))
        self.world_T_loaded = new_T_old @ self.world_T_loaded

    @property
    def in_doubt(self) -> bool:
        """Whether the frames so far clash with the resumed map, and may yet be taken back."""
        return bool(self._visit and self._visit.latest.verdict == "clashing")

    @property
    def is_provisional(self) -> bool:
        """Whether what the frames have done to a resumed map's objects may yet turn out to be an error of origin."""
        return self.in_doubt or bool(self._visit and 0 < self._visit.contact <= CONTACT_KEYFRAMES)

    def check_origin(self) -> None:
        """Judge a second visit by its frames so far. Raises NopaError, and takes them back, if they do not fit."""
        if self.refusal:
            raise Contradiction(self.refusal)
        if self._visit:
            self._visit.conclude()
            self._settle_visit()

    def _settle_visit(self) -> None:
        visit, saved = self._visit, self._as_saved
        if not (visit and saved and visit.is_settled):
            return
        if visit.latest.verdict != "same":
            saved.map.next_id = self.map.next_id  # An id is never used again.
            saved.map.rooms = saved.map.rooms._replace(next_id=self.map.rooms.next_id)
            saved.configure(self.config)
            vars(self).update(vars(saved), _saver=self._saver)
        self._visit = self._as_saved = None
        if visit.latest.verdict == "clashing":
            self.refusal = visit.report()
            raise Contradiction(self.refusal)
        if visit.latest.verdict == "shifted":
            self.notes.add("aligned", visit.report())
            self.saved_T_world = visit.latest.old_T_new
            if self._follow_world:
                self._change_world(self.saved_T_world)
            frames = self.frames + visit.frame_count
            for frame, detections in visit.frames:
                self.add(frame, detections)
            self.frames = frames

    def edit(
        self,
        delete: Sequence[int] = (),
        rename: Mapping[int, str] | None = None,
        merge: Sequence[Sequence[int]] = (),
        restore: Sequence[int] = (),
        rename_rooms: Mapping[int, str] | None = None,
    ) -> None:
        """Correct objects and rooms by id, for good: all, or with a NopaError none. Merges keep the first id."""
        edit = Edit(delete, rename or {}, merge, restore, rename_rooms or {})
        self.map.apply(change_for_edit(self.map, edit, believed_slots(self.map, self.config.fusion)))
        if self._as_saved:
            repeat_edit(self._as_saved.map, edit, self.map.next_id)

    def wanted_looks(
        self, limit: int | None = None, final: bool = False, patience: int = _PATIENCE
    ) -> list[LookRequest]:
        """The views that deserve a second look, most urgent first. A request repeats until it is answered.

        A view waits `patience` keyframes for a better one, unless the recording has ended and this call is `final`.
        """
        last_keyframe = self.map.keyframes.count - (0 if final else patience)
        fusion = self.config.fusion
        slots, min_score = believed_slots(self.map, fusion), fusion.min_object_score if fusion.existence else 0.0
        return self._wanted_looks.requests(slots, last_keyframe, min_score, limit)

    def add_looks(self, looks: Sequence[Look], embedding_model: str) -> None:
        self.map.apply(change_for_looks(self.map, looks, embedding_model, fit_to_views))
        recognise_moved(self.map, self.config.fusion)

    def stats(self) -> dict[str, Any]:
        mean_ms = 1000 * self._seconds / max(self.frames, 1)
        return {
            "frames_fused": self.frames,
            "fusion_ms_mean": mean_ms,
            **self._method.stats(),
            **self._corrector.stats(),
        }

    def use_floor_plan(self, plan: FloorPlan | None) -> None:
        """Take free space and walls from a plan in the world frame, such as Nav2's map; or again from depth."""
        for mapper in filter(None, (self, self._as_saved)):
            mapper._given_plan, mapper._saved_plan = plan, None

    @property
    def _world_T_poses(self) -> np.ndarray:
        """Takes what comes in the poses' frame to the graph's."""
        return np.eye(4) if self.saved_T_world is None or self._follow_world else self.saved_T_world

    @property
    def floor_is_stale(self) -> bool:
        plan = self._given_plan or self._saved_plan
        return self.config.fusion.model == "particles" and not self._surveyor.is_current(self.config, plan)

    def floor_job(self) -> Job | None:
        """What brings the floor plans and the rooms up to date, for a caller who does not want to wait for it."""
        if not self.floor_is_stale:
            return None
        plan = self._given_plan or self._saved_plan
        return self._surveyor.job(self._snapshot(), self.config, plan, self._world_T_poses)

    def graph(self, update_floor: bool = True) -> SceneGraph:
        """Without `update_floor`, the floor plans and the rooms are those of the last update, which costs nothing."""
        if update_floor and (job := self.floor_job()):
            job.finish(job.run())
        graph = self._snapshot()
        return self._surveyor.furnish(graph) if self.config.fusion.model == "particles" else graph

    def _snapshot(self) -> SceneGraph:
        self._corrector.finish()
        objects, relations, merged = self._method.snapshot()
        path, model = self._corrector.trail.points(), self.map.looks.embedding_model
        up, seen = tuple(self.map.up.tolist()), self.map.seen()
        return SceneGraph(
            self.frame_id, objects, relations, merged, path, self.stats(), embedding_model=model, up=up, sketches=seen
        )

    def state(self, update_floor: bool = True) -> MapState:
        """Without `update_floor`, a graph whose floor is out of date is left out, and the map opens more slowly."""
        if self.config.fusion.model != "particles":
            raise NopaError(f"the {self.config.fusion.model} baseline cannot be saved as a map")
        self._corrector.finish()
        outline = outline_arrays(self.graph) if update_floor or not self.floor_is_stale else {}
        values, arrays = export_state(self.map)
        values |= {"frame_id": self.frame_id, "frames": self.frames, "seconds": self._seconds}
        values["settings"] = {
            name: value
            for name, value in self.config.flat().items()
            if name.startswith(("fusion.", "floor.robot", "floor.max_step", "up_axis"))
        }
        if plan := self._given_plan or self._saved_plan:
            arrays |= plan_arrays(replace(plan, world_T_grid=self._world_T_poses @ plan.world_T_grid))
        return MapState(values, arrays | self._corrector.arrays() | outline)

    def save(self, path: Path | str) -> None:
        """Another map that is in the file is kept beside it."""
        if not self.refusal:
            self.check_origin()
        self._saver.save(self.state(), Path(path))

    @staticmethod
    def load(
        path: Path | str, config: Config | None = None, frame_id: str = "", follow_world: bool = False
    ) -> "Mapper":
        """Carry on from a saved map. Without a `config`, with the settings and in the frame that it was saved with.

        If the poses turn out to have another origin, they are moved to the map; with `follow_world`, the map to them.
        """
        saver = MapSaver(Path(path))
        values, arrays = read_map(Path(path))
        try:
            saved = load_config({**values["settings"], "world_frame": values["frame_id"]})
            mapper = Mapper(config or saved, frame_id)
            if mapper.frame_id != saved.world_frame:
                raise NopaError(
                    f"{path} is in the frame {saved.world_frame!r}, not {mapper.frame_id!r}; set world_frame"
                )
            for name in _SHAPE:
                if (was := saved.flat()[name]) != mapper.config.flat()[name]:
                    raise NopaError(f"{path} was made with {name}={was}; set the same to carry on from it")
            if saved.fusion.model != "particles":
                raise ValueError("it holds no particles")
            if values["version"] == 1:
                values, arrays = from_version_1(values, arrays, saved)
            import_state(mapper.map, values, arrays)
            check_up_axis(mapper.map, mapper.config.up_axis, path)
            mapper._visit = Visit(mapper.config, str(path)) if mapper.map.objects.alive.any() else None
            mapper._follow_world = follow_world
            mapper.frames, mapper._seconds = int(values["frames"]), float(values["seconds"])
            mapper._corrector.restore(with_station_sketches(arrays))
            mapper._saver, mapper._saved_plan = saver, saved_plan(arrays)
            mapper._wanted_looks = WantedLooks(mapper.map)
        except (LookupError, TypeError, ValueError, OverflowError, FrameError) as error:
            raise NopaError(f"{path} is not a saved map, or is damaged: {error}") from error
        return mapper
