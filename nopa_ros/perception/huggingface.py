"""Any object detector that transformers' Auto classes load."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from nopa_ros.config import Config, DetectorConfig
from nopa_ros.core.device import pick_device
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.perception.backends import make_runner
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.preprocess import Preprocessor


class _LogitsAndBoxes(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(pixel_values=pixel_values)
        return output.logits, output.pred_boxes


class HuggingFaceDetector:
    needs_color = True

    def __init__(self, model: Any, processor: Any, config: Config) -> None:
        device = pick_device(config.device)
        self._names, self._processor = model.config.id2label, processor
        self._patch = getattr(model.config, "patch_size", 1)
        self._run = make_runner(_LogitsAndBoxes(model).to(device).eval(), device, config.detector)
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
        self._prepare = Preprocessor(mean, std, device, processor.rescale_factor if processor.do_rescale else 1)
        self.description = f"{config.model} on {self._run.description}"

    @staticmethod
    def load(config: Config) -> "HuggingFaceDetector":
        name = str(Path(config.model).expanduser()) if config.model.startswith("~") else config.model
        if name.startswith(("/", ".")) and not Path(name).exists():
            raise NopaError(f"the model {name} does not exist")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model, report = transformers.AutoModelForObjectDetection.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        except Exception as error:  # the hub, the file system and each model family have their own
            raise NopaError(
                f"cannot load the detector {name!r}: {str(error).strip().partition(chr(10))[0]} "
                "(check the name and the network, or download the model elsewhere and give its folder)"
            ) from error
        if missing := sorted(key for key in report["missing_keys"] if "num_batches_tracked" not in key):
            raise NopaError(f"{name} is not a trained detector: it lacks {len(missing)} tensors, such as {missing[0]}")
        return HuggingFaceDetector(model, processor, config)

    def _input_size(self, height: int, width: int) -> tuple[int, int]:
        """The camera's own, unless the model has a fixed size or the image is larger than it was trained on."""
        size = self._processor.size
        if size.get("height") and size.get("width"):
            return size["height"], size["width"]
        shortest, longest = size.get("shortest_edge") or 1e9, size.get("longest_edge") or 1e9
        scale = min(1, shortest / min(height, width), longest / max(height, width))
        return tuple(max(1, round(side * scale / self._patch)) * self._patch for side in (height, width))  # type: ignore[return-value]

    @torch.inference_mode()
    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        assert picture.color is not None
        height, width = picture.color.shape[:2]
        logits, boxes = (
            part.cpu() for part in self._run(self._prepare(picture.color, self._input_size(height, width)))
        )
        (found,) = self._processor.post_process_object_detection(
            SimpleNamespace(logits=logits, pred_boxes=boxes), threshold=config.min_score, target_sizes=[(height, width)]
        )
        labels = [self._names.get(label, "N/A") for label in found["labels"].tolist()]
        graph = SceneGraph2D.of(labels, found["scores"].numpy(), found["boxes"].numpy().clip(0, [width, height] * 2))
        return graph.subset([i for i, label in enumerate(labels) if label != "N/A"])
