"""What moves with the camera, such as a gripper and the bottle in it, is no part of the map.

A reading is carried if it stays the same from one viewpoint to the next, although a fixed surface could not have given
both: one of the two images sees through the place where the other has it. The floor, a wall that the camera slides
along, and a thing that it circles also give steady readings, but nothing sees through them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.sketches import COLUMNS, ROWS, reproject
from nopa_ros.fusion.shot import Shot
from nopa_ros.map.keyframes import Keyframe
from nopa_ros.map.scene_map import MapChange, SceneMap

_ARM_M = 1.2  # Nothing is carried farther from the camera.
_STEADY_M, _STEADY_SHARE = 0.02, 0.03  # Two readings are the same to within this, plus this share of their depth.
_MOSTLY = 0.8  # If this share of all readings is steady, the camera may not have moved, whatever its pose says.
_BEYOND_M = 0.2  # An image sees through a point if it reads this much farther, which no error of pose explains.
_LEAST_VOTES = 2  # Viewpoints that must show a reading to be carried.
_SWAY_CELLS, _SWAY_M = 2, 0.08  # How far a carried thing may sway, across the image and in depth.
_FILLED = 1 / 3  # A box shows a carried thing if that fills this share of it.
_BESIDE = np.ones((3, 3), np.uint8)
_PLACES = np.stack(np.meshgrid((np.arange(COLUMNS) + 0.5) / COLUMNS, (np.arange(ROWS) + 0.5) / ROWS)).reshape(2, -1)


@dataclass
class _Viewpoint:
    keyframe: Keyframe
    depth_m: np.ndarray  #: (ROWS, COLUMNS), with 0 for no reading
    bounds: np.ndarray  #: as of a sketch
    votes: np.ndarray  #: for each reading, the viewpoints that have shown it to be carried since it last changed
    steady_since: np.ndarray  #: and the keyframe from which it has not changed

    def sees_through(self, other: "_Viewpoint", cells: np.ndarray) -> np.ndarray:
        """Whether this image reads far beyond each of these readings of the other, given by their flat indices."""
        low, high = other.bounds[:2, None], other.bounds[2:, None]
        points = np.vstack([low + _PLACES[:, cells] * (high - low), np.ones(len(cells))]) * other.depth_m.take(cells)
        self_T_other = np.linalg.inv(self.keyframe.map_T_camera) @ other.keyframe.map_T_camera
        (_, _, depth_m), pixels = reproject(points, self_T_other, self.bounds)
        nearest_m = cv2.erode(np.where(self.depth_m > 0, self.depth_m, np.float32(np.inf)), _BESIDE).take(pixels)
        return np.asarray((pixels >= 0) & (self.depth_m.take(pixels) > 0) & (nearest_m > depth_m + _BEYOND_M))

    def follow(self, last: "_Viewpoint") -> None:
        has_depth = (self.depth_m > 0) & (last.depth_m > 0)
        steady = has_depth & (np.abs(self.depth_m - last.depth_m) < _STEADY_M + _STEADY_SHARE * self.depth_m)
        cells = np.flatnonzero(steady & (self.depth_m < _ARM_M))
        self.votes.flat[cells], self.steady_since.flat[cells] = last.votes.take(cells), last.steady_since.take(cells)
        if len(cells) and np.count_nonzero(steady) < _MOSTLY * np.count_nonzero(has_depth):
            self.votes.flat[cells] += self.sees_through(last, cells) | last.sees_through(self, cells)


def _viewpoint(shot: Shot, keyframe: Keyframe) -> _Viewpoint:
    height, width = shot.depth_m.shape
    depth_m = cv2.resize(shot.depth_m, (COLUMNS, ROWS), interpolation=cv2.INTER_NEAREST_EXACT)
    depth_m[~((depth_m > shot.min_depth_m) & (depth_m < np.inf))] = 0
    bounds = (np.array([0, 0, width, height]) - (shot.cx, shot.cy) * 2) / ((shot.fx, shot.fy) * 2)
    return _Viewpoint(keyframe, depth_m, bounds, np.zeros(depth_m.shape, int), np.full(depth_m.shape, keyframe.number))


def _are_filled(frame: Frame, boxes: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """For (D, 4) boxes of the colour image, and the carried pixels of the depth image."""
    corners = frame.camera.boxes_in(frame.depth_camera, boxes).round().astype(int).clip(0, carried.shape[::-1] * 2)
    parts = (carried[top:bottom, left:right] for left, top, right, bottom in corners.tolist())
    return np.array([np.count_nonzero(part) > _FILLED * part.size for part in parts], bool)


class Carried:
    """It learns anew in each run, within two viewpoints."""

    def __init__(self, scene: SceneMap) -> None:
        self._scene, self._latest = scene, dict[int, _Viewpoint]()  # by camera

    def leave_out(self, frame: Frame, graph: SceneGraph2D, shot: Shot, keyframe: Keyframe) -> tuple[SceneGraph2D, Shot]:
        """The detections and the depth without what is carried. The objects that it has left behind are removed."""
        latest = last = self._latest.get(keyframe.camera)
        if latest is None or keyframe.viewpoint == keyframe.number:
            latest = self._latest[keyframe.camera] = _viewpoint(shot, keyframe)
            if last:
                latest.follow(last)
        if not (is_carried := latest.votes >= _LEAST_VOTES).any():
            return graph, shot
        sway = np.ones((2 * _SWAY_CELLS + 1,) * 2, np.uint8)
        nearest_m = cv2.erode(np.where(is_carried, latest.depth_m, np.float32(np.inf)), sway)
        farthest_m = cv2.dilate(latest.depth_m * is_carried, sway)
        nearest_m, farthest_m = (
            cv2.resize(limit_m, shot.depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for limit_m in (nearest_m - _SWAY_M, farthest_m + _SWAY_M)
        )
        carried = (shot.depth_m > nearest_m) & (shot.depth_m < farthest_m)
        kept = np.flatnonzero(~_are_filled(frame, graph.boxes, carried)).tolist()
        if slots := self._left_behind(frame, keyframe, carried, int(np.median(latest.steady_since[is_carried]))):
            self._scene.apply(MapChange(removed=slots))
        return graph.subset(kept), shot._replace(depth_m=np.where(carried, np.float32(0), shot.depth_m))

    def _left_behind(self, frame: Frame, keyframe: Keyframe, carried: np.ndarray, since: int) -> list[int]:
        """Objects that were mostly seen in the carried pixels, from the keyframe `since` until those were known."""
        table, keyframes = self._scene.objects, self._scene.keyframes.rows
        own = keyframes["number"][(keyframes["camera"] == keyframe.camera) & (keyframes["number"] >= since)]
        near = table.slots_near(keyframe.map_T_camera[:3, 3].tolist(), 2 * _ARM_M)
        slots = []
        for slot in near[table.rows["edited_at"][near] == 0].tolist():
            views = table.arrays["views"][slot]
            boxes = views["pixels"][np.isin(views["keyframe"], own)]
            if 2 * _are_filled(frame, boxes, carried).sum() > np.count_nonzero(views["keyframe"]):
                slots.append(slot)
        return slots
