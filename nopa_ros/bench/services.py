"""A map behind the fusion node's topics and services, with a client in the same process."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nopa_ros.bench.common import Figures, Sample, milliseconds
from nopa_ros.bench.ros import has_ros, keep_to_this_machine
from nopa_ros.core.errors import NopaError
from nopa_ros.mapper import Mapper

_INPUT_HZ, _PATIENCE_S = 10, 120


def measure(mapper: Mapper, samples: list[Sample], label: str, key: int, texts: tuple[str, ...]) -> Figures:
    """Fuses `samples`, also where there is no ROS. `key` is the id of an object that has a photo and a goal."""
    if not has_ros():
        for sample in samples:
            mapper.add(*sample)
        return {}
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    keep_to_this_machine()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)  # Its handlers would outlive it.
    try:
        session = _Session(mapper)
        return session.time_services(label, key, texts) | session.time_changes(samples)
    finally:
        rclpy.try_shutdown()


class _Session:
    def __init__(self, mapper: Mapper) -> None:
        from rclpy.executors import SingleThreadedExecutor

        from nopa_ros.ros.node import NopaNode
        from nopa_ros.ros.offers.outlet import GraphOutlet

        self._mapper, self._node = mapper, NopaNode("bench", config=mapper.config)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._outlet = GraphOutlet(self._node, partial(mapper.graph, update_floor=False))
        self._outlet.publish()

    def _spin_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise NopaError("the node does not answer")
            self._executor.spin_once(timeout_sec=0.005)

    def _calls_ms(self, kind: Any, name: str, requests: list[dict[str, Any]]) -> float:
        """The mean time of all but the first."""
        client = self._node.create_client(kind, name)
        self._spin_until(client.service_is_ready)

        def call(fields: dict[str, Any]) -> None:
            self._spin_until((answer := client.call_async(kind.Request(**fields))).done)
            if not answer.result().success:
                raise NopaError(answer.result().message)

        return float(milliseconds(call, [(fields,) for fields in requests])[1:].mean())

    def time_services(self, label: str, key: int, texts: tuple[str, ...]) -> Figures:
        from nopa_ros import srv

        figures = {
            "query by label": self._calls_ms(srv.Query, "query", [{"label": label}] * 3),
            "photo": self._calls_ms(srv.Photo, "photo", [{"id": key}] * 3),
            "goal": self._calls_ms(srv.Goal, "goal", [{"id": key}] * 3),
        }
        if texts:
            requests = [{"text": text, "limit": 10} for text in texts]
            figures["later searches, for the best ten"] = self._calls_ms(srv.Query, "query", requests)
        return figures

    def time_changes(self, samples: list[Sample]) -> Figures:
        from nopa_ros.ros.follower import GraphFollower

        follower = GraphFollower(self._node)
        self._spin_until(lambda: follower.header)
        start_s, first = time.monotonic(), follower.sequence
        for index, (frame, graph) in enumerate(samples):
            self._mapper.add(frame, graph)
            self._outlet.changed(frame.stamp_ns)
            self._outlet.publish()
            self._spin_until(lambda: time.monotonic() > start_s + (index + 1) / _INPUT_HZ)  # noqa: B023
        elapsed_s = time.monotonic() - start_s
        self._spin_until(lambda: follower.frames_fused == self._mapper.frames)
        return {"between a follower's updates": 1000 * elapsed_s / (follower.sequence - first)}
