"""Each network against its stock form, in turn, on a 640x480 image, with pre- and post-processing."""

import gc
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from nopa_ros.bench.common import Figures, milliseconds, room_walk
from nopa_ros.bench.models import random_model, with_random_models
from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.mapper import Mapper
from nopa_ros.perception.detector import Detector, Picture
from nopa_ros.perception.detectors.egtr.detector import EgtrDetector
from nopa_ros.perception.detectors.egtr.model import Egtr
from nopa_ros.perception.detectors.huggingface import HuggingFaceDetector
from nopa_ros.perception.language.captions import Captions
from nopa_ros.perception.language.sentences import SentenceEncoder
from nopa_ros.perception.loading import load_detector
from nopa_ros.perception.namers.embedder import Embedder, crop
from nopa_ros.perception.runtime.preprocess import IMAGENET, Preprocessor

Action = Callable[[], object]

_ENCODER = {"hidden_dim": 256, "in_channels": [512, 1024, 2048], "feat_strides": [8, 16, 32], "num_encoder_layers": 1}
_ENCODER |= {"dim_feedforward": 1024, "nhead": 8, "use_encoder_idx": [2], "expansion": 0.5}
_DECODER = {"hidden_dim": 256, "feat_channels": [256] * 3, "num_levels": 3, "num_points": [4] * 3, "eval_idx": 2}
_DECODER |= {"num_layers": 6, "eval_spatial_size": [640, 640]}
#: The shape of the released 3RScan20 checkpoint
EGTR_CONFIG: dict[str, Any] = {
    **{f"hybrid_encoder_{name}": value for name, value in _ENCODER.items()},
    **{f"rt_detr_transformer_{name}": value for name, value in _DECODER.items()},
    **{"presnet_depth": 50, "presnet_num_stages": 4, "presnet_return_idx": [1, 2, 3], "num_queries": 300},
    **{"id2label": dict.fromkeys(range(20), ""), "num_rel_labels": 7, "d_model": 256, "use_freq_bias": True},
}
_KEPT = 12
_WARM_UP_CALLS = 2
_TEXT = "a photo of a red backpack"
#: Beside the default settings, these are timed on CUDA.
CUDA_VARIANTS = {
    "float16": {"detector.half_precision": "on"},
    "float16, CUDA graphs": {"detector.half_precision": "on", "detector.backend": "cuda_graphs"},
    "float16, compiled": {"detector.half_precision": "on", "detector.backend": "compile"},
}


def _picture() -> Picture:
    return Picture(room_walk()[20][0].color, 0, 0)


def _variants(config: Config) -> dict[str, Config]:
    changes = CUDA_VARIANTS if pick_device(config.device).type == "cuda" else {}
    return {"": config, **{f" ({name})": config.changed(change) for name, change in changes.items()}}


def _race(name: str, stock: Action, ours: Mapping[str, Action], repeats: int) -> Figures:
    """They take turns, so that a change in the machine's load falls on all alike."""
    with torch.inference_mode():
        turns = [(action,) for action in (stock, *ours.values())] * (_WARM_UP_CALLS + repeats)
        times = milliseconds(lambda action: action(), turns).reshape(-1, 1 + len(ours))
    stock_ms, *our_ms = np.median(times[_WARM_UP_CALLS:], axis=0).tolist()
    figures = {f"{name}, stock, ms": stock_ms}
    for variant, ms in zip(ours, our_ms, strict=True):
        figures |= {f"{name}{variant}, ms": ms, f"{name}{variant}, times faster": stock_ms / ms}
    return figures


def _detecting(detector: Detector, config: Config) -> Action:
    """With the threshold set so that a usual number of detections is kept."""
    scores = np.sort(detector.detect(_picture(), config.detector.model_copy(update={"min_score": 0.0})).scores)
    settings = config.detector.model_copy(update={"min_score": float(scores[-_KEPT:][0]) if len(scores) else 0})
    return partial(detector.detect, _picture(), settings)


def _owl(config: Config, repeats: int) -> Figures:
    """The stock model is spared the names, which its own `forward` would encode again for each image."""
    device, rgb = pick_device(config.device), _picture().color
    model = transformers.OwlViTForObjectDetection.from_pretrained(config.model).to(device)
    processor = transformers.AutoImageProcessor.from_pretrained(config.model)
    names = torch.randn(1, len(config.detector.vocabulary.terms), model.config.projection_dim, device=device)

    def stock() -> None:
        grid, _ = model.image_embedder(processor(rgb, return_tensors="pt").pixel_values.to(device))
        logits, _ = model.class_predictor(grid.flatten(1, 2), names)
        model.box_predictor(grid.flatten(1, 2), grid).cpu(), logits.amax(2).cpu()

    detectors = {name: load_detector(variant) for name, variant in _variants(config).items()}
    ours = {name: _detecting(detector, config) for name, detector in detectors.items()}
    return {"runs on": detectors[""].description.rpartition(" on ")[2], **_race("OWL-ViT", stock, ours, repeats)}


