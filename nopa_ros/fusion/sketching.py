"""A depth image reduced to a sketch, which the map keeps."""

import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame
from nopa_ros.core.sketches import COLUMNS, ROWS, code_of_each_mm
from nopa_ros.fusion.compiled import compiled
from nopa_ros.fusion.shot import Shot, plain_depth
from nopa_ros.map.sketch_table import SketchRow, cell_of

_REFRESH_KEYFRAMES = 10  # A camera that stands still is sketched this often.


@compiled
def _encode(depth_m: np.ndarray, code_of_mm: np.ndarray, image: np.ndarray) -> None:
    (height, width), readings_m = depth_m.shape, np.empty(COLUMNS, np.float32)
    last_mm = len(code_of_mm) - 1.0
    for row in range(ROWS):
        pixels = depth_m[(2 * row + 1) * height // (2 * ROWS)]
        for column in range(COLUMNS):  # In a loop of their own, the reads wait for memory together.
            readings_m[column] = pixels[(2 * column + 1) * width // (2 * COLUMNS)]
        for column in range(COLUMNS):
            reading_mm = min(max(0.0, 1000 * readings_m[column]), last_mm)  # NaN becomes 0.
            image[row, column] = code_of_mm[int(reading_mm)]


def sketch(
    depth_m: np.ndarray, camera: Camera, min_depth_m: float, max_depth_m: float
) -> tuple[tuple[float, ...], bytes]:
    """The bounds and the image of a depth image's sketch. Each reading is the one in the middle of its cell."""
    image = np.empty((ROWS, COLUMNS), np.uint8)
    _encode(plain_depth(depth_m), code_of_each_mm(min_depth_m, max_depth_m), image)
    return camera.bounds, image.tobytes()


def sketch_if_due(frame: Frame, shot: Shot, map_T_camera: np.ndarray) -> SketchRow | None:
    if (shot.keyframe - shot.viewpoint) % _REFRESH_KEYFRAMES:
        return None
    bounds, image = sketch(shot.depth_m, frame.depth_camera, shot.min_depth_m, shot.max_depth_m)
    return SketchRow(cell_of(map_T_camera), shot.keyframe, bounds, image)
