"""What is too doubtful to publish can still be asked for."""

import json

import pytest
from guessing import guessed, look_at_all
from support import content, fuse

from nopa_ros import Mapper, find, load_graph, photo_of, save_graph
from nopa_ros.cli.main import main
from nopa_ros.graphs import open_graph

PHOTO = b"\xff\xd8 a photo"


@pytest.fixture
def doubted():
    mapper = fuse(guessed("backpack"), {"fusion.min_object_score": 0.999})
    look_at_all(mapper, {"backpack": 0.9}, photo=PHOTO)
    return mapper


def test_it_answers_to_words_and_to_its_id_but_is_no_object(doubted):
    graph = doubted.graph()
    (item,) = graph.unconfirmed
    assert not graph.objects and not item.confirmed and not find(graph, "backpack")
    assert find(graph, text="backpack") == find(graph, id=item.id) == [item] and photo_of(graph, item.id) == PHOTO


@pytest.mark.parametrize("name", ["graph.json", "map.nopa"])
def test_it_is_in_both_kinds_of_file(doubted, tmp_path, capsys, name):
    graph, path = doubted.graph(), tmp_path / name
    save_graph(graph, path) if path.suffix == ".json" else doubted.save(path)
    assert content(load_graph(path)) == content(open_graph(path)) == content(graph)
    assert main(["query", str(path), "--text", "backpack", "--json"]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    assert record["confirmed"] is False
    assert main(["photo", str(path), str(record["id"]), "-o", str(tmp_path / "photo.jpg")]) == 0
    assert (tmp_path / "photo.jpg").read_bytes() == PHOTO


def test_a_name_given_by_hand_confirms_it(doubted):
    (item,) = doubted.graph().unconfirmed
    doubted.edit(rename={item.id: "football"})
    graph = doubted.graph()
    assert [(each.id, each.label, each.confirmed) for each in graph.everything] == [(item.id, "football", True)]


@pytest.mark.parametrize("edit", ["delete", "erase_photos"])
def test_its_photo_can_be_erased_from_the_file(doubted, tmp_path, edit):
    doubted.edit(**{edit: [doubted.graph().unconfirmed[0].id]})
    doubted.save(path := tmp_path / "map.nopa")
    assert not any(item.photo for item in Mapper.load(path).graph().everything)


def test_a_listed_name_that_was_never_detected_is_reported():
    graph = fuse(guessed("backpack"), {"detector.names": "default, backpack, forklift"}).graph()
    assert graph.stats["names_never_detected"] == ["forklift"]
    assert "names_never_detected" not in fuse(guessed("backpack")).graph().stats
