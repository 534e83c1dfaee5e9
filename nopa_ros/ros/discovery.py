"""The camera's topics on the live graph, and the QoS that their publishers will serve."""

from collections.abc import Collection
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from nopa_ros.config import Config
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.slam_path import PATH
from nopa_ros.sources.topics import COMPRESSED, IMAGE, INFO, CameraTopics, choose_topics

_QUEUE = 10
_TOPIC_SETTINGS = ("color_topic", "depth_topic", "camera_info_topic", "depth_info_topic", "namespace")


class Wire(NamedTuple):
    topic: str
    kind: str
    reliable: bool
    latched: bool
    incompatible: bool  #: the settings ask for more than the publisher offers

    def qos(self, node: NopaNode, depth: int = _QUEUE) -> Any:
        return node.input_qos(
            depth,
            reliability=ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE,
        )


def in_robot_namespace(node: Any, name: str) -> str:
    """A relative name in a setting is the robot's, whose namespace holds ours."""
    return name if name.startswith("/") else f"{node.get_namespace().rpartition('/')[0]}/{name}"


def robots_camera(node: Any, config: Config, types: dict[str, str]) -> CameraTopics:
    """The camera among these topics that the settings name, or else the one under the robot's namespace."""
    robot = node.get_namespace().rpartition("/")[0]
    names = {name: value for name in _TOPIC_SETTINGS if (value := getattr(config.camera, name))}
    names = {name: in_robot_namespace(node, value) for name, value in names.items()}
    if not names and any(topic.startswith(f"{robot}/") for topic in types):
        names["namespace"] = robot
    return choose_topics(types, config.camera.model_copy(update=names))


def discover(node: Any, config: Config) -> tuple[CameraTopics, list[Wire]]:
    """Raises NopaError, with the candidates, if there is not exactly one camera."""
    types = {
        topic: kinds[0]
        for topic, kinds in node.get_topic_names_and_types()
        if kinds[0] in (IMAGE, COMPRESSED, INFO) and "/nopa/" not in topic and node.count_publishers(topic)
    }
    topics = robots_camera(node, config, types)
    wanted = topics.color_info, topics.depth_info, topics.color, topics.depth
    return topics, [_wire(node, config, topic, types[topic]) for topic in wanted if topic]


def wire_of(node: Any, config: Config, name: str, kinds: Collection[str]) -> Wire | None:
    """None while nothing publishes one of these message types on the topic that a setting names."""
    topic = in_robot_namespace(node, name.rstrip("/"))
    offered = (endpoint.topic_type for endpoint in node.get_publishers_info_by_topic(topic))
    return next((_wire(node, config, topic, kind) for kind in offered if kind in kinds), None)


def _wire(node: Any, config: Config, topic: str, kind: str) -> Wire:
    offers = [endpoint.qos_profile for endpoint in node.get_publishers_info_by_topic(topic)]
    # Best effort loses large images, so it is for publishers that offer nothing else.
    offered = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
    reliable = {"auto": offered, "reliable": True, "best_effort": False}[config.live.reliability]
    latched = kind in (INFO, PATH) and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    return Wire(topic, kind, reliable or (latched and offered), latched, reliable and not offered)
