import json
from contextlib import suppress

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData
from support import content, fuse, thing

from nopa_ros import NopaError, Relation, SceneGraph, describe, find, load_graph, save_graph
from nopa_ros.core.pacer import Pacer
from nopa_ros.outputs.export import export
from nopa_ros.questions.search import ask
from nopa_ros.storage.graph_file import graph_bytes

GRAPH = SceneGraph(
    "map",
    [
        thing(1, "dining table", (0, 0, 0.7)),
        thing(2, "cup", (0, 0, 0.8)),
        thing(3, "chair", (1, 0, 0), 0.5),
        thing(4, "Chair", (5, 0, 0)),
        thing(5, "armchair", (0, 2, 0)),
    ],
    [Relation(2, 1, "standing on", 0.8, "observed"), Relation(3, 1, "near", 0.5, "geometric")],
    {9: 1},
)


@pytest.mark.parametrize(
    ("question", "ids"),
    [
        ({"label": "chair"}, [4, 5, 3]),
        ({"label": "table"}, [1]),
        ({"label": "sofa"}, []),
        ({"label": " Mugs"}, [2]),
        ({"label": "CHAIRS"}, [4, 5, 3]),
        ({"label": "tables"}, [1]),
        ({"label": "recliners"}, [5]),
        ({"label": "kitchen_table"}, [1]),
        ({"label": "cupboard"}, []),
        ({"id": 3}, [3]),
        ({"id": 9}, [1]),
        ({"id": 0}, []),
        ({"id": 3, "label": "cup"}, []),
        ({"text": "Where are the chairs?"}, [4, 5, 3]),
        ({"text": "a seat", "near": (0, 0), "within": 3}, [3, 5]),
        ({"text": "mug", "relation": "on", "to": "tables"}, [2]),
        ({"text": "a sofa"}, []),
        ({"label": "chair", "near": (0, 0), "limit": 1}, [3]),
        ({"near": (0, 0, 0), "within": 1}, [1, 2, 3]),
        ({"relation": "on", "to": "table"}, [2]),
        ({"relation": "on", "to": "9"}, [2]),
        ({"relation": "on", "of": "cup"}, [1]),
        ({"relation": "on", "to": "cup"}, []),
        ({"relation": "near", "to": 3}, [1]),
        ({"to": 1}, [2, 3]),
    ],
)
def test_find(question, ids):
    assert [item.id for item in find(GRAPH, **question)] == ids


@pytest.mark.parametrize(
    "question", [{"within": 1}, {"near": (1,)}, {"near": (0, np.nan)}, {"to": 1, "of": 2}, {"limit": 0}, {"text": " ?"}]
)
def test_a_question_that_makes_no_sense_is_refused(question):
    with pytest.raises(NopaError):
        find(GRAPH, **question)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"id": 0}, "no object has the id 0"),
        ({"label": "sofa"}, "nothing is labelled 'sofa'; the labels are: Chair, armchair"),
        ({"text": "sofa"}, "nothing fits the description"),
        ({"relation": "riding"}, "the relations are: near, standing on"),
        ({"relation": "on", "to": "bed"}, "no object has the label or id 'bed'"),
        ({"label": "chair", "near": (3, 4), "within": 1}, "the nearest that fits is 3.61 m away"),
        ({"label": "chair", "relation": "on"}, "all of the conditions together"),
    ],
)
def test_an_empty_answer_says_why(question, words):
    assert words in ask(GRAPH, **question).why_empty


def test_an_answer_holds_its_relations_and_their_other_ends():
    objects, relations, related, why_empty = ask(GRAPH, "cup")[:4]
    assert (objects, relations, related, why_empty) == ([GRAPH.by_id[2]], GRAPH.relations[:1], [GRAPH.by_id[1]], "")


def test_the_file_round_trips(samples, tmp_path):
    save_graph(fuse(samples).graph(), path := tmp_path / "graph.json")
    record = json.loads(path.read_text())
    assert (record["format"], record["version"], record["stats"]["frames_fused"]) == ("nopa-scene-graph", 1, 120)
    assert len({(r["subject"], r["object"]) for r in record["relations"]}) == len(record["relations"]) > 10
    path.write_text("\ufeff" + json.dumps(record, indent=1).replace("\n", "\r\n"))
    assert json.loads(graph_bytes(load_graph(path))) == record


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda record: record.update(version=2), "newer"),
        (lambda record: record.pop("objects"), "missing required field `objects`"),
        (lambda record: record["objects"].pop(0), "names object 1"),
        (lambda record: record["objects"][0].update(id=2), "same id"),
        (lambda record: record["objects"][0].update(particles=[[1, 2]]), "particles of object 1"),
        (lambda record: record["objects"][0]["box"].update(orientation=[0, 0, 0, 0]), "orientation"),
    ],
)
def test_a_bad_file_is_named(tmp_path, change, words):
    change(record := content(GRAPH))
    (tmp_path / "g.json").write_text(json.dumps(record))
    with pytest.raises(NopaError, match=words):
        load_graph(tmp_path / "g.json")


def test_mangled_files_read_or_are_refused(tmp_path):
    text = graph_bytes(GRAPH).decode()

    @given(st.integers(0, len(text)), st.integers(0, 9), st.text('0123456789.-e"[]{},:nul', max_size=8))
    def check(at, length, junk):
        (tmp_path / "g.json").write_text(text[:at] + junk + text[at + length :])
        with suppress(NopaError):
            assert describe(load_graph(tmp_path / "g.json")).endswith("\n")

    check()


@pytest.mark.parametrize("graph", [GRAPH, SceneGraph("map", [], [])])
def test_exports(tmp_path, graph):
    for suffix in ("graphml", "ply", "txt"):
        export(graph, tmp_path / f"g.{suffix}")
    network, cloud = networkx.read_graphml(tmp_path / "g.graphml", int), PlyData.read(tmp_path / "g.ply")["vertex"]
    assert dict(network.nodes(data="label")) == {item.id: item.label for item in graph.objects}
    assert list(network.edges(data="predicate")) == [relation[:3] for relation in graph.relations]
    assert list(zip(cloud["object_id"], cloud["z"], strict=True)) == [
        (o.id, z) for o in graph.objects for z in o.particles[:, 2]
    ]
    line = "cup #2 at (0.00, 0.00, 0.80), size 0.20x0.20x0.20; standing on dining table #1"
    assert (line in (tmp_path / "g.txt").read_text()) == bool(graph.objects)


def test_a_label_cannot_add_lines_to_a_description():
    assert len(describe(SceneGraph("map", [thing(1, "cup\nknife #2\x1b[2J", (0, 0, 0))], [])).splitlines()) == 2


def test_the_pacer_keeps_to_the_rate_and_to_its_share(monkeypatch):
    clock = iter([0, 1, 1, 2])
    monkeypatch.setattr("time.thread_time", lambda: next(clock))
    pacer = Pacer(share=0.1)
    with pacer.turn(now=0):
        pass
    assert not pacer.due(0.1, 5) and pacer.due(0.2, 5)  # one slow turn is forgiven
    with pacer.turn(now=1):
        pass
    assert not pacer.due(10.9, 5) and pacer.due(11, 5)
