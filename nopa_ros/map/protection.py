"""What keeps later changes from undoing a correction by hand. `SceneMap.apply` puts every change through it.

A deleted object stays as a hidden row, which goes on taking its detections. Once its place has been seen empty it is
`vacated`, and hides only things that are called as it was. A merged object keeps the shape that the merge gave it.
"""

import numpy as np

from nopa_ros.map.objects import Objects, ObjectTable, holds

_SHAPE_COLUMNS = ("centre", "half_size", "yaw", "on_floor", "unfitted")
_PAD_M = 0.1  # A newcomer whose centre is this near an edited object's box may be that object.


def may_join(a: np.void, b: np.void) -> bool:
    """Whether fusion may make one object of two rows. The one that was edited must be the one that stays."""
    return not (a["deleted"] or b["deleted"] or (a["edited_at"] and b["edited_at"]))


def keep_shapes(table: ObjectTable, objects: Objects) -> None:
    """Give the deleted and the merged of these objects the shapes that they have in the table."""
    rows = objects.rows
    for index in np.flatnonzero(table.is_fixed[objects.slots]):
        slot, row = objects.slots[index], rows[index]
        # An object that starts again from a single view has been moved, and its old shape is of no more use.
        was_seen = row["last_keyframe"] > table.rows["last_keyframe"][slot]
        if was_seen and np.count_nonzero(objects.views["keyframe"][index]) <= 1 and not row["deleted"]:
            row["whole"] = False
            continue
        objects.particles[index], objects.views[index] = table.arrays["particles"][slot], table.arrays["views"][slot]
        for name in _SHAPE_COLUMNS:
            row[name] = table.rows[name][slot]


def intruders(table: ObjectTable, objects: Objects, kinds: np.ndarray) -> list[int]:
    """The slots of those objects that are a deleted or a merged one over again. `kinds` are by label."""
    rows, found = objects.rows, list[int]()
    edited = np.flatnonzero(table.is_fixed)
    gaps_m = np.linalg.norm(table.rows["centre"][edited, None] - rows["centre"], axis=2).min(1, initial=np.inf)
    for slot in edited[gaps_m < table.radii_m(edited) + 2 * _PAD_M]:
        row, votes = table.rows[slot], table.arrays["votes"][slot]
        labels = votes["label"][votes["weight"] > 0]
        is_alike = np.isin(kinds[rows["label"]], kinds[labels])
        if row["vacated"]:
            is_alike = np.isin(rows["label"], labels) & (kinds[rows["label"]] == kinds[row["label"]])
        inside = holds(row, rows["centre"], _PAD_M)
        newcomers = (rows["first_keyframe"] > row["edited_at"]) & (rows["edited_at"] == 0)
        is_here = rows["trials"] == row["trials"]
        found += objects.slots[inside & newcomers & is_here & is_alike].tolist()
    return found
