import json
import subprocess
import sys

import numpy as np
import pytest
from support import SHARED, fuse, labelled, thing, triplets

from nopa_ros import NopaError, Relation, SceneGraph, load_config, open_source, run, save_graph
from nopa_ros.cli.main import main
from nopa_ros.evaluation.dataset import Dataset, Truth
from nopa_ros.evaluation.metrics import count_scan, match_objects, summarise
from nopa_ros.evaluation.report import evaluate
from nopa_ros.perception.detectors.recorded import RecordedDetector

A, B, C, NOWHERE = (0, 0, 0), (1, 0, 0), (2, 0, 0), (9, 9, 9)
TRUTH = Truth(
    {1: "cup", 2: "table", 3: "cup"},
    [(1, 2, "on"), (3, 2, "on"), (1, 3, "near")],
    np.array([A, B, C]),
    np.array([1, 2, 3]),
)


@pytest.mark.parametrize(
    ("particles", "matches"),
    [
        ([A] * 5 + [NOWHERE] * 5, True),
        ([A] * 4 + [NOWHERE] * 6, False),
        ([A] * 4 + [B] * 3, True),
        ([A] * 5 + [B] * 4, False),
        ([(0, 0.09, 0)], True),
        ([(0, 0.11, 0)], False),
    ],
)
def test_the_matching_rule(particles, matches):
    graph = SceneGraph("map", [thing(7, "cup", A, particles=particles)], [])
    assert match_objects(graph, TRUTH) == ({1: 7} if matches else {})


def test_figures_worked_out_by_hand():
    nodes = [("cup", [A] * 3), ("cup", [A] * 2), ("table", [B]), ("vase", [C]), ("bed", [NOWHERE])]
    edges = [Relation(s, o, p, 1, "observed") for s, o, p in ((0, 2, "on"), (1, 2, "on"), (3, 2, "on"), (0, 3, "in"))]
    graph = SceneGraph("map", [thing(i, label, A, particles=points) for i, (label, points) in enumerate(nodes)], edges)
    result = summarise([count_scan(graph, TRUTH)])
    expected = {
        "obj_recall": 200 / 3,
        "obj_precision": 40,
        "obj_f1": 50,
        "obj_mean_recall": 75,
        "nodes_per_object": 5 / 3,
    }
    expected |= {"pred_recall": 200 / 3, "pred_mean_recall": 50, "rel_recall": 100 / 3, "rel_precision": 25}
    assert {name: result[name] for name in expected} == pytest.approx(expected)


def test_a_missing_graph_counts_as_empty(dataset, scan, tmp_path, caplog):
    with pytest.raises(NopaError, match="holds no graph"):
        evaluate(Dataset(dataset), tmp_path, ["room_0"])
    save_graph(run(scan, load_config({"detections": str(scan / "detections.exact.jsonl")})), tmp_path / "room_0.json")
    one, both = (evaluate(Dataset(dataset), tmp_path, scans) for scans in (["room_0"], ["room_0", "room_1"]))
    assert (
        both["obj_recall"] < 0.6 * one["obj_recall"]
        and both["missing_scans"] == ["room_1"]
        and "count as empty" in caplog.text
    )
    assert one["latency_ms_mean"] > 0 and one["peak_ram_mb"] > 0


@pytest.fixture(scope="module")
def rooms(data, tmp_path_factory):
    root = tmp_path_factory.mktemp("rooms")
    subprocess.run([sys.executable, SHARED / "tools/make_rooms.py", root, "240", "1", "2", "3"], check=True)
    rooms = Dataset(root)
    return rooms, {name: rooms.truth(name) for name in rooms.scans("test")}


def test_fross_gets_the_figures_of_its_own_evaluator(rooms, data, capsys):
    assert main(["eval", str(rooms[0].root), str(data / "fross-on-rooms"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    names = ("obj_recall", "pred_recall", "rel_recall", "obj_mean_recall", "pred_mean_recall")
    assert [round(result[name], 1) for name in names] == [75.6, 23.4, 19.8, 79.4, 22.4]


@pytest.mark.parametrize(
    ("preset", "kind", "bounds"),
    [
        ("default", "noisy", {"obj_f1": (95, 100), "rel_f1": (78, 100)}),
        ("default", "exact", {"obj_f1": (98, 100), "rel_f1": (97, 100)}),
        ("paper", "noisy", {"obj_recall": (85, 100)}),
        ("gaussian", "noisy", {"obj_recall": (73.6, 77.6), "pred_recall": (21.4, 25.4), "rel_recall": (17.8, 21.8)}),
    ],
)
def test_accuracy_on_the_rooms(rooms, preset, kind, bounds):
    counts = []
    for name, truth in rooms[1].items():
        scan = rooms[0].scan_path(name)
        counts.append(
            count_scan(
                run(scan, load_config({"preset": preset, "detections": str(scan / f"detections.{kind}.jsonl")})), truth
            )
        )
    result = summarise(counts)
    assert all(low <= result[name] <= high for name, (low, high) in bounds.items()), {
        name: result[name] for name in bounds
    }


def test_the_real_lounge(data):
    recorded = RecordedDetector.from_file(data / "office-lounge.detections.jsonl")
    frames = open_source(data / "office-lounge", load_config()).frames(color=False)
    graph = fuse((frame, recorded._graphs[frame.index]) for frame in frames).graph()
    (couch,), (bag,) = (
        labelled(graph, "couch"),
        [o for o in graph.objects if o.label in ("backpack", "handbag", "suitcase")],
    )
    assert (bag.label, "on", "couch") in triplets(graph) and 2 <= len(labelled(graph, "dining table")) <= 3
    assert not {"bed", "toilet", "person"} & {item.label for item in graph.objects}
    places = [(couch.label, 1.6, 0.9), (bag.label, 1.5, 0.4), ("dining table", -2, 0.7), ("dining table", -0.9, 2.2)]
    places += [("potted plant", *place) for place in ((2.3, 2), (1.2, 3.9), (-2.9, 2.7), (-2.4, 3.6))]
    for label, *place in places:
        assert min(np.linalg.norm(np.subtract(item.centroid[:2], place)) for item in labelled(graph, label)) < 0.4
