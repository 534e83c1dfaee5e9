"""The slow models, spent on the few views of each object that the map asks about."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from nopa_ros.config import DEFAULT_MODEL, Config
from nopa_ros.core.blobs import mask_in_box
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.vocabulary import Vocabulary, default_vocabulary, load_vocabulary
from nopa_ros.perception.detector import Detector, Picture
from nopa_ros.perception.detectors.zero_shot import ZeroShotDetector
from nopa_ros.perception.effort import embedder_of, namers_with
from nopa_ros.perception.namers.embedder import crop
from nopa_ros.perception.namers.image_store import ImageStore, KeptImage
from nopa_ros.perception.namers.namer import Namer
from nopa_ros.perception.namers.neighbours import owed_to_neighbours
from nopa_ros.perception.namers.photos import may_show_person, take_photo
from nopa_ros.perception.namers.segmenter import Segmenter

_NAMES_IN_ANSWER = 8
_PERSON = "person"
_DECODERS = 3  # Threads. A GPU embeds a crop in less time than its image takes to decode.
_LOOKS_AT_ONCE = 6  # Few enough that a request to stop is met within a few seconds on a CPU.


def _by_image(requests: Sequence[LookRequest]) -> dict[tuple[str, int], list[LookRequest]]:
    groups = defaultdict(list)
    for request in requests:
        groups[request.camera_name, request.stamp_ns].append(request)
    return groups


def _likely_names(probabilities: np.ndarray, vocabulary: Vocabulary) -> dict[str, float]:
    best = np.argsort(-probabilities, kind="stable")[:_NAMES_IN_ANSWER]
    return {vocabulary.terms[row].name: float(probabilities[row]) for row in best}


class SecondLook:
    """`remember` may be called in one thread while the other methods run in another."""

    needs_color = True

    def __init__(self, config: Config, detector: Detector, map_model: str = "") -> None:
        self._config, self._settings, self._detector_settings = config, config.look, config.detector
        self.embedding_model, self._namers = "", list[Namer]()  # The first of them gives the embeddings.
        self.suit(map_model)
        self.images = ImageStore(config.look.memory_mb << 20)
        self._decoders = ThreadPoolExecutor(_DECODERS, "decoder")
        self._segmenter = Segmenter.load(config, config.look.segmenter) if config.look.segmenter else None
        self._people_finder: Detector | None = None
        if config.look.photos == "no_people" and not (isinstance(detector, ZeroShotDetector) and detector.finds_people):
            finder_config = config.model_copy(update={"model": DEFAULT_MODEL, "effort": "usual"})
            self._people_finder = ZeroShotDetector(finder_config, load_vocabulary(_PERSON))
        self._vocabulary = config.detector.vocabulary

    def look_for(self, vocabulary: Vocabulary) -> None:
        """Set the names that `answer` chooses among."""
        self._vocabulary = vocabulary

    def suit(self, map_model: str) -> None:
        """Change to the embedder that a map needs whose embeddings are by this model."""
        if (model := embedder_of(self._config, map_model)) != self.embedding_model:
            self._namers, self.embedding_model = [Namer(self._config, name) for name in namers_with(model)], model

    def prepare(self) -> None:
        """Do now what the first answer would: load the network, and encode the names. New names take a while."""
        for namer in self._namers:
            namer.prepare(self._vocabulary)

    def capacity(self) -> float:
        """About how many images it can keep."""
        return self.images.capacity()

    def remember(self, camera_name: str, stamp_ns: int, color: np.ndarray | bytes | None, found: SceneGraph2D) -> None:
        """Keep an image, as RGB or JPEG, for later requests. `found` is all that the detector gave, unfiltered."""
        if len(found.labels) and color is not None:
            self.images.add(camera_name, stamp_ns, color, found)

    def batches(self, requests: Sequence[LookRequest], is_live: bool = False) -> list[list[LookRequest]]:
        """What to `answer` together, starting with the first request. Those that name one image share its work."""
        batches: list[list[LookRequest]] = []
        size = max(self._namers[0].embedder.batch_size, 1 if is_live else _LOOKS_AT_ONCE)
        for group in _by_image(requests).values():
            for start in range(0, len(group), _LOOKS_AT_ONCE):
                part = group[start : start + _LOOKS_AT_ONCE]
                if not batches or len(batches[-1]) + len(part) > size:
                    batches.append([])
                batches[-1] += part
        return batches

    def answer(self, requests: Sequence[LookRequest]) -> list[Look]:
        """One look for each of the requests."""
        looks, crops, owed = {request: Look(request) for request in requests}, {}, {}
        vocabulary = self._vocabulary
        kept = [(image, group) for key, group in _by_image(requests).items() if (image := self.images.get(*key))]
        decoded = self._decoders.map(KeptImage.rgb, [image for image, _ in kept])
        for (image, group), rgb in zip(kept, decoded, strict=True):
            boxes = [request.box for request in group]
            masks, photos = self._masks(rgb, boxes), self._photos(rgb, boxes, image.found)
            for request, mask, photo in zip(group, masks, photos, strict=True):
                looks[request], crops[request] = Look(request, mask=mask, photo=photo), crop(rgb, request.box)
                owed[request] = owed_to_neighbours(request.box, image.found, vocabulary)
        if crops:
            pictures, owed_odds = list(crops.values()), np.array(list(owed.values()))
            answers = [namer.name(pictures, vocabulary, owed_odds) for namer in self._namers]
            embeddings, votes = zip(*answers, strict=True)
            for request, embedding, shares in zip(crops, embeddings[0], np.mean(votes, 0), strict=True):
                looks[request] = looks[request]._replace(embedding=embedding, names=_likely_names(shares, vocabulary))
        return [looks[request] for request in requests]

    def _masks(self, rgb: np.ndarray, boxes: Sequence[Sequence[float]]) -> Sequence[np.ndarray | None]:
        if self._segmenter is None:
            return [None] * len(boxes)
        return list(map(mask_in_box, self._segmenter.segment(rgb, np.array(boxes))[0], boxes))

    def _people(self, rgb: np.ndarray, found: SceneGraph2D) -> np.ndarray:
        """(P, 4) every box that is labelled a person, and every one that faintly looks like one."""
        faint = found.people
        if self._people_finder:
            faint = self._people_finder.detect(Picture(rgb, 0, None), self._detector_settings).people
        assert faint is not None
        labelled = np.array([default_vocabulary().means(_PERSON, label) for label in found.labels], bool)
        return np.concatenate([faint, found.boxes[labelled]])

    def _photos(self, rgb: np.ndarray, boxes: Sequence[Sequence[float]], found: SceneGraph2D) -> Sequence[bytes | None]:
        if self._settings.photos == "off":
            return [None] * len(boxes)
        people = self._people(rgb, found) if self._settings.photos == "no_people" else np.empty((0, 4))
        return [None if may_show_person(box, people) else take_photo(rgb, box) for box in boxes]
