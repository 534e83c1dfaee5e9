"""Grounding DINO and OmDet-Turbo, which mix the names into the image's features and so run whole, in torch."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import MAX_LABELS, NopaError
from nopa_ros.core.vocabulary import Term
from nopa_ros.perception.detectors.suppression import settled, verdicts
from nopa_ros.perception.runtime.network import to_host
from nopa_ros.perception.runtime.preprocess import pixel_corners
from nopa_ros.perception.runtime.pretrained import Pretrained


class _Caption(NamedTuple):
    """As many names as fit the model's limit on tokens, as "[CLS] cup . dining table . [SEP]"."""

    tokens: Tensor  #: (1, T)
    owns: Tensor  #: (N, T), 1 where a token belongs to a name and 0 elsewhere
    first_name: int  #: the index of its first name among all the names


class _Grounded(ABC):
    """Their shapes depend on the names, and parts of them need float32, so they are neither recorded nor rounded."""

    batch_size = 1
    _outputs: tuple[str, str]  #: what the model calls its logits and its boxes

    def __init__(self, source: Pretrained, device: torch.device, config: DetectorConfig) -> None:
        self._model, self._device = source.model("AutoModelForZeroShotObjectDetection").to(device), device
        self._processor, self._is_half = source.part("AutoProcessor"), config.half_precision == "on"
        precision = str(torch.get_autocast_dtype(device.type)).removeprefix("torch.") if self._is_half else "float32"
        self.description = f"{device} (torch, {precision})"

    def _run(self, *inputs: Tensor) -> list[Tensor]:
        """The logits and the boxes of one image, in float32."""
        with torch.autocast(self._device.type, enabled=self._is_half, cache_enabled=False):
            output = self._model(*inputs)
        return [output[field][0].float() for field in self._outputs]

    @abstractmethod
    def _propose(self, pixels: Tensor, prompt: Any) -> tuple[Tensor, Tensor, Tensor]:
        """(P, 4) centres and sizes, and for each box (P,) its score and (P,) the index of its best name."""

    @torch.inference_mode()
    def find(self, images: Sequence[np.ndarray], prompt: Any, kinds: Tensor, min_score: float) -> np.ndarray:
        (rgb,) = images
        inputs = self._processor.image_processor(rgb.copy(), input_data_format="channels_last", return_tensors="pt")
        boxes, scores, names = (part[None] for part in self._propose(inputs.pixel_values.to(self._device), prompt))
        corners, size = pixel_corners(boxes, *rgb.shape[:2]), rgb.shape[:2]
        return settled(lambda candidates: to_host(verdicts(corners, scores, names, kinds, size, min_score, candidates)))


class GroundingDino(_Grounded):
    """Runs once for each caption, so a short list of names is several times faster than the default one."""

    _outputs = "logits", "pred_boxes"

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
        room = self._model.config.max_text_len - 2  # [CLS] and [SEP] take the rest.
        captions, start, used = [], 0, 0
        for index, name in enumerate(names):
            if not 0 < len(name) < room:
                raise NopaError(f"the name {terms[index].name!r} is {len(name)} tokens; use 1 to {room - 1}")
            if used + len(name) + 1 > room:
                captions.append(self._caption(names[start:index], start))
                start, used = index, 0
            used += len(name) + 1
        return [*captions, self._caption(names[start:], start)]

    def _propose(self, pixels: Tensor, prompt: list[_Caption]) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, names = [], [], []
        for caption in prompt:
            logits, centred = self._run(pixels, caption.tokens)
            token_scores = logits[:, : caption.tokens.shape[1]].sigmoid()
            # A name is chosen by all its words, or "table" would tie with "table lamp". Its best word is its score.
            best = (token_scores @ caption.owns.T / caption.owns.sum(1)).argmax(1)
            boxes.append(centred)
            scores.append((token_scores * caption.owns[best]).amax(1))
            names.append(best + caption.first_name)
        return torch.cat(boxes), torch.cat(scores), torch.cat(names)


class OmDet(_Grounded):
    _outputs = "decoder_class_logits", "decoder_coord_logits"

    def prompt(self, terms: Sequence[Term]) -> list[Tensor]:
        self._model.language_cache_class.capacity = MAX_LABELS  # It encodes any more names again for every image.
        # The processor takes no text without an image.
        inputs = self._processor(np.zeros((8, 8, 3), np.uint8), [term.name for term in terms], return_tensors="pt")
        keys = [f"{text}_{part}" for text in ("classes", "tasks") for part in ("input_ids", "attention_mask")]
        return [inputs[key].to(self._device) for key in (*keys, "classes_structure")]

    def _propose(self, pixels: Tensor, prompt: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        logits, centred = self._run(pixels, *prompt)
        scores, names = logits.sigmoid().max(1)
        return centred, scores, names
