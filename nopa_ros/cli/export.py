"""Write a graph as a graph.json, GraphML, a coloured PLY, or text for a language model."""

import argparse
from pathlib import Path

from nopa_ros.cli.options import add_graph, count
from nopa_ros.core.errors import NopaError
from nopa_ros.core.overwriting import check_output


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("-o", "--output", type=Path, help=".json, .graphml, .ply or .txt; without it, text is printed")
    parser.add_argument("--max-chars", type=count, metavar="N", help="the longest text; it says what it left out")
    parser.add_argument("--room", metavar="NAME_OR_ID", help="text about this room alone")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.outputs.export import export
    from nopa_ros.questions.text import describe

    if args.output:
        if (args.max_chars or args.room) and args.output.suffix.lower() != ".txt":
            raise NopaError(f"--max-chars and --room are for text, and {args.output.name} does not end in .txt")
        check_output(args.output, args.graph)
        export(load_graph(args.graph), args.output, args.max_chars, args.room)
        print(f"wrote {args.output}")
    else:
        print(describe(load_graph(args.graph, details=()), args.max_chars, args.room), end="")
