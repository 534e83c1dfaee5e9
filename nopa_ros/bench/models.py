"""The default models at their true sizes, with random weights, which take the same time as real ones."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from nopa_ros.config import Config

_MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}


def enlivened(model: Any) -> Any:
    """With the first weights that transformers gives it, a DETR lets an image fade to nothing on its way through."""
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and weight.numel():
            torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
        elif name.endswith("weight"):  # the gain of a norm
            torch.nn.init.ones_(weight)
    return model.eval()


def _tokenizer() -> Any:
    """One token for each word, which is about what the real ones give for names."""
    tokenizer = Tokenizer(models.WordLevel({"<pad>": 0, "<word>": 1, "<start>": 2, "<end>": 3}, "<word>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [("<start>", 2), ("<end>", 3)]
    tokenizer.post_processor = processors.TemplateProcessing("<start> $A <end>", special_tokens=ends)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process, so that the sections share the models and their exports."""
    return tempfile.TemporaryDirectory(prefix="nopa-bench-")


@cache
def random_model(family: str) -> str:
    """The folder of an "owlvit", a "siglip" or a "minilm"."""
    torch.manual_seed(0)
    if family == "owlvit":
        model = transformers.OwlViTForObjectDetection(transformers.OwlViTConfig())
        torch.nn.init.zeros_(model.class_head.logit_shift.weight)
        torch.nn.init.constant_(model.class_head.logit_shift.bias, -1)  # Else every box would be a detection.
        torch.nn.init.zeros_(model.class_head.logit_scale.weight)
        torch.nn.init.constant_(model.class_head.logit_scale.bias, 5)
        parts = [model, transformers.OwlViTImageProcessor()]
    elif family == "siglip":
        parts = [transformers.SiglipModel(transformers.SiglipConfig()), transformers.SiglipImageProcessor()]
    else:
        parts = [transformers.BertModel(transformers.BertConfig(**_MINILM))]
    folder = Path(_scratch().name) / family
    for part in (*parts, _tokenizer()):
        part.save_pretrained(folder)
    return str(folder)


@contextmanager
def with_random_models(config: Config) -> Iterator[Config]:
    """Settings that name them. Meanwhile, nothing is read from the user's cache or written to it."""
    logging.getLogger("nopa").setLevel(logging.WARNING)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with patch.dict(os.environ, XDG_CACHE_HOME=_scratch().name):
        yield config.changed({"model": random_model("owlvit"), "look.embedder": random_model("siglip")})
