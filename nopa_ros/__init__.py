"""Live 3D scene graphs from RGB-D: objects as particle sets, joined by relations. The public Python API."""

import logging
import os
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from nopa_ros.core.printing import make_record_printable

# A source folder or a pip copy that comes first on the path must not hide the `msg` and `srv` that colcon generates.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

# The idle threads of these pools would spin, and so take cores from each other and from the robot's other programs.
# Each library reads its variable when it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # the least that it takes: 2**4 cycles
os.environ.setdefault("OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER", "0")

logging.getLogger("nopa").addFilter(make_record_printable)

# Names load on first use, so that reading a graph does not import torch.
_HOMES = {
    "Camera": "core.camera",
    "NopaError": "core.errors",
    "FloorPlan": "core.floor_plan",
    "Goal": "core.floor_plan",
    "Room": "core.floor_plan",
    "Frame": "core.frame",
    "SlamPath": "core.frame",
    "Relation": "core.graph",
    "SceneGraph": "core.graph",
    "SceneObject": "core.graph",
    "Relation2D": "core.graph2d",
    "SceneGraph2D": "core.graph2d",
    "Config": "config",
    "load_config": "config",
    "diff": "visits.changes",
    "Mapper": "mapper",
    "goal": "questions.goals",
    "stands": "questions.goals",
    "locate": "finding.locate",
    "describe": "questions.text",
    "to_networkx": "outputs.export",
    "load_graph": "graphs",
    "save_graph": "storage.graph_file",
    "find": "questions.search",
    "photo_of": "questions.query",
    "Picture": "perception.detector",
    "load_detector": "perception.loading",
    "run": "pipeline",
    "open_source": "sources.inputs",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from nopa_ros.config import Config as Config
    from nopa_ros.config import load_config as load_config
    from nopa_ros.core.camera import Camera as Camera
    from nopa_ros.core.errors import NopaError as NopaError
    from nopa_ros.core.floor_plan import FloorPlan as FloorPlan
    from nopa_ros.core.floor_plan import Goal as Goal
    from nopa_ros.core.floor_plan import Room as Room
    from nopa_ros.core.frame import Frame as Frame
    from nopa_ros.core.frame import SlamPath as SlamPath
    from nopa_ros.core.graph import Relation as Relation
    from nopa_ros.core.graph import SceneGraph as SceneGraph
    from nopa_ros.core.graph import SceneObject as SceneObject
    from nopa_ros.core.graph2d import Relation2D as Relation2D
    from nopa_ros.core.graph2d import SceneGraph2D as SceneGraph2D
    from nopa_ros.finding.locate import locate as locate
    from nopa_ros.graphs import load_graph as load_graph
    from nopa_ros.mapper import Mapper as Mapper
    from nopa_ros.outputs.export import to_networkx as to_networkx
    from nopa_ros.perception.detector import Picture as Picture
    from nopa_ros.perception.loading import load_detector as load_detector
    from nopa_ros.pipeline import run as run
    from nopa_ros.questions.goals import goal as goal
    from nopa_ros.questions.goals import stands as stands
    from nopa_ros.questions.query import photo_of as photo_of
    from nopa_ros.questions.search import find as find
    from nopa_ros.questions.text import describe as describe
    from nopa_ros.sources.inputs import open_source as open_source
    from nopa_ros.storage.graph_file import save_graph as save_graph
    from nopa_ros.visits.changes import diff as diff


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
