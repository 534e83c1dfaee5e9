"""Everything in a map, as plain values and named arrays, and back. Each declared column is an array of its own."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nopa_ros.core.pose import check_pose
from nopa_ros.core.vocabulary import Term
from nopa_ros.map.bearings import Bearings
from nopa_ros.map.departures import Departure
from nopa_ros.map.keyframes import KEYFRAME
from nopa_ros.map.rooms import RoomBook
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.storage.look_state import export_looks, import_looks

Values = dict[str, Any]
Arrays = dict[str, np.ndarray]
_MAX_REACH_M = 1e10  # Beyond any two poses.
_UNSAVED = ("trials",)  # A trial does not outlast its run.
_RANGES = ("height_m", "length_m", "width_m")
_TERMS = TypeAdapter(Term)
_NOT_NEGATIVE = ("votes.weight", "rows.half_size", "rows.hits", "rows.misses", "rows.id")


def _columns(table: str, records: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    return ((f"{table}.{name}", records[name]) for name in records.dtype.names or () if name not in _UNSAVED)


def _term_record(term: Term) -> Values:
    """JSON has no infinity, so the sizes are text."""
    return asdict(term) | {name: list(map(repr, getattr(term, name))) for name in _RANGES}


def _term(record: Values) -> Term:
    term = _TERMS.validate_python(record | {"synonyms": ()})
    if not all(0 <= low_m < high_m for low_m, high_m in (getattr(term, name) for name in _RANGES)):
        raise ValueError("a label's sizes are no ranges")
    return term


def export_state(scene: SceneMap, slots: np.ndarray) -> tuple[Values, Arrays]:
    """With the objects in these rising slots. It holds copies, which can be written while the map goes on."""
    values = {
        "labels": [_term_record(term) for term in scene.labels.terms],
        "labels_alone": sorted(scene.labels.alone),
        "weights": scene.weights.model_dump(),
        "cameras": list(scene.keyframes.cameras),
        "keyframes": scene.keyframes.count,
        "next_id": scene.next_id,
        "revision": scene.revision,
        "without_depth": scene.without_depth,
        "merged": list(scene.merged.items()),
        "ballots": [[*pair, dict(ballot)] for pair, ballot in scene.relation_votes.ballots.items()],
        "links": [[a, b] for a, others in scene.relation_votes.links.items() for b in others],
        "departed": [list(departure) for departure in scene.departed.values()],
        "bearings": scene.bearings and scene.bearings.export(),
        **scene.rooms.export(scene.room_names),
    }
    arrays = {
        "map_T_world": scene.map_T_world,
        "slots": slots,
        "labels.last_keyframe": scene.labels.rows["last_keyframe"],
    }
    arrays |= dict(_columns("keyframes", scene.keyframes.rows)) | scene.sketches.export()
    for table, records in scene.objects.arrays.items():
        arrays |= dict(_columns(table, records.take(slots, 0)))
    look_values, look_arrays = export_looks(scene.looks, arrays["rows.id"].tolist())
    return values | look_values, {name: array.copy() for name, array in arrays.items()} | look_arrays


def _fill(table: str, records: np.ndarray, arrays: Arrays) -> None:
    for name, column in _columns(table, records):
        saved = arrays[name]
        if saved.shape != column.shape or not np.can_cast(saved.dtype, column.dtype, "same_kind"):
            raise ValueError(f"{name} is not {column.shape} of {column.dtype}")
        if (
            saved.dtype.kind == "f"
            and not (np.abs(saved[saved != -np.inf] if name == "keyframes.level_z" else saved) < _MAX_REACH_M).all()
        ):
            raise ValueError(f"{name} is out of range")
        column[...] = saved


def _check(scene: SceneMap, arrays: Arrays) -> None:
    """The compiled loops trust their indices, so each one is checked here."""
    labels, ids = np.r_[arrays["rows.label"], arrays["votes.label"].ravel()], arrays["rows.id"]
    given = np.r_[arrays["rows.name"], arrays["rows.kept_name"]]
    labels = np.r_[labels, given[given != 0] - 1]
    if not ((labels >= 0) & (labels < len(scene.labels.terms))).all():
        raise ValueError("the labels do not match their votes")
    if any((arrays[name] < 0).any() for name in _NOT_NEGATIVE) or not (arrays["votes.weight"][:, 0] > 0).all():
        raise ValueError("ids, sizes, counts or votes are negative")
    if not (arrays["rows.half_size"] > 0).all():
        raise ValueError("a box has no size")
    if not ((arrays["rows.weight"] > 0) & (arrays["rows.sightings"] > 0)).all():
        raise ValueError("an object was never seen")
    if len(np.unique(ids)) < len(ids) or (ids >= scene.next_id).any():
        raise ValueError("an id is used twice")


def import_state(scene: SceneMap, values: Values, arrays: Arrays) -> None:
    """Fill an empty map. Raises LookupError, TypeError, ValueError or FrameError for a state that is not whole."""
    check_pose(arrays["map_T_world"])
    scene.map_T_world = arrays["map_T_world"].astype(float)
    scene.next_id, scene.revision = int(values["next_id"]), int(values["revision"])
    scene.without_depth = int(values["without_depth"])
    scene.merged = {int(retired): int(heir) for retired, heir in values["merged"]}
    for subject, target, ballot in values["ballots"]:
        for predicate, votes in dict(ballot).items():
            scene.relation_votes.add(int(subject), int(target), str(predicate), float(votes))
    for a, b in values["links"]:
        scene.relation_votes.link(int(a), int(b))

    for record in values["labels"]:
        scene.labels.add(_term(record))
    scene.labels.alone |= set(map(str, values["labels_alone"]))
    scene.labels.rows["last_keyframe"] = arrays["labels.last_keyframe"]
    import_looks(scene.looks, values, arrays, len(scene.labels.terms))
    _fill("keyframes", keyframes := np.zeros(len(arrays["keyframes.number"]), KEYFRAME), arrays)
    scene.keyframes.restore(keyframes)
    scene.sketches.restore(arrays, keyframes)
    scene.rooms, scene.room_names = RoomBook.restore(values)
    scene.departed = {departure.id: departure for departure in map(Departure.restore, values["departed"])}
    # A map stays open to a new up direction only if it was saved so, and the settings still leave it open.
    scene.bearings = scene.bearings and values["bearings"] and Bearings.restore(values["bearings"])
    scene.keyframes.cameras, scene.keyframes.count = [str(name) for name in values["cameras"]], int(values["keyframes"])

    # Each object returns to its slot, since the order of the slots breaks ties.
    slots = arrays["slots"].astype(np.int64, casting="same_kind")
    if slots.ndim != 1 or (np.diff(slots, prepend=-1) <= 0).any():
        raise ValueError("the slots are out of order")
    scene.objects.free_slots(int(slots.max(initial=-1)) + 1)
    objects = scene.objects.take(slots)
    for table in scene.objects.arrays:
        _fill(table, getattr(objects, table), arrays)
    _check(scene, arrays)
    scene.objects.put(objects)
    scene.erase_photos(objects.rows)
