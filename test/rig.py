"""One scene, a crate 2 m ahead, in every spelling that a camera driver might give it. For bags and live tests alike."""

import struct
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from rosbags import interfaces, rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from nopa_ros import Camera, SceneGraph2D
from nopa_ros.core.pose import BODY_T_OPTICAL
from nopa_ros.perception.detectors.recorded import detections_line
from nopa_ros.simulation.room import Item, Room
from nopa_ros.simulation.sensor import Sensor
from nopa_ros.sources import playback

VGA = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)
CENTRE = np.array([2.0, 0.45, 1.2])  # of the crate's face
LINK = np.eye(4) + np.outer([0, 0, 1, 0], [0, 0, 0, 1])  # 1 m up, facing along x
START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 200_000_000


@cache
def picture(camera, sideways_m=0.0):
    """True depth, colour, and the crate's box."""
    room = Room(0)
    room.items = {
        1: Item("wall", [("box", 4.05, 0, -9, 0.1, 30, 20)], np.zeros(3)),
        2: Item("crate", [("box", 0.005, 0, -0.2, 0.01, 0.4, 0.4)], CENTRE),
    }
    pose = LINK @ BODY_T_OPTICAL
    pose[:3, 3] += pose[:3, 0] * sideways_m
    depth, ids = Sensor(room, camera).render(pose)
    rows, columns = np.nonzero(ids == 2)
    color = np.array([(0, 0, 0), (30, 90, 200), (220, 140, 40)], np.uint8)[ids]
    return depth, color, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


def rvl(depth):
    """The encoder of Wilson's paper, one value at a time."""
    nibbles, flat, at, previous = [], depth.ravel().tolist(), 0, 0

    def put(value):
        while value > 7:
            nibbles.append(value & 7 | 8)
            value >>= 3
        nibbles.append(value)

    while at < len(flat):
        start = at
        while at < len(flat) and not flat[at]:
            at += 1
        put(at - start)
        start = at
        while at < len(flat) and flat[at]:
            at += 1
        put(at - start)
        for value in flat[start:at]:
            put(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    nibbles += [0] * (-len(nibbles) % 8)
    words = (np.array(nibbles, np.uint32).reshape(-1, 8) << np.arange(28, -1, -4, dtype=np.uint32)).sum(1)
    return struct.pack("<II", *depth.shape[::-1]) + words.astype("<u4").tobytes()


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


@dataclass(frozen=True)
class Rig:
    color: str = "rgb8"
    depth: str = "16UC1"
    camera: Camera = VGA
    depth_camera: Camera | None = None
    baseline_m: float = 0.0  # gives the depth a frame of its own
    depth_info: bool = True
    info: tuple = ()  # fields to replace in the colour's CameraInfo
    holes: tuple = (0, 0)  # a share of the depth, and the value that it gets
    padding: int = 0
    big_endian: bool = False
    units_per_m: float = 1000
    frame: str = "optical"
    slash: str = ""
    depth_lag_ns: int = 0
    root: str = "map"
    prefix: str = "/cam"
    settings: tuple = ()  # that this spelling needs

    def _raw(self, make, head, encoding, pixels):
        pixels = pixels.astype(pixels.dtype.newbyteorder(">" if self.big_endian else "<"), order="C")
        rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, self.padding)), constant_values=77)
        shape = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
        return make(
            "sensor_msgs/msg/Image",
            header=head,
            encoding=encoding,
            is_bigendian=int(self.big_endian),
            data=rows.ravel(),
            **shape,
        )

    def _color(self, make, head):
        rgb = picture(self.camera)[1]
        if ";" in self.color or self.color in ("jpeg", "png"):
            data = encoded(
                ".png" if "png" in self.color else ".jpg", rgb if "compressed rgb" in self.color else rgb[..., ::-1]
            )
            return "/compressed", make(
                "sensor_msgs/msg/CompressedImage", header=head, format=self.color, data=np.frombuffer(data, np.uint8)
            )
        rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
        return "", self._raw(make, head, self.color, rgba[..., ["rgba".index(letter) for letter in self.color[:-1]]])

    def _depth(self, make, head):
        metres = picture(self.depth_camera or self.camera, self.baseline_m)[0].copy()
        whole = np.rint(metres * self.units_per_m).astype(np.uint16)
        (metres if "32F" in self.depth else whole)[np.random.default_rng(0).random(metres.shape) < self.holes[0]] = (
            self.holes[1]
        )
        if self.depth == "rgb8":
            return "", self._raw(make, head, "rgb8", picture(self.camera)[1])
        if ";" not in self.depth:
            return "", self._raw(make, head, self.depth, metres if "32F" in self.depth else whole)
        a, b = 100 * 101.0, 1 - 100 * 101.0 / 10  # image_transport's default quantisation
        whole = (a / metres + b).astype(np.uint16) if "32F" in self.depth else whole
        if "jpeg" in self.depth:
            data = encoded(".jpg", (whole >> 8).astype(np.uint8))
        else:
            data = rvl(whole) if "rvl" in self.depth else encoded(".png", whole)
        suffix = "/compressedDepth" if "compressedDepth" in self.depth else "/compressed"
        data = struct.pack("<iff", 0, a, b) * (suffix == "/compressedDepth") + data
        return suffix, make(
            "sensor_msgs/msg/CompressedImage", header=head, format=self.depth, data=np.frombuffer(data, np.uint8)
        )

    def transforms(self, make, stamp_ns, *links):
        items = [
            make(
                "geometry_msgs/msg/TransformStamped",
                header=playback.header(make, stamp_ns, self.slash + parent),
                child_frame_id=self.slash + child,
                transform=playback.transform(make, pose),
            )
            for parent, child, pose in links
        ]
        return make("tf2_msgs/msg/TFMessage", transforms=items)

    def messages(self, make, stamp_ns):
        """Topic to message."""
        beside = np.eye(4) + np.outer([self.baseline_m, 0, 0, 0], [0, 0, 0, 1])
        head = playback.header(make, stamp_ns, self.slash + self.frame)
        depth_head = playback.header(
            make, stamp_ns + self.depth_lag_ns, self.slash + ("depth" if self.baseline_m else self.frame)
        )
        info = playback.camera_info(make, head, self.camera)
        for name, value in self.info:
            setattr(info, name, np.array(value, float) if isinstance(value, tuple) else value)
        (color_suffix, color), (depth_suffix, depth) = self._color(make, head), self._depth(make, depth_head)
        depth_info = playback.camera_info(make, depth_head, self.depth_camera or self.camera)
        return {
            "/tf_static": self.transforms(make, 0, ("link", "optical", BODY_T_OPTICAL), ("optical", "depth", beside)),
            "/tf": self.transforms(make, stamp_ns, (self.root, "link", LINK)),
            f"{self.prefix}/color/camera_info": info,
            **({f"{self.prefix}/depth/camera_info": depth_info} if self.depth_info else {}),
            f"{self.prefix}/color/image_raw{color_suffix}": color,
            f"{self.prefix}/depth/image_raw{depth_suffix}": depth,
        }

    @property
    def detections(self):
        return SceneGraph2D.of(["crate"], [0.9], [picture(self.camera)[2]])

    def write_detections(self, path, frames=4, period_ns=PERIOD_NS):
        path.write_bytes(b"".join(detections_line(i, START_NS + i * period_ns, self.detections) for i in range(frames)))
        return path


