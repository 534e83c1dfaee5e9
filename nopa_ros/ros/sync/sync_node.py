"""The sync node: the posed RGB-D frames that are new, sent on only as fast as the detector and fusion take them."""

import math
import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image
from std_msgs.msg import Empty, Header, UInt32

from nopa_ros import msg
from nopa_ros.checks import check_cv_bridge
from nopa_ros.core.errors import NopaError
from nopa_ros.core.frame import Frame, SlamPath
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.ros import messages
from nopa_ros.ros.health import Health
from nopa_ros.ros.node import BACKLOG, DONE, EVERY_ONE, FRAME, GRAPH_2D, HOP, IMAGE, PASSED_OVER, WAKE, NopaNode
from nopa_ros.ros.sync.intake import RATES, Intake, Ready
from nopa_ros.slam.uprighter import Uprighter
from nopa_ros.sources.playback import compact_depth, header
from nopa_ros.sources.selection import Undecoded, make_selector
from nopa_ros.sources.upright import turned

_PROBE_S = 1.0  # how long to wait for an answer from nodes that have only just appeared, and may have missed the frame
_SETTLE_S = 1.5  # for the other end of a new connection to learn of it too
_BURST_S = 0.1
_REPORT_S = 1.0
_PATH_SENDINGS = 10
_MAX_QUEUE_BYTES = 2 << 30


