"""A route that is walked again must not wear the map out, nor hide what has changed on it."""

from dataclasses import replace

import numpy as np
import pytest
from support import fuse, labelled, triplets

from nopa_ros import Picture, Relation2D, SceneGraph2D, load_config, load_detector, open_source
from nopa_ros.core.look import Look
from nopa_ros.evaluation.labelled import load_scene
from nopa_ros.evaluation.scene import score_scene
from nopa_ros.simulation.room import Item, Room
from nopa_ros.simulation.sensor import Jitter, Sensor, lens
from nopa_ros.simulation.solids import yaw_matrix

PERIOD_NS = 200_000_000


def walk_again(mapper, samples, rng):
    """One more lap, with fresh errors of pose."""
    for frame, graph in samples:
        pose = Jitter(0.01, 0.3).disturb(frame.world_T_camera, rng)
        mapper.add(replace(frame, stamp_ns=(1 + mapper.frames) * PERIOD_NS, world_T_camera=pose), graph)
    return mapper.graph(update_floor=False)


class Patrol:
    """The camera passes a cabinet at 2 m, and then looks away for a while."""

    def __init__(self):
        self.room = room = Room(0)
        room.items, room.relations = {1: room.items[1]}, []
        self.put(50, "cabinet", 1.2, 0)
        self.sensor, self.mapper, self.rng = Sensor(room, lens(160, 120), False), fuse([]), np.random.default_rng(0)

    def put(self, key, label, x, y):
        self.room.items[key] = Item(label, [("box", 0, 0, 0, 0.5, 0.5, 0.8)], np.array([x, y, 0.0]))

    def capture(self, y, heading):
        pose, (sin, cos) = np.eye(4), (np.sin(0.35), np.cos(0.35))
        pose[:3, :3], pose[:3, 3] = yaw_matrix(heading) @ [[0, -sin, cos], [-1, 0, 0], [0, -cos, -sin]], (-1, y, 1.3)
        return self.sensor.capture(0, pose)

    def laps(self, count, edit=lambda step, graph: graph):
        passing = [self.capture(y, 0) for y in np.linspace(-1, 1, 16)]
        lap = [(frame, edit(step, graph)) for step, (frame, graph) in enumerate(passing)]
        return walk_again(self.mapper, (lap + [self.capture(1, np.pi)] * 34) * count, self.rng)


def test_a_thing_that_two_views_took_for_real_is_not_confirmed_by_the_same_two_again():
    patrol = Patrol()
    # The camera turns away after them, so that nothing counts against the mistake.
    twice = [patrol.capture(y, 0) for y in (0, 0.1)] + [patrol.capture(1, np.pi)] * 34
    assert not walk_again(patrol.mapper, twice * 5, patrol.rng).objects
    assert [item.label for item in patrol.laps(1).objects] == ["cabinet"]


def test_more_laps_change_neither_a_box_nor_its_score():
    patrol = Patrol()
    (first,), (last,) = patrol.laps(1).objects, patrol.laps(6).objects
    assert last.id == first.id and last.sightings == 7 * first.sightings
    assert last.score == pytest.approx(first.score, abs=0.01)
    np.testing.assert_allclose(last.box.center, first.box.center, atol=0.01)


def test_laps_do_not_make_a_guess_surer():
    def rare_guess(step, graph):
        seen = slice(None if 6 <= step < 10 else 0)
        return SceneGraph2D.of(graph.labels[seen], 0.3 * graph.scores[seen], graph.boxes[seen], usual_min_score=0.1)

    patrol = Patrol()
    (second,), (last,) = patrol.laps(2, rare_guess).everything, patrol.laps(6, rare_guess).everything
    assert last.score < second.score + 0.03


def test_two_things_that_stood_a_second_lap_are_not_joined_by_one_box_round_both():
    def one_box(step, graph):
        return SceneGraph2D.of(["cabinet"], [0.9], [[*graph.boxes[:, :2].min(0), *graph.boxes[:, 2:].max(0)]])

    patrol = Patrol()
    patrol.put(51, "cabinet", 1.2, 0.55)
    before = patrol.laps(2)
    assert len(before.objects) == 2 and not before.by_id.keys() & patrol.laps(4, one_box).merged.keys()


@pytest.mark.parametrize(("x", "y"), [(1.2, 0.2), (0.95, 0), (1.45, 0), (1.2, -0.9)])
def test_a_thing_that_is_pushed_between_laps_is_followed(x, y):
    patrol = Patrol()
    patrol.laps(3)
    patrol.put(50, "cabinet", x, y)
    (cabinet,) = patrol.laps(3).objects
    np.testing.assert_allclose(cabinet.box.center[:2], (x, y), atol=0.1)


def test_a_twin_that_is_put_beside_a_thing_is_noticed_and_so_is_its_removal():
    patrol = Patrol()
    (first,) = patrol.laps(3).objects
    patrol.put(51, "cabinet", 1.2, 0.55)
    assert len(patrol.laps(1).objects) == 2
    del patrol.room.items[51]
    assert list(patrol.laps(1).by_id) == [first.id]


def test_a_later_lap_can_rename_a_thing_and_give_it_a_second_look():
    patrol = Patrol()
    patrol.laps(1)
    while wanted := patrol.mapper.wanted_looks(final=True):  # Their images are no longer kept.
        patrol.mapper.add_looks([Look(request) for request in wanted], "")
    graph = patrol.laps(2, lambda step, graph: SceneGraph2D.of(["box"], graph.scores, graph.boxes, []))
    assert len(labelled(graph, "box")) == len(graph.objects) == 1 and patrol.mapper.wanted_looks(final=True)


def test_a_stray_relation_gains_no_votes_from_laps_but_a_new_detector_is_heard():
    def liking(steps):
        return lambda step, graph: replace(graph, relations=[Relation2D(0, 1, "likes", 0.9)] * (step in steps))

    stray, new = Patrol(), Patrol()
    for patrol in (stray, new):
        patrol.put(51, "cabinet", 1.2, 0.7)
    assert not stray.laps(5, liking([8])).relations
    new.laps(1, lambda step, graph: replace(graph, relations=None))
    assert triplets(new.laps(2, liking(range(6, 12)))) == {("cabinet", "likes", "cabinet")}


def test_the_lounge_keeps_its_size_its_ids_and_its_accuracy_over_four_laps(data):
    config = load_config({"detections": str(data / "office-lounge.owl.jsonl")})
    recorded, frames = load_detector(config), open_source(data / "office-lounge", config).frames(color=False)
    lap = [(f, recorded.detect(Picture(None, f.stamp_ns, f.index), config.detector)) for f in frames]
    mapper, rng, truth = fuse([]), np.random.default_rng(0), load_scene(data / "office-lounge.objects.json")
    first, last = walk_again(mapper, lap, rng), walk_again(mapper, lap * 3, rng)
    assert len(last.objects) <= 1.2 * len(first.objects)
    assert len(first.by_id.keys() - last.by_id.keys() - last.merged.keys()) <= 2
    assert score_scene(truth, last)["f1"] >= score_scene(truth, first)["f1"] - 3
