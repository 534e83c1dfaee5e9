import pytest

from nopa_ros import Mapper


@pytest.fixture
def robot(tmp_path):
    from live import Robot

    Mapper().warm_up()  # A node would otherwise have to compile within a test's time limit.
    robot = Robot(tmp_path)
    yield robot
    robot.close()