class SyncNode(NopaNode):
    uses = (
        "world_frame",
        "up_axis",
        "camera.",
        "slam.path_topic",
        "live.drop_frames",
        "live.reliability",
        "live.tf_wait_s",
        "live.answer_timeout_s",
    )

    def __init__(self) -> None:
        super().__init__("sync")
        if not (finding := check_cv_bridge()).ok:
            raise NopaError(finding.text)
        from cv_bridge import CvBridge

        self._bridge = CvBridge()
        self._health = health = Health(self, (*RATES, "passed_over", "sent", "answered"), self._stall, self._facts)
        self._intake = Intake(
            self,
            health.counts,
            health.drops,
            health.notes,
            self._ready,
            outlast_conflicts=True,
            on_passed_over=self._pass_over,
        )
        self._images = self.create_publisher(Image, IMAGE, HOP)
        self._frames = self.create_publisher(msg.Frame, FRAME, HOP)
        self.create_subscription(Header, DONE, self._done, HOP)
        self._selector = make_selector(self.config, self._recording(), is_live=self.config.live.drop_frames)
        self._passed_over, self._unreported = self.create_publisher(msg.PassedOver, PASSED_OVER, EVERY_ONE), 0
        self._last_passed_over = 0, ""  # Its stamp, and its camera's name.
        self.create_subscription(Empty, WAKE, lambda _: self._selector.wake(), 1)
        self._uprighter = Uprighter(self.config)
        self._queue: deque[Ready] = deque()
        self._queued_bytes = self._path_sendings = 0
        self._path: SlamPath | None = None
        self._in_flight: tuple[Any, Any] | None = None
        self._arrived = self._sent = 0.0
        self._trip_s = math.inf
        self._listeners, self._answering = (0, 0), False
        self._listeners_changed = 0.0
        self._backlog = self.create_publisher(UInt32, f"~/{BACKLOG}", 1)
        self.every(0.1, self._pump)
        self.every(0.1, self._report_backlog)
        self.every(_REPORT_S, self._report_passed_over)

    def _recording(self) -> RecordedDetector | None:
        if not self.config.detections:
            return None
        path = Path(self.config.detections).expanduser()
        # Only the detector's machine must have the file.
        return RecordedDetector.from_file(path) if path.exists() else RecordedDetector({}, path.name)

    def _report_passed_over(self) -> None:
        if self._unreported:
            head = header(messages.make, *self._last_passed_over)
            self._passed_over.publish(msg.PassedOver(header=head, count=self._unreported))
            self._unreported = 0

    def _pass_over(self, stamp_ns: int, camera_name: str) -> None:
        self._health.counts["passed_over"] += 1
        self._health.keep_alive()
        self._unreported, self._last_passed_over = self._unreported + 1, (stamp_ns, camera_name)
        if not self.config.live.drop_frames:  # A replay waits to hear of each frame.
            self._report_passed_over()

    def _report_backlog(self) -> None:
        if all(self._listeners) and time.monotonic() - max(self._listeners_changed, self._intake.rewired) > _SETTLE_S:
            self._backlog.publish(UInt32(data=len(self._queue) + bool(self._in_flight) + self._intake.backlog))

    def _ready(self, frame: Ready) -> None:
        self._queue.append(frame)
        self._queued_bytes += frame.size
        # The newest frame wins, but a burst that the other nodes can clear in a moment is let through whole.
        trip_s = max(self._trip_s, time.monotonic() - self._sent if self._in_flight else 1e-3)
        room = max(1, _BURST_S / trip_s) if self.config.live.drop_frames else math.inf
        while len(self._queue) > room or self._queued_bytes > _MAX_QUEUE_BYTES:
            self._take()
            if self.config.live.drop_frames:
                self._health.drops.counts["busy"] += 1
            else:
                self._health.drops.add(
                    "queue_full",
                    f"{_MAX_QUEUE_BYTES >> 30} GB of frames are waiting; play with the launch argument bag:=",
                )
        self._pump()

    def _take(self) -> Ready:
        self._queued_bytes -= self._queue[0].size
        return self._queue.popleft()

    def _done(self, done: Any) -> None:
        self._answering = True
        if self._in_flight and messages.frame_key(done) == messages.frame_key(self._in_flight[0].header):
            self._in_flight, self._trip_s = None, time.monotonic() - self._sent
            self._health.finished(self._arrived)
            self._pump()

    def _pump(self) -> None:
        listeners = self._images.get_subscription_count(), self._frames.get_subscription_count()
        if listeners != self._listeners:
            self._listeners, self._answering, self._listeners_changed = listeners, False, time.monotonic()
            self._selector.wake()  # A node that has just started knows nothing of the view.
        if all(listeners):
            self._send()
        idle = self._selector.is_resting and not self._in_flight
        # A player that this node paces needs prompt reports.
        self.set_resting(idle and self.config.live.drop_frames and not self._backlog.get_subscription_count())

    def _send(self) -> None:
        if self._in_flight:
            if time.monotonic() - self._sent < (self.config.live.answer_timeout_s if self._answering else _PROBE_S):
                return
            if self._queue and self.config.live.drop_frames:
                self._in_flight = None
                self._health.drops.counts["busy"] += 1
                self._trip_s = math.inf
        while self._queue and not self._in_flight:
            self._prepare(self._take())
        if self._in_flight:
            self._images.publish(self._in_flight[0])
            self._frames.publish(self._in_flight[1])
            self._sent = time.monotonic()

    def _prepare(self, ready: Ready) -> None:
        index = self._health.counts["sent"]
        undecoded = Undecoded(ready.stamp_ns, ready.world_T_camera, lambda _: ready.build(index), ready.path)
        try:
            if (frame := self._selector.take(undecoded, with_color=True)) is None:
                self._pass_over(ready.stamp_ns, ready.camera_name)
                return
            frame = self._without_old_path(self._upright(frame))
            head = header(messages.make, frame.stamp_ns, frame.camera_name)
            image = self._bridge.cv2_to_imgmsg(frame.color, "rgb8", head)
            depth = self._bridge.cv2_to_imgmsg(compact_depth(frame.depth_m), "passthrough", head)
            self._in_flight = image, messages.frame_to_message(frame, head, self.world_frame, depth)
        except Exception as error:
            self._health.drops.add_error(error)
            return
        self._arrived = ready.arrived
        self._health.counts["sent"] += 1

    def _upright(self, frame: Frame) -> Frame:
        """Boxes that are recorded, or found in the camera's own topic, are in the pixels that the camera gave."""
        topic = self.config.live.vision_msgs_topic
        if self.config.detections or (topic and not self._is_answered_on(topic)):
            return turned(frame, -frame.quarter_turns)
        return self._uprighter.turn(frame)

    def _is_answered_on(self, topic: str) -> bool:
        """Whether a node that publishes there listens to this node's images."""
        listeners, publishers = (
            {(end.node_namespace, end.node_name) for end in ends}
            for ends in (
                self.get_subscriptions_info_by_topic(self._images.topic_name),
                self.get_publishers_info_by_topic(self.resolve_topic_name(topic)),
            )
        )
        return not listeners.isdisjoint(publishers)

    def _without_old_path(self, frame: Frame) -> Frame:
        """A path may be larger than the depth image, so it goes with only a few frames, of which one will be fused."""
        if frame.path is not self._path:
            self._path, self._path_sendings = frame.path, 0
        self._path_sendings += 1
        return frame if self._path_sendings <= _PATH_SENDINGS else replace(frame, path=None)

    def _facts(self) -> dict[str, object]:
        self._health.error = self._intake.conflict
        return {"queued": len(self._queue)}

    def _stall(self) -> str:
        reason = self._intake.stall()
        # A player that waits for the other nodes sends no images, which is then not the cause.
        paced = self._intake.topics and self._backlog.get_subscription_count()
        if reason and not (paced and (self._in_flight or not all(self._listeners))):
            return reason
        if not self._listeners[1]:
            return "the fusion node is not running"
        if not self._listeners[0]:
            return f"no detector listens to {self._images.topic_name}; is it running, or still loading its model?"
        return f"the detector has not answered on {GRAPH_2D}; it may be preparing its model, or see its log"
