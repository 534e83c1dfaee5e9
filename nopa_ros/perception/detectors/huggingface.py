"""Any object detector with fixed classes that transformers' Auto classes load."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers.image_utils import get_image_size_for_max_height_width

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, SceneGraph2D
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.runtime.backends import make_runner
from nopa_ros.perception.runtime.preprocess import Preprocessor, Scaling
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.recipe import Recipe

#: These models take a mask of the padding, and then measure positions in the image. The others measure them in the
#: whole padded input, as their training boxes were.
_MASKS_PADDING = ("detr", "conditional_detr", "dab-detr", "deformable_detr", "table-transformer")


class _LogitsAndBoxes(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *pixels_and_mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(*pixels_and_mask)
        return output.logits, output.pred_boxes


class HuggingFaceDetector:
    needs_color = True

    def __init__(self, model: Any, processor: Any, config: Config) -> None:
        device = pick_device(config.device)
        self._names, self._processor = model.config.id2label, processor
        self._patch = getattr(model.config, "patch_size", 1)
        self._pad_size = processor.pad_size if processor.do_pad else None
        self._masks_padding = model.config.model_type in _MASKS_PADDING
        self._run = make_runner(Recipe(lambda: _LogitsAndBoxes(model).eval()), device, config.detector)
        self._prepare = Preprocessor(Scaling.of(processor), device, config.detector)
        self.description = f"{config.model} on {self._run.description}"

    @staticmethod
    def load(config: Config) -> "HuggingFaceDetector":
        source = Pretrained(config.model, "detector")
        processor, model = source.part("AutoImageProcessor"), source.model("AutoModelForObjectDetection")
        return HuggingFaceDetector(model, processor, config)

    def _input_size(self, height: int, width: int) -> tuple[int, int]:
        """The camera's own, unless the model has a size of its own or the image is larger than it was trained on."""
        size = self._processor.size
        if size.get("height") and size.get("width"):
            return size["height"], size["width"]
        if size.get("max_height") and size.get("max_width"):
            return get_image_size_for_max_height_width((height, width), size["max_height"], size["max_width"])
        shortest, longest = size.get("shortest_edge") or 1e9, size.get("longest_edge") or 1e9
        scale = min(1, shortest / min(height, width), longest / max(height, width))
        rows, columns = (max(1, round(side * scale / self._patch)) for side in (height, width))
        return rows * self._patch, columns * self._patch

    def _inputs(self, pixels: Tensor) -> tuple[tuple[Tensor, ...], tuple[float, float]]:
        """The model's inputs, and how many heights and widths of the image its boxes are measured in."""
        if not self._pad_size:
            return (pixels,), (1, 1)
        height, width = pixels.shape[2:]
        below, beside = max(0, self._pad_size["height"] - height), max(0, self._pad_size["width"] - width)
        padding = (0, beside, 0, below)
        if self._masks_padding:
            return (pad(pixels, padding), pad(torch.ones_like(pixels[:, 0], dtype=torch.int64), padding)), (1, 1)
        return (pad(pixels, padding),), (1 + below / height, 1 + beside / width)

    @torch.inference_mode()
    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        assert picture.color is not None
        height, width = picture.color.shape[:2]
        inputs, (heights, widths) = self._inputs(self._prepare(picture.color, self._input_size(height, width)))
        logits, boxes = (part.cpu() for part in self._run(*inputs))
        (found,) = self._processor.post_process_object_detection(
            SimpleNamespace(logits=logits, pred_boxes=boxes),
            threshold=config.threshold(USUAL_MIN_SCORE),
            target_sizes=[(height * heights, width * widths)],
        )
        labels = [self._names.get(label, "N/A") for label in found["labels"].tolist()]
        corners = found["boxes"].numpy().clip(0, [width, height] * 2)
        graph = SceneGraph2D.of(labels, found["scores"].numpy(), corners)
        in_image = (corners[:, 0] < width) & (corners[:, 1] < height)
        return graph.subset([i for i, label in enumerate(labels) if label != "N/A" and in_image[i]])
