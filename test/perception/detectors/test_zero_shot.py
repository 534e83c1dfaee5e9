"""Small models with random weights against transformers' own processors, and the real OWL-ViT on real frames."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from damage import DAMAGES
from perception.pictures import smooth_image
from perception.pretend_gpu import CUDA, PretendGpu
from perception.tiny_models import NAMES, save_tiny
from support import ROOT, need
from torchvision.ops import box_iou, clip_boxes_to_image

from nopa_ros import NopaError, Picture, load_config, load_detector, open_source
from nopa_ros.core.cache import is_intact
from nopa_ros.core.vocabulary import Term, Vocabulary, default_vocabulary, load_vocabulary
from nopa_ros.perception.detectors import zero_shot
from nopa_ros.perception.detectors.zero_shot import FAMILIES
from nopa_ros.perception.language.prompts import TEMPLATES
from nopa_ros.perception.language.texts import TextEncoder
from nopa_ros.perception.runtime.pretrained import Pretrained

SETTINGS = {"device": "cpu", "detector.min_score": 0, "detector.backend": "torch", "detector.half_precision": "off"}


def plain(names):
    return Vocabulary(Term(name, name) for name in names)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    def make(family, **settings):
        model, processor = save_tiny(family, folder := tmp_path_factory.mktemp(family))
        return model, processor, load_config({**SETTINGS, "model": str(folder), **settings})

    return make


def assert_among_stock(graph, boxes, scores, labels, size, tolerance=1e-3):
    """Each detection is one of stock's, and stock's best is there. The rest were doubles."""
    boxes = clip_boxes_to_image(boxes, size)
    same_box = (torch.tensor(graph.boxes)[:, None] - boxes).abs().amax(2) < 0.5
    same_score = (torch.tensor(graph.scores)[:, None] - scores).abs() < tolerance
    same = (same_box & same_score).numpy() & (np.array(graph.labels)[:, None] == np.array(labels))
    assert len(graph.labels) > 2 and same.any(1).all()
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
    assert graph.scores[0] == pytest.approx(scores[has_area].max().item(), abs=tolerance)
    assert (box_iou(boxes[has_area], torch.tensor(graph.boxes)).amax(1) > 0.3).all()


@pytest.mark.parametrize(
    ("family", "size", "backend"),
    [
        ("owlvit", (64, 64), "torch"),
        ("owlvit", (48, 64), "auto"),
        ("owlv2", (40, 64), "torch"),
        ("owlv2", (64, 24), "auto"),
    ],
)
@torch.inference_mode()
def test_owl_matches_stock_transformers(tiny, caplog, family, size, backend):
    model, processor, config = tiny(family, **{"detector.backend": backend})
    image = smooth_image(*size)
    graph = load_detector(config, plain(NAMES)).detect(Picture(image, 0, 0), config.detector)
    texts = [template.format(name) for name in NAMES for template in TEMPLATES]
    inputs = processor(text=[texts], images=image, do_resize=family == "owlv2", return_tensors="pt")
    outputs = model(**inputs, interpolate_pos_encoding=True)
    names = outputs.text_embeds.unflatten(1, (len(NAMES), -1)).mean(2)
    outputs.logits, _ = model.class_predictor(outputs.image_embeds.flatten(1, 2), names)
    (stock,) = processor.post_process_grounded_object_detection(outputs, 0, [size], [NAMES])
    assert_among_stock(graph, stock["boxes"], stock["scores"], stock["text_labels"], size)
    assert "using torch" not in caplog.text


@pytest.mark.parametrize("family", ["grounding-dino", "mm-grounding-dino"])
@torch.inference_mode()
def test_grounding_dino_matches_stock_transformers_beyond_its_token_limit(tiny, family):
    model, processor, config = tiny(family)
    image, boxes, scores, labels = smooth_image(60, 90), [], [], []
    graph = load_detector(config, plain([*NAMES, "table"])).detect(Picture(image, 0, 0), config.detector)
    for caption in (NAMES, ["table"]):  # Three names with their separators fill the 8 tokens.
        inputs = processor(images=image, text=caption, return_tensors="pt")
        outputs = model(**inputs)
        outputs.logits[..., [0, *range(2, 2 * len(caption) + 1, 2), 2 * len(caption) + 1]] = -torch.inf
        (stock,) = processor.post_process_grounded_object_detection(outputs, threshold=-1, target_sizes=[(60, 90)])
        boxes.append(stock["boxes"])
        scores.append(stock["scores"])
        labels += processor.batch_decode(inputs.input_ids[0, outputs.logits[0].sigmoid().argmax(1), None])
    assert_among_stock(graph, torch.cat(boxes), torch.cat(scores), labels, (60, 90))


def test_grounding_dino_gets_every_name_once_and_refuses_one_that_cannot_fit(tiny):
    _, processor, config = tiny("grounding-dino")
    network = FAMILIES["grounding-dino"].finder(
        Pretrained(config.model, "detector"), torch.device("cpu"), config.detector
    )
    captions = network.prompt(plain(["table lamp", "cup", "door. lamp", "table"]).terms)
    texts = [processor.tokenizer.convert_ids_to_tokens(caption.tokens[0].tolist()) for caption in captions]
    assert list(map(" ".join, texts)) == ["[CLS] table lamp . cup . [SEP]", "[CLS] door lamp . table . [SEP]"]
    assert captions[1].first_name == 2 and captions[1].owns.nonzero().tolist() == [[0, 1], [0, 2], [1, 4]]
    with pytest.raises(NopaError, match="is 6 tokens"):
        network.prompt(plain(["cup " * 6]).terms)


@torch.inference_mode()
def test_omdet_matches_stock_transformers(tiny):
    model, processor, config = tiny("omdet-turbo")
    image = smooth_image(60, 90)
    graph = load_detector(config, plain(NAMES)).detect(Picture(image, 0, 0), config.detector)
    outputs = model(**processor(image, NAMES, return_tensors="pt"))
    (stock,) = processor.post_process_grounded_object_detection(outputs, NAMES, 0, 1, [(60, 90)], max_num_det=36)
    assert_among_stock(graph, stock["boxes"], stock["scores"], stock["text_labels"], (60, 90))


@pytest.mark.parametrize("family", ["grounding-dino", "omdet-turbo"])
def test_no_operation_mixes_devices(tiny, monkeypatch, tmp_path, family):
    *_, config = tiny(family)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(zero_shot, "pick_device", lambda _: CUDA)
    with PretendGpu() as gpu:
        graph = load_detector(config, plain(NAMES)).detect(Picture(smooth_image(60, 90), 0, 0), config.detector)
    assert graph.labels and gpu.operations > 50


def test_names_change_while_running_and_each_is_encoded_once(tiny, monkeypatch, tmp_path):
    *_, config = tiny("owlvit")
    encoded, embed, picture = [], TextEncoder.__call__, Picture(smooth_image(48, 64), 0, 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(TextEncoder, "__call__", lambda self, texts: encoded.extend(texts) or embed(self, texts))
    first = load_detector(config, plain(["cup"])).detect(picture, config.detector)
    detector = load_detector(config, plain(["cup"]))
    assert np.array_equal(detector.detect(picture, config.detector).scores, first.scores)
    detector.look_for(plain(["door"]))
    assert set(detector.detect(picture, config.detector).labels) == {"door"}
    words = "cup", "door", "person", *default_vocabulary().find("person").synonyms, "face", "hand"
    assert sorted(encoded) == sorted(template.format(word) for template in TEMPLATES for word in words)


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_phrases_facts_and_tokenizers_are_made_again(tiny, monkeypatch, tmp_path, damage):
    *_, config = tiny("owlvit")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def scores():
        picture = Picture(smooth_image(48, 64), 0, 0)
        return load_detector(config, plain(["cup"])).detect(picture, config.detector).scores

    first, cached = scores(), [file for file in tmp_path.glob("nopa/*.*") if file.suffix != ".crc"]
    assert {file.name.partition("-")[2] for file in cached} >= {"names.npz", "images.json", "tokenizer.json"}
    for file in cached:
        damage(file)
    assert np.array_equal(scores(), first) and all(map(is_intact, cached))


def test_a_later_start_needs_no_transformers_until_the_weights_change(tiny):
    model, _, config = tiny("owlvit", **{"detector.backend": "auto", "detector.half_precision": "auto"})
    picture = Picture(np.full((48, 64, 3), 90, np.uint8), 0, 0)

    def best_score():
        return load_detector(config, plain(NAMES)).detect(picture, config.detector).scores[0]

    program = f"""
