"""A ball before a wall, as a detector of many guesses reports it."""

from functools import cache

import numpy as np

from nopa_ros import Camera, Frame, SceneGraph2D
from nopa_ros.core.look import Look

CAMERA = Camera(320, 240, 300.0, 300.0, 159.5, 119.5)
POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1.0]])  # 1 m up, facing along x
BALL_M, BALL_RADIUS_M, WALL_M = np.array([1.5, 0, 1]), 0.17, 2.5
MODEL = "some/model"


@cache
def ball_view(index):
    """A frame from a walk past a ball before a wall, and the ball's box."""
    pose = POSE.copy()
    pose[1, 3] = -0.4 + 0.04 * index
    rows, columns = np.mgrid[:240, :320]
    rays = np.stack([(columns - CAMERA.cx) / CAMERA.fx, (rows - CAMERA.cy) / CAMERA.fy, np.ones(rows.shape)], -1)
    centre = pose[:3, :3].T @ (BALL_M - pose[:3, 3])
    along, squared = rays @ centre, (rays**2).sum(-1)
    reach = along**2 - squared * (centre @ centre - BALL_RADIUS_M**2)
    hit = reach > 0
    depth_m = np.where(hit, (along - np.sqrt(reach.clip(0))) / squared, WALL_M).astype(np.float32)
    frame = Frame(index, 10**18 + index * 2 * 10**8, None, depth_m, CAMERA, CAMERA, pose)
    return frame, [columns[hit].min(), rows[hit].min(), columns[hit].max() + 1, rows[hit].max() + 1]


def guessed(label, score=0.4, frames=20, **extras):
    views = map(ball_view, range(frames))
    return [(frame, SceneGraph2D.of([label], [score], [box], usual_min_score=0.15, **extras)) for frame, box in views]


def look_at_all(mapper, names, **more):
    wanted = mapper.wanted_looks(final=True)
    mapper.add_looks([Look(request, np.array([0.6, 0.8], np.float32), names, **more) for request in wanted], MODEL)
    return wanted
