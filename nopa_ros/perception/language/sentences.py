"""A small sentence encoder, which says how near two phrases are in meaning."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nopa_ros.config import DetectorConfig
from nopa_ros.perception.language.prompts import KeptEmbeddings
from nopa_ros.perception.language.texts import TextEncoder
from nopa_ros.perception.runtime.pretrained import Pretrained

if TYPE_CHECKING:
    from torch import nn

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class SentenceEncoder:
    def __init__(self, name: str = SENTENCE_MODEL) -> None:
        self._source = Pretrained(name, "search model")
        self.embed = TextEncoder(self._source, self._tower, DetectorConfig())
        self._kept = KeptEmbeddings(self.embed)

    def _tower(self) -> "nn.Module":
        from nopa_ros.perception.runtime.towers import MeanEmbedding

        return MeanEmbedding(self._source.model("AutoModel"))

    def nearest(self, text: str, phrases: Sequence[str]) -> tuple[float, str]:
        """The greatest cosine similarity, and its phrase. Only the embeddings of `phrases` are kept on disk."""
        similarity = np.einsum("pe,e->p", self._kept(phrases), self._kept.without_keeping([text])[0])
        return float(similarity.max()), phrases[similarity.argmax()]
