"""When to publish."""

import math

_SHARE = 0.05


class Pacer:
    """At the set rate, but for no more than a twentieth of the time: a large map is published less often."""

    def __init__(self) -> None:
        self._started, self._cost_s = -math.inf, 0.0
        self._earlier_cost_s = 0.0

    def due(self, now: float, rate_hz: float) -> bool:
        # One slow turn, such as the first after loading a map, does not count.
        return now - self._started >= max(1 / rate_hz, min(self._cost_s, self._earlier_cost_s) / _SHARE)

    def done(self, started: float, cost_s: float) -> None:
        self._started, self._cost_s, self._earlier_cost_s = started, cost_s, self._cost_s
