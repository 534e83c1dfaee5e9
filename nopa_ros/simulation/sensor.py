"""An RGB-D camera in a room, and a detector simulated from what it truly sees."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame, untimed_stamp_ns
from nopa_ros.core.graph2d import Relation2D, SceneGraph2D
from nopa_ros.core.pose import rigid
from nopa_ros.simulation.room import FURNITURE, PREDICATES, THINGS, Place, Room
from nopa_ros.simulation.solids import windows
from nopa_ros.sources.calibration import pixel_rays

_CONFUSED = {"couch": "chair", "table": "desk", "desk": "table", "cup": "bowl", "bowl": "cup", "tv": "picture"}
_CONFUSED |= {"backpack": "pillow", "shelf": "cabinet", "bottle": "lamp", "bin": "plant"}
_STILL_LIFE = [label for label in FURNITURE if label != "person"]


def lens(width: int = 424, height: int = 320, fov_degrees: float = 70.0) -> Camera:
    focal = width / 2 / np.tan(np.radians(fov_degrees) / 2).item()
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


class Jitter(NamedTuple):
    """The error of each reported pose: the standard deviation along and about each axis, drawn anew for each frame."""

    metres: float = 0.0
    degrees: float = 0.0

    def disturb(self, pose: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shift_m, turn_degrees = rng.normal(0, self.metres, 3), rng.normal(0, self.degrees, 3)
        return np.asarray(pose @ rigid(Rotation.from_rotvec(turn_degrees, degrees=True).as_matrix(), shift_m))


NO_JITTER = Jitter()


class Sensor:
    """`noisy` adds misses, loose boxes, wrong labels, false boxes, and dropped and false relations.

    Images are rendered from the true pose, and a frame reports that pose with `jitter`.
    """

    def __init__(
        self, room: Place, camera: Camera | None = None, noisy: bool = True, seed: int = 0, jitter: Jitter = NO_JITTER
    ) -> None:
        self.room, self.camera, self.noisy, self.jitter = room, camera or lens(), noisy, jitter
        self._rng = np.random.default_rng(seed)
        self._pose_rng = np.random.default_rng([seed, 1])  # Its own, so that jitter changes nothing but the poses.
        self._rays = pixel_rays(self.camera).reshape(3, self.camera.height, self.camera.width)

    def render(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """True depth, and the id of the item at each pixel."""
        depth = np.full(self._rays.shape[1:], np.inf, np.float32)
        ids = np.zeros(depth.shape, np.int32)
        solids = [(key, solid) for key, item in self.room.items.items() for solid in item.solids]
        corners = np.reshape([solid.corners for _, solid in solids], (-1, 8, 3))
        for index, window in windows(corners, self.camera, pose):
            key, solid = solids[index]
            hit = solid.hit(self._rays[:, window[0], window[1]], pose)
            nearer = hit < depth[window]
            depth[window][nearer], ids[window][nearer] = hit[nearer], key
        return np.nan_to_num(depth, posinf=0), ids

    def capture(self, index: int, pose: np.ndarray, stamp_ns: int | None = None) -> tuple[Frame, SceneGraph2D]:
        depth, ids = self.render(pose)
        return self.sense(index, pose, depth, ids, stamp_ns), self.detect(ids)

    def sense(
        self, index: int, pose: np.ndarray, depth: np.ndarray, ids: np.ndarray, stamp_ns: int | None = None
    ) -> Frame:
        """Depth in whole millimetres, with holes and a noise that grows with the square of the range."""
        palette = np.random.default_rng(0).uniform(90, 255, (256, 3)).astype(np.float32)
        color = (palette[ids % 256] * (1 - depth / 12).clip(0.3)[..., None]).astype(np.uint8)
        depth = depth + 0.0015 * depth**2 * self._rng.standard_normal(depth.shape, np.float32)
        millimetres = np.rint(depth * 1000) * (self._rng.random(depth.shape, np.float32) > 0.03)
        stamp_ns = untimed_stamp_ns(index) if stamp_ns is None else stamp_ns
        reported = self.jitter.disturb(pose, self._pose_rng) if any(self.jitter) else pose
        return Frame(index, stamp_ns, color, millimetres * np.float32(0.001), self.camera, self.camera, reported)

    def detect(self, ids: np.ndarray, noisy: bool | None = None) -> SceneGraph2D:
        rng, noise = self._rng, float(self.noisy if noisy is None else noisy)
        size, areas = np.array([self.camera.width, self.camera.height] * 2), np.bincount(ids.ravel())
        row_of: dict[int, int] = {}
        labels, boxes = list[str](), list[np.ndarray]()
        for key, window in enumerate(ndimage.find_objects(ids), 1):
            if window and areas[key] > ids.size / 1200 and self.room.items[key].label in THINGS:
                if rng.random() < 0.25 * noise:
                    continue
                label, box = self.room.items[key].label, np.array([[w.start, w.stop] for w in window[::-1]]).T.ravel()
                row_of[key] = len(labels)
                labels.append(_CONFUSED.get(label, label) if rng.random() < 0.12 * noise else label)
                boxes.append(box + noise * rng.uniform(-0.1, 0.1, 4) * np.tile(box[2:] - box[:2], 2))
        if rng.random() < 0.3 * noise:
            corner = rng.uniform(0, 0.8, 2)
            labels.append(str(rng.choice(_STILL_LIFE)))
            boxes.append(np.r_[corner, corner + rng.uniform(0.06, 0.3, 2)] * size)
        relations = [
            Relation2D(row_of[s], row_of[o], predicate, 1 - noise * rng.uniform(0.1, 0.5))
            for s, o, predicate in self.room.relations
            if s in row_of and o in row_of and rng.random() >= 0.55 * noise
        ]
        if len(labels) > 1 and rng.random() < 0.5 * noise:
            s, o = rng.choice(len(labels), 2, replace=False).tolist()
            relations.append(Relation2D(s, o, str(rng.choice(PREDICATES)), rng.uniform(0.2, 0.7)))
        scores = 1 - noise * rng.uniform(0, 0.28, len(labels))
        return SceneGraph2D.of(
            labels, scores.round(3), np.clip(np.reshape(boxes, (-1, 4)), 0, size).round(1), relations
        )


def walk(
    seed: int = 0, frames: int = 120, camera: Camera | None = None, noisy: bool = True, jitter: Jitter = NO_JITTER
) -> list[tuple[Frame, SceneGraph2D]]:
    """The whole walk through `Room(seed)`."""
    sensor = Sensor(Room(seed), camera, noisy, seed, jitter)
    return [sensor.capture(i, sensor.room.pose(i / frames)) for i in range(frames)]
