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
        return (normalize(self.projection(self.tower(batch).pooler_output).float(), dim=1),)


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
    def __init__(self, model: Any, size: tuple[int, int]) -> None:
        """Changes `model` to take only images of this height and width.

        transformers would resize the position embeddings for every image, which on a GPU is most of the time.
        """
        super().__init__()
        towers = getattr(model, model.config.model_type)
        towers.text_model = None  # It would only take up the device's memory.
        embeddings = towers.vision_model.embeddings
        model.num_patches_height, model.num_patches_width = rows, columns = [s // embeddings.patch_size for s in size]
        tokens = torch.empty(1, 1 + rows * columns, embeddings.embed_dim)
        (positions,) = embeddings.interpolate_pos_encoding(tokens, *size)
        embeddings.position_embedding = nn.Embedding.from_pretrained(positions.detach())
        embeddings.position_ids = torch.arange(len(positions))[None]
        model.box_bias = model.compute_box_bias(rows, columns)
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For P patches: (B, P, 4) their boxes, (B, P, E) unit embeddings, and (B, P, 2) logits' shifts and scales."""
        grid, _ = self.model.image_embedder(pixels)
        patches, head = grid.flatten(1, 2), self.model.class_head
        # Float16 has only 2048 steps across an image, so the last operations are in float32.
        boxes = torch.sigmoid(self.model.box_head(patches).float() + self.model.box_bias.float())
        shift, scale = head.logit_shift(patches).float(), head.elu(head.logit_scale(patches).float()) + 1
        return boxes, normalize(head.dense0(patches).float(), dim=2), torch.cat([shift, scale], 2)
