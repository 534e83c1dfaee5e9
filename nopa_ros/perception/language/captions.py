"""The text side of SigLIP, which is all that a search needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nopa_ros.config import DEFAULT_EMBEDDER, DetectorConfig
from nopa_ros.core.errors import NopaError
from nopa_ros.core.vocabulary import Term
from nopa_ros.perception.language.prompts import KeptEmbeddings
from nopa_ros.perception.language.texts import TextEncoder
from nopa_ros.perception.runtime.pretrained import Pretrained

if TYPE_CHECKING:
    from torch import nn


class Captions:
    def __init__(self, config: DetectorConfig, name: str = DEFAULT_EMBEDDER) -> None:
        self.source = source = Pretrained(name, "embedder")
        if source.model_type != "siglip":
            raise NopaError(
                f"{name} is a {source.model_type} model; the embedder must be a SigLIP, such as {DEFAULT_EMBEDDER}"
            )
        facts = source.remembered("captions", self._facts)
        self._scale, self._bias = facts["scale"], facts["bias"]
        self.dimensions: int = facts["dimensions"]
        # SigLIP learnt from texts that were padded to its full length, with no mask. Its own tokenizer class needs
        # sentencepiece, and this one reads the same model from tokenizer.json.
        encoder = TextEncoder(source, self._tower, config, "PreTrainedTokenizerFast", padded=True)
        self._kept = KeptEmbeddings(encoder)

    def _facts(self) -> dict[str, Any]:
        """This loads every part once, so that one that is missing is reported before any work is done."""
        self.source.part("PreTrainedTokenizerFast")
        model = self.source.model("SiglipModel")
        scale, bias = model.logit_scale.exp().item(), model.logit_bias.item()
        return {"scale": scale, "bias": bias, "dimensions": model.config.vision_config.hidden_size}

    def _tower(self) -> "nn.Module":
        from nopa_ros.perception.runtime.towers import PooledEmbedding

        return PooledEmbedding(self.source.model("SiglipModel").text_model)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """(N, dimensions) unit vectors. SigLIP knows only lower case."""
        return self._kept.without_keeping([text.lower() for text in texts])

    def embed_names(self, terms: Sequence[Term]) -> np.ndarray:
        """(N, dimensions) unit vectors, kept on disk. Synonyms are left out, since each text is slow to encode."""
        return self._kept([f"a photo of a {term.name.lower()}" for term in terms])

    def logits(self, images: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """(I, T) log odds, on the model's own scale, that each text is the caption of each image."""
        return images @ texts.T * self._scale + self._bias
