"""What a run and `nopa doctor` make of input that contradicts itself, and of a run that finds nothing."""

import json
import re
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from faults import FAULTS, OPENGL
from rig import VGA, Rig, assert_crate, write_bag
from support import content

from nopa_ros import NopaError, SceneGraph2D, load_config, open_source, run
from nopa_ros.checks import check_install
from nopa_ros.cli.main import main
from nopa_ros.core import device
from nopa_ros.core.errors import Contradiction
from nopa_ros.core.pose import BODY_T_OPTICAL
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.pipeline import Pipeline
from nopa_ros.sources.base import Source
from nopa_ros.sources.selection import Undecoded

START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 200_000_000


class Frames(Source):
    def __init__(self, frames):
        super().__init__()
        self._frames, self.length = [replace(frame, index=index) for index, frame in enumerate(frames)], len(frames)

    def loaders(self):
        return (partial(Undecoded, f.stamp_ns, f.world_T_camera, lambda _, f=f: f) for f in self._frames)


class Model:
    """Like a real one, it needs colour and leaves out what scores too little."""

    needs_color, description = True, "a model"

    def __init__(self, graphs):
        self.graphs, self.calls = graphs, 0

    def detect(self, picture, config):
        self.calls += 1
        graph = self.graphs[picture.frame]
        return graph.subset(np.flatnonzero(graph.scores >= config.threshold(graph.usual_min_score)).tolist())


def graph_of(frames, detector, settings=None):
    pipeline = Pipeline(Frames(frames), load_config({"device": "cpu", **(settings or {})}), detector)
    list(pipeline.steps())
    return pipeline.graph()


def recorded(graphs, stamps=None, first=0):
    return RecordedDetector(dict(enumerate(graphs, first)), "test", stamps and dict(enumerate(stamps, first)))


@pytest.fixture(scope="module")
def graphs(small_walk):
    return [graph for _, graph in small_walk]


@pytest.fixture(scope="module")
def timed(frames):
    return [replace(frame, stamp_ns=START_NS + frame.index * PERIOD_NS) for frame in frames]


@pytest.mark.parametrize("name", ["OpenGL axes", "depth x1000", "empty depth"])
def test_the_model_is_not_run_on_input_that_is_refused(frames, graphs, name):
    model, (spoil, words) = Model(graphs), FAULTS[name]
    with pytest.raises(Contradiction, match=words):
        graph_of(spoil(frames), model)
    assert model.calls == 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pose: pose @ OPENGL,
        lambda pose: np.linalg.inv(pose @ BODY_T_OPTICAL.T),
        lambda pose: np.c_[pose[:, :3], pose[:, 3] * (1000, 1000, 1000, 1)],
    ],
    ids=["opengl", "inverted body", "millimetres"],
)
def test_the_setting_that_a_refusal_names_gives_the_right_map(scan, tmp_path, capsys, monkeypatch, spoil):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    spoilt, output = shutil.copytree(scan, tmp_path / "scan"), tmp_path / "graph.json"
    for path in spoilt.rglob("*.pose.txt"):
        np.savetxt(path, spoil(np.loadtxt(path)))
    detections = str(scan / "detections.noisy.jsonl")
    command = ["run", str(spoilt), "--detections", detections, "-o", str(output)]
    assert main(command) == 1 and not output.exists()
    settings = re.findall(r"camera\.\w+=\w+(?:\.\d+)?", capsys.readouterr().err)
    assert main(["doctor", str(spoilt)]) == 1 and settings[0] in capsys.readouterr().out
    options = [word for setting in settings for word in ("--set", setting)]
    assert main([*command, *options]) == 0 and main(["doctor", str(spoilt), *options]) == 0
    assert "poses belong together: " in capsys.readouterr().out
    right, mended = run(scan, load_config({"detections": detections})).objects, content(output)["objects"]
    np.testing.assert_allclose([item["centroid"] for item in mended], [item.centroid for item in right], atol=0.01)


@pytest.mark.parametrize(
    ("rig", "words"),
    [
        (Rig(frame="link"), "camera.frame_convention=body"),
        (Rig(units_per_m=10), "out of range.*camera.depth_scale"),
        (Rig(holes=(1, 0)), "depth image is empty"),
        (Rig(info=(("k", (262, 0, 160, 0, 262, 120, 0, 0, 1)),)), "about 321x241, not 640x480"),
        (Rig(info=(("k", (1050, 0, 639.5, 0, 1050, 479.5, 0, 0, 1)),), depth_info=False), "about 1280x960"),
    ],
)
def test_what_a_still_camera_shows_is_refused(tmp_path, capsys, rig, words):
    bag = write_bag(tmp_path / "bag", [rig])
    with pytest.raises(NopaError, match=words):
        run(bag, load_config({"detections": str(rig.write_detections(tmp_path / "d.jsonl"))}))
    assert main(["doctor", str(bag)]) == 1 and re.search(f"FAIL.*{words}", capsys.readouterr().out)


def test_a_region_of_interest_in_a_corner_is_no_fault(tmp_path):
    rig = Rig(camera=replace(VGA, width=320, height=240))

    def crop(_, messages):
        for info in (message for topic, message in messages.items() if topic.endswith("camera_info")):
            info.width, info.height, info.roi.width, info.roi.height = 640, 480, 320, 240

    bag = write_bag(tmp_path / "bag", [rig], edit=crop)
    assert_crate(run(bag, load_config({"detections": str(rig.write_detections(tmp_path / "d.jsonl"))})))


def test_stamps_find_the_lines_of_a_trimmed_recording(timed, graphs):
    stamps = [frame.stamp_ns for frame in timed]
    right = content(graph_of(timed[10:], recorded(graphs[10:])))
    assert content(graph_of(timed[10:], recorded(graphs, stamps))) == right and right["objects"]
    rounded = [stamp + 400_000 for stamp in stamps]
    assert content(graph_of(timed[10:], recorded(graphs, rounded, first=1))) == right


