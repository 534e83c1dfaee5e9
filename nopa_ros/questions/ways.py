"""Where a round robot fits on a floor plan, and where it can drive."""

import math

import cv2
import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import FREE, MAX_SIDE_CELLS, OCCUPIED, FloorPlan, Goal
from nopa_ros.core.graph import Box
from nopa_ros.core.pose import pose_matrix, pose_parts

DEFAULT_RADIUS_M = 0.3
MAX_ROBOT_M = 5.0  #: of its radius, and of its reach
_MAX_START_M = 0.5  # A start may be this far, beyond the robot's radius, from where the robot fits.
_IN_OBSTACLE_M = 0.15  # A given start may be this deep in an obstacle, since the plan errs on the safe side.
_START_HEIGHTS_M = (-0.3, 2.5)  # Above the floor, from the base of a robot to a camera on a pole.
_SAME_LEVEL_CM = 5  # The floor where the robot fits may be this much higher or lower than that under its start.
_UNSEEN_M = 0.8  # A way may cross this much unseen floor, as a camera cannot see what is right under it.
_POCKET_M2 = 0.5  # The camera may have been held over a patch of floor that is smaller, and leads nowhere.
_LINE_POINTS = 64


def check_robot(radius_m: float, reach_m: float | None) -> None:
    for name, length_m in (("radius", radius_m), ("reach", reach_m)):
        if length_m is not None and not 0 < length_m <= MAX_ROBOT_M:
            raise NopaError(f"the robot's {name} must be above 0 and at most {MAX_ROBOT_M:g} m, not {length_m:g}")


def apart_m(plan: FloorPlan, points: np.ndarray, point: np.ndarray) -> np.ndarray:
    """How far (..., 3) points are from one, seen from above."""
    return np.asarray(np.linalg.norm((points - point) @ plan.world_T_grid[:3, :2], axis=-1))


def outside_m(plan: FloorPlan, box: Box, places: np.ndarray) -> np.ndarray:
    """How far (..., 3) places are from a box, seen from above; 0 under it."""
    along = (pose_matrix(box.center, box.orientation)[:3, 0] @ plan.world_T_grid[:3, :3])[:2]
    offsets = (places - box.center) @ (plan.world_T_grid[:3, :2] @ np.array([along, (-along[1], along[0])]).T)
    return np.asarray(np.linalg.norm(np.maximum(np.abs(offsets) - np.array(box.size[:2]) / 2, 0), axis=-1))


