"""A frame's detections lifted and set against the objects near them: all the batched geometry, fetched in one wait."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from nopa_ros.config import FusionConfig
from nopa_ros.fusion.boxes2d import Overlap, overlaps
from nopa_ros.fusion.draws import Draw
from nopa_ros.fusion.hellinger import fit_gaussians, hellinger
from nopa_ros.fusion.lift import lift
from nopa_ros.fusion.view import REACH, View, download
from nopa_ros.fusion.visibility import Sight, look


@dataclass(slots=True)
class Comparison:
    """D detections and M known objects. Arrays of length D + M list the detections first."""

    reach: np.ndarray  #: (D, 4) the boxes
    quality: np.ndarray  #: (D,) how many of each one's samples surely lie on its object; 0 if it has no depth
    lifted: Tensor  #: (D, 3, n)
    known: Tensor  #: (M, 3, n)
    centres: np.ndarray  #: (D + M, 3)
    spreads: np.ndarray  #: (D + M,) root mean square distance from the centre
    ranges: np.ndarray  #: (D + M,) from the camera
    hellinger: np.ndarray  #: (D, M)
    mutual: Overlap  #: of the boxes with each other
    overlap: Overlap  #: of each box with the box round each object's visible part
    sight: Sight
    shown: np.ndarray  #: (M,) the share of each object's particles
    pierced: np.ndarray  #: (M,)

    def separations(self) -> np.ndarray:
        """(D, M) between centres."""
        return np.asarray(cdist(self.centres[: len(self.reach)], self.centres[len(self.reach) :]))


def _download_all(parts: list[Tensor]) -> list[np.ndarray]:
    packed, arrays, start = download(torch.cat([part.flatten() for part in parts])), [], 0
    for part in parts:
        arrays.append(packed[start : (start := start + part.numel())].reshape(part.shape))
    return arrays


def compare(boxes: np.ndarray, known: Tensor, view: View, draw: Draw, config: FusionConfig) -> Comparison:
    count, reach = len(boxes), boxes * REACH
    sides = (reach[:, 2:] + reach[:, :2]) / view.focal[:2]
    sizes = np.sqrt(sides[:, 0] * sides[:, 1])
    lifted, weight = lift(boxes, sizes, view, draw, config.foreground)
    mean, cov = fit_gaussians(torch.cat([lifted, known]))
    sight = look(known, view)
    parts = [
        weight,
        mean,
        cov,
        hellinger(mean, cov, count),
        sight.reach.amax(2),
        sight.shown.sum(1),
        sight.pierced.sum(1),
    ]
    weights, centres, covariances, distances, extents, shown, pierced = _download_all(parts)
    overlap = overlaps(reach, np.concatenate([reach, extents]))
    return Comparison(
        reach=reach,
        quality=weights[:, 0] * (sizes > 0),
        lifted=lifted,
        known=known,
        centres=centres,
        spreads=np.sqrt(covariances.trace(0, 1, 2)),
        ranges=np.sqrt(np.square(centres - view.position).sum(1)),
        hellinger=distances,
        mutual=Overlap(*(part[:, :count] for part in overlap)),
        overlap=Overlap(*(part[:, count:] for part in overlap)),
        sight=sight,
        shown=shown / config.particles,
        pierced=pierced / config.particles,
    )
