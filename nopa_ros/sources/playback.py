"""A frame as the messages that an ordinary RGB-D driver would publish, for `nopa convert` and the replay node."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import NopaError
from nopa_ros.core.frame import Frame, SlamPath
from nopa_ros.core.pose import BODY_T_OPTICAL, pose_parts
from nopa_ros.sources.images import depth_in_metres

LINK_FRAME, OPTICAL_FRAME = "camera_link", "camera_color_optical_frame"
COLOR_TOPIC, DEPTH_TOPIC = "/camera/camera/color/image_raw", "/camera/camera/aligned_depth_to_color/image_raw"
PATH_TOPIC = "/slam/path"

#: Builds a message from its type's name and its fields; rclpy and rosbags each have their own classes.
Make = Callable[..., Any]


def parse_rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise NopaError(f"rate takes a number above 0, not {text!r}")


def header(make: Make, stamp_ns: int, frame_id: str) -> Any:
    sec, nanosec = divmod(stamp_ns, 10**9)
    stamp = make("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)
    return make("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)


def image(make: Make, head: Any, pixels: np.ndarray) -> Any:
    encoding = "rgb8" if pixels.ndim == 3 else "16UC1" if pixels.dtype == np.uint16 else "32FC1"
    data, (height, width) = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8), pixels.shape[:2]
    fields = {"height": height, "width": width, "encoding": encoding, "is_bigendian": 0, "step": len(data) // height}
    return make("sensor_msgs/msg/Image", header=head, data=data, **fields)


def compact_depth(depth_m: np.ndarray) -> np.ndarray:
    """Whole millimetres, where that loses nothing."""
    with np.errstate(invalid="ignore"):
        millimetres = (depth_m * np.float32(1000) + np.float32(0.5)).astype(np.uint16)
    return millimetres if np.array_equal(depth_in_metres(millimetres), depth_m) else depth_m


def camera_info(make: Make, head: Any, camera: Camera) -> Any:
    d = np.array(camera.distortion or (0.0,) * 5)
    return make(
        "sensor_msgs/msg/CameraInfo",
        header=head,
        height=camera.height,
        width=camera.width,
        distortion_model="equidistant" if camera.fisheye else "rational_polynomial" if len(d) > 5 else "plumb_bob",
        d=d,
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=(camera.matrix @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=make("sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
    )


def _pose_fields(make: Make, pose: np.ndarray, vector_type: str) -> tuple[Any, Any]:
    (x, y, z), (qx, qy, qz, qw) = pose_parts(pose)
    return make(vector_type, x=x, y=y, z=z), make("geometry_msgs/msg/Quaternion", x=qx, y=qy, z=qz, w=qw)


def transform(make: Make, pose: np.ndarray) -> Any:
    translation, rotation = _pose_fields(make, pose, "geometry_msgs/msg/Vector3")
    return make("geometry_msgs/msg/Transform", translation=translation, rotation=rotation)


def tf_message(make: Make, stamp_ns: int, *links: tuple[str, str, np.ndarray]) -> Any:
    """Each link is a parent, a child, and parent_T_child."""
    items = [
        make(
            "geometry_msgs/msg/TransformStamped",
            header=header(make, stamp_ns, parent),
            child_frame_id=child,
            transform=transform(make, pose),
        )
        for parent, child, pose in links
    ]
    return make("tf2_msgs/msg/TFMessage", transforms=items)


def path_message(make: Make, head: Any, stamps_ns: Iterable[int], poses: Iterable[np.ndarray]) -> Any:
    items = []
    for stamp_ns, pose in zip(stamps_ns, poses, strict=True):
        position, orientation = _pose_fields(make, pose, "geometry_msgs/msg/Point")
        placed = make("geometry_msgs/msg/Pose", position=position, orientation=orientation)
        stamped = header(make, int(stamp_ns), head.frame_id)
        items.append(make("geometry_msgs/msg/PoseStamped", header=stamped, pose=placed))
    return make("nav_msgs/msg/Path", header=head, poses=items)


def driver_messages(
    make: Make, frame: Frame, world_frame: str, first: bool, sent: SlamPath | None = None
) -> dict[str, Any]:
    """Topic to message, in sending order. Only the `first` frame carries /tf_static, and no path is `sent` twice."""
    assert frame.color is not None
    stamp, head = frame.stamp_ns, header(make, frame.stamp_ns, OPTICAL_FRAME)
    once = {"/tf_static": tf_message(make, stamp, (LINK_FRAME, OPTICAL_FRAME, BODY_T_OPTICAL))} if first else {}
    if (path := frame.path) and path is not sent:
        in_world = header(make, stamp, world_frame)
        once[PATH_TOPIC] = path_message(make, in_world, path.stamps_ns, path.world_T_camera @ BODY_T_OPTICAL.T)
    world_T_link = frame.world_T_camera @ BODY_T_OPTICAL.T
    links = [(world_frame, LINK_FRAME, world_T_link)]
    if (world_T_odom := frame.world_T_odom) is not None:
        odom = frame.odom_frame
        links = [(world_frame, odom, world_T_odom), (odom, LINK_FRAME, np.linalg.inv(world_T_odom) @ world_T_link)]
    return once | {
        "/tf": tf_message(make, stamp, *links),
        COLOR_TOPIC.replace("image_raw", "camera_info"): camera_info(make, head, frame.camera),
        DEPTH_TOPIC.replace("image_raw", "camera_info"): camera_info(make, head, frame.depth_camera),
        COLOR_TOPIC: image(make, head, frame.color),
        DEPTH_TOPIC: image(make, head, compact_depth(frame.depth_m)),
    }
