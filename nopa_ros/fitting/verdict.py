"""The verdict's weights, from the candidates of labelled runs."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nopa_ros.core.errors import NopaError
from nopa_ros.core.weights import NAME_FEATURES, SCORE_FEATURES, Stages, Weights, vector
from nopa_ros.evaluation.scene import MIN_IOU, compare
from nopa_ros.fitting.regression import fit_chance, fit_choice
from nopa_ros.fitting.runs import AS_SET, Run
from nopa_ros.graph.snapshot import believed_slots
from nopa_ros.map.looks import Appearance
from nopa_ros.map.objects import Objects
from nopa_ros.naming.describing import describe
from nopa_ros.naming.names import Options, options_of
from nopa_ros.naming.verdict import appearances_of, best_of, is_from_guesses, score_table, shares_of, table_of

_LEAST_RIGHT = 20  # Candidates that fit a labelled object, under one of their names.


class _Examples(NamedTuple):
    """The arrays have an entry for each option."""

    run: Run
    objects: Objects
    options: Options
    right: np.ndarray  #: the box fits a labelled object that has this name
    is_real: np.ndarray  #: the box fits a labelled object, under whichever name
    known: np.ndarray  #: the labels say whether it is right


@cache
def _examples(run: Run, with_looks: bool) -> _Examples | None:
    """Without looks, every candidate is taken as it was before it had any."""
    scene, truth = run.mapper.map, run.recording.truth
    slots = believed_slots(scene, run.mapper.config.fusion)
    if not len(slots := slots[~scene.objects.moves[slots]]):
        return None
    objects, boxes = scene.objects.take(slots), [item.box for item, _ in describe(scene, slots)]
    options = options_of(objects, appearances_of(scene, objects) if with_looks else [Appearance()], scene.labels)
    names = [scene.labels.terms[label].name for label in options.labels]
    compared = compare(truth, boxes, names, options.owners)
    has_names = np.array([bool(true.names) for true in truth.objects])
    fits = has_names & (compared.iou >= MIN_IOU)
    right = (compared.named & fits).any(1)
    known = (right | ~compared.excused.any(1)) & (options.has_looks == with_looks)
    return _Examples(run, objects, options, right & known, fits.any(1) & (options.has_looks == with_looks), known)


def _fit_stages(runs: Sequence[Run], with_looks: bool) -> Stages | None:
    """None if there is too little to fit on. However many runs a recording has, they count as one."""
    repeats = Counter(run.recording.path for run in runs)
    parts = [examples for run in runs if (examples := _examples(run, with_looks))]

    def weight_of(part: _Examples) -> float:
        return 1 / repeats[part.run.recording.path]

    counts = [np.full(len(part.right), weight_of(part)) for part in parts]
    nameable = [np.bincount(part.options.owners, part.right) > 0 for part in parts]
    if sum(is_so.sum() * count[0] for is_so, count in zip(nameable, counts, strict=True)) < _LEAST_RIGHT:
        return None
    right, count = np.concatenate([part.right for part in parts]), np.concatenate(counts)
    firsts = np.cumsum([0, *map(len, nameable)])
    owners = np.concatenate([part.options.owners + first for part, first in zip(parts, firsts, strict=False)])
    table = np.vstack([table_of(part.options.features, NAME_FEATURES) for part in parts])
    used = np.concatenate([part.is_real for part in parts])
    name = fit_choice(table[used], right[used], count[used], owners[used], NAME_FEATURES)

    tables = []
    for part in parts:
        merits = table_of(part.options.features, NAME_FEATURES) @ vector(name, NAME_FEATURES)
        shares = shares_of(merits, part.options.owners)
        leaders = best_of(shares, part.options.owners)
        table = score_table(part.objects, part.options, shares, leaders, part.run.mapper.map.labels)
        known = part.known[leaders]
        tables.append((table[known], part.right[leaders][known], np.full(known.sum(), weight_of(part))))
    table, right, count = map(np.concatenate, zip(*tables, strict=True))
    return Stages(name=name, score=fit_chance(table, right, count, SCORE_FEATURES))


def fit_weights(runs: Sequence[Run]) -> Weights:
    """Where the runs had no second looks, the weights take no notice of any. Other settings are only tried."""
    runs = [run for run in runs if run.trial in ("", AS_SET)]
    if not (before_looks := _fit_stages(runs, with_looks=False)):
        raise NopaError(
            f"fewer than {_LEAST_RIGHT} objects fit a labelled box and had its name, which is too few to fit on; "
            "`nopa eval --verbose` shows whether the labels are in the graph's frame"
        )
    tables = [run.mapper.map.objects for run in runs]
    return Weights(
        format="nopa-weights",
        version=1,
        fitted_on=tuple(dict.fromkeys(run.recording.name for run in runs)),
        for_sure_detector=not all(is_from_guesses(table.rows[table.alive]).all() for table in tables),
        before_looks=before_looks,
        after_looks=_fit_stages(runs, with_looks=True) or before_looks,
    )
