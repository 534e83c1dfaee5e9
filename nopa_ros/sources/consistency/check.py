"""Every check of an input, behind the one class that the pipeline, the fusion node and `nopa doctor` use."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import Contradiction, FrameError
from nopa_ros.core.frame import Frame, depth_out_of_range
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.recording import Recording
from nopa_ros.core.tally import Tally
from nopa_ros.sources.base import PassedOver
from nopa_ros.sources.consistency.boxes import BoxCheck
from nopa_ros.sources.consistency.frozen import FROZEN, FrozenPose
from nopa_ros.sources.consistency.numbering import numbering_fault
from nopa_ros.sources.consistency.suspects import implied_size, size_cause
from nopa_ros.sources.consistency.views import Verdict, ViewCheck
from nopa_ros.sources.conventions import looks_up
from nopa_ros.sources.upright import detections_as_recorded, unturned

log = logging.getLogger("nopa")
_OFF_CENTRE = 1.25  # the implied size over the image's, or the reverse, on both axes
_SAME_CENTRE = 0.1  # the difference in that ratio between two cameras


def _size_ratios(camera: Camera) -> np.ndarray:
    return np.divide(implied_size(camera), (camera.width, camera.height))


def _of_another_size(camera: Camera) -> bool:
    ratios = _size_ratios(camera)
    return not camera.cropped and bool(ratios.min() > _OFF_CENTRE or ratios.max() < 1 / _OFF_CENTRE)


def _refuse(fault: str) -> None:
    if fault:
        raise Contradiction(fault)


class InputCheck:
    """Raises Contradiction once it is sure that the input would give a wrong map. Each camera is judged alone."""

    def __init__(self, config: Config, pose_advice: str = "") -> None:
        self.config, self._frozen_fault = config, FROZEN + pose_advice
        self._frozen = defaultdict[str, FrozenPose](FrozenPose)
        self._views: defaultdict[str, ViewCheck] = defaultdict(lambda: ViewCheck(config.camera))
        self._boxes = defaultdict[str, BoxCheck](BoxCheck)
        self._lenses: dict[str, tuple[Camera, Camera]] = {}
        # By camera. One frame without the fault clears it for good.
        self._depth_faults: dict[str, str] = {}
        self._axes_faults: dict[str, str] = {}

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: views.verdict for name, views in self._views.items()}

    @property
    def has_judged(self) -> bool:
        return bool(self._views) and all(views.judged for views in self._views.values())

    def is_settled(self, name: str) -> bool:
        """Whether a camera has shown enough for its later views to go unexamined."""
        return self._views[name].settled

    def add_frame(self, frame: Frame) -> None:
        """Raises FrameError for a frame with no depth or no pose to use, which is not worth the detector's time."""
        frame, name, fusion = unturned(frame), frame.camera_name, self.config.fusion
        self._lenses[name] = frame.camera, frame.depth_camera
        views, frozen = self._views[name], self._frozen[name]
        frozen.add(frame)
        if frozen.is_frozen:
            raise FrameError("frozen_pose", self._frozen_fault)
        views.add(frame)
        _refuse(views.verdict.fault)
        if views.verdict.confirmed and not views.settled:
            _refuse(self._lens_fault(name))
        # By ROS's convention a link has x forward. Another name may be an optical frame's, in a world with y down.
        if name.endswith("link") and self._axes_faults.get(name) != "":
            self._axes_faults[name] = looks_up(name, frame.world_T_camera, self.config)
        fault = _missing_depth(frame, fusion.min_depth_m, fusion.max_depth_m)
        if self._depth_faults.get(name) != "":
            self._depth_faults[name] = fault or depth_out_of_range(frame, fusion.min_depth_m, fusion.max_depth_m)
        if fault:
            raise FrameError("no_depth", fault)

    def passed(self, frames: Iterable[Frame | PassedOver], drops: Tally) -> Iterator[Frame | PassedOver]:
        """Add `frames`, and yield those that can be used."""
        for frame in frames:
            try:
                if isinstance(frame, Frame):
                    self.add_frame(frame)
            except FrameError as error:
                drops.add_error(error)
            else:
                yield frame

    def add_boxes(self, frame: Frame, detections: SceneGraph2D) -> None:
        """They are in the pixels of the frame as it is now."""
        boxes = detections_as_recorded(frame, detections).boxes
        _refuse(self._boxes[frame.camera_name].add(boxes, unturned(frame).camera))

    def forget(self, name: str) -> None:
        """The camera has been corrected, and is to be judged afresh."""
        for by_camera in (self._views, self._frozen, self._boxes, self._depth_faults, self._axes_faults):
            by_camera.pop(name, None)

    def _lens_fault(self, name: str) -> str:
        """A principal point far off centre is right for a cropped image, which views that agree would show."""
        color, depth = self._lenses[name]
        confirmed = self._views[name].verdict.confirmed
        if _of_another_size(depth) and not confirmed:
            return size_cause(depth)
        if _of_another_size(color) and np.abs(_size_ratios(color) - _size_ratios(depth)).max() > _SAME_CENTRE:
            return size_cause(color)
        return ""

    def doubt(self, name: str) -> str:
        """What is wrong with a camera, unless later frames clear it."""
        if self._views[name].verdict.confirmed:
            return ""
        if self._frozen[name].is_frozen:
            return self._frozen_fault
        return self._depth_faults.get(name) or self._lens_fault(name) or self._axes_faults.get(name, "")

    def conclude(self, *names: str) -> None:
        """Judge these cameras, or all, by what there is: the input has ended."""
        for name in names or self._views:
            views = self._views[name]
            views.conclude()
            _refuse(views.verdict.fault or self.doubt(name) or self._lens_fault(name) or self._boxes[name].conclude())
            if views.verdict.warning:
                log.warning("%s", views.verdict.warning)

    def check_numbering(self, recording: Recording, frames: int) -> None:
        """After `conclude`, for detections that were recorded. `frames` counts the input's colour images."""
        for views in self._views.values():
            if fault := numbering_fault(views, recording, frames, self.config.fusion.moving_classes):
                _refuse(views.delay() or fault)  # Boxes that lag the poses together with their depth are not to blame.


def _missing_depth(frame: Frame, low_m: float, high_m: float) -> str:
    # A few pixels nearly always settle it, and spare a pass over the whole image.
    for depth_m in (frame.depth_m[::16, ::16], frame.depth_m):
        if ((depth_m > low_m) & (depth_m < high_m)).any():
            return ""
    return depth_out_of_range(frame, low_m, high_m) or (
        "the depth image is empty: every pixel is zero or not finite; check camera.depth_topic or the depth files, "
        "and that nothing covers the sensor"
    )
