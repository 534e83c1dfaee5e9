"""Measure speed and memory on inputs that are generated on the spot. Needs no network and no weights."""

import argparse
import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

SECTIONS = (
    "checks",
    "fusion",
    "growth",
    "memory",
    "floor",
    "find",
    "questions",
    "start",
    "detector",
    "busy",
    "offline",
    "run",
    "handheld",
    "ros",
)
_GPU_SECTIONS = ("checks", "run", "start", "fusion", "detector")  # The last compiles networks, which takes longest.


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS)
    )
    parser.add_argument(
        "--gpu", action="store_const", dest="only", const=_GPU_SECTIONS, help="only the sections that a GPU changes"
    )
    parser.add_argument("--full", action="store_true", help="the long runs behind the documented figures")
    parser.add_argument("--recording", type=Path, metavar="INPUT", help="`run` takes this, with the real models")
    parser.add_argument("--device", default="auto", metavar="auto|cpu|cuda")
    parser.add_argument("--json", action="store_true")


def _section(name: str, args: argparse.Namespace) -> dict[str, Any]:
    from nopa_ros.bench.common import hardware, has_ros
    from nopa_ros.config import load_config

    config = load_config({"device": args.device})
    if name == "hardware":
        return hardware(config)
    if name == "ros" and not has_ros():
        return {"skipped": "needs a sourced ROS 2 with this package built"}
    inputs = [args.recording] if name == "run" else []
    return import_module(f"nopa_ros.bench.{name}").measure(config, args.full, *inputs)


def main(args: argparse.Namespace) -> int:
    # From Python 3.12 on, the profiler sees only compiled loops that were defined while this was set.
    os.environ["NUMBA_ENABLE_SYS_MONITORING"] = "1"
    from tabulate import tabulate

    from nopa_ros.bench.apart import FAILED, apart

    # Bad settings are refused here, once. Each section then has a process of its own.
    results = {"hardware": _section("hardware", args)}
    for name in ("hardware", *args.only):
        if name != "hardware":
            results[name] = apart(_section, name, args)
        if not args.json:
            rows = [
                (key, f"{value:.{0 if value >= 100 else 2}f}" if isinstance(value, float) else value)
                for key, value in results[name].items()
            ]
            print(tabulate(rows, (name, ""), disable_numparse=True), end="\n\n", flush=True)
    if args.json:
        print(json.dumps(results, indent=1))
    return any(str(value).startswith(FAILED) for figures in results.values() for value in figures.values())
