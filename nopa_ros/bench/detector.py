"""Each network on 640x480 images, with pre- and post-processing: checked against float32, and timed against stock."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import fmean

import numpy as np
import torch
import transformers

from nopa_ros.bench.apart import apart, verdict
from nopa_ros.bench.common import Figures, looped, room_walk, titled, wall_ms
from nopa_ros.bench.models import random_detr, random_egtr, random_model, with_random_models
from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.mapper import Mapper
from nopa_ros.perception.detector import Detector, Picture, batch_size_of, detect_all
from nopa_ros.perception.detectors.egtr.detector import EgtrDetector
from nopa_ros.perception.detectors.huggingface import HuggingFaceDetector
from nopa_ros.perception.effort import is_high_effort
from nopa_ros.perception.language.captions import Captions
from nopa_ros.perception.language.sentences import SentenceEncoder
from nopa_ros.perception.loading import load_detector
from nopa_ros.perception.namers.embedder import Embedder
from nopa_ros.perception.runtime.preprocess import IMAGENET, Preprocessor, dead_leaves

Action = Callable[[], object]
Trial = Callable[[Config, int], Figures]  #: takes the number of repeats

_KEPT = 12  # A usual number of detections in an image.
_WARM_UP_CALLS = 2
_TEXT = "a photo of a red backpack"
_EXACT = {"device": "cpu", "detector.backend": "torch", "detector.half_precision": "off"}
#: Beside the default settings, these run on CUDA.
_CUDA_VARIANTS = {
    "plain float32": {"detector.half_precision": "off", "detector.backend": "torch"},
    "compiled": {"detector.backend": "compile"},
}
#: A detection is found again if its score is off by at most this share, and its sides by at most this much.
_SCORE_ERROR, _BOX_ERROR_PX = 0.03, 8


def _images(count: int) -> list[np.ndarray]:
    """Two different ones, in turn, so that an output that was left over from the other one shows."""
    first = dead_leaves(480, 640)
    return [(first, 255 - first[::-1])[index % 2] for index in range(count)]


@torch.inference_mode()
def _median_ms(actions: Sequence[Action], repeats: int) -> list[float]:
    """They take turns, so that a change in the machine's load falls on all alike."""
    times = [list(map(wall_ms, actions)) for _ in range(_WARM_UP_CALLS + repeats)]
    return np.median(times[_WARM_UP_CALLS:], axis=0).tolist()


def _race(stock: Action, ours: Action, repeats: int) -> Figures:
    stock_ms, our_ms = _median_ms([stock, ours], repeats)
    return {"stock, ms": stock_ms, "ms": our_ms, "times faster": stock_ms / our_ms}


def _in_a_batch(action: Action, length: int, repeats: int) -> Figures:
    return {f"ms for each of {length}": _median_ms([action], repeats)[0] / length} if length > 1 else {}


