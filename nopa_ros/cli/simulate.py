"""Write simulated rooms, with their ground truth and simulated detections, as a data set."""

import argparse
from pathlib import Path

from nopa_ros.cli.options import count


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument("--rooms", type=count, default=1, metavar="N")
    parser.add_argument("--frames", type=count, default=160, metavar="N", help="for each room (default: 160)")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.simulation.export import write_dataset

    for scan in write_dataset(args.output, range(args.rooms), args.frames):
        print(f"wrote {scan}")
