"""The second look on a live stream: in a thread of its own, and for only a share of the time."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nopa_ros.config import Config
from nopa_ros.core.look import Look, LookRequest

if TYPE_CHECKING:
    from nopa_ros.perception.loading import Looker

#: Once no image has come for this long, the looks may take all of the time.
_IDLE_S = 1.0
_POLL_S = 0.05
_ANSWERS_KEPT = 64


class LookWorker:
    def __init__(
        self,
        second_look: "Looker",
        config: Callable[[], Config],
        deliver: Callable[[Sequence[Look]], None],
        report: Callable[[Exception], None],
    ) -> None:
        """The three functions are called from the worker's thread. `config` gives the settings of the moment."""
        self._second_look, self._config, self._deliver, self._report = second_look, config, deliver, report
        self.answered = self.expired = 0  #: the second counts the requests whose image was no longer kept
        self._requests: Sequence[LookRequest] = ()
        self._map_model = ""  # What made the embeddings of the map that asks.
        self._answers: dict[LookRequest, Look] = {}
        self._idle_from = self._rested_from = -math.inf
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="second look", daemon=True)
        self._thread.start()

    def ask(self, requests: Sequence[LookRequest], map_model: str = "") -> None:
        """These replace the earlier requests. One that was answered lately gets the same answer again."""
        with self._lock:
            self._map_model = map_model
            repeated = [self._answers[request] for request in requests if request in self._answers]
            self._requests = [request for request in requests if request not in self._answers]
        if repeated:
            self._deliver(repeated)

    @contextmanager
    def detecting(self) -> Iterator[None]:
        """Goes round the work on each frame, so that the worker knows when there is none."""
        self._idle_from = math.inf
        try:
            yield
        finally:
            self._idle_from = time.monotonic() + _IDLE_S

    def close(self) -> None:
        """Waits for the look in hand."""
        self._stop.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._stop.is_set():
            requests = self._requests
            if requests and time.monotonic() >= min(self._rested_from, self._idle_from):
                self._look(self._second_look.batches(requests, is_live=True)[0])
            else:
                self._stop.wait(_POLL_S)

    def _look(self, requests: Sequence[LookRequest]) -> None:
        try:
            self._second_look.look_for(self._config().detector.vocabulary)
            self._second_look.suit(self._map_model)
            self._second_look.prepare()  # This happens once, so no rest is owed for it.
            started = time.monotonic()
            looks = self._second_look.answer(requests)
            self._rested_from = started + (time.monotonic() - started) / self._config().look.time_share
            self.expired += sum(look.embedding is None for look in looks)
        except Exception as error:  # Out of memory, say. Left unanswered, these requests would hold up all others.
            self._report(error)
            looks = [Look(request) for request in requests]
        with self._lock:
            answers = self._answers | {look.request: look for look in looks}
            self._answers = dict(list(answers.items())[-_ANSWERS_KEPT:])
            self._requests = [request for request in self._requests if request not in answers]
        self.answered += len(looks)
        self._deliver(looks)
