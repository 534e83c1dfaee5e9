"""Whether the robot has come to another place with the same coordinates, by its walls or by its furniture."""

import math
from dataclasses import replace

import numpy as np

from nopa_ros.builder import MapBuilder
from nopa_ros.core.graph import SceneGraph
from nopa_ros.slam.clashes import ClashWatch, Cut
from nopa_ros.visits.registration import MOST, share_gone

_EVERY = 4  # Keyframes between looks at the furniture after a cut.
_IN_SIGHT_M = 15.0  # The views since a cut cannot have shown what is farther from the camera.


class LiftWatch:
    def __init__(self, builder: MapBuilder) -> None:
        self._builder, self._clashes = builder, ClashWatch()
        self._cut: Cut | None = None
        self._before: SceneGraph | None = None  # The objects from before that cut, until they have been looked for.
        self._looked = 0  # The keyframe of the last look at them.

    def note_leap(self) -> None:
        """The next frame does not follow from the last."""
        if len(stations := self._builder.corrector.stations):
            self._clashes.note_leap(stations[-1])
            self._keep_objects()

    def doubt_since_ns(self) -> int | None:
        """Call it after each frame. The stamp of the last view that is beyond doubt, if those since are not."""
        has_clashed = self._clashes.clashes(self._builder.corrector.stations, self._builder.map.map_T_world)
        self._keep_objects()
        return cut.stamp_ns if (cut := self._cut) and (has_clashed or self._has_other_furniture(cut)) else None

    def _keep_objects(self) -> None:
        if (cut := self._clashes.cut) == self._cut:
            return
        self._cut, self._before = cut, None
        if cut:
            graph, self._looked = self._builder.snapshot(), cut.keyframe
            seen = [o for o in graph.objects if o.first_seen_ns <= cut.stamp_ns and o.last_seen_ns >= cut.since_ns]
            self._before = replace(graph, objects=seen)

    def _has_other_furniture(self, cut: Cut) -> bool:
        """The storeys of a building often have the same walls."""
        scene = self._builder.map
        if self._before is None or scene.keyframes.count < self._looked + _EVERY:
            return False
        self._looked, since = scene.keyframes.count, np.flatnonzero(scene.sketches.keyframes > cut.keyframe)
        here = self._builder.corrector.stations[-1]["world_T_camera"][:3, 3].tolist()
        near = [item for item in self._before.objects if math.dist(item.centroid, here) < _IN_SIGHT_M]
        if not np.isnan(share := share_gone(replace(self._before, objects=near), scene.seen().subset(since.tolist()))):
            self._before = None
        return share > MOST