def _found_again(expected: SceneGraph2D, found: SceneGraph2D | Exception) -> np.ndarray:
    """(D,) for the better half of the expected detections, which lie clear of the threshold."""
    if isinstance(found, Exception):
        raise found
    best = expected.subset(np.argsort(-expected.scores)[: _KEPT // 2].tolist())
    near = np.abs(best.boxes[:, None] - found.boxes).max(2) <= _BOX_ERROR_PX
    return (near & (np.abs(found.scores / best.scores[:, None] - 1) <= _SCORE_ERROR)).any(1)


def _with_fusion_ms(detect: Callable[[int], object], length: int, config: Config, batches: int) -> float:
    """The mean for a frame, with no overlap. Random weights find no real objects, so fusion gets the simulator's."""
    mapper, samples = Mapper(config), looped(room_walk(), length * (_WARM_UP_CALLS + batches))
    mapper.warm_up()

    def step() -> None:
        detect(length)
        for _ in range(length):
            mapper.add(*next(samples))

    return fmean([wall_ms(step) for _ in range(_WARM_UP_CALLS + batches)][_WARM_UP_CALLS:]) / length


def _detector(
    load: Callable[[Config], Detector],
    stock: Callable[[Config], Action],
    config: Config,
    repeats: int,
    fuses: bool = False,
) -> Figures:
    """`stock` is made last, so that the memory is ours alone."""
    exact, lenient = load(config.changed(_EXACT)), config.changed({"detector.min_score": 0}).detector
    expected = [exact.detect(Picture(rgb, 0, 0), lenient) for rgb in _images(2)]
    min_score = min(float(np.sort(graph.scores)[-_KEPT:][0]) for graph in expected)
    detector, settings = load(config), config.changed({"detector.min_score": min_score}).detector
    length, device = batch_size_of(detector), pick_device(config.device)
    pictures = [Picture(rgb, 0, 0) for rgb in _images(max(2, length))]

    def detect(count: int) -> Sequence[SceneGraph2D | Exception]:
        return detect_all(detector, pictures[:count], settings)

    found = np.concatenate(list(map(_found_again, expected, detect(len(pictures)))))
    figures = verdict(found.mean() > 0.5, f"{found.sum()} of float32's best {len(found)} boxes")
    figures |= _in_a_batch(partial(detect, length), length, repeats)
    for count in sorted({1, length}) if fuses else ():
        figures[f"with fusion, {count} at once, ms a frame"] = _with_fusion_ms(detect, count, config, repeats)
    if device.type == "cuda":
        figures["most MB reserved"] = torch.cuda.max_memory_reserved(device) / 2**20
    figures |= _race(stock(config), partial(detect, 1), repeats)
    return {"runs on": detector.description.rpartition(" on ")[2], **figures}


def _stock_owl(config: Config) -> Action:
    """It is spared the names, which its own `forward` would encode again for each image."""
    device, (rgb,) = pick_device(config.device), _images(1)
    model = transformers.OwlViTForObjectDetection.from_pretrained(config.model).to(device)
    processor = transformers.AutoImageProcessor.from_pretrained(config.model)
    names = torch.randn(1, len(config.detector.vocabulary.terms), model.config.projection_dim, device=device)

    def detect() -> None:
        grid, _ = model.image_embedder(processor(rgb, return_tensors="pt").pixel_values.to(device))
        logits, _ = model.class_predictor(grid.flatten(1, 2), names)
        model.box_predictor(grid.flatten(1, 2), grid).cpu(), logits.amax(2).cpu()

    return detect


def stock_detr(config: Config) -> Action:
    """transformers' own DETR on one image."""
    device, processor, (rgb,) = pick_device(config.device), transformers.DetrImageProcessor(), _images(1)
    model = random_detr().to(device)

    @torch.inference_mode()
    def detect() -> None:
        outputs = model(**processor(rgb, do_resize=False, return_tensors="pt").to(device))
        processor.post_process_object_detection(outputs, threshold=0.7, target_sizes=[rgb.shape[:2]])

    return detect


def _stock_egtr(config: Config) -> Action:
    """transformers has no such model, so this is ours in plain torch, with relations between all pairs."""
    device, images = pick_device(config.device), _images(1)
    model, prepare = random_egtr().to(device), Preprocessor(IMAGENET, device)

    def detect() -> None:
        logits, _, roles = model(prepare(images, model.size))
        model.head(roles, logits.argmax(2))

    return detect


def _siglip(config: Config, repeats: int) -> Figures:
    device, folder = pick_device(config.device), config.look.embedder
    embedder = Embedder(config, folder)
    length = embedder.batch_size
    crops = [rgb[150:300, 200:360] for rgb in _images(max(2, length))]
    expected, found = Embedder(config.changed(_EXACT), folder).embed_images(crops[:2]), embedder.embed_images(crops)
    error = np.linalg.norm(found[:2] - expected, axis=1).max() / np.linalg.norm(expected[0] - expected[1])
    figures = verdict(error < 0.5, f"off by {error:.1%} of the distance between two views")
    figures |= _in_a_batch(partial(embedder.embed_images, crops), length, repeats)
    model = transformers.SiglipModel.from_pretrained(folder).vision_model.to(device)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)

    def stock() -> None:
        model(**processor(crops[:1], return_tensors="pt").to(device)).pooler_output.cpu()

    return figures | _race(stock, partial(embedder.embed_images, crops[:1]), repeats)


def _siglip_text(config: Config, repeats: int) -> Figures:
    model = transformers.SiglipModel.from_pretrained(folder := config.look.embedder)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)

    def stock() -> None:
        model.get_text_features(tokenizer([_TEXT], padding="max_length", max_length=64, return_tensors="pt").input_ids)

    return _race(stock, partial(Captions(config.detector, folder).embed_texts, [_TEXT]), repeats)


def _minilm(_config: Config, repeats: int) -> Figures:
    folder = random_model("minilm")
    model, tokenizer = (auto.from_pretrained(folder) for auto in (transformers.AutoModel, transformers.AutoTokenizer))

    def stock() -> None:
        model(**tokenizer([_TEXT], return_tensors="pt")).last_hidden_state.mean(1)

    return _race(stock, partial(SentenceEncoder(folder).embed, [_TEXT]), 5 * repeats)


_ON_THE_DEVICE: dict[str, Trial] = {
    "OWL-ViT": partial(_detector, load_detector, _stock_owl),
    "SigLIP, a view": _siglip,
    "RT-DETR-EGTR": partial(_detector, lambda config: EgtrDetector(random_egtr(), config), _stock_egtr, fuses=True),
    "DETR": partial(
        _detector,
        lambda config: HuggingFaceDetector(random_detr(), transformers.DetrImageProcessor(), config),
        stock_detr,
    ),
}
_TRIALS = _ON_THE_DEVICE | {"SigLIP, a text on the CPU": _siglip_text, "MiniLM, a text on the CPU": _minilm}
_LARGE = "SigLIP 2 large, a view"
_TRIALS[_LARGE] = _siglip


def _try(name: str, config: Config, repeats: int) -> Figures:
    effort = "high" if name == _LARGE else "usual"  # Stock transformers searches no tiles.
    return _TRIALS[name](with_random_models(config.changed({"effort": effort})), repeats)


def measure(config: Config, full: bool) -> Figures:
    on_cuda = pick_device(config.device).type == "cuda"
    figures, repeats = Figures(), 30 if full or on_cuda else 3
    for name in (name for name in _TRIALS if name != _LARGE or is_high_effort(config)):
        figures |= titled(name, apart(_try, name, config, repeats))
    for variant, name in product(_CUDA_VARIANTS if on_cuda else (), _ON_THE_DEVICE):
        figures |= titled(f"{name} ({variant})", apart(_try, name, config.changed(_CUDA_VARIANTS[variant]), repeats))
    return figures
