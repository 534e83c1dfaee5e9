"""Snapshots and wanted looks that build on the last ones, against those that start from nothing."""

from dataclasses import replace

import numpy as np
import pytest
from support import content, fuse, without_relations
from visiting import motion, moved
from walks import frames_of
from walks import samples as two_laps

from nopa_ros import Mapper, SceneGraph
from nopa_ros.bench.growth import wall_of_boxes
from nopa_ros.bench.large_maps import copy_objects
from nopa_ros.core.look import Look
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.graph import snapshot, spatial, voted
from nopa_ros.graph.overlaps import Overlaps
from nopa_ros.graph.snapshot import Snapshots, believed_slots
from nopa_ros.graph.spatial import SOLID, close_pairs
from nopa_ros.map.scene_map import MapChange, SceneMap
from nopa_ros.map.turnover import object_array
from nopa_ros.naming.best_views import WantedLooks
from nopa_ros.simulation.drift import Odometry, with_slam


def as_content(objects, relations, merged, unconfirmed):
    objects, unconfirmed = ([replace(item, room=None) for item in items] for items in (objects, unconfirmed))
    return content(SceneGraph("map", objects, relations, merged, unconfirmed=unconfirmed))


def assert_as_if_fresh(mapper):
    graph = mapper.graph(update_floor=False)
    fresh = Snapshots(mapper.map).take(mapper.config.fusion)
    assert as_content(graph.objects, graph.relations, graph.merged, graph.unconfirmed) == as_content(*fresh)
    return graph


def guessed(samples):
    return [(frame, replace(graph, usual_min_score=0.15)) for frame, graph in without_relations(samples)]


def with_a_closure(_):
    true = two_laps(range(100))
    frames = with_slam(frames_of(true), Odometry(scale=0.04, degrees=8), {85})
    return list(zip(frames, (graph for _, graph in true), strict=True))


@pytest.mark.parametrize(
    ("walk_of", "settings"),
    [
        (list, {}),
        (list, {"fusion.geometric_relations": "on", "fusion.clusters": "propagate", "fusion.edge_checks": False}),
        (guessed, {}),
        (with_a_closure, {}),
        (lambda samples: moved(without_relations(samples), motion((70, 10, 0), (900, 0, 0))), {}),
    ],
)
def test_each_snapshot_of_a_walk_equals_a_fresh_one(samples, walk_of, settings):
    mapper = fuse([], settings)
    for index, sample in enumerate(walk_of(samples)):
        mapper.add(*sample)
        if index % 4 == 0:
            graph = assert_as_if_fresh(mapper)
    assert len(graph.objects) > 15 and len(graph.relations) > 5


def test_so_do_those_after_edits_looks_and_new_settings(samples):
    mapper = fuse(guessed(samples))
    on = next(edge for edge in mapper.graph(update_floor=False).relations if edge.predicate == "on")
    a, b = next(key for key in mapper.graph(update_floor=False).by_id if key not in on[:2]), on.subject

    def scores_of_the_edge():
        return [edge.score for edge in assert_as_if_fresh(mapper).relations if edge._replace(score=on.score) == on]

    mapper.edit(delete=[on.object])
    assert not scores_of_the_edge()
    mapper.edit(restore=[on.object])
    (restored,) = scores_of_the_edge()
    assert restored > on.score  # Whoever restores a support vouches for it.
    mapper.edit(rename={b: "window"})
    assert not scores_of_the_edge()
    mapper.edit(merge=[[a, b]])
    assert assert_as_if_fresh(mapper).merged[b] == a
    mapper.add_looks([Look(request, None, {"piano": 1.0}) for request in mapper.wanted_looks(9, final=True)], "")
    assert assert_as_if_fresh(mapper).relations
    mapper.configure(mapper.config.changed({"fusion.min_relation_score": 1.0}))
    assert not assert_as_if_fresh(mapper).relations


def test_so_do_those_of_a_crowd_whose_distances_tie():
    mapper = fuse(wall_of_boxes(200, frames=11), {"fusion.keyframes": False})
    for key in list(assert_as_if_fresh(mapper).by_id)[::41]:
        mapper.edit(delete=[key])
        assert assert_as_if_fresh(mapper).relations


