"""One graph scored against a labelled scene, by its boxes and names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from nopa_ros.core.graph import Box, SceneGraph, SceneObject
from nopa_ros.core.graph2d import folded
from nopa_ros.evaluation.labelled import LabelledObject, LabelledScene
from nopa_ros.evaluation.overlap import UprightBoxes, shared_volumes

MIN_IOU = 0.25  # The usual threshold of indoor 3D detection.
MIN_SIDE_M = 0.15  # Shorter sides are padded to this, so that posters and cups can be hit.
_TOUCHING_SHARE = 0.25  # Of the smaller box, for a wrong node to be about a true object at all.
_MOSTLY_INSIDE = 0.5  # Of a node, for it to be a piece of an optional object.
_SMALL_M = 0.4  # A thing is small if no side of it is this long.

Verdict = Literal["hit", "ignored", "doubled", "bad_box", "misnamed", "false"]
ERRORS: tuple[Verdict, ...] = ("doubled", "bad_box", "misnamed", "false")


class Judgement(NamedTuple):
    node: SceneObject
    verdict: Verdict
    true: LabelledObject | None  #: the object that the verdict is about
    iou: float


def score_scene(truth: LabelledScene, graph: SceneGraph) -> dict[str, Any]:
    """Rates in percent, and counts. docs/scoring.md defines each."""
    return scores_of(count_scene(truth, graph))


def count_scene(truth: LabelledScene, graph: SceneGraph) -> Counter[str]:
    """Counts, which can be added up over scenes."""
    judged = judge_nodes(truth, graph)
    hits = [true for _, verdict, true, _ in judged if verdict == "hit" and true]
    required = [true for true in truth.objects if true.required]
    counts = Counter[str](judgement.verdict for judgement in judged) + _count_on(required, graph, judged)
    for name, objects in (("hit", hits), ("required", required)):
        counts[name], counts[f"{name}_coco"] = len(objects), sum(true.coco for true in objects)
        counts[f"{name}_small"] = sum(map(_is_small, objects))
    counts["iou_millionths"] = round(1e6 * sum(iou for _, verdict, _, iou in judged if verdict == "hit"))
    return counts


def scores_of(counts: Counter[str]) -> dict[str, Any]:
    hits, counted_nodes = counts["hit"], counts["hit"] + sum(counts[verdict] for verdict in ERRORS)
    return {
        "f1": _percent(2 * hits, counted_nodes + counts["required"]),
        "precision": _percent(hits, counted_nodes),
        "recall": _percent(hits, counts["required"]),
        "recall_coco": _percent(counts["hit_coco"], counts["required_coco"]),
        "recall_small": _percent(counts["hit_small"], counts["required_small"]),
        "mean_iou": _percent(counts["iou_millionths"] / 1e6, hits),
        "on_f1": _percent(2 * counts["on_right"], counts["on_drawn"] + counts["on_true"]),
        **{name: counts[name] for name in ("required", "hit", *ERRORS, "ignored")},
    }


class Comparison(NamedTuple):
    """Each has a row for each node and a column for each true object."""

    iou: np.ndarray
    touches: np.ndarray
    named: np.ndarray
    right: np.ndarray  #: the node would be a hit, if it were the only one
    excused: np.ndarray  #: the node counts neither way, unless it is a hit


def compare(
    truth: LabelledScene, boxes: Sequence[Box], labels: Sequence[str], owners: np.ndarray | None = None
) -> Comparison:
    """Each label is that of the box in its place, unless `owners` says whose it is."""
    rows = np.arange(len(boxes)) if owners is None else owners
    node_boxes = UprightBoxes.around(boxes, np.array(truth.level_T_world))
    true_boxes = UprightBoxes(*map(np.array, zip(*((t.center, t.size, t.yaw) for t in truth.objects), strict=True)))
    node_boxes, true_boxes = node_boxes.padded_to(MIN_SIDE_M), true_boxes.padded_to(MIN_SIDE_M)
    shared, node_volumes = shared_volumes(node_boxes, true_boxes)[rows], node_boxes.volumes[rows, None]
    iou = shared / (node_volumes + true_boxes.volumes - shared)
    touches = shared >= _TOUCHING_SHARE * np.minimum(node_volumes, true_boxes.volumes)
    named, required = names_accepted(labels, truth.objects), np.array([true.required for true in truth.objects])
    optional = named & ~required & ((iou >= MIN_IOU) | (shared >= _MOSTLY_INSIDE * node_volumes))
    unlabelled = truth.partial & ~named.any(1, keepdims=True)
    return Comparison(iou, touches, named, named & required & (iou >= MIN_IOU), optional | unlabelled)


def judge_nodes(truth: LabelledScene, graph: SceneGraph) -> list[Judgement]:
    """A verdict for each node, in the graph's order."""
    nodes, required = graph.objects, np.array([true.required for true in truth.objects])
    iou, touches, named, right, excused = compare(truth, [node.box for node in nodes], [node.label for node in nodes])
    hit = _one_to_one(right, iou)
    in_order_of_precedence: dict[Verdict, np.ndarray] = {
        "hit": hit,
        "ignored": excused,
        "doubled": named & touches & hit.any(0),
        "bad_box": named & touches & required,
        "misnamed": iou >= MIN_IOU,
    }

    def judge(row: int, node: SceneObject) -> Judgement:
        for verdict, applies in in_order_of_precedence.items():
            if applies[row].any():
                best = int((iou[row] * applies[row]).argmax())
                return Judgement(node, verdict, truth.objects[best], float(iou[row, best]))
        return Judgement(node, "false", None, 0.0)

    return [judge(row, node) for row, node in enumerate(nodes)]


