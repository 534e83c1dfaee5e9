"""The paper's fusion as anyone would first write it: NumPy, one pair at a time. A yardstick for speed and for tests."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from nopa_ros.config import FusionConfig
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.fusion.hellinger import FLOOR_M

Gaussian = tuple[np.ndarray, np.ndarray]


def fit(points: np.ndarray) -> Gaussian:
    return points.mean(0), np.cov(points.T, bias=True) + FLOOR_M**2 * np.eye(3)


def hellinger(a: Gaussian, b: Gaussian) -> float:
    offset, cov = a[0] - b[0], (a[1] + b[1]) / 2
    spread = np.linalg.det(cov) / np.sqrt(np.linalg.det(a[1]) * np.linalg.det(b[1]))
    return float(np.sqrt(max(0, 1 - np.exp(-offset @ np.linalg.solve(cov, offset) / 8 - np.log(spread) / 2))))


def kernel(x: np.ndarray, y: np.ndarray, variance: float) -> np.ndarray:
    return np.asarray(np.exp(-cdist(x, y, "sqeuclidean") / (2 * variance)))


def median_variance(union: np.ndarray, partners: np.ndarray) -> float:
    return max(float(np.sort(np.square(union - union[partners]).sum(1))[(len(union) - 1) // 2]), 1e-6)


def mmd(x: np.ndarray, y: np.ndarray, partners: np.ndarray) -> float:
    variance = median_variance(np.vstack([x, y]), partners)
    squared = kernel(x, x, variance).mean() + kernel(y, y, variance).mean() - 2 * kernel(x, y, variance).mean()
    return float(np.sqrt(max(squared, 0)))


@dataclass
class Node:
    label: str
    points: np.ndarray
    gaussian: Gaussian
    sightings: int = 1


class PlainFusion:
    def __init__(self, config: FusionConfig) -> None:
        self.nodes: list[Node] = []
        self.votes: Counter[tuple[int, int, str]] = Counter()
        self._config, self._rng = config, np.random.default_rng(0)

    def _lift(self, frame: Frame, box: np.ndarray) -> np.ndarray | None:
        camera, n = frame.depth_camera, self._config.particles
        pixels = self._rng.uniform(box[:2], box[2:], (n, 2)).astype(int).clip(0, (camera.width - 1, camera.height - 1))
        depth = frame.depth_m[pixels[:, 1], pixels[:, 0]]
        if not len(valid := np.flatnonzero(depth > 0)):
            return None
        chosen = np.resize(valid, n)
        points = np.c_[camera.rays(pixels[chosen]), np.ones(n)] * depth[chosen, None]
        return np.asarray(points @ frame.world_T_camera[:3, :3].T + frame.world_T_camera[:3, 3])

    def _match(self, new: Node) -> int | None:
        config, accepted = self._config, []
        for key, node in enumerate(self.nodes):
            if node.label == new.label:
                excess = (distance := hellinger(new.gaussian, node.gaussian)) - config.hellinger_threshold
                if excess < -config.hellinger_margin or (
                    excess <= config.hellinger_margin
                    and mmd(new.points, node.points, self._rng.permutation(2 * config.particles))
                    <= config.mmd_threshold
                ):
                    accepted.append((distance, key))
        return min(accepted)[1] if accepted else None

    def _merge(self, node: Node, new: Node) -> None:
        n, union = self._config.particles, np.vstack([node.points, new.points])
        prior, variance = np.repeat([node.sightings, 1], n), median_variance(union, self._rng.permutation(2 * n))
        step = max(1, n // 32)  # the same 64 kernels as the batched merge
        weights = prior * (kernel(union, union[::step], variance) @ prior[::step])
        node.points = union[self._rng.choice(2 * n, n, p=weights / weights.sum())]
        node.gaussian, node.sightings = fit(node.points), node.sightings + 1

    def add(self, frame: Frame, graph: SceneGraph2D) -> None:
        keys = {}
        for row, (label, box) in enumerate(zip(graph.labels, graph.boxes, strict=True)):
            if (points := self._lift(frame, box)) is not None:
                new = Node(label, points, fit(points))
                if (key := self._match(new)) is None:
                    key = len(self.nodes)
                    self.nodes.append(new)
                else:
                    self._merge(self.nodes[key], new)
                keys[row] = key
        self.votes.update(
            (keys[s], keys[o], name) for s, o, name, _ in graph.relations or () if s in keys and o in keys
        )
