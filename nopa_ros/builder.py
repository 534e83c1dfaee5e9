"""Fuses frames into one map, and answers from it. `Mapper` adds resuming and saving."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nopa_ros.config import DEFAULT_WORLD_FRAME, Config, load_config
from nopa_ros.core.floor_plan import FloorPlan
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.tally import Tally
from nopa_ros.floor.surveyor import Job, Surveyor
from nopa_ros.fusion.methods.choice import make_method
from nopa_ros.fusion.moved import recognise_moved
from nopa_ros.fusion.view_fit import fit_to_views
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.graph.unconfirmed import AllUnconfirmed
from nopa_ros.map.edits import Edit, change_for_edit
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.naming.best_views import WantedLooks
from nopa_ros.naming.second_looks import change_for_looks
from nopa_ros.slam.corrector import Corrector
from nopa_ros.slam.levelling import follow_gravity
from nopa_ros.warm_up import warm_up

_PATIENCE = 5  # Keyframes, or about a second.


class MapBuilder:
    def __init__(self, config: Config | None = None, frame_id: str = "", scene: SceneMap | None = None) -> None:
        self.config = config = config or load_config()
        self.frame_id = frame_id or config.world_frame or DEFAULT_WORLD_FRAME
        self.notes = Tally()  #: things that look wrong, but do not stop a frame
        self.frames, self.seconds = 0, 0.0
        self.map = scene or SceneMap(config)
        self.corrector = Corrector(config, self.map, self.notes)
        self.world_T_poses = np.eye(4)  #: takes what comes in the poses' frame to the graph's
        self.given_plan: FloorPlan | None = None  #: in the poses' frame
        self.saved_plan: FloorPlan | None = None  #: stands in for a given one until a saved map is carried on
        self._method = make_method(config, self.map)
        self.device = self._method.device
        self._surveyor, self._wanted_looks = Surveyor(self.map), WantedLooks(self.map)
        self._all_unconfirmed, self._warm = AllUnconfirmed(self.map), False

    def configure(self, config: Config) -> None:
        """Change thresholds on the way."""
        self.config = config
        self._method.configure(config)
        self.corrector.configure(config)

    def warm_up(self) -> None:
        """Compile or load what fusion needs now, which the first frame would otherwise wait for."""
        warm_up(self.config)
        self._warm = True

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Fuse every one of `detections`, whatever its score."""
        if not self._warm:
            self.warm_up()
        start, self.saved_plan = time.perf_counter(), None
        follow_gravity(self.map, frame, self.config)
        corrected = self.corrector.follow(frame)
        self._method.update(corrected, detections)
        self.corrector.record(corrected)
        self.frames += 1
        self.seconds += time.perf_counter() - start

    def pass_over(self, count: int = 1) -> None:
        """Count frames that brought nothing new, and so never came to the detector."""
        self.frames += count

    def edit(
        self,
        delete: Sequence[int] = (),
        rename: Mapping[int, str] | None = None,
        merge: Sequence[Sequence[int]] = (),
        restore: Sequence[int] = (),
        rename_rooms: Mapping[int, str] | None = None,
        erase_photos: Sequence[int] = (),
    ) -> None:
        """Correct objects and rooms by id, for good: all, or with a NopaError none. Merges keep the first id."""
        edit = Edit(delete, rename or {}, merge, restore, rename_rooms or {}, erase_photos)
        self.map.apply(change_for_edit(self.map, edit, believed_slots(self.map, self.config.fusion)))

    def wanted_looks(
        self,
        limit: int | None = None,
        final: bool = False,
        patience: int = _PATIENCE,
        urgent: Mapping[int, float] | None = None,
    ) -> list[LookRequest]:
        """The views that deserve a second look, most urgent first. A request repeats until it is answered.

        A view waits `patience` keyframes for a better one, unless the recording has ended and this call is `final`.
        `urgent` gives a weight for each id that a search may be after. Those come first, and then no view waits.
        """
        last_keyframe = self.map.keyframes.count - (0 if final or urgent else patience)
        fusion = self.config.fusion
        slots, min_score = believed_slots(self.map, fusion), fusion.min_object_score if fusion.existence else 0.0
        return self._wanted_looks.requests(slots, last_keyframe, min_score, limit, urgent or {})

    def add_looks(self, looks: Sequence[Look], embedding_model: str) -> None:
        self.map.apply(change_for_looks(self.map, looks, embedding_model, fit_to_views))
        recognise_moved(self.map, self.config.fusion)

    def stats(self) -> dict[str, Any]:
        mean_ms = 1000 * self.seconds / max(self.frames, 1)
        return {
            "frames_fused": self.frames,
            "fusion_ms_mean": mean_ms,
            **self._method.stats(),
            **self.corrector.stats(),
        }

    def use_floor_plan(self, plan: FloorPlan | None) -> None:
        """Take free space and walls from a plan in the world frame, such as Nav2's map; or again from depth."""
        self.given_plan, self.saved_plan = plan, None

    @property
    def floor_is_stale(self) -> bool:
        plan = self.given_plan or self.saved_plan
        return self.config.fusion.model == "particles" and not self._surveyor.is_current(self.config, plan)

    def floor_job(self) -> Job | None:
        """What brings the floor plans and the rooms up to date, for a caller who does not want to wait for it."""
        if not self.floor_is_stale:
            return None
        plan = self.given_plan or self.saved_plan
        return self._surveyor.job(self.snapshot(), self.config, plan, self.world_T_poses)

    def graph(self, update_floor: bool = True) -> SceneGraph:
        """Without `update_floor`, the floor plans and the rooms are those of the last update, which costs nothing."""
        if update_floor and (job := self.floor_job()):
            job.finish(job.run())
        graph = self.snapshot()
        return self._surveyor.furnish(graph) if self.config.fusion.model == "particles" else graph

    def with_all_unconfirmed(self, graph: SceneGraph) -> SceneGraph:
        """The present graph, with every other object of the map among its unconfirmed, even if detected only once."""
        return self._all_unconfirmed.add_to(graph)

    def snapshot(self) -> SceneGraph:
        """The graph without floor plans and rooms."""
        self.corrector.finish()
        objects, relations, merged, unconfirmed = self._method.snapshot()
        path, model = self.corrector.trail.points(), self.map.looks.embedding_model
        up, seen = tuple(self.map.up.tolist()), self.map.seen()
        rows = self.map.objects.rows
        return SceneGraph(
            self.frame_id,
            objects,
            relations,
            merged,
            path,
            self.stats(),
            embedding_model=model,
            up=up,
            sketches=seen,
            deleted=sorted(rows["id"][rows["deleted"]].tolist()),
            unconfirmed=unconfirmed,
        )
