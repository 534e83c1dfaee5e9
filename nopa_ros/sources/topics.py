"""Which topics make up the RGB-D camera, in a bag or on a live graph."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from os.path import commonpath
from pathlib import Path

from nopa_ros.config import CameraConfig
from nopa_ros.core.errors import NopaError

IMAGE, COMPRESSED, INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
TF = "tf2_msgs/msg/TFMessage"
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|zstd)$")
_COLOR_WORDS = "color|colour|rgb(?!d)"
_REALSENSE_COLOR, _D405_COLOR = "/color/image_raw", "/color/image_rect_raw"  #: one stream, under two names


@dataclass(frozen=True)
class CameraTopics:
    color: str
    depth: str
    color_info: str
    depth_info: str  #: empty when the depth has no calibration of its own


def _base(topic: str) -> str:
    return _TRANSPORT.sub("", topic)


def is_rectified(topic: str) -> bool:
    """By ROS's convention, such an image has `rect` in one of its last two names. So has the D405's raw colour."""
    base = _base(topic)
    return bool(re.search(r"(?<![a-z])rect[^/]*(/[^/]*)?$", base)) and not base.endswith(_D405_COLOR)


def _is_depth(topic: str) -> bool:
    """By the last two names only: a whole camera may be called `depth_camera`."""
    *_, folder, name = ["", *_base(topic).lower().split("/")]
    if "depth" in name:
        return True
    return not re.search(_COLOR_WORDS, name) and (("depth" in folder and "cam" not in folder) or folder == "stereo")


def _prefer(topics: list[str], pattern: str, wanted: bool = True) -> list[str]:
    """Narrow the choice by a pattern, unless that leaves nothing."""
    return [topic for topic in topics if bool(re.search(pattern, topic.lower())) == wanted] or topics


def _only(candidates: list[str], what: str, setting: str, everything: list[str]) -> str:
    if len(candidates) == 1:
        return candidates[0]
    found = f"there are several {what} topics" if candidates else f"there is no {what} topic"
    raise NopaError(f"{found}; set camera.{setting} to one of: {', '.join(candidates or everything) or '(none)'}")


def _nearest(topic: str, others: list[str]) -> list[str]:
    """Those that share the longest namespace with `topic`."""
    shared = [len(Path(commonpath([topic or "/", other])).parts) for other in others]
    return [other for other, length in zip(others, shared, strict=True) if length == max(shared)]


def _given(topic: str, setting: str, available: list[str]) -> str:
    """A topic that the user named. Without a transport suffix, any transport that exists will do."""
    topic = "/" + topic.lstrip("/")
    # Depth under `compressed` is usually a JPEG of 8 bits, so the lossless transports come first.
    transports = ("/compressedDepth", "/zstd", "/compressed") if setting == "depth_topic" else ("/compressed", "/zstd")
    for stream, transport in product((topic, topic.replace(_REALSENSE_COLOR, _D405_COLOR)), ("", *transports)):
        if stream + transport in available:
            return stream + transport
    raise NopaError(f"camera.{setting} is {topic}, which is not there; there are: {', '.join(available) or '(none)'}")


def _beside(image: str, infos: list[str]) -> str:
    folder = _base(image).rpartition("/")[0]
    return next((name for name in (f"{_base(image)}/camera_info", f"{folder}/camera_info") if name in infos), "")


def _choose_color(colors: list[str], depths: list[str], given_depth: str, images: list[str]) -> str:
    """Each depth stream points to the best colour stream beside it. They must all point to the same."""
    found: set[str] = set()
    for depth in ["/" + given_depth.lstrip("/")] if given_depth else depths or [""]:
        beside = _prefer(
            _nearest(depth, colors), r"(infra\d?|ir|gray|mono|confidence|disparity|preview|raw)\b.*/|gray|_map$", False
        )
        if depth:
            for pattern in (_COLOR_WORDS, "/rgb/", "/color/", "rect"):
                beside = _prefer(beside, pattern)
        found.update(beside)
    return _only(sorted(found), "colour", "color_topic", images)


def choose_topics(types: Mapping[str, str], config: CameraConfig) -> CameraTopics:
    """Fill in what `config` leaves empty from `types` (topic to message type), or list the candidates."""
    if inside := config.namespace.strip("/"):
        if not any(topic.startswith(f"/{inside}/") for topic in types):
            raise NopaError(f"no topic is under /{inside}; there are: {', '.join(sorted(types)) or '(none)'}")
        types = {topic: kind for topic, kind in types.items() if topic.startswith(f"/{inside}/")}
    images = sorted(topic for topic, kind in types.items() if kind in (IMAGE, COMPRESSED))
    infos = sorted(topic for topic, kind in types.items() if kind == INFO)
    bases = {_base(topic) for topic in images}
    # A compressed topic directly under an image is that image in some other transport, such as `avif`.
    streams = sorted(base for base in bases if types.get(base) != COMPRESSED or base.rpartition("/")[0] not in bases)
    depths = [stream for stream in streams if _is_depth(stream)]

    color = config.color_topic or _choose_color(
        [s for s in streams if s not in depths], depths, config.depth_topic, images
    )
    color = _given(color, "color_topic", [topic for topic in images if not topic.endswith("/compressedDepth")])
    aligned = _prefer(_prefer(_nearest(color, depths), "depth_to_(color|rgb)|registered"), "rect")
    depth = _given(config.depth_topic or _only(aligned, "depth", "depth_topic", images), "depth_topic", images)

    color_info = config.camera_info_topic or _beside(color, infos)
    if not color_info:
        color_infos = [info for info in infos if not _is_depth(info) or re.search("aligned|registered", info)]
        color_info = _only(_nearest(color, color_infos), "colour CameraInfo", "camera_info_topic", infos)
    color_info = _given(color_info, "camera_info_topic", infos)
    depth_info = (
        _given(config.depth_info_topic, "depth_info_topic", infos) if config.depth_info_topic else _beside(depth, infos)
    )
    return CameraTopics(color, depth, color_info, "" if depth_info == color_info else depth_info)
