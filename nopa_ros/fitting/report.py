"""Scores that flatter nothing: each place is scored by a fit to the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from nopa_ros.core.weights import Weights
from nopa_ros.evaluation.scene import count_scene, scores_of
from nopa_ros.fitting.runs import Run
from nopa_ros.fitting.search import Question, count_answers, fit_search, questions_on
from nopa_ros.fitting.verdict import fit_weights
from nopa_ros.questions.looks import SearchWeights

_RATES = {"F1": "f1", "precision": "precision", "recall": "recall", "small recall": "recall_small", "on F1": "on_f1"}
_KINDS = {"names": "name", "descriptions": "description", "absent things": "absent"}


def fitted_on(runs: Sequence[Run], without: int | None = None) -> list[Run]:
    return [run for run in runs if run.recording.is_fitted_on and run.recording.place != without]


def weights_without_each(runs: Sequence[Run]) -> dict[int, Weights]:
    """By place. There are none for a place that is the only one to fit on."""
    others = {place: fitted_on(runs, place) for place in {run.recording.place for run in runs}}
    return {place: fit_weights(rest) for place, rest in others.items() if rest}


def verdict_table(runs: Sequence[Run], left_out: dict[int, Weights], in_use: Weights) -> str:
    rows = []
    for trial in dict.fromkeys(run.trial for run in runs if run.trial):
        scored = [run for run in runs if run.trial == trial and run.recording.place in left_out]
        names = [run.recording.name for run in scored]
        new = [count_scene(run.recording.truth, run.graph(left_out[run.recording.place])) for run in scored]
        old = [count_scene(run.recording.truth, run.graph(in_use)) for run in scored]
        lines = [*zip(names, new, old, strict=True), ("pooled", sum(new, Counter()), sum(old, Counter()))]
        for name, counts, before in lines:
            rows.append([trial, name, *map(scores_of(counts).get, _RATES.values()), scores_of(before)["f1"]])
    return tabulate(rows, ["settings", "left out", *_RATES, "F1 of the weights in use"], floatfmt=".1f")


def search_fits(runs: Sequence[Run], left_out: dict[int, Weights]) -> tuple[dict[str, SearchWeights], str]:
    """The weights for each embedding model, and a table. The graphs are those of a verdict that has not seen them."""
    asked = defaultdict[str, dict[Run, list[Question]]](dict)
    for run in runs:
        if run.trial and run.recording.place in left_out:
            graph = run.graph(left_out[run.recording.place])
            if questions := questions_on(run.recording.truth, graph):
                asked[graph.embedding_model][run] = questions

    def fit(by_run: dict[Run, list[Question]], without: int | None = None) -> SearchWeights:
        return fit_search([question for run in fitted_on(list(by_run), without) for question in by_run[run]])

    rows = []
    for model, by_run in asked.items():
        for run in (run for run in by_run if fitted_on(list(by_run), run.recording.place)):
            counts = count_answers(by_run[run], fit(by_run, run.recording.place))
            answered = [f"{counts[kind + '_right']} of {counts[kind]}" for kind in _KINDS.values()]
            rows.append([model, run.recording.name, *answered])
    weights = {model: fit(by_run) for model, by_run in asked.items() if fitted_on(list(by_run))}
    return weights, tabulate(rows, ["search, answered rightly", "left out", *_KINDS])
