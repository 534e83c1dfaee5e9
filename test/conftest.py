import os
import random
import signal

import pytest
import torch
from hypothesis import HealthCheck, settings
from support import SHARED, need

from nopa_ros.simulation.export import write_dataset
from nopa_ros.simulation.sensor import walk

os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
os.environ |= {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
os.environ["ROS_DOMAIN_ID"] = str(random.SystemRandom().randrange(30, 100))
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
torch.set_num_threads(1)
# A shell's background job ignores Ctrl-C, and so would every process that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))
    os.environ.setdefault(
        "HF_HOME", os.path.join(os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")), "huggingface")
    )
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    need("shared", (SHARED / "data").is_dir(), "the third-party test data is not beside the checkout")
    return SHARED / "data"


@pytest.fixture(scope="session")
def samples():
    """A walk through simulated room 0, with noisy detections."""
    return walk(seed=0, frames=120)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("dataset")
    write_dataset(root, [0, 1], frames=80)
    return root


@pytest.fixture(scope="session")
def scan(dataset):
    return dataset / "data" / "room_0"
