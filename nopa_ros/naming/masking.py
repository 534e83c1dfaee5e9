"""An object's particles, tightened by the mask of one of its views."""

import numpy as np
from scipy.ndimage import binary_dilation

from nopa_ros.map.objects import Objects

_SLACK = 0.06  # A mask is widened by this share of its box, for the error of the pose.
_MIN_KEPT = 0.4  # A mask that holds a smaller share of the particles shows a part, or something else.


def _places_in_box(view: np.void, points: np.ndarray) -> np.ndarray:
    """(n, 2) where points fall across and down a view's box, from 0 to 1."""
    inward_m = (view["origin"] - points) @ view["normals"].T
    return np.asarray(inward_m[:, :2] / np.maximum(inward_m[:, :2] + inward_m[:, 2:], 1e-6))


def tighten(objects: Objects, index: int, keyframe: int, mask: np.ndarray) -> bool:
    """Distrust the particles that fall on the background in this view. Returns whether any did."""
    views, particles = objects.views[index], objects.particles[index]
    if keyframe not in views["keyframe"]:
        return False
    view = views[views["keyframe"] == keyframe][0]
    places = _places_in_box(view, np.stack([particles[axis] for axis in "xyz"], 1))
    in_box = ((places >= 0) & (places < 1)).all(1)
    columns, rows = (places.clip(0, 0.999) * mask.shape[::-1]).astype(int).T
    widened = binary_dilation(mask, iterations=max(1, round(_SLACK * max(mask.shape))))
    strays = particles["trusted"] & in_box & ~widened[rows, columns]
    if not strays.any() or strays.sum() > (1 - _MIN_KEPT) * particles["trusted"].sum():
        return False
    particles["trusted"] &= ~strays
    objects.rows["unfitted"][index] = 1
    return True


def floor_under(row: np.void) -> float:
    """The height of the floor, as far as the object's box tells it."""
    bottom_z = float(row["centre"][2] - row["half_size"][2])
    return bottom_z if row["on_floor"] else -np.inf
