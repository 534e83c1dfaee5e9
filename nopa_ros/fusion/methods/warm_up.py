"""Compiles or loads the loops that a method uses, so that no real frame waits for them."""

import logging
import threading

import numpy as np

from nopa_ros.config import ADDITIONS, Config
from nopa_ros.core.camera import Camera
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.fusion.methods.choice import make_method
from nopa_ros.map.scene_map import SceneMap

_PATIENCE_S = 3.0  # Loading from the cache takes less, so only a first start shows the message.
_FRAMES = 10  # Enough for the parts that run only now and then.
_done: set[tuple[object, ...]] = set()


def warm_up(config: Config) -> None:
    fusion = config.fusion
    switches = fusion.model, *(getattr(fusion, name) for name in ADDITIONS)
    if switches in _done:
        return
    notice = threading.Timer(_PATIENCE_S, logging.getLogger("nopa").info, ["compiling fusion; this happens once"])
    notice.start()
    try:
        method, camera = make_method(config, SceneMap(config)), Camera(64, 48, 50, 50, 31.5, 23.5)
        depth_m = np.full((48, 64), (fusion.min_depth_m + fusion.max_depth_m) / 2, np.float32)
        graph = SceneGraph2D.of(["thing"], [1.0], [(10, 10, 30, 30)])
        for index in range(_FRAMES):
            method.update(Frame(index, index * 10**9, None, depth_m, camera, camera, np.eye(4)), graph)
    finally:
        notice.cancel()
    _done.add(switches)
