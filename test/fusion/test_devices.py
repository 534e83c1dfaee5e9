"""CUDA against the CPU where there is a GPU; and, everywhere, that no operation mixes devices."""

import numpy as np
import pytest
import torch
from support import content, fuse, scores
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nopa_ros.fusion import two_stage
from nopa_ros.fusion.methods import particles
from nopa_ros.simulation.room import Room

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


class OneDevice(TorchDispatchMode):
    """Fails on any operation whose tensors lie on two devices, CPU scalars included, which CUDA may refuse.

    torch's `meta` device stands for the GPU. It has no values, so whatever is fetched from it is 0.85.
    """

    def __init__(self):
        super().__init__()
        self.launched, self.uploads, self.fetches = [], 0, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        devices = {leaf.device.type for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)}
        assert len(devices) <= 1, f"{func} mixes devices"
        if devices == {"meta"} and kwargs.get("device") == torch.device("cpu"):
            self.fetches += 1
            return torch.full(args[0].shape, 0.85, dtype=args[0].dtype)
        if devices == {"meta"} and not func.is_view:
            self.launched.append(name)
        result = func(*args, **kwargs)
        self.uploads += devices == {"cpu"} and isinstance(result, torch.Tensor) and result.is_meta
        return result


def test_the_check_catches_a_cpu_scalar():
    with OneDevice(), pytest.raises(AssertionError, match=r"addcmul.* mixes devices"):
        on_device = torch.ones(3, device="meta")
        torch.addcmul(torch.tensor(-2.0), on_device, on_device)


@pytest.mark.parametrize(("preset", "frames", "trips"), [("default", None, range(1, 12)), ("paper", 4, [3])])
def test_a_frame_with_open_pairs_makes_one_round_trip_and_any_other_none(samples, monkeypatch, preset, frames, trips):
    fuse([], {"preset": preset}).warm_up()
    monkeypatch.setattr(particles, "pick_device", lambda _: torch.device("meta"))
    mapper, modes = fuse([], {"preset": preset}), []
    for sample in samples[:frames]:
        with OneDevice() as mode:
            mapper.add(*sample)
        modes.append(mode)
    assert mapper.device == "meta" and mapper.graph().objects
    busy = [mode for mode in modes if mode.launched or mode.uploads or mode.fetches]
    assert len(busy) in trips
    for mode in busy:
        assert (mode.uploads, mode.fetches) == (1, 1) and len(mode.launched) <= 60
        assert {"log", "median"} <= set(mode.launched)  # Hellinger and MMD both ran there.
        assert not [name for name in mode.launched if name.endswith(("solve", "det", "inv", "inverse"))]


def test_an_mmd_for_every_pair_as_on_a_gpu_gives_the_same_map(samples, monkeypatch):
    def graph(**settings):
        return content(fuse(samples[:12], {"preset": "paper", "fusion.particles": 64, **settings}).graph(False))

    picked = graph()
    assert picked != graph(**{"fusion.mmd_threshold": 0.01})  # MMD has decided something.
    monkeypatch.setattr(two_stage, "_is_quick_to_pick", lambda _: False)
    assert graph() == picked
    monkeypatch.setattr(two_stage, "_KERNEL_VALUES", 2 * 64**2)  # Many pairs take several trips.
    assert graph() == picked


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
