"""Texts as unit embeddings. They are encoded on the CPU, since they are few and their embeddings are kept."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Tokenizer

from nopa_ros.config import DetectorConfig
from nopa_ros.perception.runtime.backends import ArrayRunner, has_openvino, in_torch
from nopa_ros.perception.runtime.cache import cache_key
from nopa_ros.perception.runtime.pretrained import Pretrained
from nopa_ros.perception.runtime.recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

_TEXTS_IN_BATCH = 64
_SAMPLE_TEXT = "a photo of a small wooden table with a red cup on it"


class TextEncoder:
    """Nothing is loaded until a text is encoded. Any thread may call it."""

    def __init__(
        self,
        source: Pretrained,
        build: Callable[[], "nn.Module"],
        config: DetectorConfig,
        tokenizer_class: str = "AutoTokenizer",
        padded: bool = False,
    ) -> None:
        """`build` gives the tower. With `padded`, it takes texts at its full length, and is slow enough for 8 bits."""
        self._source, self._tokenizer_class, self._padded = source, tokenizer_class, padded
        self._lock = threading.Lock()
        if padded:
            recipe = Recipe(build, cache_key(source.key, "text"), sample=lambda _: self._tokens([_SAMPLE_TEXT]))
        else:
            recipe = Recipe(build, cache_key(source.key, "text"), any_shape=np.ones((2, 3), np.int64))
            config = config.model_copy(update={"half_precision": "off"})
        self._recipe, self._config = recipe, config
        self.key = cache_key(recipe.key, config.backend == "torch", config.half_precision == "off")

    def _describe_tokenizer(self) -> str:
        given: Any = self._source.part(self._tokenizer_class)
        length = self._source.part("AutoConfig").get_text_config().max_position_embeddings
        tokenizer = given.backend_tokenizer
        tokenizer.enable_truncation(length)
        tokenizer.no_padding()
        if self._padded:
            tokenizer.enable_padding(pad_id=given.pad_token_id, pad_token=given.pad_token, length=length)
        return tokenizer.to_str()

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self._source.remembered("tokenizer", self._describe_tokenizer))

    @cached_property
    def _run(self) -> ArrayRunner:
        if self._config.backend == "torch" or not has_openvino():
            return in_torch(self._recipe)
        from nopa_ros.perception.runtime.openvino_runner import OpenVinoRunner

        return OpenVinoRunner(self._recipe, self._config)

    def _tokens(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._tokenizer.encode(text).ids for text in texts], np.int64)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(N, E) for at least one text."""
        step, embeddings = 1 if self._padded else _TEXTS_IN_BATCH, dict[str, np.ndarray]()
        with self._lock:
            by_length = defaultdict(list)  # Texts of one length share a batch, which then needs no mask.
            for text in dict.fromkeys(texts):
                by_length[len(self._tokenizer.encode(text))].append(text)
            for group in by_length.values():
                for start in range(0, len(group), step):
                    batch = group[start : start + step]
                    embeddings.update(zip(batch, self._run(self._tokens(batch))[0].copy(), strict=True))
        return np.stack([embeddings[text] for text in texts])
