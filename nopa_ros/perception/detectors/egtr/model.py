"""transformers' RT-DETRv2 with EGTR's relation head (Im et al., CVPR 2024)."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import RTDetrV2ForObjectDetection

from nopa_ros.perception.detectors.egtr.weights import detector_config


def _mlp(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
    )


class RelationHead(nn.Module):
    """Attribute names are the checkpoint's."""

    def __init__(self, width: int, layers: int, classes: int, predicates: int, frequency_bias: bool) -> None:
        super().__init__()
        self.proj_q, self.proj_k = (nn.ModuleList(nn.Linear(width, width) for _ in range(layers)) for _ in "qk")
        self.final_sub_proj, self.final_obj_proj = nn.Linear(width, width), nn.Linear(width, width)
        self.rel_predictor_gate = nn.Linear(2 * width, 1)
        self.rel_predictor, self.connectivity_layer = _mlp(width, predicates), _mlp(width, 1)
        self.triplet_dist: Tensor
        self.register_buffer(
            "triplet_dist", torch.zeros(classes + 1, classes + 1, predicates), persistent=frequency_bias
        )

    def roles(self, queries: list[Tensor], keys: list[Tensor], hidden: Tensor) -> Tensor:
        """(B, Q, 2, L + 1, width): each query as a subject and as an object, at each layer and at the output."""
        subjects = [*(proj(x) for proj, x in zip(self.proj_q, queries, strict=True)), self.final_sub_proj(hidden)]
        objects = [*(proj(x) for proj, x in zip(self.proj_k, keys, strict=True)), self.final_obj_proj(hidden)]
        return torch.stack([torch.stack(subjects, 2), torch.stack(objects, 2)], 2)

    def forward(self, roles: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """(B, K, K, R) predicate and (B, K, K, 1) connectivity probabilities. Pairs are independent, so any K do."""
        subjects, objects = roles.to(self.triplet_dist.dtype).unbind(2)
        subject_gate, object_gate = self.rel_predictor_gate.weight[0].chunk(2)
        gates = (subjects @ subject_gate)[:, :, None] + (objects @ object_gate)[:, None] + self.rel_predictor_gate.bias
        gates = gates.sigmoid()
        pairs = torch.cat(
            [torch.einsum("bijl,bilw->bijw", gates, subjects), torch.einsum("bijl,bjlw->bijw", gates, objects)], -1
        )
        logits = self.rel_predictor(pairs) + self.triplet_dist[classes[:, :, None], classes[:, None]]
        return logits.float().sigmoid(), self.connectivity_layer(pairs).float().sigmoid()


class Egtr(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.detector = RTDetrV2ForObjectDetection(detector_config(config))
        self.size: tuple[int, int] = tuple(config["rt_detr_transformer_eval_spatial_size"])
        self.counts: tuple[int, int] = len(config["id2label"]), config["num_rel_labels"]
        layers = self.detector.config.decoder_layers
        self.head = RelationHead(config["d_model"], layers, *self.counts, config["use_freq_bias"])

    def forward(self, pixel_values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(B, Q, C) logits, (B, Q, 4) boxes as centre and size from 0 to 1, and the roles for the head."""
        taps: list[Tensor] = []
        hooks = [
            projection.register_forward_hook(lambda _module, _inputs, output: taps.append(output))
            for layer in self.detector.model.decoder.layers
            for projection in (layer.self_attn.q_proj, layer.self_attn.k_proj)
        ]
        try:
            output = self.detector(pixel_values)
        finally:
            for hook in hooks:
                hook.remove()
        return output.logits, output.pred_boxes, self.head.roles(taps[0::2], taps[1::2], output.last_hidden_state)
