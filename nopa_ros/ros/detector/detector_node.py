"""The detector node: colour images in, 2D scene graphs out. It also takes the second looks that fusion asks for."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from sensor_msgs.msg import Image

from nopa_ros import msg
from nopa_ros.config import Config
from nopa_ros.core.activity import activity
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.finding.wanted import while_searching
from nopa_ros.outputs.annotate import annotate
from nopa_ros.perception.detector import OpenDetector, Picture, batch_size_of, detect_all, select
from nopa_ros.perception.loading import load_detector, load_second_look
from nopa_ros.ros import messages
from nopa_ros.ros.health import Health
from nopa_ros.ros.looks import LookServer
from nopa_ros.ros.node import GRAPH_2D, HOP, IMAGE, LATCHED, WANTED, NopaNode
from nopa_ros.ros.rest import Rest
from nopa_ros.sources import playback
from nopa_ros.sources.assemble import stamp_ns
from nopa_ros.sources.images import color_from_message


class DetectorNode(NopaNode):
    uses = ("model", "detections", "device", "effort", "detector.", "look.")

    def __init__(self, before_loading: Callable[[Config], None] = lambda _: None) -> None:
        super().__init__("detector")
        before_loading(self.config)
        with activity(f"loading {self.config.detections or self.config.model}"):
            self._detector = load_detector(self.config)
            second_look = load_second_look(self.config, self._detector)
        self.get_logger().info(f"ready: {self._detector.description}")
        stall = "no images from the sync node; its diagnostics say why"
        self._health = Health(self, ("images", "graphs"), lambda: stall, self._facts)
        self._wanted, self._in_force = msg.Wanted(), self.config  # The settings, with what open searches add.
        self._looks = LookServer(self, second_look, self._health.drops, lambda: self._in_force) if second_look else None
        self._rest = Rest(self, self._health)
        self._graphs = self.create_publisher(msg.SceneGraph2D, GRAPH_2D, HOP)
        self._annotated = self.create_publisher(Image, "annotated_image", 1)
        self._images = self.create_subscription(Image, IMAGE, self._receive, HOP)
        self.create_subscription(msg.Wanted, WANTED, self._take_wanted, LATCHED)

    def _facts(self) -> dict[str, object]:
        return {"device": self._detector.description, **(self._looks.facts() if self._looks else {})}

    def _take_wanted(self, wanted: Any) -> None:
        if wanted != self._wanted:
            self._wanted = wanted
            try:
                self.reconfigured()
            except Exception as error:  # The detector goes on with the names that it has.
                self._health.drops.add_error(error)

    def reconfigured(self) -> None:
        config = while_searching(self.config, self._wanted.names) if self._wanted.searching else self.config
        if isinstance(self._detector, OpenDetector) and config.detector is not self._in_force.detector:
            self._detector.look_for(config.detector.vocabulary)
        self._in_force = config
        self._rest.wake_cameras()

    def destroy_node(self) -> None:
        if self._looks:
            self._looks.worker.close()
        super().destroy_node()

    def _with_those_waiting(self, image: Any) -> list[Any]:
        """Other cameras' images that have already come share the batch. None is ever waited for."""
        images, queue = [image], self._images.handle
        with queue:
            while len(images) < batch_size_of(self._detector) and (taken := queue.take_message(Image, False)):
                images.append(taken[0])
        return images

    def _receive(self, image: Any) -> None:
        self._rest.end()
        with self._looks.worker.detecting() if self._looks else nullcontext():
            self._detect(self._with_those_waiting(image))

    @contextmanager
    def _skipping_on_error(self, images: Sequence[Any]) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # out of memory, say: the next frame may do
            if isinstance(error, NopaError) and not isinstance(error, FrameError):
                raise
            for image in images:
                self._skip(image, error)

    def _skip(self, image: Any, error: Exception) -> None:
        self._health.drops.add_error(error)
        self._graphs.publish(msg.SceneGraph2D(header=image.header, skipped=True))

    def _detect(self, images: Sequence[Any]) -> None:
        started, watched = time.monotonic(), self._annotated.get_subscription_count()
        self._health.counts["images"] += len(images)
        needs_color, readable, pictures = self._detector.needs_color or self._looks or watched, [], []
        for image in images:
            with self._skipping_on_error([image]):
                color = color_from_message(image, compressed=False) if needs_color else None
                pictures.append(Picture(color, stamp_ns(image), None))
                readable.append(image)
        results: list[SceneGraph2D | FrameError] = []
        with self._skipping_on_error(readable):
            results = detect_all(self._detector, pictures, self._in_force.detector)
        answered = []
        for image, picture, found in zip(readable, pictures, results, strict=False):
            if isinstance(found, FrameError):
                self._skip(image, found)
                continue
            graph = select(found, self._in_force.detector)
            self._graphs.publish(messages.graph_2d_to_message(graph, image.header))
            self._health.finished(started)
            answered.append((image.header, picture, found, graph))
        for header, picture, found, graph in answered:  # No camera's graph waits for this.
            if self._looks:
                self._looks.second_look.remember(header.frame_id, picture.stamp_ns, picture.rgb, found)
            if watched:
                self._annotated.publish(playback.image(messages.make, header, annotate(picture.rgb, graph)))
