"""Edits, events and a second visit in the fusion node."""

import json

from live import Feeder, set_parameter, summary

import numpy as np
import pytest
import walks
from ros.fusion.test_gate import wait_for_error
from std_srvs.srv import Trigger
from support import fuse, labelled
from visiting import lap, motion, moved

from nopa_ros import Mapper, msg, srv
from nopa_ros.cli.main import main
from nopa_ros.cli.served_map import ServedMap
from nopa_ros.simulation.room import Room


def applied(events):
    last = {event.object.id: event for event in events}
    return {key: event.object.label for key, event in last.items() if event.kind != event.REMOVED}


def labels_of(graph):
    return {item.id: item.label for item in graph.objects}


def test_edits_are_published_saved_and_told_as_events(robot, samples):
    before = fuse(samples[:60])
    before.save(robot.folder / "maps/saved.nopa")
    a, b, c, d = list(before.graph().by_id)[:4]
    robot.run("fusion_node", {"run_name": "a", "map.resume": "saved", "map.save_period_s": 0})
    events = robot.listen(msg.ObjectEvent, "/nopa/events", 1000)
    found = robot.call(srv.Query, "/nopa/query", room=before.graph().rooms[0].label)
    assert len(found.objects) > 10  # The very first answer after a resume knows the rooms.
    robot.until(lambda: applied(events) == labels_of(before.graph()))
    assert robot.call(srv.DeleteObjects, "/nopa/delete_objects", ids=[a]).success
    assert robot.call(srv.RenameObject, "/nopa/rename_object", id=b, label="heirloom").success
    assert robot.call(srv.MergeObjects, "/nopa/merge_objects", ids=[c, d]).success
    refusal = robot.call(srv.DeleteObjects, "/nopa/delete_objects", ids=[b, 10**6])
    assert not refusal.success and "no object 1000000" in refusal.message
    saved = Mapper.load(robot.folder / "maps/a.nopa").graph()
    assert saved.by_id.keys() == before.graph().by_id.keys() - {a, d} and saved.by_id[b].label == "heirloom"
    robot.until(lambda: robot.graphs and summary(robot.graphs[-1]) == summary(saved))
    robot.until(lambda: applied(events) == labels_of(saved))
    assert {(e.kind, e.object.id, e.reason, e.surviving_id) for e in events if e.kind != e.PRESENT} >= {
        ("removed", a, "gone", -1),
        ("renamed", b, "", -1),
        ("removed", d, "merged", c),
    }
    assert robot.call(srv.DeleteObjects, "/nopa/delete_objects", ids=[a], restore=True).success
    robot.until(lambda: (events[-1].kind, events[-1].object.id) == (msg.ObjectEvent.ADDED, a))

    late = robot.listen(msg.ObjectEvent, "/nopa/events", 1000)
    robot.until(lambda: applied(late) == applied(events))
    assert robot.call(Trigger, "/nopa/reset").success
    robot.until(lambda: applied(late) == applied(events) == {})
    assert robot.call(srv.LoadMap, "/nopa/load_map", name="saved").success
    assert robot.call(srv.Query, "/nopa/query", room=before.graph().rooms[0].label).objects
    robot.until(lambda: applied(late) == applied(events) == labels_of(before.graph()))


def test_the_page_and_the_command_edit_a_map_that_the_node_goes_on_with(robot, samples, capsys):
    path = robot.folder / "maps/a.nopa"
    fuse(samples[:60]).save(path)
    node, feeder = robot.run("fusion_node", {"run_name": "a", "map.save_period_s": 0}), Feeder(robot)
    served = ServedMap(path, True)
    a, b = (int(record["id"]) for record in served.content()["objects"][:2])
    feeder.play(samples[60:65])  # These are in no file yet.
    served.edit(json.dumps({"edit": {"rename": {a: "heirloom"}}}).encode())
    assert served.content()["objects"][0]["label"] == "heirloom" and Mapper.load(path).frames == 65
    assert main(["edit", str(path), "--delete", str(b)]) == 0
    assert main(["edit", str(path), "--delete", "99999"]) == 1 and "no object 99999" in capsys.readouterr().err
    feeder.play(samples[65:70])
    assert "heirloom" in [item.label for item in robot.graph(70).objects] and node.stop() == 0
    last = Mapper.load(path)
    assert (last.frames, last.graph().by_id[a].label, last.graph().deleted) == (70, "heirloom", [b])
    assert list(path.parent.iterdir()) == [path] and not served.status()["undone"]


