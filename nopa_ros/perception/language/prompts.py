"""Names as text embeddings, each computed once and kept on disk."""

import io
from collections.abc import Sequence

import numpy as np

from nopa_ros.core.activity import activity
from nopa_ros.core.cache import cache_folder, cache_read, cache_write
from nopa_ros.core.vocabulary import Term
from nopa_ros.perception.language.texts import TextEncoder

#: The mean of these finds more with OWL-ViT than any one of them.
TEMPLATES = ("{}", "a photo of a {}", "a {} in a room")


class KeptEmbeddings:
    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder, self._path = encoder, cache_folder() / f"{encoder.key}-names.npz"
        self._known: dict[str, np.ndarray] = {}
        if content := cache_read(self._path):
            saved = np.load(io.BytesIO(content))
            self._known = dict(zip(saved["texts"].tolist(), saved["embeddings"], strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(N, E) unit vectors."""
        if new := sorted(set(texts) - self._known.keys()):
            with activity(f"encoding {len(new)} phrases for the names", self._path.parent):
                self._known.update(zip(new, self._encoder(new), strict=True))
            known = self._known.copy()  # Another thread may be adding to it.
            np.savez(content := io.BytesIO(), texts=list(known), embeddings=np.stack(list(known.values())))
            cache_write(self._path, content.getvalue())
        return np.stack([self._known[text] for text in texts])

    def without_keeping(self, texts: Sequence[str]) -> np.ndarray:
        """The same, for what users type: it is looked up, but never stored."""
        new = [text for text in texts if text not in self._known]
        encoded = dict(zip(new, self._encoder(new), strict=True)) if new else {}
        return np.stack([encoded[text] if text in encoded else self._known[text] for text in texts])


def _unit_mean(vectors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    mean = np.mean(vectors, axis=0)
    return mean / np.linalg.norm(mean)


def term_embeddings(terms: Sequence[Term], kept: KeptEmbeddings) -> np.ndarray:
    """(N, E) unit vectors, over all templates. A name weighs as much as all its synonyms together."""
    words = [word for term in terms for word in (term.name, *term.synonyms)]
    phrases = kept([template.format(word) for word in words for template in TEMPLATES])
    of_word = dict(zip(words, map(_unit_mean, np.split(phrases, len(words))), strict=True))

    def of_term(term: Term) -> np.ndarray:
        synonyms = [of_word[word] for word in term.synonyms]
        return _unit_mean([of_word[term.name], _unit_mean(synonyms)]) if synonyms else of_word[term.name]

    return np.stack(list(map(of_term, terms)))
