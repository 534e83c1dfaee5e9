"""What every input offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from nopa_ros.config import DEFAULT_WORLD_FRAME
from nopa_ros.core.errors import FrameError
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally

#: Decodes one frame. Its argument says whether the colour image is wanted.
FrameLoader = Callable[[bool], Frame]


class Source(ABC):
    """A finite stream of frames. Those that cannot be used are counted in `drops`."""

    frame_id = DEFAULT_WORLD_FRAME
    dataset = ""  #: "3RScan" or "ReplicaSSG", for a scan of one of them
    length = 0  #: colour images

    def __init__(self) -> None:
        self.drops = Tally()

    @abstractmethod
    def loaders(self) -> Iterator[FrameLoader]:
        """One loader for each frame, in order."""

    def frames(self, color: bool = True) -> Iterator[Frame]:
        for load in self.loaders():
            try:
                yield load(color)
            except FrameError as error:
                self.drops.add_error(error)
