"""Guesses that another object accounts for."""

import numpy as np
import pytest

from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.graph.overlaps import Overlaps
from nopa_ros.graph.spatial import SOLID
from nopa_ros.map.turnover import object_array

COUCH = ("couch", (2, 1, 0.9), 0.95)


@pytest.mark.parametrize(
    ("first", "second", "heirs"),
    [
        (COUCH, ("table", (3, 2, 0.74), 0.45), [0, 0]),  # It is the carpet round the couch.
        (COUCH, ("armchair", (0.9, 0.9, 0.9), 0.6), [0, 0]),
        (COUCH, ("pillow", (0.4, 0.3, 0.4), 0.4), [0, 1]),
        (("stool", (0.5, 0.5, 0.5), 0.95), ("desk", (1, 0.6, 0.74), 0.45), [0, 1]),
    ],
)
def test_two_things_on_one_spot_of_the_floor(first, second, heirs):
    (names, sizes_m, scores), boxes = zip(first, second, strict=True), np.zeros(2, SOLID)
    boxes["id"], boxes["half_size"] = range(2), np.divide(sizes_m, 2)
    boxes["centre"][:, 2], boxes["radius"] = boxes["half_size"][:, 2], np.linalg.norm(boxes["half_size"], axis=1)
    terms = object_array(list(map(default_vocabulary().term, names)))
    assert Overlaps().update(boxes, terms, np.array(scores), np.ones(2, bool)).tolist() == heirs
