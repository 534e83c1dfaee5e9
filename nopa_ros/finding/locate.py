"""An object's pixels and points in one frame, for an arm. The map says where to look, and the frame what is there."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nopa_ros.core.errors import NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.pose import pose_matrix
from nopa_ros.sources.calibration import pixel_rays

_PAD_M, _PAD_SHARE = 0.06, 0.15  # A mapped box may be off by this, plus this share of its longest side.
_RING_M = 0.1  # What surrounds the object is sampled up to this far beyond the widened box.
_SAME_BOX_IOU = 0.3  # Between a detection and where the mapped box falls in the image.
_LOOSE_SHARE = 0.1  # A detector's box may be too small by this share on each side.
_PLANES, _TRIES, _RING_SAMPLES = 3, 200, 1000  # A support and a corner; the triples tried for each; points that vote.
_PLANE_SHARE = 0.15  # Of the surroundings, that must lie in a plane.
_NOISE_M, _NOISE_PER_M2 = 0.004, 0.002  # Of a reading, at most. It grows with the square of the range.
_LEAST_THICKNESS_M, _DEVIATIONS = 0.002, 3  # A plane is this thick on each side, plus this many of its own deviations.
_FOOT_M, _LEVEL_M, _LEVEL_SHARE = 0.07, 0.01, 0.3  # Of the points near a box's foot, a share must be at one height.
_FLAT_M, _FLAT_SHARE = 0.05, 0.1  # A thinner thing lies in a plane, as paper does, if less of its box stands out.
_JUMP_PIXELS = 5  # Readings of one surface differ in depth by less than the width of this many pixels, and the noise.
_CORE_M, _CORE_SHARE = 0.02, 0.4  # A surface is the object's if this share of it is this near to the mapped box.
_SPECK_SHARE = 0.05  # Of the largest surface. Smaller ones are stray readings.
_LEAST_POINTS = 10
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


class Located(NamedTuple):
    mask: np.ndarray  #: (H, W) bool, over the colour image
    points: np.ndarray  #: (N, 3) in the frame of the camera's pose, one for each depth reading on the object
    detected: bool  #: whether the frame's detections had it; if not, only depth shows something in its place


def _outside_m(box: Box, points: np.ndarray) -> np.ndarray:
    """How far (..., 3) points lie beyond the farthest side of a box; negative inside it."""
    own = (points - box.center) @ pose_matrix(box.center, box.orientation)[:3, :3]
    return np.asarray((np.abs(own) - np.array(box.size) / 2).max(-1))


def _outline(box: Box, frame: Frame, pad_m: float = 0.0) -> np.ndarray:
    """The rectangle round a widened box in the depth image, cut to that image."""
    camera_T_box = np.linalg.inv(frame.world_T_camera) @ pose_matrix(box.center, box.orientation)
    corners = _CORNERS * np.add(box.size, 2 * pad_m) @ camera_T_box[:3, :3].T + camera_T_box[:3, 3]
    lens, depths_m = frame.depth_camera, np.maximum(corners[:, 2:], 1e-3)
    pixels = corners[:, :2] / depths_m * (lens.fx, lens.fy) + (lens.cx + 0.5, lens.cy + 0.5)
    return np.asarray(np.r_[pixels.min(0), pixels.max(0)].clip(0, (lens.width, lens.height) * 2))


def _overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    shared = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1) + (box[2:] - box[:2]).prod()
    return np.asarray(shared / np.maximum(areas - shared, 1e-9))


def _in_detection(item: SceneObject, frame: Frame, found: SceneGraph2D, pixels: np.ndarray) -> np.ndarray | None:
    """Which (..., 2) pixels of the depth image are in the object's detection, if it has one."""
    boxes = frame.camera.boxes_in(frame.depth_camera, found.boxes)
    overlaps = _overlaps(boxes, _outline(item.box, frame))
    if not (overlaps > _SAME_BOX_IOU).any():
        return None
    best = int(overlaps.argmax())
    shares = (pixels + 0.5 - boxes[best, :2]) / (boxes[best, 2:] - boxes[best, :2])
    if found.masks is None or (mask := found.masks[best]) is None:
        return np.asarray((np.abs(shares - 0.5) < 0.5 + _LOOSE_SHARE).all(-1))
    columns, rows = np.moveaxis(
        (shares * mask.shape[::-1]).clip(0, np.subtract(mask.shape[::-1], 1)).astype(int), -1, 0
    )
    return np.asarray(mask[rows, columns] & (np.abs(shares - 0.5) < 0.5).all(-1))


