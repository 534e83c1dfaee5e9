"""Poses from tf2, without waiting, and with the reason when there is none."""

from collections.abc import Callable
from typing import Any

import numpy as np
import yaml
from rclpy.time import Time
from tf2_ros import Buffer, ExtrapolationException, TransformException, TransformListener

from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import REWIND_NS
from nopa_ros.sources.assemble import stamp_ns, transform_matrix
from nopa_ros.sources.transforms import unconnected_message

_MAX_LAG_S = 5.0  # an image farther ahead of TF than this is on another clock


class NotYet(FrameError):
    """The frame may become usable in a moment."""


class Poses(TransformListener):
    def __init__(self, node: Any, on_transform: Callable[[], None]) -> None:
        self._on_transform, self._latest = on_transform, dict[str, int]()
        super().__init__(Buffer(), node)

    def __del__(self) -> None:
        """The subscriptions go with the node."""

    def callback(self, data: Any) -> None:
        # After a bag loops, tf2 would reject everything as old. Its own remedy needs Jazzy and sim time.
        stamps = {item.child_frame_id: stamp_ns(item) for item in data.transforms}
        if any(stamp < self._latest.get(child, 0) - REWIND_NS for child, stamp in stamps.items()):
            self.buffer.clear()  # which keeps the static transforms
            self._latest.clear()
        self._latest |= stamps
        super().callback(data)
        self._on_transform()

    @property
    def moves(self) -> bool:
        """Whether any transform has come that is not static."""
        return bool(self._latest)

    def parents(self) -> dict[str, str]:
        try:
            frames = yaml.load(self.buffer.all_frames_as_yaml(), yaml.BaseLoader) or {}
        except yaml.YAMLError:  # tf2 does not quote frame names
            return {}
        return {child: about["parent"] for child, about in frames.items()}

    def lookup(self, target: str, source: str, stamp: int) -> np.ndarray:
        try:
            return transform_matrix(
                self.buffer.lookup_transform_core(target, source, Time(nanoseconds=stamp)).transform
            )
        except ExtrapolationException as error:
            try:
                ahead_s = (stamp - stamp_ns(self.buffer.lookup_transform_core(target, source, Time()))) / 1e9
            except TransformException:
                raise NotYet(
                    "no_transform", f"the transforms from {source!r} to {target!r} share no time: {error}"
                ) from error
            message = f"the image is stamped {abs(ahead_s):.3f} s {'after' if ahead_s > 0 else 'before'} the latest TF"
            if 0 < ahead_s < _MAX_LAG_S:
                raise NotYet(
                    "late_transform", f"{message}; is TF still published? If it is slow, raise live.tf_wait_s"
                ) from error
            advice = "; are the camera and TF on one clock, and is use_sim_time the same everywhere?"
            raise FrameError(
                "clock_skew", message + advice if abs(ahead_s) > 1 else f"{message}, before TF began"
            ) from error
        except TransformException as error:
            raise _Unconnected(self, target, source) from error


class _Unconnected(NotYet):
    """Lists the known frames only when it is shown, because a waiting frame raises this many times."""

    def __init__(self, poses: Poses, target: str, source: str) -> None:
        super().__init__("no_transform", "")
        self._about = poses, target, source

    def __str__(self) -> str:
        poses, target, source = self._about
        parents = poses.parents()
        return unconnected_message(target, source, sorted({*parents, *parents.values()}))
