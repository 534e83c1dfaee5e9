"""Views that only repeat an earlier pass. From the same place, a detector makes the same mistakes again.

A repeat still names its object, and shows how often it is detected. But it is no further evidence that the object is
real, and it neither reshapes, splits nor joins what was made of that view the first time.
"""

import numpy as np

from nopa_ros.fusion.compiled import inlined
from nopa_ros.fusion.shot import Shot
from nopa_ros.fusion.views import add_view
from nopa_ros.map.columns import RECENT_KEYFRAMES
from nopa_ros.map.objects import Objects

_SAME_PLACE_M = 0.3  # As far as the camera goes from one viewpoint to the next.
_SAME_OUTLINE_M = 0.6  # From within this distance, a thing has much the same outline.
_BOX_SLACK, _POSE_SLACK_RAD = 0.06, 0.02  # Two boxes are the same to within this share of their size, plus this angle.
_FAR_MORE = 2  # A pass that gives an object this many times its evidence so far has taken a longer look.
_SEASONING = 3  # Repeats.
_SOLID_SUPPORT = 0.4  # A box in which depth shows less of its object is too unsure to say that it has shifted.


@inlined
def _is_earlier(view: np.record, shot: Shot, within_m: float) -> bool:
    """Whether an earlier pass took the view from near the camera."""
    if not 0 < view.keyframe < shot.viewpoint - RECENT_KEYFRAMES:
        return False
    squared_m2 = 0.0
    for axis in range(3):
        squared_m2 += (view.origin[axis] - shot.origin[axis]) ** 2
    return bool(squared_m2 < within_m**2)


@inlined
def find_familiar(known: Objects, shot: Shot) -> np.ndarray:
    """(M,) which objects were known when an earlier pass came by here, unless this pass sees far more of them.

    It does not matter whether that pass gave them a box. Over many laps each box goes to a neighbour now and then.
    """
    familiar, last_pass = np.zeros(len(known.rows), np.bool_), 0
    for views in known.views:
        for view in views:
            if _is_earlier(view, shot, _SAME_PLACE_M):
                last_pass = max(last_pass, view.keyframe)
    for index, row in enumerate(known.rows):
        was_there = False  # An object that has been moved has only the views from its new place.
        for view in known.views[index]:
            was_there |= 0 < view.keyframe <= last_pass
        if was_there:
            lately = 0
            for keyframe in row.recent:
                lately += keyframe > shot.keyframe - RECENT_KEYFRAMES
            familiar[index] = lately < _FAR_MORE * row.evidence
    return familiar


@inlined
def is_seasoned(row: np.record) -> bool:
    """Whether a later pass has seen the object again as it was."""
    return bool(row.sightings - row.evidence > _SEASONING)


@inlined
def _clearance_m(view: np.record, side: int, point: np.ndarray) -> float:
    """How far a point lies inside one side of a view's box."""
    clearance_m = 0.0
    for axis in range(3):
        clearance_m += view.normals[side, axis] * (view.origin[axis] - point[axis])
    return clearance_m


@inlined
def has_shifted(row: np.record, views: np.ndarray, detection: np.record, shot: Shot) -> bool:
    """Whether depth shows the object in a box that lies otherwise than in all its earlier views from about here."""
    if detection.support < _SOLID_SUPPORT:
        return False
    offered = np.zeros(1, views.dtype)
    add_view(offered, detection, shot)
    new, has_earlier = offered[0], False
    for view in views:
        same = _is_earlier(view, shot, _SAME_OUTLINE_M)
        has_earlier |= same
        for side in range(4):
            if same and new.firm[side]:
                slack_m = (_BOX_SLACK * new.spans[side % 2] + _POSE_SLACK_RAD) * detection.depth_m
                same = abs(_clearance_m(view, side, row.centre) - _clearance_m(new, side, row.centre)) < slack_m
        if same:
            return False
    return has_earlier


@inlined
def keep_fresh_view(views: np.ndarray, detection: np.record, shot: Shot) -> None:
    """The last place holds the best recent repeat, since a second look needs a view whose image is still kept."""
    if views[-1].keyframe < shot.keyframe - RECENT_KEYFRAMES or views[-1].score < detection.score:
        add_view(views[-1:], detection, shot)
