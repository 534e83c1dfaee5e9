"""The graph as RViz markers, one namespace for each layer. Each array is the whole picture, so it leaves no ghosts."""

import heapq
import math
from typing import Any

from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.outputs.drawing import BOX_EDGES, UNIT_CORNERS, class_color
from nopa_ros.ros.messages import box_pose, point

_MAX_OBJECTS = 500  # nearest to the camera: RViz slows down with every marker
_PARTICLES = 32  # a marker's points are separate Python objects; the particles topic has them all
_WHITE, _GREY = (1.0, 1.0, 1.0), (0.75, 0.78, 0.82)


def _marker(frame_id: str, layer: str, key: int, kind: int, color: Any, scale: Any, **fields: Any) -> Any:
    # A zero stamp makes RViz use the latest transform, however old the latched message is.
    x, y, z = scale
    return Marker(
        header=Header(frame_id=frame_id),
        ns=layer,
        id=key % 2**31,
        type=kind,
        color=ColorRGBA(r=color[0], g=color[1], b=color[2], a=1.0),
        scale=Vector3(x=x, y=y, z=z),
        **fields,
    )


def _text(frame_id: str, layer: str, key: int, text: str, at: Any, height: float, color: Any) -> Any:
    # RViz sets a space as wide as scale.x if that is given, and far too wide otherwise.
    marker = _marker(frame_id, layer, key, Marker.TEXT_VIEW_FACING, color, (height / 3, 0.0, height), text=text)
    marker.pose.position = point(at)
    return marker


def _object_markers(item: SceneObject, frame_id: str, up: Any) -> list[Any]:
    color, height = class_color(item.label), min(0.16, max(0.07, max(item.box.size) / 5))
    dots = list(map(point, item.particles[:: -(-len(item.particles) // _PARTICLES) or 1].tolist()))
    corners = list(map(point, (UNIT_CORNERS * item.box.size).tolist()))
    edges = [corners[end] for end in BOX_EDGES]
    over = [centre + axis * (item.box.size[2] / 2 + height) for centre, axis in zip(item.box.center, up, strict=True)]
    return [
        *(
            [_marker(frame_id, "particles", item.id, Marker.POINTS, color, (0.03, 0.03, 0.0), points=dots)]
            if dots
            else []
        ),
        _marker(
            frame_id, "boxes", item.id, Marker.LINE_LIST, color, (0.01, 0.0, 0.0), points=edges, pose=box_pose(item)
        ),
        _text(frame_id, "labels", item.id, item.label, over, height, _WHITE),
    ]


class MarkerBuilder:
    def __init__(self, up: list[float]) -> None:
        self._up = up
        self._built: dict[SceneObject, list[Any]] = {}

    def build(self, graph: SceneGraph) -> Any:
        frame_id, here = graph.frame_id, graph.camera_path[-1].tolist() if len(graph.camera_path) else (0, 0, 0)
        near = heapq.nsmallest(_MAX_OBJECTS, graph.objects, key=lambda item: math.dist(item.centroid, here))
        self._built = {item: self._built.get(item) or _object_markers(item, frame_id, self._up) for item in near}
        markers = [Marker(header=Header(frame_id=frame_id), action=Marker.DELETEALL)]
        markers += [marker for group in self._built.values() for marker in group]
        centroids = {item.id: item.centroid for item in near}
        edges = [edge for edge in graph.relations if edge.subject in centroids and edge.object in centroids]
        for key, edge in enumerate(edges[: 4 * _MAX_OBJECTS]):
            start, end = centroids[edge.subject], centroids[edge.object]
            shape, middle = (
                (0.01, 0.04, min(0.06, math.dist(start, end) / 2)),
                [(a + b) / 2 for a, b in zip(start, end, strict=True)],
            )
            markers.append(
                _marker(frame_id, "relations", key, Marker.ARROW, _GREY, shape, points=[point(start), point(end)])
            )
            markers.append(_text(frame_id, "predicates", key, edge.predicate, middle, 0.06, _GREY))
        return MarkerArray(markers=markers)
