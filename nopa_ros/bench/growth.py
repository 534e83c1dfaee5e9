"""How a frame's cost grows with the map, the number of detections, and the size of the depth image."""

from dataclasses import replace

import cv2
import numpy as np

from nopa_ros.bench.common import Figures, Sample, cpu_ms, fused, fusion_ms, looped, room_walk
from nopa_ros.bench.large_maps import copy_objects
from nopa_ros.config import Config
from nopa_ros.core.device import one_thread
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.pose import BODY_T_OPTICAL
from nopa_ros.mapper import Mapper
from nopa_ros.simulation.sensor import lens

_ROOM_SPACING_M, _ROOMS_IN_A_ROW = 30, 20
_FRAMES_BETWEEN_SNAPSHOTS = 2  # As in a fusion node at 10 Hz whose changes are followed.
_WALL_COLUMNS, _WALL_ROWS, _CELL_PIXELS, _BOX_PIXELS = 40, 25, 32, 20
_WALL_M, _BOX_FACE_M = 3.0, 2.7  # From the camera.


def large_map(config: Config, objects: int) -> Mapper:
    """The simulated room's map, with copies of its objects and relations in other rooms, up to `objects`."""
    mapper = fused(config, room_walk())
    places = np.array([(*divmod(room, _ROOMS_IN_A_ROW), 0) for room in range(1, objects)]).reshape(-1, 3)
    copy_objects(mapper, _ROOM_SPACING_M * places, objects)
    return mapper


def _live_ms(mapper: Mapper, frames: int) -> tuple[float, float]:
    """The mean time of a frame, and that of a snapshot."""
    mapper.graph()
    times = []
    for _ in range(frames // _FRAMES_BETWEEN_SNAPSHOTS):
        frame_ms = fusion_ms(mapper, looped(room_walk(), _FRAMES_BETWEEN_SNAPSHOTS, mapper.frames))
        times.append((frame_ms, cpu_ms(lambda: mapper.graph(update_floor=False))))
    return tuple(np.mean(times, axis=0))


def wall_of_boxes(count: int, frames: int = 40) -> list[Sample]:
    """A still camera before up to 1,000 boxes of seven classes. They have one size, however many there are."""
    camera = lens(_WALL_COLUMNS * _CELL_PIXELS, _WALL_ROWS * _CELL_PIXELS)
    corners = np.array([divmod(index, _WALL_COLUMNS)[::-1] for index in range(count)]) * _CELL_PIXELS
    boxes = np.c_[corners, corners + _BOX_PIXELS] + (_CELL_PIXELS - _BOX_PIXELS) // 2
    depth_m = np.full((camera.height, camera.width), _WALL_M, np.float32)
    for left, top, right, bottom in boxes:
        depth_m[top:bottom, left:right] = _BOX_FACE_M
    graph = SceneGraph2D.of([f"class {index % 7}" for index in range(count)], [0.9] * count, boxes)
    return list(looped([(Frame(0, 0, None, depth_m, camera, camera, BODY_T_OPTICAL), graph)], frames))


def _resized(samples: list[Sample], width: int, height: int) -> list[Sample]:
    """Depth of another size over the same field of view."""
    camera = samples[0][0].depth_camera
    fx, fy = camera.fx * width / camera.width, camera.fy * height / camera.height
    camera = replace(camera, width=width, height=height, fx=fx, fy=fy, cx=(width - 1) / 2, cy=(height - 1) / 2)
    resized = [cv2.resize(frame.depth_m, (width, height), interpolation=cv2.INTER_NEAREST) for frame, _ in samples]
    return [
        (replace(frame, depth_m=depth_m, depth_camera=camera), graph)
        for (frame, graph), depth_m in zip(samples, resized, strict=True)
    ]


@one_thread()
def measure(config: Config, full: bool) -> Figures:
    def keyframe_ms(samples: list[Sample]) -> float:
        return min(fusion_ms(Mapper(config.changed({"fusion.keyframes": False})), samples) for _ in range(3))

    small_frame_ms, small_snapshot_ms = _live_ms(large_map(config, 100), 3200 if full else 320)
    large_frame_ms, large_snapshot_ms = _live_ms(large_map(config, 10_000), 3200 if full else 320)
    by_count, vga = {count: keyframe_ms(wall_of_boxes(count)) for count in (10, 100, 1000)}, room_walk()[:60]
    return {
        "10,000 over 100 objects, fusion": large_frame_ms / small_frame_ms,
        "a snapshot, 100 objects, ms": small_snapshot_ms,
        "a snapshot, 10,000 objects, ms": large_snapshot_ms,
        "100 over 10 detections": by_count[100] / by_count[10],
        "1,000 over 100 detections": by_count[1000] / by_count[100],
        "1920x1080 over 640x480 depth": keyframe_ms(_resized(vga, 1920, 1080)) / keyframe_ms(vga),
    }