POSE_TOPIC = "/wheels/odom"


def pose_message(make, kind, stamp_ns, child, pose):
    """The pose in `odom`, as a message of this type."""
    head, name = playback.header(make, stamp_ns, "odom"), kind.rpartition("/")[2]
    if name == "TransformStamped":
        return make(kind, header=head, child_frame_id=child, transform=playback.transform(make, pose))
    plain = playback.path_message(make, head, [stamp_ns], [pose]).poses[0]
    unsure = make("geometry_msgs/msg/PoseWithCovariance", pose=plain.pose, covariance=np.zeros(36))
    if name != "Odometry":
        return plain if name == "PoseStamped" else make(kind, header=head, pose=unsure)
    zero = make("geometry_msgs/msg/Vector3", x=0.0, y=0.0, z=0.0)
    still = make("geometry_msgs/msg/Twist", linear=zero, angular=zero)
    twist = make("geometry_msgs/msg/TwistWithCovariance", twist=still, covariance=np.zeros(36))
    return make(kind, header=head, child_frame_id=child, pose=unsure, twist=twist)


_UNSET = interfaces.QosTime(0, 0)
_SENSOR_QOS = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=5,
    reliability=interfaces.QosReliability.BEST_EFFORT,
    durability=interfaces.QosDurability.VOLATILE,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


