"""The replay node: any input that `nopa run` reads, played as a camera's topics with /clock and TF."""

import time
from collections.abc import Iterator
from typing import Any

from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, Header

from nopa_ros import msg
from nopa_ros.core.errors import NopaError
from nopa_ros.ros import messages
from nopa_ros.ros.discovery import in_robot_namespace
from nopa_ros.ros.health import FINISHED
from nopa_ros.ros.node import DONE, EVERY_ONE, GRAPH_2D, HOP, LATCHED, PASSED_OVER, NopaNode
from nopa_ros.sources import playback
from nopa_ros.sources.inputs import open_source
from nopa_ros.sources.slam_path import PATH

_MAX_PAUSE_S = 2.0


class ReplayNode(NopaNode):
    """With live.drop_frames off, it waits for each frame to be fused or passed over before it plays the next."""

    uses = ("world_frame", "camera.", "slam.path_topic", "live.drop_frames")

    def __init__(self) -> None:
        super().__init__("replay", {"input": "", "rate": "1"})
        rate = playback.parse_rate(self.own["rate"])
        if not self.own["input"]:
            raise NopaError("set the parameter input to a bag, or to a folder that `nopa run` reads")
        # A bag keeps its own root frame; here it is played under the name that the other nodes expect.
        named = self.config.world_frame not in ("", "map")
        self._source = open_source(
            self.own["input"], self.config if named else self.config.changed({"world_frame": ""})
        )
        self._rate, self._outputs = rate, dict[str, Any]()
        self._ticks = self.create_publisher(Clock, "/clock", 10)
        self._finished = self.create_publisher(Bool, FINISHED, LATCHED)
        self._finished.publish(Bool(data=False))
        self._answered: tuple[str, int, int] | None = None
        self.create_subscription(Header, DONE, self._done, HOP)
        self.create_subscription(msg.PassedOver, PASSED_OVER, lambda passed: self._done(passed.header), EVERY_ONE)
        self._script = self._play()
        self.every(0.005, lambda: next(self._script, None))

    def _done(self, header: Any) -> None:
        self._answered = messages.frame_key(header)

    def _connected(self) -> bool:
        stages = all(self.count_publishers(self.resolve_topic_name(topic)) for topic in (GRAPH_2D, DONE))
        return stages and all(publisher.get_subscription_count() for publisher in self._outputs.values())

    def _advertise(self, outgoing: dict[str, Any]) -> None:
        for topic, message in outgoing.items():
            self._outputs[topic] = self.create_publisher(type(message), topic, LATCHED if "static" in topic else HOP)
        if path_topic := self.config.slam.path_topic:
            name = in_robot_namespace(self, path_topic)
            self._outputs[playback.PATH_TOPIC] = self.create_publisher(messages.message_class(PATH), name, HOP)

    def _play(self) -> Iterator[None]:
        """Yields whenever it has to wait."""
        due, previous, count = 0.0, None, 0
        for count, frame in enumerate(self._source.frames(ahead=2), 1):
            sent_path = previous.path if previous else None
            outgoing = playback.driver_messages(messages.make, frame, self.world_frame, count == 1, sent_path)
            if previous is None:
                self._advertise(outgoing)
                while not self._connected():
                    yield
                due = time.monotonic() + 0.5  # for the subscribers' side of discovery
            else:
                pause_s = min((frame.stamp_ns - previous.stamp_ns) / 1e9 / self._rate, _MAX_PAUSE_S)
                due = max(due + pause_s, time.monotonic() - 0.1)
            previous = frame
            yield
            while time.monotonic() < due:
                yield
            head, live = outgoing[playback.COLOR_TOPIC].header, self.config.live
            self._ticks.publish(Clock(clock=head.stamp))
            for topic, message in outgoing.items():
                self._outputs[topic].publish(message)
            deadline = time.monotonic() + 6 * live.answer_timeout_s
            while not live.drop_frames and self._answered != messages.frame_key(head) and time.monotonic() < deadline:
                yield
        if not count:
            raise NopaError(f"no frame could be read: {self._source.drops.commonest()}")
        self._finished.publish(Bool(data=True))
        self.get_logger().info(f"finished after {count} frames; the graph stays up until Ctrl-C")
