"""`nopa fit` on simulated rooms, whose detector also reports things that are not there."""

import json

import numpy as np
import pytest
from support import content

from nopa_ros import Mapper, NopaError, load_config, run
from nopa_ros.cli.main import main
from nopa_ros.core.weights import built_in_weights, load_weights
from nopa_ros.evaluation.labelled import load_scene
from nopa_ros.evaluation.scene import score_scene
from nopa_ros.simulation.export import room_truth
from nopa_ros.simulation.room import Room


@pytest.fixture(scope="module")
def scenes(dataset, tmp_path_factory):
    """The three paths of each. The false detections of these files are as steady as the true ones, but score less."""
    folder, paths = tmp_path_factory.mktemp("labelled"), []
    for seed in (0, 1):
        truth, scan = room_truth(Room(seed)), dataset / f"data/room_{seed}"
        points = {key: truth.points[truth.point_ids == key] for key in truth.labels}
        objects = [
            {"id": key, "names": label, "center": (points[key].max(0) + points[key].min(0)) / 2}
            | {"size": np.ptp(points[key], axis=0)}
            for key, label in truth.labels.items()
        ]
        (labels := folder / f"{seed}.json").write_text(json.dumps({"objects": objects}, default=list))
        lines = [json.loads(line) for line in (scan / "detections.exact.jsonl").read_text().splitlines()]
        for line in lines:
            lower_halves = [[x1, (y1 + y2) / 2, x2, y2] for x1, y1, x2, y2 in (item["box"] for item in line["objects"])]
            line["objects"] += [{"label": "basket", "score": 0.71, "box": box} for box in lower_halves]
        (detections := folder / f"{seed}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        paths.append([str(scan), str(labels), str(detections)])
    return paths


def test_a_fit_to_one_room_mends_the_map_of_another_and_stays_with_that_map(scenes, tmp_path, capsys):
    (scan, labels, detections), weights = scenes[1], str(tmp_path / "weights.json")
    assert main(["fit", "--scene", *scenes[0], "--test-scene", *scenes[1], "-o", weights]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if "room_1" in line).split()
    assert load_weights(tmp_path / "weights.json").fitted_on == ("room_0",)

    arguments = ["--detections", detections, "--set", f"weights={weights}", "--save-map", str(tmp_path / "map.nopa")]
    assert main(["run", scan, "-o", str(tmp_path / "graph.json"), *arguments]) == 0
    (tmp_path / "weights.json").unlink()
    fitted, plain = Mapper.load(tmp_path / "map.nopa").graph(), run(scan, load_config({"detections": detections}))
    assert content(fitted) == content(tmp_path / "graph.json")
    after, before = (score_scene(load_scene(labels), graph)["f1"] for graph in (fitted, plain))
    assert after > before + 10 and (float(row[3]), float(row[-1])) == (after, before)


def test_labels_in_another_frame_are_refused(scenes, tmp_path, capsys):
    scan, _, detections = scenes[0]
    far = {"objects": [{"id": 1, "names": "couch", "center": [90, 0, 0], "size": [1, 1, 1]}]}
    (labels := tmp_path / "objects.json").write_text(json.dumps(far))
    assert main(["fit", "--scene", scan, str(labels), detections, "-o", str(tmp_path / "weights.json")]) == 1
    assert "too few to fit on" in capsys.readouterr().err and not (tmp_path / "weights.json").exists()


def test_no_weights_of_search_are_written_where_none_could_be_fitted(scenes, tmp_path, capsys):
    weights, search = tmp_path / "weights.json", tmp_path / "search.json"
    assert main(["fit", "--scene", *scenes[0], "-o", str(weights), "--search", str(search)]) == 1
    assert "two or more places" in capsys.readouterr().err and weights.exists() and not search.exists()


def test_a_missing_file_of_detections_is_reported_before_any_scene_is_mapped(scenes, tmp_path, capsys):
    arguments = ["--scene", *scenes[0], "--scene", *scenes[1][:2], str(tmp_path / "lost.jsonl")]
    assert main(["fit", *arguments, "-o", str(tmp_path / "weights.json")]) == 1
    assert "lost.jsonl" in (errors := capsys.readouterr().err) and "mapping" not in errors


def test_one_recording_cannot_be_two_places(scenes, tmp_path, capsys):
    assert main(["fit", "--scene", *scenes[0], "--scene", *scenes[0], "-o", str(tmp_path / "weights.json")]) == 1
    assert "--again" in capsys.readouterr().err


@pytest.mark.parametrize(("old", "new"), [('"margin"', '"margn"'), ('"version":1', '"version":2'), ("}", "")])
def test_a_faulty_file_of_weights_is_refused(tmp_path, old, new):
    (path := tmp_path / "weights.json").write_text(built_in_weights().model_dump_json().replace(old, new))
    with pytest.raises(NopaError, match="not a file of weights"):
        Mapper(load_config({"weights": str(path)}))
