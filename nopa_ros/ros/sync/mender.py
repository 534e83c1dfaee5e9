"""Corrects a live camera as soon as its frames show how. A recording is read ahead for that instead."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally
from nopa_ros.slam.calibrator import Calibrator
from nopa_ros.sources.assemble import FrameAssembler, Poses, stamp_ns
from nopa_ros.sources.depth_repair import DepthRepair


class Mender:
    def __init__(self, config: Config, assembler: FrameAssembler, notes: Tally) -> None:
        self._assembler, self._calibrations = assembler, 0
        self._calibrator, self._depth_repair = Calibrator(config, notes), DepthRepair(config.camera, notes)

    def builder(self, color: Any, depth: Any, infos: dict[str, Any], poses: Poses) -> Callable[[int], Frame]:
        """Call it for every frame that is located. What it returns takes the frame's index, and decodes it."""
        self._calibrator.add_pose(stamp_ns(color), poses.world_T_camera)
        return partial(self._build, self._calibrations, color, depth, infos, poses)

    def _build(
        self, calibrations: int, color: Any, depth: Any, infos: dict[str, Any], poses: Poses, index: int
    ) -> Frame:
        frame, calibrator = self._assembler.build(index, color, depth, infos, poses), self._calibrator
        frame = self._depth_repair.mend(frame)
        if calibrations == self._calibrations and calibrator.wants(poses.world_T_camera):
            calibrator.add_view(poses.world_T_camera, frame)
            if calibrator.is_due and calibrator.judge():
                self._assembler.camera, self._calibrations = calibrator.camera, calibrations + 1
        return replace(frame, corrections=calibrations + self._depth_repair.is_along_ray)
