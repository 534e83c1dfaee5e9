"""A second look: what the slow models say about one good view of an object."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class LookRequest(NamedTuple):
    """Names a box in a colour image that the detector has already seen."""

    object_id: int
    keyframe: int
    camera_name: str
    stamp_ns: int
    box: tuple[float, float, float, float]  #: x1, y1, x2, y2 in colour pixels


class Look(NamedTuple):
    """The answer to a request. It has nothing but the request if the image is no longer kept."""

    request: LookRequest
    embedding: np.ndarray | None = None  #: (E,) float32 of unit length
    names: Mapping[str, float] | None = None  #: the likeliest names, with probabilities that sum to at most 1
    mask: np.ndarray | None = None  #: (h, w) bool, stretched over the request's box
    photo: bytes | None = None  #: JPEG


class RecordedLook(NamedTuple):
    """The same without its request, as it is saved with a detection."""

    embedding: np.ndarray | None
    names: Mapping[str, float] | None
    mask: np.ndarray | None
    photo: bytes | None
    photo_may_show_people: bool = False
