"""The floor plan that a navigation stack is given: one storey, along the world's axes."""

import itertools
import math

import numpy as np
from scipy import ndimage

from nopa_ros.core.floor_plan import UNKNOWN, FloorPlan, storeys_of
from nopa_ros.core.graph import SceneGraph

_MAX_TILT_RAD = math.radians(5)  # A floor that is tilted more is not in the world's x-y plane.
_MAX_WHOLE_M2 = 256.0**2  # A storey that spreads over a larger rectangle is sent in part: a square round the camera.
_REACH_M, _SHIFT_M = 64.0, 16.0  # Half of that square's side; and its steps, since Nav2 starts afresh at each.


def _corners(plan: FloorPlan) -> np.ndarray:
    (bottom, left), (top, right) = plan.bounds()
    return plan.in_world(np.array([(left, bottom), (right, bottom), (left, top), (right, top)]) * plan.cell_m)


def camera_floor(graph: SceneGraph) -> FloorPlan | None:
    """On a single sheet, the highest floor under the camera's last position, or else the lowest."""
    if not graph.floors:
        return None
    camera = graph.camera_path[-1] if len(graph.camera_path) else graph.floors[0].world_T_grid[:3, 3]
    plan = graph.floors[int(storeys_of(graph.floors, camera, slack_m=0))]
    if np.sort(np.ptp(_corners(plan), axis=0))[1:].prod() <= _MAX_WHOLE_M2:
        return plan.window(*plan.bounds()) if plan.more else plan
    reach, shift = (math.ceil(length_m / plan.cell_m) for length_m in (_REACH_M, _SHIFT_M))
    middle = (plan.cell_under(camera) + shift // 2) // shift * shift
    return plan.window(middle - reach, middle + reach)


def along_world_axes(plan: FloorPlan) -> FloorPlan:
    """The plan on cells that follow the world's x and y, since Nav2 ignores the orientation of a map.

    No obstacle is lost. A plan in a world whose z is not up comes back as it is.
    """
    if plan.world_T_grid[2, 2] < math.cos(_MAX_TILT_RAD):
        return plan
    corners = _corners(plan)
    in_cells = (corners[:, :2] / plan.cell_m).round(3)
    low, high = np.floor(in_cells.min(0)), np.ceil(in_cells.max(0))
    world_T_grid = np.eye(4)
    world_T_grid[:3, 3] = *(low * plan.cell_m), corners[:, 2].mean()

    old_from_new = np.linalg.inv(plan.world_T_grid[:2, :2])
    cells = np.full((high - low).astype(int)[::-1], UNKNOWN, np.int8)
    # Four samples in each new cell leave no old cell out, at any angle. OCCUPIED is the largest state.
    for sample in itertools.product((0.25, 0.75), repeat=2):
        offset = old_from_new @ (low + sample - in_cells[0]) - 0.5  # SciPy counts from the first cell's centre.
        sampled = ndimage.affine_transform(
            plan.cells.T, old_from_new, offset, cells.T.shape, order=0, mode="grid-constant", cval=UNKNOWN
        )
        np.maximum(cells, sampled.T, out=cells)
    return FloorPlan(world_T_grid, plan.cell_m, cells)
