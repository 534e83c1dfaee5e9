"""A node's rates, drops and latency, and why it is stalled, on /diagnostics and in the log."""

import logging
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import Bool

from nopa_ros.core.activity import current_activity
from nopa_ros.core.errors import FrameError
from nopa_ros.core.printing import printable
from nopa_ros.core.tally import Tally
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.starting import DIAGNOSTICS, report, reported_at_s

log = logging.getLogger("nopa")

FINISHED = "input_finished"  #: latched, from a replay or player node: false while it plays, true once all is played
_STILL_CLOCK = "use_sim_time is set, but /clock stands still; play the bag with --clock, or leave use_sim_time off"
_OK, _WARN, _ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_PERIOD_S, _LOG_PERIOD_S, _STALL_S = 1.0, 10.0, 3.0


class _Drops(Tally):
    """Also logs the traceback of an unexpected exception, once for each place that raises one."""

    def __init__(self) -> None:
        super().__init__()
        self._logged = set[tuple[type, str]]()

    def add_error(self, error: Exception) -> None:
        super().add_error(error)
        if isinstance(error, FrameError):
            return
        origin = type(error), "".join(traceback.format_tb(error.__traceback__))
        if origin not in self._logged:
            self._logged.add(origin)
            log.error("a frame failed", exc_info=error)


class Health:
    def __init__(
        self,
        node: NopaNode,
        rates: Iterable[str],
        stall: Callable[[], str],
        facts: Callable[[], Mapping[str, object]] = dict,
    ) -> None:
        """The last of `rates` is the node's output. `stall` says why there is none; `facts` adds values."""
        self._node, self._stall, self._facts = node, stall, facts
        self.counts: Counter[str] = Counter(dict.fromkeys(rates, 0))
        self.drops, self.notes = _Drops(), Tally()
        self.error = ""  #: a fault that lasts until it is cleared
        self._output, self._latencies = list(self.counts)[-1], list[float]()
        self._before, self._drops_before = Counter[str](), Counter[str]()
        self._reported = time.monotonic()
        self._progressed = self._reported + _STALL_S  # the other nodes may still be loading
        self._logged, self._was_ok, self._drop = 0.0, False, ""
        self._stall_logged = ""
        self._ros_time, self._clock_moved = node.get_clock().now(), self._reported
        self._input_finished: bool | None = None  # None unless one of our own nodes plays the input.
        node.create_subscription(Bool, FINISHED, self._note_input, LATCHED)
        self._publisher = node.create_publisher(DiagnosticArray, DIAGNOSTICS, 10)
        node.every(_PERIOD_S, self._report)

    def finished(self, started: float) -> None:
        """Count one output, whose work began at the `time.monotonic()` given."""
        self._progressed = time.monotonic()
        self.counts[self._output] += 1
        self._latencies.append(self._progressed - started)

    def _note_input(self, finished: Any) -> None:
        self._input_finished = finished.data

    def _clock_is_missing(self, now: float) -> bool:
        """Whether frames come while ROS time stands still. Our own player stops the clock to let the nodes catch up."""
        if (ros_time := self._node.get_clock().now()) != self._ros_time:
            self._ros_time, self._clock_moved = ros_time, now
        worked_on = self.counts[self._output] and self._progressed - self._clock_moved > _STALL_S
        return bool(worked_on) and self._input_finished is None

    def keep_alive(self) -> None:
        """There is no output, but only because nothing is new."""
        self._progressed = time.monotonic()

    def _report(self) -> None:
        name, now = self._node.get_fully_qualified_name(), time.monotonic()
        reported_at_s[name], flowing = now, now - self._progressed < _STALL_S
        values = self._values(now)  # The facts may set the error.
        level, message = self._status(now, flowing)
        self._publisher.publish(report(self._node, name, level, message, values))
        if flowing:
            self._stall_logged = ""
        self._log(now, level, message, values)
        self._before, self._drops_before = self.counts.copy(), self.drops.counts.copy()
        self._reported, self._latencies = now, []

    def _values(self, now: float) -> dict[str, object]:
        values: dict[str, object] = {}
        for name, total in self.counts.items():
            values |= {f"{name}_hz": f"{(total - self._before[name]) / (now - self._reported):.1f}", name: total}
        if self._latencies:
            values["latency_ms"] = f"{1000 * sum(self._latencies) / len(self._latencies):.1f}"
        values |= {f"dropped.{cause}": total for cause, total in self.drops.counts.items()}
        values |= {f"note.{cause}": message for cause, message in self.notes.messages.items()} | dict(self._facts())
        if doing := current_activity():
            values["activity"] = doing
        return values

    def _status(self, now: float, flowing: bool) -> tuple[bytes, str]:
        clock_is_missing, recent = self._clock_is_missing(now), self.drops.counts - self._drops_before
        del recent["busy"]  # dropping frames for a slow detector is by design
        if recent or self.counts.total() == self._before.total():
            self._drop = self.drops.messages[recent.most_common(1)[0][0]] if recent else ""
        if self.error:
            return _ERROR, self.error
        if failures := self.drops.counts["exception"]:  # A bug leaves the map in doubt, so this does not clear.
            return _ERROR, f"{self.drops.messages['exception']} ({failures} so far; the traceback is in the log)"
        if not flowing and self._input_finished and self.counts[self._output]:
            return _OK, "finished: the input has ended"
        if not flowing:
            return _WARN, f"stalled: {self._drop or self._stall()}"
        if recent:
            return _WARN, f"dropping frames: {self._drop}"
        if clock_is_missing:
            return _WARN, _STILL_CLOCK
        self._drop = ""
        return _OK, "ok" if self.counts[self._output] else "starting"

    def _log(self, now: float, level: bytes, message: str, values: Mapping[str, object]) -> None:
        figures = (f"{key} {values[key]}" for key in values if key.endswith(("_hz", "_ms")) or "dropped" in key)
        line = printable(f"{message} ({', '.join(figures)})")
        if level != _OK and message != self._stall_logged and now - self._logged >= _LOG_PERIOD_S:
            if level == _ERROR:
                self._node.get_logger().error(line)
            else:
                self._node.get_logger().warning(line)
                self._stall_logged = message
            self._logged, self._was_ok = now, False
        elif message == "ok" and not self._was_ok:
            self._node.get_logger().info(line)
            self._was_ok = True
