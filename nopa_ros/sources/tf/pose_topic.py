"""Poses that come on a topic of their own, such as `/odom`, as one link of the TF tree. Used live and on bags."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from nopa_ros.core.errors import FrameError
from nopa_ros.core.pose import pose_parts
from nopa_ros.sources.assemble import stamp_ns, transform_parts
from nopa_ros.sources.tf.links import Pose, matrix
from nopa_ros.sources.tf.tree import TransformTree, is_odom

POSE_KINDS = (
    "nav_msgs/msg/Odometry",
    *(f"geometry_msgs/msg/{name}Stamped" for name in ("Pose", "PoseWithCovariance", "Transform")),
)
_NOT_THE_ROBOT = ("goal", "initialpose", "target", "setpoint")  # Parts of the names of topics that hold commands.
_UNNAMED_WORLD = "map"


class Link(NamedTuple):
    parent: str
    child: str
    stamp_ns: int
    pose: Pose


def pose_topics(types: Mapping[str, str]) -> list[str]:
    """Those that may say where the robot is, with odometry first. `types` has each topic's message type."""
    topics = [topic for topic, kind in types.items() if kind in POSE_KINDS and "/nopa/" not in topic]
    topics = [topic for topic in topics if not any(word in topic for word in _NOT_THE_ROBOT)]
    return sorted(topics, key=lambda topic: (POSE_KINDS.index(types[topic]), topic))


def pose_advice(topics: list[str]) -> str:
    """The end of a message that says that TF does not place the camera."""
    if not topics:
        return ""
    return f". There are poses on {', '.join(topics)}; to use them, set camera.pose_topic={topics[0]}"


def _pose_in(message: Any) -> Pose:
    if hasattr(message, "transform"):
        return transform_parts(message.transform)
    pose = getattr(message.pose, "pose", message.pose)
    p, q = pose.position, pose.orientation
    return p.x, p.y, p.z, q.x, q.y, q.z, q.w


def as_link(tree: TransformTree, message: Any, camera_frame: str) -> Link:
    """A pose that names no frame of the robot is that of its body: the topmost that is above the camera in TF."""
    world, chain = message.header.frame_id.lstrip("/") or _UNNAMED_WORLD, tree.ancestors(camera_frame)
    named, pose = getattr(message, "child_frame_id", "").lstrip("/"), _pose_in(message)
    fixed = (place for place, frame in enumerate(chain) if place and (frame in (world, "map") or is_odom(frame)))
    body = named if named in chain else chain[next(fixed, 0) - 1]
    if named and named != body and tree.ancestors(named)[-1] == chain[-1]:
        with suppress(FrameError):  # It is the pose of another part, such as a tracking camera.
            position, quaternion = pose_parts(np.asarray(matrix(pose) @ tree.fixed(named, body)))
            pose = (*position, *quaternion)
    return Link(world, body, stamp_ns(message), pose)
