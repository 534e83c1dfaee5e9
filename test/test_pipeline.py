"""Batches and threads change nothing in the result, and hide neither an error nor any time."""

import threading
import time
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import pytest
from support import content

from nopa_ros import load_config, look_rounds, pipeline
from nopa_ros.core import stopwatch
from nopa_ros.core.errors import FrameError
from nopa_ros.core.look import Look
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.perception.loading import load_second_look
from nopa_ros.perception.namers.image_store import ImageStore, to_jpeg
from nopa_ros.sources.base import Source
from nopa_ros.sources.selection import Undecoded

FRAMES = 60


class Walk(Source):
    """Each image holds its frame's number. `faults` has what decoding raises, by that number."""

    def __init__(self, samples, faults):
        super().__init__()
        self._samples, self._faults, self.length, self.decoded = samples, faults, len(samples), []

    def loaders(self):
        return (partial(Undecoded, f.stamp_ns, f.world_T_camera, partial(self._decode, f)) for f, _ in self._samples)

    def _decode(self, frame, with_color):
        self.decoded.append(frame.index)
        if frame.index in self._faults:
            raise self._faults[frame.index]
        return replace(frame, color=np.full_like(frame.color, frame.index))


class Guesser:
    needs_color, description = True, "the simulator's boxes, as guesses"

    def __init__(self, samples, batch_size):
        self._graphs = [replace(graph, usual_min_score=0.4) for _, graph in samples]
        self.batch_size, self.batches = batch_size, []

    def detect(self, picture, config):
        return self.detect_batch([picture.color], config)[0]

    def detect_batch(self, images, config):
        self.batches.append(len(images))
        return [self._graphs[image[0, 0, 0]] for image in images]


class Looker:
    """Its embedding of a view says which frame that is from."""

    embedding_model, needs_color = "stamps", True

    def __init__(self, max_bytes=1 << 28):
        self.images, self.kept, self.kept_at_answers = ImageStore(max_bytes), 0, []

    def prepare(self):
        pass

    def capacity(self):
        return self.images.capacity()

    def remember(self, *image):
        self.images.add(*image)
        self.kept += 1

    def batches(self, requests):
        return [[request] for request in requests]

    def answer(self, requests):
        (request,) = requests
        self.kept_at_answers.append(self.kept)
        image = self.images.get(request.camera_name, request.stamp_ns)
        if not image:
            return [Look(request)]
        return [
            Look(request, np.eye(FRAMES)[image.rgb()[0, 0, 0]], {"chair": 0.3}, photo=to_jpeg(image.rgb()[:8, :8], 80))
        ]


@pytest.fixture
def make(samples, monkeypatch):
    monkeypatch.setattr(look_rounds, "_PATIENCE", 4)
    monkeypatch.setattr(look_rounds, "_ROUND", 8)

    def make(batch_size=1, faults=(), looker=None, settings=()):
        monkeypatch.setattr(pipeline, "load_second_look", lambda *_: looker or Looker())
        config = load_config({"device": "cpu", "camera.select": "off", **dict(settings)})
        return pipeline.Pipeline(Walk(samples[:FRAMES], dict(faults)), config, Guesser(samples, batch_size))

    return make


def graph_of(run, max_frames=None):
    list(run.steps(max_frames))
    return run.graph()


def test_the_graph_does_not_depend_on_the_batch_size(make):
    looker, faults = Looker(), {13: FrameError("bad_image", "torn")}
    single, batched = make(1, faults), make(8, faults, looker)
    graph = graph_of(batched)
    assert content(graph) == content(graph_of(single)) and any(item.embedding is not None for item in graph.objects)
    assert batched.detector.batches == [8] * 7 + [3] and graph.stats["drops"] == {"bad_image": 1}
    assert looker.kept_at_answers[0] < looker.kept_at_answers[-1] == graph.stats["keyframes"]
    assert graph.stats["looks"] == len(looker.kept_at_answers) and not batched.mapper.wanted_looks(final=True)
    assert not graph.stats["looks_expired"]


