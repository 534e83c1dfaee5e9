"""Frames with corrections as a robot's bag: map -> odom -> base_footprint -> base_link -> camera, and a path."""

import numpy as np
from rig import Rig, write_bag

from nopa_ros.perception.detectors.recorded import detections_line
from nopa_ros.simulation.drift import planar
from nopa_ros.sources import playback

FOOT_T_BASE = planar() + np.outer([0, 0, 0.3, 0], [0, 0, 0, 1])
BASE_T_CAMERA = planar(0.4, 0.1, 20) @ playback.BODY_T_OPTICAL
PATH_TOPIC = "/rtabmap/mapPath"


class SlamRobot:
    """`style` is how the path is published: "stamped", "rtabmap", "history" (as cuVSLAM does), or not at all."""

    def __init__(self, frames, true_frames, style="", odom=True):
        self._frames, self._true, self._style, self._odom = frames, true_frames, style, odom

    def _path(self, make, index):
        closed = not np.allclose(self._frames[index].world_T_odom, np.eye(4)) and self._style != "history"
        nodes = (self._true if closed else self._frames)[: index + 1 : 4]
        stamps = [nodes[-1].stamp_ns if self._style == "rtabmap" else node.stamp_ns for node in nodes]
        poses = [node.world_T_camera @ np.linalg.inv(BASE_T_CAMERA) for node in nodes]
        return playback.path_message(make, playback.header(make, nodes[-1].stamp_ns, "map"), stamps, poses)

    def messages(self, make, stamp_ns):
        (frame,) = (frame for frame in self._frames if frame.stamp_ns == stamp_ns)
        messages, links = playback.driver_messages(make, frame, "map", first=False), Rig().transforms
        map_T_foot = frame.world_T_camera @ np.linalg.inv(FOOT_T_BASE @ BASE_T_CAMERA)
        odom_T_foot = np.linalg.inv(frame.world_T_odom) @ map_T_foot
        moving = [("map", "odom", frame.world_T_odom), ("odom", "base_footprint", odom_T_foot)]
        messages["/tf"] = links(make, stamp_ns, *(moving if self._odom else [("map", "base_footprint", map_T_foot)]))
        if not frame.index:
            static = ("base_footprint", "base_link", FOOT_T_BASE), ("base_link", playback.OPTICAL_FRAME, BASE_T_CAMERA)
            messages = {"/tf_static": links(make, 0, *static)} | messages
        if self._style and frame.index % 4 == 0:
            messages[PATH_TOPIC] = self._path(make, frame.index)
        return messages

    def write(self, folder, graphs, **options):
        """Returns the bag and the settings that give its detections."""
        lines = (detections_line(f.index, f.stamp_ns, graph) for f, graph in zip(self._frames, graphs, strict=True))
        (detections := folder / "detections.jsonl").write_bytes(b"".join(lines))
        settings = {"detections": str(detections)} | ({"slam.path_topic": PATH_TOPIC} if self._style else {})
        return write_bag(folder / "bag", [self], len(self._frames), **options), settings
