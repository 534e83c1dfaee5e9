"""RT-DETR-EGTR against the outputs of FROSS's own classes on synthetic weights."""

import json
import shutil
import zlib

import numpy as np
import pytest
import torch
from perception.pretend_gpu import PretendGpu
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from nopa_ros import NopaError, Picture, load_config, load_detector
from nopa_ros.perception.detectors.egtr.detector import load_model
from nopa_ros.perception.detectors.egtr.labels import VOCABULARIES
from nopa_ros.perception.detectors.egtr.model import Egtr
from nopa_ros.perception.detectors.egtr.weights import load_weights
from nopa_ros.perception.runtime.preprocess import IMAGENET, Preprocessor

TORCH = {"device": "cpu", "detector.backend": "torch"}


def synthetic_weights(folder):
    """The golden data's recipe: uniform numbers seeded by each tensor's name."""
    state = {}
    for key, about in json.loads((folder / "state_dict_keys.json").read_text()).items():
        shape = about["shape"]
        u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
        if key.endswith("num_points_scale"):
            u = np.full(shape, 0.25)
        elif key.endswith("triplet_dist"):
            u = 2 * u
        elif len(shape) in (2, 4):
            u = u * np.sqrt((4 if len(shape) == 4 else 3) / np.prod(shape[1:]))
        else:
            u = 1 + 0.25 * u if key.endswith(("weight", "running_var")) else 0.02 * u
        state[key] = torch.tensor(u, dtype=torch.float32)
    return state


def full_model(folder):
    model = Egtr(json.loads((folder / "config.json").read_text()))
    load_weights(model, synthetic_weights(folder))
    return model.eval()


@pytest.mark.parametrize("name", ["tiny", "full-3RScan20"])
@torch.inference_mode()
def test_golden_outputs(data, name):
    folder = data / "egtr" / name
    model, golden = load_model(folder) if name == "tiny" else full_model(folder), np.load(folder / "golden.npz")
    pixels = Preprocessor(IMAGENET, torch.device("cpu"))([golden["image_rgb"]], model.size)
    np.testing.assert_allclose(pixels[0], golden["pixel_values"].reshape(pixels.shape[1:]), atol=1e-5)
    (logits,), (boxes,), roles = model(pixels)
    true_boxes, kept = golden["pred_boxes"].reshape(-1, 4), golden["pred_rel"].shape[-2]
    order = linear_sum_assignment(cdist(true_boxes, boxes))[1]  # near ties may swap late queries
    assert order[:kept].tolist() == list(range(kept))
    predicates, connected = model.head(roles[:, :kept], logits[None, :kept].argmax(2))
    for key, ours in {
        "logits": logits[order],
        "pred_boxes": boxes[order],
        "pred_rel": predicates,
        "pred_connectivity": connected,
    }.items():
        np.testing.assert_allclose(ours, golden[key].reshape(ours.shape), rtol=0, atol=1e-4, err_msg=key)


def test_float16_on_a_gpu_keeps_the_golden_boxes(data, caplog):
    config = load_config({"model": str(data / "egtr/tiny"), "detector.min_score": 0, "device": "cuda"})
    golden = np.load(data / "egtr/tiny/golden.npz")
    with PretendGpu():
        graph = load_detector(config).detect(Picture(golden["image_rgb"], 0, 0), config.detector)
    centres, sizes = np.hsplit(golden["pred_boxes"].reshape(30, 4), 2)
    errors_px = cdist(96 * np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1), graph.boxes, "chebyshev")
    assert (errors_px.min(1) < 0.5).mean() >= 0.9 and len(graph.relations) == 20 and not caplog.text


def test_the_visual_genome_checkpoint_loads_with_its_names(data):
    names = json.loads((data / "egtr/labels.json").read_text())
    assert VOCABULARIES[full_model(data / "egtr/full-VG").counts] == (
        tuple(names["VG"]["objects"]),
        tuple(names["VG"]["predicates"]),
    )
    assert VOCABULARIES[20, 7] == (tuple(names["3RScan20"]["objects"]), tuple(names["3RScan20"]["predicates"]))


