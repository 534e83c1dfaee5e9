import pytest


@pytest.fixture
def robot(tmp_path):
    from live import Robot

    robot = Robot(tmp_path)
    yield robot
    robot.close()
