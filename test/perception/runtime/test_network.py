"""Every network on a GPU with default settings: on the pretend one everywhere, and on a real one where there is one."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers
from perception.pictures import smooth_image
from perception.pretend_gpu import PretendGpu
from perception.tiny_models import GUIDE, save_tiny, tiny_egtr, tiny_model
from support import content
from torch import nn

from nopa_ros import Picture, load_config, load_detector
from nopa_ros.bench.handheld import Walk
from nopa_ros.core.device import pick_device
from nopa_ros.core.vocabulary import Term, Vocabulary
from nopa_ros.perception.detector import detect_all
from nopa_ros.perception.detectors.egtr.detector import EgtrDetector
from nopa_ros.perception.namers.embedder import Embedder
from nopa_ros.perception.namers.segmenter import Segmenter
from nopa_ros.perception.runtime import cuda_graphs
from nopa_ros.perception.runtime.gpu_weights import fold_batch_norms
from nopa_ros.perception.runtime.network import Network
from nopa_ros.perception.runtime.preprocess import Preprocessor, Scaling
from nopa_ros.perception.runtime.recipe import Recipe
from nopa_ros.pipeline import Pipeline

ON_CPU, ON_CUDA = {"device": "cpu", "detector.backend": "torch"}, {"device": "cuda"}
NAMES = Vocabulary(Term(name, name) for name in ("cup", "door", "lamp"))
IMAGES = [smooth_image(60, 90, seed) for seed in range(8)]
PICTURES = [Picture(rgb, 0, 0) for rgb in IMAGES]
DETECTORS = ["owlvit", "owlv2", "detr", "padded detr", "yolos", "rt_detr", "egtr"]
#: Each anchor of this RT-DETR becomes a query, so that no near tie decides which do.
OPTIONS = {"padded detr": GUIDE, "rt_detr": {"queries": 21, "size": {"height": 32, "width": 32}}}
no_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(params=[PretendGpu, pytest.param(nullcontext, marks=no_cuda)], ids=["pretend", "cuda"])
def any_gpu(request):
    return request.param


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives a small detector of a family, and its settings."""
    folders = {}

    def make(family, settings):
        if family == "egtr":
            config = load_config({"detector.min_score": 0, **settings})
            return EgtrDetector(tiny_egtr(), config), config.detector
        if family not in folders:
            folders[family] = folder = tmp_path_factory.mktemp("model")
            if "owl" in family:
                save_tiny(family, folder)
            else:
                tiny_model(family.split()[-1], folder, lively=True, **OPTIONS.get(family, {}))
        config = load_config({"model": str(folders[family]), "detector.min_score": 0, **settings})
        return load_detector(config, NAMES), config.detector

    return make


def assert_alike(found, expected, score_error, box_error_px, share=1):
    """That share of the expected detections is there. In float16, a near tie may go the other way."""
    matches = []
    for ours, theirs in zip(found, expected, strict=True):
        near = np.abs(theirs.boxes[:, None] - ours.boxes).max(2) <= box_error_px
        near &= np.abs(theirs.scores[:, None] - ours.scores) <= score_error
        matches += (near & (np.array(theirs.labels)[:, None] == np.array(ours.labels))).any(1).tolist()
    assert len(matches) > len(found) and np.mean(matches) >= share


@pytest.mark.parametrize("family", DETECTORS)
def test_a_batch_on_the_gpu_gives_what_the_cpu_gives_one_by_one(load, any_gpu, family, caplog):
    exact, config = load(family, ON_CPU)
    expected = detect_all(exact, PICTURES[:6], config)
    with any_gpu():
        detector, _ = load(family, ON_CUDA)
        found = [*detect_all(detector, PICTURES[:3], config), *detect_all(detector, PICTURES[3:6], config)]
    assert exact.batch_size == 1 and detector.batch_size >= 3
    assert detector.description.endswith("(torch, float16, CUDA graphs)") and not caplog.text
    assert_alike(found, expected, score_error=0.01, box_error_px=0.5, share=0.85)


@pytest.mark.parametrize("family", DETECTORS)
def test_a_batch_takes_one_upload_of_bytes_one_fetch_and_few_launches(load, family):
    with PretendGpu() as gpu:
        detector, config = load(family, ON_CUDA)
        detect_all(detector, PICTURES[:3], config)
        gpu.counts.clear()
        detect_all(detector, PICTURES[3:6], config)
    launches, replays = gpu.counts.pop("launches"), gpu.counts.pop("replays")
    assert gpu.counts == {"pinned uploads": 1, "pinned uploads of torch.uint8": 1, "fetches": 1}
    assert launches < 20 and replays <= 2
    assert gpu.dtypes["linear"] == {torch.float16} and "batch_norm" not in gpu.dtypes and "rsqrt" not in gpu.dtypes
    assert "owl" not in family or not any("bicubic" in name for name in gpu.dtypes)