def test_stamps_that_fit_no_image(timed, graphs):
    with pytest.raises(NopaError, match=r"no frame could be fused.*is stamped"):
        graph_of(timed, recorded(graphs, [frame.stamp_ns + PERIOD_NS // 2 for frame in timed]))
    since_boot = [frame.stamp_ns - START_NS for frame in timed]
    assert content(graph_of(timed, recorded(graphs, since_boot))) == content(graph_of(timed, recorded(graphs)))
    with pytest.raises(Contradiction, match="another recording's"):
        graph_of(timed, recorded(graphs[::-1], since_boot))


@pytest.mark.parametrize(
    ("images", "lines", "first", "words"),
    [
        (slice(10, None), slice(None), 0, "add -10 to each"),
        (slice(60, None), slice(None), 0, "add -60 to each"),
        (slice(None), slice(None), 1, "add -1 to each"),
        (slice(None), slice(5, None), 0, "add 5 to each"),
        (slice(None), slice(None, None, -1), 0, "do not move with the camera"),
    ],
)
def test_without_stamps_the_boxes_show_their_frames(timed, graphs, images, lines, first, words):
    with pytest.raises(Contradiction, match=words):
        graph_of(timed[images], recorded(graphs[lines], first=first))


def test_a_recording_that_has_lost_its_end_keeps_its_lines(timed, graphs):
    assert graph_of(timed[:-1], recorded(graphs)).objects and graph_of(timed[:100], recorded(graphs)).objects


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda boxes: boxes * 2, "larger images"),
        (lambda boxes: boxes * 1.2, "larger images"),
        (lambda boxes: boxes[:, [1, 0, 3, 2]], "x and y swapped"),
        (lambda boxes: boxes * 0.8, "smaller images"),
        (lambda boxes: boxes / 2, "smaller images: they reach 64x48, and the images are 128x96"),
        (lambda boxes: boxes / (128, 96, 128, 96), "normalised"),
    ],
)
def test_boxes_at_another_scale(frames, graphs, change, words):
    with pytest.raises(Contradiction, match=words):
        graph_of(frames, recorded([replace(graph, boxes=change(graph.boxes)) for graph in graphs]))


def test_boxes_that_overshoot_every_edge_are_no_fault(frames, graphs):
    def grown(boxes):
        return boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * (-0.2, -0.2, 0.2, 0.2)

    assert graph_of(frames, recorded([replace(graph, boxes=grown(graph.boxes)) for graph in graphs])).objects


def test_doctor_checks_recorded_detections(scan, tmp_path, capsys):
    lines = [json.loads(line) for line in (scan / "detections.noisy.jsonl").read_text().splitlines()]
    for change, words in (
        (lambda x1, y1, x2, y2: [2 * x1, 2 * y1, 2 * x2, 2 * y2], "larger images"),
        (lambda x1, y1, x2, y2: [x1, y1, x2 - x1, y2 - y1], "not x, y, w, h"),
    ):
        changed = [line | {"objects": [o | {"box": change(*o["box"])} for o in line["objects"]]} for line in lines]
        (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, changed)))
        assert main(["doctor", str(scan), "--detections", str(tmp_path / "d.jsonl")]) == 1
        assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("label", "score", "settings", "words"),
    [
        ("crate", 0.0, {}, "the detector found nothing in 4 frames"),
        ("crate", 0.45, {}, r"under detector.min_score \(0.7\); the best was 0.450"),
        ("crate", 0.9, {"detector.allow": "cup"}, "filtered out by detector.allow; the detector found crate"),
        ("crate", 0.9, {"detector.ignore": "crate"}, "filtered out by detector.ignore"),
        ("crate", 0.9, {"fusion.min_depth_m": 3}, "no depth inside the boxes"),
        ("crate", 0.9, {}, r"too few sightings.*fusion.min_sightings \(3\)"),
        ("person", 0.9, {}, "only classes in fusion.moving_classes"),
    ],
)
def test_a_run_with_no_objects_says_why(tmp_path, label, score, settings, words):
    frames = list(open_source(write_bag(tmp_path / "bag", [Rig()]), load_config()).frames())
    graphs = [SceneGraph2D.of([label], [score], Rig().detections.boxes), *[SceneGraph2D.of([], [], [])] * 3]
    for detector in [Model(graphs), recorded(graphs)][: 2 if score else 1]:
        graph = graph_of(frames, detector, settings)
        assert not graph.objects and re.search(words, graph.stats["why_empty"])


@pytest.fixture
def old_gpu(monkeypatch):
    """What torch reports of a GPU that it has no kernels for."""
    real_ones = torch.ones

    def ones(*size, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCUDA kernel...")
        return real_ones(*size, device=device, **options)

    answers = {"is_available": True, "device_count": 1, "get_device_name": "GTX 1060"}
    for name, answer in (answers | {"get_device_capability": (6, 1), "get_arch_list": ["sm_75", "sm_80"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch, "ones", ones)
    for cached in (caches := (device.gpu_fault, device._best_device)):
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


def test_a_gpu_that_cannot_run_torch(old_gpu, monkeypatch):
    warnings = []
    monkeypatch.setattr(device.log, "warning", lambda text, *values: warnings.append(text % values))
    assert device.pick_device("auto").type == "cpu" and "GTX 1060 (sm_61) is too old" in warnings[0]
    with pytest.raises(NopaError, match=r"device is cuda, but GTX 1060.*built for sm_75, sm_80"):
        device.pick_device("cuda")
    assert any(not finding.ok and "uses the CPU" in finding.text for finding in check_install())
