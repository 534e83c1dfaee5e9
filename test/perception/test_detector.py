"""Pictures go to a detector in the batches that it takes, and come back in their own order."""

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import FrameError
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.perception.detector import Picture, batch_size_of, detect_all

SPOILT = 255


class OneByOne:
    """All that the manual asks of a detector. It names a picture by its shade."""

    needs_color, description = True, "a model"

    def detect(self, picture, config):
        if picture.color.max() == SPOILT:
            raise FrameError("spoilt", "the picture is white")
        return SceneGraph2D.of([f"shade {picture.color.max()}"], [0.9], [[0, 0, 1, 1]])


class InThrees(OneByOne):
    batch_size = 3

    def __init__(self):
        self.batches = []

    def detect_batch(self, images, config):
        self.batches.append(np.stack(images).max((1, 2, 3)).tolist())
        return [self.detect(Picture(rgb, 0, None), config) for rgb in images]


def shades_found(detector, shades, widths):
    images = [np.full((4, width, 3), shade, np.uint8) for shade, width in zip(shades, widths, strict=True)]
    found = detect_all(detector, [Picture(rgb, 0, None) for rgb in images], DetectorConfig())
    return [None if isinstance(graph, FrameError) else int(graph.labels[0].split()[1]) for graph in found]


def test_a_detector_with_only_detect_takes_one_picture_at_a_time():
    assert batch_size_of(OneByOne()) == 1
    assert shades_found(OneByOne(), [1, SPOILT, 3], [4, 4, 6]) == [1, None, 3]
    assert shades_found(OneByOne(), [], []) == []


def test_only_pictures_of_one_size_share_a_batch():
    detector = InThrees()
    assert shades_found(detector, range(7), [4, 6, 4, 4, 6, 4, 4]) == list(range(7))
    assert detector.batches == [[0, 2, 3], [5, 6], [1, 4]]


def test_a_spoilt_picture_costs_only_itself():
    assert shades_found(InThrees(), [1, SPOILT, 3], [4, 4, 4]) == [1, None, 3]
