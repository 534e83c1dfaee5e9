"""The service that gives an object's pixels and points in the newest frame."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup

from nopa_ros import srv
from nopa_ros.core.errors import NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.tally import Tally
from nopa_ros.finding.locate import Located, locate
from nopa_ros.perception.detector import select
from nopa_ros.ros import messages
from nopa_ros.ros.awaiting import explained, in_background
from nopa_ros.ros.node import NopaNode
from nopa_ros.ros.transforms import latest_transform, tf_namespaces
from nopa_ros.sources.playback import header


class Locator:
    def __init__(self, node: NopaNode, graph: Callable[[], SceneGraph]) -> None:
        self._node, self._graph, self._thread = node, graph, ThreadPoolExecutor(1, "locate")
        self._newest: dict[str, tuple[Any, Any]] = {}  # A frame and its detections by camera, the latest last.
        node.create_service(srv.Locate, "locate", self._respond, callback_group=ReentrantCallbackGroup())

    def remember(self, frame: Any, answer_2d: Any) -> None:
        """Takes the two messages, even while fusion is paused."""
        if frame.world_frame == self._node.world_frame:
            self._newest.pop(frame.header.frame_id, None)
            self._newest[frame.header.frame_id] = frame, answer_2d

    def _locate(self, graph: SceneGraph, id: int, newest: Sequence[tuple[Any, Any]]) -> tuple[Frame, Located]:
        refusals = []
        for message, answer_2d in reversed(newest):
            frame, found = messages.frame_from_message(message, Tally()), messages.graph_2d_from_message(answer_2d)
            try:
                selected = found if answer_2d.selected else select(found, self._node.config.detector)
                return frame, locate(graph, id, frame, selected)
            except NopaError as error:
                refusals.append(error)
        raise refusals[0] if refusals else NopaError(f"object {id} is not in view: no frame has come yet")

    async def _from_world(self, target: str, frame: Frame) -> tuple[np.ndarray, int]:
        """target_T_world and its stamp. The robot may have moved since the frame, and the object has not."""
        if target == self._node.world_frame:
            return np.eye(4), frame.stamp_ns
        # Where there is TF, it has the last word: the camera's frame need not have the image's axes.
        if target == frame.camera_name and not tf_namespaces(self._node):
            return np.linalg.inv(frame.world_T_camera), frame.stamp_ns
        target_T_world, stamp_ns = await latest_transform(self._node, target, self._node.world_frame)
        return target_T_world, stamp_ns or frame.stamp_ns

    async def _respond(self, request: Any, response: Any) -> Any:
        target = request.frame_id.lstrip("/") or self._node.world_frame
        work = partial(self._locate, self._graph(), request.id, list(self._newest.values()))
        try:
            frame, located = await in_background(self._node, self._thread, work)
            target_T_world, stamp_ns = await self._from_world(target, frame)
        except Exception as error:
            response.message = explained(error)
            return response
        points = located.points @ target_T_world[:3, :3].T + target_T_world[:3, 3]
        return srv.Locate.Response(
            success=True,
            mask=messages.mask_image(located.mask, header(messages.make, frame.stamp_ns, frame.camera_name)),
            points=messages.point_cloud(points, header(messages.make, stamp_ns, target)),
            detected=located.detected,
        )
