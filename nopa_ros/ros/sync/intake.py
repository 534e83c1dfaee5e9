"""A live camera's messages, paired and placed by TF. Nothing is decoded until someone takes the frame."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from message_filters import ApproximateTimeSynchronizer, SimpleFilter

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import REWIND_NS, Frame, SlamPath
from nopa_ros.core.tally import Tally
from nopa_ros.ros.batches import Batches, read_waiting
from nopa_ros.ros.discovery import Wire, discover, wire_of
from nopa_ros.ros.messages import message_class
from nopa_ros.ros.node import NopaNode
from nopa_ros.ros.sync.mender import Mender
from nopa_ros.ros.sync.poses import NotYet, Poses, Silent
from nopa_ros.sources.assemble import FrameAssembler, stamp_ns
from nopa_ros.sources.pairing import unpaired_message
from nopa_ros.sources.slam_path import PATH
from nopa_ros.sources.tf.conflicts import PublisherConflict
from nopa_ros.sources.topics import INFO, CameraTopics

RATES = ("color", "depth", "paired")
_QUIET_S, _SEARCH_PERIOD_S = 2.0, 0.5
_MAX_WAIT_S = 10.0  # Fast DDS resends a lost message after 3 s, and may lose it again.
_QUEUE, _LOSSLESS_QUEUE, _MAX_PARKED_BYTES = 30, 200, 1 << 30
_RESTING_GAP_NS = 190_000_000
_PATH_PATIENCE = 100  # Frames after which a path that nobody publishes is reported.
_USUAL_PARKED = 60  # A recording's TF may be this many frames behind its images, and pausing it would not help.


class Ready(NamedTuple):
    arrived: float  #: by time.monotonic()
    size: int  #: bytes held
    build: Callable[[int], Frame]  #: takes the frame's index
    camera_name: str
    stamp_ns: int
    world_T_camera: np.ndarray
    path: SlamPath | None


class Intake:
    def __init__(
        self,
        node: NopaNode,
        counts: Counter[str],
        drops: Tally,
        notes: Tally,
        on_ready: Callable[[Ready], None],
        outlast_conflicts: bool = False,
        on_passed_over: Callable[[int, str], None] = lambda *_: None,
    ) -> None:
        """Two publishers of one transform raise PublisherConflict, unless frames are to be dropped until that ends.

        While the node rests, most frames are not even placed. `on_passed_over` gets their stamps and camera's name.
        """
        self._on_passed_over, self._parked_ns = on_passed_over, 0
        self._outlast_conflicts = outlast_conflicts
        self.conflict = ""  #: why frames are being dropped, while two publishers contend for a transform
        self._node, self._counts, self._drops, self._notes, self._on_ready = node, counts, drops, notes, on_ready
        self.topics: CameraTopics | None = None
        self._wires: dict[Wire, Any] = {}  # to their subscriptions
        self._infos: dict[str, Any] = {}
        self._heard: dict[str, float] = {}  # by stream, when it last did something
        self._stamps: dict[str, int] = {}
        self._parked: deque[tuple[float, Any, Any]] = deque()
        self._waiting_for, self._tf_silent = "", 0.0  # why the oldest parked frame waits; when TF was last silent
        self.rewired = math.inf  #: when the subscriptions last changed, by time.monotonic()
        self._search_error, self._searched = "looking for a camera", 0.0
        self._camera_frame, self._searched_poses = "", 0.0
        self.poses = Poses(node, self._release)
        self._path: tuple[Wire, Any] | None = None  # and its subscription
        self._batches = Batches(node, self._read_waiting)
        self._batch_tf()
        node.every(0.1, self._tick)

    def _batch_tf(self) -> None:
        for subscription in self.poses.subscriptions:
            self._batches.include(subscription)

    def _read_waiting_tf(self) -> None:
        for subscription in self.poses.subscriptions:
            read_waiting(subscription)

    def _read_waiting(self) -> None:
        self._read_waiting_tf()
        for wire, subscription in self._wires.items():
            read_waiting(subscription, only_newest=wire.kind == INFO)

    def _quiet(self, stream: str) -> bool:
        return time.monotonic() - self._heard.get(stream, -_QUIET_S) >= _QUIET_S

    def _tick(self) -> None:
        self._release()
        if self._quiet("ready") and (self.topics is None or time.monotonic() - self._searched > _SEARCH_PERIOD_S):
            self._searched = time.monotonic()
            try:
                self._connect(*discover(self._node, self._node.config))
                self._search_error = ""
            except NopaError as error:
                self._search_error = str(error)
        if self.topics and (path_topic := self._node.config.slam.path_topic):
            self._connect_path(path_topic)
        if self.topics and self._camera_frame and (self._quiet("ready") or not self.poses.carry(self._camera_frame)):
            self._look_for_poses(self.topics.color)

    def _look_for_poses(self, camera_topic: str) -> None:
        if time.monotonic() - self._searched_poses > _SEARCH_PERIOD_S:
            self._searched_poses = time.monotonic()
            self._listen_to_tf(camera_topic)
            self.poses.look_further(self._camera_frame)
            if self.poses.advice and not self._quiet("ready") and "fixed_camera" not in self._notes.counts:
                self._notes.add("fixed_camera", f"TF has not moved {self._camera_frame!r} so far{self.poses.advice}")

    def _subscribe(self, wire: Wire, receive: Callable[[Any], None]) -> Any:
        self.rewired = time.monotonic()
        return self._node.create_subscription(message_class(wire.kind), wire.topic, receive, wire.qos(self._node))

    def _connect_path(self, topic: str) -> None:
        """The SLAM system may start at any time, and its QoS is known only then."""
        wire = wire_of(self._node, self._node.config, topic, [PATH])
        if wire and (not self._path or wire != self._path[0]):
            if self._path:
                self._node.destroy_subscription(self._path[1])
            self._path = wire, self._subscribe(wire, lambda message: self._assembler.paths.receive(message))
        elif not self._path and self._counts["paired"] > _PATH_PATIENCE and "no_path" not in self._notes.counts:
            note = f"nothing publishes a nav_msgs/Path on {topic}; going by TF until something does"
            self._notes.add("no_path", note)

    def _listen_to_tf(self, camera_topic: str) -> None:
        self.poses.listen_above(camera_topic)
        self._batch_tf()

    def _connect(self, topics: CameraTopics, wires: list[Wire]) -> None:
        self._listen_to_tf(topics.color)
        if topics != self.topics:
            self.topics = topics
            self._assembler = FrameAssembler(self._node.config, topics, self.poses.tree, self._notes, self.poses.lookup)
            self._mender = Mender(self._node.config, self._assembler, self._notes)
            self._restart_pairing()
            self._node.get_logger().info(f"listening to {', '.join(wire.topic for wire in wires)}")
        for wire in self._wires.keys() - wires:
            self._node.destroy_subscription(self._wires.pop(wire))
        for wire in wires:
            if wire not in self._wires:
                receive = partial(self._info if wire.kind == INFO else self._image, wire.topic)
                self._wires[wire] = self._batches.include(self._subscribe(wire, receive))

    def _restart_pairing(self) -> None:
        """The synchroniser evicts its oldest stamp, so leftovers from before a rewind would push out new images."""
        config = self._node.config
        self._filters = {"color": SimpleFilter(), "depth": SimpleFilter()}
        queue = _QUEUE if config.live.drop_frames else _LOSSLESS_QUEUE
        self._pairs = ApproximateTimeSynchronizer(list(self._filters.values()), queue, config.camera.sync_slop_s)
        self._pairs.registerCallback(self._paired)
        self._stamps.clear()
        self._parked.clear()

    def _info(self, topic: str, message: Any) -> None:
        self._infos = self._infos | {topic: message}
        self._release()

    def _image(self, topic: str, message: Any) -> None:
        assert self.topics
        stream, stamp = "color" if topic == self.topics.color else "depth", stamp_ns(message)
        self._counts[stream] += 1
        self._heard[stream] = time.monotonic()
        if stamp <= 0:
            self._drops.add("zero_stamp", f"{topic} is stamped 0; its driver must stamp its images")
            return
        if stamp < self._stamps.get(stream, 0) - REWIND_NS:
            self._restart_pairing()
        self._stamps[stream] = stamp
        self._filters[stream].signalMessage(message)

    def _paired(self, color: Any, depth: Any) -> None:
        self._counts["paired"] += 1
        self._heard["paired"] = time.monotonic()
        resting = self._node.is_resting and not self._quiet("ready")  # Without poses, nothing says that it stands.
        if resting and 0 < stamp_ns(color) - self._parked_ns < _RESTING_GAP_NS:
            self._on_passed_over(stamp_ns(color), self._assembler.frame_of(color))
            return
        self._parked_ns, self._camera_frame = stamp_ns(color), self._assembler.frame_of(color)
        self._parked.append((time.monotonic(), color, depth))
        if self._node.config.live.drop_frames:
            # A node that is short of time skips images, but not TF, which would then fall ever farther behind them.
            self._read_waiting_tf()
        self._release()

    def _release(self) -> None:
        """Hand on, in order, the frames whose pose and calibration have come."""
        while self._parked:
            arrived, color, depth = self._parked[0]
            try:
                if missing := self._assembler.missing_info(self._infos):
                    raise NotYet("no_camera_info", missing)
                poses = self._assembler.locate(color, depth, self._node.world_frame)
            except PublisherConflict as error:
                if not self._outlast_conflicts:
                    raise
                self._parked.popleft()
                self.conflict = str(error)
                self._drops.add("tf_conflict", self.conflict)
                continue
            except FrameError as error:
                if isinstance(error, Silent):
                    self._tf_silent = time.monotonic()
                if isinstance(error, NotYet) and self._may_wait(arrived, color, depth):
                    self._waiting_for = str(error)
                    return
                self._parked.popleft()
                self._drops.add_error(error)
                continue
            self._parked.popleft()
            self._heard["ready"], self.conflict = time.monotonic(), ""
            build = self._mender.builder(color, depth, self._infos, poses)
            placed = self._assembler.frame_of(color), stamp_ns(color), poses.world_T_camera, poses.slam.get("path")
            self._on_ready(Ready(arrived, len(color.data) + len(depth.data), build, *placed))

    def _may_wait(self, arrived: float, color: Any, depth: Any) -> bool:
        now, live = time.monotonic(), self._node.config.live
        if len(self._parked) * (len(color.data) + len(depth.data)) > _MAX_PARKED_BYTES:
            return False
        if live.drop_frames:
            # Time in which TF is silent does not count, since a slow transport delivers it all at once in the end.
            return now - max(arrived, self._tf_silent) < live.tf_wait_s and now - arrived < _MAX_WAIT_S
        # A player may be paused for any time, so the wait is over only once it has played on, or has gone.
        played_on_s = (stamp_ns(self._parked[-1][1]) - stamp_ns(color)) / 1e9
        return now - arrived < _MAX_WAIT_S or (played_on_s < _MAX_WAIT_S and self.poses.has_publishers)

    @property
    def backlog(self) -> int:
        """Frames that wait for TF which has been sent, but which this node has had no time to read."""
        return max(len(self._parked) - _USUAL_PARKED, 0) if self.poses.flowing else 0

    def stall(self) -> str:
        """Why no frame is ready, or empty if they are."""
        if not self._quiet("ready"):
            return ""
        if self.topics and not self._parked and not self._node.count_publishers(self.topics.color):
            return f"no images on {self.topics.color}, which is no longer published: the bag or the driver has ended"
        if self.topics is None or (self._search_error and self._quiet("color")):
            return f"no camera: {self._search_error}"
        for wire in self._wires:
            if wire.incompatible:
                return (
                    f"incompatible QoS: {wire.topic} is best effort, but live.reliability is reliable; set it to auto"
                )
        if self._parked:
            return self._waiting_for + self.poses.advice
        for stream, topic in (("color", self.topics.color), ("depth", self.topics.depth)):
            if self._quiet(stream):
                return f"no images on {topic}; is the driver running, or the bag playing?"
        if self._quiet("paired") and len(self._stamps) == 2:
            return unpaired_message(self._stamps["depth"] - self._stamps["color"], self._node.config.camera.sync_slop_s)
        return (self._drops.commonest() or "waiting for TF") + self.poses.advice
