"""The weights of the verdict, as data. `nopa fit` writes them, and `weights.json` holds the built-in ones."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from nopa_ros.core.errors import MAX_SETTINGS_BYTES, NopaError
from nopa_ros.core.files import read_text
from nopa_ros.core.validation import explain

#: In a setting, this word stands for the built-in weights.
BUILT_IN = "default"
#: The least and the most that a feature's weight may be. This keeps a fit to few scenes from learning their luck.
Bounds = tuple[float, float]
FOR, AGAINST, EITHER = (0.0, math.inf), (-math.inf, 0.0), (-math.inf, math.inf)
_FIRMLY_AGAINST = (-math.inf, -2.5)  # For what is plainly wrong, and too rare for a fit to learn that.

#: How well a name suits an object, whoever proposed it. naming/names.py works out these and the next.
_SUITABILITY = {
    "oversize": AGAINST,
    "undersize": AGAINST,
    "absurd_size": _FIRMLY_AGAINST,
    "misplaced": AGAINST,
    "part": AGAINST,
    "frequency": FOR,
    "bias": EITHER,
}
#: What decides among the names that an object could have.
NAME_FEATURES = {"detected": FOR, "detected_on_floor": FOR, "looked": FOR} | _SUITABILITY
#: What says whether there is a thing in an object's box, whatever its name. naming/evidence.py works these out.
THING_FEATURES = {
    "margin": FOR,
    "rate": FOR,
    "viewpoints": FOR,
    "parallax": FOR,
    "best_view": FOR,
    "disagreement": AGAINST,
    "overhang": AGAINST,
    "relief": FOR,
    "held": FOR,
    "filled": FOR,
    "size": EITHER,
    "on_floor": EITHER,
}
#: What says whether it is real and rightly named. The last come from naming/verdict.py.
SCORE_FEATURES = _SUITABILITY | THING_FEATURES | {"agreed": FOR, "lead": FOR, "printed": AGAINST}


def vector(weights: Mapping[str, float], features: Iterable[str]) -> np.ndarray:
    return np.array([weights.get(name, 0.0) for name in features])


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Stages(_Record):
    """Log odds for each unit of a feature."""

    name: dict[str, float]
    score: dict[str, float]

    @model_validator(mode="after")
    def _check(self) -> "Stages":
        if unknown := (self.name.keys() - NAME_FEATURES) | (self.score.keys() - SCORE_FEATURES):
            raise ValueError(f"{min(unknown)!r} is not a feature")
        return self


class Weights(_Record):
    format: Literal["nopa-weights"]
    version: Literal[1]
    fitted_on: tuple[str, ...] = ()
    for_sure_detector: bool = False  #: whether they also judge what a detector with fixed classes finds
    before_looks: Stages
    after_looks: Stages


def load_weights(path: Path) -> Weights:
    try:
        return Weights.model_validate_json(read_text(path, MAX_SETTINGS_BYTES))
    except ValidationError as error:
        raise NopaError(f"{path} is not a file of weights, as `nopa fit` writes them: {explain(error)}") from error


@cache
def built_in_weights() -> Weights:
    return load_weights(Path(__file__).with_suffix(".json"))


def weights_of_setting(setting: str) -> Weights:
    return built_in_weights() if setting in ("", BUILT_IN) else load_weights(Path(setting).expanduser())
