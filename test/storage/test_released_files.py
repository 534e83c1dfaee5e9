"""Files that earlier releases wrote, from simulated frames: version 1 by f9aa2df, and version 2 by e635d18.

Each .json is the graph that its release published for the map of the same name. version-2.nopa has the first two thirds
of a walk through `HOME`, with made-up embeddings and photos, and one edit of each kind. version-2-guesses.nopa has the
first third of a walk through room 0, with the low scores of a zero-shot detector and made-up second looks.
"""

import json
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support import ROOT, content, fuse, scores

from nopa_ros import Mapper, Picture, load_config, load_detector, load_graph
from nopa_ros.graphs import open_graph
from nopa_ros.simulation.home import Home
from nopa_ros.simulation.home_walk import walk_through
from nopa_ros.simulation.room import Room
from nopa_ros.storage.map_file import read_map, write_map

DATA = ROOT / "test/data"
HOME = Home(3, rooms_a_side=1, entered=1)
MAPS = ["version-1", "version-1-dense", "version-2", "version-2-guesses"]


def saved_again(path, folder):
    Mapper.load(path).save(folder / "again.nopa")
    return Mapper.load(folder / "again.nopa").graph()


WAYS_TO_OPEN = {
    "graph": lambda path, _: load_graph(path.with_suffix(".json")),
    "outline": lambda path, _: open_graph(path),
    "mapper": lambda path, _: Mapper.load(path).graph(),
    "saved again": saved_again,
}


@pytest.mark.parametrize("way", WAYS_TO_OPEN)
@pytest.mark.parametrize("name", MAPS)
def test_a_map_opens_as_its_release_published_it(tmp_path, name, way):
    opened, expected = content(WAYS_TO_OPEN[way](DATA / f"{name}.nopa", tmp_path)), content(DATA / f"{name}.json")
    for item, was in zip(opened["objects"], expected["objects"], strict=True):
        for field in ("id", "label", "sightings", "first_seen_ns", "last_seen_ns", "photo"):
            assert item.get(field) == was.get(field)
        for field in ("center", "size", "orientation"):
            np.testing.assert_allclose(item["box"][field], was["box"][field], atol=2e-4)
        np.testing.assert_allclose(item["particles"], was["particles"], atol=2e-4)
        assert ("embedding" in item) == ("embedding" in was)

    def essence(graph):
        relations = [(edge["subject"], edge["object"], edge["predicate"]) for edge in graph["relations"]]
        rooms = [(room["id"], room["label"]) for room in graph.get("rooms", [])]
        return relations, rooms, graph["merged"], graph["camera_path"], len(graph.get("seen", []))

    assert essence(opened) == essence(expected)


def test_a_version_2_map_carries_on_with_its_ids_photos_and_edits(tmp_path):
    before, mapper = load_graph(DATA / "version-2.json"), Mapper.load(DATA / "version-2.nopa")
    fuse(walk_through(HOME)[::2], mapper=mapper).save(tmp_path / "later.nopa")
    later = Mapper.load(tmp_path / "later.nopa")
    after = later.graph()
    assert before.by_id.keys() <= after.by_id.keys()
    assert sum(after.by_id[item.id].sightings > item.sightings for item in before.objects) > len(before.objects) / 2
    assert all(after.by_id[item.id].photo == item.photo for item in before.objects)
    assert (after.by_id[4].label, after.merged[17], after.rooms_by_id[0].label) == ("heirloom", 15, "Annex")
    assert "bathtub" not in {item.label for item in after.objects}
    later.edit(restore=[3])
    assert later.graph().by_id[3].label == "bathtub"


def test_guesses_that_a_version_2_map_published_stay_when_it_is_carried_on(samples):
    before, mapper = load_graph(DATA / "version-2-guesses.json"), Mapper.load(DATA / "version-2-guesses.nopa")
    assert [item.score for item in mapper.graph().objects] == pytest.approx([o.score for o in before.objects], abs=1e-3)
    guesses = [(frame, replace(found, scores=0.3 * found.scores, usual_min_score=0.15)) for frame, found in samples]
    after = fuse(guesses[::2], mapper=mapper).graph()
    assert {after.merged.get(key, key) for key in before.by_id} <= after.by_id.keys()


def test_the_stations_of_a_version_2_map_show_what_its_sketches_of_the_same_keyframes_do():
    arrays = Mapper.load(DATA / "version-2.nopa").state().arrays
    _, stations, sketches = np.intersect1d(
        arrays["stations.keyframe"], arrays["sketches.keyframe"], return_indices=True
    )
    assert len(stations) > 10
    np.testing.assert_allclose(arrays["stations.bounds"][stations], arrays["sketches.bounds"][sketches], atol=0.02)
    differences = arrays["stations.image"][stations].astype(int) - arrays["sketches.image"][sketches]
    assert (np.abs(differences) <= 1).mean() > 0.8


def test_a_version_1_map_carries_on_with_its_ids(samples, tmp_path):
    mapper = Mapper.load(DATA / "version-1.nopa")
    before = {item.id: item.label for item in mapper.graph().objects}
    fuse(samples, mapper=mapper).save(tmp_path / "later.nopa")
    after = Mapper.load(tmp_path / "later.nopa").graph()
    assert {after.merged.get(key, key) for key in before} <= after.by_id.keys() and scores(after, Room(0))[
        "obj_f1"
    ] >= 90


def test_a_version_1_map_forgets_that_one_frame_had_an_empty_list_of_relations(tmp_path):
    state = read_map(DATA / "version-1.nopa")
    state.values.update(has_relations=True, ballots=[])
    write_map(state, tmp_path / "old.nopa")
    assert {edge.source for edge in Mapper.load(tmp_path / "old.nopa").graph().relations} == {"geometric"}


@pytest.mark.parametrize("name", ["version-1", "version-2"])
def test_every_setting_keeps_its_value(name):
    """The files give each setting of their release its default."""
    written = yaml.safe_load((DATA / f"{name}.yaml").read_text())["/**"]["ros__parameters"]
    read = load_config({}, DATA / f"{name}.yaml").flat()
    for key, value in written.items():
        assert (",".join(read[key]) if isinstance(read[key], tuple | list) else read[key]) == value


@pytest.mark.parametrize("name", ["version-1", "version-2"])
def test_recorded_detections_are_read_whole(name):
    config = load_config({"detections": str(path := DATA / f"{name}.jsonl"), "detector.min_score": 0.01})
    detector = load_detector(config)
    for line in map(json.loads, path.read_text().splitlines()):
        found = detector.detect(Picture(None, line["stamp_ns"], line["frame"]), config.detector)
        assert list(found.labels) == [item["label"] for item in line["objects"]]
        np.testing.assert_allclose(found.boxes, [item["box"] for item in line["objects"]], atol=1e-3)
