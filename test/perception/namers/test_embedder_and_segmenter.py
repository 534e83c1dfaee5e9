"""The real SigLIP and SAM 2, on drawn pictures whose answers are known."""

import cv2
import numpy as np
import pytest
import torch
import transformers
from perception.pretend_gpu import PretendGpu
from support import from_hub

from nopa_ros import NopaError, load_config
from nopa_ros.core.vocabulary import Term
from nopa_ros.perception.namers.embedder import DEFAULT_EMBEDDER, Embedder, crop
from nopa_ros.perception.namers.segmenter import Segmenter

TORCH = load_config({"device": "cpu", "detector.backend": "torch"})
DISC, TRIANGLE = np.zeros((2, 240, 400), np.uint8)
cv2.circle(DISC, (90, 130), 60, 1, cv2.FILLED)
cv2.fillPoly(TRIANGLE, [np.array([(230, 200), (370, 200), (300, 50)])], 1)
PICTURE = np.full((240, 400, 3), 235, np.uint8)
PICTURE[DISC > 0], PICTURE[TRIANGLE > 0] = (220, 20, 20), (20, 40, 220)
BOXES = np.array([[30, 70, 150, 190], [230, 50, 370, 200]])
TEXTS = ["A red circle", "a blue triangle", "a photo of a dog"]


def test_crops_take_context_and_stay_in_the_image():
    assert np.array_equal(crop(PICTURE, [100, 40, 180, 80]), PICTURE[35:85, 90:190])
    assert np.array_equal(crop(PICTURE, [-5, 200, 20, 300], context=0), PICTURE[200:, :20])
    assert crop(PICTURE, [400, 10, 400, 10]).shape == (1, 1, 3)


@torch.inference_mode()
def test_the_embedder_agrees_with_stock_transformers_and_tells_shapes_apart():
    ours, crops = from_hub(Embedder, TORCH), [crop(PICTURE, box) for box in BOXES]
    images, texts = ours.embed_images(crops), ours.captions.embed_texts(TEXTS)
    logits = ours.captions.logits(images, texts)
    assert logits.argmax(1).tolist() == [0, 1] and (logits.max(1) > logits[:, 2] + 8).all()
    pixels = transformers.AutoImageProcessor.from_pretrained(DEFAULT_EMBEDDER)(
        crops[0], resample=2, return_tensors="pt"
    )
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(DEFAULT_EMBEDDER)
    tokens = tokenizer(TEXTS[:1], padding="max_length", return_tensors="pt").input_ids
    stock = transformers.SiglipModel.from_pretrained(DEFAULT_EMBEDDER)
    assert stock(tokens, **pixels).logits_per_image.item() == pytest.approx(logits[0, 0], abs=0.1)
    np.testing.assert_allclose(ours.captions.embed_names([Term("dog", "dog", ("puppy",))]), texts[2:], atol=1e-5)
    assert ours.embed_images([]).shape == (0, 768)


def test_the_fastest_back_end_embeds_as_torch_does():
    fast, exact = (from_hub(Embedder, config) for config in (load_config({"device": "cpu"}), TORCH))
    crops = [crop(PICTURE, box) for box in BOXES]
    assert ((fast.embed_images(crops) * exact.embed_images(crops)).sum(1) > 0.97).all()
    assert ((fast.captions.embed_texts(TEXTS) * exact.captions.embed_texts(TEXTS)).sum(1) > 0.99).all()


def test_the_segmenter_finds_each_shape():
    sam = from_hub(Segmenter.load, TORCH)
    masks, qualities = sam.segment(PICTURE, BOXES)
    true = np.stack([DISC, TRIANGLE]) > 0
    assert ((masks & true).sum((1, 2)) / (masks | true).sum((1, 2)) > 0.93).all() and (qualities > 0.8).all()
    assert sam.segment(PICTURE, np.zeros((0, 4)))[0].shape == (0, 240, 400)


def test_the_real_weights_bear_float16(caplog):
    on_gpu, disc = TORCH.changed({"device": "cuda"}), [crop(PICTURE, BOXES[0])]
    with PretendGpu() as gpu:
        embedding = from_hub(Embedder, on_gpu).embed_images(disc)
        masks, _ = from_hub(Segmenter.load, on_gpu).segment(PICTURE, BOXES)
    assert gpu.dtypes["linear"] == {torch.float16} and "float16" not in caplog.text
    assert (embedding * Embedder(TORCH).embed_images(disc)).sum() > 0.999
    assert (masks == (np.stack([DISC, TRIANGLE]) > 0)).mean() > 0.99


@pytest.mark.parametrize("load", [Embedder, Segmenter.load])
def test_a_model_of_another_kind_is_refused(tmp_path, load):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(NopaError, match="is a bert model"):
        load(TORCH, str(tmp_path))