@pytest.mark.parametrize("family", ["owlvit", "owlv2"])
def test_a_card_searches_the_tiles_of_two_pictures_in_one_more_batch_and_finds_what_a_cpu_does(load, family):
    pictures, exact = (
        [Picture(smooth_image(300, 400, seed), 0, 0) for seed in (0, 1)],
        {"detector.half_precision": "off"},
    )
    plain, expected = (
        detect_all(detector, pictures, config)
        for detector, config in (load(family, ON_CPU | exact | {"effort": effort}) for effort in ("usual", "high"))
    )
    with PretendGpu() as gpu:
        gpu.card.is_integrated = False
        detector, config = load(family, ON_CUDA | exact)
        detect_all(detector, pictures[::-1], config)
        gpu.counts.clear()
        found = detect_all(detector, pictures, config)
    launches, replays = gpu.counts.pop("launches"), gpu.counts.pop("replays")
    assert gpu.counts == {"pinned uploads": 2, "pinned uploads of torch.uint8": 2, "fetches": 2}
    assert launches < 40 and replays <= 4 and detector.description.endswith("CUDA graphs), with tiles")
    assert len(expected[0].labels) > len(plain[0].labels)
    assert_alike(found, expected, score_error=2e-3, box_error_px=0.5, share=0.98)


def test_relations_from_a_batch_are_those_of_each_picture(load):
    exact, config = load("egtr", ON_CPU)
    with PretendGpu():
        found = detect_all(load("egtr", ON_CUDA | {"detector.half_precision": "off"})[0], PICTURES[:3], config)
    for ours, theirs in zip(found, detect_all(exact, PICTURES[:3], config), strict=True):
        assert len(ours.relations) == 20
        np.testing.assert_allclose(*([r.score for r in graph.relations] for graph in (ours, theirs)), atol=1e-4)


def test_new_names_thresholds_and_sizes_reach_a_recorded_detector(load, any_gpu):
    def detections(settings):
        detector, config = load("owlvit", settings | {"detector.half_precision": "off"})
        found = [detector.detect(PICTURES[0], config)]
        detector.look_for(Vocabulary(Term(name, "one kind") for name in ("sofa", "bed", "tv")))
        found.append(detector.detect(PICTURES[0], config))
        stricter = config.model_copy(update={"min_score": float(found[-1].scores[1:3].mean())})
        found.append(detector.detect(PICTURES[0], stricter))
        sizes = (90, 60), (60, 90), (120, 180), (90, 60)
        return found + detect_all(detector, [Picture(smooth_image(*size), 0, 0) for size in sizes], config)

    expected = detections(ON_CPU)
    with any_gpu():
        found = detections(ON_CUDA)
    assert len(found[2].labels) == 2
    assert_alike(found, expected, score_error=2e-3, box_error_px=0.1, share=0.98)
    np.testing.assert_allclose(found[0].people, expected[0].people, atol=0.1)


def test_the_embedder_takes_any_number_of_crops_in_few_recordings(tmp_path, any_gpu, caplog):
    caplog.set_level("INFO", "nopa")
    save_tiny("siglip", tmp_path)
    crops = [smooth_image(20 + 3 * seed, 50 - seed, seed) for seed in range(19)]
    expected = Embedder(load_config(ON_CPU), str(tmp_path)).embed_images(crops)
    with any_gpu() as pretend:
        embedder = Embedder(load_config(ON_CUDA), str(tmp_path))
        for count in (19, 1, 2, 7):
            np.testing.assert_allclose(embedder.embed_images(crops[-count:]), expected[-count:], atol=3e-3)
    assert np.abs(expected[0] - expected[1]).max() > 0.03
    assert len(caplog.messages) == 1 and caplog.messages[0].startswith("tracing")
    assert not pretend or len(pretend.graphs) == 3


def test_the_segmenter_gives_the_same_masks(any_gpu, caplog):
    def segment(settings):
        torch.manual_seed(0)
        layout = transformers.Sam2Config(prompt_encoder_config={"image_size": 128})
        backbone = layout.vision_config.backbone_config
        backbone.image_size, backbone.blocks_per_stage, backbone.global_attention_blocks = [128, 128], [1] * 4, []
        layout.vision_config.backbone_feature_sizes = [[32, 32], [16, 16], [8, 8]]
        segmenter = Segmenter(transformers.Sam2Model(layout), load_config(settings))
        return [segmenter.segment(rgb, np.array([[5, 5, 40, 50], [30, 10, 80, 40]])) for rgb in IMAGES[:2]][1]

    expected, expected_qualities = segment(ON_CPU)
    with any_gpu():
        masks, qualities = segment(ON_CUDA)
    assert (masks == expected).mean() > 0.98 and 0.02 < expected.mean() < 0.98 and not caplog.text
    np.testing.assert_allclose(qualities, expected_qualities, atol=0.01)


