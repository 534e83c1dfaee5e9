"""RGB images as a network's input, prepared on the device, and the network's boxes back in their pixels."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from nopa_ros.core.device import one_thread

_LEAVES, _LEAST_LEAF_PX, _LARGEST_LEAF_PX = 3000, 8, 200


class Scaling(NamedTuple):
    """A network's input is (byte * scale - mean) / std."""

    mean: Sequence[float]
    std: Sequence[float]
    scale: float = 1 / 255

    @staticmethod
    def of(processor: Any) -> "Scaling":
        """That of one of transformers' image processors."""
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
        return Scaling(mean, std, processor.rescale_factor if processor.do_rescale else 1)


IMAGENET = Scaling((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def pixel_corners(boxes: Tensor, height: int, width: int) -> Tensor:
    """(..., 4) x1, y1, x2, y2 in pixels, from a network's centres and sizes, which run from 0 to 1."""
    x, y, across, down = boxes.unbind(-1)
    left, right, top, bottom = x - across / 2, x + across / 2, y - down / 2, y + down / 2
    return torch.stack([left * width, top * height, right * width, bottom * height], -1)


def dead_leaves(height: int, width: int) -> np.ndarray:
    """Always the same RGB picture of overlapping shapes, which has about the edges and scales of a photograph."""
    random, picture = np.random.default_rng(0), np.full((height, width, 3), 128, np.uint8)
    radii = np.minimum(_LEAST_LEAF_PX / np.sqrt(1 - random.random(_LEAVES)), _LARGEST_LEAF_PX).astype(int)
    for radius in sorted(radii.tolist(), reverse=True):
        color = (random.uniform(30, 225) + random.normal(0, 25, 3)).clip(0, 255).tolist()
        centre = random.integers(0, [width, height])
        if random.random() < 0.5:
            cv2.circle(picture, centre.tolist(), radius, color, cv2.FILLED)
        else:
            cv2.rectangle(picture, (centre - radius).tolist(), (centre + radius // 2).tolist(), color, cv2.FILLED)
    return cv2.GaussianBlur(picture, (0, 0), 1)


class Preprocessor:
    def __init__(self, scaling: Scaling, device: torch.device) -> None:
        self.device = device
        mean, std = (torch.tensor(list(values)).view(1, -1, 1, 1) for values in scaling[:2])
        self._gain, self._offset = (scaling.scale / std).to(device), (-mean / std).to(device)

    def _alike(self, images: Sequence[np.ndarray], size: tuple[int, int]) -> Tensor:
        """Images of one size cross to the device together, and as bytes, which are a quarter of their floats."""
        # Torch keeps a pinned block from reuse until its copy is done, so nothing need wait for that.
        pixels = torch.empty(len(images), *images[0].shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        np.stack(images, out=pixels.numpy())
        pixels = pixels.to(self.device, non_blocking=True).permute(0, 3, 1, 2)
        if pixels.shape[2:] != size:
            pixels = interpolate(pixels.float(), size, mode="bilinear", antialias=True).round_()
        return torch.addcmul(self._offset, pixels, self._gain)

    @one_thread()
    def __call__(self, images: Sequence[np.ndarray], size: tuple[int, int]) -> Tensor:
        """(B, 3, height, width) float32, from uint8 images of any sizes."""
        parts = [self._alike(list(alike), size) for _, alike in groupby(images, np.shape)]
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).contiguous()

    def sample(self, shape: tuple[int, ...]) -> np.ndarray:
        """A typical input of the shape (1, 3, height, width)."""
        *_, height, width = shape
        return self([dead_leaves(height, width)], (height, width)).cpu().numpy()
