"""What every input offers."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from nopa_ros.config import DEFAULT_WORLD_FRAME
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally

#: Decodes one frame. Its argument says whether the colour image is wanted.
FrameLoader = Callable[[bool], Frame]
_MAY_PASS = ("no_transform", "bad_pose")  # a recording often starts before the localisation does
_PATIENCE = 200


class Source(ABC):
    """A finite stream of frames. Those that cannot be used are counted in `drops`."""

    frame_id = DEFAULT_WORLD_FRAME
    dataset = ""  #: "3RScan" or "ReplicaSSG", for a scan of one of them
    length = 0  #: colour images

    def __init__(self) -> None:
        self.drops, self.notes = Tally(), Tally()
        self._hopeless = 0.0

    @abstractmethod
    def loaders(self) -> Iterator[FrameLoader]:
        """One loader for each frame, in order."""

    def frames(self, color: bool = True, ahead: int = 0) -> Iterator[Frame]:
        """With `ahead`, a thread decodes that many frames beyond the one in use."""
        loads: Iterator[Callable[[], Frame]] = (partial(load, color) for load in self.loaders())
        for load in _prefetched(loads, ahead) if ahead else loads:
            try:
                yield load()
                self._hopeless = -math.inf
            except FrameError as error:
                self.drops.add_error(error)
                self._hopeless += error.cause not in _MAY_PASS
                if self._hopeless > _PATIENCE:
                    raise NopaError(f"none of the first {_PATIENCE} frames can be used: {error}") from error


def _prefetched(loads: Iterator[Callable[[], Frame]], ahead: int) -> Iterator[Callable[[], Frame]]:
    with ThreadPoolExecutor(1) as pool:
        queue = deque(pool.submit(load) for load in islice(loads, ahead))
        while queue:
            queue.extend(pool.submit(load) for load in islice(loads, 1))
            yield queue.popleft().result
