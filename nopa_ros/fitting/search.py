"""The weights of search, from questions that the labels can answer: names, descriptions, and things that are absent."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.evaluation.labelled import LabelledScene
from nopa_ros.evaluation.scene import MIN_IOU, compare, names_accepted
from nopa_ros.fitting.regression import fit_chance
from nopa_ros.naming.verdict import table_of
from nopa_ros.questions.descriptions import candidates_in
from nopa_ros.questions.looks import SEARCH_FEATURES, Candidates, SearchWeights

_ABSENT_NAMES = 80  # That are asked of each scene.
_ABSENT_ANSWERED = 0.05  # The share of them that may get an answer by its looks. Some are there, but not labelled.


class Question(NamedTuple):
    kind: str  #: "name", "description" or "absent"
    candidates: Candidates
    right: np.ndarray  #: for each candidate


def _texts(truth: LabelledScene) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each with its kind, and with which of the true objects it means."""
    named = np.array([bool(true.names) for true in truth.objects])
    present = sorted({true.names[0] for true in truth.objects if true.required and true.names})
    for name, accepts in zip(present, names_accepted(present, truth.objects) & named, strict=True):
        yield "name", name, accepts
    for text in sorted({true.description for true in truth.objects if true.required and true.description}):
        yield "description", text, np.array([true.description == text for true in truth.objects])
    vocabulary = default_vocabulary()
    kinds = {vocabulary.term(name).kind for true in truth.objects for name in true.names}
    others = [term.name for term in vocabulary.terms if term.kind not in kinds and not term.background]
    for name in np.random.default_rng(0).permutation(others)[:_ABSENT_NAMES].tolist():
        if not (names_accepted([name], truth.objects) & named).any():
            yield "absent", name, np.zeros(len(named), bool)


def questions_on(truth: LabelledScene, graph: SceneGraph) -> list[Question]:
    """None can be asked of a partial scene, in which anything may be right."""
    if truth.partial or not any(item.embedding is not None for item in graph.everything):
        return []
    items, questions = graph.everything, []
    overlaps = compare(truth, [item.box for item in items], [""] * len(items)).iou
    fits = dict(zip((item.id for item in items), overlaps >= MIN_IOU, strict=True))
    for kind, text, meant in _texts(truth):
        candidates = candidates_in(graph, text)
        right = np.array([(fits[item.id] & meant).any() for item in candidates.objects], bool)
        questions.append(Question(kind, candidates, right))
    return questions


def fit_search(questions: Sequence[Question]) -> SearchWeights:
    table = np.vstack([table_of(question.candidates.features, SEARCH_FEATURES) for question in questions])
    right = np.concatenate([question.right for question in questions])
    weights = SearchWeights(log_odds=fit_chance(table, right, np.ones(len(right)), SEARCH_FEATURES), least_log_odds=0)
    absent = [question.candidates for question in questions if question.kind == "absent"]
    best_wrong = [found.log_odds(weights)[~found.are_named].max(initial=-99) for found in absent]
    weights.least_log_odds = round(float(np.quantile(best_wrong, 1 - _ABSENT_ANSWERED)), 3)
    return weights


def count_answers(questions: Sequence[Question], weights: SearchWeights) -> Counter[str]:
    """For each kind, how many were asked, and how many got a right first answer, or none if that is right."""
    counts = Counter(question.kind for question in questions)
    for kind, candidates, right in questions:
        log_odds = candidates.log_odds(weights)
        answers = np.flatnonzero(candidates.are_named | (log_odds >= weights.least_log_odds))
        is_right = right[answers[log_odds[answers].argmax()]] if len(answers) else kind == "absent"
        counts[f"{kind}_right"] += bool(is_right)
    return counts
