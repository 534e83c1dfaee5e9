"""The baseline: one Gaussian for each object, after FROSS (Hou et al., ICCV 2025, section 3), on the CPU."""

from dataclasses import dataclass

import numpy as np
import torch

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import Box, Relation, SceneObject
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.fusion.hellinger import hellinger
from nopa_ros.fusion.votes import RelationVotes

_SAMPLE_STEP = 50  # pixels between the points that stand for an object in the evaluation


@dataclass
class _Blob:
    label: str
    score: float
    mean: np.ndarray
    cov: np.ndarray
    points: np.ndarray
    sightings: int = 1

    def absorb(self, other: "_Blob") -> None:
        share, offset = len(other.points) / (len(self.points) + len(other.points)), other.mean - self.mean
        self.cov = self.cov + share * (other.cov - self.cov) + share * (1 - share) * np.outer(offset, offset)
        self.mean, self.points = self.mean + share * offset, np.vstack([self.points, other.points])
        self.score, self.sightings = max(self.score, other.score), self.sightings + other.sightings


def _lift(frame: Frame, label: str, score: float, box: np.ndarray) -> _Blob | None:
    """The box as a uniform distribution at the depth of its centre, as deep as it is wide."""
    camera, rotation = frame.depth_camera, frame.world_T_camera[:3, :3]
    low, high = box.reshape(2, 2).clip(0, (camera.width - 1, camera.height - 1))
    centre, size = (low + high) / 2, high - low
    steps = [np.arange(int(c - s / 4), int(c + s / 4), _SAMPLE_STEP) for c, s in zip(centre, size, strict=True)]
    pixels = np.vstack([centre.astype(int), np.stack(np.meshgrid(*steps), -1).reshape(-1, 2)])
    depth = np.nan_to_num(frame.depth_m[pixels[:, 1], pixels[:, 0], None], posinf=0)
    if depth[0] <= 0 or size.min() <= 0:
        return None
    points = (np.c_[camera.rays(pixels), np.ones(len(pixels))] * depth) @ rotation.T + frame.world_T_camera[:3, 3]
    variances = np.square(size * depth[0] / (camera.fx, camera.fy)) / 12
    cov = rotation @ np.diag([*variances, variances.mean()]) @ rotation.T
    # As in FROSS, a pixel with no depth still counts, as a point at the camera. That costs it relationship recall.
    return _Blob(label, score, points[0], cov, points[1:] if len(points) > 1 else points)


class GaussianMap:
    def __init__(self, config: Config) -> None:
        self.config = config.fusion
        self._blobs: dict[int, _Blob] = {}
        self._votes, self._next_id = RelationVotes(), 0

    def update(self, frame: Frame, graph: SceneGraph2D) -> None:
        boxes, first = frame.camera.boxes_in(frame.depth_camera, graph.boxes), self._next_id
        self._next_id += len(boxes)
        lifted = (
            _lift(frame, *detection) for detection in zip(graph.labels, graph.scores.tolist(), boxes, strict=True)
        )
        new = {key: blob for key, blob in enumerate(lifted, first) if blob}
        self._blobs |= new
        for s, o, predicate, _ in graph.relations or ():
            if first + s in new and first + o in new:
                self._votes.add(first + s, first + o, predicate)
        waiting = list(new)
        while waiting:
            key = waiting.pop()
            if (nearest := self._nearest(key)) is not None:
                self._blobs[nearest].absorb(self._blobs.pop(key))
                self._votes.retire(key, nearest)
                waiting += [] if nearest in waiting else [nearest]

    def _nearest(self, key: int) -> int | None:
        peers = [other for other, blob in self._blobs.items() if blob.label == self._blobs[key].label and other != key]
        if not peers:
            return None
        blobs = [self._blobs[other] for other in (key, *peers)]
        means, covs = np.array([blob.mean for blob in blobs]), np.array([blob.cov for blob in blobs])
        distances = hellinger(torch.from_numpy(means), torch.from_numpy(covs), 1)[0].numpy()
        return peers[distances.argmin()] if distances.min() < self.config.hellinger_threshold else None

    def take(self) -> tuple[list[SceneObject], list[Relation], dict[int, int]]:
        objects = []
        for key, blob in self._blobs.items():
            centre, size = tuple(blob.mean.tolist()), tuple(np.sqrt(12 * blob.cov.diagonal()).tolist())
            box = Box(centre, size, (0.0, 0.0, 0.0, 1.0))
            objects.append(SceneObject(key, blob.label, blob.score, centre, blob.points, box, blob.sightings))
        won = sorted(self._votes.majorities(self._blobs, propagate=False))
        return objects, [Relation(m.subject, m.object, m.predicate, m.votes / m.total, "observed") for m in won], {}
