"""A live camera with a tilted mount, late images and a simulator's depth, through the sync node's intake."""

from live import need_full_ros

from recordings import Driver
from slam.test_calibration import all_three, assert_true
from walks import frames_of, samples

need_full_ros()
from ros.sync.test_sync import Bench  # noqa: E402


class Played(Driver):
    settings = ()

    def messages(self, make, stamp_ns):
        return super().messages(make, max(stamp_ns, min(self._frames)))


def test_the_frames_are_right_once_the_camera_has_moved(robot):
    walk = frames_of(samples(range(62)))
    (bench := Bench(robot, Played(all_three(walk))).connect()).play(60)
    assert bench.frames[0].corrections < bench.frames[-1].corrections
    assert_true(bench.frames[50:], walk)
