"""Which way is up, by the camera's poses, and the turns that stand an image or a world upright."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.pose import rigid

_QUARTER = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], dtype=float)
_STORED_T_TURNED = [np.linalg.matrix_power(_QUARTER, quarters) for quarters in range(4)]
_ROTATIONS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
_LEAST_GRAVITY_IN_IMAGE = 0.2  #: a camera that sees less of a unit gravity looks straight up or down


def _turned_camera(camera: Camera, quarters: int) -> Camera:
    for _ in range(quarters % 4):
        camera = camera.turned_clockwise()
    return camera


def turned(frame: Frame, quarters: int) -> Frame:
    """The same frame with its images turned clockwise."""
    if not (quarters := quarters % 4):
        return frame
    return replace(
        frame,
        color=None if frame.color is None else cv2.rotate(frame.color, _ROTATIONS[quarters - 1]),
        depth_m=np.ascontiguousarray(np.rot90(frame.depth_m, -quarters)),
        camera=_turned_camera(frame.camera, quarters),
        depth_camera=_turned_camera(frame.depth_camera, quarters),
        world_T_camera=frame.world_T_camera @ _STORED_T_TURNED[quarters],
        quarter_turns=(frame.quarter_turns + quarters) % 4,
    )


def turned_for_good(frame: Frame, quarters: int) -> Frame:
    """For a format whose recorded boxes refer to the turned images."""
    return replace(turned(frame, quarters), quarter_turns=0) if quarters else frame


def unturned(frame: Frame) -> Frame:
    """The frame as the camera gave it, though without its colour if it had been turned."""
    return turned(replace(frame, color=None), -frame.quarter_turns) if frame.quarter_turns else frame


def unturned_pose(frame: Frame) -> np.ndarray:
    """That of `unturned`, which stays steady when a camera that rolls has its images turned by another quarter."""
    return (
        frame.world_T_camera @ _STORED_T_TURNED[-frame.quarter_turns] if frame.quarter_turns else frame.world_T_camera
    )


def turned_detections(graph: SceneGraph2D, camera: Camera, quarters: int) -> SceneGraph2D:
    """`camera` is that of the image before it is turned."""
    if not (quarters := quarters % 4):
        return graph

    def turn(boxes: np.ndarray) -> np.ndarray:
        for height in (camera.height, camera.width, camera.height)[:quarters]:
            left, top, right, bottom = boxes.T
            boxes = np.stack([height - bottom, left, height - top, right], 1)
        return boxes

    def turn_mask(mask: np.ndarray | None) -> np.ndarray | None:
        return None if mask is None else np.rot90(mask, -quarters).copy()

    return replace(
        graph,
        boxes=turn(graph.boxes),
        masks=graph.masks and list(map(turn_mask, graph.masks)),
        people=None if graph.people is None else turn(graph.people),
        looks={row: look._replace(mask=turn_mask(look.mask)) for row, look in graph.looks.items()},
    )


def detections_as_turned(frame: Frame, recorded: SceneGraph2D) -> SceneGraph2D:
    """From the pixels that the camera gave, to those of the frame."""
    return turned_detections(recorded, _turned_camera(frame.camera, -frame.quarter_turns), frame.quarter_turns)


def detections_as_recorded(frame: Frame, found: SceneGraph2D) -> SceneGraph2D:
    """From the frame's pixels, to those that the camera gave."""
    return turned_detections(found, frame.camera, -frame.quarter_turns)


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
