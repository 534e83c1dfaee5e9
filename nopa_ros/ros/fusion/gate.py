"""Keeps input that contradicts itself out of the fusion node's map, and takes back what got in before the verdict."""

import copy
import time

from nopa_ros.config import Config
from nopa_ros.core.errors import Contradiction, FrameError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.map.edits import Edit, repeat_edit
from nopa_ros.mapper import Mapper
from nopa_ros.ros.fusion.keeper import MapKeeper
from nopa_ros.sources.consistency.check import InputCheck

_PATIENCE_S = 1.0  # a camera's first frames are often blank
_LONG_TRIAL_FRAMES = 1000


class Gate:
    """A verdict needs the camera to move, and the map cannot wait for that. So each camera starts on trial."""

    def __init__(self, keeper: MapKeeper, config: Config) -> None:
        self._keeper, self._mapper, self._check = keeper, keeper.mapper, InputCheck(config)
        self._before: dict[str, Mapper] = {}  # by camera on trial: the map before its first frame
        self._refusals: dict[str, str] = {}  # by camera
        self._doubts: dict[str, tuple[float, str]] = {}  # by camera: since when, and what
        self._cameras: set[str] = set()

    def configure(self, config: Config) -> None:
        self._check.config = config

    @property
    def error(self) -> str:
        self._follow_map()
        lasting = {name: text for name, (since, text) in self._doubts.items() if time.monotonic() - since > _PATIENCE_S}
        if self._mapper.refusal:
            return (
                f"nothing is being mapped: {self._mapper.refusal}. Then restart, or call the reset or load_map service"
            )
        if self._mapper.in_doubt:
            return "the views clash with the resumed map; move on, so that it can be aligned by more objects"
        return "; ".join(f"{name} is not being mapped: {text}" for name, text in (lasting | self._refusals).items())

    def _follow_map(self) -> None:
        """After a reset or a load, every camera gets a new trial."""
        if self._mapper is not self._keeper.mapper:
            self._mapper, self._check = self._keeper.mapper, InputCheck(self._check.config)
            self._before, self._refusals, self._doubts, self._cameras = {}, {}, {}, set()

    def admit(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Raises FrameError if the frame must not be fused."""
        self._follow_map()
        name = frame.camera_name
        if self._mapper.refusal:
            raise FrameError("contradiction", self.error)
        if name not in self._refusals:
            try:
                self._examine(frame, detections)
            except Contradiction as error:
                self._refusals[name] = f"{error}. Then restart, or call the reset or load_map service"
                self._take_back(name)
        if name in self._refusals:
            raise FrameError("contradiction", self._refusals[name])
        if name in self._doubts:
            raise FrameError("contradiction", self._doubts[name][1])
        if name not in self._cameras:
            self._cameras.add(name)
            self._before[name] = copy.deepcopy(self._mapper)
        if self._check.is_settled(name):
            self._before.pop(name, None)

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Fuse a frame that was admitted. Raises FrameError if a resumed map turns out not to fit the poses."""
        try:
            self._mapper.add(frame, detections)
        except Contradiction as error:
            self._end_visit()
            raise FrameError("contradiction", self.error) from error

    def _end_visit(self) -> None:
        """The mapper has gone back to the map as it was saved, and so must this run's file."""
        self._before = {}
        self._keeper.save(even_if_unchanged=True)

    def edit(self, edit: Edit) -> None:
        """An edit outlasts the taking back of frames."""
        self._follow_map()
        self._mapper.edit(**vars(edit))
        for before in self._before.values():
            repeat_edit(before.map, edit, self._mapper.map.next_id)

    def _examine(self, frame: Frame, detections: SceneGraph2D) -> None:
        name = frame.camera_name
        try:
            self._check.add_frame(frame)
        finally:
            since, _ = self._doubts.pop(name, (time.monotonic(), ""))
            if doubt := self._check.doubt(name):
                self._doubts[name] = since, doubt
        self._check.add_boxes(frame, detections)

    def _take_back(self, name: str) -> None:
        keeper, before = self._keeper, self._before.pop(name, None)
        if before is None:
            return
        self._cameras.remove(name)
        if self._cameras or keeper.mapper.frames - before.frames > _LONG_TRIAL_FRAMES:
            keeper.reset(keep=True)  # other cameras' work, or a long run's, is set aside and not lost
        # The copies that were taken later hold this camera's frames.
        later = [other for other, mapper in self._before.items() if mapper.frames > before.frames]
        self._before |= {other: copy.deepcopy(before) for other in later}
        before.configure(self._check.config)
        keeper.mapper = self._mapper = before
        if keeper.save(even_if_unchanged=True) and not before.frames:
            keeper.path.unlink()  # an empty map must not become the latest

    def conclude(self) -> None:
        """Judge the cameras that are still on trial, before the last save."""
        self._follow_map()
        for name in list(self._before):
            try:
                self._check.conclude(name)
            except Contradiction as error:
                self._refusals[name] = str(error)
                self._take_back(name)
        try:
            self._mapper.check_origin()
        except Contradiction:
            self._end_visit()
