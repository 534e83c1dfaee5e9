"""The matching rule of the paper's section 6.1, its recalls, and the precisions that it leaves out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nopa_ros.core.graph import SceneGraph
from nopa_ros.evaluation.dataset import Truth

MATCH_RADIUS_M = 0.1
_MIN_SHARE, _MAX_RUNNER_UP = 0.5, 0.75


def match_objects(graph: SceneGraph, truth: Truth) -> dict[int, int]:
    """True id to node id. A node claims the object that most of its particles lie on; the largest claim wins."""
    if not len(truth.points):
        return {}
    tree, claims = KDTree(truth.points), dict[int, tuple[int, int]]()
    for node in graph.objects:
        _, nearest = tree.query(node.particles, distance_upper_bound=MATCH_RADIUS_M)
        ranked = Counter(truth.point_ids[nearest[nearest < tree.n]].tolist()).most_common(2)
        (true_id, count), (_, runner_up), *_ = [*ranked, (-1, 0), (-1, 0)]
        clear = count >= _MIN_SHARE * len(node.particles) and runner_up <= _MAX_RUNNER_UP * count
        if clear and count > claims.get(true_id, (0, 0))[0]:
            claims[true_id] = count, node.id
    return {true_id: node_id for true_id, (_, node_id) in claims.items()}


@dataclass
class Counts:
    """What one scan adds to the pooled figures. The counters go by true class or predicate."""

    true_objects: Counter[str] = field(default_factory=Counter)
    found_objects: Counter[str] = field(default_factory=Counter)
    true_relations: Counter[str] = field(default_factory=Counter)
    found_predicates: Counter[str] = field(default_factory=Counter)
    found_triplets: Counter[str] = field(default_factory=Counter)
    nodes: Counter[str] = field(default_factory=Counter)
    edges: Counter[str] = field(default_factory=Counter)
    stats: dict[str, Any] = field(default_factory=dict)


def count_scan(graph: SceneGraph, truth: Truth) -> Counts:
    node_of = match_objects(graph, truth)
    right = {true_id for true_id, node in node_of.items() if graph.by_id[node].label == truth.labels[true_id]}
    predicates = {(edge.subject, edge.object): edge.predicate for edge in graph.relations}
    found = [(s, o, p) for s, o, p in truth.relations if predicates.get((node_of.get(s, -1), node_of.get(o, -1))) == p]
    return Counts(
        true_objects=Counter(truth.labels.values()),
        found_objects=Counter(truth.labels[true_id] for true_id in right),
        true_relations=Counter(p for _, _, p in truth.relations),
        found_predicates=Counter(p for _, _, p in found),
        found_triplets=Counter(p for s, o, p in found if s in right and o in right),
        nodes=Counter(node.label for node in graph.objects),
        edges=Counter(edge.predicate for edge in graph.relations),
        stats=dict(graph.stats),
    )


def _rates(found: int, true: int, drawn: int) -> dict[str, float]:
    recall, precision = 100 * found / max(true, 1), 100 * min(found, drawn) / max(drawn, 1)
    return {"recall": recall, "precision": precision, "f1": 2 * recall * precision / ((recall + precision) or 1)}


def _cost(stats: list[dict[str, Any]]) -> dict[str, float | None]:
    """Times are means over all frames, memory the largest peak; None where the graphs do not say."""

    def column(key: str) -> list[tuple[float, float]]:
        rows = [(scan.get(key), scan.get("frames_fused")) for scan in stats]
        return [(a, b) for a, b in rows if isinstance(a, int | float) and isinstance(b, int) and b > 0]

    cost: dict[str, float | None] = {}
    for key in ("fusion_ms_mean", "detector_ms_mean"):
        values, frames = np.array(column(key)).reshape(-1, 2).T
        cost[key] = float(np.average(values, weights=frames)) if len(values) else None
    fusion, detector = cost.values()
    cost["latency_ms_mean"] = None if fusion is None else fusion + (detector or 0)
    return cost | {
        key: max((value for value, _ in column(key)), default=None) for key in ("peak_ram_mb", "peak_vram_mb")
    }


def summarise(scans: Iterable[Counts]) -> dict[str, Any]:
    """Percentages pooled over the scans. Mean recall averages the classes that have a true instance."""
    scans = list(scans)

    def pooled(name: str) -> Counter[str]:
        return sum((getattr(scan, name) for scan in scans), Counter())

    result: dict[str, Any] = {}
    tables = {}
    for kind, columns in {
        "obj": ("found_objects", "true_objects", "nodes"),
        "pred": ("found_predicates", "true_relations", "edges"),
        "rel": ("found_triplets", "true_relations", "edges"),
    }.items():
        found, true, drawn = map(pooled, columns)
        table = {name: {"true": true[name], **_rates(found[name], true[name], drawn[name])} for name in sorted(true)}
        result |= {f"{kind}_{name}": rate for name, rate in _rates(found.total(), true.total(), drawn.total()).items()}
        result[f"{kind}_mean_recall"] = float(np.mean([row["recall"] for row in table.values()] or [0]))
        tables[f"{kind}_per_class"] = table
    totals = {name: pooled(name).total() for name in ("true_objects", "true_relations", "nodes", "edges")}
    result["nodes_per_object"] = totals["nodes"] / max(totals["true_objects"], 1)
    return result | totals | {"scans": len(scans)} | _cost([scan.stats for scan in scans]) | tables
