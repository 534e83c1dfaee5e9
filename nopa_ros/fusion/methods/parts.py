"""The parts of the particle method that the settings pick. With every switch off, they are the paper's."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.fusion.associate import Association, by_distribution
from nopa_ros.fusion.carried import Carried
from nopa_ros.fusion.carve import merge_by_carving
from nopa_ros.fusion.existence import abandoned, judge_existence
from nopa_ros.fusion.foreground import lift_foreground
from nopa_ros.fusion.joining import find_fragments
from nopa_ros.fusion.keyframes import Novelty, by_viewpoint, every_frame
from nopa_ros.fusion.lift import Lifted, lift_whole_boxes
from nopa_ros.fusion.match import by_projection
from nopa_ros.fusion.resample import DENSE, merge_by_resampling
from nopa_ros.fusion.shadows import find_shadows
from nopa_ros.fusion.shape import fit_to_particles
from nopa_ros.fusion.shot import Shot
from nopa_ros.fusion.two_stage import Pairs, TwoStageTest
from nopa_ros.fusion.view_fit import fit_to_views
from nopa_ros.map.keyframes import Keyframe, KeyframeTable
from nopa_ros.map.objects import Objects

_MIN_SAMPLES = 128  # Pixels of a box from which its foreground is picked. Later views fill the other particles.
_FEW_POINTS = 64  # Of each set, where the two-stage test only backs up other evidence.
_PAPER_RADII = 3.0  # An object that is this many of its radii outside the view lies beyond the Hellinger band.
_CLUSTER_USES: dict[str, Callable[[Pairs], tuple[Pairs, Pairs]]] = {
    "propagate": lambda pairs: (pairs, []),
    "merge": lambda pairs: ([], pairs),
    "off": lambda pairs: ([], []),
}


class Parts(NamedTuple):
    judge_frame: Callable[[KeyframeTable, int, int, np.ndarray], Novelty | None]
    leave_out_carried: Callable[[Carried, Frame, SceneGraph2D, Shot, Keyframe], tuple[SceneGraph2D, Shot]]
    samples: int  #: pixels of each box that are lifted
    lift: Callable[[Lifted, Shot, np.ndarray], None]
    view_radii: float  #: objects are compared up to this many of their radii outside the view
    associate: Callable[[Lifted, Objects, np.ndarray, Shot, np.ndarray, TwoStageTest], Association]
    test: TwoStageTest
    merge: Callable[[Objects, Lifted, np.ndarray, np.ndarray, Shot], None]
    fit: Callable[[Objects, np.ndarray, float], None]
    judge_existence: Callable[[Objects, np.ndarray, Shot, np.ndarray, float], np.ndarray]
    abandoned: Callable[[np.ndarray, int], np.ndarray]
    use_cluster: Callable[[Pairs], tuple[Pairs, Pairs]]  #: gives the pairs of objects to link, and those to join
    find_shadows: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    find_fragments: Callable[[Objects, Lifted, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _none_of_them(*_: object) -> np.ndarray:
    return np.zeros(0, bool)


def _no_pairs(*_: object) -> np.ndarray:
    return np.zeros((0, 2), int)


def _keep_all(
    carried: Carried, frame: Frame, graph: SceneGraph2D, shot: Shot, _: Keyframe
) -> tuple[SceneGraph2D, Shot]:
    return graph, shot


def assemble(config: Config, device: torch.device) -> Parts:
    fusion = config.fusion
    return Parts(
        judge_frame=by_viewpoint if fusion.keyframes else every_frame,
        leave_out_carried=Carried.leave_out if fusion.existence else _keep_all,
        samples=max(fusion.particles // 2, _MIN_SAMPLES) if fusion.foreground else fusion.particles,
        lift=lift_foreground if fusion.foreground else lift_whole_boxes,
        view_radii=1.0 if fusion.projection else _PAPER_RADII,
        associate=by_projection if fusion.projection else by_distribution,
        test=TwoStageTest(
            config, min(fusion.particles, _FEW_POINTS) if fusion.projection else fusion.particles, device
        ),
        merge=merge_by_carving if fusion.carving else partial(merge_by_resampling, 0.0 if fusion.foreground else DENSE),
        fit=fit_to_views if fusion.carving else fit_to_particles,
        judge_existence=judge_existence if fusion.existence else _none_of_them,
        abandoned=abandoned if fusion.existence else _none_of_them,
        use_cluster=_CLUSTER_USES[fusion.clusters],
        find_shadows=find_shadows if fusion.joining else _no_pairs,
        find_fragments=find_fragments if fusion.joining else _no_pairs,
    )
