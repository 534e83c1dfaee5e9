"""The scene graph in a file of either kind."""

from collections.abc import Collection
from pathlib import Path

from nopa_ros.core.graph import SceneGraph
from nopa_ros.storage.graph_file import load_graph
from nopa_ros.storage.graph_reader import ALL_DETAILS, Detail
from nopa_ros.storage.map_folder import SUFFIX


def open_graph(path: Path, details: Collection[Detail] = ALL_DETAILS, only: int | None = None) -> SceneGraph:
    """A graph.json, or a saved map. It has at least the `details` that are named, as in `load_graph`."""
    if path.suffix != SUFFIX:
        return load_graph(path, details, only)
    from nopa_ros.storage.saved_graph import saved_graph

    if graph := saved_graph(path, details, only):
        return graph
    from nopa_ros.mapper import Mapper  # This needs torch, and takes seconds.

    return Mapper.load(path).graph()
