"""Counts of what went wrong, by cause."""

import logging
from collections import Counter

from nopa_ros.core.errors import FrameError

log = logging.getLogger("nopa")


class Tally:
    """Counts faults by cause, keeps the latest message of each, and logs the first."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.messages: dict[str, str] = {}

    def add(self, cause: str, message: str) -> None:
        if cause not in self.counts:
            log.warning("%s", message)
        self.counts[cause] += 1
        self.messages[cause] = message

    def add_error(self, error: Exception) -> None:
        if isinstance(error, FrameError):
            self.add(error.cause, str(error))
        else:
            self.add("exception", f"a frame failed with {type(error).__name__}: {error}")

    def commonest(self) -> str:
        return self.messages[self.counts.most_common(1)[0][0]] if self.counts else ""
