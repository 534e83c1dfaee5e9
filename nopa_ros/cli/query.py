"""Find objects by description, by label, by id, by room, by nearness to a point, or by relation."""

import argparse
import json
from typing import Any

from nopa_ros.cli.options import add_graph, add_settings, count, embedder_of
from nopa_ros.cli.table import table


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("--text", help="such as `red backpack` or `something to sit on`: the best fit first")
    parser.add_argument("--id", type=int, metavar="N", help="a retired id finds the object that took it in")
    parser.add_argument(
        "--label",
        help="plurals and synonyms work; `table` also finds `dining table`, if nothing is called just `table`",
    )
    parser.add_argument("--room", metavar="NAME_OR_ID", help="such as `kitchen`; `nopa rooms` lists them")
    parser.add_argument(
        "--near", type=float, nargs="+", metavar="M", help="x y z, or the two that are not the height: nearest first"
    )
    parser.add_argument("--within", type=float, metavar="M", help="no farther than this from --near")
    parser.add_argument("--relation", metavar="PREDICATE", help="such as `on`")
    parser.add_argument("--to", metavar="LABEL_OR_ID", help="`--relation on --to table`: what is on a table")
    parser.add_argument("--of", metavar="LABEL_OR_ID", help="`--relation on --of cup`: what a cup is on")
    parser.add_argument("--limit", type=count, metavar="N")
    parser.add_argument("--json", action="store_true", help="print a list of objects, without their particles")
    add_settings(parser, "")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.questions.answers import object_answers
    from nopa_ros.questions.query import distances_m
    from nopa_ros.questions.search import ask

    graph = load_graph(args.graph, () if args.text is None else {"embeddings"})
    names = ("text", "id", "room", "near", "within", "relation", "to", "of", "limit")
    answer = ask(graph, args.label, embedder=embedder_of(args), **{name: vars(args)[name] for name in names})
    found = answer.objects
    if args.json:
        print(json.dumps(object_answers(graph, found, args.near)))
    elif not found:
        print(f"Nothing found: {answer.why_empty}")
    else:
        columns: dict[str, list[Any]] = {
            "id": [item.id for item in found],
            "label": [item.label for item in found],
            "score": [item.score for item in found],
            **{name: [item.centroid[axis] for item in found] for axis, name in enumerate("xyz")},
        }
        if args.near:
            columns["distance"] = distances_m(graph, found, args.near)
        if graph.rooms:
            rooms = {room.id: f"{room.label} ({room.id})" for room in graph.rooms}
            columns["room"] = ["" if item.room is None else rooms[item.room] for item in found]
        print(table(columns))
