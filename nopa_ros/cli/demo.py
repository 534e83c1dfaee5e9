"""Build and draw the graph of a simulated room. Its detections are simulated too: no model runs."""

import argparse
import tempfile
from pathlib import Path

from nopa_ros.cli.options import add_settings, read_config
from nopa_ros.cli.run import summary
from nopa_ros.core.files import check_output


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("demo"), help="a folder, or a .json or .html file (default: demo)"
    )
    add_settings(parser, "preset", "device", "seed")


def main(args: argparse.Namespace) -> None:
    config, output = read_config(args), args.output
    stem = output if output.suffix in (".json", ".html") else output / "graph"
    graph_path, page_path = stem.with_suffix(".json"), stem.with_suffix(".html")
    for path in (graph_path, page_path):
        check_output(path)
    from nopa_ros.evaluation.dataset import Dataset
    from nopa_ros.evaluation.metrics import count_scan, summarise
    from nopa_ros.outputs.graph_file import save_graph
    from nopa_ros.outputs.page import write_page
    from nopa_ros.pipeline import run
    from nopa_ros.simulation.export import write_dataset

    print("Simulating a room, a camera's walk through it, and a noisy detector. No model runs.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        (scan,) = write_dataset(Path(folder), [config.seed], frames=160)
        graph = run(scan, config.changed({"detections": str(scan / "detections.noisy.jsonl")}))
        scores = summarise([count_scan(graph, Dataset(Path(folder)).truth(scan.name))])
    save_graph(graph, graph_path)
    write_page(graph, page_path, "Simulated room, simulated detections")
    print(summary(graph))
    print(f"against the room's truth: object F1 {scores['obj_f1']:.0f}, relationship F1 {scores['rel_f1']:.0f}")
    print(f"wrote {graph_path}; open {page_path.absolute().as_uri()}")
