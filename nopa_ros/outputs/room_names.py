"""Where a room's name is written."""

from collections.abc import Iterable

import cv2
import numpy as np

from nopa_ros.core.floor_plan import FREE, FloorPlan, Room

_STEP_M, _MAX_STEPS = 0.15, 400  # Between the places that are tried, and along a room's longer side.


def clearest_place(room: Room, plan: FloorPlan | None, up: np.ndarray, boxes: Iterable[np.ndarray] = ()) -> np.ndarray:
    """Where the room's floor is most open, by the plan and by boxes of (8, 3) corners. It is the same in any frame."""
    sides = np.cross(up, np.diff(room.polygon, axis=0))
    across = max(sides, key=lambda side: np.linalg.norm(side).round(2))
    axes = np.column_stack([np.cross(across, up), across]) / max(np.linalg.norm(across), 1e-9)
    outline_m = (room.polygon - room.polygon[0]) @ axes
    step_m = max(np.ptp(outline_m, axis=0).max() / _MAX_STEPS, _STEP_M)
    # The grid's border stays outside the room, and no place lies on a wall, where rounding would decide.
    corner_m = outline_m.min(0) - 0.75 * step_m

    def cells(points: np.ndarray) -> np.ndarray:
        steps = ((points - room.polygon[0]) @ axes - corner_m) / step_m
        return np.asarray(steps.round().clip(-10 * _MAX_STEPS, 10 * _MAX_STEPS), np.int32)  # OpenCV draws no farther.

    outline = cells(room.polygon)
    clear = cv2.fillPoly(np.zeros(outline.max(0)[::-1] + 2, np.uint8), [outline], 1)
    inside = clear > 0
    places = room.polygon[0] + (corner_m + step_m * np.argwhere(inside)[:, ::-1]) @ axes.T
    if plan is not None and (is_free := plan.at(places) == FREE).any():
        clear[inside] = is_free
    for corners in boxes:
        cv2.fillConvexPoly(clear, cv2.convexHull(cells(corners)), 0)
    usable = clear if clear.any() else inside.astype(np.uint8)
    return np.asarray(places[cv2.distanceTransform(usable, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[inside].argmax()])
