"""What the baselines share: each detection becomes a shape, and merges with the nearest shape of its class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from nopa_ros.config import Config, FusionConfig
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import Box, Relation, SceneObject
from nopa_ros.core.graph2d import SceneGraph2D, folded
from nopa_ros.graph.snapshot import Snapshot
from nopa_ros.map.votes import RelationVotes

S = TypeVar("S", bound="Shape")


class Shape(Protocol):
    points: np.ndarray  #: (N, 3), which stand for it in the evaluation

    def nearest(self: S, others: Sequence[S], config: FusionConfig) -> int | None:
        """The index of the shape to merge with, if any."""

    def absorb(self: S, other: S) -> None: ...

    def box(self) -> Box: ...


@dataclass
class _Node(Generic[S]):
    label: str
    score: float
    shape: S
    sightings: int = 1


class Baseline(Generic[S]):
    device = "cpu"

    def __init__(self, config: Config, lift: Callable[[Frame, np.ndarray, Config], S | None]) -> None:
        """`lift` takes a box in the depth image's pixels, and gives None where there is no depth."""
        self._config, self._lift = config, lift
        self._nodes: dict[int, _Node[S]] = {}
        self._spellings: dict[str, str] = {}
        self._votes, self._next_id = RelationVotes(), 0

    def configure(self, config: Config) -> None:
        self._config = config

    def stats(self) -> dict[str, Any]:
        return {}

    def update(self, frame: Frame, graph: SceneGraph2D) -> None:
        boxes, first_id = frame.camera.boxes_in(frame.depth_camera, graph.boxes), self._next_id
        self._next_id += len(boxes)
        new = {}
        for key, (label, score, box) in enumerate(
            zip(graph.labels, graph.scores.tolist(), boxes, strict=True), first_id
        ):
            if (shape := self._lift(frame, box, self._config)) is not None:
                new[key] = _Node(self._spellings.setdefault(folded(label), label), score, shape)
        self._nodes |= new
        for subject, target, predicate, _ in graph.relations or ():
            if first_id + subject in new and first_id + target in new:
                self._votes.add(first_id + subject, first_id + target, folded(predicate))
        # A shape that has grown may now reach another, so it is tried again.
        waiting = list(new)
        while waiting:
            if (heir := self._merge(waiting.pop())) is not None and heir not in waiting:
                waiting.append(heir)

    def _merge(self, key: int) -> int | None:
        node = self._nodes[key]
        peers = [other for other, peer in self._nodes.items() if peer.label == node.label and other != key]
        shapes = [self._nodes[other].shape for other in peers]
        if not peers or (nearest := node.shape.nearest(shapes, self._config.fusion)) is None:
            return None
        heir = self._nodes[peers[nearest]]
        heir.shape.absorb(node.shape)
        heir.score, heir.sightings = max(heir.score, node.score), heir.sightings + node.sightings
        del self._nodes[key]
        self._votes.retire(key, peers[nearest])
        return peers[nearest]

    def snapshot(self) -> Snapshot:
        objects = []
        for key, node in self._nodes.items():
            box = node.shape.box()
            objects.append(SceneObject(key, node.label, node.score, box.center, node.shape.points, box, node.sightings))
        won = sorted(self._votes.majorities(self._nodes, propagate=False))
        relations = [Relation(m.subject, m.object, m.predicate, m.votes / m.total, "observed") for m in won]
        return Snapshot(objects, relations, {}, [])


def box_along_axes(centre: np.ndarray, size: np.ndarray) -> Box:
    return Box(tuple(centre.tolist()), tuple(size.tolist()), (0.0, 0.0, 0.0, 1.0))


def unproject_pixels(frame: Frame, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 3) world points and (N,) depths of (N, 2) depth pixels. Where there is no reading, the depth is 0."""
    depth_m = np.nan_to_num(frame.depth_m[pixels[:, 1], pixels[:, 0]], posinf=0, neginf=0)
    rays = np.c_[frame.depth_camera.rays(pixels), np.ones(len(pixels))]
    return (rays * depth_m[:, None]) @ frame.world_T_camera[:3, :3].T + frame.world_T_camera[:3, 3], depth_m


def lift_grid(frame: Frame, box: np.ndarray, config: Config) -> np.ndarray:
    """(N, 3) world points from an even grid of about `fusion.particles` pixels of a box; none without depth."""
    camera, side = frame.depth_camera, round(config.fusion.particles**0.5)
    low, high = box.reshape(2, 2).clip(0, (camera.width, camera.height))
    if (high <= low).any():
        return np.zeros((0, 3))
    shares = np.stack(np.meshgrid(*[(np.arange(side) + 0.5) / side] * 2), -1).reshape(-1, 2)
    points, depth_m = unproject_pixels(frame, (low + shares * (high - low)).astype(int))
    return np.asarray(points[(config.fusion.min_depth_m < depth_m) & (depth_m < config.fusion.max_depth_m)])
