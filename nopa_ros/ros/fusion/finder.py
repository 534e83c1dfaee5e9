"""The find action. It says where to look from, and never drives."""

import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup

from nopa_ros import action, msg
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.core.vocabulary import Term
from nopa_ros.finding.search import DEFAULT_PATIENCE_S, Ended, LookFrom, Search, Waiting
from nopa_ros.finding.wanted import ANYTHING, tells_of_looks, urgencies, wanted_term
from nopa_ros.questions.search import ask
from nopa_ros.questions.ways import DEFAULT_RADIUS_M
from nopa_ros.ros import messages
from nopa_ros.ros.awaiting import MODEL_THREAD, explained, in_background, pause
from nopa_ros.ros.fusion.keeper import MapKeeper
from nopa_ros.ros.looks import REQUESTS
from nopa_ros.ros.node import LATCHED, WANTED, NopaNode
from nopa_ros.sources.images import color_from_message

_PERIOD_S = 0.5
_MOST_OPEN, _CANDIDATES = 8, 5


@dataclass(eq=False)
class _Open:
    """A search that a client waits for."""

    text: str | None
    image: np.ndarray | None
    term: Term
    search: Search
    understood: str = ""
    matches: list[SceneObject] = field(default_factory=list)
    urgent: dict[int, float] = field(default_factory=dict)
    asked_of: list[SceneObject] | None = None  #: the objects among which the matches were found

    def match(self, graph: SceneGraph, embedder: str) -> None:
        if (objects := list(graph.everything)) != self.asked_of:
            # The first looks, with which a picture can be compared, may be yet to come.
            if self.image is None or any(item.embedding is not None for item in objects):
                answer = ask(graph, text=self.text, image=self.image, embedder=embedder)
                left_out = f" Left out: {' '.join(answer.not_understood)}." if answer.not_understood else ""
                self.matches, self.understood = answer.objects, answer.understood + left_out
            self.urgent, self.asked_of = urgencies(graph, self.matches, self.term), objects


class Finder:
    def __init__(self, node: NopaNode, keeper: MapKeeper, wake_cameras: Callable[[], None]) -> None:
        self._node, self._keeper, self._wake_cameras = node, keeper, wake_cameras
        self._open, self._thread = list[_Open](), ThreadPoolExecutor(_MOST_OPEN, "find")
        self._wanted = node.create_publisher(msg.Wanted, WANTED, LATCHED)
        self._announce()
        self._server = ActionServer(
            node,
            action.Find,
            "find",
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    def urgencies(self) -> dict[int, float]:
        """By id, the sum over the open searches."""
        return dict(sum((Counter(each.urgent) for each in self._open), Counter[int]()))

    def _announce(self) -> None:
        names = sorted({each.term.name for each in self._open} - {""})
        self._wanted.publish(msg.Wanted(searching=bool(self._open), names=names))

    def _begin(self, request: Any) -> _Open:
        if not (request.text.strip() or request.image.data):
            raise NopaError("give a text or an image")
        if not 0 <= request.timeout < math.inf:
            raise NopaError(f"the timeout must be 0 or more seconds, not {request.timeout:g}")
        if len(self._open) >= _MOST_OPEN:
            raise NopaError(f"{_MOST_OPEN} searches are open already; cancel one")
        image = color_from_message(request.image, compressed=True) if request.image.data else None
        text = request.text.strip() or None
        node, vocabulary = self._node, self._node.config.detector.vocabulary
        term = wanted_term(text, vocabulary) if text else ANYTHING
        takes_looks = node.count_subscribers(node.resolve_topic_name(REQUESTS)) > 0
        search = Search(
            self._keeper.graph_with_all_unconfirmed(),
            term,
            request.radius or DEFAULT_RADIUS_M,
            request.reach or None,
            request.must_see,
            request.patience or DEFAULT_PATIENCE_S,
            needs_look=takes_looks and text is not None and tells_of_looks(text, vocabulary),
        )
        return _Open(text, image, term, search)

    async def _execute(self, handle: Any) -> Any:
        result, opened = action.Find.Result(), None
        try:
            self._open.append(opened := self._begin(handle.request))
            self._announce()
            self._wake_cameras()  # The thing may be in front of a camera that rests.
            item, stand, result.message = await self._follow(handle, opened)
            if item:
                result.found, result.object = True, messages.object_to_message(item)
            if stand:
                result.success, result.distance = True, stand.distance_m
                result.pose = messages.goal_to_message(stand.pose, self._node.world_frame)
        except Exception as error:
            result.message = explained(error)
        if opened:
            self._open.remove(opened)
            self._announce()
            result.searched, result.understood = opened.search.searched, opened.understood
            if result.searched and not result.found:
                result.message += f". Searched in vain: {'; '.join(result.searched)}"
        (handle.succeed if result.success else handle.canceled if handle.is_cancel_requested else handle.abort)()
        return result

    async def _follow(self, handle: Any, opened: _Open) -> Ended:
        node, mapper, timeout_s = self._node, self._keeper.mapper, handle.request.timeout
        deadline = time.monotonic() + (timeout_s or math.inf)
        step: LookFrom | Waiting | Ended = Waiting("the models are being loaded")
        poses, last, matching = 0, None, None
        while not handle.is_cancel_requested:
            if self._keeper.mapper is not mapper:
                return Ended(None, None, "the map was reset, or another was loaded")
            if matching is None:
                graph = self._keeper.graph_with_all_unconfirmed()
                matching = MODEL_THREAD.submit(opened.match, graph, node.config.look.embedder)
            # While a model loads, the client still gets feedback, and can cancel.
            if (await in_background(node, self._thread, partial(wait, [matching], _PERIOD_S))).done:
                matching.result()
                work, matching = partial(opened.search.step, graph, opened.matches, time.monotonic()), None
                step = await in_background(node, self._thread, work)
            if isinstance(step, Ended):
                return step
            if time.monotonic() > deadline:
                return opened.search.given_up(f"{timeout_s:g} s have passed")
            if isinstance(step, LookFrom) and step is not last:
                poses, last = poses + 1, step
            handle.publish_feedback(self._feedback(step, poses, opened))
            if matching is None:
                await pause(node, _PERIOD_S)
        return opened.search.given_up("the search was cancelled")

    def _feedback(self, step: LookFrom | Waiting, poses: int, opened: _Open) -> Any:
        candidates = list(map(messages.object_to_message, opened.search.candidates[:_CANDIDATES]))
        feedback = action.Find.Feedback(step=poses, reason="waiting", message=step.message, candidates=candidates)
        feedback.understood = opened.understood
        if isinstance(step, LookFrom):
            feedback.reason, feedback.pose = step.reason, messages.goal_to_message(step.pose, self._node.world_frame)
        return feedback
