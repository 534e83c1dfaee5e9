"""Which frames are worth decoding and detecting. One logic for recordings and for live cameras."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.frame import REWIND_NS, Frame, SlamPath
from nopa_ros.core.pose import motion_between
from nopa_ros.core.recording import Recording
from nopa_ros.sources.thumbnail import Thumbnail, compare

_VIEWPOINT_M, _VIEWPOINT_RAD = 0.3, 0.3  # Either of these, or a mix of both, is one step, as in fusion.
_PERIOD_NS = 190_000_000  # Short of a whole step, fusion takes no frame sooner than this after the last.
_USEFUL_STEPS = 0.35  # A moving camera's frames are taken this far apart,
_SLOW_PERIOD_NS = 590_000_000  # or this often if it moves slowly.
_FIXED_STEPS = 0.05  # A camera whose pose has changed less has not moved, whatever its images show.
_RESTING_PERIOD_NS = 390_000_000  # Between looks for a change, once there has been none for a while.
_FRAMES_PER_SIGHTING = 2  # A detector misses things, so a new view is taken twice as often as an object needs.


class Undecoded(NamedTuple):
    """What is known of a frame before its images are read."""

    stamp_ns: int
    world_T_camera: np.ndarray
    decode: Callable[[bool], Frame]  #: takes whether the colour is wanted; raises FrameError
    path: SlamPath | None = None

    def decoding_in(self, pool: Executor, with_color: bool) -> "Undecoded":
        """Begin to decode it now."""
        decoding = pool.submit(self.decode, with_color)
        return self._replace(decode=lambda _: decoding.result())


class Selector:
    """Takes every frame."""

    is_resting = False  #: whether nothing has been new for a while
    needs_color = False

    def is_likely_to_decode(self, stamp_ns: int, gap_ns: int) -> bool:
        """Of a frame that comes soon, `gap_ns` after the one before it. A wrong guess costs only time."""
        return True

    def take(self, frame: Undecoded, with_color: bool) -> Frame | None:
        """The decoded frame, or None to pass over it. Give it the frames of one camera, in order."""
        return frame.decode(with_color)

    def wake(self) -> None:
        """Forget what has been taken, since the map has lost it."""


class AsRecorded(Selector):
    """Passes over what the run that made a recording passed over."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def is_likely_to_decode(self, stamp_ns: int, gap_ns: int) -> bool:
        return not self._recording.passes_over(stamp_ns)

    def take(self, frame: Undecoded, with_color: bool) -> Frame | None:
        return None if self._recording.passes_over(frame.stamp_ns) else frame.decode(with_color)


class _Taken(NamedTuple):
    stamp_ns: int
    world_T_camera: np.ndarray
    path: SlamPath | None
    thumbnail: Thumbnail


class ByNovelty(Selector):
    """Takes new viewpoints and changed views. It goes by stamps and pixels alone, so a run is repeatable."""

    needs_color = True

    def __init__(self, config: Config, only_at_rest: bool = False) -> None:
        """With `only_at_rest`, it takes every frame until the view has stopped changing."""
        self._fusion, self._only_at_rest = config.fusion, only_at_rest
        self.wake()

    def wake(self) -> None:
        self._last: _Taken | None = None
        self._offered_ns = self._compared_ns = 0
        self._repeats = 0  # How many more frames of an unchanged view are to be taken.
        self._forgetting_ns = math.inf  # When a frame is due that lets the map forget a person who has left.
        self.is_resting = False

    def is_likely_to_decode(self, stamp_ns: int, gap_ns: int) -> bool:
        return gap_ns >= (_RESTING_PERIOD_NS if self.is_resting else _PERIOD_NS)

    def take(self, frame: Undecoded, with_color: bool) -> Frame | None:
        last, gap_ns, self._offered_ns = self._last, frame.stamp_ns - self._offered_ns, frame.stamp_ns
        if last is None or frame.stamp_ns < self._compared_ns - REWIND_NS or frame.path is not last.path:
            return self._take_as_new(frame)
        shift_m, turn_rad = motion_between(last.world_T_camera, frame.world_T_camera)
        if (steps := shift_m / _VIEWPOINT_M + turn_rad / _VIEWPOINT_RAD) >= 1:
            return self._take_as_new(frame)
        period_ns = _RESTING_PERIOD_NS if self.is_resting and steps < _USEFUL_STEPS else _PERIOD_NS
        if frame.stamp_ns - self._compared_ns >= period_ns:
            # A camera that is slow, or that has been thinned already, has no frames to spare while its view changes.
            return self._take_if_worth_it(frame, last, steps, gap_ns < _PERIOD_NS and not self._only_at_rest)
        return frame.decode(with_color) if self._only_at_rest and self._repeats else None

    def _take_as_new(self, frame: Undecoded) -> Frame:
        decoded = frame.decode(True)
        self._note_change(frame.stamp_ns)
        self._note_taken(frame, Thumbnail.of(decoded))
        return decoded

    def _take_if_worth_it(self, frame: Undecoded, last: _Taken, steps: float, may_thin: bool) -> Frame | None:
        decoded = frame.decode(True)
        thumbnail, self._compared_ns = Thumbnail.of(decoded), frame.stamp_ns
        difference = compare(last.thumbnail, thumbnail)
        if difference.exists:
            self._note_change(frame.stamp_ns)
            # What differs is then mostly the camera's own doing, and a small move shows little that is new.
            creeps = difference.is_everywhere and _FIXED_STEPS < steps < _USEFUL_STEPS
            if may_thin and creeps and frame.stamp_ns - last.stamp_ns < _SLOW_PERIOD_NS:
                return None
        elif self._repeats:
            self._repeats -= 1
        elif frame.stamp_ns > self._forgetting_ns:
            self._forgetting_ns = math.inf
        else:
            self.is_resting = True
            return None
        self._note_taken(frame, thumbnail)
        return decoded

    def _note_change(self, stamp_ns: int) -> None:
        self._repeats, self.is_resting = _FRAMES_PER_SIGHTING * self._fusion.min_sightings, False
        self._forgetting_ns = stamp_ns + round(self._fusion.moving_timeout_s * 1e9)

    def _note_taken(self, frame: Undecoded, thumbnail: Thumbnail) -> None:
        self._last = _Taken(frame.stamp_ns, frame.world_T_camera, frame.path, thumbnail)
        self._compared_ns = frame.stamp_ns


def make_selector(config: Config, recording: Recording | None, is_live: bool = False) -> Selector:
    """`recording` stands in for the detector. A live camera does not wait for its frames to be used."""
    if recording and recording.has_passed_over:
        return AsRecorded(recording)
    if not config.selects_frames:
        return Selector()
    if recording and config.camera.select == "auto":
        # Recorded detections cost nothing, so there is little to save.
        return ByNovelty(config, only_at_rest=True) if is_live else Selector()
    return ByNovelty(config)
