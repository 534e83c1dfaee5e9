"""Offer search, describe, photo and goal to a language model: a read-only MCP server on stdin and stdout."""

import argparse
import sys
from importlib.util import find_spec

from nopa_ros.cli.options import add_graph, add_settings, embedder_of
from nopa_ros.core.errors import NopaError


def arguments(parser: argparse.ArgumentParser) -> None:
    add_graph(parser)
    add_settings(parser, "")


def main(args: argparse.Namespace) -> None:
    if not (find_spec("mcp") and find_spec("mcp.server.mcpserver")):
        raise NopaError(
            "this command needs the `mcp` extra, which is the MCP SDK for Python 3.11 or later; "
            f"install it with: {sys.executable} -m pip install 'mcp>=2.4,<3'"
        )
    from nopa_ros.cli.mcp_tools import build_server

    build_server(args.graph, embedder_of(args)).run("stdio")
