"""A depth image's sketch."""

import numpy as np
import pytest

from nopa_ros import Camera
from nopa_ros.core.sketches import COLUMNS, ROWS, Sketches
from nopa_ros.fusion.sketching import sketch


@pytest.mark.parametrize(("scale", "dtype", "order"), [(1, np.float32, "C"), (3, np.float64, "F")])
def test_a_sketch_keeps_usable_depth_to_a_percent_and_nothing_else(scale, dtype, order):
    depth_m = np.geomspace(0.3, 7.9, ROWS * COLUMNS).reshape(ROWS, COLUMNS)
    expected = depth_m.copy()
    unusable = [np.nan, np.inf, -np.inf, 0, -1, 0.19, 8.01, 1e30]
    depth_m[5, : len(unusable)], expected[5, : len(unusable)] = unusable, 0
    enlarged = np.array(depth_m.repeat(scale, 0).repeat(scale, 1), dtype, order=order)
    camera = Camera(COLUMNS * scale, ROWS * scale, 32 * scale, 24 * scale, 16 * scale - 0.5, 24 * scale - 0.5)
    bounds, image = sketch(enlarged, camera, 0.2, 8.0)
    assert bounds == pytest.approx((-0.5, -1, 1.5, 1))
    np.testing.assert_allclose(Sketches(images=[image]).depth_m(0), expected, rtol=0.012)