def test_saved_detections_give_the_same_graph_without_the_models(make, samples, tmp_path, monkeypatch):
    run, path = make(), tmp_path / "detections.jsonl"
    path.write_bytes(b"".join(run.recorded(run.steps())))
    monkeypatch.setattr(pipeline, "load_second_look", load_second_look)

    def replayed(settings):
        config = run.config.changed({"detections": str(path), **settings})
        again = pipeline.Pipeline(Walk(samples[:FRAMES], {}), config)
        assert isinstance(again.detector, RecordedDetector)
        return graph_of(again)

    assert content(replayed({})) == content(run.graph()) and run.graph().stats["looks"] > 10
    assert all(item.embedding is None for item in replayed({"look.enabled": "off"}).everything)


def test_photos_that_were_not_checked_for_people_are_replayed_only_on_request(make, samples, tmp_path, monkeypatch):
    run, path = make(settings={"look.photos": "all"}), tmp_path / "detections.jsonl"
    path.write_bytes(b"".join(run.recorded(run.steps(20))))
    monkeypatch.setattr(pipeline, "load_second_look", load_second_look)
    for photos in ("all", "no_people", "off"):
        config = run.config.changed({"detections": str(path), "look.photos": photos})
        graph = graph_of(pipeline.Pipeline(Walk(samples[:20], {}), config))
        assert graph.stats["looks"] and any(item.photo for item in graph.everything) == (photos == "all")


def test_views_wait_no_longer_than_their_images_are_kept(make, monkeypatch):
    monkeypatch.setattr(look_rounds, "_PATIENCE", 300)
    roomy, small = Looker(), Looker(30 * len(to_jpeg(np.zeros((320, 424, 3), np.uint8), 92)))
    graph_of(make(looker=roomy))
    keyframes = graph_of(make(looker=small)).stats["keyframes"]
    assert small.kept_at_answers[0] <= 24 < 30 < roomy.kept_at_answers[0] == keyframes


def test_a_fault_beyond_the_last_frame_wanted_is_not_counted(make):
    stats = graph_of(make(4, {10: FrameError("bad_image", "torn")}), max_frames=10).stats
    assert (stats["frames_fused"], stats["frames_dropped"]) == (10, 0)


def test_a_stop_ends_the_threads_which_were_only_a_little_ahead(make):
    run, before = make(4), set(threading.enumerate())
    for frame, _ in run.steps():
        if frame.index == 30:
            run.stop.set()
    assert set(threading.enumerate()) <= before and run.graph().stats["frames_fused"] == 31
    assert 31 < len(run.source.decoded) <= 31 + 2 * 4 + 8 + 4


@pytest.mark.parametrize("batch_size", [1, 8])
def test_a_bug_in_decoding_ends_the_run_after_the_frames_before_it(make, batch_size):
    run = make(batch_size, {45: ZeroDivisionError()})
    with pytest.raises(ZeroDivisionError):
        list(run.steps())
    assert run.graph().stats["frames_fused"] == 45


@pytest.mark.parametrize("method", ["remember", "answer"])
def test_a_bug_in_the_second_look_ends_the_run(make, method):
    setattr(looker := Looker(), method, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(make(looker=looker).steps())


def test_the_stages_add_up_to_the_wall_time(make):
    before = time.perf_counter()
    run = make(4)
    made = time.perf_counter()
    list(run.steps())
    stepped = time.perf_counter()
    stats = run.graph().stats
    assert stepped - made < sum(stats["stage_seconds"].values()) == stats["wall_seconds"] < time.perf_counter() - before
    stages = "start decoding input_check detector fusion choosing_looks second_looks graph other"
    assert set(stats["stage_seconds"]) == set(stages.split())


def test_a_stage_inside_another_takes_its_time_from_it(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", count().__next__)
    watch = stopwatch.Stopwatch("rest")
    with watch.stage("outer"):
        assert list(watch.timed("inner", "ab")) == ["a", "b"]
    assert watch.seconds() == {"rest": 2, "outer": 4, "inner": 3}
