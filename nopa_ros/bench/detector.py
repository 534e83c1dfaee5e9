"""The detectors on a 640x480 image against their stock forms. Random weights take the same time as real ones."""

import logging
import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers
from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor

from nopa_ros.bench.common import Figures, milliseconds, room_walk
from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.perception.detector import Detector, Picture
from nopa_ros.perception.egtr.detector import EgtrDetector
from nopa_ros.perception.egtr.model import Egtr
from nopa_ros.perception.huggingface import HuggingFaceDetector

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


def _median_ms(action: Callable[[], object], repeats: int) -> float:
    with torch.inference_mode():
        return float(np.median(milliseconds(action, [()] * (repeats + 2))[2:]))


def _timed(detector: Detector, picture: Picture, config: Config, repeats: int) -> float:
    """With the threshold set so that a usual number of detections is kept."""
    scores = np.sort(detector.detect(picture, config.detector.model_copy(update={"min_score": 0.0})).scores)
    settings = config.detector.model_copy(update={"min_score": float(scores[-_KEPT:][0]) if len(scores) else 0})
    return _median_ms(partial(detector.detect, picture, settings), repeats)


def _compare(config: Config, repeats: int) -> Figures:
    torch.manual_seed(0)
    device, picture = pick_device(config.device), Picture(room_walk()[20][0].color, 0, 0)
    variants = {"": config}
    if device.type == "cuda":
        variants["float16 "] = half = config.changed({"detector.half_precision": "on"})
        variants["float16, compiled "] = half.changed({"detector.backend": "compile"})
    else:
        variants["float32 "] = config.changed({"detector.half_precision": "off"})
    egtr, figures = Egtr(EGTR_CONFIG).to(device).eval(), Figures()
    for name, variant in variants.items():
        ours = EgtrDetector(egtr, variant)
        figures[f"RT-DETR-EGTR {name}ms"] = _timed(ours, picture, variant, repeats)
        figures.setdefault("runs on", ours.description.rpartition(" on ")[2])
        if device.type == "cuda" and not name:
            figures["RT-DETR-EGTR and fusion, MB reserved"] = torch.cuda.memory_reserved() / 2**20

    def all_pairs() -> None:
        assert picture.color is not None
        logits, _, roles = egtr(ours.prepare(picture.color, egtr.size))
        egtr.head(roles, logits[0].argmax(1))

    figures["RT-DETR-EGTR in plain torch, on all pairs, ms"] = _median_ms(all_pairs, repeats)
    figures["RT-DETR-EGTR, times faster"] = (
        figures["RT-DETR-EGTR in plain torch, on all pairs, ms"] / figures["RT-DETR-EGTR ms"]
    )

    detr, processor = DetrForObjectDetection(DetrConfig(num_labels=91)).to(device).eval(), DetrImageProcessor()

    def stock() -> None:
        outputs = detr(**processor(picture.color, do_resize=False, return_tensors="pt").to(device))
        processor.post_process_object_detection(outputs, threshold=0.7, target_sizes=[(480, 640)])

    figures["DETR in stock transformers, ms"] = stock_ms = _median_ms(stock, repeats)
    for name, variant in variants.items():
        figures[f"DETR {name}ms"] = _timed(HuggingFaceDetector(detr, processor, variant), picture, variant, repeats)
        figures[f"DETR {name}times faster"] = stock_ms / figures[f"DETR {name}ms"]
    return figures


def measure(config: Config, full: bool) -> Figures:
    logging.getLogger("nopa").setLevel(logging.WARNING)
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, XDG_CACHE_HOME=cache):
        return _compare(config, 30 if full else 5)
