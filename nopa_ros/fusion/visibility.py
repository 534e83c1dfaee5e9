"""What a depth image says about known objects: which of their particles it shows, hides, or sees through."""

from typing import NamedTuple

import torch
from torch import Tensor

from nopa_ros.fusion.view import View

_TOLERANCE_M, _TOLERANCE_PER_M = 0.04, 0.015  # between a particle's depth and the image's
_PIERCED = 0.2  # a thin part is often seen through by an error of pose alone


class Sight(NamedTuple):
    reach: Tensor  #: (M, 4, n) where the particles fall in the image
    marks: Tensor  #: (M, 2, n) 1 where the depth shows a surface at the particle; 1 where it shows one behind it
    extent: Tensor  #: (M, 4) the reach of the particles that are shown


def look(particles: Tensor, view: View) -> Sight:
    reach, depth = view.project(particles)
    gap = view.depth_at(reach[:, 2:], invalid=-1000).sub_(depth)
    tolerance = depth.mul_(_TOLERANCE_PER_M).add_(_TOLERANCE_M)
    shown = gap.abs().lt_(tolerance)
    extent = (reach + 2).mul_(shown[:, None]).amax(2).sub_(2)
    return Sight(reach, torch.stack([shown, gap.gt_(tolerance)], 1), extent)


def contradicted(sight: Sight, rows: Tensor, box_reach: Tensor) -> Tensor:
    """(B, n) how surely each particle of the objects at `rows` is not on its object, given its (B, 4, 1) box.

    A stray particle on the floor or on a neighbour is inside the box from one side, and outside it from another.
    """
    shown, pierced = sight.marks.index_select(0, rows).unbind(1)
    outside = sight.reach.index_select(0, rows).gt_(box_reach).amax(1)
    return outside.mul_(shown).add_(pierced, alpha=_PIERCED)
