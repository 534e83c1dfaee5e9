"""The labelled scenes, through the whole pipeline with default settings and recorded detections."""

import json
import lzma
import math
import runpy
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import ROOT, SHARED, content, from_hub, labelled, thing

from nopa_ros import NopaError, find, goal, load_config, run, save_graph
from nopa_ros.cli.main import main
from nopa_ros.core.graph import Box
from nopa_ros.evaluation.labelled import load_scene
from nopa_ros.evaluation.scene import MIN_IOU, compare, judge_nodes, score_scene

#: The input, its detections and its labelled objects
SCENES = {
    "lounge": ("office-lounge", "office-lounge.detections.jsonl", "office-lounge.objects.json"),
    "house": ("house", "house/detections.true.jsonl", "house/objects.json"),
    "flat": ("flat", "flat/detections.true.jsonl", "flat/objects.json"),
    "office": ("office", "office/detections.true.jsonl", "office/objects.json"),
}


@pytest.fixture(scope="module")
def mapped(data):
    @cache
    def mapped(scene):
        source, detections, objects = (data / name for name in SCENES[scene])
        return load_scene(objects), run(source, load_config({"detections": str(detections)}))

    return mapped


@pytest.mark.parametrize(
    ("scene", "figure", "least"),
    [
        ("house", "f1", 96),
        ("house", "mean_iou", 67),
        ("flat", "f1", 94),
        ("flat", "mean_iou", 65),
        ("flat", "on_f1", 92),
        ("lounge", "f1", 42),
    ],
)
def test_accuracy(mapped, scene, figure, least):
    scores = score_scene(*mapped(scene))
    assert scores[figure] >= least, scores


@pytest.fixture(scope="module")
def default_office(data, tmp_path_factory):
    """From the outputs of the default networks, second looks included. The built-in weights have seen this scene."""
    path = tmp_path_factory.mktemp("office") / "detections.jsonl"
    path.write_bytes(lzma.decompress((ROOT / "test/data/office-default.jsonl.xz").read_bytes()))
    return load_scene(data / "office/objects.json"), run(data / "office", load_config({"detections": str(path)}))


@pytest.mark.parametrize(("figure", "least"), [("f1", 73), ("precision", 81), ("recall_small", 60), ("on_f1", 52)])
def test_the_accuracy_of_the_default_models(default_office, figure, least):
    scores = score_scene(*default_office)
    assert scores[figure] >= least, scores


def test_the_offices_things_are_found_by_their_descriptions(default_office):
    truth, graph = default_office
    right = 0
    for true in (described := [true for true in truth.objects if true.required and true.description]):
        meant = truth.model_copy(update={"objects": [t for t in described if t.description == true.description]})
        first = from_hub(partial(find, graph, text=true.description, limit=1))
        right += bool(first) and compare(meant, [first[0].box], [""]).iou.max() >= MIN_IOU
    assert right >= 0.55 * len(described)
    assert [text for text in ("a giraffe", "a bathtub", "a violin", "a bed") if find(graph, text=text)] == []


def test_nine_of_the_lounges_fourteen_chairs_are_found(mapped):
    truth, graph = mapped("lounge")
    chairs = [true for true in truth.objects if true.required and true.names[0] == "chair"]
    found = [true for _, verdict, true, _ in judge_nodes(truth, graph) if verdict == "hit" and true in chairs]
    assert len(chairs) == 14 and len(found) >= 9


@pytest.mark.parametrize("scene", SCENES)
def test_the_measure_agrees_with_the_scorer_that_came_with_the_scenes(mapped, data, scene, tmp_path, capsys):
    objects, path = data / SCENES[scene][2], tmp_path / "graph.json"
    save_graph(mapped(scene)[1], path)
    assert main(["eval", str(objects), str(path), "--json", "--verbose"]) == 0
    ours, scorer = json.loads(capsys.readouterr().out), runpy.run_path(str(SHARED / "tools/score_scene.py"))
    truth, graph = json.loads(objects.read_text()), content(path)
    assert ours.items() >= scorer["summary"](scorer["count"](truth, graph)).items()
    theirs = [(verdict, true and true["id"]) for verdict, true, _ in scorer["judge"](truth, graph)]
    assert [(node["verdict"], node["object"]) for node in ours["nodes"]] == theirs


def test_the_house_has_its_bedroom_and_its_living_area(mapped):
    _, graph = mapped("house")
    (bed,), (couch,) = labelled(graph, "bed"), labelled(graph, "couch")
    assert {room.id: room.label for room in graph.rooms} == {bed.room: "bedroom", couch.room: "living room"}
    assert graph.rooms_by_id[bed.room].neighbors == (couch.room,)
    assert all(item.room is not None for item in graph.objects)


@pytest.mark.parametrize("scene", ["lounge", "flat"])
def test_one_room_is_one_room(mapped, scene):
    assert [room.label for room in mapped(scene)[1].rooms] == ["living room"]


def outside_m(true, position):
    offset = Rotation.from_euler("z", -true.yaw).apply(np.subtract(position, true.center))
    return np.linalg.norm(np.maximum(np.abs(offset[:2]) - np.array(true.size[:2]) / 2, 0))


def test_most_of_the_lounges_things_get_a_goal_and_none_is_in_furniture(mapped):
    truth, graph = mapped("lounge")

    required, near, positions = [true for true in truth.objects if true.required], 0, []
    for true in required:
        box = Box(true.center, true.size, tuple(Rotation.from_euler("z", true.yaw).as_quat()))
        with suppress(NopaError):  # The graph's own objects stay, but the true ones are not in its plan.
            asked = replace(graph, objects=[*graph.objects, replace(thing(10**6, "", true.center), box=box)])
            positions.append(goal(asked, 10**6).position)
            near += outside_m(true, positions[-1]) <= 1.5
    for item in graph.objects:
        with suppress(NopaError):
            positions.append(goal(graph, item.id).position)
    furniture = [true for true in truth.objects if {"chair", "table", "couch", "counter"} & set(true.names)]
    assert near >= 0.8 * len(required) and len(furniture) > 16
    assert min(outside_m(true, position) for true in furniture for position in positions) > 0.2


def test_three_in_four_of_the_offices_small_things_are_within_reach(mapped):
    truth, graph = mapped("office")
    small, within_reach = [true for true in truth.objects if true.required and max(true.size) < 0.4], 0
    furniture = [true for true in truth.objects if true.required and true.center[2] - true.size[2] / 2 < 0.3]
    for true in small:
        node = min(graph.objects, key=lambda item: math.dist(item.box.center, true.center))
        with suppress(NopaError):
            position = goal(graph, node.id, 0.25, reach_m=0.9).position
            within_reach += math.dist(position[:2], true.center[:2]) <= 0.9
            assert min(outside_m(other, position) for other in furniture if other.size[2] > 0.1) > 0.25
    assert within_reach >= 0.75 * len(small) > 20
