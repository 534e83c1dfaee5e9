import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from perception.pictures import smooth_image
from perception.pretend_gpu import CUDA, PretendGpu
from perception.tiny_models import GUIDE, tiny_model
from support import need
from torchvision.ops import box_convert, box_iou

from nopa_ros import NopaError, Picture, Relation2D, SceneGraph2D, load_config, load_detector, open_source
from nopa_ros.core.errors import FrameError
from nopa_ros.perception.detector import select
from nopa_ros.perception.detectors.recorded import RecordedDetector, detections_line

DETR = "facebook/detr-resnet-50"
DEFAULTS = load_config().detector
LINE = {"frame": 0, "objects": [{"label": "cup", "score": 1, "box": [10, 20, 60, 90]}]}


def recorded(tmp_path, *lines):
    (path := tmp_path / "d.jsonl").write_text(
        "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    )
    return RecordedDetector.from_file(path)


def test_recordings_read_back_exactly(samples, tmp_path):
    detector = recorded(tmp_path, *(detections_line(f.index, f.stamp_ns, graph).decode() for f, graph in samples))
    for frame, graph in samples:
        for picture in (Picture(None, 0, frame.index), Picture(None, frame.stamp_ns + 100, None)):
            found = detector.detect(picture, DEFAULTS)
            assert (found.labels, found.relations) == (graph.labels, graph.relations)
            assert np.array_equal(found.boxes, graph.boxes) and np.array_equal(found.scores, graph.scores)


def test_no_relations_differs_from_none_found_and_no_line_from_no_objects(tmp_path):
    detector = recorded(tmp_path, LINE, {**LINE, "frame": 1, "relations": []})
    assert [detector.detect(Picture(None, 0, i), DEFAULTS).relations for i in (0, 1)] == [None, []]
    with pytest.raises(FrameError, match="no line with frame 2"):
        detector.detect(Picture(None, 0, 2), DEFAULTS)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"frame": 1, "objects": [', "Invalid JSON"),
        (LINE, "frame 0 is given twice"),
        ({"objects": []}, "frame: Field required"),
        ({"frame": 1, "objects": [{"label": "a", "score": 93, "box": [0, 0, 1, 1]}]}, "scores from 0 to 1"),
        ({"frame": 1, "objects": [{"label": "a", "score": 1, "box": [50, 50, 10, 10]}]}, "x1, y1, x2, y2"),
        ({"frame": 1, "objects": [{"label": "a", "score": 1, "box": [0, 0, float("nan"), 1]}]}, "finite"),
        (
            {**LINE, "frame": 1, "relations": [{"subject": 0, "object": 1, "predicate": "on"}]},
            "must index the 1 objects",
        ),
        ({"frame": 1, "objects": LINE["objects"] * 1001}, "at most 1000"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    with pytest.raises(NopaError, match=f"line 2: .*{words}"):
        recorded(tmp_path, LINE, line)


def test_comments_and_either_spelling_of_an_accent(tmp_path):
    objects = [{"label": label, "score": 1, "box": [0, 0, 1, 1]} for label in ("canap\u00e9", " canape\u0301 ")]
    detector = recorded(tmp_path, "// mine", "# too", {"frame": 0, "objects": objects})
    assert detector.detect(Picture(None, 0, 0), DEFAULTS).labels == ["canap\u00e9"] * 2


def test_mangled_recordings_read_or_are_refused(tmp_path):
    text = json.dumps(
        {**LINE, "stamp_ns": 5, "relations": [{"subject": 0, "object": 0, "predicate": "on", "score": 0.5}]}
    )

    @given(st.integers(0, len(text)), st.integers(0, 9), st.text('0123456789.-e"[]{},:nul\\\n', max_size=8))
    def check(at, length, junk):
        with suppress(NopaError):
            assert np.isfinite(
                recorded(tmp_path, text[:at] + junk + text[at + length :]).detect(Picture(None, 5, 0), DEFAULTS).boxes
            ).all()

    check()


def test_threshold_class_lists_and_relation_limit():
    relations = [Relation2D(0, 1, "by", 0.9), Relation2D(2, 3, "on", 0.5), Relation2D(3, 2, "under", 0.75)]
    graph = SceneGraph2D.of(["cat", "dog", "Cup", "table"], [0.69, 0.9, 0.7, 0.9], np.zeros((4, 4)), relations)
    kept = select(graph, load_config({"detector.ignore": "dog", "detector.max_relations": 1}).detector)
    assert (kept.labels, kept.relations) == (["Cup", "table"], [Relation2D(1, 0, "under", 0.75)])
    assert select(graph, load_config({"detector.allow": "cup, cat"}).detector).labels == ["Cup"]


@pytest.mark.parametrize("family", ["detr", "yolos", "rt_detr"])
@torch.inference_mode()
def test_any_auto_class_detector_matches_stock_transformers(tmp_path, family):
    model, processor = tiny_model(family, tmp_path)
    image = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)
    config = load_config(
        {"model": str(tmp_path), "device": "cpu", "detector.min_score": 0, "detector.backend": "torch"}
    )
    graph = load_detector(config).detect(Picture(image, 0, 0), config.detector)
    outputs = model(pixel_values=processor(image, do_resize=False, return_tensors="pt").pixel_values)
    (stock,) = processor.post_process_object_detection(outputs, threshold=0, target_sizes=[(96, 128)])
    assert graph.relations is None and len(graph.labels) == 10
    np.testing.assert_allclose(graph.scores, stock["scores"], atol=1e-4)
    np.testing.assert_allclose(
        np.sort(graph.boxes, 0), np.sort(stock["boxes"].numpy().clip(0, [128, 96] * 2), 0), atol=0.05
    )


@pytest.mark.parametrize(
    ("family", "backend"), [("detr", "torch"), ("detr", "auto"), ("yolos", "torch"), ("rt_detr", "torch")]
)
@torch.inference_mode()
def test_detectors_fine_tuned_by_the_guide_give_right_boxes_at_any_size(tmp_path, family, backend):
    model, processor = tiny_model(family, tmp_path, **GUIDE)
    settings = {"detector.min_score": 0, "detector.backend": backend, "detector.half_precision": "off"}
    config = load_config({"model": str(tmp_path), "device": "cpu", **settings})
    detector = load_detector(config)
    for height, width in [(360, 540), (200, 113), (48, 64), (128, 128)]:
        image = smooth_image(height, width)
        graph = detector.detect(Picture(image, 0, 0), config.detector)
        whole = {"image_id": 0, "annotations": [{"bbox": [0, 0, width, height], "category_id": 0, "area": 1}]}
        inputs = processor(image, annotations=whole, return_tensors="pt")
        # The training box of the whole image says what share of the padded input it fills. DETR is told by its mask.
        share = box_convert(inputs.pop("labels")[0]["boxes"][0], "cxcywh", "xyxy")[2:].tolist()
        across, down = (1, 1) if family == "detr" else share
        (stock,) = processor.post_process_object_detection(
            model(**inputs), threshold=0, target_sizes=[(height / down, width / across)]
        )
        boxes = stock["boxes"].numpy().clip(0, [width, height] * 2)
        in_image = (boxes[:, :2] < [width, height]).all(1)
        assert in_image.any()
        np.testing.assert_allclose(graph.scores, stock["scores"][in_image], atol=2e-3)
        np.testing.assert_allclose(np.sort(graph.boxes, 0), np.sort(boxes[in_image], 0), atol=0.5)


def test_the_pretend_gpu_refuses_what_cuda_refuses():
    with PretendGpu():
        there = torch.ones(2).to(CUDA)
        assert (there + there).cpu().numpy().tolist() == [2, 2]
        for fault in (there.numpy, lambda: torch.addcmul(torch.tensor(1.0), there, there)):
            with pytest.raises(AssertionError):
                fault()


def test_a_model_that_is_no_detector_is_refused(tmp_path):
    model, _ = tiny_model("detr", tmp_path)
    model.model.save_pretrained(tmp_path)  # without its heads
    with pytest.raises(NopaError, match="not a trained detector"):
        load_detector(load_config({"model": str(tmp_path)}))


@pytest.fixture(scope="module")
def detr():
    try:
        return load_detector(load_config({"device": "cpu", "model": DETR}))
    except NopaError as error:
        need("hub", False, str(error))


def test_detr_on_real_frames(data, detr):
    """The fastest backend against plain torch in float32."""
    stock = load_detector(load_config({"preset": "paper", "device": "cpu", "detector.backend": "torch"}))
    matched = total = 0
    for frame in list(open_source(data / "office-lounge", load_config()).frames())[30::40]:
        picture = Picture(frame.color, frame.stamp_ns, frame.index)
        expected, found = stock.detect(picture, DEFAULTS), detr.detect(picture, DEFAULTS)
        same = (box_iou(torch.tensor(expected.boxes), torch.tensor(found.boxes)).numpy() > 0.8) & (
            np.array(expected.labels, str)[:, None] == np.array(found.labels, str)
        )
        matched, total = matched + same.any(1)[expected.scores > 0.8].sum(), total + (expected.scores > 0.8).sum()
    assert total > 25 and matched >= 0.95 * total
    if "OpenVINO" in detr.description:
        assert list(Path(os.environ["XDG_CACHE_HOME"]).glob("nopa/*-1x3x360x540/model.xml"))
        assert sys.modules["openvino_telemetry"] is None
