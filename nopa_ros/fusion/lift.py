"""A frame's boxes lifted through its depth to sets of points (section 5.1)."""

import math
from typing import NamedTuple

import numpy as np

from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.fusion.compiled import compiled, inlined
from nopa_ros.fusion.shot import Shot, area, depth_at, put_point, unproject

DETECTION = np.dtype(
    [
        ("label", "i4"),
        ("score", "f4"),
        ("pixels", "f4", 4),  # the box in the colour image
        ("whole_box", "f4", 4),  # and as places; in pixels of the depth image until it is lifted
        ("box", "f4", 4),  # the same, cut to the image
        ("has_mask", "?"),
        ("firm", "u1", 4),  # 0 for a side at which the image's edge or something in front cuts the object off
        ("lead", "i4"),  # the detection that stands for this one: itself, or a better one in the same place
        ("nested", "?"),  # it lies inside another box of its kind, and may show only a part of that object
        ("count", "i4"),  # of its points; 0 if it has no depth
        ("support", "f4"),  # the share of the box that surely shows the object's own surface
        ("relief", "f4"),  # the share of the box's surroundings that lie well behind its object
        ("depth_m", "f4"),  # typical of its points
        ("repeats", "?"),  # its object was known when an earlier pass came by here
        ("counts", "?"),  # it tells its object something new
    ],
    align=True,
)
_MASK_SIDE = 32  # Cells; finer than the samples of a box.
_EDGE_SHARE = 0.015  # A side this near to the image's edge, as a share of the image, is cut off by it.
_R2_STEPS = 0.7548776662466927, 0.5698402909980532  # Of a sequence that covers a square more evenly than chance.
_KEYFRAME_STEPS = 2048  # Each keyframe has its own stretch of that sequence, as long as the most particles.


class Lifted(NamedTuple):
    detections: np.ndarray  #: (D,) of DETECTION
    points: np.ndarray  #: (D, samples, 3); only the first `count` of each are set
    masks: np.ndarray  #: (D, side, side) stretched over the whole boxes; empty if no detection has one


def prepare_lift(frame: Frame, graph: SceneGraph2D, labels: list[int], samples: int) -> Lifted:
    """The detections with what the image alone says about them, and room for their points."""
    detections = np.zeros(len(labels), DETECTION)
    detections["label"], detections["score"], detections["pixels"] = labels, graph.scores, graph.boxes
    detections["whole_box"] = frame.camera.boxes_in(frame.depth_camera, graph.boxes)
    masks = np.zeros((len(graph.masks or ()), _MASK_SIDE, _MASK_SIDE), bool)
    for position, mask in enumerate(graph.masks or ()):
        if mask is not None:
            rows, columns = ((np.arange(_MASK_SIDE) + 0.5) * side // _MASK_SIDE for side in mask.shape)
            masks[position] = mask[rows.astype(int)][:, columns.astype(int)]
            detections["has_mask"][position] = masks[position].any()
    return Lifted(detections, np.empty((len(labels), samples, 3), np.float32), masks)


@inlined
def in_mask(mask: np.ndarray, box: np.ndarray, u: float, v: float) -> bool:
    row, column = (v - box[1]) / (box[3] - box[1]) * _MASK_SIDE, (u - box[0]) / (box[2] - box[0]) * _MASK_SIDE
    return bool(mask[min(max(int(row), 0), _MASK_SIDE - 1), min(max(int(column), 0), _MASK_SIDE - 1)])


@inlined
def place_boxes(detections: np.ndarray, shot: Shot) -> None:
    """Each lift starts here. The whole boxes become places, and are cut to the image."""
    bounds = shot.bounds
    for index, detection in enumerate(detections):
        detection.lead = index
        for side in range(4):
            centre, focal = (shot.cy, shot.fy) if side % 2 else (shot.cx, shot.fx)
            low, high = bounds[side % 2], bounds[side % 2 + 2]
            detection.whole_box[side] = (detection.whole_box[side] - centre) / focal
            detection.box[side] = min(max(detection.whole_box[side], low), high)
            detection.firm[side] = abs(detection.box[side] - bounds[side]) > _EDGE_SHARE * (high - low)


@inlined
def sample_place(box: np.ndarray, sample: int, keyframe: int) -> tuple[float, float]:
    """Any run of samples is spread evenly over the box."""
    step = sample + _KEYFRAME_STEPS * keyframe
    across, down = step * _R2_STEPS[0], step * _R2_STEPS[1]
    across, down = across - math.floor(across), down - math.floor(down)
    return box[0] + across * (box[2] - box[0]), box[1] + down * (box[3] - box[1])


@compiled
def lift_whole_boxes(seen: Lifted, shot: Shot, labels: np.ndarray) -> None:
    """The paper's lift: pixels from all over each box, whatever they show."""
    place_boxes(seen.detections, shot)
    for index, detection in enumerate(seen.detections):
        box, points, total_depth = detection.box, seen.points[index], 0.0
        if not area(box):
            continue
        for sample in range(len(points)):
            u, v = sample_place(box, sample, shot.keyframe)
            depth = depth_at(shot, u, v)
            if depth:
                put_point(points, detection.count, unproject(shot, u, v, depth))
                detection.count += 1
                total_depth += depth
        detection.support = detection.count / len(points)
        detection.depth_m = total_depth / max(detection.count, 1)
