"""Any object detector with fixed classes that transformers' Auto classes load."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers.image_utils import get_image_size_for_max_height_width

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, SceneGraph2D
from nopa_ros.perception.detector import BatchDetector
from nopa_ros.perception.runtime.network import Network
from nopa_ros.perception.runtime.preprocess import Preprocessor, Scaling
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.recipe import Recipe

#: These models take a mask of the padding, and then measure positions in the image. The others measure them in the
#: whole padded input, as their training boxes were.
_MASKS_PADDING = ("detr", "conditional_detr", "dab-detr", "deformable_detr", "table-transformer")
#: Convolutions at the camera's size take several times the memory of a transformer's patches, so batches are short.
_GPU_BATCHES = (1, 2, 4)


class _LogitsAndBoxes(nn.Module):
    def __init__(self, model: Any, pad_size: Any) -> None:
        super().__init__()
        self.model, self._masks_padding = model, model.config.model_type in _MASKS_PADDING
        self._least_size = (pad_size["height"], pad_size["width"]) if pad_size else (0, 0)

    def extra_repr(self) -> str:
        """An export's key is made from this too."""
        return f"padded to {self._least_size}"

    def _padding(self, height: int, width: int) -> tuple[int, int]:
        return max(0, self._least_size[0] - height), max(0, self._least_size[1] - width)

    def spans(self, height: int, width: int) -> tuple[float, float]:
        """How many heights and widths of an input of this size its boxes are measured in."""
        below, beside = (0, 0) if self._masks_padding else self._padding(height, width)
        return 1 + below / height, 1 + beside / width

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """(B, Q, C + 4) the logits and the box of each query, in one tensor for one fetch."""
        below, beside = self._padding(*map(int, pixels.shape[2:]))
        inputs = [pixels]
        if below or beside:
            inputs += [torch.ones_like(pixels[:, 0], dtype=torch.int64)] if self._masks_padding else []
            inputs = [pad(part, (0, beside, 0, below)) for part in inputs]
        output = self.model(*inputs)
        return (torch.cat([output.logits.float(), output.pred_boxes.float()], -1),)


class HuggingFaceDetector(BatchDetector):
    def __init__(self, model: Any, processor: Any, config: Config) -> None:
        self._name, self._labels, self._processor = config.model, model.config.id2label, processor
        self._patch = getattr(model.config, "patch_size", 1)
        self._model = _LogitsAndBoxes(model, processor.pad_size if processor.do_pad else None)
        prepare = Preprocessor(Scaling.of(processor), pick_device(config.device))
        self._network = Network(Recipe(self._model.eval), prepare, config.detector, _GPU_BATCHES)
        self.batch_size = self._network.batch_size

    @property
    def description(self) -> str:
        return f"{self._name} on {self._network.description}"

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

    def detect_batch(self, images: Sequence[np.ndarray], config: DetectorConfig) -> list[SceneGraph2D]:
        height, width = images[0].shape[:2]
        size = self._input_size(height, width)
        table, (heights, widths) = torch.from_numpy(self._network(images, size)), self._model.spans(*size)
        found = self._processor.post_process_object_detection(
            SimpleNamespace(logits=table[..., :-4], pred_boxes=table[..., -4:]),
            threshold=config.threshold(USUAL_MIN_SCORE),
            target_sizes=[(height * heights, width * widths)] * len(images),
        )
        return [self._graph(in_image, height, width) for in_image in found]

    def _graph(self, found: dict[str, Tensor], height: int, width: int) -> SceneGraph2D:
        labels = [self._labels.get(label, "N/A") for label in found["labels"].tolist()]
        corners = found["boxes"].numpy().clip(0, [width, height] * 2)
        graph = SceneGraph2D.of(labels, found["scores"].numpy(), corners)
        in_image = (corners[:, 0] < width) & (corners[:, 1] < height)
        return graph.subset([i for i, label in enumerate(labels) if label != "N/A" and in_image[i]])
