"""A first start, in which one loop is missing from a copy of the cache, and the start after it."""

import os
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from numba.extending import is_jitted
from support import ROOT, from_hub

from nopa_ros import load_config
from nopa_ros.fusion.compiled import loops_folder
from nopa_ros.questions.descriptions import prepare_search
from nopa_ros.warm_up import warm_up

START = """
import logging, sys, time
from numba.core import event
from nopa_ros import load_config
from nopa_ros.fusion.compiled import loops_folder
from nopa_ros.warm_up import warm_up, warm_up_aside

logging.basicConfig(level="INFO", stream=sys.stdout)
config = load_config({"device": "cpu"})
with event.install_recorder("numba:compile") as compiles:
    if sys.argv[1] == "aside":
        warm_up_aside(config)
        while not list(loops_folder().glob("read_sketch*.crc")):
            time.sleep(0.05)
    warm_up(config)
print("compiled here:", bool(compiles.buffer))
"""


@pytest.fixture
def python(tmp_path):
    warm_up(load_config({"device": "cpu"}))
    shutil.copytree(loops_folder(), tmp_path / "loops", ignore=shutil.ignore_patterns("read_sketch*", ".*"))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    return lambda *words: subprocess.check_output(
        [sys.executable, *map(str, words)], cwd=ROOT, env=environment, text=True, timeout=300
    )


@pytest.fixture
def start(python):
    return lambda how: python("-c", START, how)


def test_only_the_start_that_compiles_says_so(start):
    first, second = start("here"), start("here")
    assert first.count("compiling fusion; this happens once") == 1 and "compiled here: True" in first
    assert second == "compiled here: False\n"


def test_another_process_can_do_the_compiling(start):
    assert start("aside") == "compiled here: False\n"


def test_fetch_leaves_nothing_to_compile(python, start, scan):
    from_hub(prepare_search, "")
    python("-m", "nopa_ros", "fetch", "--set", f"detections={scan / 'detections.noisy.jsonl'}")
    assert start("here") == "compiled here: False\n"


def test_the_warm_up_reaches_every_loop():
    for preset in ("default", "paper"):
        warm_up(load_config({"device": "cpu", "preset": preset}))
    sources = [path for path in (ROOT / "nopa_ros").rglob("*.py") if "fusion.compiled import" in path.read_text()]
    modules = [import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in sources]
    loops = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    assert len(loops) > 10 and [loop.__name__ for loop in loops if not loop.signatures] == []
