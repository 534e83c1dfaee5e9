"""Rooms in queries, exports and the text for language models."""

import json
import re
from dataclasses import replace

import networkx
import numpy as np
import pytest
from plyfile import PlyData
from scipy.spatial.transform import Rotation
from small_home import HOME, room
from support import thing

from nopa_ros import NopaError, Relation, SceneGraph, describe, find, save_graph
from nopa_ros.cli.main import main
from nopa_ros.outputs.export import export
from nopa_ros.questions.query import distances_m
from nopa_ros.questions.room_names import rooms_named
from nopa_ros.questions.search import ask

NO_ROOMS = SceneGraph("map", [thing(1, "cup", (0, 0, 0))], [], why_no_rooms="too little floor was in view")


@pytest.mark.parametrize(
    ("question", "ids"),
    [
        ({"room": "kitchen"}, [1, 2, 3]),
        ({"room": 0}, [1, 2, 3]),
        ({"room": "2"}, [4, 5]),
        ({"room": "the Lounge", "label": "chairs"}, [4]),
        ({"room": "kitchen", "text": "a chair"}, [3]),
        ({"room": "kitchen", "near": (9, 9), "limit": 1}, [3]),
        ({"room": "hallway"}, []),
        ({"room": 7}, []),
    ],
)
def test_find_by_room(question, ids):
    assert [item.id for item in find(HOME, **question)] == ids


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("bedroom", [0, 1]),
        ("Bedrooms", [0, 1]),
        ("guest", [2]),
        ("living_room", [3]),
        ("livingroom", [3]),
        ("corridor", [4]),
        ("hall", [4]),
        ("1", [5]),
        (1, [1]),
        ("room 1", [1]),
        ("room", []),
        ("bed", []),
        ("9" * 5000, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_room_is_named_as_people_would(name, ids):
    labels = ["bedroom", "bedroom", "Guest bedroom", "living room", "hallway", "1"]
    graph = SceneGraph("map", [], [], rooms=[room(key, label, 0, 1, ()) for key, label in enumerate(labels)])
    assert [found.id for found in rooms_named(graph, name)] == ids


@pytest.mark.parametrize(
    ("graph", "question", "words"),
    [
        (HOME, {"room": "attic"}, "no room has the name or id 'attic'; the rooms are: kitchen (0), hall (1), living"),
        (HOME, {"room": "hall"}, "nothing was seen in the room 'hall'"),
        (HOME, {"room": "lounge", "label": "cup"}, "in the room 'lounge'; what fits is in: kitchen"),
        (HOME, {"room": 0, "label": "bench"}, "what fits is in: no known room"),
        (HOME, {"room": 0, "label": "chair", "near": (8, 1), "within": 3}, "the nearest that fits is 5.00 m away"),
        (HOME, {"room": 2, "label": "cup", "near": (8, 1), "within": 1}, "all of the conditions together"),
        (NO_ROOMS, {"room": "kitchen"}, "the graph has no rooms: too little floor was in view"),
    ],
)
def test_an_empty_answer_says_why(graph, question, words):
    assert words in ask(graph, **question).why_empty


@pytest.mark.parametrize("degrees", [(0, 0, 0), (90, 0, 0), (0, -90, 0), (180, 0, 0), (30, 20, 70)])
def test_nearness_to_two_coordinates_is_level_whatever_is_up(degrees):
    turn, shift = Rotation.from_euler("xyz", degrees, degrees=True), np.array([4000, -300, 70])
    lamp, rug, camera = turn.apply([(1, 0, 3), (0, 2, 1), (0, 0, 1)]) + shift
    up = turn.apply([0, 0, 1])
    graph = SceneGraph("map", [thing(1, "rug", rug), thing(2, "lamp", lamp)], [], {}, camera[None], up=tuple(up))
    near = np.delete(camera, np.abs(up).argmax())
    assert distances_m(graph, graph.objects, near) == pytest.approx([2, 1])
    assert [item.label for item in find(graph, near=near, within=1.5)] == ["lamp"]
    assert [item.label for item in find(graph, near=camera)] == ["rug", "lamp"]


def test_the_commands(tmp_path, capsys):
    def nopa(command, *options, graph=HOME):
        save_graph(graph, tmp_path / "graph.json")
        code = main([command, str(tmp_path / "graph.json"), *map(str, options)])
        output = capsys.readouterr()
        return output.err if code else output.out

    found = json.loads(nopa("query", "--room", "lounge", "--near", 8, 0, "--json"))
    assert [(item["id"], item["room"], item["room_label"], item["distance"]) for item in found] == [
        (5, 2, "living room", 1.414),
        (4, 2, "living room", 3),
    ]
    assert json.loads(nopa("query", "--room", "attic", "--json")) == []
    assert re.search(r"z +room\n.*\n +2 +cup .* kitchen \(0\)\n$", nopa("query", "--label", "cup"))
    assert "room" not in nopa("query", graph=NO_ROOMS)
    assert re.search(r"\n +1 +hall +0 +8.0 +0 +0, 2\n", nopa("rooms"))
    kitchen = json.loads(nopa("rooms", "--json"))[0]
    assert (kitchen["area_m2"], kitchen["objects"], kitchen["neighbors"], len(kitchen["polygon"])) == (16, 3, [1], 4)
    assert "too little floor" in nopa("rooms", graph=NO_ROOMS)
    assert nopa("export", "--max-chars", 200, "--room", 0) == describe(HOME, 200, "kitchen")
    nopa("export", "--max-chars", 300, "-o", tmp_path / "g.txt")
    assert (tmp_path / "g.txt").read_text() == describe(HOME, 300)
    assert "are for text" in nopa("export", "--room", 0, "-o", tmp_path / "g.ply")


def test_exports_hold_each_objects_room(tmp_path):
    for suffix in ("graphml", "ply"):
        export(HOME, tmp_path / f"g.{suffix}")
    network, cloud = networkx.read_graphml(tmp_path / "g.graphml", int), PlyData.read(tmp_path / "g.ply")["vertex"]
    assert dict(network.nodes(data="room")) == {1: 0, 2: 0, 3: 0, 4: 2, 5: 2, 6: None}
    assert network.nodes[4]["room_label"] == "living room"
    assert [entry["neighbors"] for entry in json.loads(network.graph["rooms"])] == [[1], [0, 2], [1]]
    assert dict(zip(cloud["object_id"], cloud["room_id"], strict=True)) == {1: 0, 2: 0, 3: 0, 4: 2, 5: 2, 6: -1}


def test_the_text_is_grouped_by_room():
    assert describe(HOME).replace(", size 0.20x0.20x0.20", "").splitlines() == [
        "6 objects and 3 rooms in the frame 'map'. Positions (x, y, z) and sizes are in metres. "
        "A doubtful object may be misnamed, or not there.",
        "",
        "## kitchen (room 0), 16 m2, 3 objects; connects to hall (room 1)",
        "chair #3 at (3.00, 1.00, 0.40)",
        "cup #2 at (1.00, 1.00, 0.80); on dining table #1",
        "dining table #1 at (1.00, 1.00, 0.40)",
        "",
        "## hall (room 1), 8 m2, 0 objects; connects to kitchen (room 0), living room (room 2)",
        "",
        "## living room (room 2), 16 m2, 2 objects; connects to hall (room 1)",
        "chair #4 at (8.00, 3.00, 0.40); near vase #5",
        "vase #5 (doubtful) at (9.00, 1.00, 0.40)",
        "",
        "In no known room:",
        "bench #6 at (30.00, 1.00, 0.40)",
    ]
    assert re.findall(r"^\w+ #(\d)", describe(HOME, room="lounge"), re.MULTILINE) == ["4", "5"]
    with pytest.raises(NopaError, match="the rooms are: kitchen"):
        describe(HOME, room="attic")


def test_the_text_says_which_way_is_up_which_storey_and_why_there_are_no_rooms():
    assert "\nNo rooms are known: too little floor was in view\n" in describe(NO_ROOMS)
    assert "Up is (0.00, -1.00, 0.00)." in describe(replace(NO_ROOMS, up=(0.0, -1.0, 0.0)))
    text = describe(replace(HOME, rooms=[room(3, "bedroom", 0, 3, (), storey=1), *HOME.rooms]))
    assert re.findall(r"storey (\d)", text) == ["0", "0", "0", "1"]


@pytest.mark.parametrize("graph", [HOME, NO_ROOMS, SceneGraph("map", [], [])])
def test_the_text_fits_any_size_and_says_what_it_left_out(graph):
    whole = describe(graph)
    for size in range(40, len(whole) + 2):
        text = describe(graph, size)
        assert len(text) <= size and (text == whole) == (size >= len(whole)) == ("Left out" not in text)
        listed = re.findall(r"^[\w ]+ #(\d+)", text, re.MULTILINE)
        lost = re.findall(r"(\d+) (?:doubtful |other )?object", text.partition("Left out")[2])
        assert len(listed) + sum(map(int, lost)) == len(graph.objects)
        assert set(re.findall(r"#(\d+)", text)) == set(listed)
    with pytest.raises(NopaError, match="too few"):
        describe(graph, 10)


def test_the_least_useful_goes_first():
    chairs = [replace(thing(key, "chair", (2, 2, 0), 0.95), room=2) for key in range(10, 40)]
    graph = replace(HOME, objects=[*HOME.objects, *chairs])
    texts = [describe(graph, size) for size in range(40, len(describe(graph)) + 1, 5)] + [describe(graph)]
    signs = ["## living room", "## hall", "cup #2", "chair #39", " at (", "vase #5", ", size"]
    needed = [min(len(text) for text in texts if sign in text) for sign in signs]
    assert needed == sorted(set(needed))


def test_a_name_cannot_pass_for_more_of_the_text():
    objects = [replace(thing(1, "## vault (room 5)", (0, 0, 0)), room=0), thing(2, 'cup #9; on "bed"', (0, 0, 0))]
    rooms = [room(0, "hall\nknife #3; connects to bank", 0, 1, ())]
    text = describe(SceneGraph("map", objects, [Relation(1, 2, "on; in", 1, "observed")], rooms=rooms))
    outside_quotes = re.sub(r'"(\\.|[^"\\\n])*"', "", text)
    assert not re.search("vault|knife|bank|bed|#9|; in", outside_quotes) and len(text.splitlines()) == 7