import sys
sys.modules["transformers"] = sys.modules["torchvision"] = None
import numpy as np
from nopa_ros import Picture, load_config, load_detector
from nopa_ros.core.vocabulary import Term, Vocabulary
config = load_config({{"model": {config.model!r}, "device": "cpu", "detector.min_score": 0}})
detector = load_detector(config, Vocabulary([Term("sofa", "sofa")]))
detector.look_for(Vocabulary(Term(name, name) for name in {NAMES!r}))
print(detector.detect(Picture(np.full((48, 64, 3), 90, np.uint8), 0, 0), config.detector).scores[0])
"""
    first = best_score()
    assert float(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)) == pytest.approx(first, abs=1e-3)
    model.class_head.logit_shift.bias.data -= 1
    model.save_pretrained(config.model)
    assert best_score() < first - 0.01


def test_owl_vit_finds_the_furniture_that_detr_is_sure_of(data):
    settings = {"device": "cpu"}
    try:
        detector = load_detector(load_config(settings), load_vocabulary("chair, couch, potted plant, door"))
    except NopaError as error:
        need("hub", False, str(error))
    config = load_config()
    detr, found = load_detector(load_config({"detections": str(data / "office-lounge.detections.jsonl")})), []
    for frame in list(open_source(data / "office-lounge", config).frames())[30::80]:
        picture = Picture(frame.color, frame.stamp_ns, frame.index)
        ours, theirs = (source.detect(picture, config.detector) for source in (detector, detr))
        overlap = box_iou(torch.tensor(theirs.boxes), torch.tensor(ours.boxes)).numpy()
        for label, score, ious in zip(theirs.labels, theirs.scores, overlap, strict=True):
            if score > 0.95 and detector.vocabulary.find(label):
                found.append(label in np.array(ours.labels)[ious > 0.5])
    assert len(found) >= 5 and np.mean(found) >= 0.7
