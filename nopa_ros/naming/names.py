"""The names that objects could have: those that the detector or a second look gave them, and what speaks for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nopa_ros.core.vocabulary import FREQUENCIES
from nopa_ros.map.labels import LabelTable
from nopa_ros.map.looks import Appearance
from nopa_ros.map.objects import Objects

# Each source leaves a name this much of a chance without voting for it.
_UNDETECTED, _UNSEEN = 0.05, 0.003
_OVERSIZE_SLACK = 1.2  # Boxes are often this much too large,
_LENGTH_SEEN, _HEIGHT_SEEN = 0.8, 0.7  # or hold only this much of the thing.
_MISFIT, _ABSURD = 1.5, 6.0  # A size that is off by up to the first factor may be a bad box. The second says all.


class Options(NamedTuple):
    """(P,) each, for pairs of an object and a name. They are in order of object, and every object has one."""

    owners: np.ndarray  #: indices of objects
    labels: np.ndarray
    families: np.ndarray  #: equal for an object's names of one kind
    detected: np.ndarray  #: the share of the detector's votes that are for this kind
    looked: np.ndarray  #: the probability that the second looks give this very name
    has_looks: np.ndarray
    features: dict[str, np.ndarray]


def family_sums(values: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each option, the sum over those of its family."""
    return np.asarray(np.bincount(families, values)[families])


def looked_shares(appearances: Sequence[Appearance], table: LabelTable) -> Iterator[tuple[int, int, float]]:
    """Owners, labels and their shares. What stays in its place and looks like a person is a picture of one."""
    moves = table.rows["moves"].tolist()
    for owner, appearance in enumerate(appearances):
        named = [glance.names for glance in appearance.glances if glance.names]
        for names in named:
            moving = sum(probability for label, probability in names.items() if moves[label])
            for label, probability in names.items():
                if not moves[label]:
                    yield owner, label, probability / max(1 - moving, probability, 1e-6) / len(named)


def _facts(rows: np.ndarray, labels: np.ndarray, table: LabelTable) -> dict[str, np.ndarray]:
    """How well each row's size and place suit its label, and what the vocabulary says of that label."""
    distinct, places = np.unique(labels, return_inverse=True)
    terms = [table.terms[label] for label in distinct.tolist()]
    lowest_m, tallest_m, shortest_m, longest_m = np.array([t.height_m + t.length_m for t in terms])[places].T
    length_m, height_m = 2 * rows["half_size"][:, :2].max(1), 2 * rows["half_size"][:, 2]
    # Furniture in the air has no known height, since its legs may be hidden.
    misplaced = np.array([term.place for term in terms])[places] == np.where(rows["on_floor"], "ceiling", "floor")
    oversize = np.maximum(height_m / tallest_m, length_m / longest_m) / _OVERSIZE_SLACK
    undersize = np.maximum(_LENGTH_SEEN * shortest_m / length_m, _HEIGHT_SEEN * lowest_m / height_m * ~misplaced)
    return {
        "oversize": np.log(oversize.clip(1, _MISFIT)),
        "undersize": np.log(undersize.clip(1, _MISFIT)),
        "absurd_size": np.log(np.maximum(oversize, undersize).clip(_MISFIT, _ABSURD) / _MISFIT),
        "misplaced": misplaced,
        "part": np.array([table.is_only_a_part(term) for term in terms])[places],
        "frequency": np.array([FREQUENCIES.index(term.frequency) for term in terms])[places],
    }


def options_of(objects: Objects, appearances: Sequence[Appearance], table: LabelTable) -> Options:
    """For at least one object."""
    weights, count = objects.votes["weight"], len(table.terms)
    voters, places = weights.nonzero()
    voted = np.c_[voters, objects.votes["label"][voters, places], weights[voters, places] / weights.sum(1)[voters]]
    seen = np.reshape(list(looked_shares(appearances, table)), (-1, 3))
    owners, labels, shares = np.r_[voted, seen].T
    keys, option_of = np.unique((owners * count + labels).astype(int), return_inverse=True)
    is_vote = np.arange(len(shares)) < len(voted)
    detected, looked = np.bincount(option_of, shares * is_vote), np.bincount(option_of, shares * ~is_vote)

    # The background's names have taken their share of the looks, and name nothing.
    is_option = (detected > 0) | ~table.rows["background"][keys % count]
    (owners, labels), detected, looked = divmod(keys[is_option], count), detected[is_option], looked[is_option]
    _, families = np.unique(owners * count + table.rows["kind"][labels], return_inverse=True)
    detected_kind, looked_kind = family_sums(detected, families), family_sums(looked, families)
    log_detected = np.log((detected + detected_kind) / 2 + _UNDETECTED)
    features = {
        "detected": log_detected,
        # The picture of a chair may hold more of its table, so with furniture the detector deserves more of a say.
        "detected_on_floor": log_detected * objects.rows["on_floor"][owners],
        "looked": np.log((looked + looked_kind) / 2 + _UNSEEN),
        "bias": np.ones(len(owners)),
        **_facts(objects.rows[["half_size", "on_floor"]][owners], labels, table),
    }
    return Options(owners, labels, families, detected_kind, looked, np.isin(owners, seen[:, 0]), features)
