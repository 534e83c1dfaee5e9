"""What lies just outside a box: the surfaces that go on past it, and so are not its object's."""

import math

import numpy as np

from nopa_ros.fusion.compiled import inlined
from nopa_ros.fusion.floor import is_level
from nopa_ros.fusion.shot import Point, Shot, depths_at, unproject

SIDE_SAMPLES = 10  #: Along each side of a box.
RING_SAMPLE = np.dtype([(name, "f8") for name in ("u", "v", "depth_m", "x", "y", "z")] + [("free", "?")], align=True)
#: A level or an upright plane: the points whose product with the normal is the offset.
PLANE = np.dtype([(name, "f8") for name in ("nx", "ny", "nz", "offset_m")], align=True)
_MAX_LEVELS, _MAX_WALLS = 3, 2  # The floor and two supports; a corner.
MAX_PLANES = _MAX_LEVELS + _MAX_WALLS
_GAP = 0.1  # From the box to the ring, as a share of the box's size. A detector's box may be that much too small.
_MIN_LEVEL_SAMPLES, _MIN_WALL_SAMPLES = 4, 7  # Fewer lie in one plane by chance.
_MIN_WALL_M = 0.03  # Two points that are closer than this, seen from above, give no direction.
_THICKNESS_M = 0.015  # Of a plane, on each side, at close range.
_WALL_NOISE, _LEVEL_NOISE = 0.002, 0.0006  # Metres per square metre of range. Rays meet a level surface at a slant.


@inlined
def sample_ring(box: np.ndarray, shot: Shot, ring: np.ndarray) -> None:
    """Fill `ring` side by side: left, top, right, bottom. A sample is `free` until a plane explains it."""
    places = np.empty((len(ring), 2))
    for index in range(len(ring)):
        side, along = index // SIDE_SAMPLES, (index % SIDE_SAMPLES + 0.5) / SIDE_SAMPLES
        across = -_GAP if side < 2 else 1 + _GAP
        right, down = (across, along) if side % 2 == 0 else (along, across)
        places[index, 0], places[index, 1] = box[0] + right * (box[2] - box[0]), box[1] + down * (box[3] - box[1])
    depths = depths_at(shot, places)
    for index, sample in enumerate(ring):
        sample.u, sample.v, sample.depth_m = places[index, 0], places[index, 1], depths[index]
        sample.x, sample.y, sample.z = unproject(shot, sample.u, sample.v, sample.depth_m)
        sample.free = sample.depth_m > 0


@inlined
def _thickness_m(noise: float, depth: float) -> float:
    return _THICKNESS_M + noise * depth * depth


@inlined
def lies_in(plane: np.record, point: Point, depth: float) -> bool:
    distance_m = abs(plane.nx * point[0] + plane.ny * point[1] + plane.nz * point[2] - plane.offset_m)
    return bool(distance_m < _thickness_m(_LEVEL_NOISE if plane.nz else _WALL_NOISE, depth))


@inlined
def _members(plane: np.record, ring: np.ndarray) -> int:
    count = 0
    for sample in ring:
        count += sample.free & lies_in(plane, (sample.x, sample.y, sample.z), sample.depth_m)
    return count


@inlined
def _explain(plane: np.record, ring: np.ndarray) -> None:
    for sample in ring:
        sample.free &= not lies_in(plane, (sample.x, sample.y, sample.z), sample.depth_m)


@inlined
def _set_level(plane: np.record, z: float) -> None:
    plane.nx, plane.ny, plane.nz, plane.offset_m = 0.0, 0.0, 1.0, z


@inlined
def _set_wall(plane: np.record, a: np.record, b: np.record) -> bool:
    """Lay an upright plane through two samples, if they can give one."""
    length_m = math.sqrt((b.x - a.x) ** 2 + (b.y - a.y) ** 2)
    if not (a.free and b.free and length_m > _MIN_WALL_M):
        return False
    plane.nx, plane.ny, plane.nz = (a.y - b.y) / length_m, (b.x - a.x) / length_m, 0.0
    plane.offset_m = plane.nx * a.x + plane.ny * a.y
    return True


@inlined
def _find_wall(ring: np.ndarray, plane: np.record) -> bool:
    """Try pairs of samples that lie along one side, or on opposite sides, and keep the plane with the most members."""
    x, y, thickness_m, free = np.empty(len(ring)), np.empty(len(ring)), np.empty(len(ring)), 0
    for sample in ring:
        x[free], y[free], thickness_m[free] = sample.x, sample.y, _thickness_m(_WALL_NOISE, sample.depth_m)
        free += sample.free
    most, best = _MIN_WALL_SAMPLES - 1, (-1, -1)
    for first in range(1, len(ring), 3):
        for step in (SIDE_SAMPLES // 2, 2 * SIDE_SAMPLES):
            second, members = (first + step) % len(ring), 0
            if most < free and _set_wall(plane, ring[first], ring[second]):
                for index in range(free):
                    members += abs(plane.nx * x[index] + plane.ny * y[index] - plane.offset_m) < thickness_m[index]
            if members > most:
                most, best = members, (first, second)
    return best[0] >= 0 and _set_wall(plane, ring[best[0]], ring[best[1]])


@inlined
def find_planes(ring: np.ndarray, shot: Shot, probe_rad: float, planes: np.ndarray) -> int:
    """Fill `planes` with the floor, and with the supports and walls that the ring shows. Returns how many there are."""
    _set_level(planes[0], shot.floor_z)
    _explain(planes[0], ring)
    count = 1
    for index in range(0, len(ring), 2):
        sample = ring[index]
        if count < _MAX_LEVELS and sample.free and is_level(shot, sample.u, sample.v, sample.depth_m, probe_rad):
            _set_level(planes[count], sample.z)
            if _members(planes[count], ring) >= _MIN_LEVEL_SAMPLES:
                _explain(planes[count], ring)
                count += 1
    for _ in range(_MAX_WALLS):
        if not _find_wall(ring, planes[count]):
            break
        _explain(planes[count], ring)
        count += 1
    return count
