"""Everything in a map, as named arrays and plain values, and back."""

from typing import Any

import numpy as np
import torch

from nopa_ros.core.pose import check_pose
from nopa_ros.fusion.scene_map import SceneMap
from nopa_ros.fusion.store import ROW
from nopa_ros.fusion.view import download

_COLUMNS = ("alive", "votes", "expiry_ns", "spheres", "label_quality")
_MAX_REACH_M = 1e10  # beyond any two poses
_FIELDS = [name for name in ROW.names or () if name != "changed"]


def export_state(scene: SceneMap) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Copies, so that they can be written while the map goes on."""
    store = scene.store
    values = {
        "labels": list(store.labels),
        "next_id": store.next_id,
        "keyframe": scene.keyframe,
        "without_depth": scene.without_depth,
        "has_relations": scene.has_relations,
        "merged": list(scene.merged.items()),
        "ballots": [[*pair, dict(ballot)] for pair, ballot in scene.votes.ballots.items()],
        "links": [[a, b] for a, others in scene.votes.links.items() for b in others],
        "anchors": {name: [pose.tolist(), stamp] for name, (pose, stamp) in scene.keyframes.anchors.items()},
    }
    arrays = {name: getattr(store, name) for name in _COLUMNS} | {name: store.rows[name] for name in _FIELDS}
    arrays |= {"particles": download(store.particles), "map_T_world": scene.map_T_world}
    return values, {name: array.copy() for name, array in arrays.items()}


def import_state(scene: SceneMap, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Fill an empty map. Raises LookupError, TypeError, ValueError or FrameError for a state that is not whole."""
    store, slots, labels = scene.store, len(arrays["alive"]), len(arrays["label_quality"])
    shapes = {"votes": (slots, labels), "spheres": (5, slots), "particles": (slots, 3, scene.config.particles)}
    shapes |= {"alive": (slots,), "expiry_ns": (slots,), "label_quality": (labels,), "map_T_world": (4, 4)}
    for name, shape in (shapes | {name: (slots, *ROW[name].shape) for name in _FIELDS}).items():
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not {shape} finite numbers")
    if len(values["labels"]) > labels or arrays["votes"][:, len(values["labels"]) :].any():
        raise ValueError("the labels do not match their votes")
    check_pose(arrays["map_T_world"])
    if np.abs(arrays["particles"]).max(initial=0) > _MAX_REACH_M or (arrays["votes"] < 0).any():
        raise ValueError("particles or votes are out of range")
    for name in _COLUMNS:
        setattr(store, name, arrays[name].astype(getattr(store, name).dtype))
    store.rows = np.zeros(slots, ROW)
    for name in _FIELDS:
        store.rows[name] = arrays[name]
    store.particles = torch.tensor(arrays["particles"], dtype=torch.float32, device=scene.device)
    store.labels, store.next_id = {str(label): i for i, label in enumerate(values["labels"])}, int(values["next_id"])
    scene.map_T_world = arrays["map_T_world"].astype(float)
    scene.keyframe, scene.without_depth = int(values["keyframe"]), int(values["without_depth"])
    scene.has_relations = bool(values["has_relations"])
    scene.merged = {int(old): int(heir) for old, heir in values["merged"]}
    for subject, target, ballot in values["ballots"]:
        for predicate, votes in dict(ballot).items():
            scene.votes.add(int(subject), int(target), str(predicate), float(votes))
    for a, b in values["links"]:
        scene.votes.link(int(a), int(b))
    for name, (pose, stamp) in dict(values["anchors"]).items():
        scene.keyframes.anchors[name] = np.array(pose, float).reshape(4, 4), int(stamp)
