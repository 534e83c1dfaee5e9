"""Build the scene graph of a ROS bag, a scan, a phone's capture, or a folder of colour, depth and pose files."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.cli.mapping import Mapping, summary
from nopa_ros.cli.options import add_settings, count, files_in_settings, read_config
from nopa_ros.cli.terminal import stop_requests
from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import atomic_write, locked
from nopa_ros.core.overwriting import Kind, check_output, has_content, same_file
from nopa_ros.core.stopwatch import Stopwatch
from nopa_ros.storage.map_folder import SUFFIX

if TYPE_CHECKING:
    from nopa_ros.config import Config
    from nopa_ros.pipeline import Pipeline


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("graph.json"), help="default: graph.json")
    parser.add_argument("--max-frames", type=count, metavar="N")
    parser.add_argument("--save-detections", type=Path, metavar="FILE.jsonl", help="record the detector's output")
    parser.add_argument("--save-map", type=Path, metavar="FILE.nopa", help="save a map that can be carried on")
    parser.add_argument("--resume", type=Path, metavar="FILE.nopa", help="carry on from a saved map")
    add_settings(parser)


def _check_outputs(args: argparse.Namespace, inputs: Sequence[Path]) -> None:
    others = [args.save_map] if args.save_map else []
    if args.save_map:
        check_output(args.save_map, *inputs, kind=Kind.MAP)
    others += [args.resume] if args.resume else []
    for path, kind in ((args.output, Kind.GRAPH), (args.save_detections, Kind.DETECTIONS)):
        if path:
            check_output(path, *inputs, *others, kind=kind)
            if path.suffix == SUFFIX:
                raise NopaError(f"{path} is a name for a saved map, which --save-map writes; choose another")
            others.append(path)


@contextmanager
def _sole_use_of_map(args: argparse.Namespace) -> Iterator[None]:
    """If two runs carried on one map at once, the file could hold the work of only one."""
    if not (args.resume and args.save_map and args.resume.is_file() and same_file(args.resume, args.save_map)):
        yield
        return
    with locked(args.resume, wait=False) as held:
        if not held:
            raise NopaError(f"another run is carrying on {args.resume}; wait for it, or save under another name")
        yield


def _open_pipeline(args: argparse.Namespace, config: "Config", stopwatch: Stopwatch) -> "Pipeline":
    from nopa_ros.perception.loading import load_detector
    from nopa_ros.sources.inputs import open_source

    source, recorded = open_source(args.input, config), load_detector(config) if config.detections else None
    _check_outputs(args, [args.input.expanduser()])
    import torch

    from nopa_ros.pipeline import Pipeline

    if recorded and config.look.enabled != "on":
        torch.set_num_threads(1)  # fusion's operations are too small to share, and decoding wants the other core
    return Pipeline(source, config, recorded, args.resume, stopwatch)


class _NotWorthKeeping(Exception):
    """Abandons an atomic write."""


def _record_detections(pipeline: "Pipeline", mapping: Mapping, path: Path) -> bool:
    """Write the detections as they come. They outlast a refusal of the input, unless they would replace others."""
    size = 0
    with suppress(_NotWorthKeeping), atomic_write(path) as stream:
        for line in pipeline.recorded(mapping.steps):
            size += stream.write(line)
        if not size or (mapping.refused and has_content(path)):
            raise _NotWorthKeeping
        return True
    return False


def main(args: argparse.Namespace) -> int:
    stopwatch = Stopwatch()
    config = read_config(args)
    _check_outputs(args, files_in_settings(args, config))
    if args.save_map and (args.save_map.suffix != SUFFIX or config.fusion.model != "particles"):
        raise NopaError("--save-map takes a name that ends in .nopa, and does not work with the baselines")
    from nopa_ros.cli.graph_link import save_with_link
    from nopa_ros.storage.graph_file import save_graph
    from nopa_ros.storage.map_saver import MapSaver

    with _sole_use_of_map(args):
        saver = MapSaver(args.resume)
        pipeline = _open_pipeline(args, config, stopwatch)
        if args.save_map:
            pipeline.mapper.visit.aside_beside = args.save_map
        with stop_requests() as stop:
            mapping = Mapping(pipeline, stop, args.max_frames)
            if path := args.save_detections:
                mapping.write(path, lambda: _record_detections(pipeline, mapping, path))
            mapping.finish()
            if graph := mapping.graph:
                mapping.write(args.output, lambda: save_graph(graph, args.output))
            if args.save_map and pipeline.fused and not mapping.refused:
                # A bug may have struck halfway through a frame, so the map that was resumed is then kept as well.
                saver = MapSaver() if mapping.crashed else saver
                mapping.write(args.save_map, lambda: save_with_link(saver, pipeline.mapper, args.save_map, args.output))
    if mapping.written:
        to_stdout = any(same_file(path, Path("/dev/stdout")) for path in mapping.written)
        lines = [summary(graph)] if graph else []
        print(*lines, mapping.report(), sep="\n", file=sys.stderr if to_stdout else sys.stdout)
    return mapping.exit_code
