"""Detections folded into the objects that they were matched with (eq. 12)."""

from collections.abc import Iterator

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.fusion.compare import Comparison
from nopa_ros.fusion.draws import Draw
from nopa_ros.fusion.resample import kde_resample, refresh
from nopa_ros.fusion.store import ObjectStore
from nopa_ros.fusion.view import View, upload
from nopa_ros.fusion.visibility import contradicted

_BOX_SLACK, _POSE_SLACK_M = 0.1, 0.01
_WIDEN = (np.eye(4) + _BOX_SLACK * np.tile(np.eye(2), (2, 2))).astype(np.float32)
_MAX_DISTANCE = 0.95  # a box that matches in the image alone was lifted onto something else


def rounds(targets: np.ndarray) -> Iterator[np.ndarray]:
    """The detections that have a target, in as few groups as keep each target to once a group."""
    waiting = (targets >= 0).nonzero()[0]
    while len(set(targets[waiting].tolist())) < len(waiting):
        first = np.unique(targets[waiting], return_index=True)[1]
        yield waiting[first]
        waiting = np.delete(waiting, first)
    if len(waiting):
        yield waiting


def merge_particles(
    store: ObjectStore,
    slots: np.ndarray,
    seen: Comparison,
    pairs: tuple[np.ndarray, np.ndarray],
    share: np.ndarray,
    view: View,
    draw: Draw,
    config: FusionConfig,
) -> None:
    """`pairs` are rows and columns of the comparison, the columns at `slots`. The rows get `share` of the weight."""
    (rows, columns), device = pairs, view.device
    old, new = store.read(slots), seen.lifted.index_select(0, upload(rows, device))
    if not config.carving:
        store.write(slots, kde_resample(old, new, upload(share, device), draw.partners, draw.quantiles))
        return
    reach = seen.reach.take(rows, 0) @ _WIDEN + _POSE_SLACK_M * view.focal / seen.ranges[rows, None]
    trusted = (seen.hellinger[rows, columns] < _MAX_DISTANCE) | (share >= 1)
    odds = contradicted(seen.sight, upload(columns, device), upload(reach[..., None], device))
    odds = odds.add_(upload(np.where(trusted, share, np.float32(-2))[:, None], device))
    store.write(slots, refresh(old, new, odds, draw.lottery))
