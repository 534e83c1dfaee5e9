"""Speaks on /diagnostics for nodes that cannot, since they are not yet built or are inside a long step."""

import os
import threading
import time
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from nopa_ros.core.activity import current_activity

NAMESPACE, DIAGNOSTICS = "nopa", "/diagnostics"
_PERIOD_S = 0.5
_SILENCE_S = 2.0  # A node that runs reports each second.
_BUSY_S = 10.0  # No single frame should take this long.
#: When each node of this process last reported for itself, by its full name.
reported_at_s: dict[str, float] = {}


class StandIn:
    """Imports neither torch nor the settings, and has a thread and a hidden node of its own."""

    def __init__(self, names: Sequence[str]) -> None:
        self._topics = {}  # by the node's full name
        for name in names:  # Only a node can tell what the command line makes of its name and its topics.
            node = Node(name, namespace=NAMESPACE, start_parameter_services=False, enable_rosout=False)
            self._topics[node.get_fully_qualified_name()] = node.resolve_topic_name(DIAGNOSTICS)
            node.destroy_node()
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._speak, daemon=True)
        if names:
            self._thread.start()

    def _speak(self) -> None:
        node = Node(
            f"_nopa_{os.getpid()}", use_global_arguments=False, start_parameter_services=False, enable_rosout=False
        )
        publishers = {name: node.create_publisher(DiagnosticArray, topic, 10) for name, topic in self._topics.items()}
        while not self._stop.wait(_PERIOD_S):
            for name, publisher in publishers.items():
                if status := _status(name):
                    publisher.publish(report(node, name, *status, {}))
        node.destroy_node()

    def close(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()


def _status(name: str) -> tuple[bytes, str] | None:
    """The level and the message, if the node must be spoken for."""
    doing, now_s = current_activity(), time.monotonic()
    has_run, silent_s = name in reported_at_s, now_s - reported_at_s.get(name, now_s)
    if not has_run or (doing and silent_s > _SILENCE_S):
        return DiagnosticStatus.OK, f"starting: {doing}" if doing else "starting"
    return (DiagnosticStatus.WARN, f"busy: one step has taken {silent_s:.0f} s so far") if silent_s > _BUSY_S else None


def report(node: Node, name: str, level: bytes, message: str, values: Mapping[str, object]) -> DiagnosticArray:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    status = DiagnosticStatus(level=level, name=name, message=message, hardware_id="nopa", values=pairs)
    return DiagnosticArray(header=Header(stamp=node.get_clock().now().to_msg()), status=[status])
