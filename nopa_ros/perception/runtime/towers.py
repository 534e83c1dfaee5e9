"""The parts of transformers' models that run on their own. Each takes one tensor and returns a tuple of them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


class PooledEmbedding(nn.Module):
    """Either tower of SigLIP, or the text tower of an OWL with its projection."""

    def __init__(self, tower: nn.Module, projection: nn.Module | None = None) -> None:
        super().__init__()
        self.tower, self.projection = tower, projection or nn.Identity()

    def forward(self, batch: Tensor) -> tuple[Tensor]:
        return (normalize(self.projection(self.tower(batch).pooler_output), dim=1),)


class MeanEmbedding(nn.Module):
    """A sentence encoder, for texts without padding."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        return (normalize(self.model(tokens).last_hidden_state.mean(1), dim=1),)


def owl_text_tower(model: Any) -> nn.Module:
    towers = getattr(model, model.config.model_type)
    return PooledEmbedding(towers.text_model, towers.text_projection)


class OwlImageTower(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        getattr(model, model.config.model_type).text_model = None  # It would only take up the device's memory.
        self.model = model
        self._box_biases: dict[tuple[int, int], Tensor] = {}

    def _box_bias(self, grid: Tensor) -> Tensor:
        """Kept, since transformers would upload it for each image, which a CUDA graph cannot record."""
        size = int(grid.shape[1]), int(grid.shape[2])
        if size not in self._box_biases:
            self._box_biases[size] = self.model.compute_box_bias(*size).to(grid.device)
        return self._box_biases[size]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each of P patches: (P, 4) a box, (P, E) its unit embedding, and (P, 1) its logits' shift and scale."""
        grid, _ = self.model.image_embedder(pixels, interpolate_pos_encoding=True)
        patches, head = grid.flatten(1, 2), self.model.class_head
        boxes = torch.sigmoid(self.model.box_head(patches) + self._box_bias(grid))
        embeddings = normalize(head.dense0(patches), dim=2)
        return boxes[0], embeddings[0], head.logit_shift(patches)[0], head.elu(head.logit_scale(patches))[0] + 1
