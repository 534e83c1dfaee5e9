"""SAM 2, which gives the mask of the object in a box."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.errors import NopaError
from nopa_ros.perception.runtime.backends import make_runner
from nopa_ros.perception.runtime.preprocess import IMAGENET, Preprocessor
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.recipe import Recipe

DEFAULT_SEGMENTER = "facebook/sam2.1-hiera-tiny"
#: Half the side that SAM 2 was trained on, which takes under a quarter of the time.
INPUT_SIDE = 512
_FEATURE_STRIDES = (4, 8, 16)
_BOXES_IN_BATCH = 16


class _ImageTower(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model.get_image_embeddings(pixels))


class Segmenter:
    def __init__(self, model: Any, config: Config) -> None:
        self._device, self._side = pick_device(config.device), model.config.prompt_encoder_config.image_size
        self._model = model.to(self._device).eval()
        self._prepare = Preprocessor(IMAGENET, self._device, config.detector)
        self._run = make_runner(Recipe(_ImageTower(model).eval), self._device, config.detector)

    @staticmethod
    def load(config: Config, name: str = DEFAULT_SEGMENTER) -> "Segmenter":
        source = Pretrained(name, "segmenter")
        if (model_type := source.model_type) not in ("sam2", "sam2_video"):
            raise NopaError(
                f"{name} is a {model_type} model; the segmenter must be a SAM 2, such as {DEFAULT_SEGMENTER}"
            )
        layout = source.part("Sam2Config")
        layout.prompt_encoder_config.image_size = INPUT_SIDE
        layout.vision_config.backbone_config.image_size = [INPUT_SIDE] * 2
        layout.vision_config.backbone_feature_sizes = [[INPUT_SIDE // stride] * 2 for stride in _FEATURE_STRIDES]
        return Segmenter(source.model("Sam2Model", config=layout), config)

    @torch.inference_mode()
    def segment(
        self, rgb: np.ndarray, boxes: np.ndarray, size: tuple[int, int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For (N, 4) corners in pixels: (N, H, W) boolean masks, and (N,) the IoU that the model expects of each.

        The masks span the whole image, at its own height and width or at `size`. Most of the time goes on the image,
        so give all its boxes at once.
        """
        height, width = rgb.shape[:2]
        size = size or (height, width)
        masks, qualities = np.empty((len(boxes), *size), bool), np.empty(len(boxes), np.float32)
        if not len(boxes):
            return masks, qualities
        features = list(self._run(self._prepare(rgb, (self._side, self._side))))
        scaled = np.asarray(boxes) * self._side / [width, height, width, height]
        prompts = torch.tensor(scaled, dtype=torch.float32, device=self._device)
        for start in range(0, len(boxes), _BOXES_IN_BATCH):
            batch = slice(start, start + _BOXES_IN_BATCH)
            output = self._model(image_embeddings=features, input_boxes=prompts[None, batch], multimask_output=False)
            logits = interpolate(output.pred_masks[0], size, mode="bilinear")[:, 0]
            masks[batch], qualities[batch] = (logits > 0).cpu().numpy(), output.iou_scores[0, :, 0].cpu().numpy()
        return masks, qualities
