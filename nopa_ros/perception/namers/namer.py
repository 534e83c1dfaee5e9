"""What a SigLIP model makes of the pictures of objects: their embeddings, and the probability of each name."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from nopa_ros.config import Config
from nopa_ros.core.vocabulary import Vocabulary
from nopa_ros.perception.namers.embedder import Embedder


class Namer:
    def __init__(self, config: Config, model: str) -> None:
        self.embedder = Embedder(config, model)
        self._encoded: tuple[Vocabulary, np.ndarray] | None = None

    def prepare(self, vocabulary: Vocabulary) -> np.ndarray:
        """The names' embeddings. The first call also loads the network, and new names take a while."""
        if self._encoded is None:
            self.embedder.embed_images([np.zeros((1, 1, 3), np.uint8)])
        if self._encoded is None or self._encoded[0] is not vocabulary:
            self._encoded = vocabulary, self.embedder.captions.embed_names(vocabulary.terms)
        return self._encoded[1]

    def name(
        self, crops: Sequence[np.ndarray], vocabulary: Vocabulary, owed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(N, E) embeddings and (N, names) probabilities. `owed` are log odds to take from the latter."""
        names, embeddings = self.prepare(vocabulary), self.embedder.embed_images(crops)
        return embeddings, softmax(self.embedder.captions.logits(embeddings, names).astype(np.float64) - owed, axis=1)
