"""The graph as RViz markers, one namespace for each layer. What has not changed is not drawn again."""

import math
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from typing import Any, TypeVar

import numpy as np
from visualization_msgs.msg import Marker

from nopa_ros.core.graph import SceneGraph, SceneObject, Vector
from nopa_ros.outputs.drawing import BOX_EDGES, UNIT_CORNERS, Color, class_colors
from nopa_ros.ros.rviz.captions import Caption, CaptionLayout
from nopa_ros.ros.rviz.marker_bytes import Packed, pack
from nopa_ros.ros.rviz.scenery import camera_markers, camera_name, floor_markers, room_name, room_outline
from nopa_ros.ros.rviz.view import MIN_DISTANCE_M, View, centroids_of, fit_view

_MAX_OBJECTS, _MAX_RELATIONS = 500, 1000  # The nearest to the camera: RViz slows down with every marker.
_PARTICLES = 128  # For each object; the particles topic has them all.
_LABEL_COLOR, _RELATION_COLOR = (1.0, 1.0, 1.0), (1.0, 0.82, 0.25)
_SHADE = 0.68  # Boxes and particles are darker than their classes' colours, so that texts stand out against them.
_PREDICATE_TEXT = 0.9  # In labels' heights.

Drawn = TypeVar("Drawn")


def _shapes(item: SceneObject, class_color: Color, view: View) -> list[Packed]:
    red, green, blue = class_color
    color, box = (red * _SHADE, green * _SHADE, blue * _SHADE), item.box
    placed: dict[str, Any] = {"position": box.center, "orientation": box.orientation}
    edges = UNIT_CORNERS[BOX_EDGES] * box.size
    shapes = [pack("boxes", item.id, Marker.LINE_LIST, color, (view.text_m / 14, 0, 0), points=edges, **placed)]
    if len(item.particles):
        dots, dot_m = item.particles[:: math.ceil(len(item.particles) / _PARTICLES)], view.text_m / 9
        shapes.append(pack("particles", item.id, Marker.POINTS, color, (dot_m, dot_m, 0), points=dots))
    return shapes


def _label(item: SceneObject, view: View) -> Caption:
    top = item.box.center + view.up * item.box.size[2] / 2
    return Caption("labels", item.id, item.label, tuple(top.tolist()), _LABEL_COLOR)


def _colors_of(labels: list[str], colors: dict[str, Color]) -> np.ndarray:
    rows = {label: row for row, label in enumerate(colors)}
    return np.array(list(colors.values()))[[rows[label] for label in labels]]


def _dots(centroids: np.ndarray, colors: np.ndarray, view: View) -> Packed:
    size_m = view.text_m
    return pack("far_objects", 0, Marker.POINTS, _LABEL_COLOR, (size_m, size_m, 0), points=centroids, colors=colors)


def _relation(key: int, predicate: str, start: Vector, end: Vector, view: View) -> tuple[Packed, Caption]:
    shape = view.text_m / 7, view.text_m * 0.7, min(view.text_m, 0.7 * math.dist(start, end))  # shaft, head, its length
    ends = np.array([start, end])
    return (
        pack("relations", key, Marker.ARROW, _RELATION_COLOR, shape, points=ends),
        Caption("predicates", key, predicate, tuple(ends.mean(0).tolist()), _RELATION_COLOR, _PREDICATE_TEXT),
    )


class MarkerBuilder:
    def __init__(self, min_distance_m: float = MIN_DISTANCE_M) -> None:
        self._min_distance_m = min_distance_m
        self._drawn: dict[Callable[..., Any], dict[tuple[Hashable, ...], Any]] = {}
        self._relation_ids: dict[tuple[int, int, str], int] = {}
        self._new_ids = count()
        self._look(View(np.eye(4), math.inf))  # No graph's view is like this one.

    def _look(self, view: View) -> None:
        self.view = view  #: what the markers' sizes and the captions' places suit
        self._layout = CaptionLayout(view)

    def _each(self, draw: Callable[..., Drawn], arguments: Iterable[tuple[Hashable, ...]]) -> list[Drawn]:
        """`draw(*these)` for each, from memory where it was called in the same way for the last graph."""
        known = self._drawn.get(draw, {})
        self._drawn[draw] = {these: known[these] if these in known else draw(*these) for these in arguments}
        return list(self._drawn[draw].values())

    def build(self, graph: SceneGraph) -> list[Packed]:
        centroids = centroids_of(graph)
        if not self.view.is_like(view := fit_view(graph, centroids, self._min_distance_m)):
            self._look(view)
        here = graph.camera_path[-1] if len(graph.camera_path) else view.world_T_view[:3, 3]
        order = np.linalg.norm(centroids - here, axis=1).argsort()
        near = [graph.objects[index] for index in np.sort(order[:_MAX_OBJECTS]).tolist()]
        labels, plans = [item.label for item in graph.objects], dict(enumerate(graph.floors))
        colors = class_colors(labels)
        relations = self._relations(graph, near)

        floors = self._each(floor_markers, plans.items())
        shapes = self._each(_shapes, ((item, colors[item.label], self.view) for item in near))
        markers = [marker for group in floors + shapes for marker in group]
        markers += [arrow for arrow, _ in relations]
        markers += self._each(room_outline, ((room, self.view) for room in graph.rooms))
        markers += camera_markers(graph, self.view)
        if len(far := order[_MAX_OBJECTS:]):
            markers.append(_dots(centroids[far], _colors_of(labels, colors)[far], self.view))
        captions = self._each(room_name, ((room, plans.get(room.storey), self.view) for room in graph.rooms))
        captions += camera_name(graph) + [predicate for _, predicate in relations]
        return markers + self._layout.markers(captions + self._each(_label, ((item, self.view) for item in near)))

    def _relations(self, graph: SceneGraph, near: list[SceneObject]) -> list[tuple[Packed, Caption]]:
        at = {item.id: item.centroid for item in near}
        triples = [edge[:3] for edge in graph.relations if edge.subject in at and edge.object in at][:_MAX_RELATIONS]
        known = self._relation_ids  # A relation keeps its marker's id for as long as it is drawn.
        self._relation_ids = {triple: known[triple] if triple in known else next(self._new_ids) for triple in triples}
        numbered = self._relation_ids.items()
        return self._each(_relation, ((key, predicate, at[a], at[b], self.view) for (a, b, predicate), key in numbered))
