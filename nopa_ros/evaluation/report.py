"""A folder of graphs scored against a data set, and scores as tables."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph
from nopa_ros.evaluation.dataset import Dataset
from nopa_ros.evaluation.labelled import LabelledScene
from nopa_ros.evaluation.metrics import count_scan, summarise
from nopa_ros.evaluation.scene import ERRORS, judge_nodes, missed_objects
from nopa_ros.storage.graph_file import read_graph_file

log = logging.getLogger("nopa")
_KINDS = {"obj": "objects", "pred": "predicates", "rel": "relationships"}


def evaluate(dataset: Dataset, graphs: Path, scans: Sequence[str], skip_unreadable: bool = False) -> dict[str, Any]:
    """A scan without a graph counts as empty: leaving it out would flatter the method."""
    missing = [scan for scan in scans if not (graphs / f"{scan}.json").is_file()]
    if len(missing) == len(scans):
        raise NopaError(f"{graphs} holds no graph of this split, such as {scans[0]}.json")
    if missing:
        log.warning(
            "%d of %d scans have no graph and count as empty: %s", len(missing), len(scans), ", ".join(missing[:5])
        )
    counts, unscored = [], []
    for scan in scans:
        try:
            truth = dataset.truth(scan)
        except NopaError as error:
            if not skip_unreadable:
                raise
            log.warning("%s is not scored: %s", scan, error)
            unscored.append(scan)
            continue
        counts.append(
            count_scan(SceneGraph("", [], []) if scan in missing else read_graph_file(graphs / f"{scan}.json"), truth)
        )
    return summarise(counts) | {"missing_scans": missing, "unscored_scans": unscored}


def score_tables(scores: Mapping[str, Any]) -> str:
    rates = ("recall", "precision", "f1")
    rows = [[name, *(scores[f"{kind}_{rate}"] for rate in ("mean_recall", *rates))] for kind, name in _KINDS.items()]
    parts = [tabulate(rows, ["percent", "mean recall", "recall", "precision", "F1"], floatfmt=".1f")]
    for kind, heading in (("obj", "class"), ("pred", "predicate")):
        rows = [
            [name, row["true"], *(row[rate] for rate in rates)] for name, row in scores[f"{kind}_per_class"].items()
        ]
        parts.append(tabulate(rows, [heading, "true", "recall", "precision", "F1"], floatfmt=".1f"))
    facts = [f"{scores['scans']} scans", f"{scores['nodes_per_object']:.2f} nodes per true object"]
    costs = {
        "latency_ms_mean": "{:.1f} ms a frame",
        "peak_ram_mb": "peak {:.0f} MB RAM",
        "peak_vram_mb": "{:.0f} MB VRAM",
    }
    facts += [text.format(scores[key]) for key, text in costs.items() if scores[key] is not None]
    return "\n\n".join([*parts, ", ".join(facts)])


def comparison_table(runs: Mapping[str, Mapping[str, Any]]) -> str:
    columns = {
        "obj R": "obj_recall", "obj P": "obj_precision", "obj F1": "obj_f1", "obj mR": "obj_mean_recall",
        "pred R": "pred_recall", "pred mR": "pred_mean_recall",
        "rel R": "rel_recall", "rel P": "rel_precision", "rel F1": "rel_f1", "ms": "latency_ms_mean",
    }  # fmt: skip
    rows = [[name, *(scores[key] for key in columns.values())] for name, scores in runs.items()]
    return tabulate(rows, ["", *columns], floatfmt=".1f")


def verdict_records(truth: LabelledScene, graph: SceneGraph) -> dict[str, list[dict[str, Any]]]:
    """What each node is, and which required objects have none."""
    judged = judge_nodes(truth, graph)
    return {
        "nodes": [
            {"id": node.id, "label": node.label, "verdict": verdict}
            | {"object": true and true.id, "names": true and list(true.names), "iou": true and round(iou, 3)}
            for node, verdict, true, iou in judged
        ],
        "missed": [{"object": true.id, "names": list(true.names)} for true in missed_objects(truth, judged)],
    }


def scene_tables(scores: Mapping[str, Any]) -> str:
    """The figures of `score_scene`, after the `verdict_records` if they are among them."""
    parts = []
    if "nodes" in scores:
        records = [*scores["nodes"], *(record | {"verdict": "missed"} for record in scores["missed"])]
        rows = [
            [*map(record.get, ("id", "label", "verdict", "iou", "object")), ", ".join(record["names"] or ())]
            for record in records
        ]
        parts.append(tabulate(rows, ["node", "label", "verdict", "IoU", "object", "its names"], floatfmt=".2f"))
    rates = {"F1": "f1", "precision": "precision", "recall": "recall", "COCO recall": "recall_coco"}
    rates |= {"small recall": "recall_small", "mean IoU": "mean_iou", "on F1": "on_f1"}
    parts.append(tabulate([[scores[key] for key in rates.values()]], list(rates), floatfmt=".1f"))
    others = ", ".join(f"{scores[verdict]} {verdict}" for verdict in (*ERRORS, "ignored"))
    return "\n\n".join([*parts, f"{scores['hit']} of {scores['required']} objects found; other nodes: {others}"])
