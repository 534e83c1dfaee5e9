"""2D scene graphs in a JSON Lines file: read back as a detector, or written from any detector."""

import json
import unicodedata
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from nopa_ros.config import DetectorConfig
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.files import content_lines, read_text
from nopa_ros.core.frame import untimed_stamp_ns
from nopa_ros.core.graph2d import Relation2D, SceneGraph2D
from nopa_ros.core.validation import explain
from nopa_ros.perception.detector import Picture

_Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(partial(unicodedata.normalize, "NFKC"))]
_STAMP_TOLERANCE_NS = 1000  # a stamp that went through a float64 is off by up to 128 ns


class _Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, coerce_numbers_to_str=True)


class _Object(_Model):
    label: _Name
    score: float
    box: tuple[float, float, float, float]


class _Relation(_Model):
    subject: int
    object: int
    predicate: _Name
    score: float = 1.0


class _Line(_Model):
    frame: int = Field(ge=0)
    stamp_ns: int | None = None
    objects: list[_Object]
    relations: list[_Relation] | None = None

    def graph(self) -> SceneGraph2D:
        relations = [Relation2D(r.subject, r.object, r.predicate, r.score) for r in self.relations or ()]
        labels, scores = [item.label for item in self.objects], [item.score for item in self.objects]
        boxes = [item.box for item in self.objects]
        return SceneGraph2D.of(labels, scores, boxes, None if self.relations is None else relations)


class RecordedDetector:
    """Matches on `frame` offline and on `stamp_ns` live. A frame with no line was not looked at, and is skipped."""

    needs_color = False

    def __init__(self, graphs: dict[int, SceneGraph2D], name: str, stamps: dict[int, int] | None = None) -> None:
        """Both dictionaries go by frame. A frame without a stamp has the one that a scan's frame gets."""
        self.description, self._graphs = f"recorded detections ({name})", graphs
        self._frames = {(stamps or {}).get(i, untimed_stamp_ns(i)) // _STAMP_TOLERANCE_NS: i for i in graphs}

    @staticmethod
    def from_file(path: Path) -> "RecordedDetector":
        graphs: dict[int, SceneGraph2D] = {}
        stamps: dict[int, int] = {}
        for number, text in content_lines(read_text(path)):
            try:
                line = _Line.model_validate_json(text)
                if line.frame in graphs:
                    raise NopaError(f"frame {line.frame} is given twice")
                graphs[line.frame] = line.graph()
            except (ValidationError, NopaError) as error:
                reason = explain(error) if isinstance(error, ValidationError) else error
                raise NopaError(f"{path}, line {number}: {reason} (one JSON object a line)") from error
            if line.stamp_ns is not None:
                stamps[line.frame] = line.stamp_ns
        if not graphs:
            raise NopaError(f"{path} holds no detections")
        return RecordedDetector(graphs, path.name, stamps)

    def detect(self, picture: Picture, config: DetectorConfig) -> SceneGraph2D:
        frame, slot = picture.frame, picture.stamp_ns // _STAMP_TOLERANCE_NS
        if frame is None:
            frame = next((self._frames[near] for near in (slot, slot - 1, slot + 1) if near in self._frames), None)
        if frame is None or frame not in self._graphs:
            key = f"stamp_ns {picture.stamp_ns}" if frame is None else f"frame {frame}"
            raise FrameError("no_detections", f"the {self.description} have no line with {key}")
        return self._graphs[frame]


def detections_line(frame: int, stamp_ns: int, graph: SceneGraph2D) -> bytes:
    """One line that reads back as exactly `graph`."""
    objects = [
        {"label": label, "score": float(str(score)), "box": [float(str(edge)) for edge in box]}
        for label, score, box in zip(graph.labels, graph.scores, graph.boxes, strict=True)
    ]
    line = {"frame": frame, "stamp_ns": stamp_ns, "objects": objects}
    if graph.relations is not None:
        line["relations"] = [relation._asdict() for relation in graph.relations]
    return json.dumps(line).encode() + b"\n"
