"""The second look over topics: the fusion node asks, and the detector node, which has the images, answers."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from nopa_ros import msg
from nopa_ros.config import Config
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.tally import Tally
from nopa_ros.perception.namers.look_worker import LookWorker
from nopa_ros.ros import messages
from nopa_ros.ros.node import HOP, NopaNode

if TYPE_CHECKING:
    from nopa_ros.mapper import Mapper
    from nopa_ros.perception.loading import Looker

REQUESTS, LOOKS = "look_requests", "looks"
_PERIOD_S = 0.25
_REQUESTS_AT_ONCE = 16
#: The looks at one image are taken in one go. During a search, the next urgent one must not wait for many of them.
_MOST_OF_ONE_IMAGE = 2
_CHOOSE_EVERY = 10  # Keyframes, or about two seconds. Choosing once costs as much as fusing two or three of them.
#: With no keyframe for this long, no better view is likely to come, and all that remain are asked for.
_NO_NEW_VIEW_S = 3.0


def few_of_each_image(requests: Sequence[LookRequest]) -> list[LookRequest]:
    counts, kept = Counter[int](), []
    for request in requests:
        counts[request.keyframe] += 1
        if counts[request.keyframe] <= _MOST_OF_ONE_IMAGE:
            kept.append(request)
    return kept


class LookServer:
    """The detector node's end."""

    def __init__(self, node: NopaNode, second_look: "Looker", drops: Tally, config: Callable[[], Config]) -> None:
        self.second_look, self._drops = second_look, drops
        self._errors = SimpleQueue[Exception]()
        self._publisher = node.create_publisher(msg.Looks, LOOKS, HOP)
        self.worker = LookWorker(second_look, config, self._publish, self._errors.put)
        node.create_subscription(msg.LookRequests, REQUESTS, self._receive, 1)

    def _receive(self, message: Any) -> None:
        self.worker.ask(list(map(messages.look_request_from_message, message.requests)), message.embedding_model)

    def _publish(self, looks: Sequence[Look]) -> None:
        answers = list(map(messages.look_to_message, looks))
        self._publisher.publish(msg.Looks(embedding_model=self.second_look.embedding_model, looks=answers))

    def facts(self) -> dict[str, object]:
        """For the diagnostics, which also learn here of the worker's errors."""
        while not self._errors.empty():
            self._drops.add_error(self._errors.get())
        return {"looks": self.worker.answered, "looks_expired": self.worker.expired}


class LookClient:
    """The fusion node's end. It asks only while a detector listens."""

    def __init__(
        self,
        node: NopaNode,
        mapper: Callable[[], "Mapper"],
        on_change: Callable[[], None],
        drops: Tally,
        urgent: Callable[[], dict[int, float]],
    ) -> None:
        """`urgent` gives a weight for each id that open searches wait for."""
        self._urgent = urgent
        self._node, self._mapper, self._on_change, self._drops = node, mapper, on_change, drops
        self._keyframes, self._last_keyframe_at = -1, time.monotonic()
        self._wanted: list[LookRequest] = []
        self._wanted_of: tuple[object, ...] = ()  # The state of the map that they were worked out for.
        self._publisher = node.create_publisher(msg.LookRequests, REQUESTS, 1)
        node.create_subscription(msg.Looks, LOOKS, self._receive, HOP)
        node.every(_PERIOD_S, self._ask)

    def _ask(self) -> None:
        mapper, now = self._mapper(), time.monotonic()
        if mapper.map.keyframes.count != self._keyframes:
            self._keyframes, self._last_keyframe_at = mapper.map.keyframes.count, now
        if not self._publisher.get_subscription_count():
            return
        final = now - self._last_keyframe_at > _NO_NEW_VIEW_S
        urgent = self._urgent()
        progress = mapper.map.revision if final or urgent else self._keyframes // _CHOOSE_EVERY
        if (state := (mapper.map, mapper.config, final, progress, urgent)) != self._wanted_of:
            self._wanted, self._wanted_of = mapper.wanted_looks(_REQUESTS_AT_ONCE, final, urgent=urgent), state
        wanted = few_of_each_image(self._wanted) if urgent else self._wanted
        if requests := list(map(messages.look_request_to_message, wanted)):
            self._publisher.publish(
                msg.LookRequests(requests=requests, embedding_model=mapper.map.looks.embedding_model)
            )

    def _receive(self, message: Any) -> None:
        try:
            looks = list(map(messages.look_from_message, message.looks))
            if self._node.config.look.photos == "off":
                looks = [look._replace(photo=None) for look in looks]
            self._mapper().add_looks(looks, message.embedding_model)
            answered = {look.request for look in looks}
            self._wanted = [request for request in self._wanted if request not in answered]
        except Exception as error:
            self._drops.add_error(error)
        self._on_change()
