"""What an object's views and particles say about whether there is a thing in its box, whatever its name."""

import numpy as np
from scipy.special import logit

from nopa_ros.map.objects import Objects, surface_points

_ENOUGH_PIXELS = 160  # Across a box. The slow models see no more detail than about this.
_CUT_OFF_LOSS = 0.15  # Of a view's quality, for each side at which the object is cut off.
_ENOUGH_VIEWPOINTS = 30  # More say nothing more, so that a long stay does not make every guess sure.
_ROUNDNESS = 0.4  # Real things do not fill their boxes' corners: 0 is a cuboid, and 1 an ellipsoid.
_POSE_ERROR_M = 0.03
_LEAST_HALF_M = 0.075  # Depth and poses say little about the inside of a smaller box.
_STILL_M = 0.015  # A camera whose places scatter by this much stands still, and one with twice as much moves.
# What a still camera cannot show says nothing against an object, which is taken to have these usual values.
_USUAL_PARALLAX, _USUAL_VIEWPOINTS = 0.3, 8
_CELLS = 4  # Along each side of a box.


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Bounded, so that no one feature settles a verdict."""
    return np.asarray(logit(np.clip(probability, 0.01, 0.99)))


def view_qualities(rows: np.ndarray, views: np.ndarray) -> np.ndarray:
    """(M, V) from 0 to 1: high where the detector was sure, and the box is large and holds the whole object."""
    sides_px = views["pixels"][..., 2:] - views["pixels"][..., :2]
    detail = np.minimum(np.sqrt(sides_px.prod(-1)) / _ENOUGH_PIXELS, 1)
    range_m = np.linalg.norm(views["origin"] - rows["centre"][:, None], axis=-1)
    half = rows["half_size"]
    diagonal_m = 2 * np.hypot(half[:, :2].max(1), half[:, 2])[:, None]
    size_ratio = np.linalg.norm(views["spans"], axis=-1) * range_m / diagonal_m
    wholeness = np.minimum(size_ratio, 1) * (1 - _CUT_OFF_LOSS * (4 - views["firm"].sum(-1)))
    return np.asarray(np.sqrt(views["score"] * detail) * wholeness * (views["keyframe"] > 0))


def _in_box_axes(vectors: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """(M, k, 3) vectors of the map, along the axes of (M,) boxes."""
    cos, sin, (x, y, z) = np.cos(yaw)[:, None], np.sin(yaw)[:, None], np.moveaxis(vectors, -1, 0)
    return np.stack([cos * x + sin * y, cos * y - sin * x, z], -1)


def _mean(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Along the second axis, and 0 where nothing counts."""
    return np.asarray((values * counted).sum(1) / np.maximum(counted.sum(1), 1))


def _from_views(rows: np.ndarray, views: np.ndarray) -> dict[str, np.ndarray]:
    """The views of a real thing agree on one box. Those of a pattern, a gap or a group of things do not."""
    taken, to_cameras = views["keyframe"] > 0, views["origin"] - rows["centre"][:, None]
    # For each side of each view: how far it lies from the object's centre, and how far the object reaches that way.
    side_m = np.einsum("mvsk,mvk->mvs", views["normals"], to_cameras).reshape(len(rows), -1)
    normals = _in_box_axes(views["normals"].reshape(len(rows), -1, 3), rows["yaw"])
    along_m = np.abs(normals) * rows["half_size"][:, None]
    reach_m = (1 - _ROUNDNESS) * along_m.sum(-1) + _ROUNDNESS * np.linalg.norm(along_m, axis=-1)
    is_side = taken.repeat(4, 1)
    is_firm = is_side & (views["firm"].reshape(len(rows), -1) > 0)
    directions = to_cameras / np.maximum(np.linalg.norm(to_cameras, axis=-1, keepdims=True), _POSE_ERROR_M)
    sameness = np.linalg.norm(_mean(directions, taken[..., None]), axis=-1)
    offsets_m = views["origin"] - _mean(views["origin"], taken[..., None])[:, None]
    stillness = np.clip(2 - np.sqrt(_mean((offsets_m**2).sum(-1), taken)) / _STILL_M, 0, 1) * taken.any(1)
    viewpoints = np.maximum(np.minimum(rows["viewpoints"], rows["evidence"]), stillness * _USUAL_VIEWPOINTS)
    return {
        "viewpoints": np.log(viewpoints.clip(1, _ENOUGH_VIEWPOINTS)),
        "parallax": np.maximum(np.sqrt(np.maximum(1 - sameness**2, 0)) * taken.any(1), stillness * _USUAL_PARALLAX),
        "best_view": view_qualities(rows, views).max(1),
        "disagreement": _mean(np.minimum(np.abs(side_m - reach_m) / np.maximum(reach_m, _POSE_ERROR_M), 1), is_firm),
        "overhang": _mean(np.clip((side_m - reach_m) / np.maximum(reach_m, _LEAST_HALF_M), 0, 1), is_side),
    }


def _from_particles(rows: np.ndarray, particles: np.ndarray) -> dict[str, np.ndarray]:
    """The share of them that the box holds, and how much of the box they fill."""
    points = _in_box_axes(surface_points(particles) - rows["centre"][:, None], rows["yaw"])
    half_m = np.maximum(rows["half_size"], _LEAST_HALF_M)[:, None]
    cells = ((points / half_m + 1) * _CELLS / 2).clip(0, _CELLS - 1).astype(int) @ (1, _CELLS, _CELLS**2)
    is_filled = np.zeros((len(rows), _CELLS**3), bool)
    np.put_along_axis(is_filled, cells, True, 1)
    return {"held": (np.abs(points) < half_m + _POSE_ERROR_M).all(-1).mean(1), "filled": np.log(is_filled.sum(1))}


def thing_features(objects: Objects) -> dict[str, np.ndarray]:
    """(M,) each. None grows with the mere number of frames, so the camera's rate does not matter."""
    rows = objects.rows
    return {
        "margin": log_odds(rows["confidence"]) - log_odds(rows["usual_score"]),
        "rate": rows["hits"] / np.maximum(rows["hits"] + rows["misses"], 1e-6),
        "relief": rows["relief"],
        "size": np.log(2 * rows["half_size"].max(1)),
        "on_floor": rows["on_floor"],
        **_from_views(rows, objects.views),
        **_from_particles(rows, objects.particles),
    }
