"""The benchmark of a whole run, with small networks."""

import pytest
from perception.tiny_models import save_tiny

from nopa_ros import load_config
from nopa_ros.bench import run
from nopa_ros.bench.handheld import Walk
from nopa_ros.perception.runtime.network import Network


def test_a_replay_does_all_but_run_the_networks(tmp_path, monkeypatch):
    for family in ("owlvit", "siglip"):
        save_tiny(family, tmp_path / family)
    walk, calls, call = Walk(2, 60, 5), [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda *arguments: calls.append(1) or call(*arguments))
    settings = {"model": str(tmp_path / "owlvit"), "look.embedder": str(tmp_path / "siglip"), "detector.names": "cup"}
    settings |= {"device": "cpu", "detector.backend": "torch", **run._write_tum(tmp_path, walk.frames())}
    with walk.with_true_boxes():
        figures = run.measure(load_config(settings), False, tmp_path)
    warming_up = range(2, 2 + len(walk._detections[0].labels) + 1)  # A blank crop, and one frame with its looks.
    assert figures["frames"] == 10 and figures["second looks"] > 0
    assert len(calls) - figures["frames"] - figures["second looks"] in warming_up
    total_ms, *stages_ms, decoding_ms, ratio = [value for name, value in figures.items() if "replayed" in name]
    assert sum(stages_ms) == pytest.approx(total_ms) and total_ms / decoding_ms == pytest.approx(ratio)
