"""The models at their true sizes, with random weights, which take the same time as real ones."""

import logging
import os
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from nopa_ros.bench.apart import scratch_folder
from nopa_ros.config import Config
from nopa_ros.perception.detectors.egtr.model import Egtr
from nopa_ros.perception.effort import is_high_effort

_ENCODER = {"hidden_dim": 256, "in_channels": [512, 1024, 2048], "feat_strides": [8, 16, 32], "num_encoder_layers": 1}
_ENCODER |= {"dim_feedforward": 1024, "nhead": 8, "use_encoder_idx": [2], "expansion": 0.5}
_DECODER = {"hidden_dim": 256, "feat_channels": [256] * 3, "num_levels": 3, "num_points": [4] * 3, "eval_idx": 2}
_DECODER |= {"num_layers": 6, "eval_spatial_size": [640, 640]}
#: The shape of the released 3RScan20 checkpoint
EGTR_CONFIG: dict[str, Any] = {
    **{f"hybrid_encoder_{name}": value for name, value in _ENCODER.items()},
    **{f"rt_detr_transformer_{name}": value for name, value in _DECODER.items()},
    **{"presnet_depth": 50, "presnet_num_stages": 4, "presnet_return_idx": [1, 2, 3], "num_queries": 300},
    **{"id2label": dict.fromkeys(range(20), ""), "num_rel_labels": 7, "d_model": 256, "use_freq_bias": True},
}
_LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16}
_MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}


def enlivened(model: Any) -> Any:
    """With transformers' own first weights, an image fades to nothing in a DETR, and OWL's boxes have no area."""
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and weight.numel():
            torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
        elif name.endswith("weight"):  # the gain of a norm
            torch.nn.init.ones_(weight)
    return model.eval()


def random_egtr() -> Egtr:
    torch.manual_seed(0)
    return enlivened(Egtr(EGTR_CONFIG))


def random_detr() -> Any:
    torch.manual_seed(0)
    return enlivened(transformers.DetrForObjectDetection(transformers.DetrConfig(num_labels=91)))


def _tokenizer() -> Any:
    """One token for each word, which is about what the real ones give for names."""
    tokenizer = Tokenizer(models.WordLevel({"<pad>": 0, "<word>": 1, "<start>": 2, "<end>": 3}, "<word>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [("<start>", 2), ("<end>", 3)]
    tokenizer.post_processor = processors.TemplateProcessing("<start> $A <end>", special_tokens=ends)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")


def random_model(family: str) -> str:
    """The folder of an "owlvit", a "siglip", a "siglip-large" or a "minilm"."""
    if (folder := scratch_folder() / family).exists():
        return str(folder)
    torch.manual_seed(0)
    if family == "owlvit":
        model = enlivened(transformers.OwlViTForObjectDetection(transformers.OwlViTConfig()))
        torch.nn.init.zeros_(model.class_head.logit_shift.weight)
        torch.nn.init.constant_(model.class_head.logit_shift.bias, -1)  # Else every box would be a detection.
        torch.nn.init.zeros_(model.class_head.logit_scale.weight)
        torch.nn.init.constant_(model.class_head.logit_scale.bias, 5)
        parts = [model, transformers.OwlViTImageProcessor()]
    elif family == "siglip":
        parts = [transformers.SiglipModel(transformers.SiglipConfig()), transformers.SiglipImageProcessor()]
    elif family == "siglip-large":  # Its real vocabulary is larger, which costs memory, but no time.
        sizes = transformers.SiglipConfig(text_config=_LARGE, vision_config=_LARGE | {"image_size": 256})
        parts = [transformers.SiglipModel(sizes), transformers.SiglipImageProcessor(size={"height": 256, "width": 256})]
    else:
        parts = [transformers.BertModel(transformers.BertConfig(**_MINILM))]
    unfinished = folder.with_suffix(".partial")
    for part in (*parts, _tokenizer()):
        part.save_pretrained(unfinished)
    unfinished.rename(folder)
    return str(folder)


def with_random_models(config: Config) -> Config:
    """Settings that name them. From now on, this process neither reads the user's cache nor writes to it."""
    logging.getLogger("nopa").setLevel(logging.WARNING)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    os.environ["XDG_CACHE_HOME"] = str(scratch_folder())
    embedder = "siglip-large" if is_high_effort(config) else "siglip"
    return config.changed({"model": random_model("owlvit"), "look.embedder": random_model(embedder)})
