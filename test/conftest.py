import copy
import logging
import os
import random
import signal

# Set before any library loads, and inherited by every process that a test starts. Each core has a worker of its own.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each of those processes would compile the package again.
os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
os.environ |= {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}

import pytest
from hypothesis import HealthCheck, settings
from support import SHARED, fuse, need
from visiting import lap

from nopa_ros.fusion.compiled import loops_folder
from nopa_ros.simulation.export import write_dataset
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import walk

DOMAINS = range(30, 100)  # Clear of the low ones that people use, and of those whose ports Linux hands out.
#: The workers take whole files, these first, so that none is left with a long one at the end. The first exports the
#: default models, which later files then find in the cache.
SLOW_FIRST = ("questions/test_search.py", "ros/", "perception/", "evaluation/", "cli/", "visits/", "slam/", "floor/")

# The workers inherit the domain of the process that starts them, and each moves on from it by its own number.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    domain = DOMAINS[(int(os.environ["ROS_DOMAIN_ID"]) + int(worker.removeprefix("gw"))) % len(DOMAINS)]
else:
    domain = random.SystemRandom().choice(DOMAINS)
os.environ["ROS_DOMAIN_ID"] = str(domain)
os.environ["NUMBA_CACHE_DIR"] = str(loops_folder().parent)  # The nodes run from an installed copy, and share these.
# A shell's background job ignores Ctrl-C, and so would every process that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    def rank(item):
        path = item.nodeid.removeprefix("test/")
        return next((place for place, start in enumerate(SLOW_FIRST) if path.startswith(start)), len(SLOW_FIRST))

    items.sort(key=rank)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """The cache starts empty, and the workers share it."""
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))
    os.environ.setdefault(
        "HF_HOME", os.path.join(os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")), "huggingface")
    )
    own = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((own.parent if worker else own) / "cache")


@pytest.fixture(autouse=True)
def quiet_log():
    """A command that an earlier test ran in this process has taken the log over."""
    log = logging.getLogger("nopa")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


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


@pytest.fixture(scope="session")
def laps():
    """Two different walks through room 0."""
    return [lap(Room(0), number) for number in (0, 1)]


@pytest.fixture(scope="session")
def _first_visit(laps):
    return fuse(laps[0])


@pytest.fixture
def mapper(_first_visit):
    """After the first of the `laps`."""
    return copy.deepcopy(_first_visit)
