"""The map, and its update with one frame, in the order of the paper's section 5."""

from dataclasses import dataclass

import numpy as np
import torch

from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.pose import level_frame
from nopa_ros.fusion import existence, joining
from nopa_ros.fusion.absorb import merge_particles, rounds
from nopa_ros.fusion.associate import Association, by_distribution, by_projection
from nopa_ros.fusion.boxes2d import distinct_boxes
from nopa_ros.fusion.compare import Comparison, compare
from nopa_ros.fusion.draws import Draw, make_draws
from nopa_ros.fusion.keyframes import Keyframes, Novelty
from nopa_ros.fusion.store import ObjectStore
from nopa_ros.fusion.view import View, upload
from nopa_ros.fusion.votes import RelationVotes

_POOR_BOX = 0.15  # of the best quality for its label: such a box lies mostly on other things, and starts no object
_MAX_VIEWS = 60  # that the particles stand for, so that they can still follow a change
_STRIDE_M, _SPEED_M_S = 0.4, 1.5  # of a moving object
_JOIN_EVERY, _SWEEP_EVERY = 2, 256  # keyframes
_REMEMBERED_MERGES = 1000


@dataclass(slots=True)
class _Step:
    """What the stages of one update share. D counts the boxes, M the known objects in view."""

    stamp_ns: int
    view: View
    draw: Draw
    labels: np.ndarray  #: (D,)
    scores: np.ndarray  #: (D,)
    lead: np.ndarray  #: (D,) the box that stands for each: itself, or a better one in the same place
    nested: np.ndarray  #: (D,)
    moving: np.ndarray  #: (D,)
    slots: np.ndarray  #: (M,)
    shares: np.ndarray  #: (M, labels) of each object's votes
    seen: Comparison


