"""Where things are drawn on the page."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.floor_plan import UNKNOWN, FloorPlan, storey_at
from nopa_ros.core.graph import SceneGraph
from nopa_ros.outputs.drawing import box_corners

_STRAIGHT_DEG = 5  # Boxes tell the walls' direction no better than this, so a world that is as straight is left so.
_STOREY_GAP = 0.2  # Between storeys, as a share of the building's longer side.
_OUTLINE_ROWS = 100


def thinned(points: np.ndarray, most: int) -> np.ndarray:
    return points[:: math.ceil(len(points) / most) or 1]


def plan_outline(plan: FloorPlan) -> np.ndarray:
    """(N, 3) points of the world round what is known of a sheet: the first and the last known cell of some rows."""
    known = plan.cells != UNKNOWN
    ys = thinned(np.flatnonzero(known.any(1)), _OUTLINE_ROWS)
    firsts, lasts = known[ys].argmax(1), known.shape[1] - known[ys, ::-1].argmax(1)
    return plan.in_world(plan.cell_m * np.r_[np.c_[firsts, ys], np.c_[lasts, ys]])


def _levelling(up: np.ndarray) -> np.ndarray:
    """The rotation that turns up to z, and keeps the world's x axis to the right unless that points up."""
    forward = np.cross(up, np.eye(3)[0 if abs(up[0]) < 0.9 else 1])
    axes = np.array([np.cross(forward, up), forward, up])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def _squaring(level_corners: np.ndarray) -> np.ndarray:
    """The least turn about z that sets the walls straight. Long things, such as doors and tables, lie along them."""
    sides = (level_corners[:, [4, 2]] - level_corners[:, :1]) @ (1, 1j, 0)  # as complex numbers
    elongations_m = np.abs(np.abs(sides[:, 0]) - np.abs(sides[:, 1]))
    # Four times the angle is the same for boxes that differ by a right angle.
    skew_deg = np.angle(elongations_m @ np.exp(4j * np.angle(sides[:, 0])), deg=True) / 4
    turn_deg = -skew_deg if abs(skew_deg) > _STRAIGHT_DEG else 0
    return np.asarray(Rotation.from_euler("z", turn_deg, degrees=True).as_matrix())


def _side_by_side(count: int, size_m: np.ndarray) -> np.ndarray:
    """(count, 2) places for storeys of a width and a depth, in rows that together are about as wide as deep."""
    width_m, depth_m = size_m + _STOREY_GAP * max(*size_m, 1)
    rows, columns = np.divmod(np.arange(count), max(1, round(math.sqrt(count * depth_m / width_m))))
    return np.column_stack([columns * width_m, rows * depth_m])


class Space:
    """The page's frame has z up and the walls along x and y. Its origin is in the map, since WebGL's float32 is too
    coarse for coordinates such as UTM's. Storeys lie side by side, where none hides another."""

    def __init__(self, graph: SceneGraph) -> None:
        corners = box_corners(graph.objects)
        level_R_world = _levelling(np.array(graph.up))
        self._page_R_world = _squaring(corners @ level_R_world.T) @ level_R_world
        outlines = [plan_outline(plan.plan_of(sheet)) for plan in graph.floors for sheet in plan.sheets]
        parts = [corners.reshape(-1, 3), *outlines, *(room.polygon for room in graph.rooms)]
        places = np.concatenate([*parts, graph.camera_path]) @ self._page_R_world.T
        places = places if len(places) else np.zeros((1, 3))
        origin = np.median(places, axis=0)

        on_floor = {room.storey: room.polygon[0] for room in graph.rooms}
        on_floor |= {storey: plan.world_T_grid[:3, 3] for storey, plan in enumerate(graph.floors)}
        floors_m = {storey: self._height_m(point) for storey, point in on_floor.items()} or {0: origin[2]}
        self.storeys = sorted(floors_m, key=floors_m.__getitem__)  #: lowest first
        self._floors_m = sorted(floors_m.values())
        shifts = np.column_stack([_side_by_side(len(floors_m), np.ptp(places[:, :2], axis=0)), self._floors_m])
        self._origins = dict(zip(self.storeys, (*origin[:2], 0) + shifts * (-1, -1, 1), strict=True))

    def _height_m(self, point: np.ndarray) -> float:
        return float(point @ self._page_R_world[2])

    def page_T_world(self, storey: int) -> np.ndarray:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self._page_R_world, -self._origins[storey]
        return pose

    def local(self, points: np.ndarray, storey: int) -> np.ndarray:
        """(..., 3) points of the world in the page's frame, to a millimetre."""
        return np.ascontiguousarray((points @ self._page_R_world.T - self._origins[storey]).round(3))

    def storey_of(self, point: np.ndarray) -> int:
        return self.storeys[storey_at(self._floors_m, self._height_m(point))]
