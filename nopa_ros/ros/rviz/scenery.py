"""The markers that say where one is: the floor, the rooms and the camera."""

import numpy as np
from visualization_msgs.msg import Marker

from nopa_ros.core.floor_plan import FREE, OCCUPIED, FloorPlan, Room
from nopa_ros.core.graph import SceneGraph
from nopa_ros.outputs.room_names import clearest_place
from nopa_ros.ros.rviz.captions import Caption
from nopa_ros.ros.rviz.marker_bytes import Packed, pack
from nopa_ros.ros.rviz.view import View

_WALL = OCCUPIED + 1  # The other occupied cells are furniture.
_FLOOR_COLORS = {FREE: (0.22, 0.28, 0.37), OCCUPIED: (0.14, 0.16, 0.2), _WALL: (0.5, 0.53, 0.58)}
_FLOOR_ALPHA = 0.7  # A lower storey shows through.
_MAX_STRIPS = 8000  # A floor that needs more is drawn with larger cells.
_ROOM_COLOR, _CAMERA_COLOR, _PATH_COLOR = (0.45, 0.8, 1.0), (0.4, 1.0, 0.6), (0.2, 0.42, 0.32)
_ROOM_TEXT = 1.5  # In labels' heights.
_ABOVE_FLOOR_M = 0.03
#: Among a camera's centre and the corners of its image, the ends of the pyramid's edges.
_PYRAMID_EDGES = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]


def _strips(chosen: np.ndarray) -> np.ndarray:
    """The runs of true cells along the rows, as (N, 4): left, bottom, right and top, in cells."""
    rows, columns = np.nonzero(np.diff(chosen, axis=1, prepend=False, append=False))
    return np.column_stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1])


def _halved(cells: np.ndarray) -> np.ndarray:
    """Of four cells, a wall wins over furniture, that over free floor, and that over the unknown."""
    even = np.pad(cells, [(0, size % 2) for size in cells.shape], "edge")
    return np.maximum.reduce([even[::2, ::2], even[1::2, ::2], even[::2, 1::2], even[1::2, 1::2]])


def floor_markers(storey: int, plan: FloorPlan) -> list[Packed]:
    """One marker each for the free floor, the furniture and the walls."""
    grids, cell_m = [np.where(sheet.walls, np.int8(_WALL), sheet.cells) for sheet in plan.sheets], plan.cell_m
    while sum(np.count_nonzero(np.diff(cells)) + len(cells) - 1 for cells in grids) > _MAX_STRIPS:
        grids, cell_m = list(map(_halved, grids)), 2 * cell_m
    markers, corners_m = [], [np.tile(sheet.corner[::-1], 2) * plan.cell_m for sheet in plan.sheets]
    for key, (state, color) in enumerate(_FLOOR_COLORS.items(), len(_FLOOR_COLORS) * storey):
        strips_m = np.vstack(
            [at + _strips(cells == state) * cell_m for at, cells in zip(corners_m, grids, strict=True)]
        )
        if len(strips_m):
            points = plan.in_world(strips_m[:, [0, 1, 2, 1, 2, 3, 0, 1, 2, 3, 0, 3]].reshape(-1, 2))
            colors = np.broadcast_to(color, points.shape)  # With a colour for each corner, RViz does not shade it.
            shape = Marker.TRIANGLE_LIST, color, (1, 1, 1)
            markers.append(pack("floor", key, *shape, points=points, colors=colors, alpha=_FLOOR_ALPHA))
    return markers


def room_outline(room: Room, view: View) -> Packed:
    ring = np.vstack([room.polygon, room.polygon[:1]]) + view.up * _ABOVE_FLOOR_M
    sides = np.hstack([ring[:-1], ring[1:]]).reshape(-1, 3)  # A line strip would twist at its corners.
    return pack("rooms", room.id, Marker.LINE_LIST, _ROOM_COLOR, (view.text_m / 8, 0, 0), points=sides)


def room_name(room: Room, plan: FloorPlan | None, view: View) -> Caption:
    place = clearest_place(room, plan, view.up)
    return Caption("room_names", room.id, room.label, tuple(place.tolist()), _ROOM_COLOR, _ROOM_TEXT)


def camera_markers(graph: SceneGraph, view: View) -> list[Packed]:
    """A ball where it is, the way that it has come, and a pyramid for the last view that the map has kept."""
    markers, seen = [], graph.sketches
    if len(graph.camera_path):
        shape = Marker.SPHERE, _CAMERA_COLOR, (0.7 * view.text_m,) * 3
        markers.append(pack("camera", 0, *shape, position=graph.camera_path[-1].tolist()))
    if len(graph.camera_path) > 1:
        shape = Marker.LINE_STRIP, _PATH_COLOR, (view.text_m / 12, 0, 0)
        markers.append(pack("path", 0, *shape, points=graph.camera_path))
    if len(seen.bounds):
        pose, (left, top, right, bottom) = seen.world_T_cameras[-1], seen.bounds[-1]
        corners = np.array([(0, 0, 0), (left, top, 1), (right, top, 1), (right, bottom, 1), (left, bottom, 1)])
        edges = 2.5 * view.text_m * corners[_PYRAMID_EDGES] @ pose[:3, :3].T + pose[:3, 3]
        markers.append(pack("camera", 1, Marker.LINE_LIST, _CAMERA_COLOR, (view.text_m / 7, 0, 0), points=edges))
    return markers


def camera_name(graph: SceneGraph) -> list[Caption]:
    return [Caption("camera", 2, "camera", tuple(here), _CAMERA_COLOR) for here in graph.camera_path[-1:].tolist()]
