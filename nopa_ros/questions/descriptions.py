"""How well the objects of a graph fit a description, by their labels and by their embeddings."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nopa_ros.config import DEFAULT_EMBEDDER, DetectorConfig
from nopa_ros.core import wording
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.graph2d import folded
from nopa_ros.core.vocabulary import Term, default_vocabulary
from nopa_ros.questions.catalogue import Catalogue

if TYPE_CHECKING:
    from nopa_ros.perception.language.captions import Captions
    from nopa_ros.perception.language.sentences import SentenceEncoder

MAX_TEXT_LENGTH = 1000
#: The least cosine similarity at which a phrase says the same as a listed purpose, or as a name.
_SAME_PURPOSE, _SAME_NAME = 0.55, 0.65
#: A label is akin to a description if it is of the kind of one of this many nearest names, or holds its name.
_AKIN_NAMES = 2
#: A box may be smaller or larger by this factor than is plausible for the name.
_SIZE_SLACK = 2.0
# The other constants are in SigLIP's log odds that a text is an object's caption.
#: An object with the right label fits, unless the rest of the description makes its caption this much worse.
_CONTRADICTED = 3.0
#: Any other fits only if the description is a likely caption, and within a margin of the best name.
_LIKELY, _AKIN_MARGIN, _OTHER_MARGIN = -4.5, 4.0, 0.5
#: What the right label, and one that is akin, are worth in the ranking.
_LABEL_WORTH, _AKIN_WORTH = 1.5, 2.0


@cache
def sentence_encoder() -> "SentenceEncoder":
    from nopa_ros.perception.language.sentences import SentenceEncoder

    return SentenceEncoder()


@cache
def _captions(name: str) -> "Captions":
    from nopa_ros.perception.language.captions import Captions

    return Captions(DetectorConfig(), name)


@cache
def _catalogue(model: str) -> Catalogue:
    return Catalogue(_captions(model).logits, _captions(model).embed_names(default_vocabulary().terms))


def encode_text(text: str, model: str) -> np.ndarray:
    """The unit embedding of a description, as the caption of a photo."""
    return np.asarray(_captions(model).embed_texts([f"a photo of a {wording.without_article(text)}"])[0])


_encode_name = lru_cache(maxsize=1024)(encode_text)  # Many descriptions share a name, such as "mug".


class _Meaning(NamedTuple):
    names: Sequence[str]  #: of the things that are meant, the best first; empty if no known name fits
    is_purpose: bool = False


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
        _catalogue(embedding_model)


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


def _could_be(objects: Sequence[SceneObject], term: Term) -> np.ndarray:
    """Whether each object's size is anywhere near that of such things."""
    least_m, most_m = map(max, zip(term.height_m, term.length_m, strict=True))
    longest_m = np.array([max(item.box.size) for item in objects])
    return np.asarray((least_m / _SIZE_SLACK <= longest_m) & (longest_m <= most_m * _SIZE_SLACK))


def _fit_by_looks(
    objects: Sequence[SceneObject], text: str, name: str, named: set[str], model: str
) -> dict[int, float]:
    """`name` is that of the thing described, or empty, and `named` holds the labels that agree with it."""
    vocabulary, captions, catalogue = default_vocabulary(), _captions(model), _catalogue(model)
    embeddings: list[Any] = [item.embedding for item in objects]
    if (size := len(embeddings[0])) != captions.dimensions:
        raise NopaError(f"the graph's embeddings have {size} numbers, and its model's {captions.dimensions}")
    name_caption = _encode_name(name, model) if name else encode_text(text, model)
    caption = name_caption if name in ("", wording.without_article(text)) else encode_text(text, model)
    described, best_caption = catalogue.matches(embeddings, caption)
    # SigLIP knows words that the vocabulary lacks, such as that a monstera is a potted plant.
    nearest_names = np.argsort(-captions.logits(name_caption[None], catalogue.names)[0])[:_AKIN_NAMES]
    kinds = {vocabulary.terms[row].kind for row in nearest_names}

    # Few objects have the label or a likely caption, and only those need a closer look.
    has_label, likely = np.array([item.label in named for item in objects]), described >= _LIKELY
    if not len(few := np.flatnonzero(has_label | (likely & (described >= best_caption - _AKIN_MARGIN)))):
        return {}
    objects, has_label, described = [objects[index] for index in few.tolist()], has_label[few], described[few]
    labels = {item.label for item in objects}
    akin = {label for label in labels if vocabulary.term(label).kind in kinds or name in label.split()}
    is_akin = np.array([item.label in akin for item in objects])
    margin = np.where(is_akin, _AKIN_MARGIN, _OTHER_MARGIN)
    looks_so = likely[few] & (described >= best_caption[few] - margin) & _could_be(objects, vocabulary.term(name))
    only_named = captions.logits(np.array([item.embedding for item in objects]), name_caption[None])[:, 0]
    fits = (has_label | looks_so) & (described >= only_named - _CONTRADICTED)
    worth = described + _LABEL_WORTH * has_label + _AKIN_WORTH * is_akin
    return {item.id: value for item, value, does in zip(objects, worth.tolist(), fits, strict=True) if does}


def _is_comparable(model: str, embedder: str) -> bool:
    """Whether a text can be compared with embeddings by `model`. A file or a peer cannot choose what is loaded."""
    if model and model in (DEFAULT_EMBEDDER, embedder):
        return True
    if "siglip" in model.casefold():
        raise NopaError(
            f"the graph's embeddings are by {model[:200]!r}, which a search loads only if you name it; if you trust "
            "that model, give it as the setting look.embedder, or in Python as embedder="
        )
    return False  # They are by a user's own model.


def fit_to_text(graph: SceneGraph, text: str, embedder: str = "") -> dict[int, float]:
    """For the id of each object that fits, a number that is higher for a better fit.

    Models load when they are first needed. A plain name in a graph with no embeddings needs none.
    """
    if not (text := wording.plain(text)) or len(text) > MAX_TEXT_LENGTH:
        raise NopaError(f"text takes a description of 1 to {MAX_TEXT_LENGTH} characters")
    if not graph.objects:
        return {}
    comparable = _is_comparable(graph.embedding_model, embedder)
    labels = sorted({item.label for item in graph.objects})
    meaning = _meaning(text, list(map(folded, labels)))
    if meaning.is_purpose:
        return _fit_by_purpose(graph.objects, meaning.names)
    name = meaning.names[0] if meaning.names else ""
    named = {label for label in labels if name and default_vocabulary().includes(name, label)}
    seen = [item for item in graph.objects if comparable and item.embedding is not None]
    fit = _fit_by_looks(seen, text, name, named, graph.embedding_model) if seen else {}
    # An object that has only its label to show comes after those that were seen to fit.
    last = min(fit.values(), default=0) - 2
    unseen = (item for item in graph.objects if not comparable or item.embedding is None)
    return fit | {item.id: last + item.score for item in unseen if item.label in named}
