"""The scene graph in a file of either kind."""

from collections.abc import Collection
from pathlib import Path

from nopa_ros.core.errors import blaming
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.overwriting import Kind, kind_of
from nopa_ros.storage.graph_file import read_graph_file
from nopa_ros.storage.graph_reader import ALL_DETAILS, Detail


def load_graph(path: Path | str, details: Collection[Detail] = ALL_DETAILS, only: int | None = None) -> SceneGraph:
    """A graph.json, or the graph of a saved map. A large one loads many times faster without some of its `details`.

    They are "particles", "embeddings", "photos", "seen" and "floors". With `only`, just the object of that id needs its
    own. What is left out may be empty, and is not checked.
    """
    path = Path(path)
    with blaming(f"cannot read {path}", OSError):
        kind = kind_of(path)
    if kind is Kind.GRAPH or (kind is not Kind.MAP and path.suffix not in Kind.MAP.suffixes):
        return read_graph_file(path, details, only)
    from nopa_ros.storage.saved_graph import saved_graph

    if graph := saved_graph(path, details, only):
        return graph
    from nopa_ros.mapper import Mapper  # This needs torch, and takes seconds.

    return Mapper.load(path).graph()


open_graph = load_graph
