"""The measure of a labelled scene."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import ROOT, thing

from nopa_ros import NopaError, Relation, SceneGraph, save_graph
from nopa_ros.cli.main import main
from nopa_ros.core.graph import Box
from nopa_ros.evaluation.labelled import LabelledScene, load_scene
from nopa_ros.evaluation.scene import judge_nodes, score_scene

CUBE = (1, 1, 1)


def true(key, names, at, size=CUBE, **more):
    return {"id": key, "names": names, "center": at, "size": size, **more}


def node(key, label, at, size=CUBE, yaw=0.0):
    box = Box(tuple(map(float, at)), tuple(size), tuple(Rotation.from_euler("z", yaw).as_quat().tolist()))
    return replace(thing(key, label, at), box=box)


def graph_of(nodes, on=()):
    return SceneGraph("map", nodes, [Relation(s, o, "on", 1, "geometric") for s, o in on])


OBJECTS = [
    true(1, ["table", "desk"], (0, 0, 0), coco=True),
    true(2, ["cup"], (0, 0, 0.55), (0.1, 0.1, 0.1), on=1, coco=True),
    true(3, ["bed"], (5, 0, 0), coco=True),
    true(4, ["lamp"], (10, 0, 0), on=3),
    true(5, [], (15, 0, 0), (3, 3, 3), required=False),
    true(6, ["rug"], (0, 0, -0.5), (3, 3, 0)),
]
NODES = [
    node(10, "Dining_Table", (0, 0, 0)),
    node(11, "cup", (0.05, 0, 0.55), (0.01, 0.01, 0.01)),
    node(12, "desk", (0.5, 0, 0)),
    node(13, "bed", (5, 0, 0), (0.5, 0.5, 0.5)),
    node(14, "lampshade", (10, 0, 0)),
    node(15, "book", (15, 0, 0)),
    node(16, "table", (0, 9, 0)),
    node(17, "rug", (0, 0, -0.5), (3, 3, 0.02)),
]
GRAPH = graph_of(NODES, on=[(11, 10), (11, 12), (14, 13), (15, 10), (10, 17)])
VERDICTS = ["hit", "hit", "doubled", "bad_box", "misnamed", "ignored", "false", "hit"]
FIGURES = {"f1": 50.0, "precision": 42.9, "recall": 60.0, "recall_coco": 66.7, "mean_iou": 83.3, "on_f1": 40.0}
FIGURES |= {"recall_small": 100.0}
FIGURES |= {"required": 5, "hit": 3, "doubled": 1, "bad_box": 1, "misnamed": 1, "false": 1, "ignored": 1}


def test_verdicts_and_figures_worked_out_by_hand():
    truth = LabelledScene(objects=OBJECTS)
    judged = judge_nodes(truth, GRAPH)
    assert [judgement.verdict for judgement in judged] == VERDICTS
    assert [judgement.true and judgement.true.id for judgement in judged] == [1, 2, 1, 3, 4, 5, None, 6]
    assert [judgement.iou for judgement in judged] == pytest.approx([1, 1 / 2, 1 / 3, 1 / 8, 1, 1 / 27, 0, 1])
    assert score_scene(truth, GRAPH) == FIGURES
    assert score_scene(truth, graph_of([])) == dict.fromkeys(FIGURES, 0) | {"required": 5}


def test_in_a_partial_scene_only_the_labelled_classes_count():
    nodes = [node(1, "table", (0, 0, 0)), node(2, "table", (0, 9, 0)), node(3, "cup", (0, 5, 0))]
    truth = LabelledScene(objects=OBJECTS[:1], partial=True)
    assert [judgement.verdict for judgement in judge_nodes(truth, graph_of(nodes))] == ["hit", "false", "ignored"]


@pytest.mark.parametrize("heading", [0, 0.3, -2])
@pytest.mark.parametrize(
    ("size", "turn", "iou"), [((2, 1, 1), 0, 1), ((2, 1, 1), np.pi / 2, 1 / 3), (CUBE, np.pi / 4, 0.5**0.5)]
)
def test_the_iou_of_turned_boxes_far_from_the_origin(heading, size, turn, iou):
    at = (4e5, 5e6, 1)
    truth = LabelledScene(objects=[true(1, "box", at, size, yaw=heading)])
    assert judge_nodes(truth, graph_of([node(0, "box", at, size, heading + turn)]))[0].iou == pytest.approx(iou, 1e-5)


def test_a_node_gives_up_its_best_object_to_let_another_hit():
    truth = LabelledScene(objects=[true(1, "chair", (0, 0, 0)), true(2, "chair", (0.7, 0, 0))])
    judged = judge_nodes(truth, graph_of([node(0, "chair", (0.2, 0, 0)), node(1, "chair", (-0.4, 0, 0))]))
    assert [(judgement.verdict, judgement.true.id) for judgement in judged] == [("hit", 2), ("hit", 1)]


def test_a_graph_in_another_frame():
    turn, shift = Rotation.from_euler("xz", (90, 20), degrees=True), np.array([3, -2, 7])
    level_T_world = np.linalg.inv(np.r_[np.c_[turn.as_matrix(), shift], [[0, 0, 0, 1]]])
    nodes = [replace(n, box=Box(turn.apply(n.box.center) + shift, n.box.size, turn.as_quat())) for n in NODES]
    truth = LabelledScene(objects=OBJECTS, level_T_world=level_T_world.tolist())
    assert score_scene(truth, replace(GRAPH, objects=nodes)) == FIGURES


@pytest.fixture
def files(tmp_path):
    (tmp_path / "objects.json").write_text(json.dumps({"objects": OBJECTS}))
    save_graph(GRAPH, tmp_path / "graph.json")
    return [str(tmp_path / "objects.json"), str(tmp_path / "graph.json")]


def test_the_command(files, capsys):
    assert main(["eval", *files, "--json"]) == 0 and json.loads(capsys.readouterr().out) == FIGURES
    assert main(["eval", *files, "--json", "-v"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [record["verdict"] for record in result["nodes"]] == VERDICTS
    assert [record["object"] for record in result["missed"]] == [3, 4]
    assert main(["eval", *files, "--verbose"]) == 0
    text = capsys.readouterr().out
    assert re.search(r"12 +desk +doubled +0.33 +1 +table, desk", text) and re.search(r"missed +4 +lamp", text)
    assert re.search(r"50.0 +42.9 +60.0 +66.7 +100.0 +83.3 +40.0", text) and "3 of 5 objects found" in text


def test_arguments_that_do_not_go_together(files, tmp_path, capsys):
    (unlabelled := tmp_path / "unlabelled").mkdir()
    for arguments, complaint in {
        (files[1], files[0]): "labelled objects first",
        (str(unlabelled), files[1]): "objects.json and one graph",
        (*files, "--scans", "a"): "--scans is for a data set",
    }.items():
        assert main(["eval", *arguments]) == 1 and complaint in capsys.readouterr().err


def test_a_file_as_people_type_it(tmp_path):
    typed = [item | {"names": [f" {name.title()} " for name in item["names"]], "note": "é"} for item in OBJECTS]
    typed[1] |= {"names": "CUP", "id": "2", "on": "1", "size": ["0.1"] * 3}
    text = json.dumps({"scene": "office", "objects": typed}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "objects.json").write_bytes(text.encode("utf-8-sig"))
    assert load_scene(tmp_path / "objects.json") == LabelledScene(objects=OBJECTS)


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        ('{"objects": [\n{"id": 1,}]}', "line 2"),
        (OBJECTS, "with the keys objects"),
        ({"objects": []}, "no required object"),
        ({"objects": OBJECTS * 2}, "two objects have the id 1"),
        ({"objects": OBJECTS, "level_t_world": []}, "did you mean 'level_T_world'"),
        ({"objects": OBJECTS, "level_T_world": np.diag([2, 1, 1, 1]).tolist()}, "not a rotation"),
        ({"objects": OBJECTS, "level_T_world": np.ones((4, 4)).tolist()}, "transposed"),
        ({"objects": [true(1, "cup", (0, 0))]}, "objects.0.center"),
        ({"objects": [true(1, "cup", (0, 0, "0,5"))]}, "objects.0.center.2.*'0,5'"),
        ({"objects": [true(1, "cup", CUBE, (1, -1, 1))]}, "objects.0.size.1"),
        ({"objects": [true(1, "cup, mug", CUBE)]}, "not one name"),
        ({"objects": [true(1, [" "], CUBE)]}, "not one name"),
        ({"objects": [true(1, "cup", CUBE, yaw=90)]}, "90 degrees are 1.571"),
        ({"objects": [true(1, "cup", CUBE, on=7)]}, "object 1 is on 7"),
        ({"objects": [true(1, "cup", CUBE, requierd=False)]}, "did you mean 'required'"),
        ({"objects": [true(1, "cup", CUBE, required="maybe")]}, "objects.0.required"),
    ],
)
def test_a_badly_typed_file(record, complaint, tmp_path):
    (tmp_path / "objects.json").write_text(record if isinstance(record, str) else json.dumps(record))
    with pytest.raises(NopaError, match=f"objects.json is not a file of labelled objects: .*{complaint}"):
        load_scene(tmp_path / "objects.json")


def test_the_manuals_examples(tmp_path, monkeypatch, capsys):
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/scoring.md").read_text(), re.DOTALL))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "objects.json").write_text(examples["json"])
    save_graph(
        graph_of([node(0, "desk", (2, 0, 0.4), (1.5, 0.8, 0.8), 0.5), node(1, "tv", (0, 3, 1), (0.5,) * 3)]),
        "graph.json",
    )
    exec(examples["python"], {})
    assert capsys.readouterr().out == "66.7\ndesk hit\ntv ignored\n"
