"""Large maps, made of copies of one room."""

import math
from itertools import product

import numpy as np

from nopa_ros.core.sketches import Sketches
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.keyframes import Keyframe
from nopa_ros.map.looks import Glance
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.map.sketch_table import SketchRow
from nopa_ros.mapper import Mapper

_EMBEDDING_SIZE, _PHOTO_BYTES = 768, 6750  # As those of the default models on a real scene.
_SKETCHES = 3500  # In all copies together, which leaves some of what a map keeps for later frames.
_BETWEEN_ROOMS_M = 1.0


def add_random_looks(mapper: Mapper, embedding_model: str) -> None:
    """An embedding and a photo for each object. They are noise, of the usual sizes."""
    scene, rng = mapper.map, np.random.default_rng(0)
    objects, glances = scene.objects.take(believed_slots(scene, mapper.config.fusion)), []
    for object_id, keyframe in objects.rows[["id", "last_keyframe"]].tolist():
        embedding = (rng.normal(size=_EMBEDDING_SIZE) / math.sqrt(_EMBEDDING_SIZE)).astype(np.float16)
        glances.append((object_id, Glance(1.0, keyframe, embedding, photo=rng.bytes(_PHOTO_BYTES))))
    scene.apply(MapChange(objects=objects, glances=glances, embedding_model=embedding_model))


def copy_objects(mapper: Mapper, shifts_m: np.ndarray, limit: int) -> None:
    """Copy the objects, with their relations and looks, by each of (N, 3) shifts, until there are `limit` in all."""
    scene = mapper.map
    slots, ballots = believed_slots(scene, mapper.config.fusion), dict(scene.relation_votes.ballots)
    for shift_m, start in zip(shifts_m.astype(np.float32), range(len(slots), limit, len(slots)), strict=False):
        copies = scene.objects.take(slots[: limit - start])
        copies = copies._replace(slots=scene.objects.free_slots(len(copies.slots)))
        copies.rows["centre"] += shift_m
        copies.views["origin"] += shift_m
        copies.particles["x"] += shift_m[0]
        copies.particles["y"] += shift_m[1]
        new_id = {old: new for new, old in enumerate(copies.rows["id"].tolist(), scene.next_id)}
        copies.rows["id"] = list(new_id.values())
        votes = [
            (new_id[subject], new_id[target], predicate, count)
            for (subject, target), ballot in ballots.items()
            if subject in new_id and target in new_id
            for predicate, count in ballot.items()
        ]
        looked_at = new_id.keys() & scene.looks.of.keys()
        glances = [(new_id[old], glance) for old in sorted(looked_at) for glance in scene.looks.of[old].glances]
        model = scene.looks.embedding_model
        scene.apply(MapChange(objects=copies, glances=glances, embedding_model=model))
        for vote in votes:
            scene.relation_votes.add(*vote)


def _copy_sketches(scene: SceneMap, sketches: Sketches, shifts_m: np.ndarray) -> None:
    """Each copy gets as many as there is room for. `sketches` are in the map's frame."""
    count = min(len(sketches.images), _SKETCHES // max(len(shifts_m), 1))
    sketches = sketches.subset(np.linspace(0, len(sketches.images) - 1, count).astype(int).tolist())
    for shift_m in shifts_m:
        for map_T_camera, bounds, image in zip(*sketches, strict=True):
            number, pose = scene.keyframes.count + 1, map_T_camera.copy()
            pose[:3, 3] += shift_m
            keyframe = Keyframe(*scene.keyframes.rows.item(-1))._replace(number=number, map_T_camera=pose)
            cell = (number,) * 6  # No camera's cell is like it.
            scene.apply(MapChange(keyframe=keyframe, sketch=SketchRow(cell, number, tuple(bounds), image)))


def build_on(mapper: Mapper, objects: int) -> None:
    """Put copies of the mapped room round it, with their floors and walls, up to `objects`."""
    scene = mapper.map
    sketches, rooms = scene.seen().moved(scene.map_T_world), objects / len(believed_slots(scene, mapper.config.fusion))
    spacing_m = np.ptp(sketches.points(step=8), axis=0) + _BETWEEN_ROOMS_M
    reach = math.ceil(math.sqrt(rooms) / 2)
    places = sorted(product(range(-reach, reach + 1), range(-reach, reach + 1), [0]), key=lambda xyz: math.hypot(*xyz))
    shifts_m = spacing_m * np.array(places[1 : math.ceil(rooms)]).reshape(-1, 3)
    _copy_sketches(scene, sketches, shifts_m[::-1])  # A floor plan is centred on the newest sketch.
    copy_objects(mapper, shifts_m, objects)
