"""One posed RGB-D frame."""

from dataclasses import dataclass, field

import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import FrameError
from nopa_ros.core.pose import check_pose

REWIND_NS = 10**9  #: a stamp this much before the last means that time jumped back, as when a bag loops
_UNTIMED_START_NS, _UNTIMED_PERIOD_NS = 10**18, 10**8
_MAX_UNTIMED_FRAMES = 10**7


def untimed_stamp_ns(index: int) -> int:
    """The stamp of frame `index` of an input that has no clock, such as a 3RScan scan: 10 Hz from a fixed start."""
    return _UNTIMED_START_NS + index * _UNTIMED_PERIOD_NS


def is_untimed(stamp_ns: int) -> bool:
    """Whether `untimed_stamp_ns` made this stamp up."""
    index, rest = divmod(stamp_ns - _UNTIMED_START_NS, _UNTIMED_PERIOD_NS)
    return rest == 0 and 0 <= index < _MAX_UNTIMED_FRAMES


@dataclass(frozen=True, eq=False)
class SlamPath:
    """Where a SLAM system now believes that the camera was, at any earlier times."""

    stamps_ns: np.ndarray  #: (N,) rising
    world_T_camera: np.ndarray  #: (N, 4, 4) the corrected poses
    #: (N, 4, 4) the odometry's poses at those times; or, for frames with no `world_T_odom`, the poses as first given.
    odom_T_camera: np.ndarray

    def __post_init__(self) -> None:
        stamps = self.stamps_ns
        if stamps.ndim != 1 or stamps.dtype.kind != "i" or not len(stamps) or (np.diff(stamps) <= 0).any():
            raise FrameError("bad_path", "a path needs one or more stamps, in whole nanoseconds and rising")
        for poses in (self.world_T_camera, self.odom_T_camera):
            if len(poses) != len(stamps):
                raise FrameError("bad_path", f"a path has {len(stamps)} stamps, but {len(poses)} poses")
            check_pose(poses, len(stamps))


@dataclass(frozen=True, eq=False)
class Frame:
    """Depth shares the colour camera's optical centre and axes, but may have its own size and pinhole intrinsics."""

    index: int  #: counts the input's colour images from 0
    stamp_ns: int
    color: np.ndarray | None  #: (H, W, 3) uint8 RGB, or None where no stage needs it
    depth_m: np.ndarray  #: (h, w) float32; zero, NaN and infinity mean no reading
    camera: Camera
    depth_camera: Camera
    world_T_camera: np.ndarray  #: (4, 4); optical axes: x right, y down, z forward
    camera_name: str = "camera"
    #: (4, 4) the SLAM system's correction of the odometry, which `world_T_camera` includes. The map follows it.
    world_T_odom: np.ndarray | None = None
    odom_frame: str = "odom"  #: tells robots apart, where several feed one map
    path: SlamPath | None = None  #: the SLAM system's latest; giving the same one again changes nothing
    #: Clockwise quarters by which the images have been turned from those that recorded boxes refer to.
    quarter_turns: int = 0
    corrections: int = 0  #: how often a live camera's calibration has been corrected; earlier frames were misread
    #: What `color` was decoded from, if that was a JPEG. A changed copy of the frame does not inherit it.
    jpeg: bytes | None = field(default=None, init=False, repr=False)

    def note_jpeg(self, jpeg: bytes | None) -> None:
        object.__setattr__(self, "jpeg", jpeg)

    def __post_init__(self) -> None:
        check_pose(self.world_T_camera)
        if self.world_T_odom is not None:
            check_pose(self.world_T_odom)
        shape = (self.depth_camera.height, self.depth_camera.width)
        if self.depth_m.shape != shape or self.depth_m.dtype.kind != "f":
            got = f"{self.depth_m.dtype} {self.depth_m.shape}"
            raise FrameError("bad_depth", f"depth is {got}; its calibration expects float metres of shape {shape}")
        shape3 = (self.camera.height, self.camera.width, 3)
        if self.color is not None and (self.color.shape != shape3 or self.color.dtype != np.uint8):
            got = f"{self.color.dtype} {self.color.shape}"
            raise FrameError("bad_image", f"colour is {got}; its calibration expects uint8 of shape {shape3}")


def depth_out_of_range(frame: Frame, low_m: float, high_m: float) -> str:
    """A complaint if nearly every reading is outside the range, as with depth in the wrong unit; else empty."""
    step = max(1, len(frame.depth_m) // 24)
    readings = frame.depth_m[::step, ::step]
    readings = readings[(readings > 0) & (readings < np.inf)]
    if not len(readings) or ((readings > low_m) & (readings < high_m)).mean() >= 0.05:
        return ""
    return (
        f"nearly all depth (median {np.median(readings):.4g} m) is out of range ({low_m} to {high_m} m); "
        "set camera.depth_scale, or fusion.max_depth_m"
    )
