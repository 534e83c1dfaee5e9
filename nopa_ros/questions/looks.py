"""The probability that an object is what a description means, by its embedding, its label and its size.

It is a regression, whose weights `nopa fit --search` writes for each SigLIP model.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, TypeAdapter

from nopa_ros.config import DEFAULT_EMBEDDER, DetectorConfig
from nopa_ros.core import wording
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneObject
from nopa_ros.core.vocabulary import Term, default_vocabulary
from nopa_ros.core.weights import AGAINST, EITHER, FOR, vector
from nopa_ros.questions.catalogue import Catalogue

if TYPE_CHECKING:
    from nopa_ros.perception.language.captions import Captions

#: The first three are in SigLIP's log odds that a text is an object's caption.
SEARCH_FEATURES = {
    "caption": FOR,  # of the description
    "lead": FOR,  # by how much that beats the best of the vocabulary's names
    "contradiction": AGAINST,  # by how much the bare name beats it
    "has_label": FOR,
    "is_akin": FOR,
    "misfit": AGAINST,  # the logarithm of the factor by which the size is implausible
    "score": FOR,
    "bias": EITHER,
}
_AKIN_NAMES = 2  # A label is akin to a description if it is of the kind of one of this many nearest names.
_HOPELESS_LEAD = -8.0  # A name is then a likelier caption by three thousand to one.
_CONTRADICTED = 3.0  # An object with the right label fits, unless its bare name is twenty times the likelier caption.


class SearchWeights(BaseModel):
    log_odds: dict[str, float]  #: for each unit of a feature
    least_log_odds: float  #: of an answer


BY_MODEL = TypeAdapter(dict[str, SearchWeights])


@cache
def search_weights(model: str) -> SearchWeights:
    """Another SigLIP gets those of the default one."""
    known = BY_MODEL.validate_json(Path(__file__).with_name("search_weights.json").read_bytes())
    return known.get(model, known[DEFAULT_EMBEDDER])


@cache
def _captions(name: str) -> "Captions":
    from nopa_ros.perception.language.captions import Captions

    return Captions(DetectorConfig(), name)


@cache
def catalogue_of(model: str) -> Catalogue:
    return Catalogue(_captions(model).logits, _captions(model).embed_names(default_vocabulary().terms))


def encode_text(text: str, model: str) -> np.ndarray:
    """The unit embedding of a description, as the caption of a photo."""
    return np.asarray(_captions(model).embed_texts([f"a photo of a {wording.without_article(text)}"])[0])


_encode_name = lru_cache(maxsize=1024)(encode_text)  # Many descriptions share a name, such as "mug".


def _misfit(objects: Sequence[SceneObject], term: Term) -> np.ndarray:
    least_m, most_m = map(max, zip(term.height_m, term.length_m, strict=True))
    longest_m = np.array([max(*item.box.size, 0.01) for item in objects])
    return np.asarray(np.log(np.maximum(np.maximum(least_m / longest_m, longest_m / most_m), 1)))


class Candidates(NamedTuple):
    objects: list[SceneObject]
    features: dict[str, np.ndarray]

    def log_odds(self, weights: SearchWeights) -> np.ndarray:
        return np.asarray(vector(weights.log_odds, self.features) @ list(self.features.values()))

    @property
    def are_named(self) -> np.ndarray:
        """Which of them the graph itself calls so, while their looks do not say otherwise."""
        confirmed = np.array([item.confirmed for item in self.objects], bool)
        return np.asarray(confirmed & self.features["has_label"] & (self.features["contradiction"] < _CONTRADICTED))


def candidates_for(objects: Sequence[SceneObject], text: str, name: str, named: set[str], model: str) -> Candidates:
    """Those of the objects that may fit. `name` is that of the thing described, or empty; `named` are its labels."""
    vocabulary, captions, catalogue = default_vocabulary(), _captions(model), catalogue_of(model)
    embeddings: list[Any] = [item.embedding for item in objects]
    if (size := len(embeddings[0])) != captions.dimensions:
        raise NopaError(f"the graph's embeddings have {size} numbers, and its model's {captions.dimensions}")
    name_caption = _encode_name(name, model) if name else encode_text(text, model)
    caption = name_caption if name in ("", wording.without_article(text)) else encode_text(text, model)
    described, best_caption = catalogue.matches(embeddings, caption)
    has_label = np.array([item.label in named for item in objects])
    few = np.flatnonzero(has_label | (described - best_caption > _HOPELESS_LEAD))
    objects, described = [objects[index] for index in few.tolist()], described[few]

    # SigLIP knows words that the vocabulary lacks, such as that a monstera is a potted plant.
    nearest_names = np.argsort(-captions.logits(name_caption[None], catalogue.names)[0])[:_AKIN_NAMES]
    kinds, labels = {vocabulary.terms[row].kind for row in nearest_names}, {item.label for item in objects}
    akin = {label for label in labels if vocabulary.term(label).kind in kinds or name in label.split()}
    only_named = captions.logits(np.reshape([embeddings[index] for index in few], (-1, size)), name_caption[None])[:, 0]
    features = {
        "caption": described,
        "lead": np.maximum(described - best_caption[few], _HOPELESS_LEAD),
        "contradiction": np.maximum(only_named - described, 0),
        "has_label": has_label[few],
        "is_akin": np.array([item.label in akin for item in objects], bool),
        "misfit": _misfit(objects, vocabulary.term(name)),
        "score": np.sqrt([max(item.score, 0) for item in objects]),
        "bias": np.ones(len(few)),
    }
    return Candidates(objects, features)


def fit_by_looks(candidates: Candidates, weights: SearchWeights) -> dict[int, float]:
    """By id. The worth is in SigLIP's log odds, so that two descriptions of one object can be compared."""
    log_odds = candidates.log_odds(weights)
    fits = np.flatnonzero(candidates.are_named | (log_odds >= weights.least_log_odds))
    worth = log_odds / (weights.log_odds["caption"] + weights.log_odds["lead"])
    return {candidates.objects[index].id: float(worth[index]) for index in fits.tolist()}
