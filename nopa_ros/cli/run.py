"""Build the scene graph of a ROS bag, a 3RScan or ReplicaSSG scan, or a TUM folder."""

import argparse
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.cli.options import add_settings, count, progress, read_config
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import atomic_write, check_output

if TYPE_CHECKING:
    from nopa_ros.core.graph import SceneGraph


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("graph.json"), help="default: graph.json")
    parser.add_argument("--max-frames", type=count, metavar="N")
    parser.add_argument("--save-detections", type=Path, metavar="FILE.jsonl", help="record the detector's output")
    parser.add_argument("--save-map", type=Path, metavar="FILE.nopa", help="save a map that can be carried on")
    parser.add_argument("--resume", type=Path, metavar="FILE.nopa", help="carry on from a saved map")
    add_settings(parser)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first SIGINT or SIGTERM lets the frame in hand finish. A second ends the program."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    earlier = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def summary(graph: "SceneGraph") -> str:
    from nopa_ros.outputs.text import printable

    stats, labels = graph.stats, Counter(item.label for item in graph.objects)
    drops = ", ".join(f"{number} {cause}" for cause, number in stats["drops"].items())
    return "\n".join(
        [
            f"{stats['frames_fused']} frames fused" + (f"; dropped: {drops}" if drops else ""),
            "{detector}: {detector_ms_mean:.1f} ms a frame; fusion: {fusion_ms_mean:.2f} ms".format_map(stats),
            f"{len(graph.objects)} objects and {len(graph.relations)} relations in the frame {graph.frame_id!r}",
            printable(", ".join(f"{number} {label}" for label, number in labels.most_common(15)))
            + (", ..." if len(labels) > 15 else ""),
        ]
    ).strip()


def main(args: argparse.Namespace) -> int:
    config = read_config(args)
    outputs = [path for path in (args.output, args.save_detections, args.save_map) if path]
    for position, path in enumerate(outputs):
        resumed = "" if path is args.save_map else args.resume
        check_output(path, args.input, config.detections, args.config, resumed, *outputs[:position])
    if args.save_map and (args.save_map.suffix != ".nopa" or config.fusion.model == "gaussian"):
        raise NopaError("--save-map takes a name that ends in .nopa, and does not work with the Gaussian baseline")
    from nopa_ros.perception.loading import load_detector
    from nopa_ros.sources.inputs import open_source

    source, recorded = open_source(args.input, config), load_detector(config) if config.detections else None
    import torch

    from nopa_ros.outputs.graph_file import save_graph
    from nopa_ros.perception.recorded import detections_line
    from nopa_ros.pipeline import Pipeline

    if recorded:
        torch.set_num_threads(1)  # fusion's operations are too small to share, and decoding wants the other core
    pipeline = Pipeline(source, config, recorded, args.resume)
    with _stop_requests() as stop, ExitStack() as files:
        record = files.enter_context(atomic_write(args.save_detections)) if args.save_detections else None
        total = min(source.length, args.max_frames or source.length)
        for frame, detections in progress(pipeline.steps(args.max_frames), total, "frame"):
            if record:
                record.write(detections_line(frame.index, frame.stamp_ns, detections))
            if stop.is_set():
                break
        graph = pipeline.graph()
        save_graph(graph, args.output)
        if args.save_map:
            pipeline.mapper.save(args.save_map)
    if args.output.is_file() and not args.output.is_relative_to("/dev"):
        print(f"{summary(graph)}\n{'interrupted; ' * stop.is_set()}wrote {', '.join(map(str, outputs))}")
    return 130 if stop.is_set() else 0
