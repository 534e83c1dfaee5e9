"""Where RViz looks from at first, so that the whole map is in view and upright."""

import math
from dataclasses import dataclass

import numpy as np

from nopa_ros.core.graph import SceneGraph
from nopa_ros.outputs.drawing import box_corners
from nopa_ros.ros.rviz.rviz_config import FOCUS_HEIGHT_M, PITCH, YAW
from nopa_ros.sources.upright import turn_onto

_TAN_HALF_FOV = math.tan(math.radians(45 / 2))  # RViz's, from top to bottom.
_ASPECT = 1.25  # The 3D panel's width over its height.
MIN_DISTANCE_M = 5.0
_MARGIN_M = 0.5  # Room for the labels of the outermost boxes.
_MAX_BOXES = 300  # With more objects the boxes are small beside the map, and their centroids will do.
_TEXT_PER_DISTANCE, _TEXT_RANGE_M = 1 / 62, (0.15, 0.5)  # About 15 pixels high, but never larger than furniture.
_NEAR_ORIGIN_M = 1000.0
#: A growing map moves the view only once it is off by more than one of these.
_SLACK_M, _HEIGHT_SLACK_M, _TILT_SLACK, _ZOOM_SLACK = 1.0, 0.15, math.radians(1), 0.1

_TO_EYE = np.array([math.cos(YAW) * math.cos(PITCH), math.sin(YAW) * math.cos(PITCH), math.sin(PITCH)])
_RIGHT = np.array([-math.sin(YAW), math.cos(YAW), 0.0])
_AWAY = np.array([-math.cos(YAW), -math.sin(YAW), 0.0])
_VIEW_R_SCREEN = np.column_stack([_RIGHT, np.cross(_TO_EYE, _RIGHT), _TO_EYE])


@dataclass(frozen=True, eq=False)
class View:
    """The view frame has its origin on the floor, in the middle of the map, and z up."""

    world_T_view: np.ndarray
    distance_m: float

    @property
    def up(self) -> np.ndarray:
        return self.world_T_view[:3, 2]

    @property
    def right(self) -> np.ndarray:
        """The direction in the world that runs to the right on the screen."""
        return np.asarray(self.world_T_view[:3, :3] @ _RIGHT)

    @property
    def text_m(self) -> float:
        """The height of a label."""
        return min(max(self.distance_m * _TEXT_PER_DISTANCE, _TEXT_RANGE_M[0]), _TEXT_RANGE_M[1])

    @property
    def suits_world(self) -> bool:
        """Whether RViz can draw in the world frame: it takes z for up, and works in single precision."""
        return bool(self.up[2] > math.cos(_TILT_SLACK) and np.abs(self.world_T_view[:3, 3]).max() < _NEAR_ORIGIN_M)

    def from_focus(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) points of the world, as metres to the right, up the screen and toward the eye."""
        in_view = (points - self.world_T_view[:3, 3]) @ self.world_T_view[:3, :3]
        return np.asarray((in_view - (0, 0, FOCUS_HEIGHT_M)) @ _VIEW_R_SCREEN)

    def is_like(self, other: "View") -> bool:
        shift = other.world_T_view[:3, 3] - self.world_T_view[:3, 3]
        return bool(
            np.linalg.norm(shift) < _SLACK_M
            and abs(shift @ self.up) < _HEIGHT_SLACK_M
            and self.up @ other.up > math.cos(_TILT_SLACK)
            and abs(other.distance_m / self.distance_m - 1) < _ZOOM_SLACK
        )


def centroids_of(graph: SceneGraph) -> np.ndarray:
    return np.array([item.centroid for item in graph.objects]).reshape(-1, 3)


def _distances_m(world_T_view: np.ndarray, points: np.ndarray, at_least_m: float) -> list[float]:
    """How far back the eye must be to have these points inside the top edge, the bottom edge and the sides."""
    right, above, toward = View(world_T_view, 0.0).from_focus(points).T
    half_heights_m = np.array([above, -above, np.abs(right) / _ASPECT]) + _MARGIN_M
    return list(map(float, (toward + half_heights_m / _TAN_HALF_FOV).max(1, initial=at_least_m)))


def fit_view(graph: SceneGraph, centroids: np.ndarray, min_distance_m: float = MIN_DISTANCE_M) -> View:
    world_T_view = turn_onto(np.array([0.0, 0.0, 1.0]), np.array(graph.up))
    world_R_view = world_T_view[:3, :3]
    objects = centroids if len(centroids) > _MAX_BOXES else box_corners(graph.objects).reshape(-1, 3)
    points = np.vstack([objects, graph.camera_path, *(room.polygon for room in graph.rooms)])
    if not len(points):
        return View(world_T_view, min_distance_m)
    level = points @ world_R_view
    origin = (level.min(0) + level.max(0)) / 2
    origin[2] = graph.floors[0].world_T_grid[:3, 3] @ graph.up if graph.floors else level[:, 2].min()
    world_T_view[:3, 3] = world_R_view @ origin
    # What is near looks larger, so the origin moves along the floor until the top and bottom are equally tight.
    top_m, bottom_m, _ = _distances_m(world_T_view, points, min_distance_m)
    world_T_view[:3, 3] += world_R_view @ _AWAY * (top_m - bottom_m) * _TAN_HALF_FOV / (2 * math.sin(PITCH))
    return View(world_T_view, max(_distances_m(world_T_view, points, min_distance_m)))
