"""Particles that are on the wall behind their object, which views from one side cannot carve away."""

import numpy as np

from nopa_ros.fusion.compiled import inlined
from nopa_ros.fusion.shape import is_outside, reach_along

_GAP_M, _GAP_SHARE = 0.12, 0.2  # A gap is at least this wide, and at least this share of the side. It spans two bins.
_BINS = 12  # Enough to span the side.
_GAP_STRAYS = 0.005  # The share of the particles that may lie in a gap.
_MAX_BACKDROP = 0.25  # If a larger share lies behind the gap, that is the object's own back.


@inlined
def _last_bin_of_backdrop(counts: np.ndarray, total: int) -> int:
    """The bins run inwards from the far face. Returns -1 if there is no backdrop."""
    behind, last = 0.0, -1
    for index in range(len(counts) - 2):
        behind += counts[index]
        if behind <= _MAX_BACKDROP * total and counts[index + 1] + counts[index + 2] <= _GAP_STRAYS * total:
            last = index
    return last


@inlined
def distrust_backdrop(particles: np.ndarray, views: np.ndarray, faces: np.ndarray, yaw: float) -> bool:
    """Look behind a gap at each upright face that no view saw from outside. Returns whether anything was found."""
    found, bins = False, np.empty(len(particles), np.int64)
    for face in range(4):
        side_m, exposed = faces[face // 2 * 2] + faces[face // 2 * 2 + 1], False
        for view in views:
            exposed = exposed or (view.keyframe > 0 and is_outside(view.origin, faces, yaw, face))
        if exposed or side_m < _GAP_M:
            continue
        bin_m, counts, total = max(_GAP_SHARE * side_m, _GAP_M) / 2, np.zeros(_BINS), 0
        for place, particle in enumerate(particles):
            inward_m = faces[face] - reach_along(face, yaw, particle.x, particle.y, particle.z)
            bins[place] = min(max(int(inward_m / bin_m), 0), _BINS - 1)
            counts[bins[place]] += particle.trusted
            total += particle.trusted
        last = _last_bin_of_backdrop(counts, total)
        if last >= 0:
            found = True
            for place, particle in enumerate(particles):
                particle.trusted &= bins[place] > last
    return found
