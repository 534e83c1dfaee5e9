"""That the benchmark measures what it says."""

import numpy as np
import pytest
from support import fuse

from nopa_ros import Mapper, load_config
from nopa_ros.bench.growth import large_map, wall_of_boxes
from nopa_ros.bench.stages import stage_shares


def test_the_large_map_holds_whole_copies_of_the_room():
    room = large_map(load_config(), 1).graph()
    graph = large_map(load_config(), 3 * len(room.objects)).graph()
    assert (len(graph.objects), len(graph.relations)) == (3 * len(room.objects), 3 * len(room.relations))
    for original, copy in zip(room.objects, graph.objects[-len(room.objects) :], strict=True):
        assert copy.label == original.label
        for shift in (np.subtract(copy.box.center, original.box.center), copy.particles[0] - original.particles[0]):
            assert shift == pytest.approx((0, 60, 0), abs=1e-4)


@pytest.mark.parametrize("count", [10, 1000])
def test_each_box_on_the_wall_becomes_one_object(count):
    graph = fuse(wall_of_boxes(count, frames=11), {"fusion.keyframes": False}).graph()
    assert [item.sightings for item in graph.objects] == [11] * count


def test_the_profiler_finds_the_stages(samples):
    shares = stage_shares(Mapper(), samples[:30])
    assert sum(shares.values()) == pytest.approx(1) and min(shares.values()) > 0
