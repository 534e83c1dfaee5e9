"""The table of second looks: for each object, what the slow models said about its few best views, and its photo."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MAX_GLANCES = 3  #: kept for each object
_MAX_ASKED = 32  # Answered requests that are remembered for each object; more than it has views.


class Glance(NamedTuple):
    """One view of an object, as a model saw it."""

    quality: float  #: of the view, from 0 to 1
    keyframe: int
    embedding: np.ndarray | None = None  #: (E,) float16 of unit length
    names: Mapping[int, float] = {}  #: a probability for each of the likeliest labels
    photo: bytes | None = None  #: JPEG; an object keeps only that of its best view

    @property
    def is_empty(self) -> bool:
        return self.embedding is None and not self.names and self.photo is None


@dataclass
class Appearance:
    glances: list[Glance] = field(default_factory=list)  #: best first
    asked: list[int] = field(default_factory=list)  #: the keyframes whose views have been looked at

    def add(self, glances: list[Glance], asked: list[int]) -> None:
        self.asked = sorted({*self.asked, *asked})[-_MAX_ASKED:]
        ranked = sorted(self.glances + glances, key=lambda glance: (not glance.names, -glance.quality))
        photo = next((glance.photo for glance in ranked if glance.photo), None)
        self.glances = [
            glance._replace(photo=None if rank else photo)
            for rank, glance in enumerate([glance for glance in ranked if not glance.is_empty][:MAX_GLANCES])
        ]

    @property
    def photo(self) -> bytes | None:
        return self.glances[0].photo if self.glances else None

    def embedding(self) -> np.ndarray | None:
        """The mean of the glances', as a float32 unit vector."""
        if not (vectors := [glance.embedding for glance in self.glances if glance.embedding is not None]):
            return None
        total = np.sum(vectors, 0, np.float32)
        return np.asarray(total / max(float(np.linalg.norm(total)), 1e-9))


class LookTable:
    def __init__(self) -> None:
        self.of: dict[int, Appearance] = {}  #: by object id
        self.embedding_model = ""  #: what made the embeddings
        self.embedding_size = 0

    def add(self, object_id: int, glance: Glance, model: str, asked_for: bool) -> None:
        """Embeddings of two models cannot be compared, so the first model's stay and any other's are left out.

        A glance that came with a detection was not `asked_for`, and its view may still get a second look.
        """
        if glance.embedding is not None:
            if not self.embedding_size:
                self.embedding_model, self.embedding_size = model, len(glance.embedding)
            if (model, len(glance.embedding)) != (self.embedding_model, self.embedding_size):
                glance = glance._replace(embedding=None)
        self.of.setdefault(object_id, Appearance()).add([glance], [glance.keyframe] if asked_for else [])

    def retire(self, old: int, heir: int | None) -> None:
        """Forget an object, or hand its glances to `heir`."""
        if (appearance := self.of.pop(old, None)) and heir is not None:
            self.of.setdefault(heir, Appearance()).add(appearance.glances, appearance.asked)

    def erase_photo(self, object_id: int) -> None:
        if appearance := self.of.get(object_id):
            appearance.glances = [glance._replace(photo=None) for glance in appearance.glances]

    def embedding(self, object_id: int) -> np.ndarray | None:
        return self.of[object_id].embedding() if object_id in self.of else None