def _in_planes(points: np.ndarray, noise_m: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Which (h, w, 3) points lie in the planes of those `around` the object, such as its table and the wall behind."""
    rng, in_any = np.random.default_rng(0), np.zeros(around.shape, bool)
    least = max(_PLANE_SHARE * min(around.sum(), _RING_SAMPLES), _LEAST_POINTS)
    ring = rng.permutation(np.flatnonzero(around))[:_RING_SAMPLES]
    for _ in range(_PLANES):
        if len(ring := ring[~in_any.take(ring)]) < least:
            break
        samples = points.reshape(-1, 3)[ring]
        a, b, c = rng.choice(samples, (3, _TRIES))
        normals = np.cross(b - a, c - a)
        with np.errstate(invalid="ignore"):  # Three points on a line give no plane, and so no members.
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        members = np.abs(np.einsum("tij,tj->ti", samples - a[:, None], normals)) < noise_m.take(ring)
        best = samples[members[members.sum(1).argmax()]]
        if len(best) < least:
            break
        normal = np.linalg.svd(best - best.mean(0), full_matrices=False)[2][-1]
        thickness_m = _LEAST_THICKNESS_M + _DEVIATIONS * np.std(best @ normal)
        # Where the plane only cuts through the object, it does not lead on to the surroundings.
        parts = cv2.connectedComponents((np.abs((points - best.mean(0)) @ normal) < thickness_m).view(np.uint8))[1]
        in_any |= np.isin(parts, parts[around]) & (parts > 0)
    return in_any


def _in_support(box: Box, points: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """Which points are no higher than a level surface at the foot of the box. A narrow shelf shows little of one."""
    heights_m = (points - box.center) @ pose_matrix(box.center, box.orientation)[:3, 2] + box.size[2] / 2
    low_m = np.sort(heights_m[beside & (np.abs(heights_m) < _FOOT_M)])
    counts = low_m.searchsorted(low_m + _LEVEL_M) - np.arange(len(low_m))
    if counts.max(initial=0) < max(_LEVEL_SHARE * len(low_m), _LEAST_POINTS):
        return np.zeros(beside.shape, bool)
    level_m = low_m[counts.argmax() :][: counts.max()]
    return np.asarray(heights_m < level_m.mean() + _LEAST_THICKNESS_M + _DEVIATIONS * level_m.std())


def _surfaces(depth_m: np.ndarray, jump_m: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """A number for each pixel, which the chosen ones share with their chosen neighbours of about the same depth."""
    index, pairs = np.arange(chosen.size).reshape(chosen.shape), []
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        joined = chosen[here] & chosen[there] & (np.abs(depth_m[here] - depth_m[there]) < jump_m[here])
        pairs.append([index[here][joined], index[there][joined]])
    ends = np.hstack(pairs)
    links = sparse.coo_matrix((np.ones(ends.shape[1], bool), tuple(ends)), (chosen.size,) * 2)
    return np.asarray(connected_components(links, directed=False)[1].reshape(chosen.shape))


def _of_neighbours(graph: SceneGraph, item: SceneObject, points: np.ndarray, in_core: np.ndarray) -> np.ndarray:
    """Which points are in the box of a much smaller object, or in that of one of about its size and not in its own."""
    theirs, size_m = np.zeros(in_core.shape, bool), math.hypot(*item.box.size)
    for other in graph.objects:
        other_m = math.hypot(*other.box.size)
        is_near = math.dist(other.box.center, item.box.center) < (size_m + other_m) / 2 + _PAD_M
        if is_near and other.id != item.id and not other.is_doubtful and other_m < 2 * size_m:
            theirs |= (_outside_m(other.box, points) < 0) & (~in_core | (other_m < size_m / 2))
    return theirs


def _over_color(frame: Frame, mask: np.ndarray) -> np.ndarray:
    lens, shape = frame.depth_camera, (frame.camera.height, frame.camera.width)
    columns, rows = (lens.matrix[:2].astype(np.float32) @ pixel_rays(frame.camera)).reshape(2, *shape)
    return np.asarray(cv2.remap(mask.view(np.uint8), columns, rows, cv2.INTER_NEAREST) > 0)


def locate(graph: SceneGraph, id: int, frame: Frame, detections: SceneGraph2D | None = None) -> Located:
    """`frame` is posed in the graph's frame. Raises NopaError, with the reason, if it does not show the object."""
    if (item := graph.lookup(id)) is None:
        raise NopaError(f"no object has the id {id}")
    lens, pad_m, unseen = frame.depth_camera, _PAD_M + _PAD_SHARE * max(item.box.size), f"object {id} is not in view"
    if not _overlaps(_outline(item.box, frame)[None], np.array([0, 0, lens.width, lens.height]))[0]:
        raise NopaError(f"{unseen}: the camera looks elsewhere")
    left, top, right, bottom = np.ceil(_outline(item.box, frame, pad_m + _RING_M)).astype(int)
    pixels = np.dstack(np.meshgrid(np.arange(left, right), np.arange(top, bottom)))
    depth_m = np.nan_to_num(frame.depth_m[top:bottom, left:right], posinf=0, neginf=0)
    in_camera = np.dstack([lens.rays(pixels), np.ones(depth_m.shape)]) * depth_m[..., None]
    points = in_camera @ frame.world_T_camera[:3, :3].T + frame.world_T_camera[:3, 3]
    outside_m = np.where(depth_m > 0, _outside_m(item.box, points), np.inf)
    noise_m = _NOISE_M + _NOISE_PER_M2 * depth_m**2

    # Take what is near the mapped box, and leave out what goes on past it.
    in_detection = None if detections is None else _in_detection(item, frame, detections, pixels)
    near = (outside_m < pad_m) & (True if in_detection is None else in_detection)
    chosen = near & ~_in_planes(points, noise_m, ~near & (outside_m < pad_m + _RING_M))
    chosen &= ~_in_support(item.box, points, (outside_m > _CORE_M) & (outside_m < pad_m))
    flat = near & (outside_m < noise_m)
    if in_detection is not None and min(item.box.size) < _FLAT_M and (flat & chosen).sum() < _FLAT_SHARE * flat.sum():
        chosen = flat
    chosen &= ~_of_neighbours(graph, item, points, outside_m < _CORE_M)

    # Of that, keep the surfaces that lie largely in the box.
    surfaces = _surfaces(depth_m, _JUMP_PIXELS * depth_m / lens.fx + noise_m, chosen)
    sizes = np.bincount(surfaces.ravel(), chosen.ravel())
    sizes *= np.bincount(surfaces.ravel(), (chosen & (outside_m < _CORE_M + noise_m)).ravel()) > _CORE_SHARE * sizes
    chosen &= sizes[surfaces] > _SPECK_SHARE * sizes.max(initial=0)
    if chosen.sum() < _LEAST_POINTS:
        raise NopaError(f"{unseen}: depth shows nothing in its place, so it is hidden, gone or too far")
    mask = np.zeros(frame.depth_m.shape, bool)
    mask[top:bottom, left:right] = chosen
    return Located(_over_color(frame, mask), points[chosen], in_detection is not None)
