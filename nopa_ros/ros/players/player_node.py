"""The player node: runs `ros2 bag play`, and pauses it whenever the other nodes are not ready for more."""

import math
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from rosbag2_interfaces.srv import Pause, Resume
from std_msgs.msg import Bool, UInt32

from nopa_ros.core.errors import NopaError
from nopa_ros.core.tally import Tally
from nopa_ros.ros.discovery import robots_camera
from nopa_ros.ros.health import FINISHED
from nopa_ros.ros.node import BACKLOG, LATCHED, NopaNode
from nopa_ros.ros.process import DIE_WITH_PARENT
from nopa_ros.sources.bags.reader import BagReader, bag_files
from nopa_ros.sources.bags.robots import own_tf_topics
from nopa_ros.sources.playback import parse_rate
from nopa_ros.sources.topics import COMPRESSED, IMAGE, INFO, TF

_PAUSE_AT_FRAMES, _RESUME_AT_FRAMES = 10, 4
_FRESH_S = 1.0  # A sync node that has not reported for this long is starting, starved or dead.
_ACKNOWLEDGE_MS = 60_000  # How long the player waits at the end for its last messages to arrive.
_ANSWER_S = 2.0
_NAME = "rosbag2_player"


def _topics(path: Path, node: NopaNode) -> dict[str, str]:
    """What to play, with the message types: all but a clock, an earlier run of these nodes and other robots' TF."""
    if not path.exists():
        raise NopaError(f"there is no bag at {path}")
    bag = BagReader(path, Tally())
    if not bag_files(path) or bag.ros1:
        raise NopaError(f"{path} is not a ROS 2 bag; play it with `ros2 launch nopa_ros demo.launch.py input:={path}`")
    types, camera = bag.list_topics(), node.get_namespace()
    with suppress(NopaError):  # The sync nodes say what is wrong with the cameras.
        camera = robots_camera(node, node.config, types).color
    own_tf = own_tf_topics(bag, camera, Tally())
    return {
        topic: kind
        for topic, kind in types.items()
        if (kind != TF or topic in own_tf)
        and topic != "/clock"
        and "/nopa/" not in topic
        and not topic.endswith("/_service_event")
    }


def _lossless_qos(topics: dict[str, str]) -> dict[str, dict[str, str]]:
    """The player would otherwise copy the recorded QoS, which for cameras is often best effort."""
    return {
        topic: {
            "reliability": "reliable",
            "history": "keep_all",
            "durability": "transient_local" if topic.endswith("tf_static") else "volatile",
        }
        for topic, kind in topics.items()
        if kind in (IMAGE, COMPRESSED, INFO, TF)
    }


class PlayerNode(NopaNode):
    """The parameter `sync_nodes` names the nodes whose backlogs set the pace."""

    def __init__(self) -> None:
        super().__init__("player", {"bag": "", "rate": "1", "sync_nodes": "sync"})
        self._bag, rate = Path(self.own["bag"]).expanduser().absolute(), parse_rate(self.own["rate"])
        topics = _topics(self._bag, self)
        self._backlogs = dict.fromkeys(self.own["sync_nodes"].split(","), (-math.inf, 0))  # when heard, and frames
        for name in self._backlogs:
            self.create_subscription(UInt32, f"{name}/{BACKLOG}", partial(self._note_backlog, name), 1)
        self._pause = self.create_client(Pause, f"{_NAME}/pause")
        self._resume = self.create_client(Resume, f"{_NAME}/resume")
        self._ending = self.create_publisher(Bool, FINISHED, LATCHED)
        self._ending.publish(Bool(data=False))
        self._request: Any = None
        self._playing = self._begun = self._finished = False
        self._asked = self._last_busy = time.monotonic()
        self._folder = tempfile.TemporaryDirectory(prefix="nopa-player-")
        self._player = self._start_paused(topics, rate)
        self.get_logger().info(f"{self._bag} will play once the nodes and the model are ready")
        self.every(0.05, self._tick)

    def _start_paused(self, topics: dict[str, str], rate: float) -> "subprocess.Popen[bytes]":
        qos_file = Path(self._folder.name, "qos.yaml")
        qos_file.write_text(yaml.safe_dump(_lossless_qos(topics)))
        # In our namespace it cannot be taken for another player. TF under a robot's prefix counts, as it does offline.
        remaps = [f"__ns:={self.get_namespace()}", f"__node:={_NAME}"]
        remaps += [
            f"{topic}:={'/tf_static' if topic.endswith('tf_static') else '/tf'}"
            for topic, kind in topics.items()
            if kind == TF
        ]
        command = ["ros2", "bag", "play", str(self._bag), "--clock", "--start-paused", "--disable-keyboard-controls"]
        command += ["--rate", str(rate), "--wait-for-all-acked", str(_ACKNOWLEDGE_MS)]
        command += ["--qos-profile-overrides-path", str(qos_file), "--remap", *remaps, "--topics", *topics]
        # In a session of its own, it is stopped by this node alone, and Ctrl-C is not taken for its failure.
        return subprocess.Popen([*DIE_WITH_PARENT, *command], stdin=subprocess.DEVNULL, start_new_session=True)

    def _note_backlog(self, name: str, message: Any) -> None:
        self._backlogs[name] = time.monotonic(), message.data

    def _tick(self) -> None:
        now = time.monotonic()
        backlog = max(frames if now - heard < _FRESH_S else math.inf for heard, frames in self._backlogs.values())
        if self._player.poll() is None:
            self._last_busy = now
            self._pace(backlog)
        elif self._player.returncode or not self._begun:
            raise NopaError(
                f"`ros2 bag play` failed on {self._bag}; its reason is above. This needs no player: "
                f"ros2 launch nopa_ros demo.launch.py input:={self._bag}"
            )
        elif backlog:
            self._last_busy = now
        elif now - self._last_busy > _FRESH_S and not self._finished:
            self._finished = True
            self._ending.publish(Bool(data=True))
            self.get_logger().info("finished the bag; the graph stays up until Ctrl-C")

    def _pace(self, backlog: float) -> None:
        wanted = backlog < _PAUSE_AT_FRAMES if self._playing else backlog <= _RESUME_AT_FRAMES
        if self._request and not self._request.done():
            # DDS may lose a request while the two ends are still finding each other, so it is then made again.
            if time.monotonic() - self._asked < _ANSWER_S:
                return
        elif wanted == self._playing:
            return
        client = self._resume if wanted else self._pause
        if client.service_is_ready():
            self._request, self._asked = client.call_async(client.srv_type.Request()), time.monotonic()
            self._playing, self._begun = wanted, True

    def close(self) -> bool:
        self._player.kill()  # It has nothing to keep, and would wait for its messages to be acknowledged.
        self._player.wait()
        self._folder.cleanup()
        return True
