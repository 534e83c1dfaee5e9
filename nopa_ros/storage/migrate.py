"""Saved maps of earlier versions, in the form of today's."""

import numpy as np
import orjson
from scipy.ndimage import zoom
from scipy.spatial.transform import Rotation

from nopa_ros.config import Config
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, folded
from nopa_ros.core.sketches import COLUMNS, DEPTH_OF_CODE_M, ROWS, code_of_each_mm
from nopa_ros.core.weights import built_in_weights
from nopa_ros.map.columns import ROW, best_votes
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.storage.map_file import MapState
from nopa_ros.storage.map_state import Arrays, Values, export_state
from nopa_ros.storage.verdict_2 import was_detected_often

_SAME_COLUMNS = (
    "id",
    "sightings",
    "first_seen_ns",
    "last_seen_ns",
    "last_keyframe",
    "hits",
    "misses",
    "farthest_m",
    "confidence",
)
_OTHER_COLUMNS = ("particles", "votes", "views", "recent", "on_trial", "expiry_ns")
_ANGLES, _TRIM, _MIN_HALF_M = 18, 0.02, 0.005  # Of the rule by which it fitted a box.
_NEW_IN_3 = ("vacated", "no_photo", "relief", "kept_name", "kept_score", "kept_sightings")
_USUAL_RELIEF = 0.25
_VIEW_WEIGHT = 0.2  # About that of one view today.


def _station_sketches(arrays: Arrays) -> Arrays:
    """Version 2 gave each station a lens, and one over the depth at half the size of a sketch."""
    if "stations.lens" not in arrays:
        return {}
    (fx, fy, cx, cy), inverse = arrays["stations.lens"].T, arrays["stations.sketch"]
    bounds = np.c_[(-0.5 - cx) / fx, (-0.5 - cy) / fy, (COLUMNS / 2 - 0.5 - cx) / fx, (ROWS / 2 - 0.5 - cy) / fy]
    doubled = [zoom(np.where(one > 0, one, np.nan), 2, order=1, mode="nearest", grid_mode=True) for one in inverse]
    depth_mm = np.nan_to_num(1000 / np.reshape(doubled, (-1, ROWS, COLUMNS))).astype(int)
    images = code_of_each_mm(0.0, float(DEPTH_OF_CODE_M[-1])).take(depth_mm, mode="clip")
    return {"stations.bounds": bounds, "stations.image": images}


def _was_published(old: Arrays, config: Config) -> np.ndarray:
    often = was_detected_often(old["hits"], old["misses"], config.fusion)
    return np.asarray(often & (old["sightings"] >= config.fusion.min_sightings))


def _box(particles: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The centre, half size and yaw that version 1 published for (3, n) particles: those of the shortest perimeter."""
    yaws, strays = np.arange(_ANGLES) * np.pi / 2 / _ANGLES, int(_TRIM * particles.shape[1])
    map_R_box = Rotation.from_rotvec(yaws[:, None] * (0, 0, 1)).as_matrix()
    reaches = np.sort(map_R_box.transpose(0, 2, 1) @ particles)
    low, high = reaches[..., strays], reaches[..., -1 - strays]
    best = (high - low).sum(1).argmin()
    return map_R_box[best] @ (low + high)[best] / 2, np.maximum((high - low)[best] / 2, _MIN_HALF_M), yaws[best]


def _from_version_1(values: Values, arrays: Arrays, config: Config) -> tuple[Values, Arrays]:
    """Version 1 kept no views, keyframes or boxes."""
    scene = SceneMap(config)
    numbers = scene.labels.numbers([str(name) for name in values["labels"]])
    if not all(np.isfinite(array).all() for array in arrays.values()) or arrays["votes"][:, len(numbers) :].any():
        raise ValueError("its numbers are not finite, or its labels do not match their votes")
    slots = np.flatnonzero(arrays["alive"].astype(bool) & arrays["votes"].any(1))
    old = {name: arrays[name][slots] for name in (*_SAME_COLUMNS, *_OTHER_COLUMNS)}
    objects = scene.objects.take(scene.objects.free_slots(len(slots)))
    rows = objects.rows
    for name in _SAME_COLUMNS:
        rows[name] = old[name]
    rows["evidence"], rows["news"], rows["moves"] = old["sightings"], old["views"], old["expiry_ns"] != 0
    rows["viewpoints"], rows["weight"] = np.where(old["on_trial"], 1, 2), _VIEW_WEIGHT * np.maximum(old["views"], 1)
    rows["established"] = _was_published(old, config) & ~old["on_trial"].astype(bool)
    rows["usual_score"] = USUAL_MIN_SCORE
    rows["recent"] = np.sort(old["recent"], 1)
    # Version 1 remembered that a single frame had an empty list of relations. Only votes show that it had real ones.
    rows["relation_sightings"] = old["sightings"] * bool(values["has_relations"] and values["ballots"])
    for axis, name in enumerate("xyz"):
        objects.particles[name] = old["particles"][:, axis]
    objects.particles["trusted"] = True
    for index, weights in enumerate(old["votes"]):
        rows["centre"][index], rows["half_size"][index], rows["yaw"][index] = _box(old["particles"][index])
        objects.votes[index] = best_votes((numbers[label], float(weights[label])) for label in weights.nonzero()[0])
    rows["label"] = objects.votes["label"][:, 0]
    rows["on_floor"] = scene.labels.rows["on_floor"][rows["label"]]
    scene.apply(MapChange(map_T_world=arrays["map_T_world"], objects=objects))
    scene.labels.rows["last_keyframe"] = values["keyframe"]

    new_values, new_arrays = export_state(scene, objects.slots)
    ballots = [
        [s, o, {folded(name): votes}] for s, o, ballot in values["ballots"] for name, votes in dict(ballot).items()
    ]
    kept = {name: values[name] for name in ("next_id", "without_depth", "merged", "links")}
    return values | new_values | kept | {"keyframes": values["keyframe"], "ballots": ballots}, arrays | new_arrays


def _from_version_2(values: Values, arrays: Arrays) -> tuple[Values, Arrays]:
    """Version 2 did not save the names that were looked for. What its graph shows was wanted for its own sake."""
    published = orjson.loads(arrays["graph"].tobytes())["objects"] if "graph" in arrays else []
    unset = np.zeros(len(arrays["slots"]), ROW)
    unset["relief"] = _USUAL_RELIEF
    new_arrays = {f"rows.{name}": unset[name] for name in _NEW_IN_3} | _station_sketches(arrays)
    departed = [[*departure, False] for departure in values["departed"]]
    alone, weights = [item["label"] for item in published], built_in_weights().model_dump()
    return values | {"labels_alone": alone, "departed": departed, "weights": weights}, arrays | new_arrays


def migrated(state: MapState, config: Config) -> MapState:
    """`config` is what the map was saved with."""
    match state.values["version"]:
        case 1:
            return MapState(*_from_version_1(*state, config))
        case 2:
            return MapState(*_from_version_2(*state))
    return state
