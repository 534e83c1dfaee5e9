"""The topic of changes, and the copy of the graph that a subscriber keeps from it."""

import re
import time
from dataclasses import replace

from live import Feeder, summary

import numpy as np
import pytest
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from support import ROOT, fuse, thing

from nopa_ros import Relation, Room, SceneGraph, load_config, msg, srv
from nopa_ros.ros.follower import GraphFollower
from nopa_ros.ros.graph_messages import GraphMessages
from nopa_ros.ros.node import KEPT_CHANGES, LATCHED, NopaNode
from nopa_ros.ros.offers import outlet


def is_copy_of(follower, whole):
    return vars(follower) == vars(follower) | {
        "objects": {item.id: item for item in whole.objects},
        "relations": {(edge.subject, edge.object): edge for edge in whole.relations},
        "rooms": {room.id: room for room in whole.rooms},
        "merged": dict(zip(whole.merged_ids, whole.surviving_ids, strict=True)),
        **{name: getattr(whole, name) for name in ("header", "series", "sequence", "frames_fused", "why_no_rooms")},
    }


def step(number):
    """A graph in which an object, a relation and a room come, change and go with each step."""
    objects = [thing(key, f"seen {number}", (key, 0, 0)) for key in (number, number + 1)]
    rooms = [Room(item.id, item.label, np.eye(3)) for item in objects]
    relations = [
        Relation(number, number + 1, "near", 0.5, "geometric"),
        Relation(number + 1, number, "on", 0.5, "observed"),
    ]
    return SceneGraph("map", objects, relations, {number + 9: number}, stats={"frames_fused": number}, rooms=rooms)


def test_only_what_has_changed_is_sent():
    graph, stream = step(1), GraphMessages()
    assert not stream.advance(graph, Header()).objects
    renamed, moved_edge = replace(graph.objects[0], label="mug"), graph.relations[0]._replace(predicate="in")
    changes = stream.advance(replace(graph, objects=[renamed, graph.objects[1]], relations=[moved_edge]), Header())
    assert (changes.sequence, [(item.id, item.label) for item in changes.objects]) == (1, [(1, "mug")])
    assert [edge.predicate for edge in (*changes.relations, *changes.removed_relations)] == ["in", "on"]
    assert not (changes.removed_ids or changes.rooms or changes.removed_room_ids)


def test_the_copy_equals_the_whole_through_edits_a_reset_a_load_and_a_restart(robot, samples):
    fuse(samples[60:90]).save(robot.folder / "maps/other.nopa")
    node, follower = robot.run("fusion_node", {"live.publish_rate_hz": 50}), GraphFollower(robot.node)
    changes = robot.listen(msg.SceneGraphChanges, "/nopa/scene_graph_changes", KEPT_CHANGES)

    def settled(frames, condition=lambda whole: True):
        robot.graph(frames)
        robot.until(lambda: condition(robot.graphs[-1]) and is_copy_of(follower, robot.graphs[-1]))
        return robot.graphs[-1]

    Feeder(robot).play(samples[:60])
    assert summary(settled(60)) == summary(fuse(samples[:60]).graph())
    a, b, c = sorted(follower.objects)[:3]
    assert robot.call(srv.DeleteObjects, "/nopa/delete_objects", ids=[a]).success
    assert robot.call(srv.MergeObjects, "/nopa/merge_objects", ids=[b, c]).success
    settled(60, lambda whole: c in whole.merged_ids)
    assert a not in follower.objects and follower.merged[c] == b
    assert robot.call(srv.LoadMap, "/nopa/load_map", name="other").success
    assert settled(30).objects
    assert robot.call(Trigger, "/nopa/reset").success
    assert not settled(0).objects
    robot.until(lambda: changes[-1].sequence == follower.sequence)
    assert [message.sequence for message in changes] == list(range(len(changes)))

    assert node.stop() == 0
    robot.run("fusion_node", {"map.resume": "other"})
    assert settled(30).series != changes[0].series


@pytest.fixture
def slow_whole(robot, monkeypatch):
    """An outlet whose whole graph is published as rarely as that of a very large map. Calling it takes a step."""
    monkeypatch.setattr(outlet, "GRAPH_SHARE", 1e-12)
    monkeypatch.setattr(outlet, "CHANGES_SHARE", 1e12)
    node, graphs = NopaNode("outlet", config=load_config({"live.publish_rate_hz": 100})), [step(0)]
    source = outlet.GraphOutlet(node, lambda: graphs[-1])
    robot.listen(msg.SceneGraphChanges, "/nopa/scene_graph_changes", KEPT_CHANGES)
    robot.until(source._changes.get_subscription_count)
    source.publish()

    def take_step():
        graphs.append(step(len(graphs)))
        source.changed()
        time.sleep(0.011)  # Longer than the period, so that each step is published.
        source.publish()

    yield take_step
    node.destroy_node()


def test_a_late_subscriber_catches_up_from_an_old_whole(robot, slow_whole):
    steps = KEPT_CHANGES.depth + 40
    for _ in range(steps):
        slow_whole()
    follower = GraphFollower(robot.node)
    robot.until(lambda: follower.frames_fused == steps and robot.graphs)
    assert robot.graphs[-1].sequence < follower.sequence - 30
    assert sorted(follower.objects) == sorted(follower.rooms) == [steps, steps + 1]
    assert sorted(follower.relations) == [(steps, steps + 1), (steps + 1, steps)]


def test_after_a_lost_message_the_copy_waits_for_the_whole(robot):
    wholes = robot.publisher(msg.SceneGraph, "/nopa/scene_graph", LATCHED)
    changes = robot.publisher(msg.SceneGraphChanges, "/nopa/scene_graph_changes", KEPT_CHANGES)
    stream, heard = GraphMessages(), []
    follower = GraphFollower(robot.node, lambda: heard.append((follower.sequence, sorted(follower.objects))))
    changes.publish(stream.advance(step(0), Header()))
    wholes.publish(stream.whole())
    robot.until(lambda: heard)
    stream.advance(step(1), Header())
    changes.publish(stream.advance(step(2), Header()))
    robot.spin(0.3)
    wholes.publish(stream.whole())
    robot.until(lambda: len(heard) > 1 and robot.graphs and is_copy_of(follower, robot.graphs[-1]))
    assert heard == [(0, [0, 1]), (2, [2, 3])]


def test_the_manual_s_example_follows_the_graph(robot, slow_whole, capsys):
    (example,) = re.findall(r"```py\n(from nopa_ros.ros.*?)```", (ROOT / "docs/interfaces.md").read_text(), re.DOTALL)
    exec(example, names := {"node": robot.node})
    slow_whole()
    robot.until(lambda: names["graph"].sequence == 1)
    assert "2 objects" in capsys.readouterr().out
