import json
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, fuse, labelled
from visiting import lap, motion, moved, resumed

from nopa_ros import Mapper, NopaError, diff, load_config, load_graph, open_source, save_graph
from nopa_ros.cli.main import main
from nopa_ros.core.sketches import Sketches
from nopa_ros.graph.events import EventWatcher
from nopa_ros.pipeline import Pipeline
from nopa_ros.simulation.room import Room

CHANGES = (["plant"], ["chair", "pillow"], ["backpack", "bin"])


@pytest.fixture(scope="module")
def changed():
    """A walk through room 0 after those changes."""
    room = Room(0)
    for label in CHANGES[1]:
        del room.items[room.find(label)]
    room.move(room.find("bin"), (1.3, 1.2, 0))
    room.move(room.find("backpack"), (-1.3, 1.2, 0))
    room.place("plant", (1.2, -1.3, 0))
    return lap(room, 1)


def labels(changes):
    added, removed, moves = changes
    return tuple(sorted(item.label for item in items) for items in (added, removed, [move.after for move in moves]))


def test_a_resumed_map_and_a_separate_run_show_the_same_changes(mapper, changed, tmp_path):
    before = mapper.graph()
    carried_on = diff(before, resumed(mapper, changed, tmp_path).graph())
    assert labels(carried_on) == CHANGES and all(move.before.id == move.after.id for move in carried_on.moved)
    assert labels(diff(before, fuse(changed).graph())) == CHANGES
    assert labels(diff(before, fuse(moved(changed, motion((0, 0, 70), (2, 1, 0)))).graph())) == CHANGES


def test_what_was_not_looked_at_or_not_detected_is_not_removed(laps, mapper):
    glance = fuse(laps[1][:10]).graph()
    blind = fuse((frame, graph.subset([])) for frame, graph in laps[1]).graph()
    assert len(glance.objects) < len(mapper.graph().objects) / 2
    for later in (glance, blind, fuse(laps[0][:30]).graph(), fuse(laps[1]).graph(), mapper.graph()):
        assert diff(mapper.graph(), later)[1:] == ([], [])


def test_what_was_only_unconfirmed_before_is_not_added(mapper, changed):
    whole, later = mapper.graph(), fuse(changed).graph()
    without_depth = replace(whole, sketches=Sketches(), objects=whole.objects[3:], relations=())
    assert diff(without_depth, whole).added == list(whole.objects[:3])
    assert not diff(replace(without_depth, unconfirmed=whole.objects[:3]), whole).added
    ghosts = [replace(plant, id=999, confirmed=False) for plant in labelled(later, "plant")]
    assert labels(diff(replace(whole, unconfirmed=ghosts), later)) == CHANGES


def test_graphs_of_other_places_or_frames_are_refused(mapper):
    with pytest.raises(NopaError, match="do not fit"):
        diff(mapper.graph(), fuse(lap(Room(1), frames=40)).graph())
    with pytest.raises(NopaError, match="different frames"):
        diff(mapper.graph(), replace(mapper.graph(), frame_id="odom"))


def test_empty_graphs_and_those_of_version_1(mapper):
    empty, old = fuse([]).graph(), load_graph(ROOT / "test/data/version-1.json")
    assert diff(empty, empty) == diff(old, old) == diff(mapper.graph(), empty) == ([], [], [])
    assert diff(empty, old).added == list(old.objects)


