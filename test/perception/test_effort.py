"""What a high effort adds, and which devices get it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nopa_ros import load_config
from nopa_ros.config import DEFAULT_EMBEDDER, LARGE_EMBEDDER
from nopa_ros.core import device
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.perception.detectors.tiles import Tile, can_be_small, small_finds, tiles_of
from nopa_ros.perception.effort import embedder_of, is_high_effort, namers_with


@pytest.mark.parametrize(
    ("settings", "embedder"),
    [({}, DEFAULT_EMBEDDER), ({"effort": "high"}, LARGE_EMBEDDER), ({"effort": "high", "look.embedder": "own"}, "own")],
)
def test_the_namer_on_a_cpu(settings, embedder):
    assert embedder_of(load_config({"device": "cpu", **settings})) == embedder


def test_the_large_namer_embeds_and_the_small_one_votes_too():
    assert (namers_with(LARGE_EMBEDDER), namers_with("own")) == ((LARGE_EMBEDDER, DEFAULT_EMBEDDER), ("own",))


@pytest.mark.parametrize(("map_model", "embedder"), [(DEFAULT_EMBEDDER,) * 2, ("a/stranger", LARGE_EMBEDDER)])
def test_a_resumed_map_keeps_its_namer_if_that_is_built_in(map_model, embedder):
    assert embedder_of(load_config({"effort": "high"}), map_model) == embedder


@pytest.mark.parametrize(("gigabytes", "is_integrated", "is_high"), [(8, 0, True), (4, 0, False), (64, 1, False)])
def test_a_card_with_memory_of_its_own_gets_a_high_effort(monkeypatch, gigabytes, is_integrated, is_high):
    card = SimpleNamespace(total_memory=gigabytes << 30, is_integrated=is_integrated)
    monkeypatch.setattr(device, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert is_high_effort(load_config()) == is_high and not is_high_effort(load_config({"effort": "usual"}))


@given(st.integers(400, 4000), st.integers(200, 4000), st.floats(0, 0.81), st.floats(0, 0.81))
def test_any_small_box_lies_whole_in_a_tile(width, height, x, y):
    box = np.array([x, y, x + 0.19, y + 0.19]) * (width, height, width, height)
    assert any((box[:2] >= tile[:2]).all() and (box[2:] - 1e-6 <= tile[2:]).all() for tile in tiles_of(height, width))


def test_a_tile_keeps_the_whole_small_things_in_the_pixels_of_the_image():
    is_small = can_be_small([default_vocabulary().term(name) for name in ("cup", "couch")])
    whole, at_border, cut = [100, 100, 140, 150], [560, 100, 600, 150], [0, 100, 40, 150]
    rows = np.array([[*box, 0.5, 0] for box in (whole, at_border, cut, [50, 50, 400, 400])] + [[*whole, 0.5, 1]])
    kept = small_finds(rows, Tile(400, 0, 1000, 600), (1000, 1000), is_small)
    assert kept[:, :4].tolist() == [[500, 100, 540, 150], [960, 100, 1000, 150]]
