"""Moves the map with its keyframes. Everything moves at once; fitting and joining are shared out over frames."""

import numpy as np
import torch

from nopa_ros.config import Config
from nopa_ros.fusion.joining import join_all, share_together
from nopa_ros.fusion.methods.parts import assemble
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.columns import ROW
from nopa_ros.map.lost import Lost
from nopa_ros.map.objects import Objects
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.naming.masking import floor_under
from nopa_ros.slam.carry import carry, index_motions
from nopa_ros.slam.doubles import PARTED_M, candidates, doubles

_BATCH = 256  # Objects that are copied at a time, which keeps the copies in the processor's cache.
_FITS_PER_FRAME, _PAIRS_PER_FRAME = 200, 200


class Mover:
    def __init__(self, config: Config, scene: SceneMap) -> None:
        self._scene, self._config = scene, config
        # What is left to do, by id and slot. An object may go, and another take its slot, before its turn comes.
        self._unfitted = np.zeros((0, 1, 2), int)
        self._pairs = np.zeros((0, 2, 2), int)

    def configure(self, config: Config) -> None:
        self._config = config

    def warm_up(self) -> None:
        nothing = self._scene.objects.take(np.zeros(0, int))
        carry(nothing, index_motions(np.ones(1, int)), np.zeros((0, 4, 4)), np.zeros((0, 3)))
        share_together(*np.zeros(2, ROW))

    def move(self, keyframes: np.ndarray, motions: np.ndarray) -> None:
        """Move these rows of the table of keyframes by (N, 4, 4) `motions` in the map's frame, with what they saw."""
        if not len(keyframes):
            return
        scene, table, revised = self._scene, self._scene.objects, keyframes.copy()
        revised["map_T_camera"] = motions @ keyframes["map_T_camera"]
        revised["level_z"] += revised["map_T_camera"][:, 2, 3] - keyframes["map_T_camera"][:, 2, 3]
        scene.apply(MapChange(revised_keyframes=revised))

        places, motions = index_motions(keyframes["number"]), np.concatenate([[np.eye(4)], motions])
        slots = np.flatnonzero(table.alive & (table.rows["last_keyframe"] >= keyframes["number"][0]))
        shifts = np.zeros((len(table.alive), 3))
        for first in range(0, len(slots), _BATCH):
            objects = table.take(slots[first : first + _BATCH])
            carry(objects, places, motions, own_shifts := np.empty((len(objects.slots), 3)))
            shifts[objects.slots] = own_shifts
            scene.apply(MapChange(objects=objects, sets_shapes=True))
        returned = self._bring_back(keyframes["number"], places, motions)
        shifts = np.concatenate([shifts, np.zeros((len(table.alive) - len(shifts), 3))])
        shifts[returned] = np.inf  # Whatever has taken its place may be its double.
        slots = np.r_[slots, returned]
        unfitted = slots[table.rows["unfitted"][slots] >= 1, None]
        self._unfitted = np.concatenate([self._unfitted, self._named(unfitted)])
        with np.errstate(invalid="ignore"):
            pairs = candidates(scene, slots[np.linalg.norm(shifts[slots], axis=1) > PARTED_M / 2], shifts)
        self._pairs = np.concatenate([self._pairs, self._named(pairs)])

    def meet(self, slots: np.ndarray) -> None:
        """These objects were mapped apart from the others, and are to be joined with their doubles among them."""
        shifts = np.zeros((len(self._scene.objects.alive), 3))
        shifts[slots] = 2 * PARTED_M
        self._pairs = np.concatenate([self._pairs, self._named(candidates(self._scene, slots, shifts))])

    def _named(self, slots: np.ndarray) -> np.ndarray:
        return np.stack([self._scene.objects.rows["id"][slots], slots], -1)

    def _bring_back(self, numbers: np.ndarray, places: np.ndarray, motions: np.ndarray) -> np.ndarray:
        """Restore the objects that were removed by views which, it now turns out, looked elsewhere. Returns slots."""
        scene, kept, returning = self._scene, list[Lost](), list[Lost]()
        for lost in scene.lost:
            if lost.keyframe >= numbers[0]:
                centre = np.r_[lost.item.rows["centre"][0], 1]
                carry(lost.item, places, motions, np.empty((1, 3)))
                looked_at = motions[numbers.searchsorted(lost.keyframe, "right")] @ centre
                if np.linalg.norm(looked_at[:3] - lost.item.rows["centre"][0]) > PARTED_M:
                    returning.append(lost)
                    continue
            kept.append(lost)
        scene.lost[:] = kept
        slots = scene.objects.free_slots(len(returning))
        if returning:
            _, *columns = map(np.concatenate, zip(*(lost.item for lost in returning), strict=True))
            objects = Objects(slots, *columns)
            objects.rows["seen_through"] = 0
            scene.apply(MapChange(objects=objects, returned=returning))
        return slots

    def finish(self) -> None:
        while len(self._unfitted) or len(self._pairs):
            self.work(np.eye(4))

    def work(self, map_T_camera: np.ndarray) -> None:
        """Do a frame's share, starting with what is nearest to the camera."""
        scene = self._scene
        if len(self._unfitted):
            slots, self._unfitted = self._next(self._unfitted, _FITS_PER_FRAME, map_T_camera)
            objects = scene.objects.take(np.unique(slots))
            self._fit(objects)
            scene.apply(MapChange(objects=objects))
        if len(self._pairs):
            pairs, self._pairs = self._next(self._pairs, _PAIRS_PER_FRAME, map_T_camera)
            objects = scene.objects.take(np.unique(pairs))
            self._fit(objects)
            found = doubles(objects, objects.slots.searchsorted(pairs), scene.labels.rows)
            is_published = np.isin(objects.slots, believed_slots(scene, self._config.fusion))
            unwanted = _doubles_of_deleted(objects.rows, found)
            joined = _join_into_older(objects, found, unwanted, is_published)
            self._fit(objects)
            scene.apply(MapChange(objects=objects, joined=joined, removed=objects.slots[unwanted].tolist()))

    def _next(self, waiting: np.ndarray, count: int, map_T_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slots of the nearest entries whose objects are still there, and the other entries."""
        table, (ids, slots) = self._scene.objects, np.moveaxis(waiting, -1, 0)
        waiting = waiting[(table.alive[slots] & (table.rows["id"][slots] == ids)).all(1)]
        distances_m = np.linalg.norm(table.rows["centre"][waiting[:, 0, 1]] - map_T_camera[:3, 3], axis=1)
        waiting = waiting[distances_m.argsort(kind="stable")]
        return waiting[:count, :, 1], waiting[count:]

    def _fit(self, objects: Objects) -> None:
        """The floor in view says nothing about an object far away, so each keeps the floor that it stood on."""
        fit, rows = assemble(self._config, torch.device("cpu")).fit, objects.rows
        for index in np.flatnonzero(rows["unfitted"] >= 1):
            on_floor = rows["on_floor"][index]
            one = Objects(*(array[index : index + 1] for array in objects))
            fit(one, self._scene.labels.rows, floor_under(rows[index]))
            rows["on_floor"][index] = on_floor


def _doubles_of_deleted(rows: np.ndarray, pairs: list[list[int]]) -> np.ndarray:
    """The indices of those that are paired with an object that was deleted by hand."""
    ours, theirs = np.array(pairs + [pair[::-1] for pair in pairs], int).reshape(-1, 2).T
    return np.unique(ours[rows["deleted"][theirs] & (rows["edited_at"][ours] == 0)])


def _join_into_older(
    objects: Objects, pairs: list[list[int]], unwanted: np.ndarray, published: np.ndarray
) -> list[tuple[int, int]]:
    """The joined object takes the oldest id that was published, which is the one that users have had time to learn."""
    joined, ids = join_all(objects, pairs, unwanted), objects.rows["id"]
    for absorbed, kept in objects.slots.searchsorted(joined):
        older = (not published[absorbed], ids[absorbed]) < (not published[kept], ids[kept])
        if older and not objects.rows["edited_at"][kept]:
            ids[[kept, absorbed]], published[kept] = ids[[absorbed, kept]], published[absorbed]
    return joined
