"""SAM 2, which gives the mask of the object in a box."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.errors import NopaError
from nopa_ros.perception.runtime.network import Network, to_host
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
        self._model, self._side = model.eval(), model.config.prompt_encoder_config.image_size
        prepare = Preprocessor(IMAGENET, pick_device(config.device))
        self._network = Network(Recipe(_ImageTower(model).eval), prepare, config.detector, batches=(1,))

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

    def segment(self, rgb: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (N, 4) corners in pixels: (N, H, W) boolean masks, and (N,) the IoU that the model expects of each.

        Most of the time goes on the image, so give all its boxes at once.
        """
        size = height, width = rgb.shape[:2]
        masks = np.empty((len(boxes), *size), bool)
        if not len(boxes):
            return masks, np.empty(0, np.float32)
        prompts = torch.tensor(np.asarray(boxes) * self._side / [width, height, width, height], dtype=torch.float32)

        def decode(*outputs: Tensor) -> np.ndarray:
            """Fills `masks`, and gives the qualities. The number of boxes varies, so this small part runs plain."""
            features, qualities = [output.to(self._model.dtype) for output in outputs], []
            for start in range(0, len(boxes), _BOXES_IN_BATCH):
                batch = slice(start, start + _BOXES_IN_BATCH)
                corners = prompts[None, batch].to(self._network.device)
                output = self._model(image_embeddings=features, input_boxes=corners, multimask_output=False)
                masks[batch] = to_host(interpolate(output.pred_masks[0].float(), size, mode="bilinear")[:, 0] > 0)
                qualities.append(output.iou_scores[..., 0].float())
            return to_host(torch.cat(qualities, 1))

        (qualities,) = self._network([rgb], (self._side, self._side), decode)
        return masks, qualities
