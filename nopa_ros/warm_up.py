"""Compiles or loads the loops that a map needs, so that no real frame waits for them."""

import gc
import json
import os
import subprocess
import sys
import threading
from contextlib import nullcontext

import numpy as np

from nopa_ros.config import ADDITIONS, Config, load_config
from nopa_ros.core.activity import activity, can_keep
from nopa_ros.core.camera import Camera
from nopa_ros.core.device import pick_device
from nopa_ros.core.files import locked
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.tally import Tally
from nopa_ros.floor import tiles
from nopa_ros.fusion.compiled import NotCompiled, loops_folder, without_compiling
from nopa_ros.fusion.methods.choice import make_method
from nopa_ros.fusion.methods.parts import assemble
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.slam.corrector import Corrector

_FRAMES = 10  # Enough for the parts that run only now and then.
_done: set[tuple[object, ...]] = set()


def _run_every_loop(config: Config) -> None:
    fusion = config.fusion
    switches = fusion.model, *(getattr(fusion, name) for name in ADDITIONS)
    if switches in _done:
        return
    method, camera = make_method(config, SceneMap(config)), Camera(64, 48, 50, 50, 31.5, 23.5)
    depth_m = np.full((48, 64), (fusion.min_depth_m + fusion.max_depth_m) / 2, np.float32)
    graph = SceneGraph2D.of(["thing"], [1.0], [(10, 10, 30, 30)])
    for index in range(_FRAMES):
        method.update(Frame(index, index * 10**9, None, depth_m, camera, camera, np.eye(4)), graph)
    assemble(config, pick_device(method.device)).test.warm_up()
    Corrector(config, SceneMap(config), Tally()).warm_up()
    tiles.warm_up()
    _done.add(switches)


def _load(config: Config) -> bool:
    """False if a loop has yet to be compiled."""
    try:
        with without_compiling():
            _run_every_loop(config)
    except NotCompiled:
        return False
    return True


def warm_up(config: Config) -> None:
    """Processes that start together take turns, so that only the first of them compiles."""
    if not _load(config):
        folder = loops_folder()
        with activity("compiling fusion", folder), locked(folder) if can_keep(folder) else nullcontext():
            _run_every_loop(config)


def warm_up_aside(config: Config) -> None:
    """Leave any compiling to another process, while this one prepares the models. `warm_up` will wait for it."""
    if _load(config) or not can_keep(loops_folder()):
        return
    settings = {name: value for name, value in config.flat().items() if name.startswith("fusion.")}
    # The first statement keeps the working folder off the path, unless it is on this process's too.
    program = f"import sys; sys.path[:] = {[*map(str, sys.path)]}; import {__name__} as m; m._compile_for_parent()"
    command = [sys.executable, "-c", program, json.dumps(settings | {"device": "cpu"})]
    # If it fails, `warm_up` meets the same fault and reports it.
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    threading.Thread(target=subprocess.call, args=[command], kwargs=streams, daemon=True).start()


def _compile_for_parent() -> None:
    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # Nothing is written to this pipe, and it closes however the parent ends.
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.freeze()  # The compiler sets off many collections, and each would go through all that is imported.
    warm_up(load_config(json.loads(sys.argv[1])))
