"""The detector node: colour images in, 2D scene graphs out."""

import time
from typing import Any

from sensor_msgs.msg import Image

from nopa_ros import msg
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.outputs.annotate import annotate
from nopa_ros.perception.detector import Picture, select
from nopa_ros.perception.loading import load_detector
from nopa_ros.ros import messages
from nopa_ros.ros.health import Health
from nopa_ros.ros.node import GRAPH_2D, HOP, IMAGE, NopaNode
from nopa_ros.sources import playback
from nopa_ros.sources.assemble import stamp_ns
from nopa_ros.sources.images import color_from_message


class DetectorNode(NopaNode):
    uses = ("model", "detections", "device", "detector.")

    def __init__(self) -> None:
        super().__init__("detector")
        self.get_logger().info(f"loading {self.config.detections or self.config.model}")
        self._detector = load_detector(self.config)
        self.get_logger().info(f"ready: {self._detector.description}")
        stall = "no images from the sync node; its diagnostics say why"
        self._health = Health(self, ("images", "graphs"), lambda: stall, lambda: {"device": self._detector.description})
        self._graphs = self.create_publisher(msg.SceneGraph2D, GRAPH_2D, HOP)
        self._annotated = self.create_publisher(Image, "annotated_image", 1)
        self.create_subscription(Image, IMAGE, self._detect, HOP)

    def _detect(self, image: Any) -> None:
        started, watched = time.monotonic(), self._annotated.get_subscription_count()
        self._health.counts["images"] += 1
        try:
            color = color_from_message(image, compressed=False) if self._detector.needs_color or watched else None
            found = self._detector.detect(Picture(color, stamp_ns(image), None), self.config.detector)
            graph = select(found, self.config.detector)
        except Exception as error:  # out of memory, say: the next frame may do
            if isinstance(error, NopaError) and not isinstance(error, FrameError):
                raise
            self._health.drops.add_error(error)
            self._graphs.publish(msg.SceneGraph2D(header=image.header, skipped=True))
            return
        self._graphs.publish(messages.graph_2d_to_message(graph, image.header))
        self._health.finished(started)
        if watched and color is not None:
            self._annotated.publish(playback.image(messages.make, image.header, annotate(color, graph)))
