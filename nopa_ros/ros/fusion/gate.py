"""Keeps input that contradicts itself out of the fusion node's map, and sets aside what got in before the verdict."""

import time

from nopa_ros.config import Config
from nopa_ros.core.errors import Contradiction, FrameError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.ros.fusion.keeper import MapKeeper
from nopa_ros.sources.consistency.check import InputCheck
from nopa_ros.storage.map_folder import refused_beside

_PATIENCE_S = 1.0  # a camera's first frames are often blank
_AFTER_BREAK = "map so far, as on another storey or after a restart of the odometry"
_REMEDY = "Then restart, or call the reset or load_map service"


class Gate:
    """A verdict needs the camera to move, and the map cannot wait for that. So each camera starts on trial.

    A gate serves one mapper. After a reset or a load, every camera gets a new trial at a new gate.
    """

    def __init__(self, keeper: MapKeeper, config: Config) -> None:
        self._keeper, self._mapper, self._check = keeper, keeper.mapper, InputCheck(config)
        self._refusals: dict[str, str] = {}  # by camera
        self._doubts: dict[str, tuple[float, str]] = {}  # by camera: since when, and what
        self._cameras: set[str] = set()
        self._corrections: dict[str, int] = {}  # by camera

    def configure(self, config: Config) -> None:
        self._check.config = config

    @property
    def _visit_refusal(self) -> str:
        visit = self._mapper.visit
        return f"nothing is being mapped: {visit.refusal}. {_REMEDY}" if visit.refusal else ""

    @property
    def error(self) -> str:
        if self._keeper.is_clashing:
            which = _AFTER_BREAK if self._mapper.visit.is_after_break else "resumed map"
            return f"the views clash with the {which}; move on, so that it can be aligned by more objects"
        lasting = {name: text for name, (since, text) in self._doubts.items() if time.monotonic() - since > _PATIENCE_S}
        faults = (f"{name} is not being mapped: {text}" for name, text in (lasting | self._refusals).items())
        return self._visit_refusal or "; ".join(faults)

    def admit(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Raises FrameError if the frame must not be fused."""
        name = frame.camera_name
        if self._visit_refusal:
            raise FrameError("contradiction", self._visit_refusal)
        if frame.corrections > self._corrections.get(name, frame.corrections):
            self._start_over(name)
        self._corrections[name] = frame.corrections
        if name not in self._refusals:
            try:
                self._examine(frame, detections)
            except Contradiction as error:
                self._refuse(name, error)
        if name in self._refusals:
            raise FrameError("contradiction", self._refusals[name])
        if name in self._doubts:
            raise FrameError("contradiction", self._doubts[name][1])
        if name not in self._cameras:
            self._mapper.doubt_camera(frame)
            self._cameras.add(name)
        if self._check.is_settled(name):
            self._mapper.trust_camera(name)

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Fuse a frame that was admitted. Raises FrameError if a resumed map turns out not to fit the poses."""
        try:
            self._mapper.add(frame, detections)
        except Contradiction as error:
            self._keeper.save_what_is_left()
            raise FrameError("contradiction", self._visit_refusal) from error

    def _examine(self, frame: Frame, detections: SceneGraph2D) -> None:
        name = frame.camera_name
        try:
            self._check.add_frame(frame)
        finally:
            since, _ = self._doubts.pop(name, (time.monotonic(), ""))
            if doubt := self._check.doubt(name):
                self._doubts[name] = since, doubt
        self._check.add_boxes(frame, detections)

    def _start_over(self, name: str) -> None:
        """The sync node has corrected the camera, so what it showed before says nothing about it now."""
        self._check.forget(name)
        self._refusals.pop(name, None)
        self._cameras.discard(name)
        if outcome := self._mapper.refuse_camera(name, refused_beside(self._keeper.path)):
            self._mapper.notes.add("corrected", f"{name} has been corrected, and is mapped afresh. {outcome}")
            self._keeper.save_what_is_left()

    def _refuse(self, name: str, error: Contradiction) -> None:
        outcome = self._mapper.refuse_camera(name, refused_beside(self._keeper.path))
        self._refusals[name] = ". ".join(filter(None, [str(error), _REMEDY, outcome]))
        if outcome:
            self._keeper.save_what_is_left()

    def conclude(self) -> None:
        """Judge the cameras that are still on trial, and then the visit, before the last save."""
        if self._visit_refusal:
            return
        for name in sorted(self._cameras - self._refusals.keys()):
            try:
                if not self._check.is_settled(name):
                    self._check.conclude(name)
                self._mapper.trust_camera(name)
            except Contradiction as error:
                self._refuse(name, error)
        try:
            self._mapper.check_origin()
        except Contradiction:
            self._keeper.save_what_is_left()
