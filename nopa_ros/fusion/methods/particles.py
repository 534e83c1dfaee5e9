"""Objects as particle sets: the paper's method (section 5) and the default one, which differ only in their parts."""

from typing import Any

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.device import pick_device
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D, folded
from nopa_ros.fusion.absorb import DetectorTraits, record_sightings
from nopa_ros.fusion.associate import NEW, UNUSED
from nopa_ros.fusion.carried import Carried
from nopa_ros.fusion.floor import find_floor
from nopa_ros.fusion.joining import join_all
from nopa_ros.fusion.lift import prepare_lift
from nopa_ros.fusion.methods.parts import assemble
from nopa_ros.fusion.moved import departures, recognise_moved
from nopa_ros.fusion.project import project_objects, slots_in_view
from nopa_ros.fusion.shot import Shot, make_shot
from nopa_ros.fusion.sketching import sketch_if_due
from nopa_ros.graph.snapshot import Snapshot, Snapshots
from nopa_ros.map.keyframes import Keyframe
from nopa_ros.map.objects import Objects
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.naming.second_looks import glances_of_detections

_SWEEP_EVERY = 256  # Keyframes between searches of the whole map for abandoned glimpses.
_MOVED_EVERY = 5  # Keyframes between searches for the objects that have gone from their places.
_SHADOWS_EVERY, _SHADOWS_WITHIN_M = 10, 6.0  # Keyframes between searches round the camera for shadows, and how far.


