"""A map remembers the graph.json that was written with it, so that an edit of the map reaches that file too."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.overwriting import Kind, kind_of
from nopa_ros.mapper import Mapper
from nopa_ros.storage.graph_file import read_graph_file, save_graph
from nopa_ros.storage.map_file import read_map
from nopa_ros.storage.map_saver import MapSaver

log = logging.getLogger("nopa")

_LINK = "graph_file"  # In the map's header: the map's own name, and the way from its folder to the graph.
_SAME_RUN = ("frames_fused", "fusion_ms_mean")  # No two runs have the same of these stats.


def save_with_link(saver: MapSaver, mapper: Mapper, path: Path, graph_path: Path | None) -> None:
    state, real = mapper.state(), path.resolve()
    if graph_path:
        state.values[_LINK] = [real.name, os.path.relpath(graph_path.resolve(), real.parent)]
    saver.save(state, path)


def linked_graph(path: Path) -> Path | None:
    """A copy of a map has none, since the graph belongs to the original."""
    real = path.resolve()
    match read_map(path, ()).values.get(_LINK):
        case [real.name, str(way)]:
            return Path(os.path.normpath(real.parent / way))
    return None


def update_graphs(graph: SceneGraph, linked: Path | None, folder: Path) -> None:
    """Write the linked file again, unless another run has taken it. Others of this run may be kept on purpose."""
    for path in sorted({*folder.glob("*.json"), *filter(None, [linked])}):
        stats = {}
        with suppress(NopaError, OSError):
            stats = dict(read_graph_file(path, details=()).stats) if kind_of(path) is Kind.GRAPH else {}
        if any(stats.get(name) != graph.stats[name] for name in _SAME_RUN):
            continue
        if path == linked:
            save_graph(replace(graph, stats=stats), path)
            print(f"wrote {path}")
        else:
            log.warning("%s still shows the map as it was; `nopa export MAP -o %s` writes it again", path, path.name)
