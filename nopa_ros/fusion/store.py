"""The objects of a map, as columns. Particles live on the device; the numbers that steer the update, on the host."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nopa_ros.core.errors import MAX_LABELS, MAX_OBJECTS, FrameError
from nopa_ros.fusion.view import upload

RECENT = 32  #: sightings remembered, to tell whether two objects were seen side by side
_NOWHERE = -1e30
_RADIUS = 2.0  # in root mean square distances from the centre
ROW = np.dtype(
    [
        ("id", "i8"),
        ("sightings", "i8"),
        ("first_seen_ns", "i8"),
        ("last_seen_ns", "i8"),
        ("last_keyframe", "i8"),
        ("hits", "f4"),  # plain views with a detection, older ones fading
        ("misses", "f4"),  # and without one
        ("dwell", "f4"),  # keyframes counted since the camera last moved
        ("gone", "f4"),  # keyframes in a row in which depth saw through the object
        ("views", "f4"),  # hits that never fade
        ("weight", "f4"),  # of the views that the particles stand for
        ("farthest_m", "f4"),  # range of the farthest detection
        ("confidence", "f4"),  # the detector's mean score
        ("on_trial", "?"),  # the camera has not moved since the first sighting
        ("changed", "?"),  # since the last snapshot
        ("recent", "i4", RECENT),  # keyframe numbers
    ],
    align=True,
)


class ObjectStore:
    """An object keeps its slot for life; slots are reused, ids never."""

    def __init__(self, n: int, device: torch.device) -> None:
        self.labels: dict[str, int] = {}
        self.label_quality = np.zeros(8, np.float32)  #: the best quality of each label's boxes
        self.next_id = 0
        self.rows = np.zeros(0, ROW)
        self.alive = np.zeros(0, bool)
        self.votes = np.zeros((0, 8), np.float32)  #: (slot, label)
        self.expiry_ns = np.zeros(0, np.int64)  #: of a moving object; 0 for any other
        self.spheres = np.zeros((5, 0), np.float32)  #: x, y, z, 1, radius; that of an empty slot is never in view
        self.particles = torch.zeros(0, 3, n, device=device)

    def label_indices(self, labels: Sequence[str]) -> np.ndarray:
        if len(self.labels) + len(labels) > MAX_LABELS and len({*self.labels, *labels}) > MAX_LABELS:
            raise FrameError("too_many_labels", f"a map may have at most {MAX_LABELS} different labels")
        indices = np.array([self.labels.setdefault(label, len(self.labels)) for label in labels], np.intp)
        if len(self.labels) > self.votes.shape[1]:
            extra = len(self.labels) + 8 - self.votes.shape[1]
            self.votes = np.pad(self.votes, ((0, 0), (0, extra)))
            self.label_quality = np.pad(self.label_quality, (0, extra))
        return indices

    def _grow(self, extra: int) -> None:
        self.particles = torch.cat([self.particles, self.particles.new_zeros(extra, *self.particles.shape[1:])])
        self.rows = np.concatenate([self.rows, np.zeros(extra, ROW)])
        self.alive, self.expiry_ns = np.pad(self.alive, (0, extra)), np.pad(self.expiry_ns, (0, extra))
        self.votes = np.pad(self.votes, ((0, extra), (0, 0)))
        self.spheres = np.pad(self.spheres, ((0, 0), (0, extra)))
        self.spheres[3, -extra:], self.spheres[4, -extra:] = 1, _NOWHERE

    def spawn(self, count: int, stamp_ns: int) -> np.ndarray:
        """Slots for `count` new objects with no evidence and no particles yet."""
        while len(slots := (~self.alive).nonzero()[0][:count]) < count:
            if len(self.alive) >= MAX_OBJECTS:
                raise FrameError("map_full", f"the map has reached the limit of {MAX_OBJECTS} objects")
            self._grow(min(max(256, len(self.alive) // 2), MAX_OBJECTS - len(self.alive)))
        fresh = np.zeros(count, ROW)
        fresh["id"], fresh["first_seen_ns"] = np.arange(self.next_id, self.next_id + count), stamp_ns
        fresh["on_trial"] = True
        self.rows[slots], self.alive[slots], self.votes[slots] = fresh, True, 0
        self.next_id += count
        return slots

    def remove(self, slots: np.ndarray) -> None:
        self.alive[slots], self.expiry_ns[slots], self.spheres[4, slots] = False, 0, _NOWHERE

    def locate(self, slots: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> None:
        self.spheres[:3, slots], self.spheres[4, slots] = centres.T, _RADIUS * spreads

    def read(self, slots: np.ndarray) -> Tensor:
        return self.particles.index_select(0, upload(slots, self.particles.device))

    def write(self, slots: np.ndarray, particles: Tensor) -> None:
        self.particles.index_copy_(0, upload(slots, self.particles.device), particles)
