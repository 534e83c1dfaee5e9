"""FROSS's configuration and tensor names, translated for transformers' RT-DETRv2."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor, nn
from transformers import RTDetrResNetConfig, RTDetrV2Config

from nopa_ros.core.errors import NopaError

_DETECTOR, _HEAD = "model.obj_det_model.", "model.egtr_head."
_DEPTHS = {50: [3, 4, 6, 3], 101: [3, 4, 23, 3]}
#: Applied in order to each name.
_RENAMES: list[tuple[str, Any]] = [
    (r"^(backbone\..*)\.conv\.weight$", r"\1.convolution.weight"),
    (r"^(backbone\..*)\.norm\.", r"\1.normalization."),
    (r"^backbone\.conv1\.conv1_(\d)", lambda m: f"backbone.model.embedder.embedder.{int(m[1]) - 1}"),
    (r"^backbone\.res_layers\.(\d)\.blocks", r"backbone.model.encoder.stages.\1.layers"),
    (r"branch2([abc])", lambda m: f"layer.{'abc'.index(m[1])}"),
    (r"\.short\.conv\.", ".shortcut.1."),
    (r"\.short\.", ".shortcut."),
    (r"^(encoder|decoder)\.input_proj\.(\d)\.(conv|norm)", lambda m: f"{m[1]}_input_proj.{m[2]}.{int(m[3] == 'norm')}"),
    (r"^encoder\.encoder\.(.*)\.norm2", r"encoder.encoder.\1.final_layer_norm"),
    (r"^encoder\.encoder\.", "encoder.aifi."),
    (r"^decoder\.decoder\.", "decoder."),
    (r"\.norm1\.", ".self_attn_layer_norm."),
    (r"\.norm2\.", ".encoder_attn_layer_norm."),
    (r"\.norm3\.", ".final_layer_norm."),
    (r"\.linear(\d)\.", r".mlp.fc\1."),
    (r"self_attn\.out_proj", "self_attn.o_proj"),
    (r"\.cross_attn\.", ".encoder_attn."),
    (r"num_points_scale", "n_points_scale"),
    (r"^decoder\.enc_output\.(proj|norm)", lambda m: f"enc_output.{int(m[1] == 'norm')}"),
    (r"^decoder\.(enc_score_head|enc_bbox_head|denoising_class_embed)", r"\1"),
    (r"dec_score_head", "class_embed"),
    (r"dec_bbox_head", "bbox_embed"),
]


def detector_config(config: Mapping[str, Any]) -> RTDetrV2Config:
    """Raises KeyError for a field that `config` lacks."""

    def decoder(name: str) -> Any:
        return config[f"rt_detr_transformer_{name}"]

    def encoder(name: str) -> Any:
        return config[f"hybrid_encoder_{name}"]

    stages = config["presnet_num_stages"]
    backbone = RTDetrResNetConfig(
        depths=_DEPTHS[config["presnet_depth"]][:stages],
        hidden_sizes=[256 << stage for stage in range(stages)],
        out_indices=[stage + 1 for stage in config["presnet_return_idx"]],
    )
    return RTDetrV2Config(
        backbone_config=backbone,
        encoder_hidden_dim=encoder("hidden_dim"),
        encoder_in_channels=encoder("in_channels"),
        feat_strides=encoder("feat_strides"),
        encoder_layers=encoder("num_encoder_layers"),
        encoder_ffn_dim=encoder("dim_feedforward"),
        encoder_attention_heads=encoder("nhead"),
        encode_proj_layers=encoder("use_encoder_idx"),
        hidden_expansion=encoder("expansion"),
        d_model=decoder("hidden_dim"),
        decoder_in_channels=decoder("feat_channels"),
        num_feature_levels=decoder("num_levels"),
        decoder_n_levels=decoder("num_levels"),
        decoder_n_points=decoder("num_points")[0],
        decoder_layers=decoder("eval_idx") % decoder("num_layers") + 1,  # the later layers serve only in training
        num_queries=config["num_queries"],
        num_labels=len(config["id2label"]),
    )


def _translated(key: str, tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
    if key.startswith(_HEAD):
        yield "head." + re.sub(r"\.layers\.(\d)", lambda m: f".{2 * int(m[1])}", key.removeprefix(_HEAD)), tensor
        return
    name = key.removeprefix(_DETECTOR)
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    if "in_proj_" in name:
        for letter, third in zip("qkv", tensor.chunk(3), strict=False):
            yield "detector.model." + name.replace("in_proj_", f"{letter}_proj."), third
        return
    yield f"detector.model.{name}", tensor
    if re.match(r"decoder\.(class|bbox)_embed", name):
        yield "detector." + name.removeprefix("decoder."), tensor


def load_weights(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Fill every tensor of `model`. Those that only training uses are left in `state`."""
    given = dict(pair for key, tensor in state.items() for pair in _translated(key, tensor))
    wanted = model.state_dict()
    faults = [f"{name} is missing" for name in wanted if name not in given] + [
        f"{name} is {tuple(given[name].shape)}, not {tuple(tensor.shape)}"
        for name, tensor in wanted.items()
        if name in given and given[name].shape != tensor.shape
    ]
    if faults:
        more = f"; and {len(faults) - 4} more" if len(faults) > 4 else ""
        raise NopaError(f"the checkpoint does not fit its config.json: {'; '.join(faults[:4])}{more}")
    model.load_state_dict({name: given[name] for name in wanted})
