"""A recording whose frames can be read by number, each with a pose of its own."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import untimed_stamp_ns
from nopa_ros.core.pose import pose_parts
from nopa_ros.sources.base import FrameLoader, Source
from nopa_ros.sources.conventions import optical_pose, time_taken_ns
from nopa_ros.sources.selection import Undecoded
from nopa_ros.sources.tf.links import Trajectory


class NumberedSource(Source):
    @abstractmethod
    def _stored_pose(self, index: int) -> np.ndarray:
        """Raises FrameError."""

    @abstractmethod
    def _load(self, index: int) -> Undecoded:
        """Raises FrameError."""

    def _stamp_ns(self, index: int) -> int:
        return untimed_stamp_ns(index)

    def loaders(self) -> Iterator[FrameLoader]:
        return (partial(self._load, index) for index in range(0, self.length, self.camera.every))

    @cached_property
    def _trajectory(self) -> Trajectory:
        poses = []
        for index in range(self.length):
            with suppress(FrameError):
                position, quaternion = pose_parts(self._stored_pose(index))
                poses.append((self._stamp_ns(index), (*position, *quaternion)))
        return Trajectory("the recording", poses)

    def _pose(self, index: int) -> np.ndarray:
        """world_T_camera when the frame's images were taken."""
        if not self.camera.delay_s:
            return optical_pose(self._stored_pose(index), self.camera)
        return optical_pose(self._trajectory.pose_at(time_taken_ns(self._stamp_ns(index), self.camera)), self.camera)
