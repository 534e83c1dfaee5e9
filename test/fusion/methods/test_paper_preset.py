from dataclasses import replace

import numpy as np
import pytest
from rig import VGA
from support import fuse, scores, without_relations

from nopa_ros import Frame, Relation2D, SceneGraph2D, load_config
from nopa_ros.bench.plain import PlainFusion
from nopa_ros.simulation.room import Room

WALL = Frame(0, 1, None, np.full((480, 640), 2, np.float32), VGA, VGA, np.eye(4))


def poster(shift, label="poster"):
    """100 px wide. A shift of 100 px is a Hellinger distance of 0.87, and an MMD of about 0.7."""
    return WALL, SceneGraph2D.of([label], [0.9], [(100 + shift, 100, 200 + shift, 200)], [])


@pytest.mark.parametrize(
    ("shift", "settings", "count"),
    [
        (0, {}, 1),
        (60, {"fusion.mmd_threshold": 0.01}, 1),  # below the band, MMD is not asked
        (100, {"fusion.mmd_threshold": 0.9}, 1),
        (100, {"fusion.mmd_threshold": 0.5}, 2),
        (100, {"fusion.mmd_threshold": 0.9, "fusion.hellinger_margin": 0}, 2),
        (160, {"fusion.mmd_threshold": 2}, 2),  # nor above it
    ],
)
def test_equation_11(shift, settings, count):
    assert len(fuse([poster(0), poster(shift)], {"preset": "paper", **settings}).graph().objects) == count


def test_only_objects_of_one_class_merge():
    assert len(fuse([poster(0), poster(0, "window")], {"preset": "paper"}).graph().objects) == 2


def test_particles_are_the_back_projected_box():
    pose = np.eye(4)
    pose[:3, 3] = 500_000, 4_000_000, 10  # as in UTM
    (item,) = fuse([(replace(WALL, world_T_camera=pose), poster(0)[1])], {"preset": "paper"}).graph().objects
    local = item.particles - pose[:3, 3]
    assert local.shape == (256, 3) and len(np.unique(local, axis=0)) == 256
    np.testing.assert_allclose(local.min(0), [(100 - 320) * 2 / 525, (100 - 240) * 2 / 525, 2], atol=0.005)
    np.testing.assert_allclose(local.max(0), [(200 - 320) * 2 / 525, (200 - 240) * 2 / 525, 2], atol=0.005)


@pytest.mark.parametrize(
    ("clusters", "count", "sources"),
    [("propagate", 3, ["observed", "propagated"]), ("off", 3, ["observed"]), ("merge", 2, ["observed"])],
)
def test_affinity_clusters(clusters, count, sources):
    first = SceneGraph2D.of(
        ["poster", "lamp"], [0.9, 0.9], [(100, 100, 200, 200), (500, 20, 540, 60)], [Relation2D(0, 1, "near", 1)]
    )
    settings = {
        "preset": "paper",
        "fusion.clusters": clusters,
        "fusion.mmd_threshold": 0.6,
        "fusion.affinity_threshold": 0.2,
    }
    graph = fuse([(WALL, first), poster(100)], settings).graph()
    assert (len(graph.objects), [relation.source for relation in graph.relations]) == (count, sources)


def test_an_object_neither_collapses_nor_swells_in_many_merges():
    wide = SceneGraph2D.of(["poster"], [0.9], [(100, 100, 400, 400)], [])
    (item,) = fuse([(WALL, wide)] * 300, {"preset": "paper"}).graph().objects
    true_m = 300 * 2 / 525
    assert all(0.8 * true_m < side_m <= true_m for side_m in np.ptp(item.particles, axis=0)[:2])


def test_merges_wear_the_background_away():
    depth_m = np.full((480, 640), 4, np.float32)
    depth_m[100:300, 130:270] = 2
    loose = replace(WALL, depth_m=depth_m), SceneGraph2D.of(["box"], [0.9], [(100, 100, 300, 300)], [])
    once, often = (fuse([loose] * count, {"preset": "paper"}).graph().objects[0].particles for count in (1, 20))
    assert (once[:, 2] > 3).mean() == pytest.approx(0.3, abs=0.03) and (often[:, 2] > 3).mean() < 0.05


def test_the_paper_has_no_geometric_relations(samples):
    assert not fuse(without_relations(samples[:30]), {"preset": "paper"}).graph().relations


def test_batched_fusion_agrees_with_the_plain_loop(samples):
    loop, graph = PlainFusion(load_config({"preset": "paper"}).fusion), fuse(samples, {"preset": "paper"}).graph()
    for sample in samples:
        loop.add(*sample)
    assert len(graph.objects) == pytest.approx(len(loop.nodes), rel=0.1)
    main = [node for node in loop.nodes if node.sightings >= 12]
    gaps = [
        min(np.linalg.norm(o.centroid - node.points.mean(0)) for o in graph.objects if o.label == node.label)
        for node in main
    ]
    assert len(main) > 15 and np.median(gaps) < 0.1
    assert scores(graph, Room(0))["obj_recall"] > 80


def test_merging_objects_that_took_two_boxes_a_frame_never_loses_evidence():
    doubled = SceneGraph2D.of(["poster"] * 3, [0.9] * 3, [(x, 100, x + 100, 200) for x in (100, 102, 220)], [])
    seen = [poster(0), poster(120), *[(WALL, doubled)] * 6]
    settings = {"preset": "paper", "fusion.clusters": "merge", "fusion.mmd_threshold": 2}
    mapper = fuse(seen, settings | {"fusion.hellinger_margin": 0})
    before = [item.sightings for item in mapper.graph().objects]
    mapper.configure(mapper.config.changed({"fusion.hellinger_threshold": 0.5, "fusion.hellinger_margin": 0.5}))
    (merged,) = fuse([poster(60)], mapper=mapper).graph().objects
    assert before == [13, 7] and merged.sightings >= 13 and np.isfinite(merged.particles).all()
