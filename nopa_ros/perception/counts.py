"""What became of a run's detections, so that a run with no objects can say why."""

from collections import Counter, deque
from itertools import compress

from nopa_ros.config import Config
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, SceneGraph2D
from nopa_ros.perception.detector import Detector, Picture, is_confident

_CLASSES_NAMED = 8
_BLANK_PICTURES, _FAINT_SCORE = 4, 0.05  # If nothing is found, this many are tried again at this threshold.


class DetectionCounts:
    def __init__(self) -> None:
        self._frames, self._found = 0, 0
        self._best_score, self._threshold = 0.0, USUAL_MIN_SCORE
        self._kept, self._confident = Counter[str](), Counter[str]()
        self._blank_pictures = deque[Picture](maxlen=_BLANK_PICTURES)

    def add(self, picture: Picture, found: SceneGraph2D, kept: SceneGraph2D, config: Config) -> None:
        self._frames += 1
        self._found += len(found.labels)
        self._kept.update(kept.labels)
        if self._kept:
            return
        self._best_score = max([self._best_score, *found.scores.tolist()])
        self._threshold = config.detector.threshold(found.usual_min_score)
        self._confident.update(compress(found.labels, is_confident(found, config.detector)))
        if not self._found and self._frames.bit_count() == 1:  # Frames 1, 2, 4, 8 and so on are a spread of any run.
            self._blank_pictures.append(picture)

    def _under_threshold(self, best_score: float) -> str:
        return f"every score was under detector.min_score ({self._threshold:g}); the best was {best_score:.3f}"

    def why_empty(
        self, detector: Detector, config: Config, keyframes: int, without_depth: int, unconfirmed: int
    ) -> str:
        """The first stage that let nothing through. `without_depth` counts the boxes that fusion could not lift."""
        fusion, kept, frames = config.fusion, self._kept, self._frames
        if not self._found:
            # A model leaves out what scores too little, so only another try can tell how near it came.
            lenient = config.detector.model_copy(update={"min_score": _FAINT_SCORE})
            tries = [detector.detect(picture, lenient) for picture in self._blank_pictures]
            if best := max(float(found.scores.max(initial=0)) for found in tries):
                return f"{self._under_threshold(best)} in a sample of {len(tries)} frames"
            return f"the detector found nothing in {frames} frames"
        if not kept and not self._confident:
            return self._under_threshold(self._best_score)
        if not kept:
            lists = " and ".join(f"detector.{name}" for name in ("allow", "ignore") if getattr(config.detector, name))
            classes = ", ".join(label for label, _ in self._confident.most_common(_CLASSES_NAMED))
            return f"every class was filtered out by {lists}; the detector found {classes}"
        if all(label.casefold() in fusion.moving_classes for label in kept):
            return f"only classes in fusion.moving_classes were detected ({', '.join(kept)}), and those are forgotten"
        # Fusion looks only at the boxes of keyframes.
        if without_depth >= 0.9 * kept.total() * keyframes / frames:
            return (
                f"there was no depth inside the boxes, between fusion.min_depth_m ({fusion.min_depth_m:g}) and "
                f"fusion.max_depth_m ({fusion.max_depth_m:g})"
            )
        if unconfirmed:
            return f"all {unconfirmed} candidates score under fusion.min_object_score ({fusion.min_object_score:g})"
        return (
            f"too few sightings: {kept.total()} detections in {keyframes} keyframes, and no object was detected in "
            f"fusion.min_sightings ({fusion.min_sightings}) of them and in fusion.min_detection_rate "
            f"({fusion.min_detection_rate:g}) of its plain views"
        )
