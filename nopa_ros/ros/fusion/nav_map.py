"""Gives the fusion node's map the navigation stack's floor plan, from `floor.map_topic`."""

from collections.abc import Callable
from typing import Any

from nopa_ros.core.errors import NopaError
from nopa_ros.core.floor_plan import FloorPlan
from nopa_ros.mapper import Mapper
from nopa_ros.ros import messages
from nopa_ros.ros.discovery import in_robot_namespace
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.offers.standard_outputs import FREE_SPACE
from nopa_ros.sources.occupancy import OCCUPANCY_GRID, plan_from_message

_PERIOD_S = 0.2


class NavMap:
    def __init__(self, node: NopaNode, mapper: Callable[[], Mapper]) -> None:
        self._node, self._mapper = node, mapper
        self._plan: FloorPlan | None = None
        self._given_to: Mapper | None = None
        self.error = ""  #: why the last map was refused
        self.facts: dict[str, str] = {}  #: for the diagnostics
        if name := node.config.floor.map_topic:
            self._topic = in_robot_namespace(node, name.rstrip("/"))
            if self._topic == node.resolve_topic_name(FREE_SPACE):
                raise NopaError(f"floor.map_topic: {self._topic} is this node's own output; name Nav2's map")
            self.facts["floor_map"] = f"no latched map has come on {self._topic}"
            node.create_subscription(messages.message_class(OCCUPANCY_GRID), self._topic, self._receive, LATCHED)
            node.every(_PERIOD_S, self._hand_over)

    def _receive(self, message: Any) -> None:
        try:
            self._plan = plan_from_message(message, self._topic, self._node.world_frame)
        except NopaError as error:
            self.error = str(error)
            return
        self.error, self._given_to = "", None
        self.facts["floor_map"] = f"{message.info.width}x{message.info.height} cells from {self._topic}"
        self._hand_over()

    def _hand_over(self) -> None:
        """A latched map comes only once, and the reset and load_map services replace the mapper."""
        if self._plan and self._given_to is not self._mapper():
            self._given_to = self._mapper()
            self._given_to.use_floor_plan(self._plan)