def test_the_command_reads_graphs_and_maps(mapper, changed, tmp_path, capsys):
    old, new = tmp_path / "old.nopa", tmp_path / "new.json"
    mapper.save(old)
    save_graph(fuse(changed).graph(), new)
    assert main(["diff", str(old), str(new), "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert list(record) == ["added", "removed", "moved"]
    assert tuple(sorted(item["label"] for item in items) for items in record.values()) == CHANGES
    (move,) = (item for item in record["moved"] if item["label"] == "bin")
    assert move["centroid"][:2] == pytest.approx((1.3, 1.2), abs=0.15) and move["distance"] > 1
    assert move["before"]["id"] == labelled(mapper.graph(), "bin")[0].id
    assert main(["diff", str(old), str(new)]) == 0 and len(capsys.readouterr().out.splitlines()) == 2 + 5


@pytest.mark.parametrize("depth", ["?", "AAAA", "eJwDAAAAAAE="])
def test_a_damaged_sketch_is_refused(mapper, tmp_path, depth):
    save_graph(mapper.graph(), path := tmp_path / "graph.json")
    record = json.loads(path.read_text())
    record["seen"][0]["depth"] = depth
    path.write_text(json.dumps(record))
    with pytest.raises(NopaError, match="not a scene graph file"):
        load_graph(path)


def events(mapper, samples):
    watcher, heard = EventWatcher(mapper.graph(), mapper.map), []
    for first in range(0, len(samples), 3):
        heard += watcher.poll(fuse(samples[first : first + 3], mapper=mapper).graph(update_floor=False), mapper.map)
    return heard


def test_events_tell_the_changes_as_they_are_seen(mapper, changed):
    known = mapper.graph().by_id
    last = {event.item.id: event for event in events(mapper, changed) if event.item.id in known}
    assert sorted((event.kind, event.item.label) for event in last.values()) == [
        ("moved", "backpack"),
        ("moved", "bin"),
        ("removed", "chair"),
        ("removed", "pillow"),
    ]


def test_another_origin_moves_nothing_in_the_events(mapper, changed, tmp_path):
    world, known = motion((0, 0, 10), (0.3, 0.4, 0)), mapper.graph().by_id
    visit = resumed(mapper, [], tmp_path, follow_world=True)
    watcher, heard, world_T_loaded = EventWatcher(visit.graph(), visit.map), [], np.eye(4)
    for sample in moved(changed, world):
        fuse([sample], mapper=visit)
        watcher.change_world(visit.visit.world_T_loaded @ np.linalg.inv(world_T_loaded))
        heard += watcher.poll(visit.graph(update_floor=False), visit.map)
        world_T_loaded = visit.visit.world_T_loaded
    moves = [event for event in heard if event.kind == "moved"]
    assert sorted(event.item.label for event in moves) == CHANGES[2]
    for event in moves:
        assert (*event.before.box.center, 1) == pytest.approx(world @ (*known[event.item.id].box.center, 1), abs=0.15)


def test_whoever_applies_the_events_has_the_graphs_ids_and_labels(data):
    """The lounge's real detections give objects that change their names, fall into doubt and are merged."""
    config = load_config({"detections": str(data / "office-lounge.owl.jsonl"), "look.enabled": False})
    mapper, labels, kinds = Mapper(config), {}, set()
    watcher = EventWatcher(mapper.snapshot(), mapper.map)
    for index, sample in enumerate(Pipeline(open_source(data / "office-lounge", config), config).steps()):
        mapper.add(*sample)
        if index % 3 == 0:
            for event in watcher.poll(graph := mapper.snapshot(), mapper.map):
                assert (event.item.id in labels) == (event.kind != "added")
                labels[event.item.id] = event.item.label
                if event.kind == "removed":
                    del labels[event.item.id]
                    assert (mapper.map.slot_of(event.item.id) is not None) or event.reason != "doubted"
                kinds.add(event.reason or event.kind)
            assert labels == {item.id: item.label for item in graph.objects}
    assert kinds >= {"added", "renamed", "doubted", "merged"}
    assert [event.item.id for event in watcher.roll_call()] == [event.item.id for event in watcher.forget_all()]


def test_an_unchanged_room_has_no_events_of_its_objects(mapper, laps):
    known = [item.id for item in mapper.graph().objects if item.score > 0.5]
    assert not [event for event in events(mapper, laps[1]) if event.item.id in known]


@pytest.mark.parametrize(
    ("scene", "detections"),
    [
        ("office-lounge", "office-lounge.detections.jsonl"),
        ("house", "house/detections.detr.jsonl"),
        ("flat", "flat/detections.true.jsonl"),
    ],
)
def test_two_walks_through_a_recorded_scene_agree(data, scene, detections, tmp_path):
    config = load_config({"detections": str(data / detections)})
    samples = list(Pipeline(open_source(data / scene, config), config).steps())
    half = len(samples) // 2
    for first, second in ((samples[:half], samples[half:]), (samples[::2], samples[1::2])):
        before = fuse(first)
        for after in (fuse(second), resumed(before, second, tmp_path)):
            _, removed, moves = diff(before.graph(), after.graph())
            assert len(removed) + len(moves) <= 2 and after.saved_T_world is None
    world = motion((0, 0, 8), (0.3, -0.4, 0))
    assert resumed(before, moved(second, world), tmp_path).saved_T_world @ world == pytest.approx(motion(), abs=0.06)
