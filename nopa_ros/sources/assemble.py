"""A colour and a depth message, their calibrations and TF, put together as a frame. Used live and on bags."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.errors import FrameError, blaming
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import pose_matrix
from nopa_ros.core.tally import Tally
from nopa_ros.sources.calibration import camera_from_info, register_depth, undistort_depth
from nopa_ros.sources.conventions import CAMERA_AXES, looks_up, optical_pose, time_taken_ns
from nopa_ros.sources.images import color_from_message, depth_from_message, file_shape, jpeg_in_message
from nopa_ros.sources.slam_path import PathFollower
from nopa_ros.sources.tf.tree import TransformTree
from nopa_ros.sources.topics import CameraTopics, is_rectified
from nopa_ros.sources.upright import turned

#: (target frame, source frame, stamp) to target_T_source; raises FrameError.
Lookup = Callable[[str, str, int], np.ndarray]


class Poses(NamedTuple):
    world_T_camera: np.ndarray
    color_T_depth: np.ndarray | None  #: if the depth has a frame of its own
    slam: dict[str, Any]  #: the fields of a Frame that say how its pose has been corrected


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def transform_parts(transform: Any) -> tuple[float, ...]:
    """A geometry_msgs/Transform as x, y, z, qx, qy, qz, qw."""
    t, q = transform.translation, transform.rotation
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


def transform_matrix(transform: Any) -> np.ndarray:
    parts = transform_parts(transform)
    return pose_matrix(parts[:3], parts[3:])


class FrameAssembler:
    def __init__(
        self, config: Config, topics: CameraTopics, tree: TransformTree, notes: Tally, lookup: Lookup | None = None
    ) -> None:
        """`lookup` stands in for the tree's own, to explain its errors."""
        self.camera, self._topics, self._lookup = config.camera, topics, lookup or tree.lookup
        self._settings, self._tree, self.notes = config, tree, notes
        self.paths = PathFollower(config.slam.path_topic, config.camera, tree, notes)

    def frame_of(self, message: Any) -> str:
        return self.camera.frame or str(message.header.frame_id).lstrip("/")

    def locate(self, color: Any, depth: Any, world_frame: str, final: bool = False) -> Poses:
        """At the time that the colour was taken. `final` says that no frame will follow."""
        stamp, frame, depth_frame = stamp_ns(color), self.frame_of(color), self.frame_of(depth)
        if stamp <= 0:
            raise FrameError("zero_stamp", f"{self._topics.color} is stamped 0; its driver must stamp its images")
        if not frame:
            raise FrameError("no_frame_id", f"{self._topics.color} has an empty frame_id; set camera.frame")
        axes, stamp = CAMERA_AXES[self.camera.frame_convention], time_taken_ns(stamp, self.camera)
        world_T_camera = optical_pose(self._lookup(world_frame, frame, stamp), self.camera)
        if complaint := looks_up(frame, world_T_camera, self._settings):
            self.notes.add("body_frame", complaint)
        if depth_frame in ("", frame):
            return Poses(world_T_camera, None, self._slam(world_frame, frame, stamp, final))
        if not self._topics.depth_info:
            raise FrameError(
                "unaligned_depth",
                f"depth is in frame {depth_frame!r}, colour in {frame!r}, and the depth has no CameraInfo; set "
                "camera.depth_topic to the aligned topic (such as aligned_depth_to_color/image_raw), "
                "or set camera.depth_info_topic",
            )
        color_T_depth = axes.T @ self._lookup(frame, depth_frame, stamp) @ axes
        return Poses(world_T_camera, color_T_depth, self._slam(world_frame, frame, stamp, final))

    def _slam(self, world_frame: str, frame: str, stamp: int, final: bool) -> dict[str, Any]:
        if self.camera.invert_poses:  # Such a tree is upside down, and its links mean something else.
            return {}
        odom, world_T_odom, _ = self._tree.split(world_frame, frame, stamp)
        world_T_odom[:3, 3] *= self.camera.pose_scale
        path = self.paths.at(world_frame, frame, stamp, final) if self._settings.slam.path_topic else None
        return {"path": path} | ({"world_T_odom": world_T_odom, "odom_frame": odom} if odom else {})

    def missing_info(self, infos: dict[str, Any]) -> str:
        topics = [topic for topic in (self._topics.color_info, self._topics.depth_info) if topic and topic not in infos]
        return f"no CameraInfo has arrived on {topics[0]}" if topics else ""

    def build(
        self, index: int, color: Any, depth: Any, infos: dict[str, Any], poses: Poses, with_color: bool = True
    ) -> Frame:
        """`infos` holds the latest CameraInfo of each topic; `poses` comes from `locate`."""
        topics, (world_T_camera, color_T_depth, slam) = self._topics, poses
        if missing := self.missing_info(infos):
            raise FrameError("no_camera_info", missing)
        with blaming(topics.color, FrameError):
            compressed = hasattr(color, "format")
            rgb = color_from_message(color, compressed) if with_color or not compressed else None
            shape = file_shape(memoryview(color.data)) if rgb is None else rgb.shape
        with blaming(topics.depth, FrameError):
            depth_m = depth_from_message(depth, hasattr(depth, "format"), self.camera.depth_scale)
        with blaming(topics.color_info, FrameError):
            camera = camera_from_info(infos[topics.color_info], shape, is_rectified(topics.color), self.notes)
        with blaming(topics.depth_info or topics.depth, FrameError):
            if topics.depth_info:
                rectified = is_rectified(topics.depth)
                depth_camera = camera_from_info(infos[topics.depth_info], depth_m.shape, rectified, self.notes)
            else:
                depth_camera = camera.fitted_to(depth_m.shape[1], depth_m.shape[0])
        depth_m, depth_camera = undistort_depth(depth_m, depth_camera)
        if color_T_depth is not None:
            depth_m = register_depth(depth_m, depth_camera, color_T_depth)
        frame = Frame(
            index, stamp_ns(color), rgb, depth_m, camera, depth_camera, world_T_camera, self.frame_of(color), **slam
        )
        frame.note_jpeg(jpeg_in_message(color) if compressed and with_color else None)
        return turned(frame, int(self.camera.sideways == "on"))
