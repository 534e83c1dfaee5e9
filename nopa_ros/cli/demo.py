"""Build and draw the graph of a simulated room. Its detections are simulated too: no model runs."""

import argparse
import tempfile
from pathlib import Path

from nopa_ros.cli.mapping import Mapping, summary
from nopa_ros.cli.options import add_settings, files_in_settings, read_config
from nopa_ros.cli.terminal import stop_requests
from nopa_ros.core.overwriting import Kind, check_output


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("demo"), help="a folder, or a .json or .html file (default: demo)"
    )
    add_settings(parser, "preset", "device", "seed")


def main(args: argparse.Namespace) -> int:
    config, output = read_config(args), args.output
    stem = output if output.suffix in (".json", ".html") else output / "graph"
    graph_path, page_path = stem.with_suffix(".json"), stem.with_suffix(".html")
    for path, kind in ((graph_path, Kind.GRAPH), (page_path, Kind.PAGE)):
        check_output(path, *files_in_settings(args, config), kind=kind)
    from nopa_ros.evaluation.dataset import Dataset
    from nopa_ros.evaluation.metrics import count_scan, summarise
    from nopa_ros.outputs.page import Origin, write_page
    from nopa_ros.pipeline import Pipeline
    from nopa_ros.simulation.export import write_dataset
    from nopa_ros.sources.inputs import open_source
    from nopa_ros.storage.graph_file import save_graph

    print("Simulating a room, a camera's walk through it, and a noisy detector. No model runs.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        (scan,) = write_dataset(Path(folder), [config.seed], frames=160)
        truth = Dataset(Path(folder)).truth(scan.name)
        config = config.changed({"detections": str(scan / "detections.noisy.jsonl"), "look.enabled": "off"})
        pipeline = Pipeline(open_source(scan, config), config)
        with stop_requests() as stop:
            mapping = Mapping(pipeline, stop)
            mapping.finish()
            if graph := mapping.graph:
                mapping.write(graph_path, lambda: save_graph(graph, graph_path))
                origin = Origin("Simulated room, simulated detections")
                mapping.write(page_path, lambda: write_page(graph, page_path, origin))
    if graph and mapping.exit_code == 0:
        scores = summarise([count_scan(graph, truth)])
        print(summary(graph))
        print(f"against the room's truth: object F1 {scores['obj_f1']:.0f}, relationship F1 {scores['rel_f1']:.0f}")
        print(f"wrote {graph_path}; open {page_path.absolute().as_uri()}")
    elif mapping.written:
        print(mapping.report())
    return mapping.exit_code
