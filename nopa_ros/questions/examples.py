"""How well the objects of a graph fit an example picture."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from nopa_ros.config import DEFAULT_EMBEDDER, Config
from nopa_ros.core.errors import MAX_IMAGE_SIDE, NopaError
from nopa_ros.core.graph import SceneGraph

if TYPE_CHECKING:
    from nopa_ros.perception.namers.embedder import Embedder

_ALIKE = 0.7


@cache
def _embedder(model: str) -> "Embedder":
    from nopa_ros.perception.namers.embedder import Embedder

    return Embedder(Config(), model)


def fit_to_image(graph: SceneGraph, image: np.ndarray, embedder: str = "") -> dict[int, float]:
    """For the id of each object that looks like the (H, W, 3) uint8 RGB picture, the cosine of their embeddings."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size or max(image.shape) > MAX_IMAGE_SIDE:
        raise NopaError(
            f"image takes (height, width, 3) uint8 RGB of at most {MAX_IMAGE_SIDE} pixels a side, "
            f"not {image.dtype} of the shape {image.shape}"
        )
    seen = [item for item in (*graph.objects, *graph.unconfirmed) if item.embedding is not None]
    if not seen:
        raise NopaError("a search by picture needs embeddings, and the graph has none; the second look makes them")
    if graph.embedding_model not in (DEFAULT_EMBEDDER, embedder or DEFAULT_EMBEDDER):
        raise NopaError(f"the graph's embeddings are by {graph.embedding_model[:200]!r}; name it as look.embedder")
    (example,) = _embedder(graph.embedding_model).embed_images([image])
    likeness = np.array([item.embedding for item in seen]) @ example
    return {seen[row].id: float(likeness[row]) for row in np.flatnonzero(likeness >= _ALIKE)}
