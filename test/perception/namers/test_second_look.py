"""The real models, on a few frames of the lounge."""

import time
from dataclasses import replace
from queue import SimpleQueue

import cv2
import numpy as np
import pytest
from perception.pictures import smooth_image
from perception.tiny_models import save_tiny
from support import content, from_hub, labelled

from nopa_ros import Picture, SceneGraph2D, load_config, load_detector, open_source, photo_of
from nopa_ros.config import DEFAULT_EMBEDDER
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.perception import effort
from nopa_ros.perception.detector import select
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.perception.loading import load_second_look
from nopa_ros.perception.namers.image_store import ImageStore
from nopa_ros.perception.namers.look_worker import LookWorker
from nopa_ros.perception.namers.photos import may_show_person
from nopa_ros.pipeline import Pipeline

NAMES = "backpack, couch, poster, box, door, cup, tv, bed, chair, table"
CONFIG = load_config({"device": "cpu", "detector.backend": "torch", "detector.names": NAMES})
COUCH_FRAME, POSTER_FRAME, HANDS_FRAME = 228, 180, 12
BACKPACK = LookRequest(1, 0, "camera", COUCH_FRAME, (182.0, 118.0, 308.0, 254.0))
DOOR = LookRequest(2, 0, "camera", POSTER_FRAME, (200.0, 60.0, 335.0, 359.0))
#: The poster shows small people, and from nearby only a pair of hands.
POSTERS = [
    LookRequest(3, 0, "camera", POSTER_FRAME, (378.0, 0.0, 539.0, 290.0)),
    LookRequest(3, 0, "camera", HANDS_FRAME, (180.0, 0.0, 345.0, 230.0)),
]


@pytest.fixture(scope="module")
def detector():
    return from_hub(load_detector, CONFIG)


@pytest.fixture(scope="module")
def seen(data, detector):
    frames = open_source(data / "office-lounge", CONFIG).frames(limit=COUCH_FRAME + 1)
    images = {frame.index: frame.color for frame in frames if frame.index in (COUCH_FRAME, POSTER_FRAME, HANDS_FRAME)}
    return {key: (rgb, detector.detect(Picture(rgb, key, key), CONFIG.detector)) for key, rgb in images.items()}


def looker(detector, seen, **settings):
    config = CONFIG.changed({f"look.{name}": value for name, value in settings.items()})
    second_look = from_hub(load_second_look, config, detector)
    second_look.look_for(config.detector.vocabulary)
    for stamp_ns, (rgb, found) in seen.items():
        second_look.remember("camera", stamp_ns, rgb, found)
    return second_look


@pytest.fixture(scope="module")
def second_look(detector, seen):
    return looker(detector, seen)


def test_the_default_model_brings_its_own_threshold(seen):
    _, found = seen[COUCH_FRAME]
    assert found.usual_min_score == 0.1 and found.scores.min() < 0.7
    assert "couch" in select(found, load_config().detector).labels == found.labels


def test_a_look_names_embeds_and_photographs(second_look):
    (look,), (again,) = second_look.answer([BACKPACK]), second_look.answer([BACKPACK])
    assert look.request == BACKPACK and look.mask is None and np.linalg.norm(look.embedding) == pytest.approx(1)
    assert len(look.names) == 8 and look.names["backpack"] > 0.9 and sum(look.names.values()) <= 1
    blue, _, red = cv2.imdecode(np.frombuffer(look.photo, np.uint8), cv2.IMREAD_COLOR).transpose(2, 0, 1)
    assert red.shape == (170, 158) and red.mean() > blue.mean() + 10
    assert (again.names, again.photo) == (look.names, look.photo)


def test_a_batch_takes_in_several_images_and_answers_in_order(second_look, monkeypatch):
    requests = [DOOR, BACKPACK, gone := BACKPACK._replace(stamp_ns=1), POSTERS[0]]
    assert second_look.batches(requests) == [[DOOR, POSTERS[0], BACKPACK, gone]]
    assert second_look.batches(requests, is_live=True) == [[DOOR, POSTERS[0]], [BACKPACK], [gone]]
    looks = second_look.answer(requests)
    assert [look.request for look in looks] == requests
    assert [look.names and next(iter(look.names)) for look in looks] == ["door", "backpack", None, "poster"]
    monkeypatch.setattr(second_look._namers[0].embedder, "batch_size", 3)
    assert second_look.batches(requests, is_live=True) == [[DOOR, POSTERS[0], BACKPACK], [gone]]


def test_an_image_that_is_not_kept_gets_an_empty_answer(second_look):
    for request in (BACKPACK._replace(stamp_ns=1), BACKPACK._replace(camera_name="rear")):
        assert second_look.answer([request]) == [Look(request)]


