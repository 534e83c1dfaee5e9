"""Counts of what went wrong, by cause."""

import logging
from collections import Counter

from nopa_ros.core.errors import FrameError

log = logging.getLogger("nopa")
_COMMON = 0.1  # of all faults


class Tally:
    """Counts faults by cause, keeps the latest message of each, and logs the first."""

    def __init__(self, is_quiet: bool = False) -> None:
        self._is_quiet = is_quiet
        self.counts: Counter[str] = Counter()
        self.messages: dict[str, str] = {}

    def add(self, cause: str, message: str) -> None:
        is_first = cause not in self.messages
        self.messages[cause] = message  # Before the log, during which another thread may add the same.
        self.counts[cause] += 1
        if is_first and not self._is_quiet:
            log.warning("%s", message)

    def add_error(self, error: Exception) -> None:
        if isinstance(error, FrameError):
            self.add(error.cause, str(error))
        else:
            self.add("exception", f"a frame failed with {type(error).__name__}: {error}")

    def commonest(self) -> str:
        """The message of the commonest cause, and of the next if that is common too."""
        causes = [cause for cause, count in self.counts.most_common(2) if count >= _COMMON * self.counts.total()]
        return "; and ".join(self.messages[cause] for cause in causes or list(self.counts)[:1])
