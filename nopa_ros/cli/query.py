"""Find objects by a question in words, by a picture, by label, id or room, by nearness, or by relation."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nopa_ros.cli.options import add_graph, add_settings, count, embedder_of
from nopa_ros.cli.table import table
from nopa_ros.core.printing import printable

if TYPE_CHECKING:
    from nopa_ros.core.graph import SceneGraph, SceneObject
    from nopa_ros.storage.graph_reader import Detail


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("--text", help="such as `red backpack`, `something to sit on` or `what is on the table?`")
    parser.add_argument("--image", type=Path, metavar="FILE", help="a picture of a thing: those most like it first")
    parser.add_argument("--id", type=int, metavar="N", help="a retired id finds the object that took it in")
    parser.add_argument(
        "--label",
        help="plurals and synonyms work; `table` also finds `dining table` and `desk`",
    )
    parser.add_argument("--room", metavar="NAME_OR_ID", help="such as `kitchen`; `nopa rooms` lists them")
    parser.add_argument(
        "--near", type=float, nargs="+", metavar="M", help="x y z, or the two that are not the height: nearest first"
    )
    parser.add_argument("--within", type=float, metavar="M", help="no farther than this from --near")
    parser.add_argument("--relation", metavar="PREDICATE", help="such as `on`, `under`, `near` or `next to`")
    parser.add_argument("--to", metavar="LABEL_OR_ID", help="`--relation on --to table`: what is on a table")
    parser.add_argument("--of", metavar="LABEL_OR_ID", help="`--relation on --of cup`: what a cup is on")
    parser.add_argument("--limit", type=count, metavar="N")
    parser.add_argument("--json", action="store_true", help="print a list of objects, without their particles")
    parser.add_argument(
        "--explain", action="store_true", help="print JSON that holds that list, the reply, and what was understood"
    )
    add_settings(parser, "")


def _table(graph: "SceneGraph", found: "list[SceneObject]", near: list[float] | None) -> str:
    from nopa_ros.questions.query import distances_m

    columns: dict[str, list[Any]] = {
        "id": [item.id for item in found],
        "label": [item.label for item in found],
        "score": [item.score for item in found],
        **{name: [item.centroid[axis] for item in found] for axis, name in enumerate("xyz")},
    }
    if near:
        columns["distance"] = distances_m(graph, found, near)
    if not all(item.confirmed for item in found):
        columns["confirmed"] = ["yes" if item.confirmed else "no" for item in found]
    if graph.rooms:
        rooms = {room.id: f"{room.label} ({room.id})" for room in graph.rooms}
        columns["room"] = ["" if item.room is None else rooms[item.room] for item in found]
    return table(columns)


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.questions.answers import answer_in_words, object_answers
    from nopa_ros.questions.search import ask

    names = ("text", "id", "room", "near", "within", "relation", "to", "of", "limit")
    conditions = {name: vars(args)[name] for name in names}
    if args.image:
        from nopa_ros.questions.examples import read_picture

        conditions["image"] = read_picture(args.image)
    details: set[Detail] = {"embeddings"} if args.text is not None or args.image else set()
    details |= {"floors"} if args.text is not None or args.relation else set()
    graph = load_graph(args.graph, details)
    answer = ask(graph, args.label, embedder=embedder_of(args), **conditions)

    words = " ".join(answer.not_understood)
    notes = {"Understood": answer.understood, "Not understood": words, "Answer": answer.reply}
    notes |= {"Nothing found": answer.why_empty}
    said = "".join(f"{heading}: {printable(note)}\n" for heading, note in notes.items() if note)
    if args.explain:
        print(json.dumps({"objects": object_answers(graph, answer.objects, args.near)} | answer_in_words(answer)))
    elif args.json:
        # A program that reads only the list must still learn that words were left out.
        left_out = {"not_understood": answer.not_understood} if words else {}
        print(json.dumps([record | left_out for record in object_answers(graph, answer.objects, args.near)]))
        print(said if args.text is not None else "", end="", file=sys.stderr)
    else:
        print(said, end="")
        if answer.objects:
            print(_table(graph, answer.objects, args.near))
