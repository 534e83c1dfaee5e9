"""What lies just outside a box: the surfaces that go on past it, and so are not its object's."""

import math

import numpy as np

from nopa_ros.fusion.compiled import inlined
from nopa_ros.fusion.floor import is_level
from nopa_ros.fusion.shot import Point, Shot, depths_at, to_map_axes, unproject

SIDE_SAMPLES = 10  #: Along each side of a box.
RING_SAMPLE = np.dtype([(name, "f8") for name in ("u", "v", "depth_m", "x", "y", "z")] + [("free", "?")], align=True)
#: A level or an upright plane: the points whose product with the normal is the offset.
PLANE = np.dtype([(name, "f8") for name in ("nx", "ny", "nz", "offset_m")], align=True)
_MAX_LEVELS, _MAX_WALLS = 3, 2  # The floor and two supports; a corner.
MAX_PLANES = _MAX_LEVELS + _MAX_WALLS
_GAP = 0.1  # From the box to the ring, as a share of the box's size. A detector's box may be that much too small.
_MIN_LEVEL_SAMPLES, _MIN_WALL_SAMPLES = 4, 7  # Fewer lie in one plane by chance.
_MIN_FRAME_SAMPLES = 3  # On each side of an opening.
_RECESS_M = 0.25  # A door or a pane lies no deeper than this in its wall.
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


@inlined
def _frames_the_box(plane: np.record, ring: np.ndarray) -> bool:
    """Whether an upright plane goes on past both the left and the right of the box."""
    left, right = ring[:SIDE_SAMPLES], ring[2 * SIDE_SAMPLES : 3 * SIDE_SAMPLES]
    on_left = on_right = 0
    for index in range(SIDE_SAMPLES):
        on_left += lies_in(plane, (left[index].x, left[index].y, left[index].z), left[index].depth_m)
        on_right += lies_in(plane, (right[index].x, right[index].y, right[index].z), right[index].depth_m)
    return not plane.nz and min(on_left, on_right) >= _MIN_FRAME_SAMPLES


@inlined
def close_opening(planes: np.ndarray, ring: np.ndarray, shot: Shot, places: np.ndarray, depths: np.ndarray) -> None:
    """Depth goes through a doorway, a window or a mirror, or is lost in it. Such readings move to the wall round it."""
    for plane in planes:
        if _frames_the_box(plane, ring):
            to_wall_m = plane.offset_m - plane.nx * shot.origin[0] - plane.ny * shot.origin[1]
            for sample in range(len(depths)):
                ray = to_map_axes(shot, places[sample, 0], places[sample, 1], 1.0)
                wall_m = to_wall_m / (plane.nx * ray[0] + plane.ny * ray[1])
                if 0 < wall_m < math.inf and not 0 < depths[sample] < wall_m + _RECESS_M:
                    depths[sample] = wall_m
            return


@inlined
def share_beyond(ring: np.ndarray, depth_m: float) -> float:
    beyond = 0
    for sample in ring:
        beyond += sample.depth_m > depth_m
    return beyond / len(ring)
