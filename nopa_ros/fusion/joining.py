"""Fragments of one object, found when a box covers both."""

import numpy as np
import torch

from nopa_ros.fusion.compare import Comparison
from nopa_ros.fusion.draws import Draw
from nopa_ros.fusion.resample import refresh
from nopa_ros.fusion.store import RECENT, ObjectStore
from nopa_ros.fusion.view import download, upload

_IN_BOX, _SHOWN, _MAX_DISTANCE, _ALIKE = 0.5, 0.1, 0.95, 0.15
_MAX_TOGETHER = 0.5
_PROBES, _TOUCH_M, _MIN_SHARED = 32, 0.15, 0.3


def suspects(seen: Comparison, detections: np.ndarray, columns: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(P, 2) columns: an object that took a box, and another of a like label that lies in that box too."""
    covered = (seen.overlap.b_inside[detections] > _IN_BOX) & (seen.hellinger[detections] < _MAX_DISTANCE)
    covered &= (shares[columns] @ shares.T > _ALIKE) & (seen.shown > _SHOWN)
    covered[np.arange(len(columns)), columns] = False
    taker, other = covered.nonzero()
    return np.array([columns[taker], other]).T


def _seen_together(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """From two (P, RECENT) lists of keyframes: the share of the shorter in which both had a box of their own."""
    shared = ((a[:, :, None] == b[:, None]).any(2) & (a > 0)).sum(1)  # a keyframe may be listed twice
    return np.asarray(shared / np.maximum(np.minimum((a > 0).sum(1), (b > 0).sum(1)), 1)).clip(0, 1)


def fragments(store: ObjectStore, pairs: np.ndarray) -> np.ndarray:
    """Those of the (P, 2) `pairs` of slots that share a surface: the more often seen side by side, the more of it."""
    together = _seen_together(*store.rows["recent"][pairs.T])
    keep = together <= _MAX_TOGETHER
    pairs, together = pairs[keep], together[keep]
    if not len(pairs):
        return pairs
    probes, surfaces = (
        store.read(pairs.ravel())[..., :: max(1, store.particles.shape[2] // _PROBES)],
        store.read(pairs[:, ::-1].ravel()),
    )
    probes, surfaces = probes - probes[..., :1], surfaces - probes[..., :1]
    nearest = torch.baddbmm(surfaces.square().sum(1, keepdim=True), probes.mT, surfaces, alpha=-2).amin(2)
    shared = download(nearest.add_(probes.square().sum(1)).lt_(_TOUCH_M**2).mean(1)).reshape(-1, 2).max(1)
    return pairs[shared >= _MIN_SHARED + together]


def join(store: ObjectStore, pairs: np.ndarray, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """Fold one of each of the (P, 2) pairs into the other. Returns the slots that were emptied and those that stay.

    The object with more sightings keeps its id. One that is in several pairs joins only in the first.
    """
    first = np.zeros(pairs.size, bool)
    first[np.unique(pairs, return_index=True)[1]] = True
    pairs = pairs[first.reshape(-1, 2).all(1)]
    sightings = store.rows["sightings"][pairs]
    stay, leave = np.where(sightings[:, :1] >= sightings[:, 1:], pairs, pairs[:, ::-1]).T.copy()
    kept, lost = store.rows[stay], store.rows[leave]
    share = (lost["weight"] / (lost["weight"] + kept["weight"]))[:, None].repeat(len(draw.lottery), 1)
    store.write(stay, refresh(store.read(stay), store.read(leave), upload(share, draw.lottery.device), draw.lottery))
    apart = 1 - _seen_together(kept["recent"], lost["recent"])
    for name in ("sightings", "hits", "views", "weight"):
        kept[name] = kept[name] + lost[name] * apart
    for name in ("last_seen_ns", "last_keyframe", "farthest_m"):
        kept[name] = np.maximum(kept[name], lost[name])
    for name in ("first_seen_ns", "misses"):
        kept[name] = np.minimum(kept[name], lost[name])
    kept["recent"] = np.sort(np.hstack([kept["recent"], lost["recent"]]), 1)[:, -RECENT:]
    kept["changed"] = True
    store.rows[stay] = kept
    store.votes[stay] += store.votes[leave]
    gap = np.linalg.norm(store.spheres[:3, stay] - store.spheres[:3, leave], axis=0)
    store.spheres[4, stay] = np.maximum(store.spheres[4, stay], gap + store.spheres[4, leave])
    store.remove(leave)
    return leave, stay
