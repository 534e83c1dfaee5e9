import numpy as np
import pytest

from nopa_ros import NopaError, SceneGraph2D, load_config, load_detector
from nopa_ros.perception.detector import select
from nopa_ros.perception.loading import load_second_look

LABELS = ["couch", "bench", "armchair", "stool", "cup", "banana", "forklift"]
FOUND = SceneGraph2D.of(LABELS, [0.9] * 7, np.zeros((7, 4)))


@pytest.mark.parametrize(
    ("words", "labels"),
    [("Sofas", ["couch"]), ("chair", ["armchair"]), ("mug, forklifts", ["cup", "forklift"]), ("fruit", ["banana"])],
)
def test_class_lists_understand_other_names(words, labels):
    assert select(FOUND, load_config({"detector.allow": words}).detector).labels == labels
    others = [label for label in LABELS if label not in labels]
    assert select(FOUND, load_config({"detector.ignore": words}).detector).labels == others


def test_class_lists_understand_the_users_own_synonyms(tmp_path):
    (tmp_path / "My Names.txt").write_text("forklift | also: lift truck")
    config = load_config({"detector.names": f"default, {tmp_path}/My Names.txt", "detector.allow": "lift truck"})
    assert select(FOUND, config.detector).labels == ["forklift"]


@pytest.mark.parametrize(("given", "threshold"), [("auto", 0.15), (0, 0), ("0.8", 0.8), (1, 1)])
def test_a_given_threshold_overrides_the_models_own(given, threshold):
    assert load_config({"detector.min_score": given}).detector.threshold(0.15) == threshold


@pytest.mark.parametrize("given", [True, 1.1, -1, "nan", "high", [1]])
def test_a_bad_threshold_is_refused(given):
    with pytest.raises(NopaError, match="from 0 to 1, or auto"):
        load_config({"detector.min_score": given})


@pytest.mark.parametrize("preset", ["paper", "gaussian"])
def test_the_baselines_keep_detr(preset):
    config = load_config({"preset": preset})
    assert (config.model, config.look.enabled) == ("facebook/detr-resnet-50", "off")


def test_recorded_detections_take_no_second_look(scan):
    config = load_config({"detections": str(scan / "detections.noisy.jsonl")})
    assert load_second_look(config, load_detector(config)) is None


def test_a_missing_file_of_names_is_an_error_before_any_model_loads():
    with pytest.raises(NopaError, match=r"nowhere\.txt"):
        load_detector(load_config({"detector.names": "nowhere.txt", "model": "/no/such/model"}))
