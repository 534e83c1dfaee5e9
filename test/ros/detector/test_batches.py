"""Cameras whose images are waiting share a batch in the detector node, over real DDS."""

import time

import live  # noqa: F401  # It skips these tests where there is no ROS.

import numpy as np
import pytest
import rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from nopa_ros import SceneGraph2D, msg
from nopa_ros.ros import messages
from nopa_ros.ros.detector import detector_node
from nopa_ros.ros.node import GRAPH_2D, HOP, IMAGE
from nopa_ros.sources import playback

OUT_OF_MEMORY = 200


class InThrees:
    needs_color, description, batch_size = True, "a model that names each image by its shade", 3

    def __init__(self):
        self.batches = []

    def detect(self, picture, config):
        return self.detect_batch([picture.color], config)[0]

    def detect_batch(self, images, _config):
        self.batches.append(shades := [int(rgb.max()) for rgb in images])
        if OUT_OF_MEMORY in shades:
            raise RuntimeError("out of memory")
        return [SceneGraph2D.of([str(shade)], [0.9], [[0, 0, 1, 1]]) for shade in shades]


@pytest.fixture
def node(monkeypatch):
    monkeypatch.setattr(detector_node, "load_detector", lambda _: InThrees())
    if starts_ros := not rclpy.ok():
        rclpy.init()
    yield (node := detector_node.DetectorNode())
    node.destroy_node()
    if starts_ros:
        rclpy.shutdown()


def test_waiting_images_share_a_batch_and_a_lone_one_does_not_wait(node):
    graphs, images = [], node.create_publisher(Image, IMAGE, HOP)
    node.create_subscription(msg.SceneGraph2D, GRAPH_2D, graphs.append, HOP)

    def answers(*shades):
        """Each is from a camera of its own. The image of shade 0 cannot be read."""
        graphs.clear()
        for shade in shades:
            image = playback.image(messages.make, Header(frame_id=f"camera {shade}"), np.full((4, 4, 3), shade, "u1"))
            image.encoding = image.encoding if shade else "unknown"
            images.publish(image)
        assert images.wait_for_all_acked(rclpy.duration.Duration(seconds=20))
        deadline = time.monotonic() + 20
        while len(graphs) < len(shades) and time.monotonic() < deadline:
            rclpy.spin_once(node, timeout_sec=0.1)
        return {graph.header.frame_id: None if graph.skipped else graph.objects[0].label for graph in graphs}

    assert answers(1) == {"camera 1": "1"}
    assert answers(2, 3, 4, 5) == {f"camera {shade}": str(shade) for shade in (2, 3, 4, 5)}
    assert answers(6, 0, 7) == {"camera 6": "6", "camera 0": None, "camera 7": "7"}
    assert answers(8, OUT_OF_MEMORY) == {"camera 8": None, "camera 200": None}
    assert node._detector.batches == [[1], [2, 3, 4], [5], [6, 7], [8, OUT_OF_MEMORY]]
