"""Frames from the RGB-D camera of a ROS 1 or ROS 2 bag."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from nopa_ros.config import DEFAULT_WORLD_FRAME, Config
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.floor_plan import FloorPlan
from nopa_ros.core.frame import Frame
from nopa_ros.sources.assemble import FrameAssembler, stamp_ns, transform_parts
from nopa_ros.sources.bags.reader import BagReader
from nopa_ros.sources.bags.robots import own_tf_topics
from nopa_ros.sources.base import FrameLoader, Source
from nopa_ros.sources.occupancy import OCCUPANCY_GRID, plan_from_message
from nopa_ros.sources.pairing import pair_by_stamp
from nopa_ros.sources.selection import Undecoded
from nopa_ros.sources.slam_path import PATH
from nopa_ros.sources.tf.pose_topic import POSE_KINDS, as_link, pose_advice, pose_topics
from nopa_ros.sources.tf.tree import TransformTree, Unconnected
from nopa_ros.sources.topics import INFO, TF, choose_topics


class BagSource(Source):
    """Reads TF first, so that no frame depends on the order of recording, and then streams the images."""

    def __init__(self, path: Path, config: Config) -> None:
        super().__init__(config.camera)
        self.bag, self._config, self._tree = BagReader(path, self.notes), config, TransformTree()
        self._first_infos: dict[str, Any] = {}
        self.topics = choose_topics(self.bag.list_topics(), config.camera)
        tf_topics = own_tf_topics(self.bag, self.topics.color, self.notes)
        for record in self.bag.records(lambda topic, kind: topic in tf_topics or kind == INFO):
            topic, kind, _ = record
            with suppress(FrameError):
                if kind == TF:
                    for item in self.bag.deserialize(record).transforms:
                        stamp = None if topic.endswith("tf_static") else stamp_ns(item)
                        self._tree.add(
                            item.header.frame_id, item.child_frame_id, stamp, transform_parts(item.transform)
                        )
                elif topic not in self._first_infos:
                    self._first_infos[topic] = self.bag.deserialize(record)
        self.length, self.dataset = self.bag.count(self.topics.color), self.bag.dataset
        self._assembler = FrameAssembler(config, self.topics, self._tree, self.notes)
        name = config.slam.path_topic
        self._path_topic = name and self.bag.topic_named(name, PATH, "slam.path_topic", "TF alone")
        self._camera_frame = self._find_camera_frame()
        if config.camera.pose_topic:
            self._read_poses(config.camera.pose_topic)
        elif not self._tree.ever_changes(self._camera_frame):
            self.pose_advice, self.may_be_corrected = pose_advice(pose_topics(self.bag.topics)), False
        try:
            self.frame_id = self._world_frame()
        except NopaError as error:
            error.args = (f"{error}{self.pose_advice}",)
            raise

    def floor_plan(self, topic: str) -> FloorPlan:
        """From the topic's last map, which a SLAM system has corrected the most."""
        topic = self.bag.topic_named(topic, OCCUPANCY_GRID, "floor.map_topic", "depth")
        (last,) = deque(self.bag.records(lambda *names: names == (topic, OCCUPANCY_GRID)), maxlen=1)
        return plan_from_message(self.bag.deserialize(last), topic, self.frame_id)

    def _find_camera_frame(self) -> str:
        for record in self.bag.records(lambda topic, _: topic == self.topics.color):
            with suppress(FrameError):
                if frame := self._assembler.frame_of(self.bag.deserialize(record)):
                    return frame
                break
        raise NopaError(f"{self.topics.color} has an empty frame_id; set camera.frame")

    def _read_poses(self, name: str) -> None:
        topic = "/" + name.strip("/")
        if self.bag.topics.get(topic) not in POSE_KINDS:
            has = ", ".join(pose_topics(self.bag.topics)) or "none; leave the setting empty to go by TF"
            raise NopaError(f"camera.pose_topic: {self.bag.path} has no odometry or poses on {topic}; it has {has}")
        for record in self.bag.records(lambda its_topic, _: its_topic == topic):
            with suppress(FrameError):
                self._tree.overrule(*as_link(self._tree, self.bag.deserialize(record), self._camera_frame))

    def _world_frame(self) -> str:
        """The setting; or else `map` if it is above the camera, or else the camera's root."""
        camera_frame, chain = self._camera_frame, self._tree.ancestors(self._camera_frame)
        world = self._config.world_frame or (DEFAULT_WORLD_FRAME if DEFAULT_WORLD_FRAME in chain else chain[-1])
        if self._tree.ancestors(world)[-1] != chain[-1]:
            raise Unconnected(world, camera_frame, self._tree.frames)
        if not self._config.world_frame and not any(map(self._tree.moves, chain)):
            if len(chain) == 1 and not self._tree.frames:
                raise NopaError(f"{self.bag.path} has no TF; record /tf and /tf_static, which say where the camera is")
            if len(chain) == 1 or (any(map(self._tree.moves, self._tree.frames)) and world != DEFAULT_WORLD_FRAME):
                raise Unconnected(DEFAULT_WORLD_FRAME, camera_frame, self._tree.frames)
            fixed = f"TF never moves {camera_frame!r} in {world!r}: taking it as fixed"
            self.notes.add("fixed_camera", fixed + self.pose_advice)
        return world

    def _images(self) -> Iterator[tuple[int, bool, Any]]:
        topics, infos = self.topics, dict(self._first_infos)
        wanted = {topics.color, topics.depth, topics.color_info, topics.depth_info, self._path_topic}
        color_indices = count()
        for record in self.bag.records(lambda topic, _: topic in wanted):
            if record[0] == topics.color and next(color_indices) % self._config.camera.every:
                yield 0, False, None
                continue
            try:
                message = self.bag.deserialize(record)
            except FrameError as error:
                self.drops.add_error(error)
                message = None
            if record[1] == PATH:
                if message:
                    self._assembler.paths.receive(message)
            elif record[1] != INFO:
                yield stamp_ns(message) if message else 0, record[0] == topics.depth, message and (message, infos)
            elif message:
                infos = infos | {record[0]: message}

    def loaders(self) -> Iterator[FrameLoader]:
        config = self._config.model_copy(update={"camera": self.camera})
        self._assembler = FrameAssembler(config, self.topics, self._tree, self.notes)  # Its paths start over.
        pairs = pair_by_stamp(self._images(), self._config.camera.sync_slop_s, self.drops)
        # Looking one frame ahead shows which is the last, and that one takes the paths that were recorded after it.
        following = next(pairs, None)
        while following:
            (index, _, color, depth), following = following, next(pairs, None)
            yield partial(self._load, index, color[0], depth[0], color[1], following is None)

    def _load(self, index: int, color: Any, depth: Any, infos: dict[str, Any], final: bool) -> Undecoded:
        poses = self._assembler.locate(color, depth, self.frame_id, final)

        def decode(with_color: bool) -> Frame:
            with_color |= self.topics.color.endswith("/zstd")  # It has no file header to take a size from.
            return self._assembler.build(index, color, depth, infos, poses, with_color)

        return Undecoded(stamp_ns(color), poses.world_T_camera, decode, poses.slam.get("path"))
