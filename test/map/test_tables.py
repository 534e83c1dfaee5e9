"""The map's tables: their merge rules and their bounds."""

from dataclasses import replace

import numpy as np
import pytest
from support import content, fuse

from nopa_ros import Mapper, SceneGraph2D, load_config
from nopa_ros.config import ADDITIONS
from nopa_ros.core.errors import FrameError
from nopa_ros.map import objects as table
from nopa_ros.map.columns import best_votes


def test_a_join_follows_each_column_s_rule():
    objects = table.ObjectTable(16)
    pair = objects.take(objects.free_slots(2))
    values = {"id": (4, 9), "weight": (3, 1), "sightings": (10, 4), "first_seen_ns": (50, 20), "confidence": (0.8, 0.4)}
    for name, both in values.items():
        pair.rows[name] = both
    pair.particles["keyframe"], pair.views["keyframe"][:, :2] = [[1], [2]], [[1, 3], [2, 4]]
    pair.votes[0], pair.votes[1] = best_votes([(0, 3.0), (1, 2.0)]), best_votes([(1, 2.0)])
    table.join(pair, 0, 1, together=0.5)
    assert [pair.rows[name][0] for name in values] == pytest.approx([4, 3, 12, 20, 0.7])
    assert (pair.particles["keyframe"][0] == 2).sum() == 4 and set(pair.views["keyframe"][0]) == {0, 1, 2, 3, 4}
    assert pair.votes[0][:2].tolist() == [(1, 4.0), (0, 3.0)]


def test_objects_remember_their_keyframes_while_others_are_forgotten(samples):
    mapper, nothing = fuse(samples[:20]), SceneGraph2D.of([], [], [])
    dark = replace(samples[0][0], depth_m=np.zeros_like(samples[0][0].depth_m))
    fuse([(replace(dark, stamp_ns=10**9 * index), nothing) for index in range(2500)], mapper=mapper)
    arrays, keyframes = mapper.map.objects.arrays, mapper.map.keyframes
    used = {*arrays["particles"]["keyframe"].ravel().tolist(), *arrays["views"]["keyframe"].ravel().tolist()} - {0}
    assert len(used) > 10 and used <= set(keyframes.rows["number"].tolist())
    assert keyframes.count > 2500 and len(keyframes.rows) <= 1024


def test_a_full_map_refuses_the_frame_and_stays_as_it_was(samples, monkeypatch):
    monkeypatch.setattr(table, "MAX_OBJECTS", 12)
    mapper = fuse([])
    with pytest.raises(FrameError, match="limit of 12"):
        for sample in samples:
            before = content(mapper.graph())
            mapper.add(*sample)
    assert content(mapper.graph()) == before


@pytest.mark.parametrize("switch", ADDITIONS)
def test_each_switch_picks_another_part(samples, switch):
    def summary(settings):
        graph = fuse(samples, settings).graph()
        assert all(np.isfinite(item.particles).all() and np.isfinite(item.box.size).all() for item in graph.objects)
        return [(item.id, item.centroid) for item in graph.objects], graph.relations

    assert summary({f"fusion.{switch}": False}) != summary({})


def test_no_real_frame_waits_for_the_compiler(samples):
    from numba.core import event

    for preset in ("default", "paper"):
        mapper = Mapper(load_config({"preset": preset}))
        mapper.warm_up()
        with event.install_recorder("numba:compile") as compiles:
            fuse(
                [(replace(frame, depth_m=frame.depth_m.astype(float)), graph) for frame, graph in samples],
                mapper=mapper,
            )
        assert not compiles.buffer
