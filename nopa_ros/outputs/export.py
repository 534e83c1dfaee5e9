"""A graph for other tools: NetworkX and GraphML, a coloured point cloud, and text for a language model."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from plyfile import PlyData, PlyElement

from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import atomic_write, write_text
from nopa_ros.core.graph import SceneGraph
from nopa_ros.outputs.drawing import colored_points
from nopa_ros.outputs.text import describe, printable

if TYPE_CHECKING:
    import networkx


def to_networkx(graph: SceneGraph) -> "networkx.DiGraph[int]":
    """Nodes go by id. Attributes are plain numbers and strings, as GraphML needs."""
    import networkx

    result: networkx.DiGraph[int] = networkx.DiGraph(frame_id=printable(graph.frame_id))
    for item in graph.objects:
        place = dict(zip(("x", "y", "z", "size_x", "size_y", "size_z"), (*item.centroid, *item.box.size), strict=True))
        result.add_node(item.id, label=printable(item.label), score=item.score, sightings=item.sightings, **place)
    for edge in graph.relations:
        result.add_edge(
            edge.subject, edge.object, predicate=printable(edge.predicate), score=edge.score, source=edge.source
        )
    return result


def _point_cloud(graph: SceneGraph) -> PlyData:
    fields = [
        *((axis, "f8") for axis in "xyz"),
        *((name, "u1") for name in ("red", "green", "blue")),
        ("object_id", "i4"),
    ]
    points, colors, ids = colored_points(graph.objects)
    vertices = np.empty(len(points), fields)
    for (name, _), column in zip(fields, (*points.T, *colors.T, ids), strict=True):
        vertices[name] = column
    return PlyData([PlyElement.describe(vertices, "vertex")])


def export(graph: SceneGraph, path: Path) -> None:
    """The suffix picks the format."""
    suffix = path.suffix.lower()
    if suffix == ".txt":
        write_text(path, describe(graph))
    elif suffix == ".graphml":
        import networkx

        with atomic_write(path) as stream:
            networkx.write_graphml_xml(to_networkx(graph), stream)
    elif suffix == ".ply":
        with atomic_write(path) as stream:
            _point_cloud(graph).write(stream)
    else:
        raise NopaError(f"cannot export to {path.name}; the name must end in .graphml, .ply or .txt")
