"""2D scene graphs in a JSON Lines file: read back as a detector, or written from any detector."""

import json
import math
import unicodedata
from bisect import bisect_left
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Base64Bytes, BaseModel, ConfigDict, Field, ValidationError

from nopa_ros.config import DetectorConfig
from nopa_ros.core.blobs import embedding_to_text, to_text, unit_embeddings
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.frame import is_untimed, untimed_stamp_ns
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, Relation2D, SceneGraph2D
from nopa_ros.core.look import RecordedLook
from nopa_ros.core.recording import Match
from nopa_ros.core.validation import explain
from nopa_ros.perception.detector import Picture

_Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(partial(unicodedata.normalize, "NFKC"))]
_MaskRow = Annotated[str, Field(pattern="^[01]+$")]
_SAME_STAMP_NS = 10**6  # a stamp may have been rounded to milliseconds
_NEAR_STAMP_NS = 15 * 10**6  # with the right frame number too, it may be the depth's, or the time of arrival
_OTHER_CLOCK_NS = 86_400 * 10**9  # stamps this far apart say nothing of which image is which


class _Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, coerce_numbers_to_str=True)


_Mask = list[_MaskRow] | list[list[bool]] | None


def _grid(mask: _Mask) -> np.ndarray | None:
    if mask is None:
        return None
    if len(set(map(len, mask))) != 1:
        raise NopaError("a mask needs rows of one length")
    return np.array([list(map(int, row)) for row in mask], bool)


def _embedding(data: bytes) -> np.ndarray:
    return np.asarray(unit_embeddings([np.frombuffer(data, "<f2")])[0])


class _Look(_Model):
    model: str
    names: dict[_Name, Annotated[float, Field(ge=0, le=1)]]
    embedding: Annotated[Base64Bytes, AfterValidator(_embedding)]
    mask: _Mask = None
    photo: Base64Bytes | None = None
    photo_may_show_people: bool = False

    def build(self) -> RecordedLook:
        embedding = np.asarray(self.embedding)
        return RecordedLook(embedding, self.names, _grid(self.mask), self.photo, self.photo_may_show_people)


class _Object(_Model):
    label: _Name
    score: float
    box: tuple[float, float, float, float]
    mask: _Mask = None
    embedding: list[float] | None = None
    second_look: _Look | None = None


class _Relation(_Model):
    subject: int
    object: int
    predicate: _Name
    score: float = 1.0


class _Line(_Model):
    frame: int = Field(ge=0)
    stamp_ns: int | None = None
    until_ns: int | None = None
    objects: list[_Object]
    relations: list[_Relation] | None = None
    usual_min_score: float = USUAL_MIN_SCORE
    embedding_model: str = ""

    def graph(self) -> SceneGraph2D:
        relations = [Relation2D(r.subject, r.object, r.predicate, r.score) for r in self.relations or ()]
        labels, scores = [item.label for item in self.objects], [item.score for item in self.objects]
        boxes = [item.box for item in self.objects]
        graph = SceneGraph2D.of(
            labels,
            scores,
            boxes,
            None if self.relations is None else relations,
            masks=[_grid(item.mask) for item in self.objects],
            embeddings=[item.embedding for item in self.objects if item.embedding is not None] or None,
            embedding_model=self.embedding_model,
            usual_min_score=self.usual_min_score,
        )
        looks = {row: item.second_look.build() for row, item in enumerate(self.objects) if item.second_look}
        return replace(graph, looks=looks) if looks else graph


