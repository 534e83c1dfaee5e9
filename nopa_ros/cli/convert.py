"""Write a scan, or any other input, as an upright MCAP bag that the launch file's defaults take."""

import argparse
from pathlib import Path

from nopa_ros.cli.options import add_settings, count, progress, read_config


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the bag")
    parser.add_argument("--max-frames", type=count, metavar="N")
    add_settings(parser, "")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.sources.bag_writer import write_bag
    from nopa_ros.sources.inputs import open_source

    source = open_source(args.input, read_config(args))
    frames = source.frames(ahead=4, limit=args.max_frames)
    written = write_bag(
        args.output, source, progress(frames, min(source.length, args.max_frames or source.length), "frame")
    )
    dropped = source.drops.counts.total()
    print(f"wrote {written} frames to {args.output}" + (f"; {dropped} could not be used" if dropped else ""))
