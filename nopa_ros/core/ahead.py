"""Work that is begun before its result is needed, in a way that the clock has no say in."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


def taken_ahead(items: Iterable[T], count: int) -> Iterator[T]:
    """Yields each item once `count` more have been taken. If taking one fails, those before it still come first."""
    window = deque[T]()
    try:
        for item in items:
            window.append(item)
            if len(window) > count:
                yield window.popleft()
    except Exception:
        yield from window
        raise
    yield from window


@contextmanager
def threads(count: int, name: str) -> Iterator[ThreadPoolExecutor]:
    """On leaving, the jobs in hand are waited for, and those that have not begun are given up."""
    pool = ThreadPoolExecutor(count, name)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
