"""A walk through a simulated room, and measures of a map made from it with wrong poses."""

from dataclasses import replace
from functools import cache

import numpy as np
from support import fuse

from nopa_ros.simulation.drift import planar
from nopa_ros.simulation.sensor import lens, walk

FRAMES, START_NS, PERIOD_NS = 160, 1_700_000_000 * 10**9, 200_000_000
LAP, RESTART = FRAMES // 2, 45
#: Of 28 objects. Under heavy drift the second lap takes some like things for their neighbours, which poses cannot undo.
MISTAKEN = 3


@cache
def _room(seed):
    return walk(seed, FRAMES, lens(212, 160), noisy=False)


def samples(order=range(FRAMES), seed=1):
    """The room's frames in this order, at 5 Hz."""
    picked = [_room(seed)[index % FRAMES] for index in order]
    return [(replace(f, index=i, stamp_ns=START_NS + i * PERIOD_NS), graph) for i, (f, graph) in enumerate(picked)]


def frames_of(true):
    return [frame for frame, _ in true]


def mapped(frames, true, settings=None, mapper=None):
    return fuse(zip(frames, (graph for _, graph in true), strict=False), settings, mapper)


def misplaced(graph, reference, within_m=0.15):
    """The labels of the objects of either graph that have no counterpart of their own in the other."""
    left, strays = list(reference.objects), []
    for item in graph.objects:
        near = [
            o
            for o in left
            if o.label == item.label and np.linalg.norm(np.subtract(o.box.center, item.box.center)) < within_m
        ]
        if near:
            left = [other for other in left if other is not near[0]]
        else:
            strays.append(item.label)
    return strays + [item.label for item in left]


def path_error_m(graph, true):
    positions = np.array([frame.world_T_camera[:3, 3] for frame, _ in true])
    return np.linalg.norm(graph.camera_path[:, None] - positions, axis=2).min(1).max()


def ground(frame):
    """The pose of the robot's base."""
    pose = frame.world_T_camera
    return planar(*pose[:2, 3], np.degrees(np.arctan2(pose[1, 2], pose[0, 2])))


def placed(walk, new_T_world, world_T_odom=None, later_ns=0):
    return [
        (
            replace(
                f,
                world_T_camera=new_T_world @ f.world_T_camera,
                world_T_odom=world_T_odom,
                stamp_ns=f.stamp_ns + later_ns,
            ),
            g,
        )
        for f, g in walk
    ]


def restarted(world_T_odom=None, lost=0, wait_ns=0, end=LAP):
    """The walk, and where the odometry's second origin is."""
    walk = samples(range(end))
    origin = ground(walk[RESTART + lost][0])
    before = placed(walk[:RESTART], np.eye(4), world_T_odom)
    return before + placed(walk[RESTART + lost :], np.linalg.inv(origin), world_T_odom, wait_ns), origin