class ParticleMethod:
    def __init__(self, config: Config, scene: SceneMap) -> None:
        self.map, self._device = scene, pick_device(config.device)
        self.device = str(self._device)
        self._snapshots, self._carried = Snapshots(self.map), Carried(self.map)
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config, self._parts = config, assemble(config, self._device)
        self.map.labels.configure(config)

    def snapshot(self) -> Snapshot:
        return self._snapshots.take(self._config.fusion)

    def stats(self) -> dict[str, Any]:
        stats = {"keyframes": self.map.keyframes.count, "detections_without_depth": self.map.without_depth}
        return stats | ({"names_never_detected": names} if (names := self.map.labels.never_detected()) else {})

    def update(self, frame: Frame, graph: SceneGraph2D) -> None:
        scene, table, parts = self.map, self.map.objects, self._parts
        if (taken := self._take_keyframe(frame)) is None:
            return
        shot, keyframe = taken
        trials = scene.trials_of(keyframe.camera)
        self._forget(shot, trials)
        graph, shot = parts.leave_out_carried(self._carried, frame, graph, shot, keyframe)
        numbers = scene.labels.numbers(graph.labels)
        seen, labels = prepare_lift(frame, graph, numbers, parts.samples), scene.labels.rows

        # Lift the boxes (section 5.1), and find the known object of each (section 5.2).
        parts.lift(seen, shot, labels)
        known = table.take(slots_in_view(table.rows, table.under(trials), shot, parts.view_radii))
        sights = project_objects(known, shot)
        matches, alike = parts.associate(seen, known, sights, shot, labels, parts.test)

        # Work out what becomes of those objects and of the new ones, on copies.
        new = matches.tolist().count(NEW)
        objects = table.take(np.concatenate([known.slots, table.free_slots(new)])) if new else known
        first_new = len(known.slots), scene.next_id
        detector = DetectorTraits(graph.relations is not None, float(graph.usual_min_score))
        targets = record_sightings(objects, seen.detections, matches, shot, labels, first_new, detector)
        parts.merge(objects, seen, targets, sights, shot)
        parts.fit(objects, labels, shot.floor_z)
        lost = parts.judge_existence(objects, sights, shot, labels, self._config.fusion.min_detection_rate).nonzero()[0]
        cluster = [[targets[position], index] for position, index in alike if targets[position] not in (index, UNUSED)]
        to_link, to_join = parts.use_cluster(cluster)
        to_join += parts.find_fragments(objects, seen, matches, sights, labels).tolist()
        if joined := join_all(objects, to_join, lost):
            parts.fit(objects, labels, shot.floor_z)

        change = MapChange(
            keyframe=keyframe,
            reported_labels=numbers,
            without_depth=seen.detections["count"].tolist().count(0),
            objects=objects,
            glances=glances_of_detections(graph, objects, targets, shot.keyframe),
            embedding_model=graph.embedding_model,
            relation_votes=_relation_votes(graph, seen.detections, objects, targets),
            links=[objects.rows["id"][pair].tolist() for pair in to_link],
            joined=joined,
            removed=objects.slots[lost].tolist(),
            departed=departures(scene, objects, lost),
            sketch=sketch_if_due(frame, shot, keyframe.map_T_camera),
        )
        scene.apply(change)
        self._forget_movers(shot)
        if shot.keyframe % _MOVED_EVERY == 0:
            recognise_moved(scene, self._config.fusion)

    def _take_keyframe(self, frame: Frame) -> tuple[Shot, Keyframe] | None:
        """None if the frame brings nothing new."""
        scene = self.map
        if not scene.keyframes.count:
            map_T_world = scene.map_T_world.copy()
            map_T_world[:3, 3] = map_T_world[:3, :3] @ -frame.world_T_camera[:3, 3].round()
            scene.apply(MapChange(map_T_world=map_T_world))
        map_T_camera = scene.map_T_world.dot(frame.world_T_camera)
        camera = scene.keyframes.camera_index(frame.camera_name)
        if (novelty := self._parts.judge_frame(scene.keyframes, camera, frame.stamp_ns, map_T_camera)) is None:
            return None
        shot = make_shot(frame, map_T_camera, novelty, self._config)
        level_z, level_m2, floor_z = find_floor(shot, scene.keyframes_under(scene.trials_of(camera)))
        keyframe = Keyframe(shot.keyframe, shot.viewpoint, camera, shot.stamp_ns, map_T_camera, level_z, level_m2)
        return shot._replace(floor_z=floor_z), keyframe

    def _forget_movers(self, shot: Shot) -> None:
        """Remove those that are out of date, also after a rewind. One that stood still during a rest is seen first."""
        scene, table, timeout_ns = self.map, self.map.objects, self._config.fusion.moving_timeout_s * 1e9
        movers, last_seen_ns = table.moves.nonzero()[0].tolist(), table.rows["last_seen_ns"]
        stale = [slot for slot in movers if abs(shot.stamp_ns - int(last_seen_ns[slot])) > timeout_ns]
        if stale := [slot for slot in stale if not table.rows["edited_at"][slot]]:
            scene.apply(MapChange(removed=stale))

    def _forget(self, shot: Shot, trials: int) -> None:
        """Now and then, remove the false objects among those that are under these trials."""
        scene, table = self.map, self.map.objects
        if shot.keyframe % _SWEEP_EVERY == 0:
            abandoned = self._parts.abandoned(table.rows, shot.keyframe).nonzero()[0]
            scene.apply(MapChange(removed=abandoned[table.under(trials)[abandoned]].tolist()))
        if shot.keyframe % _SHADOWS_EVERY == 0:
            slots = table.slots_near(shot.origin, _SHADOWS_WITHIN_M)
            slots = slots[table.under(trials)[slots] & (table.rows["edited_at"][slots] == 0)]
            shadows = self._parts.find_shadows(table.rows, table.arrays["views"], slots, scene.labels.rows)
            cast_by = dict(shadows.tolist())
            scene.apply(MapChange(joined=[(shadow, real) for shadow, real in cast_by.items() if real not in cast_by]))


def _relation_votes(
    graph: SceneGraph2D, detections: np.ndarray, objects: Objects, targets: np.ndarray
) -> list[tuple[int, int, str]]:
    """The frame's relations between objects (section 5.3). A duplicate box speaks for the object of its lead."""
    if not graph.relations:
        return []
    ids, leads = objects.rows["id"].tolist(), detections["lead"]
    index, counts = targets[leads].tolist(), detections["counts"][leads].tolist()
    return [
        (ids[index[subject]], ids[index[target]], folded(predicate))
        for subject, target, predicate, _ in graph.relations
        if index[subject] >= 0 and index[target] >= 0 and (counts[subject] or counts[target])
    ]
