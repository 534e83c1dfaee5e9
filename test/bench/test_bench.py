"""That the benchmark measures what it says."""

import json
import operator
import os

import numpy as np
import pytest
from perception.pretend_gpu import CUDA, PretendGpu
from support import fuse

from nopa_ros import Mapper, load_config
from nopa_ros.bench import checks
from nopa_ros.bench.apart import apart
from nopa_ros.bench.growth import large_map, wall_of_boxes
from nopa_ros.bench.stages import stage_shares
from nopa_ros.cli.main import main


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


def test_a_part_that_raises_or_crashes_costs_only_its_own_row():
    assert apart(operator.truediv, 1, 0) == {"error": "FAILED: ZeroDivisionError: division by zero"}
    assert apart(os._exit, 3)["error"].startswith("FAILED: BrokenProcessPool")
    assert apart(dict, [("ms", 1.5)]) == {"ms": 1.5}


def test_the_command_goes_on_after_a_failed_section_and_then_fails(monkeypatch, capsys):
    def in_place(_measure, title, *_):
        return {"ms": 1.5} if title == "floor" else apart(operator.truediv, 1, 0)

    monkeypatch.setenv("NUMBA_ENABLE_SYS_MONITORING", "1")
    monkeypatch.setattr("nopa_ros.bench.apart.apart", in_place)
    assert main(["bench", "--only", "fusion", "floor", "--json"]) == 1
    results = json.loads(capsys.readouterr().out)
    assert results["fusion"]["error"].startswith("FAILED") and results["floor"] == {"ms": 1.5}
    assert main(["bench", "--only", "floor"]) == 0


def test_the_check_of_a_failed_recording_passes_on_the_pretend_gpu():
    with PretendGpu():
        assert checks._failed_recording(CUDA)["check"].startswith("ok")
