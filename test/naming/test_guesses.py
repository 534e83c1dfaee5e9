"""Names, scores and second looks for a detector that offers many guesses."""

import json
from dataclasses import replace

import numpy as np
import pytest
from guessing import MODEL, ball_view, guessed, look_at_all
from support import content, fuse, labelled

from nopa_ros import Mapper, SceneGraph2D
from nopa_ros.core.look import Look
from nopa_ros.naming import best_views
from nopa_ros.naming.verdict import judge


@pytest.mark.parametrize(
    ("detected", "looked", "size_m", "on_floor", "name"),
    [
        ({"tv": 0.6, "door": 0.4}, {}, (0.9, 0.05, 2.05), True, "door"),
        ({"tv": 0.6, "door": 0.4}, {}, (0.9, 0.05, 0.55), False, "tv"),
        ({"oven": 0.6, "dishwasher": 0.4}, {"dishwasher": 0.9}, (0.6, 0.6, 0.85), True, "dishwasher"),
        ({"chair": 1.0}, {"chair": 0.2, "table": 0.7}, (0.5, 0.5, 0.9), True, "chair"),
        ({"chair": 1.0}, {"wall": 1.0}, (0.5, 0.5, 0.9), True, "chair"),
        ({"pillow": 1.0}, {"backpack": 0.95}, (0.35, 0.3, 0.45), False, "backpack"),
    ],
)
def test_a_name_weighs_votes_looks_and_size(detected, looked, size_m, on_floor, name):
    look_at_all(mapper := fuse(guessed("backpack")), looked)
    scene = mapper.map
    objects = scene.objects.take(np.flatnonzero(scene.objects.alive))
    objects.rows["half_size"], objects.rows["on_floor"], objects.votes[:] = np.divide(size_m, 2), on_floor, 0
    objects.votes[0, : len(detected)] = list(zip(scene.labels.numbers(list(detected)), detected.values(), strict=True))
    assert scene.labels.terms[judge(scene, objects).labels[0]].name == name


@pytest.mark.parametrize(
    ("label", "settings", "count"),
    [
        ("backpack", {}, 1),
        ("wardrobe", {}, 0),  # It is far too small, and in the air.
        ("key", {}, 0),  # It is far too large.
        ("door handle", {}, 0),
        ("wardrobe", {"fusion.min_object_score": 0}, 1),
    ],
)
def test_a_guess_that_3d_contradicts_is_left_out(label, settings, count):
    assert len(fuse(guessed(label, 0.3), settings).graph().objects) == count


def test_a_sure_detector_is_believed_whatever_the_size():
    samples = [(frame, replace(graph, usual_min_score=0.7)) for frame, graph in guessed("wardrobe", 0.9)]
    assert labelled(fuse(samples).graph(), "wardrobe")


def test_a_score_rises_with_the_detector_s_margin_and_with_agreeing_looks():
    def score(detected, names):
        mapper = fuse(guessed("backpack", detected), {"fusion.min_object_score": 0})
        look_at_all(mapper, names)
        return mapper.graph().objects[0].score

    assert score(0.4, {"backpack": 0.9}) > score(0.2, {"backpack": 0.9}) > score(0.2, {"wall": 0.9})


def test_a_camera_that_stands_still_is_as_sure_as_one_that_walks_past():
    frame, found = (walk := guessed("backpack"))[10]
    still = [(replace(frame, stamp_ns=frame.stamp_ns + i * 10**9), found) for i in range(8)]
    (standing,), (walking,) = (fuse(samples).graph().everything for samples in (still, walk))
    assert standing.confirmed and standing.score > walking.score - 0.1


def test_one_thing_under_two_names_is_one_node():
    samples = [
        (frame, SceneGraph2D.of(["backpack", "pillow"], [0.5, 0.45], [box, box], usual_min_score=0.15))
        for frame, box in map(ball_view, range(20))
    ]
    assert [item.label for item in fuse(samples).graph().objects] == ["backpack"]


