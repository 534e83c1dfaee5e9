"""Grounding DINO and OmDet-Turbo, which mix the names into the image's features and so run whole, in torch."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import MAX_LABELS, NopaError
from nopa_ros.core.vocabulary import Term
from nopa_ros.perception.runtime.preprocess import pixel_corners
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.runner import TorchRunner


class _Caption(NamedTuple):
    """As many names as fit the model's limit on tokens, as "[CLS] cup . dining table . [SEP]"."""

    tokens: Tensor  #: (1, T)
    owns: Tensor  #: (N, T), 1 where a token belongs to a name and 0 elsewhere
    first_name: int  #: the index of its first name among all the names


def _pixels(processor: Any, rgb: np.ndarray, device: torch.device) -> Tensor:
    inputs = processor.image_processor(rgb.copy(), input_data_format="channels_last", return_tensors="pt")
    return inputs.pixel_values.to(device)


class _LogitsAndBoxes(torch.nn.Module):
    def __init__(self, model: Any, logits: str, boxes: str) -> None:
        super().__init__()
        self.model, self._fields = model, (logits, boxes)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.model(*inputs)
        return tuple(output[field][0] for field in self._fields)


class GroundingDino:
    """Runs once for each caption, so a short list of names is several times faster than the default one."""

    def __init__(self, source: Pretrained, device: torch.device, config: DetectorConfig) -> None:
        model, processor = source.model("AutoModelForZeroShotObjectDetection"), source.part("AutoProcessor")
        self._processor, self._device, self._max_tokens = processor, device, model.config.max_text_len
        network = _LogitsAndBoxes(model, "logits", "pred_boxes").to(device).eval()
        self._run = TorchRunner(network, device, config.half_precision == "on")
        self.description = self._run.description

    def _caption(self, names: Sequence[list[int]], first_name: int) -> _Caption:
        tokenizer = self._processor.tokenizer
        tokens, owners = [tokenizer.cls_token_id], [-1]
        for index, name in enumerate(names):
            tokens += [*name, tokenizer.convert_tokens_to_ids(".")]
            owners += [index] * len(name) + [-1]
        owns = torch.tensor([*owners, -1]) == torch.arange(len(names))[:, None]
        whole = torch.tensor([[*tokens, tokenizer.sep_token_id]])
        return _Caption(whole.to(self._device), owns.float().to(self._device), first_name)

    def prompt(self, terms: Sequence[Term]) -> list[_Caption]:
        # The model takes a full stop or a question mark for the end of a name.
        texts = [re.sub(r"[.?]", " ", term.name) for term in terms]
        names = self._processor.tokenizer(texts, add_special_tokens=False).input_ids
        room = self._max_tokens - 2  # [CLS] and [SEP] take the rest.
        captions, start, used = [], 0, 0
        for index, name in enumerate(names):
            if not 0 < len(name) < room:
                raise NopaError(f"the name {terms[index].name!r} is {len(name)} tokens; use 1 to {room - 1}")
            if used + len(name) + 1 > room:
                captions.append(self._caption(names[start:index], start))
                start, used = index, 0
            used += len(name) + 1
        return [*captions, self._caption(names[start:], start)]

    def propose(self, rgb: np.ndarray, prompt: list[_Caption]) -> tuple[Tensor, Tensor, Tensor]:
        pixels = _pixels(self._processor, rgb, self._device)
        boxes, scores, names = [], [], []
        for caption in prompt:
            logits, centred = self._run(pixels, caption.tokens)
            token_scores = logits[:, : caption.tokens.shape[1]].sigmoid()
            # A name is chosen by all its words, or "table" would tie with "table lamp". Its best word is its score.
            best = (token_scores @ caption.owns.T / caption.owns.sum(1)).argmax(1)
            boxes.append(pixel_corners(centred, *rgb.shape[:2]))
            scores.append((token_scores * caption.owns[best]).amax(1))
            names.append(best + caption.first_name)
        return torch.cat(boxes), torch.cat(scores), torch.cat(names)


class OmDet:
    def __init__(self, source: Pretrained, device: torch.device, config: DetectorConfig) -> None:
        model, processor = source.model("AutoModelForZeroShotObjectDetection"), source.part("AutoProcessor")
        self._processor, self._device = processor, device
        model.language_cache_class.capacity = MAX_LABELS  # With more names than this it encodes them for every image.
        network = _LogitsAndBoxes(model, "decoder_class_logits", "decoder_coord_logits").to(device).eval()
        self._run = TorchRunner(network, device, config.half_precision == "on")
        self.description = self._run.description

    def prompt(self, terms: Sequence[Term]) -> list[Tensor]:
        # The processor takes no text without an image.
        inputs = self._processor(np.zeros((8, 8, 3), np.uint8), [term.name for term in terms], return_tensors="pt")
        keys = [f"{text}_{part}" for text in ("classes", "tasks") for part in ("input_ids", "attention_mask")]
        return [inputs[key].to(self._device) for key in (*keys, "classes_structure")]

    def propose(self, rgb: np.ndarray, prompt: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        logits, centred = self._run(_pixels(self._processor, rgb, self._device), *prompt)
        scores, names = logits.sigmoid().max(1)
        return pixel_corners(centred, *rgb.shape[:2]), scores, names
