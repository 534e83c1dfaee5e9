import pytest

from nopa_ros.simulation.sensor import lens, walk


@pytest.fixture(scope="session")
def small_walk():
    return walk(seed=1, frames=160, camera=lens(128, 96))


@pytest.fixture(scope="session")
def frames(small_walk):
    return [frame for frame, _ in small_walk]
