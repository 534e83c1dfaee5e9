"""What a depth image says about known objects: which of their particles it shows, hides, or sees through."""

from typing import NamedTuple

import torch
from torch import Tensor

from nopa_ros.fusion.view import View, constant

_TOLERANCE_M, _TOLERANCE_PER_M = constant(0.04), 0.015  # between a particle's depth and the image's
_PIERCED = 0.2  # a thin part is often seen through by an error of pose alone
_FAR, _NOWHERE = 1000.0, constant(-2)


class Sight(NamedTuple):
    reach: Tensor  #: (M, 4, n) where the particles that the depth shows fall in the image; far inside for the others
    pierced: Tensor  #: (M, n) 1 where the depth shows a surface behind the particle
    shown: Tensor  #: (M, n) 1 where it shows one at the particle


def look(particles: Tensor, view: View) -> Sight:
    reach, depth = view.project(particles)
    gap = view.depth_at(reach.narrow(1, 2, 2), invalid=-_FAR).sub_(depth)
    tolerance = torch.add(_TOLERANCE_M, depth, alpha=_TOLERANCE_PER_M)
    shown = gap.abs().lt_(tolerance)
    return Sight(torch.addcmul(_NOWHERE, reach.sub_(_NOWHERE), shown.unsqueeze(1)), gap.gt_(tolerance), shown)


def contradicted(sight: Sight, rows: Tensor, box_reach: Tensor) -> Tensor:
    """(B, n) how surely each particle of the objects at `rows` is not on its object, given its (B, 4, 1) box.

    A stray particle on the floor or on a neighbour is inside the box from one side, and outside it from another.
    """
    outside = sight.reach.index_select(0, rows).gt_(box_reach).amax(1)
    return outside.add_(sight.pierced.index_select(0, rows), alpha=_PIERCED)
