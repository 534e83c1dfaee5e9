"""How well the objects of a graph fit an example picture."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.special import softmax

from nopa_ros.config import load_config
from nopa_ros.core.errors import MAX_IMAGE_SIDE, FrameError, NopaError, blaming
from nopa_ros.core.files import read_content
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.questions.names import known_name
from nopa_ros.questions.nouns import knows_looks
from nopa_ros.sources.images import decode_file

if TYPE_CHECKING:
    from nopa_ros.perception.namers.embedder import Embedder

#: Cosines of two embeddings: one that shows the same thing, and the least for a thing of the same kind. Unrelated crops
#: of one camera reach 0.8 by their blur and light alone, and one thing seen by two cameras may have only 0.6.
_SAME, _ALIKE = 0.85, 0.55
_SAME_KIND = 0.4  # The least probability that the picture and the object are of one kind.
_KIND_WORTH, _BAND = 0.05, 0.1  # As cosines: what that probability adds, and how far behind the best an answer may be.


@cache
def _embedder(model: str) -> "Embedder":
    from nopa_ros.perception.namers.embedder import Embedder

    return Embedder(load_config(), model)


@cache
def _names(model: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The K kinds of the vocabulary, the (N, E) embeddings of its names, and (N, K) which kind each name is of."""
    terms = default_vocabulary().terms
    kinds, codes = np.unique([term.kind for term in terms], return_inverse=True)
    return kinds.tolist(), _embedder(model).captions.embed_names(terms), np.eye(len(kinds))[codes]


def decode_picture(data: bytes | memoryview) -> np.ndarray:
    """RGB from the content of an image file. A cut-out is laid on white, and a photo is turned by its EXIF data."""
    if (stored := decode_file(data)).shape[2:] == (4,) and stored.dtype.kind == "u":
        shares = stored.astype(np.float32) / np.iinfo(stored.dtype).max
        rgb, opacity = shares[..., 2::-1], shares[..., 3:]
        return np.asarray(np.rint(255 * (rgb * opacity + 1 - opacity)), np.uint8)
    return cv2.cvtColor(decode_file(data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def read_picture(path: Path) -> np.ndarray:
    content = read_content(path)
    with blaming(path, FrameError):
        return decode_picture(content)


def fit_to_image(graph: SceneGraph, image: np.ndarray, embedder: str = "") -> dict[int, float]:
    """For the id of each object that looks like the (H, W, 3) uint8 RGB picture, a number that ranks it."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size or max(image.shape) > MAX_IMAGE_SIDE:
        raise NopaError(
            f"image takes (height, width, 3) uint8 RGB of at most {MAX_IMAGE_SIDE} pixels a side, "
            f"not {image.dtype} of the shape {image.shape}"
        )
    seen = [item for item in graph.everything if item.embedding is not None]
    if not seen:
        raise NopaError("a search by picture needs embeddings, and the graph has none; the second look makes them")
    if not knows_looks(graph, embedder):
        raise NopaError(
            f"the graph's embeddings are by {graph.embedding_model[:200]!r}; a search by picture needs a SigLIP, and "
            "loads another than the built-in ones only if you give it as the setting look.embedder, or as embedder="
        )
    embeddings = np.array([item.embedding for item in seen])
    if (size := len(embeddings[0])) != (model := _embedder(graph.embedding_model)).captions.dimensions:
        raise NopaError(f"the graph's embeddings have {size} numbers, and its model's {model.captions.dimensions}")
    (example,) = model.embed_images([np.ascontiguousarray(image)])
    cosines = embeddings @ example
    rows = np.flatnonzero(cosines >= _ALIKE)

    kinds, names, of_kind = _names(graph.embedding_model)
    pictured, *seen_as = softmax(model.captions.logits(np.r_[[example], embeddings[rows]], names), axis=1) @ of_kind
    by_kind = dict(zip(kinds, pictured, strict=True))
    by_label = [by_kind.get(default_vocabulary().term(known_name(seen[row].label)).kind, 0) for row in rows]
    agreement = np.maximum(np.reshape(seen_as, (-1, len(kinds))) @ pictured, by_label)
    fits = (cosines[rows] >= _SAME) | (agreement >= _SAME_KIND)
    rows, worth = rows[fits], (cosines[rows] + _KIND_WORTH * agreement)[fits]
    least = worth.max(initial=0) - _BAND
    return {seen[row].id: value for row, value in zip(rows, worth.tolist(), strict=True) if value >= least}
