"""The scene graph in a file of either kind."""

from pathlib import Path

from nopa_ros.core.graph import SceneGraph
from nopa_ros.outputs.graph_file import load_graph
from nopa_ros.outputs.map_folder import SUFFIX


def open_graph(path: Path) -> SceneGraph:
    """A graph.json, or a saved map. Only the second needs torch."""
    if path.suffix != SUFFIX:
        return load_graph(path)
    from nopa_ros.mapper import Mapper

    return Mapper.load(path).graph()
