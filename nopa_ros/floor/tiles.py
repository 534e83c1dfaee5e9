"""A map's sketches as evidence for each storey. Only the tiles whose sketches have changed are worked out again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from nopa_ros.core.floor_plan import MAX_SIDE_CELLS, storey_at
from nopa_ros.core.sketches import COLUMNS, ROWS, Sketches
from nopa_ros.floor.evidence import CELL, CELL_M, TILE_CELLS, find_floor, find_obstacles
from nopa_ros.floor.readings import PIXEL, read_sketch
from nopa_ros.floor.storeys import Outline, find_storeys, floors_under, outline

_TILE_M = TILE_CELLS * CELL_M
# A storey is cut into sheets until each has no more than 64 m squared, or has tiles in this share of its rectangle.
_SMALL_SHEET_TILES, _FULL_SHARE = 400, 0.25
_MARGIN_TILES = 2  # Nothing that is worked out for a cell depends on what is farther away.
_HEIGHT_STEP_M = 0.04  # The floor under a camera is rounded, so that its tiles outlast a change by a hair.
_KEPT_SKETCHES = 512  # Whose pixels are kept for the next tiles.
_Sketch = tuple[bytes, bytes]  # Its image and its pose.
_Place = tuple[int, int]  # A tile's column and row.
_Tile = tuple[_Place, float, tuple[tuple[_Sketch, float], ...]]  # The highest step; each sketch with its floor.


class Evidence(NamedTuple):
    """Of one sheet of a storey, with a margin of its neighbours' cells."""

    map_T_grid: np.ndarray
    cells: np.ndarray  #: (rows, columns) of CELL
    own: tuple[slice, ...]  #: the rows and the columns without the margin


class Known(NamedTuple):
    """What has been worked out, by all that it depends on. So it is the same as if it had been worked out afresh."""

    outlines: Mapping[_Sketch, Outline] = {}
    tiles: Mapping[_Tile, np.ndarray] = {}


def _filled(
    sketches: Sketches, floors_z: np.ndarray, max_step_m: float, members: Mapping[_Place, list[int]]
) -> Iterator[np.ndarray]:
    """The cells of the tile at each place, from the sketches with those indices."""
    poses = sketches.world_T_cameras

    @lru_cache(_KEPT_SKETCHES)
    def pixels_of(index: int) -> bytes:
        pixels = np.zeros((ROWS, COLUMNS), PIXEL)
        read_sketch(sketches.depth_m(index), poses[index], sketches.bounds[index], max_step_m, pixels)
        return pixels.tobytes()

    for place, indices in members.items():
        cells, tile_T_cameras = np.zeros((TILE_CELLS, TILE_CELLS), CELL), poses[indices]
        tile_T_cameras[:, :2, 3] -= np.multiply(place, _TILE_M)
        pixels = np.frombuffer(b"".join(map(pixels_of, indices)), PIXEL).reshape(-1, ROWS, COLUMNS)
        find_floor(cells, pixels, tile_T_cameras, sketches.bounds[indices], floors_z[indices], max_step_m)
        find_obstacles(cells, pixels, tile_T_cameras, sketches.bounds[indices], max_step_m)
        yield cells


def warm_up() -> None:
    """Compile or load the loops now."""
    blank = Sketches(np.eye(4)[None], np.array([(-1.0, -1, 1, 1)]), [bytes(ROWS * COLUMNS)])
    list(_filled(blank, np.zeros(1), 0.0, {(0, 0): [0]}))


def _members(outlines: list[Outline]) -> dict[_Place, list[int]]:
    """The indices of the sketches that reach each tile."""
    reaches, members = np.floor(np.array([(*item.low, *item.high) for item in outlines]) / _TILE_M), defaultdict(list)
    for index, (left, bottom, right, top) in enumerate(reaches.astype(int).tolist()):
        for place in product(range(left, right + 1), range(bottom, top + 1)):
            members[place].append(index)
    return members


def _rectangles(places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first place, and that after the last, of rectangles that share out (N, 2) places with little waste."""
    first, end = places.min(0), places.max(0) + 1
    sides, longer = end - first, (end - first).argmax()
    is_snug = sides.prod(dtype=float) <= max(_SMALL_SHEET_TILES, len(places) / _FULL_SHARE)
    if is_snug and sides[longer] * TILE_CELLS <= MAX_SIDE_CELLS:
        yield first, end
    else:
        is_before = places[:, longer] < first[longer] + sides[longer] // 2
        yield from _rectangles(places[is_before])
        yield from _rectangles(places[~is_before])


def _sheets(tiles: Mapping[_Place, np.ndarray], floor_z: float) -> Iterator[Evidence]:
    """One at a time, since their cells take far more memory than the plan's."""
    places = np.array(list(tiles))
    for own_first, own_end in _rectangles(places):
        near = places[((places >= own_first - _MARGIN_TILES) & (places < own_end + _MARGIN_TILES)).all(1)]
        first, map_T_grid = near.min(0), np.eye(4)
        cells = np.zeros((near.max(0) - first + 1)[::-1] * TILE_CELLS, CELL)
        for place, (column, row) in zip(near.tolist(), (near - first) * TILE_CELLS, strict=True):
            cells[row : row + TILE_CELLS, column : column + TILE_CELLS] = tiles[tuple(place)]
        map_T_grid[:3, 3] = *(first * _TILE_M), floor_z
        own = map(slice, (own_first - first)[::-1] * TILE_CELLS, (own_end - first)[::-1] * TILE_CELLS)
        yield Evidence(map_T_grid, cells, tuple(own))


def gather(sketches: Sketches, max_step_m: float, known: Known) -> tuple[list[Iterator[Evidence]], Known]:
    """Each storey's evidence, lowest first, from sketches in the map's frame; and what to pass as `known` next time."""
    if not sketches.images:
        return [], Known()
    keys = [(image, pose.tobytes()) for image, pose in zip(sketches.images, sketches.world_T_cameras, strict=True)]
    outlines = [known.outlines.get(key) or outline(sketches, index) for index, key in enumerate(keys)]
    floors_z, cameras = find_storeys(outlines), sketches.world_T_cameras[:, :3, 3]
    storeys, tiles, evidence = storey_at(floors_z, cameras[:, 2]), dict[_Tile, np.ndarray](), []
    for storey, floor_z in enumerate(floors_z):
        if not len(own := np.flatnonzero(storeys == storey)):
            continue
        own_outlines = [outlines[index] for index in own]
        own_z = (floors_under(cameras[own], own_outlines, floor_z) / _HEIGHT_STEP_M).round() * _HEIGHT_STEP_M
        names = [(keys[index], z) for index, z in zip(own.tolist(), own_z.tolist(), strict=True)]
        members = _members(own_outlines)
        names_at = {place: (place, max_step_m, tuple(names[i] for i in indices)) for place, indices in members.items()}
        stale = {place: members[place] for place, name in names_at.items() if name not in known.tiles}
        fresh = dict(zip(stale, _filled(sketches.subset(own.tolist()), own_z, max_step_m, stale), strict=True))
        by_place = {place: fresh[place] if place in fresh else known.tiles[name] for place, name in names_at.items()}
        tiles |= {names_at[place]: cells for place, cells in by_place.items()}
        evidence.append(_sheets(by_place, floor_z))
    return evidence, Known(dict(zip(keys, outlines, strict=True)), tiles)
