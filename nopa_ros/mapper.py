"""Frames and their 2D scene graphs in, a scene graph out. The fusion node and `nopa run` are both shells round this."""

from pathlib import Path

import numpy as np

from nopa_ros.builder import MapBuilder
from nopa_ros.checkpoint import restore_map, restore_run, saved_config, state_of
from nopa_ros.config import DEFAULT_WORLD_FRAME, Config
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.storage.map_file import MapState, read_map
from nopa_ros.storage.map_saver import MapSaver
from nopa_ros.storage.migrate import migrated
from nopa_ros.visits.trial import Trial, carries_on
from nopa_ros.visits.visit import Visit


class Mapper(MapBuilder):
    """A builder with a life: it is saved and resumed, and takes in work that was in doubt or sets it aside."""

    def __init__(self, config: Config | None = None, frame_id: str = "", scene: SceneMap | None = None) -> None:
        super().__init__(config, frame_id, scene)
        self.visit = Visit(self)  #: keeps the poses in the map's frame
        self.saver = MapSaver()
        self._cameras: dict[str, Trial] = {}  # Those on trial, by name.
        self._last_camera = ""

    @property
    def saved_T_world(self) -> np.ndarray | None:
        """Where the map's frame was found to differ from the poses'."""
        return self.visit.saved_T_world

    def _count(self, frames: int) -> None:
        """For the trials that the last frame is under."""
        for trial in filter(None, [self.visit.trial, self._cameras.get(self._last_camera)]):
            trial.frames += frames

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Fuse every one of `detections`, whatever its score."""
        super().add(self.visit.place(frame), detections)
        self._last_camera = frame.camera_name
        self._count(1)
        self.visit.review(frame)
        trial = self._cameras.get(frame.camera_name)
        if trial and trial.is_due and not self.visit.trial:
            trial.compare()
            if trial.is_borne_out:
                self.trust_camera(frame.camera_name)

    def pass_over(self, count: int = 1) -> None:
        super().pass_over(count)
        self._count(count)

    def doubt_camera(self, frame: Frame) -> None:
        """Keep the work of this frame's camera apart, until it is trusted, or refused, or the map bears it out."""
        if not carries_on(self, frame):
            self._cameras[frame.camera_name] = Trial(self, frame.camera_name)

    def trust_camera(self, name: str) -> None:
        if trial := self._cameras.pop(name, None):
            trial.accept()

    def refuse_camera(self, name: str, path: Path) -> str:
        """Set its work aside in this file, if it is still in doubt. Returns a sentence that says so, or nothing."""
        if not (trial := self._cameras.pop(name, None)):
            return ""
        if of_visit := self.visit.trial:
            of_visit.frames -= trial.frames
            of_visit.start_over()
        return trial.set_aside(path)

    def check_origin(self) -> None:
        """Judge a second visit by its frames so far. Raises NopaError, and sets them aside, if they do not fit."""
        self.visit.conclude()

    def state(self, update_floor: bool = True) -> MapState:
        """Without `update_floor`, a graph whose floor is out of date is left out, and the map opens more slowly."""
        state = state_of(self, update_floor)
        state.values["alignments"] = self.visit.alignments
        return state

    def save(self, path: Path | str) -> None:
        """Another map that is in the file is kept beside it, as is this one from before an alignment.

        A visit that is still on trial is saved as it is published. One that does not fit so far raises NopaError.
        """
        self.visit.check_before_save(Path(path))
        self.saver.save(self.state(), Path(path))

    @staticmethod
    def load(
        path: Path | str, config: Config | None = None, frame_id: str = "", follow_world: bool = False
    ) -> "Mapper":
        """Carry on from a saved map. Without a `config`, with the settings and in the frame that it was saved with.

        If the poses turn out to have another origin, they are moved to the map; with `follow_world`, the map to them.
        """
        saver, state = MapSaver(Path(path)), read_map(Path(path))
        try:
            saved = saved_config(state)
            config = config or saved
            if (frame_id := frame_id or config.world_frame or DEFAULT_WORLD_FRAME) != saved.world_frame:
                raise NopaError(f"{path} is in the frame {saved.world_frame!r}, not {frame_id!r}; set world_frame")
            state = migrated(state, saved)
            mapper = Mapper(config, frame_id, restore_map(state, saved, config, path))
            restore_run(mapper, state)
        except (LookupError, TypeError, ValueError, OverflowError, FrameError) as error:
            raise NopaError(f"{path} is not a saved map, or is damaged: {error}") from error
        mapper.visit, mapper.saver = Visit(mapper, Path(path), follow_world), saver
        return mapper
