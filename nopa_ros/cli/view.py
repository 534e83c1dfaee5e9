"""Draw a graph as one web page that works offline, or serve that page with the real search and edits."""

import argparse
import logging
import signal
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.cli.options import add_graph, add_settings, embedder_of
from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.core.overwriting import Kind, check_output, kind_of

if TYPE_CHECKING:
    from nopa_ros.outputs.page import Origin

log = logging.getLogger("nopa")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, got {text!r}")
    return int(text)


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("-o", "--output", type=Path, help="default: the graph's name, ending in .html")
    form.add_argument("--serve", action="store_true", help="serve the page on loopback, and follow the file's saves")
    parser.add_argument("--port", type=_port, metavar="N", help="with --serve; default: any that is free")
    parser.add_argument("--pin", type=int, metavar="ID", help="open with this object's card")
    add_settings(parser, "")


def _write(args: argparse.Namespace, origin: "Origin") -> None:
    from nopa_ros.graphs import load_graph
    from nopa_ros.outputs.page import write_page

    graph = load_graph(args.graph)
    output = args.output or args.graph.with_suffix(".html")
    check_output(output, args.graph)
    write_page(graph, output, origin, args.pin)
    print(f"open {output.absolute().as_uri()}")


def _serve(args: argparse.Namespace, origin: "Origin") -> None:
    from nopa_ros.cli.served_map import ServedMap
    from nopa_ros.outputs.page.document import page_text
    from nopa_ros.outputs.page.server import PageServer

    served = ServedMap(args.graph, origin.map_path == args.graph, embedder_of(args))
    with PageServer(served, partial(page_text, origin=origin), args.port or 0) as server:
        serving = threading.Thread(target=server.serve_forever, daemon=True)
        serving.start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            pin = "" if args.pin is None else f"#pin={args.pin}"
            print(f"open {server.url}{pin}\nCtrl-C stops serving it", flush=True)
            try:
                served.prepare_search()
            except NopaError as error:  # The page is of use without it, and plain names may need no model.
                log.warning("the search is not ready: %s", error)
            serving.join()
        server.shutdown()
        served.finish()


def main(args: argparse.Namespace) -> None:
    from nopa_ros.cli.graph_link import linking_map
    from nopa_ros.outputs.page import Origin

    if args.port is not None and not args.serve:
        raise NopaError("--port goes with --serve")
    with blaming(f"cannot read {args.graph}", OSError):
        is_map = kind_of(args.graph) is Kind.MAP and args.graph.suffix in Kind.MAP.suffixes
    origin = Origin(args.graph.name, args.graph if is_map else linking_map(args.graph))
    (_serve if args.serve else _write)(args, origin)