def test_no_photo_shows_a_person_that_was_not_even_looked_for(second_look, seen):
    assert not any("person" in found.labels for _, found in seen.values())
    door, poster, hands = *second_look.answer([DOOR, POSTERS[0]]), *second_look.answer(POSTERS[1:])
    assert door.photo and poster.photo is hands.photo is None and poster.names["poster"] > 0.5


def test_people_are_found_for_a_detector_that_cannot_say(seen):
    blind = {key: (rgb, replace(found, people=None)) for key, (rgb, found) in seen.items()}
    blind[COUCH_FRAME] = seen[COUCH_FRAME][0], SceneGraph2D.of(["Woman"], [0.01], [(300, 100, 400, 300)])
    second_look = looker(RecordedDetector({}, "none"), blind, enabled="on")
    assert [bool(look.photo) for look in second_look.answer([DOOR, POSTERS[0]])] == [True, False]
    assert second_look.answer([BACKPACK])[0].photo is None


def test_all_photos_or_none_and_a_mask(detector, seen):
    assert looker(detector, seen, photos="all").answer(POSTERS[:1])[0].photo
    (look,) = looker(detector, seen, photos=False, segmenter="facebook/sam2.1-hiera-tiny").answer([BACKPACK])
    assert look.photo is None and look.mask.shape == (64, 64)
    assert look.mask[20:44, 20:44].mean() > 0.95 and not look.mask[:4, :4].any()


@pytest.mark.parametrize(("left", "touches"), [(50, True), (122, True), (123, False)])
def test_a_person_in_the_margin_of_a_photo_counts(left, touches):
    assert may_show_person((0, 0, 100, 100), np.array([[left, 0, left + 100, 100]])) == touches


def test_the_store_gives_up_its_oldest_images():
    image, nothing = smooth_image(120, 160), SceneGraph2D.of([], [], [])
    (store := ImageStore(10**6)).add("camera", 0, image, nothing)
    assert abs(store.get("camera", 0).rgb().astype(int) - image).mean() < 3
    store = ImageStore(3 * len(store.get("camera", 0).jpeg))
    for stamp_ns in (0, 1, 2, 2, 2, 3):
        store.add("camera", stamp_ns, image, nothing)
    assert [bool(store.get("camera", stamp_ns)) for stamp_ns in range(4)] == [False, True, True, True]


def test_the_worker_keeps_to_its_share_until_the_images_stop(second_look):
    answers, config = SimpleQueue(), CONFIG.changed({"look.time_share": 0.01})
    worker = LookWorker(second_look, lambda: config, answers.put, answers.put)
    with worker.detecting():
        worker.ask([BACKPACK, DOOR])
        (first,) = answers.get(timeout=60)
        worker.ask([BACKPACK, DOOR])
        assert answers.get_nowait()[0] is first and first.request == BACKPACK
        time.sleep(3)
        assert worker.answered == 1
    assert answers.get(timeout=15)[0].request == DOOR
    worker.close()


def test_the_worker_changes_to_the_namer_of_the_map_that_asks(detector, seen, tmp_path, monkeypatch):
    save_tiny("siglip", tmp_path)
    monkeypatch.setattr(effort, "LARGE_EMBEDDER", str(tmp_path))
    answers, config = SimpleQueue(), CONFIG.changed({"effort": "high"})
    (second_look := load_second_look(config, detector)).remember("camera", COUCH_FRAME, *seen[COUCH_FRAME])
    assert second_look.embedding_model == str(tmp_path)
    worker = LookWorker(second_look, lambda: config, answers.put, answers.put)
    worker.ask([BACKPACK], DEFAULT_EMBEDDER)
    assert answers.get(timeout=120)[0].embedding.shape == (768,) and second_look.embedding_model == DEFAULT_EMBEDDER
    worker.close()


def test_a_run_finishes_its_looks_the_same_each_time_unless_it_is_stopped(data, detector):
    config = CONFIG.changed({"camera.every": 5, "detector.allow": "carton", "look.photos": "all"})

    def run(stop=False):
        pipeline = Pipeline(open_source(data / "office-lounge", config), config, detector)
        for count, _ in enumerate(pipeline.steps(max_frames=4), 1):
            if stop and count == 4:
                pipeline.stop.set()
        return pipeline.graph(), pipeline.mapper.wanted_looks(final=True)

    (graph, left), (again, _), (stopped, unanswered) = run(), run(), run(stop=True)
    box = labelled(graph, "box")[0]
    assert content(graph) == content(again) and graph.stats["looks"] and not graph.stats["looks_expired"] and not left
    assert graph.embedding_model == DEFAULT_EMBEDDER and box.embedding.shape == (768,)
    assert photo_of(graph, box.id).startswith(b"\xff\xd8")
    assert unanswered and labelled(stopped, "box") and not stopped.stats["looks"]