def test_a_later_start_on_the_gpu_needs_neither_transformers_nor_openvino(load, tmp_path, any_gpu, monkeypatch):
    def start():
        detector, config = load("owlvit", ON_CUDA)
        embeddings = Embedder(load_config(ON_CUDA), str(tmp_path / "siglip")).embed_images(IMAGES[:2])
        return detector.detect(PICTURES[0], config).scores.tolist(), embeddings.tolist()

    save_tiny("siglip", tmp_path / "siglip")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with any_gpu():
        first = start()
        with monkeypatch.context() as without:
            for module in ("transformers", "nopa_ros.perception.runtime.openvino_runner"):
                without.setitem(sys.modules, module, None)
            assert start() == first
        traces = list(tmp_path.glob("nopa/*.pt"))
        for trace in traces:
            trace.write_bytes(trace.read_bytes()[:-1000])
        assert len(traces) == 2 and start() == first


def test_a_network_that_cannot_be_traced_is_recorded_all_the_same(load, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(torch.jit, "trace", None)
    with PretendGpu():
        detector, config = load("owlvit", ON_CUDA)
        assert detector.detect(PICTURES[0], config).labels
    assert "CUDA graphs" in detector.description and not list(tmp_path.glob("nopa/*.pt"))


def test_a_whole_run_takes_the_tuned_path_and_repeats(tmp_path, any_gpu, caplog):
    for family in ("owlvit", "siglip"):
        save_tiny(family, tmp_path / family)
    models = {"model": str(tmp_path / "owlvit"), "look.embedder": str(tmp_path / "siglip")}
    config = load_config(ON_CUDA | models | {"detector.names": "cup, door"})

    def run():
        walk = Walk(seconds=3, laps_s=60, rate_hz=5)
        with walk.with_true_boxes():
            pipeline = Pipeline(walk, config)
            assert len(list(pipeline.steps())) > 8
        return pipeline.graph()

    with any_gpu() as pretend:
        first, second = run(), run()
    assert first.stats["detector"].endswith("(torch, float16, CUDA graphs)") and first.stats["looks"] > 0
    assert first.objects and content(first) == content(second) and "network" not in caplog.text
    assert not pretend or (pretend.counts["replays"] > 4 and pretend.counts["waits"] <= 1)  # the test of the device


class Shades(nn.Module):
    """Gives each image's mean shade, times `gain`, after passing it through `step`."""

    def __init__(self, step=lambda shades: shades, gain=1.0):
        super().__init__()
        self.step, self.gain = step, nn.Parameter(torch.tensor([[gain]]))

    def forward(self, pixels):
        return (self.step(pixels.mean((1, 2, 3))[:, None]) @ self.gain,)


def shades_from(model, **settings):
    prepare = Preprocessor(Scaling([0.0], [1.0], 1), pick_device("cuda"))
    network = Network(Recipe(model.eval), prepare, load_config(settings).detector, (1, 4))

    def run(*shades, side=4):
        return network([np.full((side, side, 3), shade, np.uint8) for shade in shades], (side, side))[:, 0].tolist()

    return run, network


@pytest.mark.parametrize(
    "step",
    [
        lambda shades: shades if shades.sum() > 0 else -shades,
        lambda shades: shades * torch.tensor([1], device=shades.device),
        lambda shades: shades[shades >= 0][:, None],
    ],
    ids=["waits", "uploads", "has no fixed shape"],
)
def test_a_network_that_cannot_be_recorded_says_so_once_and_runs_plain(any_gpu, caplog, step):
    with any_gpu() as pretend:
        run, network = shades_from(Shades(step))
        assert [run(3), run(5, 7), run(9, side=6)] == [[3], [5, 7], [9]]
        assert torch.rand(2, device="cuda").max() < 1
        assert not pretend or (pretend.random_numbers_work and not pretend.open_pools)
        run, other = shades_from(Shades())
        assert [run(3), run(5)] == [[3], [5]]
    (warning,) = caplog.messages
    assert "cannot be recorded" in warning and "previous error" not in warning
    assert "graphs" not in network.description and "graphs" in other.description


@pytest.mark.parametrize(
    ("model", "gain"),
    [(lambda: Shades(gain=1000.0), 1000), (lambda: Shades(gain=1e6), 1e6), (lambda: Shades(torch.Tensor.float), 1)],
    ids=["overflows on a later image", "has a weight beyond it", "mixes types"],
)
def test_a_network_that_does_not_bear_float16_says_so_once_and_runs_in_float32(any_gpu, caplog, model, gain):
    with any_gpu():
        run, network = shades_from(model())
        assert [run(2), run(200, 4), run(100)] == [[2 * gain], [200 * gain, 4 * gain], [100 * gain]]
    (warning,) = caplog.messages
    assert "float16" in warning and network.description.endswith("(torch, float32, CUDA graphs)")


def test_other_errors_are_not_blamed_on_float16(caplog):
    def run_out_of_memory(_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with PretendGpu():
        run, network = shades_from(Shades(run_out_of_memory))
        with pytest.raises(torch.OutOfMemoryError):
            run(1)
    assert "float16, CUDA graphs" in network.description and not caplog.text


@pytest.mark.parametrize("family", ["owlvit", "grounding-dino"])
def test_torch_on_a_cpu_takes_bfloat16_when_asked(tmp_path, family):
    save_tiny(family, tmp_path)
    best = {}
    for half in ("off", "on"):
        config = load_config(
            ON_CPU | {"model": str(tmp_path), "detector.half_precision": half, "detector.min_score": 0}
        )
        detector = load_detector(config, NAMES)
        best[half] = detector.detect(PICTURES[0], config.detector).scores.max()
    assert detector.description.endswith("(torch, bfloat16)") and 0 < abs(best["on"] - best["off"]) < 0.05


def test_plain_float32_can_still_be_had():
    with PretendGpu() as gpu:
        run, network = shades_from(Shades(), **{"detector.backend": "torch", "detector.half_precision": "off"})
        assert run(7) == [7]
    assert network.description == "cuda (torch, float32)" and not gpu.graphs


def test_ever_new_sizes_keep_few_recordings(any_gpu, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_MAX_RECORDINGS", 3)
    with any_gpu():
        run, network = shades_from(Shades())
        sides = 1, 2, 3, 4, 3, 4, 5, 1
        assert [run(side, side=side) for side in sides] == [[side] for side in sides]
    assert 0 < len(network._graphs._recordings) <= 3


def test_a_recording_that_fails_spoils_no_earlier_one(any_gpu, caplog):
    with any_gpu():
        run, _ = shades_from(Shades(lambda shades: shades if len(shades) == 1 or shades.sum() > 0 else -shades))
        assert [run(3), run(5, 7), run(9)] == [[3], [5, 7], [9]]
    assert len(caplog.messages) == 1


@pytest.mark.parametrize("family", ["detr", "rt_detr", "timm"])
@torch.no_grad()
def test_folding_batch_norms_changes_no_output(tmp_path, family):
    if family == "timm":
        model = pytest.importorskip("timm").create_model("resnet26", num_classes=0, global_pool="").eval()
    else:
        model = tiny_model(family, tmp_path, queries=84, lively=True)[0]  # as many as RT-DETR has anchors
    for name, statistic in model.named_buffers():
        if "running" in name:
            statistic.uniform_(0.5, 2)
    pixels = torch.randn(1, 3, 64, 64)
    before = model(pixels)[0].sort(-2).values
    assert fold_batch_norms(model) > 10 and not any("running" in name for name, _ in model.named_buffers())
    torch.testing.assert_close(model(pixels)[0].sort(-2).values, before, atol=1e-4, rtol=1e-3)


def test_a_compiled_network_is_compiled_once_and_without_torchs_own_graphs(load, monkeypatch):
    """Those overwrite what a model keeps between runs. Making kernels takes minutes, so only the tracing is real."""
    compile_model, compiled = torch.compile, []

    def trace_only(model, *, dynamic):
        return compile_model(model, dynamic=dynamic, backend=lambda graph, _: compiled.append(graph) or graph)

    monkeypatch.setattr(torch, "compile", trace_only)
    detector, config = load("owlvit", {"device": "cpu", "detector.backend": "compile"})
    found, at_first = [detector.detect(PICTURES[0], config)], len(compiled)
    found += detect_all(detector, PICTURES[1:3], config)
    assert len(compiled) == at_first > 0
    assert_alike(found, detect_all(load("owlvit", ON_CPU)[0], PICTURES[:3], config), 1e-4, 0.01)


@no_cuda
@pytest.mark.parametrize("family", ["owlvit", "egtr"])
def test_a_compiled_network_is_replayed(load, family):
    detector, config = load(family, ON_CUDA | {"detector.backend": "compile"})
    found, exact = [detector.detect(picture, config) for picture in PICTURES], load(family, ON_CPU)[0]
    assert detector.description.endswith("(torch, float16, compiled, CUDA graphs)")
    assert_alike(found, detect_all(exact, PICTURES, config), score_error=0.01, box_error_px=0.5, share=0.85)
