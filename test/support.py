"""Helpers that tests of every stage use."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nopa_ros import Mapper, NopaError, SceneGraph2D, load_config
from nopa_ros.core.graph import Box, SceneObject
from nopa_ros.evaluation.metrics import count_scan, summarise
from nopa_ros.simulation.export import room_truth
from nopa_ros.storage.graph_file import graph_bytes

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
NOPA = [sys.executable, "-m", "nopa_ros"]


def need(what, present, reason):
    if not present:
        if what in os.environ.get("NOPA_TEST_REQUIRES", "").split(","):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)


def from_hub(load, *arguments):
    """What `load` gives. The test is skipped where its model cannot be downloaded."""
    try:
        return load(*arguments)
    except NopaError as error:
        need("hub", "cannot load" not in str(error), str(error))
        raise


def nopa(*arguments, **options):
    """The command, in a process of its own."""
    return subprocess.run([*NOPA, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, **options)


def fuse(samples, settings=None, mapper=None):
    mapper = mapper or Mapper(load_config({"device": "cpu", **(settings or {})}))
    for frame, graph in samples:
        mapper.add(frame, graph)
    return mapper


def without_relations(samples):
    return [(frame, SceneGraph2D(graph.labels, graph.scores, graph.boxes)) for frame, graph in samples]


def scores(graph, room):
    return summarise([count_scan(graph, room_truth(room))])


def content(graph):
    """Everything in a graph or its file but the timings."""
    record = json.loads(graph.read_bytes() if isinstance(graph, Path) else graph_bytes(graph))
    return {name: value for name, value in record.items() if name != "stats"}


def labelled(graph, label):
    return [item for item in graph.objects if item.label == label]


def triplets(graph):
    return {(graph.by_id[r.subject].label, r.predicate, graph.by_id[r.object].label) for r in graph.relations}


def thing(key, label, at, score=0.9, particles=None):
    at = tuple(map(float, at))
    particles = (
        np.array([at]) + np.array([[0, 0, -0.1], [0, 0, 0.1]]) if particles is None else np.array(particles, float)
    )
    return SceneObject(
        key, label, score, at, particles, Box(at, (0.2, 0.2, 0.2), (0.0, 0.0, 0.0, 1.0)), 3, 10**9, 2 * 10**9
    )
