"""The entry point: parses, dispatches, and turns errors into a message and an exit code."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from nopa_ros import __version__
from nopa_ros.checks import import_advice
from nopa_ros.core.errors import NopaError
from nopa_ros.core.printing import PrintableStream, log_to

log = logging.getLogger("nopa")

COMMANDS = (
    "run",
    "demo",
    "query",
    "rooms",
    "photo",
    "goal",
    "mcp",
    "diff",
    "edit",
    "view",
    "export",
    "doctor",
    "fetch",
    "convert",
    "eval",
    "fit",
    "experiment",
    "simulate",
    "bench",
    "settings",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("nopa", description="3D scene graphs from RGB-D recordings.")
    parser.add_argument("--version", action="version", version=f"nopa {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"nopa_ros.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.arguments(command)
        command.set_defaults(main=module.main)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    atexit.register(gc.freeze)  # Python would spend half a second of its exit on torch's reference cycles.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may be in any script, and the locale ASCII
    log_to(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("nopa: %(message)s"))
    try:
        with redirect_stdout(PrintableStream(sys.stdout)):
            code = int(args.main(args) or 0)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (NopaError, OSError) as error:
        log.error("error: %s", error)
    except ImportError as error:
        log.error("error: %s", import_advice(error))
    except KeyboardInterrupt:
        log.error("interrupted")
        return 130
    return 1
