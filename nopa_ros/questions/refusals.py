"""Why a phrase selects nothing."""

import numpy as np


class NoneFits(Exception):
    """Its text says why."""


class CannotTell(NoneFits):
    """The graph lacks what a condition needs, so its opposite does not hold either."""

    def __init__(self, why: str, words: str = "") -> None:
        super().__init__(why)
        self.words = words.split()


def robot_at(here: np.ndarray | None, words: str) -> np.ndarray:
    if here is None:
        raise CannotTell("the graph does not say where the robot is; give a point as near", words)
    return here
