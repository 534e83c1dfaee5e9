"""An object's photo, unless a person may be in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from nopa_ros.perception.namers.embedder import crop, with_context
from nopa_ros.perception.namers.image_store import to_jpeg

MAX_PHOTO_SIDE = 256
_JPEG_QUALITY = 80
#: A person's box is taken to be longer by this share, since a faint one often leaves out a limb or the head.
_PERSON_MARGIN = 0.2


def take_photo(rgb: np.ndarray, box: Sequence[float]) -> bytes:
    """A JPEG of the box and a little of what is round it."""
    pixels = crop(rgb, box)
    if (scale := MAX_PHOTO_SIDE / max(pixels.shape)) < 1:
        width, height = (max(1, round(side * scale)) for side in pixels.shape[1::-1])
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    return to_jpeg(pixels, _JPEG_QUALITY)


def may_show_person(box: Sequence[float], people: np.ndarray) -> bool:
    """Whether the photo of `box` would touch any of the (P, 4) boxes of `people`."""
    photo, people = with_context(box), with_context(people, _PERSON_MARGIN)
    return bool(((people[:, :2] <= photo[2:]) & (people[:, 2:] >= photo[:2])).all(1).any())
