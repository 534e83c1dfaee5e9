"""Which way is up, by the camera's poses, and the turns that stand an image or a world upright."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import Frame
from nopa_ros.core.pose import rigid

_STORED_T_TURNED = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], dtype=float)
_LEAST_GRAVITY_IN_IMAGE = 0.2  #: a camera that sees less of a unit gravity looks straight up or down


def turned_clockwise(frame: Frame) -> Frame:
    """The same frame with its images turned by a quarter."""
    return replace(
        frame,
        color=None if frame.color is None else np.ascontiguousarray(np.rot90(frame.color, -1)),
        depth_m=np.ascontiguousarray(np.rot90(frame.depth_m, -1)),
        camera=frame.camera.turned_clockwise(),
        depth_camera=frame.depth_camera.turned_clockwise(),
        world_T_camera=frame.world_T_camera @ _STORED_T_TURNED,
    )


def usual_down(poses: Sequence[Callable[[], np.ndarray]], up: np.ndarray, samples: int) -> np.ndarray:
    """The mean direction of gravity in the camera's axes, by about so many of the poses. Zero if none can be read."""
    downs = []
    for read in poses[:: max(1, len(poses) // samples)]:
        with suppress(FrameError):
            downs.append(-up @ read()[:3, :3])
    return np.asarray(np.mean(downs or [np.zeros(3)], axis=0))


def quarter_turns_to_upright(down: np.ndarray) -> int:
    """How many clockwise quarter turns make the images' rows run along `usual_down`."""
    x_down, y_down, _ = down
    if np.hypot(x_down, y_down) < _LEAST_GRAVITY_IN_IMAGE:
        return 0
    return int(np.argmax([y_down, x_down, -y_down, -x_down]))


def turn_onto(old_up: np.ndarray, new_up: np.ndarray) -> np.ndarray:
    """The 4x4 smallest rotation that takes one unit vector to another."""
    axis = np.cross(old_up, new_up)
    sine = np.linalg.norm(axis)
    if sine < 1e-9:  # They are parallel, so any axis at a right angle to them will do.
        axis = np.cross(old_up, np.eye(3)[np.abs(old_up).argmin()])
    return rigid(Rotation.from_rotvec(axis / np.linalg.norm(axis) * np.arctan2(sine, old_up @ new_up)).as_matrix())
