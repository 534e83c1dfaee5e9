"""List the rooms, and which ones connect."""

import argparse
import json

from nopa_ros.cli.options import add_graph
from nopa_ros.core.printing import printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("--json", action="store_true", help="print a list of rooms, with their polygons")


def main(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from nopa_ros.graphs import load_graph
    from nopa_ros.questions.answers import room_answers
    from nopa_ros.questions.room_names import why_no_rooms

    graph = load_graph(args.graph, details=())
    rooms = room_answers(graph)
    if args.json:
        print(json.dumps(rooms))
    elif not rooms:
        print(f"Nothing found: {why_no_rooms(graph)}")
    else:
        rows = [
            {
                "id": room["id"],
                "label": printable(room["label"]),
                **{name: room[name] for name in ("storey", "area_m2", "objects")},
                "connects to": ", ".join(map(str, room["neighbors"])),
            }
            for room in rooms
        ]
        print(tabulate(rows, "keys", floatfmt=".1f", disable_numparse=[1, 5]))
