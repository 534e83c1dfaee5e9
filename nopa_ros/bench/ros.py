"""A 640x480 camera at 30 Hz through the launch file, with recorded detections: on the move, and standing still."""

import os
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header

from nopa_ros import msg
from nopa_ros.bench.common import Figures, Sample, titled
from nopa_ros.config import Config
from nopa_ros.core.errors import NopaError
from nopa_ros.perception.detectors.recorded import detections_line
from nopa_ros.ros.launching import transport_environment
from nopa_ros.ros.messages import make
from nopa_ros.ros.node import DONE, GRAPH_2D, HOP, LATCHED
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Jitter, Sensor, lens, walk
from nopa_ros.simulation.still import standing
from nopa_ros.sources.playback import driver_messages

_RATE_HZ, _WARM_UP = 30, 60
_SETTLING, _CHANGE = 6 * _RATE_HZ, 4 * _RATE_HZ  # Frames before a still robot is timed, and after each change.
_DISTINCT_FRAMES = 17
_PATIENCE_S = 180


@contextmanager
def private_ros() -> Iterator[None]:
    """A domain of its own on this machine, so that no robot hears the simulated camera, its TF or its map."""
    os.environ |= {"ROS_DOMAIN_ID": str(60 + secrets.randbelow(40)), "ROS_STATIC_PEERS": "", **transport_environment()}
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    os.environ |= {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)  # Its handlers would outlive it.
    try:
        yield
    finally:
        rclpy.try_shutdown()


class Spinner:
    """Times are by time.monotonic()."""

    def __init__(self, node: Node) -> None:
        self.node, self._executor = node, SingleThreadedExecutor()
        self._executor.add_node(node)

    def spin(self, until: float, ready: Callable[[], object] = lambda: False) -> None:
        while not ready() and (left := until - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.1))

    def wait_for(self, ready: Callable[[], object]) -> None:
        self.spin(time.monotonic() + _PATIENCE_S, ready)
        if not ready():
            raise NopaError("the nodes do not answer; try `ros2 launch nopa_ros nopa.launch.py`")


def _stamp_ns(index: int) -> int:
    return 10**18 + index * 10**9 // _RATE_HZ


def _cpu_seconds(pid: int) -> float:
    """Of a process and those that it started."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    children = [child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + sum(_cpu_seconds(int(child)) for child in children)


class _Robot(Spinner):
    """Plays the camera, and notes what the nodes make of it."""

    def __init__(self, samples: Sequence[Sample], launch_pid: int) -> None:
        super().__init__(node := rclpy.create_node("bench_camera"))
        self.launch_pid, self._samples = launch_pid, samples
        self.sent, self.done = dict[int, float](), dict[int, float]()  #: by stamp
        node.create_subscription(Header, f"/nopa/{DONE}", self._note_done, HOP)
        self._outputs = {
            topic: node.create_publisher(type(message), topic, LATCHED if "static" in topic else HOP)
            for topic, message in driver_messages(make, samples[0][0], "map", first=True).items()
        }
        self.wait_for(lambda: all(node.count_publishers(f"/nopa/{topic}") for topic in (DONE, GRAPH_2D)))
        self._start = time.monotonic() + 2

    def _note_done(self, header: Any) -> None:
        self.done.setdefault(header.stamp.sec * 10**9 + header.stamp.nanosec, time.monotonic())

    def play(self, count: int) -> None:
        for index in range(len(self.sent), len(self.sent) + count):
            frame = replace(self._samples[index][0], stamp_ns=_stamp_ns(index))
            outgoing = driver_messages(make, frame, "map", first=not index)
            self.spin(self._start + index / _RATE_HZ)
            self.sent[frame.stamp_ns] = time.monotonic()
            for topic, message in outgoing.items():
                self._outputs[topic].publish(message)


@contextmanager
def _launched(samples: Sequence[Sample], config: Config, *arguments: str) -> Iterator[_Robot]:
    with private_ros(), tempfile.TemporaryDirectory() as folder:
        detections = Path(folder) / "detections.jsonl"
        detections.write_bytes(
            b"".join(detections_line(i, _stamp_ns(i), found) for i, (_, found) in enumerate(samples))
        )
        settings = [f"detections:={detections}", f"device:={config.device}", f"map.folder:={folder}", *arguments]
        launch = subprocess.Popen(
            ["ros2", "launch", "nopa_ros", "nopa.launch.py", *settings],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        try:
            yield _Robot(samples, launch.pid)
        finally:
            launch.send_signal(signal.SIGINT)
            launch.wait()


def _looped(samples: Sequence[Sample], count: int) -> list[Sample]:
    return list(islice(cycle(samples), count))


def _moving(samples: Sequence[Sample], count: int, config: Config, one_process: bool) -> Figures:
    with _launched(_looped(samples, count), config, f"one_process:={one_process}") as robot:
        robot.play(count)
        robot.spin(time.monotonic() + 1)
    sent, done = list(robot.sent.items())[_WARM_UP:], robot.done
    latency = 1000 * np.array([done[stamp] - at for stamp, at in sent if stamp in done] or [np.nan])
    return {
        "frames sent at 30 Hz": len(sent),
        "percent fused": 100 * sum(stamp in done for stamp, _ in sent) / len(sent),
        "camera to map, median ms": float(np.median(latency)),
        "camera to map, p99 ms": float(np.percentile(latency, 99)),
    }


def _still(count: int, config: Config) -> Figures:
    """A model would run only on the frames that are sent on, which are counted. The cup's times leave its time out."""
    sensor = Sensor(room := Room(0), lens(640, 480), noisy=False, jitter=Jitter(0.003, 0.2))
    pose, table = room.pose(0.75), room.items[room.find("table")]
    without_cup = list(standing(sensor, pose, _DISTINCT_FRAMES))
    room.place("cup", np.add(table.position, (0, 0, 0.75)))
    with_cup = list(standing(sensor, pose, _DISTINCT_FRAMES))
    samples = _looped(without_cup, _SETTLING + count) + _looped(with_cup, _CHANGE) + _looped(without_cup, _CHANGE)
    with _launched(samples, config, "camera.select:=on") as robot:
        counts = list[tuple[float, int]]()  # When each graph came, and its objects.
        robot.node.create_subscription(
            msg.SceneGraph,
            "/nopa/scene_graph",
            lambda graph: counts.append((time.monotonic(), len(graph.objects))),
            LATCHED,
        )
        robot.play(_SETTLING)
        start, cpu_s, detected = time.monotonic(), _cpu_seconds(robot.launch_pid), len(robot.done)
        robot.play(count)
        figures: Figures = {
            "percent of a core, all nodes": 100 * (_cpu_seconds(robot.launch_pid) - cpu_s) / (time.monotonic() - start),
            f"frames detected, of {count}": len(robot.done) - detected,
        }
        for change in ("put down", "taken away"):
            start, before = time.monotonic(), counts[-1][1]
            robot.play(_CHANGE)
            noticed = [at for at, objects in counts if at > start and objects != before]
            figures[f"a cup {change}, s"] = min(noticed, default=np.inf) - start
    return figures


def measure(config: Config, full: bool) -> Figures:
    samples = walk(seed=0, frames=300, camera=lens(640, 480))
    return (
        titled("three processes", _moving(samples, _WARM_UP + (5400 if full else 300), config, one_process=False))
        | titled("one process", _moving(samples, _WARM_UP + 300, config, one_process=True))
        | titled("standing still", _still(1800 if full else 300, config))
    )
