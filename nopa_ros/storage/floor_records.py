"""Floor plans and rooms as the `floors` and `rooms` lists of a graph.json."""

import zlib
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from nopa_ros.core.blobs import to_text
from nopa_ros.core.errors import FrameError
from nopa_ros.core.floor_plan import FREE, MAX_SIDE_CELLS, OCCUPIED, UNKNOWN, FloorPlan, Room, Sheet
from nopa_ros.core.pose import pose_matrix, pose_parts
from nopa_ros.storage.record_types import FourNumbers, Point

RoomId = Annotated[int, Meta(ge=0, lt=2**31)]
_Side = Annotated[int, Meta(ge=1, le=MAX_SIDE_CELLS)]
_Index = Annotated[int, Meta(gt=-(2**40), lt=2**40)]


class _Grids(Struct, kw_only=True):
    rows: _Side
    columns: _Side
    cells: bytes  #: the zlib of one signed byte for each cell, as base64
    walls: bytes = b""  #: the same, with 1 for a wall and else 0
    heights_cm: bytes = b""  #: the same, with two bytes for each cell, the low one first

    def _grid(self, packed: bytes, dtype: str) -> np.ndarray:
        size = self.rows * self.columns * np.dtype(dtype).itemsize
        if len(data := zlib.decompressobj().decompress(packed, size + 1)) != size:
            raise ValueError("a plan in `floors` must have rows x columns cells")
        return np.frombuffer(data, dtype).reshape(self.rows, self.columns)

    def sheet(self, corner: tuple[int, int]) -> Sheet:
        cells = self._grid(self.cells, "i1")
        walls = self._grid(self.walls, "i1") if self.walls else np.zeros_like(cells)
        heights_cm = self._grid(self.heights_cm, "<i2") if self.heights_cm else np.zeros(cells.shape, np.int16)
        for grid, values in (cells, (UNKNOWN, FREE, OCCUPIED)), (walls, (0, 1)):
            if not np.isin(grid, values).all():
                raise ValueError(f"a plan in `floors` must have rows x columns cells, each one of {values}")
        return Sheet(corner, cells, walls > 0, heights_cm)


class _SheetRecord(_Grids):
    corner: tuple[_Index, _Index]


class FloorRecord(_Grids):
    position: Point
    orientation: FourNumbers
    cell_m: Annotated[float, Meta(gt=0, lt=1e9)]
    more: tuple[_SheetRecord, ...] = ()

    def build(self) -> FloorPlan:
        """Raises ValueError for a record that is damaged."""
        try:
            more = tuple(record.sheet(record.corner) for record in self.more)
            return FloorPlan(pose_matrix(self.position, self.orientation), self.cell_m, *self.sheet((0, 0))[1:], more)
        except (FrameError, zlib.error) as error:
            raise ValueError(f"a plan in `floors` is damaged: {error}") from error


class RoomRecord(Struct):
    id: RoomId
    label: str
    polygon: Annotated[list[Point], Meta(min_length=3)]
    storey: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    neighbors: tuple[RoomId, ...] = ()

    def build(self) -> Room:
        return Room(self.id, self.label, np.array(self.polygon), self.storey, self.neighbors)


def _grids(sheet: Sheet) -> dict[str, Any]:
    grids = {"cells": sheet.cells, "walls": sheet.walls, "heights_cm": sheet.heights_cm.astype("<i2")}
    packed = {name: to_text(zlib.compress(grid.tobytes())) for name, grid in grids.items()}
    return {"rows": sheet.cells.shape[0], "columns": sheet.cells.shape[1], **packed}


def floor_record(plan: FloorPlan) -> dict[str, Any]:
    position, orientation = pose_parts(plan.world_T_grid)
    return {
        "position": np.round(position, 4).tolist(),
        "orientation": np.round(orientation, 9).tolist(),  # A sheet may lie many kilometres from the origin.
        "cell_m": plan.cell_m,
        **_grids(plan.sheets[0]),
        "more": [{"corner": sheet.corner, **_grids(sheet)} for sheet in plan.more],
    }


def room_record(room: Room) -> dict[str, Any]:
    polygon = (room.polygon.round(4) + 0.0).tolist()
    return {"id": room.id, "label": room.label, "polygon": polygon, "storey": room.storey, "neighbors": room.neighbors}


def check_rooms(rooms: Sequence[Room], of_objects: set[int | None]) -> None:
    """Raises ValueError unless each id stands for one room."""
    ids = {room.id for room in rooms}
    if len(ids) < len(rooms):
        raise ValueError("two rooms have the same id")
    named = {key for key in of_objects if key is not None}.union(*(room.neighbors for room in rooms))
    if named - ids:
        raise ValueError(f"room {min(named - ids)} is named, but is not in `rooms`")
