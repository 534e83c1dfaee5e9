"""Draw a graph as one web page that works offline."""

import argparse
from pathlib import Path

from nopa_ros.cli.options import add_graph
from nopa_ros.core.overwriting import check_output


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    parser.add_argument("-o", "--output", type=Path, help="default: the graph's name, ending in .html")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.outputs.page import write_page

    graph = load_graph(args.graph)
    output = args.output or args.graph.with_suffix(".html")
    check_output(output, args.graph)
    write_page(graph, output, args.graph.name)
    print(f"open {output.absolute().as_uri()}")
