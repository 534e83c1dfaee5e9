"""Works out the floor plans and the rooms beside the frames, in a thread of its own."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from nopa_ros.core.pacer import Pacer
from nopa_ros.floor.survey import Layout
from nopa_ros.floor.surveyor import Job
from nopa_ros.ros.fusion.keeper import MapKeeper
from nopa_ros.ros.health import Health
from nopa_ros.ros.node import NopaNode

_RATE_HZ, _TIME_SHARE = 0.5, 0.04


class FloorWorker:
    def __init__(self, node: NopaNode, keeper: MapKeeper, health: Health, changed: Callable[[], None]) -> None:
        self._keeper, self._health, self._changed = keeper, health, changed
        self._thread, self._pacer = ThreadPoolExecutor(1, "floor"), Pacer(_TIME_SHARE)
        self._running: tuple[Job, Future[Layout]] | None = None
        node.every(0.25, self._step)

    def _step(self) -> None:
        if self._running is None:
            if self._pacer.due(time.monotonic(), _RATE_HZ) and (job := self._keeper.mapper.floor_job()):
                self._running = job, self._thread.submit(self._run, job)
        elif self._running[1].done():
            (job, result), self._running = self._running, None
            try:
                job.finish(result.result())
            except Exception as error:  # A bug here is an ERROR in the diagnostics, and the map must outlive it.
                self._health.drops.add_error(error)
            self._changed()

    def _run(self, job: Job) -> Layout:
        with self._pacer.turn(time.monotonic()):
            return job.run()
