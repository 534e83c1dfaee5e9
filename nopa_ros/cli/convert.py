"""Write a scan, or any other input, as an upright ROS 2 bag that the launch file's defaults take."""

import argparse
import signal
from pathlib import Path

from nopa_ros.cli.options import add_settings, count, read_config
from nopa_ros.cli.terminal import frame_progress, on_stop_signals


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the bag")
    parser.add_argument(
        "--storage",
        choices=("sqlite3", "mcap"),
        default="sqlite3",
        help="every ROS 2 plays sqlite3, the default; mcap is compressed, and on Humble needs rosbag2_storage_mcap",
    )
    parser.add_argument("--max-frames", type=count, metavar="N")
    add_settings(parser, "every")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.sources.bags.bag_writer import write_bag
    from nopa_ros.sources.inputs import open_source

    config = read_config(args)
    source = open_source(args.input, config)
    frames = frame_progress(source.frames(ahead=4, limit=args.max_frames), source, config, args.max_frames)
    with on_stop_signals(signal.default_int_handler):  # Unwinding removes the unfinished bag.
        written = write_bag(args.output, source, frames, args.storage)
    dropped = source.drops.counts.total()
    print(f"wrote {written} frames to {args.output}" + (f"; {dropped} could not be used" if dropped else ""))
