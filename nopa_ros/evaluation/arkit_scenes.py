"""The labels of an ARKitScenes scan, `NAME_3dod_annotation.json`, in the form of `objects.json`."""

import math
import re
from typing import Any

#: The names that count as right, where a class has others than its own. They are model-labelled.
_NAMES = {
    "bathtub": ["bathtub", "bath", "tub"],
    "cabinet": ["cabinet", "cupboard", "drawer", "drawers", "dresser", "sideboard"],
    "oven": ["oven", "stove"],
    "refrigerator": ["refrigerator", "fridge"],
    "shelf": ["shelf", "shelves", "bookshelf", "bookcase"],
    "sofa": ["sofa", "couch"],
    "stool": ["stool", "chair"],
    "stove": ["stove", "cooktop", "hob"],
    "table": ["table", "desk"],
    "tv monitor": ["tv", "television", "monitor"],
    "washer": ["washer", "washing machine", "dryer"],
}


def is_annotation(record: Any) -> bool:
    return isinstance(record, dict) and "objects" not in record and "data" in record


def _labelled(number: int, item: dict[str, Any]) -> dict[str, Any]:
    box, label = item["segments"]["obbAligned"], re.sub(r"[-_/]", " ", item["label"])
    x, y, *_ = box["normalizedAxes"]  # The box's first axis. Its third points up.
    place = {"center": box["centroid"], "size": box["axesLengths"], "yaw": math.atan2(y, x)}
    return {"id": number, "names": _NAMES.get(label, [label]), **place}


def as_labelled_scene(record: dict[str, Any]) -> dict[str, Any]:
    """Only furniture and large appliances are labelled, so the scene is partial. Raises ValueError."""
    try:
        return {"partial": True, "objects": [_labelled(number, item) for number, item in enumerate(record["data"], 1)]}
    except (LookupError, TypeError) as error:
        raise ValueError(f"each of ARKitScenes' `data` needs a label and segments.obbAligned ({error!r})") from error
