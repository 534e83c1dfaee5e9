"""Corrections by hand, as changes of the map.

A name is kept beside the label, so that matching still goes by what the detector says.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.vocabulary import MAX_NAME_LENGTH
from nopa_ros.map.objects import Objects, join
from nopa_ros.map.scene_map import MapChange, SceneMap

_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
_TOUCHING_M = 0.3  # Boxes that are farther apart are not parts of one thing, but two places where it was seen.


@dataclass(frozen=True)
class Edit:
    delete: Sequence[int] = ()
    rename: Mapping[int, str] = field(default_factory=dict)
    merge: Sequence[Sequence[int]] = ()  #: groups of ids; the first of each stays
    restore: Sequence[int] = ()  #: ids that were deleted
    rename_rooms: Mapping[int, str] = field(default_factory=dict)
    erase_photos: Sequence[int] = ()

    def summary(self) -> str:
        parts = [f"merged {', '.join(map(str, others))} into {first}" for first, *others in self.merge]
        parts += [f"renamed {key} to {_tidy(name)!r}" for key, name in self.rename.items()]
        parts += [f"deleted {key}" for key in self.delete] + [f"restored {key}" for key in self.restore]
        parts += [f"renamed room {key} to {_tidy(name)!r}" for key, name in self.rename_rooms.items()]
        parts += [f"erased the photo of {key}" for key in self.erase_photos]
        return "; ".join(parts)


def _tidy(name: str) -> str:
    return " ".join(name.split())


def _turn(yaw: float) -> np.ndarray:
    """Takes a box's axes to the map's."""
    return np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])


def _bounds_in(row: np.void, yaw: float) -> np.ndarray:
    """(2, 3) the least and the greatest coordinates of an object's box, along the axes of a box with this yaw."""
    corners = (row["centre"] + _CORNERS * row["half_size"] @ _turn(row["yaw"]).T) @ _turn(yaw)
    return np.array([corners.min(0), corners.max(0)])


def _merge(objects: Objects, kept: int, absorbed: int) -> bool:
    """Returns False, and changes nothing, if the two are too far apart to have one box."""
    ours, theirs = objects.rows[kept], objects.rows[absorbed]
    yaw = float(max(ours, theirs, key=lambda row: row["half_size"][:2].max())["yaw"])
    lows, highs = np.stack([_bounds_in(ours, yaw), _bounds_in(theirs, yaw)], 1)
    if (lows.max(0) - highs.min(0)).max() > _TOUCHING_M:
        return False
    join(objects, kept, absorbed)
    ours["centre"] = _turn(yaw) @ (lows.min(0) + highs.max(0)) / 2
    ours["half_size"], ours["yaw"], ours["unfitted"], ours["whole"] = (highs.max(0) - lows.min(0)) / 2, yaw, 0, True
    ours["on_floor"] |= theirs["on_floor"]
    return True


def _check(scene: SceneMap, edit: Edit, published: Mapping[int, int], deleted: set[int]) -> None:
    """`published` are slots by id."""
    merged = [key for group in edit.merge for key in group]
    for key in (*edit.delete, *edit.rename, *merged, *(set(edit.erase_photos) - deleted)):
        if key in deleted:
            raise NopaError(f"object {key} has been deleted; restore it first")
        if key in scene.merged:
            raise NopaError(f"object {key} has become a part of object {scene.merged[key]}; use that id")
        if key not in published:
            raise NopaError(f"there is no object {key} in the map")
    if unknown := set(edit.restore) - deleted:
        raise NopaError(f"there is no deleted object {min(unknown)}")
    if unknown := edit.rename_rooms.keys() - {room.id for room in scene.rooms.rooms if room.current}:
        raise NopaError(f"there is no room {min(unknown)} in the map")
    if not any(vars(edit).values()):
        raise NopaError("the edit names no object and no room")
    if any(len(group) < 2 for group in edit.merge):
        raise NopaError("a merge takes at least two ids")
    if twice := [key for key, count in Counter(merged).items() if count > 1]:
        raise NopaError(f"object {twice[0]} is named twice for merging; give all parts of an object in one list")
    for first, *others in edit.merge:
        # Work on trial may yet move or leave the map, and a merged box would keep its error for good.
        trials = scene.objects.rows["trials"]
        if apart := [key for key in others if trials[published[key]] != trials[published[first]]]:
            raise NopaError(
                f"objects {first} and {apart[0]} were mapped from poses that are not yet known to agree; "
                "move on among the known objects, and merge them then if they are still two"
            )
    if both := set(edit.delete) & {*edit.rename, *merged}:
        raise NopaError(f"object {min(both)} cannot be deleted and also be renamed or merged")
    for name in (*edit.rename.values(), *edit.rename_rooms.values()):
        if not (0 < len(_tidy(name)) <= MAX_NAME_LENGTH and _tidy(name).isprintable()):
            raise NopaError(f"a label is 1 to {MAX_NAME_LENGTH} printable characters, not {name[:120]!r}")


def change_for_edit(scene: SceneMap, edit: Edit, published: np.ndarray) -> MapChange:
    """Raises NopaError unless all of the edit can be made. `published` are the slots of the objects in the graph."""
    table = scene.objects
    slot_of, hidden = (
        dict(zip(table.rows["id"][slots].tolist(), slots.tolist(), strict=True))
        for slots in (published, np.flatnonzero(table.rows["deleted"]))
    )
    _check(scene, edit, slot_of, set(hidden))
    heir_of = {key: group[0] for group in edit.merge for key in group[1:]}
    corrected = [*edit.delete, *edit.rename, *edit.restore, *heir_of, *heir_of.values()]
    ids = list(dict.fromkeys([*corrected, *edit.erase_photos]))
    slots = [(slot_of | hidden)[key] for key in ids]
    objects = table.take(np.array(slots, int))
    change = MapChange(sets_shapes=True, room_names={key: _tidy(name) for key, name in edit.rename_rooms.items()})
    rows, strays = objects.rows, []
    rows["no_photo"] |= np.isin(rows["id"], edit.erase_photos)
    for key, heir in heir_of.items():
        change.joined.append((slot_of[key], slot_of[heir]))
        if not _merge(objects, ids.index(heir), ids.index(key)):
            strays.append(ids.index(key))
    for key, name in edit.rename.items():
        rows["name"][ids.index(heir_of.get(key, key))] = scene.labels.numbers([_tidy(name)])[0] + 1
    is_corrected = np.isin(rows["id"], corrected)
    rows["deleted"][is_corrected] = np.isin(rows["id"][is_corrected], edit.delete)
    rows["vacated"] &= rows["deleted"]
    rows["established"][is_corrected], rows["edited_at"][is_corrected] = True, max(scene.keyframes.count, 1)

    # A copy of an absorbed object that lay elsewhere stays there, hidden and under an id of its own.
    indices = [*range(len(ids)), *strays]
    change.objects = Objects(
        np.r_[objects.slots, table.free_slots(len(strays))], *(column.take(indices, 0) for column in objects[1:])
    )
    copies = change.objects.rows[len(ids) :]
    copies["id"], copies["deleted"] = scene.next_id + np.arange(len(strays)), True
    return change
