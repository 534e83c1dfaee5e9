"""Small models of each family, with random weights."""

import string

import torch
import transformers

from nopa_ros.bench.models import EGTR_CONFIG, enlivened
from nopa_ros.perception.detectors.egtr.model import Egtr

transformers.logging.set_verbosity_error()

NAMES = ["cup", "door", "lamp"]
SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
SWIN = {"model_type": "swin", "embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4, "out_indices": [2, 3, 4]}
GUIDE = {"size": {"max_height": 128, "max_width": 128}, "do_pad": True, "pad_size": {"height": 128, "width": 128}}


def clip_tokenizer():
    letters = [letter + end for letter in string.ascii_lowercase + "!,." for end in ("", "</w>")]
    tokens = [*letters, "<|startoftext|>", "<|endoftext|>"]
    return transformers.CLIPTokenizer({token: i for i, token in enumerate(tokens)}, [], model_max_length=32)


def tiny_owl(family):
    prefix = {"owlvit": "OwlViT", "owlv2": "Owlv2"}[family]
    vision = {**SMALL, "image_size": 64, "patch_size": 8}
    text = {**SMALL, "vocab_size": 64, "max_position_embeddings": 32}
    config = transformers.AutoConfig.for_model(family, vision_config=vision, text_config=text, projection_dim=32)
    images = getattr(transformers, f"{prefix}ImageProcessor")(size={"height": 64, "width": 64}, resample=2)
    return config, getattr(transformers, f"{prefix}Processor")(images, clip_tokenizer())


def tiny_dino(family):
    # The model knows BERT's separators by their numbers.
    words = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 1012: ".", **dict(enumerate([*NAMES, "table"], 200))}
    tokenizer = transformers.BertTokenizer({words.get(i, f"[unused{i}]"): i for i in range(1030)})
    layers = {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "d_model": 32}
    text = {"model_type": "bert", **SMALL, "vocab_size": 1030}
    config = transformers.AutoConfig.for_model(
        family, backbone_config=dict(SWIN), text_config=text, num_queries=12, max_text_len=8, **layers
    )
    images = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})
    return config, transformers.GroundingDinoProcessor(images, tokenizer)


def tiny_omdet(_family):
    config = transformers.OmDetTurboConfig(
        text_config={"model_type": "clip_text_model", **SMALL, "vocab_size": 64, "hidden_size": 512},
        backbone_config={"model_type": "resnet", "hidden_sizes": [8] * 4, "depths": [1] * 4, "out_indices": [2, 3, 4]},
        **{"encoder_in_channels": [8] * 3, "decoder_num_layers": 1, "num_queries": 12},
        apply_layernorm_after_vision_backbone=False,
    )
    images = transformers.DetrImageProcessor(size={"height": 96, "width": 96}, do_pad=False)
    return config, transformers.OmDetTurboProcessor(images, clip_tokenizer())


def tiny_siglip(_family):
    vision, text = {**SMALL, "image_size": 32, "patch_size": 8}, {**SMALL, "vocab_size": 64}
    images = transformers.SiglipImageProcessor(size={"height": 32, "width": 32})
    return transformers.SiglipConfig(vision_config=vision, text_config=text), images


def save_tiny(family, folder):
    """A model that takes names, and its processor."""
    torch.manual_seed(0)
    build = {"siglip": tiny_siglip, "omdet-turbo": tiny_omdet}.get(family, tiny_owl if "owl" in family else tiny_dino)
    layout, processor = build(family)
    auto = transformers.AutoModel if family == "siglip" else transformers.AutoModelForZeroShotObjectDetection
    model = auto.from_config(layout).eval()
    for weight in model.parameters() if "owl" in family else ():  # Its own start gives only scores of 0 and 1.
        torch.nn.init.normal_(weight, std=0.15 if weight.ndim > 1 else 0.7)
    for part in (model, processor, *([clip_tokenizer()] if family == "siglip" else [])):
        part.save_pretrained(folder)
    return model, processor


def tiny_model(family, folder, queries=10, lively=False, **processing):
    torch.manual_seed(0)
    small = {"num_labels": 3, "encoder_layers": 1, "decoder_layers": 1, "num_queries": queries}
    if family == "detr":
        backbone = transformers.ResNetConfig(
            hidden_sizes=[8] * 4, embedding_size=8, depths=[1] * 4, out_features=["stage4"]
        )
        model = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone, **small))
        processor = transformers.DetrImageProcessor(**processing)
    elif family == "yolos":
        config = transformers.YolosConfig(
            hidden_size=24, num_hidden_layers=1, intermediate_size=8, num_detection_tokens=10, num_labels=3
        )
        model, processor = transformers.YolosForObjectDetection(config), transformers.YolosImageProcessor(**processing)
    else:
        widths = {"hidden_sizes": [16] * 4, "embedding_size": 8} if lively else {}  # The pretend GPU is slow.
        backbone = transformers.RTDetrResNetConfig(depths=[1] * 4, out_indices=[2, 3, 4], **widths)
        if lively:
            small |= {"encoder_in_channels": [16] * 3, "encoder_hidden_dim": 32}
            small |= {"decoder_in_channels": [32] * 3, "d_model": 32}
        model = transformers.RTDetrForObjectDetection(transformers.RTDetrConfig(backbone_config=backbone, **small))
        processor = transformers.RTDetrImageProcessor(**{"size": {"height": 96, "width": 128}, **processing})
    (enlivened(model) if lively else model.eval()).save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def tiny_egtr():
    """Each of its 20 anchors becomes a query, so that no near tie decides which do."""
    torch.manual_seed(0)
    backbone = {"presnet_num_stages": 2, "presnet_return_idx": [0, 1], "num_queries": 20, "d_model": 32}
    encoder = {"hidden_dim": 32, "in_channels": [256, 512], "feat_strides": [4, 8], "use_encoder_idx": [1]}
    decoder = {"hidden_dim": 32, "feat_channels": [32] * 2, "num_levels": 2, "eval_idx": 1}
    small = {f"hybrid_encoder_{name}": value for name, value in encoder.items()}
    small |= {f"rt_detr_transformer_{name}": value for name, value in decoder.items()}
    return enlivened(Egtr(EGTR_CONFIG | backbone | small | {"rt_detr_transformer_eval_spatial_size": [16, 16]}))
