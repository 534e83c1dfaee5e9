"""Masks and embeddings in their small forms, and as the text that JSON files hold."""

import base64
from collections.abc import Sequence

import numpy as np

#: A mask is kept with at most this many rows and columns, which is finer than an object's particles.
MAX_MASK_SIDE = 64
MAX_EMBEDDING_SIZE = 4096


def _cell_centres(start: float, end: float, cells: int) -> np.ndarray:
    return np.floor(start + (np.arange(cells) + 0.5) * (end - start) / cells).astype(int)


def mask_in_box(image_mask: np.ndarray, box: Sequence[float] | np.ndarray) -> np.ndarray:
    """The part of a whole image's mask that lies in a box, as a small grid that is stretched over the box."""
    x1, y1, x2, y2 = map(float, box)
    rows, columns = (
        _cell_centres(start, end, min(max(round(end - start), 1), MAX_MASK_SIDE)) for start, end in ((y1, y2), (x1, x2))
    )
    height, width = image_mask.shape
    in_image = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
    return np.asarray(image_mask[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))] & in_image)


def unit_embeddings(values: Sequence[Sequence[float]] | Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """(N, E) float32 rows of unit length. Raises ValueError for what cannot be made so."""
    try:
        with np.errstate(over="ignore"):
            rows = np.array(values, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError("embeddings must be lists of numbers, all of one length") from error
    if rows.ndim != 2 or not 0 < rows.shape[1] <= MAX_EMBEDDING_SIZE:
        raise ValueError(f"an embedding must be a list of 1 to {MAX_EMBEDDING_SIZE} numbers")
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError("an embedding must be finite, and not all zeros")
    # Rows that are already of unit length keep their exact values, so that a file reads back as it was written.
    return np.where(abs(lengths - 1) < 1e-3, rows, rows / lengths).astype(np.float32)


def to_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def embedding_to_text(embedding: np.ndarray) -> str:
    """Base64 of little-endian 16-bit floats."""
    return to_text(embedding.astype("<f2").tobytes())
