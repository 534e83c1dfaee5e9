"""A loop closure through `ros2 bag play` and the nodes."""

from live import need_player, summary

import pytest
from slam_bag import SlamRobot
from support import fuse
from walks import FRAMES, frames_of, misplaced, samples

need_player()

from nopa_ros import load_config, run  # noqa: E402
from nopa_ros.simulation.drift import Odometry, with_slam  # noqa: E402


@pytest.mark.parametrize("style", ["", "rtabmap"])
def test_the_nodes_close_the_loop_as_the_command_does(robot, style):
    """With a path there is no odom frame here, so that TF alone could not pass."""
    true = samples()
    frames = with_slam(frames_of(true), Odometry(0.03, 20), [FRAMES - 12])
    bag, settings = SlamRobot(frames, frames_of(true), style, odom=not style).write(
        robot.folder, [graph for _, graph in true]
    )
    launch = robot.launch("nopa.launch.py", {"bag": bag, "rate": 5, "one_process": True, **settings})
    robot.until(lambda: "finished the bag" in launch.log, 180)
    live, offline = robot.graph(FRAMES), run(bag, load_config(settings))
    assert abs(len(live.objects) - len(offline.objects)) <= 1 and len(misplaced(offline, fuse(true).graph())) <= 1
    assert ("the path moved past poses" if style else "taken as drift") in launch.log
    assert style or summary(live) == summary(offline)
    assert launch.stop() == 0