def write_bag(path, rigs, frames=4, kind="mcap", edit=lambda index, messages: None, best_effort=False):
    """`edit` may change each frame's messages in place; bytes are written as they are."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)
    if kind == "ros1":
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[kind.upper()])
        serialize = store.serialize_cdr

    def make(name, /, **fields):
        if kind == "ros1":
            fields = {key.upper() if len(key) == 1 and "Info" in name else key: value for key, value in fields.items()}
            fields |= {"seq": 0} if name.endswith("Header") else {}
        return store.types[name](**fields)

    connections = {}
    with writer:
        for index in range(frames):
            stamp = START_NS + index * PERIOD_NS
            messages = {topic: m for rig in rigs for topic, m in rig.messages(make, stamp).items()}
            edit(index, messages)
            for topic, message in messages.items():
                if topic not in connections:
                    qos = {"offered_qos_profiles": [_SENSOR_QOS]} if best_effort and "tf" not in topic else {}
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store, **qos)
                writer.write(
                    connections[topic],
                    stamp,
                    message if isinstance(message, bytes) else serialize(message, message.__msgtype__),
                )
    return path


_HD = Camera(1920, 1080, 1400.0, 1400.0, 959.5, 539.5)
_720P = Camera(1280, 720, 800.0, 800.0, 630.0, 365.0)
#: Each must give the crate where the plain one does.
SPELLINGS = {
    "plain": Rig(),
    "32FC1 metres": Rig(depth="32FC1"),
    "mono16": Rig(depth="mono16"),
    "odd unit": Rig(units_per_m=5000, settings=(("camera.depth_scale", 0.0002),)),
    **{f"holes of {value}": Rig(depth="32FC1", holes=(0.6, value)) for value in (np.nan, np.inf, -np.inf)},
    **{f"holes of {value}": Rig(holes=(0.6, value)) for value in (0, 65535)},
    "unaligned depth": Rig(depth_camera=replace(VGA, fx=385.0, fy=385.0), baseline_m=0.05),
    "1080p with 720p": Rig(camera=_HD, depth_camera=_720P),
    "square preview": Rig(camera=Camera(250, 250, 280.0, 280.0, 124.5, 124.5), depth_camera=_720P),
    "half-size depth, no info": Rig(depth_camera=VGA.fitted_to(320, 240), depth_info=False),
    "distorted": Rig(camera=replace(VGA, distortion=(1.2, 0.1, 0.002, -0.001, 0.0))),
    "distorted colour only": Rig(camera=replace(VGA, distortion=(1.0, 0.0, 0.0, 0.0, 0.0)), depth_camera=VGA),
    "fisheye": Rig(camera=replace(VGA, distortion=(1.5, 0.0, 0.0, 0.0), fisheye=True)),
    "empty K": Rig(info=(("k", (0,) * 9),)),
    "empty P": Rig(info=(("p", (0,) * 12),)),
    "info without a size": Rig(info=(("width", 0), ("height", 0))),
    "binned": Rig(
        info=(
            ("width", 1280),
            ("height", 960),
            ("binning_x", 2),
            ("binning_y", 2),
            ("k", (1050, 0, 639.5, 0, 1050, 479.5, 0, 0, 1)),
        )
    ),
    "body frame": Rig(frame="link", settings=(("camera.frame_convention", "body"),)),
    "frame override": Rig(frame="link", settings=(("camera.frame", "optical"),)),
    **{encoding: Rig(color=encoding) for encoding in ("bgr8", "rgba8", "bgra8")},
    "padded rows": Rig(camera=replace(VGA, width=641), padding=62),
    "big-endian": Rig(big_endian=True),
    "big-endian floats": Rig(depth="32FC1", big_endian=True),
    "leading slashes": Rig(slash="/"),
    "depth 10 ms late": Rig(depth_lag_ns=10_000_000),
    "jpeg": Rig(color="rgb8; jpeg compressed bgr8"),
    "png of rgb": Rig(color="rgb8; png compressed rgb8"),
    **{
        form: Rig(depth=form)
        for form in (
            "16UC1; compressedDepth png",
            "16UC1; compressedDepth",
            "32FC1; compressedDepth png",
            "16UC1; compressedDepth rvl",
            "32FC1; compressedDepth rvl",
            "16UC1; png compressed",
        )
    },
}
#: Each must be refused with these words.
REFUSALS = {
    "colour as depth": (Rig(depth="rgb8"), "/cam/depth/image_raw: the encoding 'rgb8' is not depth"),
    "JPEG depth": (Rig(depth="16UC1; jpeg compressed"), "JPEG keeps only 8 bits"),
    "uncalibrated": (Rig(info=(("k", (0,) * 9), ("p", (0,) * 12))), "uncalibrated"),
    "unaligned, no info": (Rig(baseline_m=0.05, depth_info=False), "aligned topic"),
    "another shape, no info": (Rig(depth_camera=_720P, depth_info=False), "its own CameraInfo"),
    "unknown frame": (Rig(frame="nowhere"), "TF does not connect 'nowhere' to 'map'"),
}


def assert_crate(graph, tolerance=0.012):
    assert [item.label for item in graph.objects] == ["crate"]
    (crate,) = graph.objects
    np.testing.assert_allclose(crate.centroid, CENTRE, atol=tolerance)
    assert np.isfinite(crate.particles).all() and np.abs(crate.particles - CENTRE).max() < 0.23
