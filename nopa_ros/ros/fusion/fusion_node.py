"""The fusion node: joins each frame with its 2D scene graph, and keeps the map."""

import time
from functools import partial
from typing import Any

import torch
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from nopa_ros import msg
from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import REWIND_NS
from nopa_ros.perception.detector import select
from nopa_ros.ros import messages
from nopa_ros.ros.fusion.editor import MapEditor
from nopa_ros.ros.fusion.events import EventOutlet
from nopa_ros.ros.fusion.finder import Finder
from nopa_ros.ros.fusion.floor import FloorWorker
from nopa_ros.ros.fusion.gate import Gate
from nopa_ros.ros.fusion.keeper import MapKeeper, answer
from nopa_ros.ros.fusion.locator import Locator
from nopa_ros.ros.fusion.nav_map import NavMap
from nopa_ros.ros.health import Health
from nopa_ros.ros.looks import LookClient
from nopa_ros.ros.node import DONE, FRAME, GRAPH_2D, HOP, NopaNode
from nopa_ros.ros.offers.outlet import GraphOutlet
from nopa_ros.ros.rest import Rest

_MAX_WAITING = 32


class FusionNode(NopaNode):
    uses = (
        "preset",
        "device",
        "seed",
        "weights",
        "world_frame",
        "up_axis",
        "fusion.",
        "floor.",
        "slam.",
        "map.",
        "detector.",
        "look.photos",
        "live.publish",
        "live.on_",
        "live.vision",
        "live.moveit",
    )
    has_state = True

    def __init__(self) -> None:
        super().__init__("fusion")
        torch.set_num_threads(1)  # its operations are too small to share
        self._keeper = MapKeeper(self, self.own["run_name"], self._take_new_map)
        self._gate = Gate(self._keeper, self.config)
        self._outlet = GraphOutlet(self, self._keeper.graph, self._keeper.graph_with_all_unconfirmed)
        MapEditor(self, self._keeper, self._outlet.changed)
        EventOutlet(self, self._keeper)
        self._locator = Locator(self, self._keeper.graph_with_all_unconfirmed)
        self._nav_map = NavMap(self, lambda: self._keeper.mapper)
        self._health = Health(self, ("frames", "graphs", "fused"), self._stall, self._facts)
        FloorWorker(self, self._keeper, self._health, self._floor_changed)
        self._rest = Rest(self, self._health, self._pass_over)
        finder = Finder(self, self._keeper, self._rest.wake_cameras)
        LookClient(self, lambda: self._keeper.mapper, self._changed, self._health.drops, finder.urgencies)
        self._frames: dict[tuple[str, int, int], Any] = {}
        self._graphs: dict[tuple[str, int, int], Any] = {}
        self._last: dict[str, tuple[int, int]] = {}  # by camera: the index and stamp of its last frame
        self._paused = False
        self._done = self.create_publisher(Header, DONE, HOP)
        self.create_subscription(msg.SceneGraph2D, GRAPH_2D, partial(self._receive, "graphs"), HOP)
        if topic := self.config.live.vision_msgs_topic:
            kind = messages.message_class("vision_msgs/msg/Detection2DArray")
            self.create_subscription(
                kind,
                topic,
                lambda found: self._receive("graphs", messages.from_vision_msgs(found)),
                qos_profile_sensor_data,
            )
        self.create_subscription(msg.Frame, FRAME, partial(self._receive, "frames"), HOP)
        for name, paused in (("pause", True), ("resume", False)):
            self.create_service(Trigger, name, partial(answer, partial(self._pause, paused)))

    def _take_new_map(self) -> None:
        self._gate = Gate(self._keeper, self.config)
        self._start_afresh()

    def _start_afresh(self) -> None:
        """The map or its settings have changed, so even a view that has not is news."""
        self._outlet.changed()
        self._rest.wake_cameras()

    def _pass_over(self, message: Any) -> bool:
        if not self._paused and self._keeper.mapper.frames:
            self._keeper.mapper.pass_over(message.count)
            self._outlet.changed()
        return not self._paused

    def _changed(self) -> None:
        self._keeper.changed()
        self._outlet.changed()

    def _floor_changed(self) -> None:
        self._keeper.floor_changed()
        self._outlet.changed()

    def _pause(self, paused: bool, _: Any) -> str:
        self._paused = paused
        self._rest.wake_cameras()
        return "paused" if paused else "running"

    def _receive(self, kind: str, message: Any) -> None:
        self._health.counts[kind] += 1
        self._rest.end()
        key, waiting = messages.frame_key(message.header), self._frames if kind == "frames" else self._graphs
        waiting[key] = message
        if key in self._frames and key in self._graphs:
            try:
                self._fuse(self._frames.pop(key), self._graphs.pop(key))
            except Exception as error:  # a bug is counted as "exception", which is an ERROR; the next frame may do
                self._health.drops.add_error(error)
                self._rest.wake_cameras()
            self._done.publish(message.header)
            self._outlet.publish()
        elif len(waiting) > _MAX_WAITING:
            del waiting[next(iter(waiting))]

    def _fuse(self, message: Any, answer_2d: Any) -> None:
        started = time.monotonic()
        self._locator.remember(message, answer_2d)
        if self._paused:
            return
        if answer_2d.skipped:
            raise FrameError("skipped", "the detector skipped a frame; its diagnostics say why")
        if message.world_frame != self.world_frame:
            raise FrameError(
                "world_frame", f"a sync node uses the world frame {message.world_frame!r}, not {self.world_frame!r}"
            )
        frame, graph = (
            messages.frame_from_message(message, self._health.notes),
            messages.graph_2d_from_message(answer_2d),
        )
        index, stamp_ns = self._last.get(frame.camera_name, (-1, 0))
        if (frame.index, frame.stamp_ns) == (index, stamp_ns):  # sent again while the answer was on its way
            return
        if frame.stamp_ns < stamp_ns - REWIND_NS:
            self._last.clear()
            self._health.notes.add("rewind", f"time jumped back; live.on_rewind is {self.config.live.on_rewind}")
            if self.config.live.on_rewind == "reset":
                self._keeper.reset(keep=False)
        self._last[frame.camera_name] = frame.index, frame.stamp_ns
        frames = self._keeper.mapper.frames
        try:
            self._gate.admit(frame, graph)
        finally:
            if self._keeper.mapper.frames != frames:  # A camera's work has been set aside.
                self._outlet.changed()
        try:
            self._gate.add(frame, graph if answer_2d.selected else select(graph, self.config.detector))
        finally:
            self._outlet.changed(frame.stamp_ns)
        self._health.finished(started)

    def _stall(self) -> str:
        if self._paused:
            return "paused; call the resume service"
        if self._frames and self._graphs and not self._health.counts["fused"]:
            return "no 2D scene graph matches a frame; a detector must copy the header of the image that it answers"
        if self._frames and not self._health.counts["graphs"]:
            return f"no answer from a detector on {GRAPH_2D}"
        return "no frames from the sync node; its diagnostics say why"

    def _facts(self) -> dict[str, object]:
        mapper = self._keeper.mapper
        self._health.error = self._keeper.error or self._gate.error or self._nav_map.error
        notes = {f"note.{cause}": message for cause, message in mapper.notes.messages.items()}
        return {"device": mapper.device, "map": self._keeper.path, **mapper.stats(), **notes, **self._nav_map.facts}

    def reconfigured(self) -> None:
        self._keeper.mapper.configure(self.config)
        self._gate.configure(self.config)
        self._start_afresh()

    def close(self) -> bool:
        self._gate.conclude()
        if refusal := self._gate.error:
            self.get_logger().error(refusal)
        if not self._keeper.save_at_end():
            self.get_logger().error(self._keeper.error)
        elif self._keeper.path.exists():
            self.get_logger().info(f"the map is in {self._keeper.path}")
        return not self._keeper.error
