"""The graph of a saved map, without the mapper: the outline that was saved with it, and details from its tables."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.pose import check_pose
from nopa_ros.core.sketches import Sketches
from nopa_ros.map.looks import Appearance, LookTable
from nopa_ros.map.objects import surface_points
from nopa_ros.map.sketch_table import SketchTable
from nopa_ros.storage.graph_file import outline_bytes
from nopa_ros.storage.graph_reader import Detail, collector_paused, read_graph
from nopa_ros.storage.look_state import import_looks
from nopa_ros.storage.map_file import MapState, read_map

log = logging.getLogger("nopa")
_OUTLINE = "graph"
_PARTICLE_FIELDS = ("x", "y", "z", "trusted")
#: How the names of the arrays begin that each detail comes from.
_ARRAYS_OF: dict[Detail, tuple[str, ...]] = {
    "particles": ("map_T_world", "rows.id", *(f"particles.{name}" for name in _PARTICLE_FIELDS)),
    "embeddings": ("looks.",),
    "photos": ("looks.",),
    "seen": ("map_T_world", "keyframes.", "sketches."),
    "floors": (),
}


def outline_arrays(snapshot: Callable[[], SceneGraph]) -> dict[str, np.ndarray]:
    """What to save beside a map's tables. A map opens without it, so a fault in the snapshot must not stop a save."""
    try:
        return {_OUTLINE: np.frombuffer(outline_bytes(snapshot()), np.uint8)}
    except Exception:
        log.exception("the map is saved without its graph")
        return {}


def _table(state: MapState, table: str, columns: Collection[str], rows: Any = slice(None)) -> np.ndarray:
    """Some columns of a table as records."""
    arrays = {name: state.arrays[f"{table}.{name}"][rows] for name in columns}
    shape = next(iter(arrays.values())).shape
    fields = [(name, array.dtype, array.shape[len(shape) :]) for name, array in arrays.items()]
    return np.rec.fromarrays(list(arrays.values()), fields, shape).view(np.ndarray)


def _map_T_world(state: MapState) -> np.ndarray:
    check_pose(state.arrays["map_T_world"])
    return state.arrays["map_T_world"]


def _particles(state: MapState, ids: list[int]) -> list[np.ndarray]:
    row_of, map_T_world = {key: row for row, key in enumerate(state.arrays["rows.id"].tolist())}, _map_T_world(state)
    points = surface_points(_table(state, "particles", _PARTICLE_FIELDS, [row_of[key] for key in ids]))
    if not np.isfinite(points).all():
        raise ValueError("the particles are not finite")
    return list((points - map_T_world[:3, 3]) @ map_T_world[:3, :3])


def _appearances(state: MapState, ids: list[int]) -> list[Appearance]:
    import_looks(looks := LookTable(), *state, len(state.values["labels"]))
    return [looks.of.get(key) or Appearance() for key in ids]


def _seen(state: MapState) -> Sketches:
    sketches, keyframes = SketchTable(), _table(state, "keyframes", ("number", "map_T_camera"))
    sketches.restore(state.arrays, keyframes)
    return sketches.in_world(keyframes, _map_T_world(state))


def _with_details(graph: SceneGraph, state: MapState, details: Collection[Detail], only: int | None) -> SceneGraph:
    wanted = [item for item in graph.everything if only is None or item.id == graph.merged.get(only, only)]
    ids = [item.id for item in wanted]
    appearances = _appearances(state, ids) if "embeddings" in details or "photos" in details else []
    columns: dict[str, list[Any]] = {}
    if "particles" in details:
        columns["particles"] = _particles(state, ids)
    if "embeddings" in details:
        columns["embedding"] = [appearance.embedding() for appearance in appearances]
    if "photos" in details:
        columns["photo"] = [appearance.photo for appearance in appearances]
    detailed = {
        item.id: replace(item, **{name: values[index] for name, values in columns.items()})
        for index, item in enumerate(wanted if columns else ())
    }
    objects = [detailed.get(item.id, item) for item in graph.objects]
    unconfirmed = [detailed.get(item.id, item) for item in graph.unconfirmed]
    sketches = _seen(state) if "seen" in details else Sketches()
    return replace(graph, objects=objects, unconfirmed=unconfirmed, sketches=sketches)


def labels_in_map(path: Path) -> dict[int, str]:
    """By id, also for hidden objects: the label that each was given by hand, or else the detector's."""
    values, arrays = read_map(path, ("rows.id", "rows.label", "rows.name"))
    numbers = np.where(arrays["rows.name"], arrays["rows.name"] - 1, arrays["rows.label"])
    return dict(zip(arrays["rows.id"].tolist(), (values["labels"][number]["name"] for number in numbers), strict=True))


@collector_paused()
def saved_graph(path: Path, details: Collection[Detail], only: int | None = None) -> SceneGraph | None:
    """None for a map that was saved without one. `details` and `only` are as in `read_graph`."""
    state = read_map(path, (_OUTLINE, *(start for detail in details for start in _ARRAYS_OF[detail])))
    if _OUTLINE not in state.arrays:
        return None
    try:
        outline = read_graph(state.arrays[_OUTLINE].data, {"floors"}.intersection(details))  # type: ignore[arg-type]
        return _with_details(outline, state, details, only)
    except (LookupError, TypeError, ValueError, OverflowError, FrameError) as error:
        raise NopaError(f"{path} is not a saved map, or is damaged: {error}") from error
