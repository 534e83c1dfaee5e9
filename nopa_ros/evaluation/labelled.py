"""`objects.json`: a scene's objects as upright boxes with accepted names."""

import math
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.files import read_text
from nopa_ros.core.graph import Vector
from nopa_ros.core.graph2d import folded
from nopa_ros.core.pose import check_pose
from nopa_ros.core.validation import explain
from nopa_ros.evaluation.arkit_scenes import as_labelled_scene, is_annotation

_Length = Annotated[float, Field(ge=0)]
_Row = tuple[float, float, float, float]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelled_keys(cls, record: Any) -> Any:
        """Keys of the user's own, such as `note`, are welcome, but a misspelled one would silently get its default."""
        if not isinstance(record, dict):
            raise ValueError(f"expected {{...}} with the keys {', '.join(cls.model_fields)}")
        absent = {name.lower(): name for name in cls.model_fields if name not in record}
        for key in sorted(record.keys() - cls.model_fields.keys()):
            for meant in get_close_matches(key.strip().lower(), absent, 1, cutoff=0.65):
                raise ValueError(f"unknown key {key!r}; did you mean {absent[meant]!r}?")
        return record


class LabelledObject(_Record):
    id: int
    names: tuple[str, ...]  #: any of these is a right label; none means that every label is
    center: Vector
    size: tuple[_Length, _Length, _Length]
    yaw: float = 0.0  #: radians about z
    required: bool = True  #: an object that is not required may be found or not, and counts neither way
    coco: bool = False  #: a detector of COCO's classes could find it
    on: int | None = None  #: the id of the object that supports it
    description: str = ""  #: how someone would ask for it

    @field_validator("names", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("names")
    @classmethod
    def _fold(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not folded(name) or {",", ";"} & set(name):
                raise ValueError(f'{name!r} is not one name; write several as ["couch", "sofa"]')
        return tuple(map(folded, names))

    @field_validator("yaw")
    @classmethod
    def _in_radians(cls, yaw: float) -> float:
        if abs(yaw) > 2 * math.pi + 0.01:
            raise ValueError(f"expected radians; {yaw:g} degrees are {math.radians(yaw):.3f}")
        return yaw


class LabelledScene(_Record):
    objects: tuple[LabelledObject, ...]
    partial: bool = False  #: only some classes are labelled, and nodes of other names count neither way
    #: Takes the graph's frame to that of the boxes, whose z axis points up.
    level_T_world: tuple[_Row, _Row, _Row, _Row] = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))

    @field_validator("level_T_world")
    @classmethod
    def _is_rigid(cls, rows: tuple[_Row, ...]) -> tuple[_Row, ...]:
        if not np.allclose(rows[3], (0, 0, 0, 1)):
            raise ValueError("the last row must be [0, 0, 0, 1]; is the matrix transposed?")
        try:
            check_pose(np.array(rows))
        except FrameError as error:
            raise ValueError(str(error)) from error
        return rows

    @model_validator(mode="after")
    def _check_ids(self) -> "LabelledScene":
        ids = Counter(item.id for item in self.objects)
        for item in self.objects:
            if ids[item.id] > 1:
                raise ValueError(f"two objects have the id {item.id}")
            if item.on is not None and (item.on not in ids or item.on == item.id):
                raise ValueError(f"object {item.id} is on {item.on}, which is not the id of another object")
        if not any(item.required for item in self.objects):
            raise ValueError("it has no required object, so there is nothing to find")
        return self


def load_scene(path: Path | str) -> LabelledScene:
    try:
        record = orjson.loads(read_text(Path(path)))
        if isinstance(record, dict) and record.get("format") == "nopa-scene-graph":
            raise ValueError("it is a scene graph; give the labelled objects first, and the graph second")
        return LabelledScene.model_validate(as_labelled_scene(record) if is_annotation(record) else record)
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise NopaError(f"{path} is not a file of labelled objects: {reason}") from error