@pytest.fixture
def release(data, tmp_path):
    """The tiny checkpoint, nested as the released ones are."""
    run = tmp_path / "3RScan20/egtr__RT-DETR__3RScan20__last.pth/batch__6/version_0"
    (run / "checkpoints").mkdir(parents=True)
    shutil.copyfile(data / "egtr/tiny/config.json", run / "config.json")
    shutil.copyfile(
        next((data / "egtr/tiny/checkpoints").iterdir()), run / "checkpoints/epoch=10-validation_loss=1.00.ckpt"
    )
    for stale in ("epoch=09-validation_loss=0.50.ckpt", "last.ckpt"):
        (run / "checkpoints" / stale).write_bytes(b"not this one")
    return run


@pytest.mark.parametrize("form", ["run", "top", "zip", "fastest backend"])
def test_boxes_and_the_top_20_relations(data, release, tmp_path, form):
    golden, path = np.load(data / "egtr/tiny/golden.npz"), tmp_path / "3RScan20"
    path = {"run": release, "zip": shutil.make_archive(tmp_path / "weights", "zip", tmp_path, "3RScan20")}.get(
        form, path
    )
    probabilities = torch.tensor(golden["logits"]).reshape(30, -1).softmax(1).numpy()
    scores = probabilities.max(1)
    threshold = float(np.sort(scores)[-9:-7].mean())
    settings = {"detector.backend": "auto"} if form == "fastest backend" else {}
    config = load_config(
        {**TORCH, **settings, "model": str(path), "detector.min_score": threshold, "detector.half_precision": "off"}
    )
    graph = load_detector(config).detect(Picture(golden["image_rgb"], 0, 0), config.detector)

    keep, (classes, predicates) = np.flatnonzero(scores > threshold), VOCABULARIES[20, 7]
    centres, sizes = np.hsplit(golden["pred_boxes"].reshape(30, 4)[keep], 2)
    assert graph.labels == [classes[i] for i in probabilities[keep].argmax(1)]
    np.testing.assert_allclose(
        graph.boxes, 96 * np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1), atol=0.02
    )
    joint = (golden["pred_rel"].reshape(30, 30, 7) * golden["pred_connectivity"].reshape(30, 30, 1))[np.ix_(keep, keep)]
    pairs = [
        (joint[s, o].max() * scores[keep[s]] * scores[keep[o]], s, o) for s in range(8) for o in range(8) if s != o
    ]
    assert {r[:3] for r in graph.relations} == {
        (s, o, predicates[joint[s, o].argmax()]) for _, s, o in sorted(pairs)[-20:]
    }


def edit_weights(run, change):
    (file,) = run.glob("checkpoints/epoch=10*")
    checkpoint = torch.load(file, weights_only=True)
    change(checkpoint["state_dict"])
    torch.save(checkpoint, file)


def edit_config(run, change):
    config = json.loads((run / "config.json").read_text())
    change(config)
    (run / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda run: (run / "config.json").unlink(), "lacks the config.json"),
        (lambda run: shutil.rmtree(run / "checkpoints"), "checkpoints/epoch"),
        (lambda run: next(run.glob("checkpoints/epoch=10*")).write_bytes(b"PK\3\4"), "cut short"),
        (
            lambda run: edit_weights(run, lambda state: state.pop("model.egtr_head.triplet_dist")),
            "triplet_dist is missing",
        ),
        (lambda run: edit_weights(run, lambda state: state.update(trap=shutil.Error())), "never unpickled"),
        (lambda run: edit_config(run, lambda config: config.pop("num_queries")), "num_queries"),
        (
            lambda run: edit_config(run, lambda config: config.update(num_rel_labels=50)),
            r"is \(21, 21, 7\), not \(21, 21, 50\)",
        ),
    ],
)
def test_a_wrong_or_partial_checkpoint_is_named(release, damage, words):
    damage(release)
    with pytest.raises(NopaError, match=words):
        load_detector(load_config({**TORCH, "model": str(release)}))
