"""Which known object each detection is (section 5.2)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from nopa_ros.config import FusionConfig
from nopa_ros.fusion.compare import Comparison
from nopa_ros.fusion.draws import Draw
from nopa_ros.fusion.mmd import mmd
from nopa_ros.fusion.view import download, upload

_FEW = 64  # particles of each set, where MMD only backs up other evidence
_SAME_LABEL = 0.2  # share of an object's votes
_MIN_IOU, _RELABEL_IOU = 0.3, 0.5
_NESTED, _NESTED_DISTANCE = 0.7, 0.97
_PART_SIZE, _PART_REACH = 0.8, 2.3  # in spreads of the whole
_LABEL_GAIN, _HITS_GAIN, _ENOUGH_HITS = 0.3, 0.4, 10


class Association(NamedTuple):
    match: np.ndarray  #: (D,) a column of the comparison, or -1
    affinity: np.ndarray | None  #: (D, M) eq. 13 for the pairs that MMD examined, else 0; None if there were none


def _stage_two(pairs: np.ndarray, seen: Comparison, draw: Draw, config: FusionConfig, step: int) -> np.ndarray | None:
    """(D, M) the affinity of `pairs`, from every `step`-th particle. A merge needs 0.5 (eq. 11 and 13)."""
    rows, columns = pairs.nonzero()
    if not len(rows) or not config.hellinger_margin:
        return None
    device, affinity = seen.lifted.device, np.zeros(pairs.shape, np.float32)
    a = seen.lifted[..., ::step].index_select(0, upload(rows, device))
    b = seen.known[..., ::step].index_select(0, upload(columns, device))
    partners = draw.partners if step == 1 else draw.partners[: 2 * a.shape[2]].argsort()
    affinity[rows, columns] = np.maximum(0, 1 - download(mmd(a, b, partners)) / (2 * config.mmd_threshold))
    return affinity


def by_distribution(seen: Comparison, same_class: np.ndarray, draw: Draw, config: FusionConfig) -> Association:
    """The paper's rule: the nearest object of the same class that passes eq. 11."""
    distance = np.where(same_class & (seen.quality > 0)[:, None], seen.hellinger, np.inf)
    merges = distance < config.hellinger_threshold - config.hellinger_margin
    band = ~merges & (distance <= config.hellinger_threshold + config.hellinger_margin)
    if (affinity := _stage_two(band, seen, draw, config, 1)) is not None:
        merges |= affinity >= 0.5
    if not merges.size:
        return Association(np.full(len(merges), -1), None)
    return Association(np.where(merges.any(1), np.where(merges, distance, np.inf).argmin(1), -1), affinity)


def _part_of(seen: Comparison) -> np.ndarray:
    """(D, M) a sliver within a larger object's reach, such as one leg of a table at the edge of the image."""
    count = len(seen.reach)
    small, large = seen.spreads[:count, None], seen.spreads[count:]
    return np.asarray((small < _PART_SIZE * large) & (seen.separations() < _PART_REACH * large))


def by_projection(
    seen: Comparison,
    agreement: np.ndarray,
    hits: np.ndarray,
    followed: np.ndarray | bool,
    draw: Draw,
    config: FusionConfig,
) -> Association:
    """One box to one object, by where the object falls in the image as well as by its distribution.

    Two partial views of a large object are far apart as distributions, but the part in view fills the box.
    `agreement` (D, M) is the share of an object's votes that the detection's label has, negative to forbid the pair.
    `hits` (M,) favours established objects, and `followed` (D, M) marks pairs within a moving object's stride.
    """
    distance, (iou, box_inside, object_inside), usable = seen.hellinger, seen.overlap, seen.quality > 0
    clear = distance < config.hellinger_threshold - config.hellinger_margin
    same = agreement > _SAME_LABEL
    nested = (np.maximum(box_inside, object_inside) > _NESTED) & (distance < _NESTED_DISTANCE)
    relabelled = clear & (iou > _RELABEL_IOU) & (agreement >= 0)
    accepted = (same & (clear | nested | followed | (iou > _MIN_IOU)) | relabelled) & usable[:, None]
    affinity, open_pairs = None, same & (usable > accepted.any(1))[:, None]
    if open_pairs.any():
        band = open_pairs & (distance <= config.hellinger_threshold + config.hellinger_margin)
        if (affinity := _stage_two(band, seen, draw, config, max(1, config.particles // _FEW))) is not None:
            accepted |= affinity >= 0.5
        accepted |= open_pairs & _part_of(seen)
    standing = np.minimum(hits, _ENOUGH_HITS) * (_HITS_GAIN / _ENOUGH_HITS) + 1.01
    rows, columns = linear_sum_assignment((iou - distance + _LABEL_GAIN * agreement + standing) * accepted, True)
    match = np.full(len(accepted), -1)
    match[rows] = np.where(accepted[rows, columns], columns, -1)
    return Association(match, affinity)
