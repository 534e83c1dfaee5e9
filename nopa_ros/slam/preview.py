"""Reads ahead through a recording, so that its first frames are corrected and stood upright as well as its last."""

from contextlib import suppress
from itertools import islice
from threading import Event

from nopa_ros.config import Config
from nopa_ros.core.errors import FrameError
from nopa_ros.slam.calibrator import Calibrator
from nopa_ros.slam.uprighter import Uprighter
from nopa_ros.sources.base import Source

_MAX_FRAMES = 6000  # Over three minutes at 30 Hz. A robot may stand for long, and these are read twice.


def preview(source: Source, config: Config, max_frames: int | None = None, stop: Event | None = None) -> Uprighter:
    """Corrects the way that `source` is read. It decodes only a few depth images, and no colour."""
    calibrator, uprighter = Calibrator(config, source.notes), Uprighter(config)
    if not source.may_be_corrected:
        return uprighter
    # Whatever goes wrong does so again when the frame is read in earnest, after those before it have been fused.
    with source.previewing() as frames, suppress(Exception):
        for frame in islice(frames, min(max_frames or _MAX_FRAMES, _MAX_FRAMES)):
            if (calibrator.is_done and uprighter.is_done) or (stop and stop.is_set()):
                break
            calibrator.add_pose(frame.stamp_ns, frame.world_T_camera)
            if (to_calibrate := calibrator.wants(frame.world_T_camera)) or uprighter.wants(frame.world_T_camera):
                with suppress(FrameError):
                    uprighter.add_view(view := frame.decode(False))
                    if to_calibrate:
                        calibrator.add_view(frame.world_T_camera, view)
    if calibrator.judge():
        source.camera = calibrator.camera
    return uprighter
