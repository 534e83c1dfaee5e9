"""Where a room's name is written."""

import cv2
import numpy as np
from scipy.linalg import null_space

from nopa_ros.core.floor_plan import FREE, FloorPlan, Room

_STEP_M, _MAX_STEPS = 0.15, 400  # Between the places that are tried, and along a room's longer side.


def clearest_place(room: Room, plan: FloorPlan | None, up: np.ndarray) -> np.ndarray:
    """Where the room's floor is most open, so that the name is neither outside the room nor among the furniture."""
    axes = null_space([up])
    outline_m = (room.polygon - room.polygon[0]) @ axes
    step_m = max(np.ptp(outline_m, axis=0).max() / _MAX_STEPS, _STEP_M)
    corner_m = outline_m.min(0) - step_m  # The grid's border stays outside the room.
    outline = np.round((outline_m - corner_m) / step_m).astype(np.int32)
    usable = cv2.fillPoly(np.zeros(outline.max(0)[::-1] + 2, np.uint8), [outline], 1)
    places = room.polygon[0] + (corner_m + step_m * np.argwhere(usable)[:, ::-1]) @ axes.T
    inside = usable > 0
    if plan is not None and (is_free := plan.at(places) == FREE).any():
        usable[inside] = is_free
    return np.asarray(places[cv2.distanceTransform(usable, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[inside].argmax()])