def clearance_m(blocked: np.ndarray, cell_m: float) -> np.ndarray:
    """From each cell's middle to the middle of the nearest blocked cell. All beyond the grid is blocked."""
    distances = cv2.distanceTransform(np.pad(~blocked, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(distances[1:-1, 1:-1] * cell_m)


def around(plan: FloorPlan, point: np.ndarray, reach_m: float) -> FloorPlan:
    middle, reach = plan.cell_under(point), math.ceil(min(reach_m / plan.cell_m, MAX_SIDE_CELLS))
    return plan.window(middle - reach, middle + reach + 1)


def places_near(plan: FloorPlan, chosen: np.ndarray, point: np.ndarray, reach_m: float) -> np.ndarray:
    """(N, 3) the middles of the chosen cells that are within a distance."""
    places = plan.middles(np.argwhere(chosen))
    return places[apart_m(plan, places, point) <= reach_m]


def wall_crossed_m(plan: FloorPlan, places: np.ndarray, end: np.ndarray, box: Box | None = None) -> np.ndarray:
    """The length of wall on the line from each place to the end. A tall `box` is no wall in front of itself."""
    lines = places[:, None] + np.linspace(0, 1, _LINE_POINTS)[:, None] * (end - places)[:, None]
    in_wall = plan.at(lines, "walls")
    if box is not None:
        in_wall[in_wall] = outside_m(plan, box, lines[in_wall]) > 0
    return np.asarray(in_wall.mean(1) * apart_m(plan, places, end))


def number_ways(plan: FloorPlan, radius_m: float) -> np.ndarray:
    """For each cell of a sheet, a number that those have in common that the robot can drive between; 0 for none."""
    gap = np.ones((round(_UNSEEN_M / plan.cell_m) | 1,) * 2, np.uint8)
    floor = cv2.morphologyEx((plan.cells == FREE).view(np.uint8), cv2.MORPH_CLOSE, gap, borderValue=0) > 0
    fits = floor & (clearance_m(plan.cells == OCCUPIED, plan.cell_m) >= radius_m)
    return np.asarray(cv2.connectedComponents(fits.view(np.uint8))[1])


def find_foothold(plan: FloorPlan, radius_m: float, start: np.ndarray, is_given: bool) -> np.ndarray:
    """The place nearest to the start, on its level and on its side of any wall, where the robot fits."""
    where = f"the start ({', '.join(f'{value:.2f}' for value in start)})"
    where += "" if is_given else ", which is where the camera last was"
    if not _START_HEIGHTS_M[0] < (height_m := float(plan.above_floor_m(start))) < _START_HEIGHTS_M[1]:
        side = "above" if height_m > 0 else "below"
        raise NopaError(f"there is no free floor at {where}: it is {abs(height_m):.1f} m {side} the floor")
    reach_m = radius_m + _MAX_START_M
    near = around(plan, start, 2 * reach_m + 2 * _UNSEEN_M)
    is_in_obstacle = near.at(start) == OCCUPIED
    if is_given and near.at(start, clearance_m(near.cells != OCCUPIED, near.cell_m)) > _IN_OBSTACLE_M:
        raise NopaError(f"there is no free floor at {where}: an obstacle or a step is there")
    ways = number_ways(near, radius_m)
    is_roomy = is_given | (np.bincount(ways.ravel()) * near.cell_m**2 > _POCKET_M2)
    is_level = np.abs(near.heights_cm - near.at(start, "heights_cm")) <= _SAME_LEVEL_CM
    places = places_near(near, (ways > 0) & is_roomy[ways] & is_level, start, reach_m)
    if not len(places := places[wall_crossed_m(near, places, start) == 0]):
        cause = f"a robot with a radius of {radius_m:g} m does not fit there"
        is_unseen = not is_in_obstacle and near.at(start) != FREE
        raise NopaError(f"there is no free floor at {where}: {'none has been seen there' if is_unseen else cause}")
    return np.asarray(places[apart_m(near, places, start).argmin()])


def reachable(plan: FloorPlan, radius_m: float, foothold: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which places the robot can drive to. Each sheet is taken with a margin, through which its ways lead on."""
    margin = math.ceil(2 * (radius_m + _UNSEEN_M) / plan.cell_m)
    areas = []
    for sheet in plan.sheets:
        area = plan.window(np.subtract(sheet.corner, margin), np.add(sheet.corner, sheet.cells.shape) + margin)
        ways = number_ways(area, radius_m)
        exits = area.middles(np.argwhere(ways)) if plan.more else np.zeros((0, 3))
        exits = exits[~plan.plan_of(sheet).at(exits, np.ones(sheet.cells.shape, bool))]
        areas.append((area, ways, exits, set[int]()))
    arrivals = [foothold[None]]
    for points in arrivals:
        for area, ways, exits, reached in areas:
            if new := set(area.at(points, ways).tolist()) - reached - {0}:
                reached |= new
                arrivals.append(exits[np.isin(area.at(exits, ways), list(new))])
    return np.any([np.isin(area.at(places, ways), list(reached)) for area, ways, _, reached in areas], 0)


def facing(plan: FloorPlan, place: np.ndarray, target: np.ndarray) -> Goal:
    (x, y, _), grid_T_base = plan.in_grid(place), np.eye(4)
    yaw = math.atan2(*(plan.in_grid(target)[1::-1] - (y, x)))
    grid_T_base[:2] = (math.cos(yaw), -math.sin(yaw), 0, x), (math.sin(yaw), math.cos(yaw), 0, y)
    grid_T_base[2, 3] = plan.at(place, "heights_cm") / 100
    position, orientation = pose_parts(plan.world_T_grid @ grid_T_base)
    return Goal(tuple(position), tuple(orientation))  # type: ignore[arg-type]
