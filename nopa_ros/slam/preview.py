"""Reads ahead through a recording, so that its first frames are corrected and stood upright as well as its last."""

from contextlib import suppress
from itertools import islice

from nopa_ros.config import Config
from nopa_ros.core.errors import FrameError
from nopa_ros.slam.calibrator import MAX_POSES, Calibrator
from nopa_ros.slam.uprighter import Uprighter
from nopa_ros.sources.base import Source


def preview(source: Source, config: Config, max_frames: int | None = None) -> Uprighter:
    """Corrects the way that `source` is read. It decodes only a few depth images, and no colour."""
    calibrator, uprighter = Calibrator(config, source.notes), Uprighter(config)
    with source.previewing() as frames:
        for frame in islice(frames, min(max_frames or MAX_POSES, MAX_POSES)):
            if calibrator.is_done:
                break
            calibrator.add_pose(frame.stamp_ns, frame.world_T_camera)
            if calibrator.wants(frame.world_T_camera):
                with suppress(FrameError):
                    calibrator.add_view(frame.world_T_camera, view := frame.decode(False))
                    uprighter.seek_up(view)
    if calibrator.judge():
        source.camera = calibrator.camera
    return uprighter
