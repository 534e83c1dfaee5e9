"""The second look on a recording: in rounds that go by the count of keyframes, and never by the clock."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from threading import Event
from typing import TYPE_CHECKING

from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.stopwatch import Stopwatch
from nopa_ros.mapper import Mapper

if TYPE_CHECKING:
    from nopa_ros.perception.loading import Looker

log = logging.getLogger("nopa")

#: Keyframes for which a view waits for a better one. Nobody watches a recording, and each look costs half a second.
_PATIENCE = 300
_ROUND = 32  # Keyframes, which bring about enough looks to fill a GPU's batch.


class LookRounds:
    """What one round asks is answered while fusion goes on, and reaches the map at the next round.

    The `networks` must be one thread, in which each image is kept before any later request can name it.
    """

    def __init__(self, second_look: "Looker", mapper: Mapper, stopwatch: Stopwatch) -> None:
        self._second_look, self._mapper, self._stopwatch = second_look, mapper, stopwatch
        self._keyframes, self._jobs = mapper.map.keyframes.count, list[Future[list[Look]] | Future[None]]()
        self.stats = {"looks": 0, "looks_expired": 0, "look_seconds": 0.0}
        self.needs_color, self.embedding_model = second_look.needs_color, second_look.embedding_model
        self.on_look: Callable[[Look], None] = lambda _: None  #: is told of each that reaches the map

    def follow(self, frame: Frame, found: SceneGraph2D, networks: Executor, stop: Event) -> None:
        """After each frame that is fused."""
        before, self._keyframes = self._keyframes, self._mapper.map.keyframes.count
        if self._keyframes == before:
            return
        image = frame.camera_name, frame.stamp_ns, frame.jpeg or frame.color, found
        self._jobs.append(networks.submit(self._second_look.remember, *image))
        if self._keyframes % _ROUND == 0:
            self._take_answers()
            self._ask(self._wanted(final=False), networks, stop)

    def finish(self, networks: Executor, stop: Event) -> None:
        """Answer all that the map asks. After a request to stop, it gets only the answers that there are."""
        self._take_answers()
        if not stop.is_set() and (left := len({request.object_id for request in self._wanted(final=True)})):
            log.info("taking a second look at %d more objects", left)
        while not stop.is_set() and (wanted := self._wanted(final=True)):
            self._ask(wanted, networks, stop)
            self._take_answers()

    def _wanted(self, final: bool) -> list[LookRequest]:
        patience = int(min(_PATIENCE, self._second_look.capacity() / 2))  # Large images are not kept so long.
        with self._stopwatch.stage("choosing_looks"):
            return self._mapper.wanted_looks(final=final, patience=patience)

    def _ask(self, requests: list[LookRequest], networks: Executor, stop: Event) -> None:
        if requests and not self.stats["looks"]:
            with self._stopwatch.stage("start"):
                self._second_look.prepare()  # This may take long, and a signal cannot reach the networks' thread.
        self._jobs += [networks.submit(self._answer, batch, stop) for batch in self._second_look.batches(requests)]

    def _answer(self, requests: list[LookRequest], stop: Event) -> list[Look]:
        start = time.perf_counter()
        looks = [] if stop.is_set() else self._second_look.answer(requests)
        self.stats["look_seconds"] += time.perf_counter() - start
        return looks

    def _take_answers(self) -> None:
        with self._stopwatch.stage("second_looks"):
            jobs, self._jobs = self._jobs, []
            if looks := [look for job in jobs for look in job.result() or ()]:
                self._mapper.add_looks(looks, self.embedding_model)
        for look in looks:
            self.on_look(look)
        self.stats["looks"] += len(looks)
        self.stats["looks_expired"] += sum(look.embedding is None for look in looks)
