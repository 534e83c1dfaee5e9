"""The usual ways in which depth, calibration and poses are misread, each with its remedy."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nopa_ros.config import CameraConfig
from nopa_ros.core.camera import Camera
from nopa_ros.core.pose import rigid
from nopa_ros.sources.consistency.pairs import Comparison, Reading
from nopa_ros.sources.conventions import CAMERA_AXES

CALIBRATION_REMEDY = "correct the CameraInfo, or a folder's intrinsics (camera.intrinsics=fx,fy,cx,cy)"
#: Ratios between the units that people use, either way up: TUM's 5000 a metre, quarter millimetres, feet and inches.
_UNIT_RATIOS = (2, 3.2808, 4, 5, 10, 39.37, 100, 256, 1000, 5000, 10_000)
_RATIO_STEP, _DISPARITY_TRIES = 1.2, 20
_SHIFTS = 0.01, 1.5  # the least and the most that a camera moves between paired views, over the median depth
_FOCAL_RATIOS = (0.25, 0.33, 0.4, 0.5, 0.57, 0.67, 0.75, 0.83, 1.2, 1.33, 1.5, 1.75, 2, 2.5, 3, 4)
_MOUNT_DEGREES = (-45, -25, 25, 45)
_DELAY_FRAMES = (1, 2, 3, 5, 7, 10, 14, 20, 30)
_USUAL_DEPTH_M, _UNUSUAL_DEPTH_M = 2.0, 5.0  # medians
_TELLING_SHIFT = 0.1  # a smaller step shows the ratio of the units only roughly


class Kind(Enum):
    """What it takes to blame a suspect."""

    COMMON = "a clear lead over the given reading; it is preferred to a rare one that does about as well"
    RARE = "a clear lead, and a poor given reading, since one of so many may lead by chance"
    MILD = "a clear lead, and a very poor given reading, since a little of this fault does no harm"


class Suspect(NamedTuple):
    reading: Reading
    cause: str  #: what is wrong if this reading is the right one, and how to mend it
    kind: Kind = Kind.COMMON


def _conventions(given: Reading, config: CameraConfig) -> Iterator[Suspect]:
    """Each way to name the camera's axes, with the poses as they are and inverted."""
    stored = given.world_T_camera @ CAMERA_AXES[config.frame_convention].T
    for inverted in (False, True):
        poses = np.linalg.inv(stored) if inverted else stored
        for turn in Rotation.create_group("O").as_matrix().round():
            axes = rigid(turn)
            name = next((name for name, known in CAMERA_AXES.items() if np.array_equal(known, axes)), "")
            faults, settings = [], []
            if inverted:
                faults.append("are inverted (world to camera, or the reverse)")
                settings.append(f"camera.invert_poses={str(not config.invert_poses).lower()}")
            if name != config.frame_convention:
                right, down, forward = ("-" * int(min(axis) < 0) + "xyz"[abs(axis).argmax()] for axis in turn.T)
                faults.append(f"have other camera axes ({right} right, {down} down, {forward} forward)")
                settings.append(f"camera.frame_convention={name}" if name else "camera.frame to the optical frame")
            if faults:
                otherwise = "" if name else ", or turn a folder's poses to x right, y down, z forward"
                cause = f"the poses {' and '.join(faults)}; set {' and '.join(settings)}{otherwise}"
                yield Suspect(given._replace(world_T_camera=poses @ axes), cause, Kind.COMMON if name else Kind.RARE)


def _misread_rotations(given: Reading) -> Iterator[Suspect]:
    rotations = given.world_T_camera[..., :3, :3]
    quaternions = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat()
    others = {
        "the poses' rotations are transposed; write each matrix row by row": rotations.swapaxes(-1, -2),
        "the poses' quaternions are in the order w, x, y, z; write them as x, y, z, w": (
            Rotation.from_quat(np.roll(quaternions, -1, 1)).as_matrix().reshape(rotations.shape)
        ),
    }
    for cause, other in others.items():
        poses = given.world_T_camera.copy()
        poses[..., :3, :3] = other
        yield Suspect(given._replace(world_T_camera=poses), cause, Kind.RARE)
    mirror = np.diag([1.0, -1.0, 1.0, 1.0])
    cause = "the poses are left-handed, as in Unity; negate the y axis of the world and of the camera"
    yield Suspect(given._replace(world_T_camera=mirror @ given.world_T_camera @ mirror), cause, Kind.RARE)


def _mounts(given: Reading) -> Iterator[Suspect]:
    for axis in "xyz":
        for degrees in _MOUNT_DEGREES:
            turn = rigid(Rotation.from_euler(axis, degrees, degrees=True).as_matrix())
            cause = (
                f"the camera is turned about {degrees} degrees round its {axis} axis from what the poses say; "
                "correct the transform from the robot to the camera's mount, or set camera.mount_turn_deg"
            )
            yield Suspect(given._replace(world_T_camera=given.world_T_camera @ turn), cause, Kind.RARE)


def delays(comparison: Comparison, poses: Mapping[int, np.ndarray]) -> Iterator[Suspect]:
    sides = [[pair.first.index for pair in comparison.pairs], [pair.second.index for pair in comparison.pairs]]
    indices = np.array(sorted(poses))
    for frames in (sign * size for size in _DELAY_FRAMES for sign in (1, -1)):
        nearest = indices[np.searchsorted(indices, np.add(sides, frames)).clip(max=len(indices) - 1)]
        others = np.array([[poses[index] for index in side] for side in nearest.tolist()])
        cause = (
            f"each image fits the pose from about {abs(frames)} frame(s) {'later' if frames > 0 else 'earlier'}; "
            f"the images {'lead' if frames > 0 else 'lag'} the poses. Put both on one clock, number their files alike, "
            "or set camera.delay_s"
        )
        yield Suspect(comparison.given._replace(world_T_camera=others), cause, Kind.MILD)


