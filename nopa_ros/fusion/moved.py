"""Gives an object that was moved its id back, once its old place has been seen empty."""

from collections.abc import Iterator

import numpy as np

from nopa_ros.config import FusionConfig
from nopa_ros.graph.likeness import Thing, clear_pairs
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.departures import Departure
from nopa_ros.map.objects import Objects
from nopa_ros.map.scene_map import MapChange, SceneMap

_KNOWN = 4  # Evidence with which an object's size and label can be trusted.


def departures(scene: SceneMap, objects: Objects, lost: np.ndarray) -> list[Departure]:
    """Those of the objects at the indices `lost` that were well known until depth saw through them."""
    found, terms = [], scene.labels.terms
    for index in lost.tolist():
        row = objects.rows[index]
        if row["seen_through"] and row["evidence"] >= _KNOWN and not (row["moves"] or row["deleted"]):
            embedding = scene.looks.embedding(int(row["id"]))
            labels = terms[row["label"]].name, terms[row["name"] - 1].name if row["name"] else ""
            seen = int(row["first_seen_ns"]), int(row["last_keyframe"])
            looks = [] if embedding is None else embedding.tolist()
            size_m = (2 * row["half_size"]).tolist()
            found.append(Departure(int(row["id"]), *labels, size_m, *seen, looks, bool(row["no_photo"])))
    return found


def recognise_moved(scene: SceneMap, config: FusionConfig) -> None:
    """An object can be one that has gone only if it was first seen after that one was last seen."""
    if not scene.departed:
        return
    table, departed = scene.objects, list(scene.departed.values())
    slots = believed_slots(scene, config)
    kinds = scene.labels.rows["kind"][scene.labels.numbers([old.label for old in departed])]
    columns = table.rows[["label", "evidence", "first_keyframe", "edited_at"]]
    could_be = (scene.labels.rows["kind"][columns["label"][slots], None] == kinds) & (
        columns["first_keyframe"][slots, None] > [old.last_keyframe for old in departed]
    )
    could_be &= ((columns["evidence"][slots] >= _KNOWN) & (columns["edited_at"][slots] == 0))[:, None]
    if not could_be.any():
        return

    def things(chosen: np.ndarray) -> Iterator[Thing]:
        for row in table.rows[slots[chosen]]:
            embedding = scene.looks.embedding(int(row["id"]))
            yield Thing(scene.labels.terms[row["label"]].name, 2 * row["half_size"], embedding)

    newcomers = np.flatnonzero(could_be.any(1))
    gone = [Thing(old.label, old.size_m, np.array(old.embedding) if old.embedding else None) for old in departed]
    for i, j in clear_pairs(gone, list(things(newcomers)), things(~could_be.any(1))):
        if could_be[newcomers[j], i]:
            old, objects = departed[i], table.take(slots[newcomers[j : j + 1]])
            row = objects.rows[0]
            change = MapChange(objects=objects, renumbered=[(int(row["id"]), old.id)])
            row["id"], row["first_seen_ns"] = old.id, old.first_seen_ns
            row["no_photo"] |= old.no_photo
            if old.name:
                row["name"], row["edited_at"] = scene.labels.numbers([old.name])[0] + 1, scene.keyframes.count
            scene.apply(change)
