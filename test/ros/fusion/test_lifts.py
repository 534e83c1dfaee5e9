"""The fusion node on another storey with the same coordinates."""

from live import Feeder

import numpy as np
from ros.fusion.test_gate import wait_for_error
from visits.test_breaks import upstairs

from nopa_ros import Mapper


def test_the_other_storey_is_named_and_set_aside(robot):
    first, second = upstairs(2, np.eye(4), is_smooth=True)
    node = robot.run("fusion_node")
    Feeder(robot).play(first + second)
    wait_for_error(robot, "another storey")
    assert node.stop() == 0
    (aside,) = robot.folder.glob("maps/*.refused-*")
    assert len(Mapper.load(aside).graph().objects) > 10
