"""For a callback that takes a while, during which the node goes on. It needs a reentrant group of its own."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar

from rclpy.clock import Clock, ClockType
from rclpy.task import Future

from nopa_ros.core.errors import NopaError

Result = TypeVar("Result")
MODEL_THREAD = ThreadPoolExecutor(1, "search")  #: for what may load or run a model, which serves one at a time


async def in_background(node: Any, pool: Executor, work: Callable[[], Result]) -> Result:
    executor, running = node.executor, pool.submit(work)
    done = Future(executor=executor)
    running.add_done_callback(lambda _: done.set_result(None))
    running.add_done_callback(lambda _: executor.wake())
    await done
    return running.result()


async def pause(node: Any, seconds: float) -> None:
    def ring() -> None:
        timer.cancel()
        done.set_result(None)

    done = Future(executor=node.executor)
    timer = node.create_timer(seconds, ring, clock=Clock(clock_type=ClockType.STEADY_TIME))
    await done
    node.destroy_timer(timer)


def explained(error: Exception) -> str:
    """A model may fail in any way, and the map must outlive a question."""
    return str(error) if isinstance(error, NopaError) else f"{type(error).__name__}: {error}"
