"""How well the objects of a graph fit a description, by their labels and by their embeddings."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nopa_ros.config import BUILT_IN_EMBEDDERS
from nopa_ros.core import wording
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.graph2d import folded
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.questions.looks import Candidates, candidates_for, catalogue_of, fit_by_looks, search_weights

if TYPE_CHECKING:
    from nopa_ros.perception.language.sentences import SentenceEncoder

MAX_TEXT_LENGTH = 1000
#: The least cosine similarity at which a phrase says the same as a listed purpose, or as a name.
_SAME_PURPOSE, _SAME_NAME = 0.55, 0.65
#: An unconfirmed object that has only its label to show is found if it is real and rightly named this often.
_LEAST_SCORE = 0.2
_NEIGHBOURS = 8  # An unconfirmed answer is compared with this many others, any of which it may be a double of.


@cache
def sentence_encoder() -> "SentenceEncoder":
    from nopa_ros.perception.language.sentences import SentenceEncoder

    return SentenceEncoder()


class _Meaning(NamedTuple):
    names: Sequence[str]  #: of the things that are meant, the best first; empty if no known name fits
    is_purpose: bool = False

    @property
    def name(self) -> str:
        return self.names[0] if self.names and not self.is_purpose else ""


@cache
def _known_names() -> tuple[str, ...]:
    things = [term for term in default_vocabulary().terms if not term.background]
    return tuple(dict.fromkeys(word for term in things for word in (term.name, term.kind, *term.synonyms)))


@lru_cache(maxsize=4)
def _forms_of(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(form for name in names for form in default_vocabulary().forms(name))


def prepare_search(embedding_model: str) -> None:
    """Do now what the first search would, in a graph whose embeddings are by this model, or that has none."""
    sentence_encoder().nearest("anything", [*wording.purposes(), *_known_names()])
    if embedding_model:
        catalogue_of(embedding_model)


def _meaning(text: str, labels: Sequence[str]) -> _Meaning:
    vocabulary, purpose = default_vocabulary(), wording.stated_purpose(text)
    text = wording.without_article(text)
    names = list(dict.fromkeys([*_known_names(), *labels]))
    forms = _forms_of(_known_names()) | _forms_of(tuple(labels))
    spoken = [run for run in dict.fromkeys(wording.possible_names(text)) if vocabulary.forms(run) & forms]
    if text in spoken:
        return _Meaning([text])
    as_purpose, phrase = sentence_encoder().nearest(purpose or text, list(wording.purposes()))
    if spoken and not purpose and as_purpose < _SAME_PURPOSE:
        return _Meaning(spoken[:1])
    as_name, name = sentence_encoder().nearest(text, names)
    if as_purpose >= _SAME_PURPOSE and (purpose or as_purpose > as_name):
        return _Meaning(wording.purposes()[phrase], is_purpose=True)
    if spoken and not purpose:
        return _Meaning(spoken[:1])
    return _Meaning([name] if as_name >= _SAME_NAME and not purpose else [])


def _fit_by_purpose(objects: Sequence[SceneObject], names: Sequence[str]) -> dict[int, float]:
    """By the place of an object's name in the list. A score is at most 1, so it only breaks ties."""
    vocabulary, worth = default_vocabulary(), dict[str, int]()
    for label in {item.label for item in objects}:
        if places := [place for place, name in enumerate(names) if vocabulary.covers(name, label)]:
            worth[label] = -2 * places[0]
    return {item.id: worth[item.label] + item.score for item in objects if item.label in worth}


def _is_comparable(model: str, embedder: str) -> bool:
    """Whether a text can be compared with embeddings by `model`. A file or a peer cannot choose what is loaded."""
    if model and model in (*BUILT_IN_EMBEDDERS, embedder):
        return True
    if "siglip" in model.casefold():
        raise NopaError(
            f"the graph's embeddings are by {model[:200]!r}, which a search loads only if you name it; if you trust "
            "that model, give it as the setting look.embedder, or in Python as embedder="
        )
    return False  # They are by a user's own model.


def _read(graph: SceneGraph, text: str) -> tuple[str, _Meaning, set[str]]:
    """The text in its plain form, what it means, and the labels that agree with the name in it."""
    labels = sorted({item.label for item in graph.everything})
    meaning = _meaning(text := wording.plain(text), list(map(folded, labels)))
    name, vocabulary = meaning.name, default_vocabulary()
    return text, meaning, {label for label in labels if name and vocabulary.includes(name, label)}


def candidates_in(graph: SceneGraph, text: str) -> Candidates:
    """What a search by looks chooses among. Some object must have an embedding."""
    text, meaning, named = _read(graph, text)
    seen = [item for item in graph.everything if item.embedding is not None]
    return candidates_for(seen, text, meaning.name, named, graph.embedding_model)


def _without_doubles(graph: SceneGraph, fit: dict[int, float]) -> dict[int, float]:
    """An unconfirmed answer goes where a confirmed or a better one stands in its place."""
    if not (doubtful := [item for item in graph.unconfirmed if item.id in fit]):
        return fit
    from scipy.spatial import KDTree

    ranked = [item for item in graph.objects if item.id in fit] + sorted(doubtful, key=lambda item: -fit[item.id])
    centres = np.array([item.box.center for item in ranked])
    halves_m = np.array([max(item.box.size) / 2 for item in ranked])
    own = np.arange(len(ranked) - len(doubtful), len(ranked))
    distances_m, others = KDTree(centres).query(centres[own], range(1, min(_NEIGHBOURS, len(ranked)) + 1))
    is_double = ((others < own[:, None]) & (distances_m < np.maximum(halves_m[others], halves_m[own, None]))).any(1)
    doubles = {ranked[index].id for index in own[is_double].tolist()}
    return {key: worth for key, worth in fit.items() if key not in doubles}


def fit_to_text(graph: SceneGraph, text: str, embedder: str = "") -> dict[int, float]:
    """For the id of each object that fits, confirmed or not, a number that is higher for a better fit.

    Models load when they are first needed. A plain name in a graph with no embeddings needs none.
    """
    if not 0 < len(wording.plain(text)) <= MAX_TEXT_LENGTH:
        raise NopaError(f"text takes a description of 1 to {MAX_TEXT_LENGTH} characters")
    if not (items := graph.everything):
        return {}
    model, comparable = graph.embedding_model, _is_comparable(graph.embedding_model, embedder)
    text, meaning, named = _read(graph, text)
    if meaning.is_purpose:
        likely = [item for item in graph.unconfirmed if item.score >= _LEAST_SCORE]
        return _fit_by_purpose(graph.objects, meaning.names) or _fit_by_purpose(likely, meaning.names)
    seen = [item for item in items if comparable and item.embedding is not None]
    fit = fit_by_looks(candidates_for(seen, text, meaning.name, named, model), search_weights(model)) if seen else {}
    # An object that has only its label to show comes after those that were seen to fit.
    last = min(fit.values(), default=0) - 2
    unseen = (item for item in items if item.label in named and (not comparable or item.embedding is None))
    fit |= {item.id: last + item.score for item in unseen if item.confirmed or item.score >= _LEAST_SCORE}
    return _without_doubles(graph, fit)
