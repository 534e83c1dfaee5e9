"""Say which objects were added, removed and moved between two graphs or maps of a place."""

import argparse
import json
from pathlib import Path

from nopa_ros.cli.table import table


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, help="a graph.json, or a saved .nopa map")
    parser.add_argument("new", type=Path, help="a later one: carried on from the old, or a separate run")
    parser.add_argument("--json", action="store_true", help="print lists of objects, without their particles")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.storage.graph_file import object_record
    from nopa_ros.visits.changes import diff

    added, removed, moved = diff(
        *(load_graph(path, {"particles", "embeddings", "seen"}) for path in (args.old, args.new))
    )
    if args.json:
        moves = [
            object_record(after, False) | {"before": object_record(before, False), "distance": round(distance_m, 3)}
            for before, after, distance_m in moved
        ]
        lists = {"added": added, "removed": removed}
        records = {name: [object_record(item, False) for item in items] for name, items in lists.items()}
        print(json.dumps(records | {"moved": moves}))
        return
    rows = [("added", item, "") for item in added] + [("removed", item, "") for item in removed]
    for before, after, distance_m in moved:
        former_id = f"; it was object {before.id}" if before.id != after.id else ""
        rows.append(("moved", after, f"by {distance_m:.2f} m{former_id}"))
    if not rows:
        print("Nothing has changed, as far as both have looked.")
        return
    cells = [(change, item.id, item.label, *item.centroid, remark) for change, item, remark in rows]
    print(table(dict(zip(("change", "id", "label", "x", "y", "z", ""), zip(*cells, strict=True), strict=True))))
