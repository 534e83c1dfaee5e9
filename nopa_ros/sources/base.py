"""What every input offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from nopa_ros.config import DEFAULT_WORLD_FRAME, CameraConfig
from nopa_ros.core.ahead import taken_ahead, threads
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.floor_plan import FloorPlan
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally
from nopa_ros.sources.depth_repair import DepthRepair
from nopa_ros.sources.selection import Selector, Undecoded

#: Finds the pose of one frame; raises FrameError.
FrameLoader = Callable[[], Undecoded]
_MAY_PASS = ("no_transform", "bad_pose")  # a recording often starts before the localisation does
_PATIENCE = 200
_DECODERS = 3  # Threads. With more, the frames would only wait for fusion.


class PassedOver(NamedTuple):
    """Stands for a frame that brought nothing new."""

    stamp_ns: int


class Source(ABC):
    """A finite stream of frames. Those that cannot be used are counted in `drops`."""

    frame_id = DEFAULT_WORLD_FRAME
    dataset = ""  #: "3RScan" or "ReplicaSSG", for a scan of one of them
    length = 0  #: colour images, those that `camera.every` skips included
    pose_advice = ""  #: where else it has poses, for the end of a message that says that they never change
    is_one_stream = False  #: whether it reads a video or a zip file, which threads cannot share

    def __init__(self, camera: CameraConfig | None = None) -> None:
        self.camera = camera or CameraConfig()  #: how it is read; the mount and the delay may change between readings
        self.may_be_corrected = camera is not None  #: whether a change to those could mend anything
        self.drops, self.notes = Tally(), Tally()
        self._depth_repair = DepthRepair(self.camera, self.notes)

    @abstractmethod
    def loaders(self) -> Iterator[FrameLoader]:
        """One loader for each frame whose index is a multiple of `camera.every`, in order."""

    def floor_plan(self, topic: str) -> FloorPlan:
        """The navigation stack's map that was recorded with the frames."""
        raise NopaError(f"floor.map_topic is {topic!r}, but only a bag has topics; leave the setting empty")

    @contextmanager
    def previewing(self) -> Iterator[Iterator[Undecoded]]:
        """The frames that have a pose. Their faults are left to be counted when they are read in earnest."""

        def decode(frame: Undecoded, with_color: bool) -> Frame:
            return self._depth_repair.mend(frame.decode(with_color))

        def placed() -> Iterator[Undecoded]:
            for load in self.loaders():
                with suppress(FrameError):
                    yield (frame := load())._replace(decode=partial(decode, frame))

        drops, self.drops = self.drops, Tally(is_quiet=True)
        try:
            yield placed()
        finally:
            self.drops = drops

    def _decoded(self, loaders: Iterator[FrameLoader], selector: Selector, color: bool) -> Iterator[Frame | PassedOver]:
        hopeless = 0.0
        for load in loaders:
            try:
                undecoded = load()
                frame, hopeless = selector.take(undecoded, color), -math.inf
            except FrameError as error:
                self.drops.add_error(error)
                if (hopeless := hopeless + (error.cause not in _MAY_PASS)) > _PATIENCE:
                    raise NopaError(f"none of the first {_PATIENCE} frames can be used: {error}") from error
            else:
                yield self._depth_repair.mend(frame) if frame else PassedOver(undecoded.stamp_ns)

    def frames(self, color: bool = True, ahead: int = 0, limit: int | None = None) -> Iterator[Frame]:
        """Every frame. With `ahead`, threads read and decode that many beyond the one in use."""
        return (frame for frame in self.selected(Selector(), color, ahead, limit) if isinstance(frame, Frame))

    def selected(
        self, selector: Selector, color: bool, ahead: int, limit: int | None
    ) -> Generator[Frame | PassedOver, None, None]:
        """As `frames`. Those that are passed over count towards `ahead` and `limit`."""
        loaders, color = self.loaders(), color or selector.needs_color
        if not ahead:
            yield from islice(self._decoded(loaders, selector, color), limit)
            return
        with threads(_DECODERS, "decoder") as decoders, threads(1, "reader") as reader:
            if not self.is_one_stream:
                loaders = taken_ahead(_begun(loaders, selector, color, decoders), _DECODERS)
            frames = islice(self._decoded(loaders, selector, color), limit)
            for read in taken_ahead((reader.submit(next, frames, None) for _ in count()), ahead):
                if (frame := read.result()) is None:
                    return
                yield frame


def _begun(loaders: Iterator[FrameLoader], selector: Selector, color: bool, pool: Executor) -> Iterator[FrameLoader]:
    """The same frames, of which those that the selector is likely to want are already being decoded."""
    last_ns = 0
    for load in loaders:
        try:
            frame = load()
        except FrameError:
            yield load  # It fails again in its turn, and is counted then.
            continue
        if selector.is_likely_to_decode(frame.stamp_ns, frame.stamp_ns - last_ns):
            frame = frame.decoding_in(pool, color)
        last_ns = frame.stamp_ns
        yield partial(Undecoded, *frame)
