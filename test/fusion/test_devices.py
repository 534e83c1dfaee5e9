"""CUDA against the CPU where there is a GPU; and, everywhere, what makes the CUDA path right and quick."""

import numpy as np
import pytest
import torch
from support import fuse, scores
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from nopa_ros import Mapper, load_config
from nopa_ros.bench.fusion import OperationCounter
from nopa_ros.fusion import hellinger, scene_map
from nopa_ros.simulation.room import Room

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture
def downloads(monkeypatch):
    fetched, numpy = [], torch.Tensor.numpy
    monkeypatch.setattr(torch.Tensor, "numpy", lambda tensor: fetched.append(numpy(tensor).copy()) or numpy(tensor))
    return fetched


@cuda
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_cuda_agrees_with_the_cpu(samples, preset):
    def both(part):
        return [fuse(part, {"preset": preset, "device": device}).graph() for device in ("cpu", "cuda")]

    cpu, gpu = both(samples[:6])
    assert [(item.id, item.label) for item in cpu.objects] == [(item.id, item.label) for item in gpu.objects]
    np.testing.assert_allclose(
        [item.centroid for item in cpu.objects], [item.centroid for item in gpu.objects], atol=0.02
    )
    cpu, gpu = both(samples)
    assert scores(gpu, Room(0))["obj_f1"] == pytest.approx(scores(cpu, Room(0))["obj_f1"], abs=5)


def test_operations_and_waits_are_few_and_do_not_grow_with_the_frame(samples, downloads):
    mapper, counts = fuse([], {"fusion.keyframes": False}), []
    for sample in samples:
        with OperationCounter() as operations:
            mapper.add(*sample)
        counts.append(operations.count)
    assert np.mean(counts) < 115 and max(counts) < 190
    assert len(downloads) / len(samples) < 1.4


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_no_tensor_is_on_the_wrong_device(samples, downloads, monkeypatch, preset):
    """Repeats a CPU run with torch's shape-only tensors on another device, which refuse to mix with the CPU's.

    They have no values, so each wait for the device gets the CPU run's. Any other wait, such as `.item()`, fails.
    """
    expected, answers = fuse(samples[:40], {"preset": preset}).graph(), iter(downloads)
    monkeypatch.setattr(FakeTensor, "numpy", lambda _: next(answers))
    monkeypatch.setattr(scene_map, "pick_device", lambda _: torch.device("meta"))
    try:
        with FakeTensorMode(allow_non_fake_inputs=True):
            mapper = fuse(samples[:40], mapper=Mapper(load_config({"preset": preset})))
            graph = mapper.graph()
    finally:
        hellinger._tables.cache_clear()
    assert mapper.map.store.particles.device.type == "meta" and next(answers, None) is None
    assert [item.centroid for item in graph.objects] == [item.centroid for item in expected.objects]