def _siglip(config: Config, repeats: int) -> Figures:
    device, folder, rgb = pick_device(config.device), config.look.embedder, _picture().color
    assert rgb is not None
    model = transformers.SiglipModel.from_pretrained(folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    crops = [crop(rgb, (200, 150, 360, 300))] * (4 if device.type == "cuda" else 1)
    model.vision_model.to(device)

    def stock_images() -> None:
        model.get_image_features(**processor(crops, return_tensors="pt").to(device)).pooler_output.cpu()

    def stock_text() -> None:
        model.get_text_features(tokenizer([_TEXT], padding="max_length", max_length=64, return_tensors="pt").input_ids)

    embedders = {name: Embedder(variant, folder) for name, variant in _variants(config).items()}
    images = {name: partial(embedder.embed_images, crops) for name, embedder in embedders.items()}
    text = {"": partial(Captions(config.detector, folder).embed_texts, [_TEXT])}
    return {
        **_race("SigLIP, a view" if len(crops) == 1 else f"SigLIP, {len(crops)} views", stock_images, images, repeats),
        **_race("SigLIP, a text on the CPU", stock_text, text, repeats),
    }


def _minilm(_config: Config, repeats: int) -> Figures:
    folder = random_model("minilm")
    model, tokenizer = (auto.from_pretrained(folder) for auto in (transformers.AutoModel, transformers.AutoTokenizer))

    def stock() -> None:
        model(**tokenizer([_TEXT], return_tensors="pt")).last_hidden_state.mean(1)

    return _race("MiniLM, a text on the CPU", stock, {"": partial(SentenceEncoder(folder).embed, [_TEXT])}, 5 * repeats)


def _detr(config: Config, repeats: int) -> Figures:
    device, processor = pick_device(config.device), transformers.DetrImageProcessor()
    model = transformers.DetrForObjectDetection(transformers.DetrConfig(num_labels=91)).to(device).eval()

    def stock() -> None:
        outputs = model(**processor(_picture().color, do_resize=False, return_tensors="pt").to(device))
        processor.post_process_object_detection(outputs, threshold=0.7, target_sizes=[(480, 640)])

    return _race("DETR", stock, {"": _detecting(HuggingFaceDetector(model, processor, config), config)}, repeats)


def _end_to_end_ms(detect: Action, config: Config, frames: int) -> float:
    """The mean over frames. Random weights find no real objects, so fusion is given the simulator's detections."""
    mapper = Mapper(config)
    mapper.warm_up()

    def step(frame: Frame, detections: SceneGraph2D) -> None:
        detect()
        mapper.add(frame, detections)

    return float(milliseconds(step, room_walk()[: _WARM_UP_CALLS + frames])[_WARM_UP_CALLS:].mean())


def _egtr(config: Config, repeats: int) -> Figures:
    """transformers has no such model, so its stock form is ours in plain torch, with relations between all pairs."""
    device, rgb = pick_device(config.device), _picture().color
    assert rgb is not None
    model, figures = Egtr(EGTR_CONFIG).to(device).eval(), Figures()
    for name, variant in _variants(config).items():  # One at a time, so that the memory is its own.
        gc.collect()
        if device.type == "cuda":
            torch.compiler.reset()
            torch.cuda.empty_cache()
        detect = _detecting(detector := EgtrDetector(model, variant), variant)
        figures[f"RT-DETR-EGTR and fusion{name}, ms a frame"] = _end_to_end_ms(detect, variant, repeats)
        if device.type == "cuda":
            figures[f"RT-DETR-EGTR and fusion{name}, MB reserved"] = torch.cuda.memory_reserved(device) / 2**20
        if not name:
            default = detect
        del detect, detector

    def all_pairs() -> None:
        logits, _, roles = model(Preprocessor(IMAGENET, device)([rgb], model.size))
        model.head(roles, logits.argmax(2))

    return figures | _race("RT-DETR-EGTR", all_pairs, {"": default}, repeats)


def measure(config: Config, full: bool) -> Figures:
    figures = Figures()
    with with_random_models(config) as config:
        for compare in (_egtr, _detr, _owl, _siglip, _minilm):
            torch.manual_seed(0)
            figures |= compare(config, 30 if full else 3)
    return figures