class RecordedDetector:
    """Matches on `stamp_ns`, and offline on `frame` where there is no stamp to go by.

    A frame with no line was not looked at, and is skipped.
    """

    needs_color = False
    look_model = ""  #: what took the second looks that the file holds, if any

    def __init__(
        self,
        graphs: dict[int, SceneGraph2D],
        name: str,
        stamps: dict[int, int] | None = None,
        until: dict[int, int] | None = None,
    ) -> None:
        """The dictionaries go by frame. Live, a frame without a stamp has the one that a scan's frame gets.

        `until` has the stamp of the last image that was passed over after a frame.
        """
        self._until, self.has_passed_over = until or {}, bool(until)
        self.description, self._graphs, self._stamps = f"recorded detections ({name})", graphs, stamps or {}
        self._timeline = sorted((self._stamps.get(frame, untimed_stamp_ns(frame)), frame) for frame in graphs)
        self.last_frame, self.matches = max(graphs, default=0), set[Match]()  #: how images have found their lines

    @staticmethod
    def from_file(path: Path) -> "RecordedDetector":
        graphs: dict[int, SceneGraph2D] = {}
        stamps, until, look_models = dict[int, int](), dict[int, int](), set[str]()
        for number, text in content_lines(read_text(path)):
            try:
                line = _Line.model_validate_json(text)
                if line.frame in graphs:
                    raise NopaError(f"frame {line.frame} is given twice")
                graphs[line.frame] = line.graph()
            except (ValidationError, NopaError) as error:
                reason = explain(error) if isinstance(error, ValidationError) else error
                raise NopaError(f"{path}, line {number}: {reason} (one JSON object a line)") from error
            look_models.update(item.second_look.model for item in line.objects if item.second_look)
            if line.stamp_ns is not None:
                stamps[line.frame] = line.stamp_ns
            if line.until_ns is not None:
                until[line.frame] = line.until_ns
        if not graphs:
            raise NopaError(f"{path} holds no detections")
        if len(look_models) > 1:
            raise NopaError(f"{path} holds the second looks of {len(look_models)} models, which cannot be compared")
        detector = RecordedDetector(graphs, path.name, stamps, until)
        detector.look_model = "".join(look_models)
        return detector

    def _at(self, stamp_ns: int) -> int | None:
        after = bisect_left(self._timeline, (stamp_ns, 0))
        gap_ns, frame = min(
            ((abs(stamp - stamp_ns), frame) for stamp, frame in self._timeline[max(after - 1, 0) : after + 1]),
            default=(math.inf, None),
        )
        return frame if gap_ns <= _SAME_STAMP_NS else None

    def passes_over(self, stamp_ns: int) -> bool:
        """Whether the run that made the file found nothing new in the image with this stamp."""
        if not (after := bisect_left(self._timeline, (stamp_ns, 0))) or self._at(stamp_ns) is not None:
            return False
        _, frame = self._timeline[after - 1]
        return frame in self._until and stamp_ns <= self._until[frame] + _SAME_STAMP_NS

    def _match(self, frame: int | None, stamp_ns: int) -> tuple[int, Match] | None:
        """The `frame` of the line that belongs to an image, and what says so."""
        stamped, own_ns = self._at(stamp_ns), None if frame is None else self._stamps.get(frame)
        if frame is None:
            return None if stamped is None else (stamped, Match.STAMP)
        gap_ns = math.inf if own_ns is None else abs(own_ns - stamp_ns)
        if gap_ns > _SAME_STAMP_NS and stamped is not None and stamped in self._stamps:
            return stamped, Match.STAMP
        if frame not in self._graphs:
            return None
        if gap_ns <= _NEAR_STAMP_NS:
            return frame, Match.NUMBER if is_untimed(stamp_ns) else Match.BOTH
        if own_ns is None or is_untimed(own_ns) != is_untimed(stamp_ns):
            return frame, Match.NUMBER
        return (frame, Match.NUMBER_AGAINST_STAMP) if gap_ns > _OTHER_CLOCK_NS else None

    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        if match := self._match(picture.frame, picture.stamp_ns):
            self.matches.add(match[1])
            return self._graphs[match[0]]
        if picture.frame is None:
            reason = f"stamp_ns {picture.stamp_ns}"
        elif picture.frame in self._stamps:
            reason = (
                f"stamp_ns {picture.stamp_ns}: their frame {picture.frame} is stamped {self._stamps[picture.frame]}. "
                "If they are this recording's, correct the stamps, or leave stamp_ns out to match by number"
            )
        else:
            reason = f"frame {picture.frame}, or with stamp_ns {picture.stamp_ns}"
        raise FrameError("no_detections", f"the {self.description} have no line with {reason}")

    def later(self, frame: int, stamp_ns: int, lines: int) -> SceneGraph2D | None:
        """The detections that many frames after those that an image takes, if there are any."""
        match = self._match(frame, stamp_ns)
        return self._graphs.get(match[0] + lines) if match else None


def _shortest(values: np.ndarray) -> list[float]:
    """The numbers with the fewest digits that read back as these float32 values."""
    return [float(str(value)) for value in values]


def _mask_record(mask: np.ndarray) -> list[str]:
    return ["".join(cells) for cells in np.where(mask, "1", "0")]


def _look_record(look: RecordedLook, model: str) -> dict[str, Any]:
    assert look.embedding is not None
    record: dict[str, Any] = {"model": model, "names": look.names, "embedding": embedding_to_text(look.embedding)}
    record |= {} if look.mask is None else {"mask": _mask_record(look.mask)}
    if look.photo:
        record["photo"] = to_text(look.photo)
        record |= {"photo_may_show_people": True} if look.photo_may_show_people else {}
    return record


def _object_record(graph: SceneGraph2D, row: int, look_model: str) -> dict[str, Any]:
    record = {"label": graph.labels[row], "score": float(str(graph.scores[row])), "box": _shortest(graph.boxes[row])}
    if graph.masks is not None and (mask := graph.masks[row]) is not None:
        record["mask"] = _mask_record(mask)
    if graph.embeddings is not None:
        record["embedding"] = _shortest(graph.embeddings[row])
    if look := graph.looks.get(row):
        record["second_look"] = _look_record(look, look_model)
    return record


def detections_line(
    frame: int, stamp_ns: int, graph: SceneGraph2D, until_ns: int | None = None, look_model: str = ""
) -> bytes:
    """One line that reads back as exactly `graph`. The images after it were passed over `until_ns`."""
    line: dict[str, Any] = {"frame": frame, "stamp_ns": stamp_ns}
    if until_ns is not None:
        line["until_ns"] = until_ns
    if graph.usual_min_score != USUAL_MIN_SCORE:
        line["usual_min_score"] = graph.usual_min_score
    if graph.embedding_model:
        line["embedding_model"] = graph.embedding_model
    line["objects"] = [_object_record(graph, row, look_model) for row in range(len(graph.labels))]
    if graph.relations is not None:
        line["relations"] = [relation._asdict() for relation in graph.relations]
    return json.dumps(line).encode() + b"\n"
