"""A frame's detections lifted and set against the objects near them: all the batched geometry, fetched in one wait."""

from dataclasses import dataclass

import numpy as np
import torch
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
    quality: np.ndarray  #: (D,) the share of each that surely lies on its object; 0 if it has no depth
    lifted: Tensor  #: (D, 3, n)
    known: Tensor  #: (M, 3, n)
    centres: np.ndarray  #: (D + M, 3)
    spreads: np.ndarray  #: (D + M,) root mean square distance from the centre
    ranges: np.ndarray  #: (D + M,) from the camera
    hellinger: np.ndarray  #: (D, M)
    overlap: Overlap  #: of each box with the box round each object's visible part
    sight: Sight
    shown: np.ndarray  #: (M,) the share of each object's particles
    pierced: np.ndarray  #: (M,)


def _download_all(parts: list[Tensor]) -> list[np.ndarray]:
    packed, arrays, start = download(torch.cat([part.reshape(-1) for part in parts])), [], 0
    for part in parts:
        arrays.append(packed[start : (start := start + part.numel())].reshape(part.shape))
    return arrays


def compare(boxes: np.ndarray, known: Tensor, view: View, draw: Draw, config: FusionConfig) -> Comparison:
    width, height = ((boxes[:, 2:] - boxes[:, :2]) / view.focal[:2]).T
    sizes = np.sqrt(width * height)
    lifted, weight = lift(boxes, sizes, view, draw, config.foreground)
    mean, cov = fit_gaussians(torch.cat([lifted, known]))
    sight = look(known, view)
    parts = [weight, mean, cov, hellinger(mean, cov, len(boxes)), sight.extent, sight.marks.sum(2)]
    weights, centres, covariances, distances, extents, marks = _download_all(parts)
    reach, (shown, pierced) = boxes * REACH, marks.T / config.particles
    return Comparison(
        reach=reach,
        quality=weights * (sizes > 0) / config.particles,
        lifted=lifted,
        known=known,
        centres=centres,
        spreads=np.sqrt(covariances.trace(0, 1, 2)),
        ranges=np.sqrt(np.square(centres - view.position).sum(1)),
        hellinger=distances,
        overlap=overlaps(reach, extents),
        sight=sight,
        shown=shown,
        pierced=pierced,
    )
