"""The second looks that were saved with detections, in place of the model."""

import math
from collections.abc import Sequence

import numpy as np

from nopa_ros.config import LookConfig
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.vocabulary import Vocabulary


class RecordedLooks:
    """A view that was not looked at gets an empty answer, so a map with other settings asks on until it finds one."""

    needs_color = False

    def __init__(self, embedding_model: str, settings: LookConfig) -> None:
        self.embedding_model, self._photos = embedding_model, settings.photos
        self._found: dict[tuple[str, int], SceneGraph2D] = {}

    def look_for(self, vocabulary: Vocabulary) -> None:
        """The names are those that were recorded."""

    def suit(self, map_model: str) -> None:
        """So are the embeddings."""

    def prepare(self) -> None:
        """There is nothing to load."""

    def capacity(self) -> float:
        return math.inf

    def remember(self, camera_name: str, stamp_ns: int, color: np.ndarray | bytes | None, found: SceneGraph2D) -> None:
        if found.looks:
            self._found[camera_name, stamp_ns] = found

    def batches(self, requests: Sequence[LookRequest], is_live: bool = False) -> list[list[LookRequest]]:
        return [list(requests)] if requests else []

    def _answer(self, request: LookRequest) -> Look:
        found = self._found.get((request.camera_name, request.stamp_ns))
        if not (found and (recorded := found.looks.get(found.row_of(request.box)))):
            return Look(request)
        keeps_photo = self._photos == "all" or (self._photos == "no_people" and not recorded.photo_may_show_people)
        return Look(request, recorded.embedding, recorded.names, recorded.mask, recorded.photo if keeps_photo else None)

    def answer(self, requests: Sequence[LookRequest]) -> list[Look]:
        return list(map(self._answer, requests))
