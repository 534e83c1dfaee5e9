"""Detections and graphs that carry masks, embeddings and photos."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import thing

from nopa_ros import NopaError, Picture, SceneGraph, SceneGraph2D, load_config, load_graph, save_graph
from nopa_ros.core.errors import FrameError
from nopa_ros.perception.detector import select
from nopa_ros.perception.detectors.recorded import RecordedDetector, detections_line
from nopa_ros.storage.graph_file import object_record

BOXES = [(100, 50, 300, 250), (10, 10, 14, 12), (0, 0, 5, 5)]
IMAGE_MASK = np.zeros((480, 640), bool)
IMAGE_MASK[50:150, 100:150] = IMAGE_MASK[11, 12:14] = True
RICH = SceneGraph2D.of(
    ["chair", "cup", "dog"],
    [0.3, 0.9, 0.1],
    BOXES,
    image_masks=[IMAGE_MASK, IMAGE_MASK.astype(np.uint8) * 255, None],
    embeddings=[(3, 4), (0, 2), (1, 0)],
    embedding_model="mine",
    usual_min_score=0.2,
)


def test_a_mask_of_the_image_becomes_a_grid_over_its_box():
    large, small, missing = RICH.masks
    assert large.shape == (64, 64) and large[:32, :16].all() and large.sum() == 32 * 16
    assert small.tolist() == [[0, 0, 0, 0], [0, 0, 1, 1]] and missing is None
    cut_out = SceneGraph2D.of(["chair"], [1], BOXES[:1], masks=[IMAGE_MASK[50:250, 100:300]])
    assert (cut_out.masks[0] == large).all()


def test_selection_keeps_each_mask_and_embedding_with_its_detection():
    kept = select(RICH, load_config({"detector.min_score": 0.5}).detector)
    assert kept.labels == ["cup"] and kept.masks[0].shape == (2, 4) and kept.embeddings.tolist() == [[0, 1]]
    assert (kept.embedding_model, kept.usual_min_score) == ("mine", 0.2)


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"masks": [IMAGE_MASK]}, "image_masks"),
        ({"image_masks": [IMAGE_MASK[::8, ::8]]}, "size of the colour image"),
        ({"masks": [np.ones(4)]}, "rows and columns"),
        ({"masks": []}, "each detection"),
        ({"embeddings": [(0, 0)]}, "zeros"),
        ({"embeddings": [(np.nan, 1)]}, "finite"),
        ({"embeddings": [(1, 0), (0, 1)]}, "every detection"),
        ({"usual_min_score": 15}, "from 0 to 1"),
    ],
)
def test_bad_extras_are_refused(extra, words):
    with pytest.raises(FrameError, match=words):
        SceneGraph2D.of(["chair"], [1], BOXES[:1], **extra)


def test_a_graph_file_keeps_embeddings_photos_and_up(tmp_path):
    rich = replace(thing(1, "cup", (0, 0, 0)), embedding=np.array([0.6, 0.8], np.float32), photo=b"\xff\xd8\0")
    graph = SceneGraph("map", [rich, thing(2, "bed", (1, 0, 0))], [], embedding_model="mine", up=(0, -1, 0))
    save_graph(graph, tmp_path / "graph.json")
    back = load_graph(tmp_path / "graph.json")
    assert (back.embedding_model, back.up, back.by_id[1].photo) == ("mine", (0, -1, 0), rich.photo)
    assert back.by_id[1].embedding == pytest.approx([0.6, 0.8], abs=1e-3)
    assert back.by_id[2].embedding is back.by_id[2].photo is None
    assert not {"embedding", "photo"} & object_record(rich, particles=False).keys()


def replayed(tmp_path, line):
    (tmp_path / "d.jsonl").write_bytes(line)
    return RecordedDetector.from_file(tmp_path / "d.jsonl").detect(Picture(None, 5, 0), load_config().detector)


def test_saved_detections_replay_with_their_own_threshold(tmp_path):
    back = replayed(tmp_path, detections_line(0, 5, RICH))
    assert detections_line(0, 5, back) == detections_line(0, 5, RICH) and back.embedding_model == "mine"
    assert np.array_equal(back.embeddings, RICH.embeddings) and np.array_equal(back.masks[0], RICH.masks[0])
    assert select(back, load_config().detector).labels == ["chair", "cup"]
    old = replayed(tmp_path, detections_line(0, 5, SceneGraph2D.of(RICH.labels, RICH.scores, BOXES)))
    assert select(old, load_config().detector).labels == ["cup"] and old.masks is old.embeddings is None


def line_with(**extra):
    return json.dumps({"frame": 0, "objects": [{"label": "cup", "score": 1, "box": BOXES[0], **extra}]}).encode()


@pytest.mark.parametrize("mask", [["10", "11"], [[1, 0], [1, 1]], [[True, False], [True, True]]])
def test_each_way_to_write_a_mask(tmp_path, mask):
    assert replayed(tmp_path, line_with(mask=mask)).masks[0].tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    "extra", [{"mask": ["10", "1"]}, {"mask": []}, {"mask": [[]]}, {"mask": ["12"]}, {"embedding": []}]
)
def test_a_bad_line_is_named(tmp_path, extra):
    with pytest.raises(NopaError, match=f"line 1: .*{next(iter(extra))}"):
        replayed(tmp_path, line_with(**extra))
