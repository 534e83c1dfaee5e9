"""Seeded guards on the default preset."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import content, fuse, scores, without_relations

from nopa_ros.evaluation.metrics import match_objects
from nopa_ros.simulation.export import room_truth
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Jitter, Sensor, lens, walk


@pytest.mark.parametrize(
    ("seed", "fov", "noisy", "objects", "relationships"),
    [(5, 60, True, 98, 95), (6, 95, True, 98, 97), (7, 75, False, 98, 97)],
)
def test_f1(seed, fov, noisy, objects, relationships):
    result = scores(fuse(walk(seed, 140, lens(424, 320, fov), noisy)).graph(), Room(seed))
    assert result["obj_f1"] >= objects and result["rel_f1"] >= relationships


@pytest.mark.parametrize("seed", [0, 5])
def test_poses_that_jitter_by_2_cm_and_a_degree_cost_little(seed):
    result = scores(fuse(walk(seed, 140, jitter=Jitter(0.02, 1))).graph(), Room(seed))
    assert result["obj_f1"] >= 98 and result["rel_f1"] >= 95


def test_geometry_alone_finds_what_is_on_what(samples):
    graph, truth = fuse(without_relations(samples)).graph(), room_truth(Room(0))
    true_id = {node: key for key, node in match_objects(graph, truth).items()}
    drawn = {
        (true_id[r.subject], true_id[r.object])
        for r in graph.relations
        if r.predicate == "on" and {*r[:2]} <= true_id.keys()
    }
    true = {(s, o) for s, o, predicate in truth.relations if predicate == "on"}
    assert len(drawn & true) >= 0.7 * len(true) and len(drawn & true) >= 0.85 * len(drawn)
    assert {r.source for r in graph.relations} == {"geometric"} and len(graph.relations) <= len(graph.objects)
    assert {r.predicate for r in graph.relations} == {"on", "in", "above", "near"}
    assert "geometric" not in {r.source for r in fuse(samples).graph().relations}


def test_the_seed_alone_decides(samples):
    watched = fuse([])
    for sample in samples:
        fuse([sample], mapper=watched).graph()  # taking snapshots changes nothing
    assert content(watched.graph()) == content(fuse(samples).graph())
    paper = [content(fuse(samples[:10], {"preset": "paper", "seed": seed}).graph()) for seed in (0, 0, 1)]
    assert paper[0] == paper[1] != paper[2]


@pytest.mark.parametrize(
    ("up_axis", "turn"),
    [("z", (0, 0, 2)), ("y", (-np.pi / 2, 0, 0)), ("-y", (np.pi / 2, 0, 0)), ("x", (0, np.pi / 2, 0))],
)
def test_any_origin_floor_height_and_up_axis(samples, up_axis, turn):
    world = np.eye(4)
    world[:3, :3], world[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), (400_000.3, -5_000_000.7, 812.4)
    moved = [(replace(frame, world_T_camera=world @ frame.world_T_camera), graph) for frame, graph in samples]
    graph = fuse(moved, {"up_axis": up_axis}).graph()
    back = [replace(item, particles=(item.particles - world[:3, 3]) @ world[:3, :3]) for item in graph.objects]
    result, plain = scores(replace(graph, objects=back), Room(0)), scores(fuse(samples).graph(), Room(0))
    assert result["obj_f1"] >= plain["obj_f1"] - 4 and result["rel_f1"] >= 85
    for item in graph.objects:
        np.testing.assert_allclose(Rotation.from_quat(item.box.orientation).apply([0, 0, 1]), world[:3, 2], atol=1e-6)


def test_frame_rate_hardly_matters():
    results = []
    for rate in (2, 30):
        sensor, frames = Sensor(Room(2), lens(212, 160), seed=rate), 50 * rate
        walked = (sensor.capture(i, sensor.room.pose(i / frames), 10**9 + i * 10**9 // rate) for i in range(frames))
        results.append(scores(fuse(walked).graph(), sensor.room))
    assert min(result["obj_f1"] for result in results) >= 96 and abs(results[0]["nodes"] - results[1]["nodes"]) <= 4


def test_higher_scores_are_right_more_often(samples):
    truth = room_truth(Room(0))
    graph = fuse(samples, {"fusion.min_sightings": 1, "fusion.min_detection_rate": 0}).graph()
    # Each node is judged alone, and by its label too: in one graph, a stray speck may win the claim to an object.
    alone = [(item, match_objects(replace(graph, objects=[item]), truth)) for item in graph.objects]
    nodes = [(item.score, item.label in map(truth.labels.get, claimed)) for item, claimed in alone]
    graph = fuse(samples, {"fusion.min_relation_score": 0}).graph()
    node_of = match_objects(graph, truth)
    true_edges = {(node_of.get(s), node_of.get(o), predicate) for s, o, predicate in truth.relations}
    for verdicts in (nodes, [(edge.score, edge[:3] in true_edges) for edge in graph.relations]):
        low, high = np.array_split([right for _, right in sorted(verdicts)], 2)
        assert high.mean() > 0.85 and high.mean() > low.mean() + 0.1
