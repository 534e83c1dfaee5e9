"""Where a thread's wall time goes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")


class Stopwatch:
    """Each moment since it was made counts for exactly one stage, so the stages add up to the whole."""

    def __init__(self, stage: str = "start") -> None:
        self._seconds = defaultdict[str, float](float)
        self._stage, self._since = stage, perf_counter()

    def switch_to(self, stage: str) -> None:
        now = perf_counter()
        self._seconds[self._stage] += now - self._since
        self._stage, self._since = stage, now

    @contextmanager
    def stage(self, stage: str) -> Iterator[None]:
        """A stage inside another takes its time from the outer one."""
        outer = self._stage
        self.switch_to(stage)
        try:
            yield
        finally:
            self.switch_to(outer)

    def timed(self, stage: str, items: Iterable[T]) -> Iterator[T]:
        """The wait for each of the items counts for `stage`."""
        iterator = iter(items)
        while True:
            with self.stage(stage):
                try:
                    item = next(iterator)
                except StopIteration:
                    return
            yield item

    def seconds(self) -> dict[str, float]:
        self.switch_to(self._stage)
        return dict(self._seconds)
