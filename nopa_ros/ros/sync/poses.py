"""Poses from live TF, without waiting, and with the reason when there is none."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from tf2_ros import TransformListener

from nopa_ros.core.errors import FrameError
from nopa_ros.ros.discovery import wire_of
from nopa_ros.ros.messages import message_class
from nopa_ros.ros.node import NopaNode
from nopa_ros.ros.transforms import ROOT, TfTopics, is_published_under, robots_namespace
from nopa_ros.sources.assemble import stamp_ns, transform_parts
from nopa_ros.sources.tf.links import OutOfRange
from nopa_ros.sources.tf.pose_topic import POSE_KINDS, as_link, pose_advice, pose_topics
from nopa_ros.sources.tf.tree import TransformTree, Unconnected

_HISTORY_S = 30.0
_MAX_LAG_S = 5.0  # An image that leaps farther ahead of TF than this is on another clock.
_SILENT_S = 0.5
_REWIND_NS = 5 * 10**9  # Longer than localisers date their transforms ahead, so a second publisher is not a rewind.
_QUEUE = 1000  # Messages that a busy node loses here would look like lost odometry.


class NotYet(FrameError):
    """The frame may become usable in a moment."""


class Silent(NotYet):
    """A link has fallen silent. Only what it sends next will tell whether it was lost or held up."""


class Poses(TransformListener):
    """tf2's listener, feeding the tree that also reads bags."""

    def __init__(self, node: NopaNode, on_transform: Callable[[], None]) -> None:
        self._on_transform, self.tree = on_transform, TransformTree(_HISTORY_S)
        self._heard: dict[str, float] = {}  # by child frame, in time.monotonic()
        self._in_step_ns = 0  # the stamp of the last image that was on TF's clock
        self._node = node
        self._pose_subscription: Any = None
        self._awaits_topic = bool(node.config.camera.pose_topic)  # TF must not stand in for it meanwhile.
        self.advice = ""  #: where else there are poses, for the end of a message that says that TF has none
        super().__init__(None, node, qos=node.input_qos(_QUEUE))
        self._topics = TfTopics(node, self.tree, node.input_qos(_QUEUE), self._take)
        self._topics.subscriptions[ROOT] = self.tf_sub, self.tf_static_sub
        self._topics.listen(robots_namespace(node))

    def __del__(self) -> None:
        """The subscriptions go with the node."""

    def _note_stamp(self, child: str, stamp: int) -> None:
        if stamp < (self.tree.newest_ns(child) or 0) - _REWIND_NS:
            self.tree.restart()
        self._heard[child] = time.monotonic()

    def callback(self, data: Any) -> None:
        self._topics.take(ROOT, False, data)

    def static_callback(self, data: Any) -> None:
        self._topics.take(ROOT, True, data)

    def _take(self, transforms: list[Any]) -> None:
        for item in transforms:
            child, stamp = item.child_frame_id.lstrip("/"), stamp_ns(item)
            self._note_stamp(child, stamp)
            self.tree.add(item.header.frame_id, child, stamp, transform_parts(item.transform))
        self._on_transform()

    def _take_pose(self, camera_frame: str, message: Any) -> None:
        link = as_link(self.tree, message, camera_frame)
        self._note_stamp(link.child, link.stamp_ns)
        self.tree.overrule(*link)
        self._awaits_topic = False
        self._on_transform()

    def carry(self, camera_frame: str) -> bool:
        """Whether anything that is not static says where the camera is."""
        return any(map(self.tree.moves, self.tree.ancestors(camera_frame)))

    @property
    def subscriptions(self) -> list[Any]:
        """To the TF that moves."""
        return [moving for moving, _ in self._topics.subscriptions.values()]

    def listen_above(self, camera_topic: str) -> None:
        """To the TF under each namespace of the camera, if something publishes there."""
        for namespace in PurePosixPath(camera_topic).parents:
            if is_published_under(self._node, namespace):
                self._topics.listen(namespace)

    def look_further(self, camera_frame: str) -> None:
        """Listen to camera.pose_topic once something publishes there."""
        node, name = self._node, self._node.config.camera.pose_topic
        if not name:
            types = {topic: kinds[0] for topic, kinds in node.get_topic_names_and_types()}
            topics = list(filter(node.count_publishers, pose_topics(types)))
            self.advice = "" if self.carry(camera_frame) else pose_advice(topics)
        elif wire := wire_of(node, node.config, name, POSE_KINDS):
            self.advice = ""
            self._pose_subscription = self._pose_subscription or node.create_subscription(
                message_class(wire.kind), wire.topic, partial(self._take_pose, camera_frame), wire.qos(node, _QUEUE)
            )
        else:
            self.advice = f". Nothing publishes odometry or poses on {name}, which camera.pose_topic names"

    @property
    def has_publishers(self) -> bool:
        subscriptions = filter(None, (*self.subscriptions, self._pose_subscription))
        return any(self._node.count_publishers(subscription.topic_name) for subscription in subscriptions)

    @property
    def moves(self) -> bool:
        """Whether any transform has come that is not static."""
        return bool(self._heard)

    @property
    def flowing(self) -> bool:
        return time.monotonic() - max(self._heard.values(), default=-math.inf) < _SILENT_S

    def lookup(self, target: str, source: str, stamp: int) -> np.ndarray:
        if self._awaits_topic:
            raise NotYet("no_transform", "no pose has come on camera.pose_topic")
        if topic := self._topics.awaited:
            raise NotYet("no_transform", f"nothing has come on {topic} yet")
        try:
            pose = self.tree.lookup(target, source, stamp)
        except Unconnected as error:
            raise NotYet(error.cause, str(error)) from error
        except OutOfRange as error:
            raise self._explained(error, stamp) from error
        self._in_step_ns = stamp
        return pose

    def _explained(self, error: OutOfRange, stamp: int) -> FrameError:
        ahead_s, silent_s = error.ahead_s, time.monotonic() - self._heard[error.child]
        offset = f"the image is stamped {abs(ahead_s):.3f} s {'after' if ahead_s > 0 else 'before'} the latest TF"
        in_step = 0 < ahead_s < _MAX_LAG_S or (ahead_s > 0 and abs(stamp - self._in_step_ns) / 1e9 < _MAX_LAG_S)
        if in_step:
            self._in_step_ns = stamp
        if ahead_s > 0 and silent_s > _SILENT_S:
            return Silent(
                "late_transform",
                f"nothing has come for {error.link} in {silent_s:.1f} s, and {offset}: odometry is lost, or DDS holds "
                "it up behind large images. Play a bag with the launch argument bag:=, and start a driver with "
                "config/fastdds.xml as its DDS profile",
            )
        if in_step:
            return NotYet(
                "late_transform",
                f"{error.link} lags: {offset}; if it is slow, raise live.tf_wait_s, and if the lag grows, "
                "the camera's clock drifts",
            )
        advice = "; are the camera and TF on one clock, and is use_sim_time the same everywhere?"
        return FrameError("clock_skew", offset + advice if abs(ahead_s) > 1 else f"{offset}, before TF began")
