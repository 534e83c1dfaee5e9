import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from perception.tiny_models import save_tiny
from support import NOPA, ROOT, content, nopa

from nopa_ros import NopaError, load_config, pipeline
from nopa_ros.cli.main import main
from nopa_ros.core.weights import built_in_weights
from nopa_ros.evaluation.dataset import Dataset
from nopa_ros.experiment import plan, run_locally, run_scan
from nopa_ros.perception.detector import detect_all
from nopa_ros.perception.detectors.recorded import RecordedDetector

RECORDED = ["--detections", "detections.noisy.jsonl", "--device", "cpu"]


@pytest.fixture(scope="module")
def finished(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    result = nopa("experiment", dataset, "-o", folder, *RECORDED, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["obj_f1"] > 85 and json.loads(result.stdout) == json.loads(
        (folder / "scores.json").read_text()
    )
    return folder


def test_a_bad_scan_is_survived_and_a_rerun_does_only_what_is_left(dataset, finished, tmp_path, capsys):
    shutil.copytree(dataset, root := tmp_path / "rooms", copy_function=os.link)
    (info := root / "data/room_0/sequence/_info.txt").rename(tmp_path / "info")
    command = ["experiment", str(root), "-o", str(out := tmp_path / "out"), *RECORDED]
    assert main(command) == 1 and "room_0 failed" in capsys.readouterr().err
    assert json.loads((out / "scores.json").read_text())["missing_scans"] == ["room_0"]
    (tmp_path / "info").rename(info)
    written = (out / "room_1.json").stat().st_mtime_ns
    assert main(command) == 0 and "relationships" in capsys.readouterr().out
    assert (out / "room_1.json").stat().st_mtime_ns == written and content(out / "room_0.json") == content(
        finished / "room_0.json"
    )
    assert (
        main([*command, "--set", "fusion.particles=64"]) == 1 and "another fusion.particles" in capsys.readouterr().err
    )


def test_ctrl_c_keeps_the_finished_scans(dataset, tmp_path):
    command = [*NOPA, "experiment", dataset, "-o", tmp_path, *RECORDED, "--jobs", "1"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while not (tmp_path / "room_0.json").exists() and process.poll() is None:
            time.sleep(0.002)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and content(tmp_path / "room_0.json")["objects"]


class Fatal(type(Path())):
    """Kills the worker that receives it, as running out of memory would."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_worker_that_dies_costs_one_scan(dataset, tmp_path):
    config = load_config({"detections": "detections.noisy.jsonl"})
    first, second = plan(Dataset(dataset), "test", tmp_path, config, tmp_path, oracle=False)
    object.__setattr__(first, "cache", Fatal("."))
    outcomes = {task.scan.name: type(outcome) for task, outcome in run_locally([first, second], 1)}
    assert outcomes == {"room_0": str, "room_1": bytes}


def test_a_sweep_gives_one_row_for_each_value(dataset, tmp_path, capsys):
    assert (
        main(
            [
                "experiment",
                str(dataset),
                "-o",
                str(tmp_path),
                *RECORDED,
                "--sweep",
                "fusion.particles=32,64",
                "--jobs",
                "1",
            ]
        )
        == 0
    )
    assert "fusion.particles=64" in capsys.readouterr().out
    assert len(content(tmp_path / "fusion.particles=32/room_1.json")["objects"][0]["particles"]) == 32


@pytest.fixture
def ray_cluster(tmp_path, monkeypatch):
    """On loopback alone. Without a bootstrap file in its home, Ray would also ask cloud metadata services who it is."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {
        "HOME": tmp_path,
        "RAY_USAGE_STATS_ENABLED": 0,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
        "PYTHONPATH": ROOT,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    ray = pytest.importorskip("ray")
    try:
        yield ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=2**27).address_info[
            "gcs_address"
        ]
    finally:
        ray.shutdown()


def test_ray_gives_the_same_graphs(dataset, finished, ray_cluster, tmp_path):
    assert ray_cluster.startswith("127.0.0.1:")
    result = nopa("experiment", dataset, "-o", tmp_path, *RECORDED, "--ray", ray_cluster, timeout=240)
    assert result.returncode == 0, result.stderr
    assert all(content(tmp_path / name) == content(finished / name) for name in ("room_0.json", "room_1.json"))


def test_the_models_2d_graphs_are_cached(dataset, data, tmp_path):
    settings = {
        "model": str(data / "egtr/tiny"),
        "detector.backend": "torch",
        "detector.min_score": 0.1,
        "preset": "paper",
        "fusion.particles": 16,
    }
    graphs = []
    for extra in ({}, {}, {"fusion.mmd_threshold": 0.9}):
        task, _ = plan(
            Dataset(dataset), "test", tmp_path / "out", load_config(settings | extra), tmp_path / "cache", oracle=False
        )
        graphs.append(json.loads(run_scan(task)))
    assert [graph.pop("stats")["detector"].split()[0] for graph in graphs] == ["RT-DETR-EGTR", "recorded", "recorded"]
    assert graphs[0] == graphs[1] and graphs[0]["relations"]
    (cached,) = tmp_path.glob("cache/*/*.jsonl")
    cached.write_text(cached.read_text().splitlines()[0])
    assert json.loads(run_scan(task))["stats"]["detector"].startswith("RT-DETR-EGTR")


def test_each_effort_has_its_own_cache_which_holds_no_photos(dataset, tmp_path, monkeypatch):
    exact = RecordedDetector.from_file(dataset / "data/room_0/detections.exact.jsonl")
    # Random weights find nothing to look at.
    monkeypatch.setattr(pipeline, "detect_all", lambda _, pictures, config: detect_all(exact, pictures, config))
    for family in ("owlvit", "siglip"):
        save_tiny(family, tmp_path / family)
    settings = {"model": str(tmp_path / "owlvit"), "look.embedder": str(tmp_path / "siglip"), "look.photos": "all"}
    settings |= {"device": "cpu", "detector.backend": "torch", "detector.names": "cup, door"}

    def stats(effort):
        config = load_config(settings | {"effort": effort, "camera.every": 8})
        task, _ = plan(Dataset(dataset), "test", tmp_path / "out", config, tmp_path / "cache", oracle=False)
        return json.loads(run_scan(task))["stats"]

    usual, high = stats("usual"), stats("high")
    assert usual["looks"] and "tiles" not in usual["detector"] and high["detector"].endswith("with tiles")
    assert ["second_look" in path.read_text() for path in tmp_path.glob("cache/*/*.jsonl")] == [False, False]


def test_graphs_of_two_fits_under_one_name_are_not_mixed(dataset, tmp_path):
    config = load_config({"weights": str(path := tmp_path / "weights.json")})
    path.write_text(built_in_weights().model_dump_json())
    first, _ = plan(Dataset(dataset), "test", tmp_path / "out", config, tmp_path, oracle=False)
    first.output.touch()
    assert len(plan(Dataset(dataset), "test", tmp_path / "out", config, tmp_path, oracle=False)) == 1
    path.write_text(built_in_weights().model_copy(update={"for_sure_detector": True}).model_dump_json())
    with pytest.raises(NopaError, match="another weights"):
        plan(Dataset(dataset), "test", tmp_path / "out", config, tmp_path, oracle=False)


def test_the_oracle_on_a_data_set_in_3dssgs_layout(dataset, tmp_path):
    """Room 0 again, with 3DSSG's folders, a class map that drops a class, and FROSS's COCO files."""
    source, root = Dataset(dataset), tmp_path / "3RScan"
    for folder in ("3DSSG", "3DSSG_subset", "2DSG20"):
        (root / folder).mkdir(parents=True)
    (root / "data").symlink_to(dataset / "data")
    shutil.copy(dataset / "ReplicaSSG/objects.json", root / "3DSSG")
    shutil.copy(dataset / "ReplicaSSG/relationships.json", root / "3DSSG_subset")
    (root / "3DSSG_subset/validation_scans.txt").write_text("\ufeffroom_0\r\n\r\n")
    classes = [name.upper() for name in source.classes if name != "cup"]
    names = {
        "3DSSG2NYUv2": {name: name.upper() for name in source.classes},
        "ScanNet_list": classes,
        "ScanNet_rel": source.predicates,
    }
    (root / "3DSSG_subset/3dssg_to_scannet.json").write_text(json.dumps(names))
    coco = {
        "categories": [{"id": i, "name": name.upper()} for i, name in enumerate(source.classes, 1)],
        "images": [],
        "annotations": [],
    }
    edges = {}
    for line in map(json.loads, (dataset / "data/room_0/detections.exact.jsonl").read_text().splitlines()):
        key = 500 + line["frame"]
        coco["images"].append({"id": key, "file_name": f"room_0-{line['frame']:06d}.jpg"})
        for item in line["objects"]:
            x1, y1, x2, y2 = item["box"]
            coco["annotations"].append(
                {
                    "image_id": key,
                    "category_id": source.classes.index(item["label"]) + 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                }
            )
        edges[key] = [[r["subject"], r["object"], source.predicates.index(r["predicate"])] for r in line["relations"]]
    (root / "2DSG20/val.json").write_text(json.dumps(coco))
    (root / "2DSG20/rel.json").write_text(json.dumps({"val": edges, "rel_categories": source.predicates}))
    assert main(["experiment", str(root), "-o", str(tmp_path / "out"), "--split", "val", "--oracle"]) == 0
    result = json.loads((tmp_path / "out/scores.json").read_text())
    assert result["obj_recall"] > 90 and result["rel_recall"] > 70 and "CUP" not in result["obj_per_class"]