def test_each_view_is_asked_for_until_it_is_answered():
    mapper = fuse(guessed("backpack"))
    assert mapper.wanted_looks(patience=100) == []
    wanted = mapper.wanted_looks(final=True)
    assert len(wanted) == 1 and look_at_all(mapper, {"backpack": 1.0}) == wanted
    assert wanted[0] not in mapper.wanted_looks(final=True)


@pytest.fixture
def by_margin(tmp_path):
    """Settings under which the detector's score alone decides, whatever the built-in weights are."""
    stages = {"name": {"detected": 1}, "score": {"margin": 1, "bias": -1.2}}
    weights = {"format": "nopa-weights", "version": 1, "before_looks": stages, "after_looks": stages}
    (path := tmp_path / "weights.json").write_text(json.dumps(weights))
    return {"weights": str(path)}


@pytest.mark.parametrize(("score", "looks"), [(0.6, 2), (0.05, 1), (0.002, 0)], ids=["likely", "faint", "hopeless"])
def test_a_guess_gets_more_looks_the_likelier_it_is(by_margin, score, looks):
    mapper, names = fuse(guessed("backpack", score), by_margin), {"backpack": 0.5}
    asked = [request.keyframe for _ in range(5) for request in look_at_all(mapper, names)]
    assert len(asked) == len(set(asked)) == looks


def test_an_object_that_wanted_no_look_is_left_alone_for_a_while_unless_the_frames_end(by_margin, monkeypatch):
    monkeypatch.setattr(best_views, "_SETTLED_KEYFRAMES", 8)
    samples = guessed("backpack", 0.002, frames=8) + guessed("backpack", 0.99)[8:]
    ending, going_on = fuse(samples[:8], by_margin), fuse(samples[:8], by_margin)
    for mapper in (ending, going_on):
        assert mapper.wanted_looks(patience=1) == []
        assert fuse(samples[8:14], mapper=mapper).wanted_looks(patience=1) == []
    assert ending.wanted_looks(final=True)
    assert fuse(samples[14:], mapper=going_on).wanted_looks(patience=1)


def test_one_picture_is_not_looked_at_again(by_margin):
    frame, found = guessed("backpack", 0.17)[0]
    mapper = fuse([(replace(frame, stamp_ns=frame.stamp_ns + i * 10**9), found) for i in range(20)], by_margin)
    assert [len(look_at_all(mapper, {"backpack": 0.2})) for _ in range(2)] == [1, 0]


def test_looks_are_saved_with_the_map(tmp_path):
    mapper = fuse(guessed("backpack"))
    look_at_all(mapper, {"backpack": 0.7, "bag": 0.2}, photo=b"\xff\xd8 a photo")
    mapper.save(tmp_path / "map.nopa")
    loaded = Mapper.load(tmp_path / "map.nopa").graph()
    assert content(loaded) == content(mapper.graph())
    assert loaded.embedding_model == MODEL and loaded.objects[0].photo == b"\xff\xd8 a photo"
    np.testing.assert_allclose(loaded.objects[0].embedding, [0.6, 0.8], atol=1e-3)


def test_an_answer_that_was_meant_for_another_map_is_dropped():
    wanted = fuse(guessed("backpack")).wanted_looks(final=True)
    later = fuse([(replace(frame, stamp_ns=frame.stamp_ns + 10**12), graph) for frame, graph in guessed("backpack")])
    later.add_looks([Look(request, photo=b"of something else") for request in wanted], MODEL)
    assert later.graph().objects[0].photo is None


def test_a_mask_tightens_the_shape():
    mapper = fuse(guessed("backpack"))
    before = mapper.graph().objects[0]
    upper_part = np.arange(32)[:, None] < np.full(32, 18)
    look_at_all(mapper, {"backpack": 1.0}, mask=upper_part)
    after = mapper.graph().objects[0]
    assert after.particles[:, 2].min() > before.particles[:, 2].min() + 0.05


def test_a_detector_s_own_embeddings_reach_the_graph():
    graph = fuse(guessed("backpack", embeddings=np.array([[0.0, 1.0, 0.0]]), embedding_model=MODEL)).graph()
    assert graph.embedding_model == MODEL
    np.testing.assert_allclose(graph.objects[0].embedding, [0, 1, 0], atol=1e-3)
