"""The cache of compiled loops: what makes it compile again, and what does not."""

import importlib.util
import os
import sys

import numba
import numpy as np
import pytest

from nopa_ros.fusion.compiled import loops_folder

SIZES = """
from typing import NamedTuple
import numpy as np
from nopa_ros.fusion.compiled import inlined

SCALE, OFFSET, UNUSED = 2, 100, 0
TABLE = np.array([1000, 0])
ROW = np.dtype([("a", "i8"), ("b", "i8")])

class Pair(NamedTuple):
    first: int
    second: int

@inlined
def scaled(value, more=0):
    return SCALE * value + more
"""
LOOP = """
import sizes
from sizes import TABLE, scaled
from nopa_ros.fusion.compiled import compiled

@compiled
def loop(pair, rows):
    return scaled(pair.first) + sizes.OFFSET + TABLE[0] + rows[0].a
"""


@pytest.fixture
def start(tmp_path_factory, tmp_path, monkeypatch):
    """Installs the two modules in a new folder. Returns the loop's result, and whether it had to be compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def run(sizes=SIZES):
        install = tmp_path_factory.mktemp("install")
        for name, source in (("sizes", sizes), ("loops", LOOP)):
            (install / f"{name}.py").write_text(source)
            spec = importlib.util.spec_from_file_location(name, install / f"{name}.py")
            monkeypatch.setitem(sys.modules, name, importlib.util.module_from_spec(spec))
            spec.loader.exec_module(sys.modules[name])
        loop, sizes = sys.modules["loops"].loop, sys.modules["sizes"]
        result = loop(sizes.Pair(1, 2), np.array([(10, 20)], sizes.ROW))
        return result, bool(loop.stats.cache_misses)

    return run


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("= 2, 100", "= 3, 100", 1113),
        ("2, 100", "2, 200", 1212),
        ("[1000, 0]", "[2000, 0]", 2112),
        ("SCALE * value", "SCALE + value", 1113),
        ("more=0", "more=5", 1117),
        ('("a", "i8"), ("b", "i8")', '("b", "i8"), ("a", "i8")', 1122),
        ("first: int\n    second: int", "second: int\n    first: int", 1114),
    ],
)
def test_a_loop_is_compiled_again_when_anything_in_it_changes(start, old, new, result):
    assert start() == (1112, True)
    assert start(SIZES.replace(old, new)) == (result, True)


def test_a_loop_is_kept_through_a_move_a_comment_and_a_change_to_other_code(start):
    assert start() == (1112, True)
    assert start("# A comment moves every line.\n" + SIZES.replace("100, 0", "100, 7")) == (1112, False)


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:2000] + b"\xff" * 64 + data[2064:]])
def test_a_damaged_loop_is_compiled_again_and_kept(start, damage):
    start()
    file = max(loops_folder().iterdir(), key=os.path.getsize)
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [(1112, True), (1112, False)]


def test_an_install_that_cannot_be_written_keeps_its_loops_in_the_user_s_cache(start, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write anywhere, so the refusal is staged.
    assert [start(), start()] == [(1112, True), (1112, False)] and list(tmp_path.glob("nopa/loops/loop-*"))


def test_a_loop_runs_where_no_cache_can_be_written(start, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", os.devnull)
    assert [start(), start()] == [(1112, True), (1112, True)]