def test_a_resumed_map_moves_to_the_new_origin_and_tells_what_was_moved(robot):
    room, world = Room(0), motion((0, 0, 10), (0.3, 0.4, 0))
    before = fuse(lap(room))
    before.save(robot.folder / "maps/saved.nopa")
    room.move(room.find("bin"), (1.3, 1.2, 0))
    robot.run("fusion_node", {"map.resume": "saved"})
    events = robot.listen(msg.ObjectEvent, "/nopa/events", 1000)
    Feeder(robot).play(moved(lap(room, 1), world))
    (old,), (new,) = labelled(before.graph(), "table"), labelled(robot.graph(180), "table")
    centre = new.pose.position
    assert new.id == old.id and (centre.x, centre.y, centre.z, 1) == pytest.approx(
        world @ (*old.box.center, 1), abs=0.1
    )
    (move,) = robot.until(lambda: [event for event in events if event.kind == msg.ObjectEvent.MOVED])
    assert move.object.id == labelled(before.graph(), "bin")[0].id and move.header.frame_id == "map"
    origin = world @ (*labelled(before.graph(), "bin")[0].box.center, 1)
    assert (move.origin.x, move.origin.y) == pytest.approx(origin[:2], abs=0.15)
    assert np.hypot(move.origin.x - move.object.centroid.x, move.origin.y - move.object.centroid.y) > 1
    robot.until(lambda: applied(events) == labels_of(robot.graphs[-1]))


def test_an_id_that_has_fallen_into_doubt_still_answers(robot, samples):
    robot.run("fusion_node")
    events = robot.listen(msg.ObjectEvent, "/nopa/events", 1000)
    Feeder(robot).play(samples[:20])
    robot.until(lambda: applied(events) == labels_of(robot.graph(20)) != {})
    item = min(robot.graph(20).objects, key=lambda item: item.sightings)
    assert set_parameter(robot, "fusion", "fusion.min_sightings", 19).successful
    robot.until(lambda: ("doubted", item.id) in [(event.reason, event.object.id) for event in events])
    (answer,) = robot.call(srv.Query, "/nopa/query", use_id=True, id=item.id).objects
    assert (answer.label, answer.confirmed) == (item.label, False)


def test_a_map_of_another_place_is_left_whole(robot, samples):
    before, path = fuse(samples), robot.folder / "maps/a.nopa"
    before.save(path)
    node, feeder = robot.run("fusion_node", {"run_name": "a", "map.save_period_s": 0.2}), Feeder(robot)
    elsewhere = lap(Room(1), frames=60)
    feeder.play(elsewhere[:30])
    wait_for_error(robot, "clash with the resumed map")
    assert Mapper.load(path).frames < 120 + 30
    feeder.play(elsewhere[30:] + lap(Room(1), 1, frames=60))
    wait_for_error(robot, "do not fit")
    assert summary(robot.graph(120)) == summary(Mapper.load(path).graph()) == summary(before.graph())
    assert robot.call(Trigger, "/nopa/reset").success
    feeder.play(samples[:5])
    assert robot.graph(5).objects and node.stop() == 0


def test_the_map_moves_to_the_frame_of_odometry_that_restarts(robot):
    walk, origin = walks.restarted(np.eye(4))
    robot.run("fusion_node")
    Feeder(robot).play(walk[:60])
    right = fuse(walks.placed(walks.samples(range(60)), np.linalg.inv(origin))).graph()
    places = np.array([(o.centroid.x, o.centroid.y, o.centroid.z) for o in robot.graph(60).objects])
    assert len(places) == len(right.objects)
    assert max(np.linalg.norm(places - item.centroid, axis=1).min() for item in right.objects) < 0.15
