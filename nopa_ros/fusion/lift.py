"""Boxes to particle sets (section 5.1), optionally from only the pixels that lie on the object."""

import numpy as np
import torch
from torch import Tensor

from nopa_ros.fusion.draws import Draw
from nopa_ros.fusion.resample import pick, systematic
from nopa_ros.fusion.view import View, constant, sample, upload

_GRID = 96  # cells across the image of the smallest box over each pixel
_SMALLER = 0.85  # a box claims pixels from one that is this much wider, not from its own duplicate
_DEPTH_WIDTHS, _DEPTH_SLACK_M = 0.8, constant(0.05)  # how far from its median depth an object reaches
_LIMITS = np.array([_SMALLER, _DEPTH_WIDTHS], np.float32)[:, None, None]
_LEVEL_M, _LEVELS = 0.05, 256  # bins of height, centred on the camera's
_BAND, _BANDS = 0.6, 10  # and of the logarithm of depth
_RING_SHARE = constant(0.02)
_DOUBT = constant(-5.0)  # each reason for doubt scales a pixel's weight by exp(_DOUBT)
_MIDDLE_LEVEL = constant(_LEVELS / 2)


def _smallest_boxes(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    smallest = np.zeros((_GRID, _GRID), np.float32)
    cells = ((boxes + 1) * (_GRID / 2)).astype(int).tolist()
    for size, (x1, y1, x2, y2) in sorted(zip(sizes.tolist(), cells, strict=True), reverse=True):
        smallest[y1 : y2 + 1, x1 : x2 + 1] = size
    return smallest[None, None]


def _on_level_surface(height: Tensor, depth: Tensor, valid: Tensor, view: View, draw: Draw) -> Tensor:
    """(D, S) 1 on a level surface that goes on into the ring round the box: the floor, a support, a table in front."""
    level = torch.add(_MIDDLE_LEVEL, height - view.height, alpha=1 / _LEVEL_M).clamp_(0, _LEVELS - 1)
    band = torch.add(draw.dither, depth.clamp(0.1, 10).log_(), alpha=1 / _BAND).floor_()
    cell = level.add_(band, alpha=_LEVELS).long()
    excess = valid.new_zeros(valid.shape[0], _LEVELS * _BANDS).scatter_add_(1, cell, valid * draw.contrast)
    return excess.gather(1, cell).gt_(_RING_SHARE)


def lift(boxes: np.ndarray, sizes: np.ndarray, view: View, draw: Draw, foreground: bool) -> tuple[Tensor, Tensor]:
    """(D, 3, n) particles for (D, 4) boxes, and (D,) the weight that each box's samples kept.

    `sizes` are the boxes' widths as angles. The particles of a box with no weight are finite and meaningless.
    """
    low, high = upload(boxes.reshape(-1, 2, 2, 1), view.device).unbind(1)
    places = torch.addcmul(low, high - low, draw.places)
    depth = view.depth_at(places, 0)
    valid = depth.sign().mul_(depth.clone().lt_(view.max_depth))
    points = view.unproject(places, depth.mul_(valid))
    weights = valid
    if foreground:
        # A doubtful pixel keeps a small weight, which tells only in a box that has no others, such as a rug's.
        smaller, reach = upload(_LIMITS * sizes[:, None], view.device).unbind(0)
        claimed = sample(upload(_smallest_boxes(boxes, sizes), view.device), places).lt_(smaller)
        doubts = claimed.add_(_on_level_surface(points.select(1, 2), depth, valid, view, draw))
        weights = doubts.mul_(_DOUBT).exp_().mul_(valid).mul_(draw.inner)
        middle = depth.gather(1, systematic(weights, draw.middles)[0]).median(1, keepdim=True).values
        weights.mul_(depth.sub_(middle).abs_().lt_(middle.mul_(reach).add_(_DEPTH_SLACK_M)))
    indices, total = systematic(weights, draw.quantiles)
    return pick(points, indices), total