class SceneMap:
    """Works in a frame of its own, level and centred on the first camera, so that float32 is exact enough anywhere."""

    def __init__(self, config: Config) -> None:
        self.config, self.device = config.fusion, pick_device(config.device)
        self.store = ObjectStore(self.config.particles, self.device)
        self.votes, self.keyframes = RelationVotes(), Keyframes()
        self.map_T_world = np.eye(4)
        self.map_T_world[:3, :3] = level_frame(config.up_axis).T
        self.merged: dict[int, int] = {}
        self.keyframe = self.without_depth = 0
        self.has_relations = False  #: whether the 2D source predicts any
        self._draws = make_draws(config.seed, self.config.particles, self.config.foreground, self.device)

    @torch.inference_mode()
    def update(self, frame: Frame, graph: SceneGraph2D) -> None:
        config, store = self.config, self.store
        self.has_relations |= graph.relations is not None
        novelty = self.keyframes.judge(frame) if config.keyframes else Novelty.MOVED
        if novelty is Novelty.NONE:
            return
        if not self.keyframe:
            self.map_T_world[:3, 3] = self.map_T_world[:3, :3] @ -frame.world_T_camera[:3, 3].round()
        self.keyframe += 1
        self._forget(frame.stamp_ns)

        step = self._observe(frame, graph)  # 5.1: lift, and measure against the map
        rows = store.rows.take(step.slots)
        association = self._associate(step, rows)  # 5.2: Hellinger, then MMD
        if novelty is Novelty.MOVED:
            rows["dwell"], rows["on_trial"] = 0, False
        lost = self._miss(step, rows, association.match)
        targets = self._spawn(step, association.match)
        counted = self._absorb(step, association.match, targets)  # eq. 12
        self._vote(graph, step.labels, targets[step.lead], counted[step.lead])  # 5.3
        self._cluster(step, association, targets)
        self._remove(lost)
        if config.joining and self.keyframe % _JOIN_EVERY == 0:
            self._join_fragments(step, association.match)

    def _observe(self, frame: Frame, graph: SceneGraph2D) -> _Step:
        config, store = self.config, self.store
        view = View(frame, self.map_T_world @ frame.world_T_camera, config, self.device)
        draw, labels = self._draws[self.keyframe % len(self._draws)], store.label_indices(graph.labels)
        moving = np.array([label.casefold() in config.moving_classes for label in graph.labels], bool)
        # The paper compares with every object; one that is far outside the view is beyond its Hellinger band.
        slots = view.in_frustum(store.spheres, reach=1.0 if config.projection else 3.0)
        seen = compare(view.places(graph.boxes), store.read(slots), view, draw, config)
        store.locate(slots, seen.centres[len(labels) :], seen.spreads[len(labels) :])
        self.without_depth += len(labels) - int(np.count_nonzero(seen.quality))
        lead, nested = np.arange(len(labels)), np.zeros(len(labels), bool)
        if config.projection:
            own, (lead, nested) = lead, distinct_boxes(seen.mutual, labels, graph.scores)
            seen.quality *= lead == own
        votes = store.votes.take(slots, 0)
        shares = votes / (votes.sum(1, keepdims=True) + np.float32(1e-9))
        return _Step(frame.stamp_ns, view, draw, labels, graph.scores, lead, nested, moving, slots, shares, seen)

    def _associate(self, step: _Step, rows: np.ndarray) -> Association:
        seen = step.seen
        if not self.config.projection:
            return by_distribution(seen, step.labels[:, None] == step.shares.argmax(1), step.draw, self.config)
        agreement, movers = step.shares.T[step.labels], self.store.expiry_ns[step.slots] != 0
        followed: np.ndarray | bool = False
        if step.moving.any() or movers.any():
            agreement[step.moving[:, None] != movers] = -1
            elapsed_s = np.abs(step.stamp_ns - rows["last_seen_ns"]) / 1e9
            followed = movers & (seen.separations() < _STRIDE_M + _SPEED_M_S * elapsed_s)
        return by_projection(seen, agreement, rows["hits"], followed, step.draw, self.config)

    def _miss(self, step: _Step, rows: np.ndarray, match: np.ndarray) -> np.ndarray:
        """Returns the slots of the objects that are not there."""
        lost = step.slots[:0]
        if self.config.existence:
            missed = np.ones(len(rows) + 1, bool)
            missed[match] = False
            lost = step.slots[existence.count_absence(rows, missed[:-1], step.seen)]
        self.store.rows.put(step.slots, rows)
        return lost

    def _spawn(self, step: _Step, match: np.ndarray) -> np.ndarray:
        """Start objects from the unmatched boxes. Returns each box's slot, or -1."""
        store, seen = self.store, step.seen
        np.maximum.at(store.label_quality, step.labels, seen.quality)
        poor = _POOR_BOX * self.config.foreground * store.label_quality[step.labels]
        new = ((match < 0) & (seen.quality > poor)).nonzero()[0]
        targets = np.concatenate([step.slots, [-1]])[match]
        if len(new):
            targets[new] = slots = store.spawn(len(new), step.stamp_ns)
            store.write(slots, seen.lifted.index_select(0, upload(new, self.device)))
            store.locate(slots, seen.centres[new], seen.spreads[new])
        return targets

    def _absorb(self, step: _Step, match: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Record the sightings and merge the particles. Returns which boxes were new evidence."""
        store, evidence = self.store, np.zeros(len(targets), np.float32)
        for boxes in rounds(targets):
            slots = targets[boxes]
            rows = store.rows.take(slots)
            evidence[boxes] = counted = (rows["dwell"] < existence.MAX_DWELL) | (not self.config.keyframes)
            rows["views"] += counted
            rows["sightings"] += 1
            rows["last_seen_ns"], rows["last_keyframe"], rows["changed"] = step.stamp_ns, self.keyframe, True
            rows["farthest_m"] = np.maximum(rows["farthest_m"], step.seen.ranges[boxes])
            # Depth is more exact from near by, and a box holds less of the wall behind.
            weight = np.maximum(step.seen.ranges[boxes], 0.5) ** -2 if self.config.carving else np.float32(1)
            rows["weight"] = np.minimum(rows["weight"], _MAX_VIEWS * weight) + weight * counted
            share = counted * weight / rows["weight"]
            rows["confidence"] += share * (step.scores[boxes] - rows["confidence"])
            existence.count_sighting(rows)
            own = (~step.nested[boxes]).nonzero()[0]
            rows["recent"][own, rows["recent"].argmin(1)[own]] = self.keyframe
            store.rows.put(slots, rows)
            if (moving := step.moving[boxes]).any():
                share[moving] = 1
                store.expiry_ns[slots[moving]] = step.stamp_ns + int(self.config.moving_timeout_s * 1e9) or 1
                store.locate(slots[moving], step.seen.centres[boxes[moving]], step.seen.spreads[boxes[moving]])
            if len(old := (match[boxes] >= 0).nonzero()[0]):
                pairs = boxes[old], match[boxes[old]]
                merge_particles(store, slots[old], step.seen, pairs, share[old], step.view, step.draw, self.config)
        return evidence

    def _vote(self, graph: SceneGraph2D, labels: np.ndarray, slots: np.ndarray, counted: np.ndarray) -> None:
        """A duplicate box votes for the object of the box that stands for it."""
        voters = counted.nonzero()[0]
        np.add.at(self.store.votes, (slots[voters], labels[voters]), graph.scores[voters] + np.float32(1e-3))
        if graph.relations and len(voters):
            ids, fresh = np.where(slots >= 0, self.store.rows["id"][slots], -1).tolist(), counted.tolist()
            for s, o, predicate, _ in graph.relations:
                if ids[s] >= 0 and ids[o] >= 0 and (fresh[s] or fresh[o]):
                    self.votes.add(ids[s], ids[o], predicate)

    def _cluster(self, step: _Step, association: Association, targets: np.ndarray) -> None:
        """Objects that MMD found alike, but that stayed apart, form an affinity cluster (eq. 13)."""
        if association.affinity is None or self.config.clusters == "off":
            return
        boxes, columns = ((association.affinity > self.config.affinity_threshold) & (targets >= 0)[:, None]).nonzero()
        pairs = np.array([targets[boxes], step.slots[columns]]).T
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        if self.config.clusters == "merge":
            self._join(pairs, step.draw)
        else:
            for a, b in self.store.rows["id"][pairs].tolist():
                self.votes.link(a, b)

    def _join_fragments(self, step: _Step, match: np.ndarray) -> None:
        matched = (match >= 0).nonzero()[0]
        if len(pairs := step.slots[joining.suspects(step.seen, matched, match[matched], step.shares)]):
            self._join(joining.fragments(self.store, pairs), step.draw)

    def _join(self, pairs: np.ndarray, draw: Draw) -> None:
        if not len(pairs := pairs[self.store.alive[pairs].all(1)]):
            return
        for old, heir in self.store.rows["id"][np.array(joining.join(self.store, pairs, draw)).T].tolist():
            self.votes.retire(old, heir)
            self.merged[old] = heir
            if len(self.merged) > _REMEMBERED_MERGES:
                del self.merged[next(iter(self.merged))]

    def _forget(self, stamp_ns: int) -> None:
        """Moving objects that are out of date, also after a rewind, and now and then the unconfirmed."""
        store = self.store
        if len(movers := store.expiry_ns.nonzero()[0]):
            left_s = (store.expiry_ns[movers] - stamp_ns) / 1e9
            self._remove(movers[(left_s < 0) | (left_s > self.config.moving_timeout_s + 1)])
        if self.config.existence and self.keyframe % _SWEEP_EVERY == 0:
            self._remove((store.alive & existence.abandoned(store.rows, self.keyframe, self.config)).nonzero()[0])

    def _remove(self, slots: np.ndarray) -> None:
        if len(slots):
            self.store.remove(slots)
            for old in self.store.rows["id"][slots].tolist():
                self.votes.retire(old)