def missed_objects(truth: LabelledScene, judged: Sequence[Judgement]) -> list[LabelledObject]:
    found = {true.id for _, verdict, true, _ in judged if verdict == "hit" and true}
    return [true for true in truth.objects if true.required and true.id not in found]


def _words(name: str) -> str:
    """With a space at each end of every word, so that `in` finds whole words only."""
    return " {} ".format(" ".join(re.findall(r"[^\W_]+", folded(name))))


def names_accepted(labels: Sequence[str], objects: Sequence[LabelledObject]) -> np.ndarray:
    """Whether each label holds one of each object's names."""
    accepted = [[_words(name) for name in true.names] for true in objects]
    words_of = {label: _words(label) for label in set(labels)}
    rows = {
        label: [not names or any(name in words for name in names) for names in accepted]
        for label, words in words_of.items()
    }
    return np.array([rows[label] for label in labels], bool).reshape(len(labels), len(objects))


def _one_to_one(allowed: np.ndarray, iou: np.ndarray) -> np.ndarray:
    """The allowed pairs that are chosen. Each is worth 1, and its IoU on top."""
    chosen = np.zeros_like(allowed)
    chosen[linear_sum_assignment((1 + iou) * allowed, maximize=True)] = True
    return np.asarray(chosen & allowed)


def _count_on(required: Sequence[LabelledObject], graph: SceneGraph, judged: Sequence[Judgement]) -> Counter[str]:
    hits = {node.id: true for node, verdict, true, _ in judged if verdict == "hit" and true}
    ignored = {node.id for node, verdict, _, _ in judged if verdict == "ignored"}
    rugs = {node for node, true in hits.items() if "rug" in true.names}  # On a rug is as good as on the floor.
    drawn = {
        (edge.subject, edge.object)
        for edge in graph.relations
        if edge.predicate == "on" and edge.object not in rugs and ignored.isdisjoint((edge.subject, edge.object))
    }
    right = sum(top in hits and support in hits and hits[top].on == hits[support].id for top, support in drawn)
    required_ids = {true.id for true in required}
    return Counter(on_right=right, on_drawn=len(drawn), on_true=sum(true.on in required_ids for true in required))


def _is_small(true: LabelledObject) -> bool:
    return max(true.size) < _SMALL_M


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0
