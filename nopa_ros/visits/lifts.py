"""Whether the robot has come to another place with the same coordinates, by its walls or by its furniture."""

from dataclasses import replace

import numpy as np

from nopa_ros.builder import MapBuilder
from nopa_ros.core.graph import SceneGraph
from nopa_ros.slam.clashes import ClashWatch
from nopa_ros.visits.registration import is_refurnished

_EVERY, _PATIENCE = 4, 100  # Keyframes between looks at the furniture after a cut, and after which they end.


class LiftWatch:
    def __init__(self, builder: MapBuilder) -> None:
        self._builder, self._clashes = builder, ClashWatch()
        self._cut, self._cut_ns, self._looked = (
            0,
            0,
            0,
        )  # The last keyframe before the cut, its stamp, and the last look's.
        self._before: SceneGraph | None = None  # The objects from before the cut, until they have been looked for.

    def note_cut(self) -> None:
        """The next frame does not follow from the last."""
        if self._clashes.is_calm:
            self._clashes.cut = self._builder.map.keyframes.count
            self._keep_objects()

    def doubt_since_ns(self) -> int | None:
        """Call it after each frame. The stamp of the last view that is beyond doubt, if those since are not."""
        since_ns = self._clashes.clashes(self._builder.corrector.stations, self._builder.map.map_T_world)
        self._keep_objects()
        return self._cut_ns if since_ns is None and self._has_other_furniture() else since_ns

    def _keep_objects(self) -> None:
        keyframes = self._builder.map.keyframes.rows
        if self._clashes.cut == self._cut or not len(earlier := keyframes[keyframes["number"] <= self._clashes.cut]):
            return
        self._cut = self._looked = self._clashes.cut
        self._cut_ns, graph = int(earlier["stamp_ns"][-1]), self._builder.snapshot()
        self._before = replace(graph, objects=[item for item in graph.objects if item.first_seen_ns <= self._cut_ns])

    def _has_other_furniture(self) -> bool:
        """The storeys of a building often have the same walls."""
        scene = self._builder.map
        if self._before is None or scene.keyframes.count < self._looked + _EVERY:
            return False
        self._looked, since = scene.keyframes.count, np.flatnonzero(scene.sketches.keyframes > self._cut)
        verdict = is_refurnished(self._before, scene.seen().subset(since.tolist()))
        if verdict is not None or self._looked > self._cut + _PATIENCE:
            self._before = None
        return bool(verdict)
