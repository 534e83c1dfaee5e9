"""The models that the settings name. Recorded detections load without torch or transformers."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.config import Config
from nopa_ros.core.vocabulary import Vocabulary
from nopa_ros.perception.detector import Detector, OpenDetector
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.perception.namers.recorded_looks import RecordedLooks

if TYPE_CHECKING:
    from nopa_ros.perception.namers.second_look import SecondLook

    Looker = SecondLook | RecordedLooks

log = logging.getLogger("nopa")


def is_open_model(model: str) -> bool:
    """Whether this model is a zero-shot detector, which looks for any names."""
    from nopa_ros.perception.detectors.egtr.checkpoint import is_checkpoint

    if is_checkpoint(Path(model).expanduser()):
        return False
    from nopa_ros.perception.detectors.zero_shot import is_zero_shot

    return is_zero_shot(model)


def load_detector(config: Config, vocabulary: Vocabulary | None = None) -> Detector:
    """A zero-shot model looks for the names of `vocabulary`, or of `detector.names`. Other models have their own."""
    vocabulary = vocabulary or config.detector.vocabulary
    if config.detections:
        return RecordedDetector.from_file(Path(config.detections).expanduser())
    if is_open_model(config.model):
        from nopa_ros.perception.detectors.zero_shot import ZeroShotDetector

        detector = ZeroShotDetector(config, vocabulary)
        if (given := config.detector.threshold(detector.usual_min_score)) > 3 * detector.usual_min_score:
            advice = f"it will find little at detector.min_score {given:g}; its own is {detector.usual_min_score:g}"
            log.warning("%s gives low scores, and %s", config.model, advice)
        return detector
    if config.detector.names:
        log.warning("%s has fixed classes, and does not look for detector.names", config.model)
    from nopa_ros.perception.detectors.egtr.checkpoint import is_checkpoint

    if is_checkpoint(Path(config.model).expanduser()):
        from nopa_ros.perception.detectors.egtr.detector import EgtrDetector

        return EgtrDetector.load(config)
    from nopa_ros.perception.detectors.huggingface import HuggingFaceDetector

    return HuggingFaceDetector.load(config)


def load_second_look(config: Config, detector: Detector, map_model: str = "") -> "Looker | None":
    """None if the settings ask for none with this detector. `map_model` made the embeddings of a resumed map."""
    if config.look.enabled == "auto" and isinstance(detector, RecordedDetector) and detector.look_model:
        return RecordedLooks(detector.look_model, config.look)
    if config.look.enabled == "off" or (config.look.enabled == "auto" and not isinstance(detector, OpenDetector)):
        return None
    from nopa_ros.perception.namers.second_look import SecondLook

    return SecondLook(config, detector, map_model)
