"""One box for each object, from a network's proposals. The work has fixed shapes, and stays on the device."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from nopa_ros.core.device import one_thread
from nopa_ros.core.errors import MAX_DETECTIONS
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.vocabulary import Term

#: Two boxes of one kind that overlap by more than this show one object.
_SAME_KIND_IOU = 0.5
#: Boxes of different kinds must overlap more, since a laptop may fill most of the box of its table.
_ANY_KIND_IOU = 0.8
#: At their usual thresholds, the models propose fewer boxes than this for an image.
_USUAL_CANDIDATES = 128
#: A round settles one more link in each chain of boxes that overlap. Real chains have two or three.
_CANDIDATES_FOR_A_ROUND = 16
#: The columns of a table of verdicts. A caller may add its own after them.
_BOX, _SCORE, _NAME, _KEPT, _UNSETTLED, VERDICT_COLUMNS = slice(4), 4, 5, 6, 7, 8


def kind_numbers(terms: Sequence[Term]) -> Tensor:
    """(N,) equal for the names of one kind."""
    return torch.from_numpy(np.unique([term.kind for term in terms], return_inverse=True)[1])


def _areas(starts: Tensor, ends: Tensor) -> Tensor:
    """Without `prod`, whose kernel CUDA compiles at its first use."""
    widths, heights = (ends - starts).clamp(min=0).unbind(-1)
    return widths * heights


def _overlaps(boxes: Tensor) -> Tensor:
    """(B, K, K) the IoU of each two of the (B, K, 4) boxes."""
    starts, ends = boxes.chunk(2, -1)
    shared = _areas(starts[:, :, None].maximum(starts[:, None]), ends[:, :, None].minimum(ends[:, None]))
    areas = _areas(starts, ends)
    return shared / (areas[:, :, None] + areas[:, None] - shared)


def _survivors(entrants: Tensor, are_doubles: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """(B, K) those of the boxes, best first, that are no double of a better survivor; and which are not yet settled.

    Once a round changes nothing, the result is that of greedy suppression (Cluster-NMS, Zheng et al., 2020).
    """
    beats, kept, before = are_doubles.triu(1), entrants, entrants
    for _ in range(rounds):
        kept, before = entrants & ~(beats & kept[:, :, None]).any(1), kept
    return kept, kept != before


def verdicts(
    boxes: Tensor, scores: Tensor, names: Tensor, kinds: Tensor, size: Sequence[int], min_score: float, candidates: int
) -> Tensor:
    """A (B, P, VERDICT_COLUMNS) table, best first, for (B, P, 4) corners, (B, P) scores and (B, P) indices of names.

    `size` is the images' height and width. Only the best `candidates` are compared, and others stay unsettled.
    """
    height, width = size
    boxes = torch.stack([boxes[..., 0::2].clamp(0, width), boxes[..., 1::2].clamp(0, height)], -1).flatten(-2)
    counts = (scores >= min_score) & (scores > 0) & (boxes[..., 2:] > boxes[..., :2]).all(-1)
    order = (scores * counts).argsort(dim=1, descending=True, stable=True)
    boxes, scores, names, counts = (
        boxes.take_along_dim(order[..., None], 1),
        *(column.gather(1, order) for column in (scores, names, counts)),
    )
    overlaps, kind = _overlaps(boxes[:, :candidates]), kinds[names[:, :candidates]]
    same_kind, rounds = kind[:, :, None] == kind[:, None], candidates // _CANDIDATES_FOR_A_ROUND
    kept, unsettled_in_kind = _survivors(counts[:, :candidates], same_kind & (overlaps > _SAME_KIND_IOU), rounds)
    kept, unsettled = _survivors(kept, overlaps > _ANY_KIND_IOU, rounds)
    kept, unsettled = (torch.cat([known, counts[:, candidates:]], 1) for known in (kept, unsettled | unsettled_in_kind))
    return torch.cat([boxes, torch.stack([scores, names.float(), kept.float(), unsettled.float()], -1)], -1)


def settled(table_for: Callable[[int], np.ndarray]) -> np.ndarray:
    """`table_for` gives the verdicts for a number of candidates. It is called again only for an unusual image."""
    candidates = _USUAL_CANDIDATES
    while (table := table_for(candidates))[..., _UNSETTLED].any():
        candidates *= 2
    return table


def kept_rows(table: np.ndarray) -> np.ndarray:
    """From the settled verdicts of one image: the box, the score and the name of each that is kept."""
    return np.asarray(table[table[:, _KEPT] > 0, :_KEPT])


@one_thread()
def together(rows: Sequence[np.ndarray], kinds: Tensor, size: Sequence[int]) -> list[np.ndarray]:
    """For each of some images, the `kept_rows` of several searches, without their doubles. `kinds` are on the host."""
    padded = pad_sequence([torch.from_numpy(part) for part in rows], batch_first=True)
    boxes, scores, names = padded[..., _BOX], padded[..., _SCORE], padded[..., _NAME].long()
    tables = settled(lambda candidates: verdicts(boxes, scores, names, kinds, size, 0.0, candidates).numpy())
    return list(map(kept_rows, tables))


def detections_of(kept: np.ndarray, terms: Sequence[Term]) -> SceneGraph2D:
    """From `kept_rows`. The background's names have served to suppress others, and go too."""
    named = [terms[int(name)] for name in kept[:, _NAME]]
    rows = [row for row, term in enumerate(named) if not term.background][:MAX_DETECTIONS]
    return SceneGraph2D.of([named[row].name for row in rows], kept[rows, _SCORE], kept[rows, _BOX])
