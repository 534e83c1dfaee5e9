"""A map remembers the graph.json that was written with it, so that an edit of the map reaches that file too."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.overwriting import Kind, kind_of
from nopa_ros.storage.graph_file import read_graph_file, save_graph
from nopa_ros.storage.map_file import read_map
from nopa_ros.storage.map_folder import SUFFIX
from nopa_ros.storage.map_saver import MapSaver
from nopa_ros.storage.saved_graph import saved_graph

if TYPE_CHECKING:
    from nopa_ros.mapper import Mapper

log = logging.getLogger("nopa")

_LINK = "graph_file"  # In the map's header: the map's own name, and the way from its folder to the graph.
_SAME_RUN = ("frames_fused", "fusion_ms_mean")  # No two runs have the same of these stats.


def save_with_link(saver: MapSaver, mapper: "Mapper", path: Path, graph_path: Path | None) -> None:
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


def _is_same_run(stats: Mapping[str, Any], graph: SceneGraph) -> bool:
    return all(stats.get(name) == graph.stats[name] for name in _SAME_RUN)


def linking_map(graph_path: Path) -> Path | None:
    """The map in a graph's folder whose edits reach that graph."""
    for path in sorted(filter(Path.is_file, graph_path.parent.glob(f"*{SUFFIX}"))):
        with suppress(NopaError):
            saved = saved_graph(path, ()) if linked_graph(path) == graph_path.resolve() else None
            if saved and _is_same_run(read_graph_file(graph_path, details=()).stats, saved):
                return path
    return None


def update_graphs(graph: SceneGraph, linked: Path | None, folder: Path) -> bool:
    """Whether it wrote the linked file again, which another run may have taken. Others may be kept on purpose."""
    is_written = False
    for path in sorted({*folder.glob("*.json"), *filter(None, [linked])}):
        stats = {}
        with suppress(NopaError, OSError):
            stats = dict(read_graph_file(path, details=()).stats) if kind_of(path) is Kind.GRAPH else {}
        if not _is_same_run(stats, graph):
            continue
        if path == linked:
            save_graph(replace(graph, stats=stats), path)
            is_written = True
        else:
            log.warning("%s still shows the map as it was; `nopa export MAP -o %s` writes it again", path, path.name)
    return is_written
