"""Boxes to particle sets (section 5.1), optionally from only the pixels that lie on the object."""

import numpy as np
import torch
from torch import Tensor

from nopa_ros.fusion.draws import RING, Draw
from nopa_ros.fusion.resample import pick, systematic
from nopa_ros.fusion.view import View, sample, upload

_GRID = 96  # cells across the image of the smallest box over each pixel
_SMALLER = 0.85  # a box claims pixels from one that is this much wider, not from its own duplicate
_LEVEL_M, _LEVELS = 0.03, 256  # bins of height, centred on the camera's
_RING_SHARE, _RING_RATIO = 0.08, 0.25  # of the ring at one height: at all, and relative to the box's inside
_DOUBT = 5.0  # each reason for doubt scales a pixel's weight by exp(-_DOUBT)
_DEPTH_SLACK_M, _DEPTH_WIDTHS = 0.05, 0.8  # how far from its median depth an object reaches


def _smallest_boxes(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    smallest = np.zeros((_GRID, _GRID), np.float32)
    cells = ((boxes + 1) * (_GRID / 2)).astype(int).tolist()
    for size, (x1, y1, x2, y2) in sorted(zip(sizes.tolist(), cells, strict=True), reverse=True):
        smallest[y1 : y2 + 1, x1 : x2 + 1] = size
    return smallest[None, None]


def _level_surfaces(height: Tensor, valid: Tensor, view: View) -> Tensor:
    """(D, n) 1 on a level surface that also fills the ring round the box: the floor, a support, a table in front."""
    n = height.shape[1] - RING
    level = (height - float(view.position[2] - _LEVELS / 2 * _LEVEL_M)).div_(_LEVEL_M).clamp_(1, _LEVELS - 2).long()
    level[:, n:].add_(_LEVELS)
    counts = valid.new_zeros(len(valid), 2 * _LEVELS).scatter_add_(1, level, valid)
    totals = counts.view(-1, 2, _LEVELS).sum(2, keepdim=True).add_(1)
    shares = torch.add(counts, counts.roll(1, 1).add_(counts.roll(-1, 1)), alpha=0.5).view(-1, 2, _LEVELS).div_(totals)
    inside, around = shares.unbind(1)
    return around.gt_(inside.mul_(_RING_RATIO).clamp_min_(_RING_SHARE)).gather(1, level[:, :n])


def lift(boxes: np.ndarray, sizes: np.ndarray, view: View, draw: Draw, foreground: bool) -> tuple[Tensor, Tensor]:
    """(D, 3, n) particles for (D, 4) boxes, and (D,) the total weight of each box's n samples.

    `sizes` are the boxes' widths as angles. The particles of a box with no weight are finite and meaningless.
    """
    n, corners = len(draw.quantiles), upload(boxes[..., None], view.device)
    places = torch.lerp(*corners.chunk(2, 1), draw.places)
    depth = view.depth_at(places, 0)
    depth = depth.mul_(depth.clone().le_(view.max_depth_m))
    points, valid = view.unproject(places, depth), depth.sign()
    weights = valid[:, :n]
    if foreground:
        # A doubtful pixel keeps a small weight, which tells only in a box that has no others, such as a rug's.
        limits = upload(np.multiply.outer(np.array([_SMALLER, _DEPTH_WIDTHS], np.float32), sizes[:, None]), view.device)
        claimed = sample(upload(_smallest_boxes(boxes, sizes), view.device), places[..., :n]).lt_(limits[0])
        weights = claimed.add_(_level_surfaces(points[:, 2], valid, view)).mul_(-_DOUBT).exp_().mul_(weights)
        middle = depth.gather(1, systematic(weights, draw.quantiles[:31])).median(1, keepdim=True).values
        weights = weights.mul_((depth[:, :n] - middle).abs_().lt_(middle.mul_(limits[1]).add_(_DEPTH_SLACK_M)))
    return pick(points, systematic(weights, draw.quantiles)), weights.sum(1)
