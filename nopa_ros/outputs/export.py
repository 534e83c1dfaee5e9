"""A graph for other tools: NetworkX and GraphML, a coloured point cloud, and text for a language model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from plyfile import PlyData, PlyElement

from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import atomic_write, write_file
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.printing import printable
from nopa_ros.outputs.drawing import colored_points
from nopa_ros.questions.answers import room_answers
from nopa_ros.questions.text import describe
from nopa_ros.storage.graph_file import save_graph

if TYPE_CHECKING:
    import networkx

_NO_ROOM = -1


def to_networkx(graph: SceneGraph) -> "networkx.DiGraph[int]":
    """The nodes are the objects, by id. Attributes are plain numbers and strings, as GraphML needs."""
    import networkx

    result: networkx.DiGraph[int] = networkx.DiGraph(frame_id=printable(graph.frame_id))
    result.graph["rooms"] = json.dumps(room_answers(graph))
    for item in graph.objects:
        place = dict(zip(("x", "y", "z", "size_x", "size_y", "size_z"), (*item.centroid, *item.box.size), strict=True))
        result.add_node(item.id, label=printable(item.label), score=item.score, sightings=item.sightings, **place)
        if item.room is not None:
            result.add_node(item.id, room=item.room, room_label=printable(graph.rooms_by_id[item.room].label))
    for edge in graph.relations:
        result.add_edge(
            edge.subject, edge.object, predicate=printable(edge.predicate), score=edge.score, source=edge.source
        )
    return result


def _point_cloud(graph: SceneGraph) -> PlyData:
    points, colors, ids = colored_points(graph.objects)
    rooms = [_NO_ROOM if item.room is None else item.room for item in graph.objects]
    room_ids = np.repeat(rooms, np.array([len(item.particles) for item in graph.objects], int))
    columns = [*points.T.astype(np.float64), *colors.T, ids.astype(np.int32), room_ids.astype(np.int32)]
    vertices = np.rec.fromarrays(columns, names="x,y,z,red,green,blue,object_id,room_id")  # type: ignore[call-overload]
    return PlyData([PlyElement.describe(vertices, "vertex")])


def export(graph: SceneGraph, path: Path, max_chars: int | None = None, room: str | None = None) -> None:
    """The suffix picks the format. `max_chars` and `room` are those of `describe`."""
    suffix = path.suffix.lower()
    if suffix == ".txt":
        write_file(path, describe(graph, max_chars, room))
    elif suffix == ".graphml":
        import networkx

        with atomic_write(path) as stream:
            networkx.write_graphml_xml(to_networkx(graph), stream)
    elif suffix == ".json":
        save_graph(graph, path)
    elif suffix == ".ply":
        with atomic_write(path) as stream:
            _point_cloud(graph).write(stream)
    else:
        raise NopaError(f"cannot export to {path.name}; the name must end in .json, .graphml, .ply or .txt")