def test_votes_and_links_count_even_when_no_object_changes(samples):
    mapper = fuse(samples, {"fusion.clusters": "propagate", "fusion.edge_checks": False})
    a, b, c = list(mapper.graph(update_floor=False).by_id)[:3]
    ghost = mapper.map.next_id

    def pairs_after(change):
        mapper.map.apply(change)
        return {edge[:2] for edge in assert_as_if_fresh(mapper).relations if edge.predicate == "likes"}

    assert (a, b) in pairs_after(MapChange(relation_votes=[(a, b, "likes")] * 99))
    assert (c, a) not in pairs_after(MapChange(relation_votes=[(ghost, a, "likes")] * 99))
    assert (c, a) in pairs_after(MapChange(links=[[ghost, c]]))
    mapper.map.relation_votes.retire(ghost)
    assert (c, a) not in pairs_after(MapChange())


def test_the_work_follows_what_changed(samples, monkeypatch):
    mapper = fuse(samples, {"fusion.geometric_relations": "on"})
    copy_objects(mapper, np.outer(range(1, 20), (30, 0, 0)), limit=300)
    before, worked_on = mapper.graph(update_floor=False), set()

    def record(module, name, ids_of):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: worked_on.update(ids_of(*given)) or original(*given))

    record(snapshot, "describe", lambda scene, slots: scene.objects.rows["id"][slots].tolist())
    record(spatial, "close_pairs", lambda boxes, subjects, _: boxes["id"][subjects].tolist())
    record(voted, "_checked_relations", lambda won, *_: [majority.subject for majority in won])
    renamed = before.objects[150]
    mapper.edit(rename={renamed.id: "heirloom"})
    after = mapper.graph(update_floor=False)
    assert renamed.id in worked_on
    assert all(np.linalg.norm(np.subtract(before.by_id[key].centroid, renamed.centroid)) < 10 for key in worked_on)
    assert {item.id for item in set(after.objects) - set(before.objects)} == {renamed.id}


def cubes(centres, half_size_m):
    boxes = np.zeros(len(centres), SOLID)
    boxes["id"], boxes["centre"], boxes["half_size"] = range(len(centres)), centres, np.c_[half_size_m]
    boxes["radius"] = np.linalg.norm(boxes["half_size"], axis=1)
    return boxes


def test_a_subject_has_the_same_close_pairs_alone_as_among_all():
    rng = np.random.default_rng(0)
    boxes = cubes(rng.integers(0, 12, (400, 3)) / 2, rng.choice([0.05, 0.6], 400))
    subjects, targets = close_pairs(boxes, np.arange(400), 1.0)
    assert 20 < np.bincount(subjects).max() < 32
    for subject in range(0, 400, 10):
        assert close_pairs(boxes, np.array([subject]), 1.0)[1].tolist() == targets[subjects == subject].tolist()


def test_a_double_that_is_left_out_accounts_for_no_other():
    boxes = cubes([(0.3 * index, 0, 0) for index in range(4)], [0.5] * 4)  # Each is a double of the next only.
    terms, scores = object_array([default_vocabulary().term("chair")] * 4), np.array([0.9, 0.8, 0.7, 0.6])
    overlaps, everything = Overlaps(), np.ones(4, bool)
    assert overlaps.update(boxes, terms, scores, everything).tolist() == [0, 0, 2, 2]
    assert overlaps.update(boxes[1:], terms[1:], scores[1:], everything[1:]).tolist() == [0, 0, 2]


def test_the_wanted_looks_equal_fresh_ones(samples):
    mapper, answered = Mapper(), 0
    for index, sample in enumerate(guessed(samples[:60])):
        mapper.add(*sample)
        if index % 3 == 0:
            fresh = WantedLooks(scene := SceneMap(mapper.config))
            vars(scene).update(vars(mapper.map))
            wanted, slots = mapper.wanted_looks(), believed_slots(scene, mapper.config.fusion)
            assert wanted == fresh.requests(
                slots, scene.keyframes.count - 5, mapper.config.fusion.min_object_score, None
            )
            assert mapper.wanted_looks(2) == wanted[:2]
            mapper.add_looks([Look(request, None, {"chair": 0.5}) for request in wanted[:2]], "")
            answered += len(wanted[:2])
    assert answered > 10
