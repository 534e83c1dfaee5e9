"""Eight-bit layers against float32, and the choice of precision."""

import logging

import numpy as np
import pytest
import torch
from damage import DAMAGES
from torch import nn

from nopa_ros.config import DetectorConfig
from nopa_ros.core.cache import is_intact
from nopa_ros.perception.runtime import openvino_runner
from nopa_ros.perception.runtime.int8 import round_weights
from nopa_ros.perception.runtime.openvino_runner import OpenVinoRunner, fastest_precision
from nopa_ros.perception.runtime.recipe import Recipe

OPENVINO = DetectorConfig(backend="openvino")

WIDTH = 64


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        layers = nn.Linear(WIDTH, 2 * WIDTH), nn.GELU("tanh"), nn.Linear(2 * WIDTH, WIDTH)
        self.tower = nn.ModuleDict({"encoder": nn.Sequential(*layers)})

    def forward(self, tokens):
        return (self.tower.encoder(tokens),)


def tokens(seed):
    """As in a trained transformer, one channel is always far larger than the rest."""
    values = np.random.default_rng(seed).normal(size=(1, 50, WIDTH)).astype(np.float32)
    values[..., 3] += 60
    return values


@pytest.mark.parametrize("gain", [1, 30])
def test_8_bits_are_near_float32_even_far_beyond_the_sample(monkeypatch, gain):
    monkeypatch.setattr(openvino_runner, "fastest_precision", lambda *_: "int8")
    torch.manual_seed(0)
    block, given = Block().eval(), tokens(1) * gain
    run = OpenVinoRunner(Recipe(lambda: block, sample=lambda _: tokens(0)), OPENVINO)
    expected = block(torch.from_numpy(given))[0].detach().numpy()
    error = np.std(run(given)[0] - expected) / np.std(expected - expected.mean(1))
    assert 1e-4 < error < (0.03 if gain == 1 else 0.3)


@pytest.mark.parametrize("columns", [64, 7])
def test_no_two_neighbouring_weights_can_saturate_16_bits(columns):
    weights = np.random.default_rng(0).normal(size=(20, columns))
    weights[0], weights[1] = 1, 0
    rounded, steps = round_weights(weights)
    pairs = np.pad(rounded.astype(int), [(0, 0), (0, columns % 2)]).reshape(20, -1, 2)
    assert 255 * max(pairs.clip(0).sum(2).max(), (-pairs).clip(0).sum(2).max()) < 2**15
    assert (np.abs(rounded * steps[:, None] - weights) <= steps[:, None] / 2).all() and np.abs(rounded).max() > 100


@pytest.mark.parametrize(
    ("machine", "capabilities", "robust", "other"),
    [
        ("x86_64", ["FP32", "INT8"], "int8", "f32"),
        ("x86_64", ["FP32", "INT8", "FP16"], "int8", "f32"),
        ("x86_64", ["BF16", "FP32", "INT8"], "bf16", "bf16"),
        ("aarch64", ["FP32", "FP16", "INT8"], "f16", "f32"),
        ("aarch64", ["FP32", "INT8"], "f32", "f32"),
    ],
)
def test_each_cpu_gets_a_precision_that_it_has(machine, capabilities, robust, other):
    assert [fastest_precision(machine, capabilities, is_robust) for is_robust in (True, False)] == [robust, other]


@pytest.mark.parametrize(
    ("precision", "damaged", "exports"), [("int8", "*.blob", 0), ("f32", "*.bin", 1), ("f32", "*.xml", 1)]
)
def test_a_later_start_gives_the_same_even_from_a_damaged_cache(monkeypatch, tmp_path, precision, damaged, exports):
    monkeypatch.setattr(openvino_runner, "fastest_precision", lambda *_: precision)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    block, builds = Block().eval(), []
    recipe = Recipe(lambda: builds.append(1) or block, "block", lambda _: tokens(0))

    def start():
        return OpenVinoRunner(recipe, OPENVINO)(tokens(1))[0].copy()

    first = start()
    (file,) = tmp_path.glob(f"nopa/*/{damaged}")
    for damage in DAMAGES:
        builds.clear()
        damage(file)
        assert np.array_equal(start(), first) and is_intact(file)
        assert np.array_equal(start(), first) and len(builds) == exports


def test_a_network_that_cannot_be_converted_says_so_and_runs_in_torch(caplog):
    class Bessel(torch.nn.Module):
        def forward(self, numbers):
            return (torch.special.bessel_j0(numbers),)

    level = logging.root.level
    assert OpenVinoRunner(Recipe(Bessel), DetectorConfig())(np.zeros((1, 2), np.float32))[0].tolist() == [[1, 1]]
    assert "using torch" in caplog.text and logging.root.level == level
