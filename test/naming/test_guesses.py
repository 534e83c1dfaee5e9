"""Names, scores and second looks for a detector that offers many guesses."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import content, fuse, labelled

from nopa_ros import Camera, Frame, Mapper, SceneGraph2D
from nopa_ros.core.look import Look
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.map.looks import MAX_GLANCES
from nopa_ros.naming import best_views
from nopa_ros.naming.names import Shape, choose_name

TERM = default_vocabulary().term
WHOLES = {term.name: term for term in default_vocabulary().terms}
CAMERA = Camera(320, 240, 300.0, 300.0, 159.5, 119.5)
POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1.0]])  # 1 m up, facing along x
BALL_M, BALL_RADIUS_M, WALL_M = np.array([1.5, 0, 1]), 0.17, 2.5
MODEL = "some/model"


@cache
def ball_view(index):
    """A frame from a walk past a ball before a wall, and the ball's box."""
    pose = POSE.copy()
    pose[1, 3] = -0.4 + 0.04 * index
    rows, columns = np.mgrid[:240, :320]
    rays = np.stack([(columns - CAMERA.cx) / CAMERA.fx, (rows - CAMERA.cy) / CAMERA.fy, np.ones(rows.shape)], -1)
    centre = pose[:3, :3].T @ (BALL_M - pose[:3, 3])
    along, squared = rays @ centre, (rays**2).sum(-1)
    reach = along**2 - squared * (centre @ centre - BALL_RADIUS_M**2)
    hit = reach > 0
    depth_m = np.where(hit, (along - np.sqrt(reach.clip(0))) / squared, WALL_M).astype(np.float32)
    frame = Frame(index, 10**18 + index * 2 * 10**8, None, depth_m, CAMERA, CAMERA, pose)
    return frame, [columns[hit].min(), rows[hit].min(), columns[hit].max() + 1, rows[hit].max() + 1]


def guessed(label, score=0.4, frames=20, **extras):
    views = map(ball_view, range(frames))
    return [(frame, SceneGraph2D.of([label], [score], [box], usual_min_score=0.15, **extras)) for frame, box in views]


def look_at_all(mapper, names, **more):
    wanted = mapper.wanted_looks(final=True)
    mapper.add_looks([Look(request, np.array([0.6, 0.8], np.float32), names, **more) for request in wanted], MODEL)
    return wanted


@pytest.mark.parametrize(
    ("detected", "looked", "shape", "name"),
    [
        ({"tv": 0.6, "door": 0.4}, {}, Shape(0.9, 0.05, 2.05, True), "door"),
        ({"tv": 0.6, "door": 0.4}, {}, Shape(0.9, 0.05, 0.55, False), "tv"),
        ({"oven": 0.6, "dishwasher": 0.4}, {"dishwasher": 0.9}, Shape(0.6, 0.6, 0.85, True), "dishwasher"),
        ({"chair": 1.0}, {"chair": 0.2, "table": 0.7}, Shape(0.5, 0.5, 0.9, True), "chair"),
        ({"chair": 1.0}, {"wall": 1.0}, Shape(0.5, 0.5, 0.9, True), "chair"),
    ],
)
def test_a_name_weighs_votes_looks_and_size(detected, looked, shape, name):
    detected, looked = ({TERM(key): share for key, share in votes.items()} for votes in (detected, looked))
    assert choose_name(detected, looked, shape, WHOLES).term.name == name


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


@pytest.mark.parametrize(
    ("label", "score", "names", "looks"),
    [
        ("backpack", 0.6, {"backpack": 1.0}, 1),  # One look settles it.
        ("backpack", 0.17, {"backpack": 0.2}, MAX_GLANCES),  # It stays near the threshold.
        ("key", 0.16, {"key": 1.0}, 0),  # It is faint, and far too large.
    ],
)
def test_a_guess_is_looked_at_while_it_is_in_doubt(label, score, names, looks):
    mapper = fuse(guessed(label, score))
    asked = [request.keyframe for _ in range(5) for request in look_at_all(mapper, names)]
    assert len(asked) == len(set(asked)) == looks


def test_an_object_that_wanted_no_look_is_left_alone_for_a_while_unless_the_frames_end(monkeypatch):
    monkeypatch.setattr(best_views, "_SETTLED_KEYFRAMES", 8)
    samples = guessed("backpack", 0.002, frames=8) + guessed("backpack", 0.99)[8:]
    ending, going_on = fuse(samples[:8]), fuse(samples[:8])
    for mapper in (ending, going_on):
        assert mapper.wanted_looks(patience=1) == []
        assert fuse(samples[8:14], mapper=mapper).wanted_looks(patience=1) == []
    assert ending.wanted_looks(final=True)
    assert fuse(samples[14:], mapper=going_on).wanted_looks(patience=1)


def test_one_picture_is_not_looked_at_again():
    frame, found = guessed("backpack", 0.17)[0]
    mapper = fuse((replace(frame, stamp_ns=frame.stamp_ns + i * 10**9), found) for i in range(20))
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