def _unit_cause(ratio: float, median_m: float, shift: float, config: CameraConfig) -> str:
    """Views show only the ratio of the two units. The one to blame first leaves the depth nearer a room's."""
    if config.depth_scale:
        depth = f"set camera.depth_scale={config.depth_scale * ratio:.4g}"
    else:
        depth = f"set camera.depth_scale to {ratio:.4g} times the unit in use ({ratio / 1000:.4g} if that is 0.001)"
    depth = f"the depth (median {median_m:.3g} m) is in another unit: {depth}"
    poses = f"the poses' translations are in another unit: set camera.pose_scale={config.pose_scale / ratio:.4g}"
    depth_first = abs(math.log(median_m * ratio / _USUAL_DEPTH_M)) < abs(math.log(median_m / _USUAL_DEPTH_M))
    depth_first |= ratio < 1 and median_m > _UNUSUAL_DEPTH_M
    size = f"{1 / ratio:.4g} times too large" if ratio < 1 else f"{ratio:.4g} times too small"
    likely, other = (depth, poses) if depth_first else (poses, depth)
    rough = " (a rough figure, since the camera hardly changes place)" if shift / ratio < _TELLING_SHIFT else ""
    return f"the depth is about {size} for the poses{rough}. Probably {likely}. Or else {other}"


def _depth_ratios(shift: float) -> list[float]:
    """Factors for the depth that would make a camera's step of `shift` times the depth a plausible one."""
    low, high = shift / _SHIFTS[1], shift / _SHIFTS[0]
    known = [ratio**power for ratio in _UNIT_RATIOS for power in (1, -1)]
    steps = range(math.floor(math.log(low, _RATIO_STEP)), math.ceil(math.log(high, _RATIO_STEP)))
    between = [_RATIO_STEP**step for step in steps if step]
    between = [ratio for ratio in between if all(abs(ratio / unit - 1) > 0.07 for unit in known)]
    return [ratio for ratio in known if low <= ratio <= high] + between


def _units(comparison: Comparison, config: CameraConfig) -> Iterator[Suspect]:
    given, pairs = comparison.given, comparison.pairs
    median_m = float(np.median([pair.first.median_m for pair in pairs]))
    shift = float(np.quantile([pair.shift for pair in pairs], 0.75))
    if shift < 1e-9:
        return
    for ratio in _depth_ratios(shift):
        known = ratio in _UNIT_RATIOS or round(1 / ratio, 4) in _UNIT_RATIOS
        kind = Kind.COMMON if known else Kind.MILD if 0.7 < ratio < 1.4 else Kind.RARE
        yield Suspect(given._replace(depth_factor=ratio), _unit_cause(ratio, median_m, shift, config), kind)
    for ratio in np.geomspace(shift / _SHIFTS[1], shift / _SHIFTS[0], _DISPARITY_TRIES).tolist():
        cause = "the depth images hold disparity or inverse depth; convert them to distance along the camera's z axis"
        yield Suspect(given._replace(depth_power=-1, depth_factor=ratio * median_m**2), cause, Kind.RARE)


def implied_size(camera: Camera) -> tuple[float, float]:
    """The size of the image that has the camera's principal point at its centre."""
    return 2 * camera.cx + 1, 2 * camera.cy + 1


def size_cause(camera: Camera) -> str:
    width, height = implied_size(camera)
    return (
        f"the calibration's principal point ({camera.cx:.1f}, {camera.cy:.1f}) belongs to an image of about "
        f"{width:.0f}x{height:.0f}, not {camera.width}x{camera.height}; {CALIBRATION_REMEDY}"
    )


def _lenses(given: Reading) -> Iterator[Suspect]:
    camera = given.camera
    width, height = implied_size(camera)
    if min(width, height) > 0:
        across, down = camera.width / width, camera.height / height
        centred = replace(camera, cx=(camera.width - 1) / 2, cy=(camera.height - 1) / 2)
        kind = Kind.MILD if min(across, down) > 0.87 and max(across, down) < 1.15 else Kind.COMMON
        # A camera's other modes are resized, or resized and cropped on one axis.
        for sx, sy in ((across, down), (across, across), (down, down), (1, 1)):
            resized = replace(centred, fx=camera.fx * sx, fy=camera.fy * sy)
            yield Suspect(given._replace(camera=resized), size_cause(camera), kind)
    for ratio in _FOCAL_RATIOS:
        cause = f"the calibration's focal length should be about {ratio} times what it is; {CALIBRATION_REMEDY}"
        yield Suspect(given._replace(camera=replace(camera, fx=camera.fx * ratio, fy=camera.fy * ratio)), cause)


def suspects(comparison: Comparison, poses: Mapping[int, np.ndarray], config: CameraConfig) -> Iterator[Suspect]:
    """`poses` are those of the camera's frames so far, by index."""
    yield from _conventions(comparison.given, config)
    yield from _misread_rotations(comparison.given)
    yield from _units(comparison, config)
    yield from _lenses(comparison.given)
    yield from _mounts(comparison.given)
    yield from delays(comparison, poses)
