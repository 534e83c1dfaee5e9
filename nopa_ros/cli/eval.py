"""Score a graph against a labelled scene, or a folder of graphs against 3DSSG or ReplicaSSG."""

import argparse
import json
from pathlib import Path

from nopa_ros.core.errors import NopaError


def add_dataset(parser: argparse.ArgumentParser, what: str = "the folder that holds data/ and the annotations") -> None:
    parser.add_argument("dataset", type=Path, help=what)
    parser.add_argument("--split", choices=("train", "val", "test"), default="test")
    parser.add_argument("--json", action="store_true", help="print one object, in percent")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "nopa eval OBJECTS.json GRAPH [--json] [--verbose]\n"
        "       nopa eval DATASET GRAPHS [--json] [--split SPLIT] [--scans SCAN ...]"
    )
    add_dataset(parser, "a scene's labelled objects, or the folder that holds a data set's data/ and annotations")
    parser.add_argument("graphs", type=Path, help="a graph.json or a saved map; for a data set, a folder of SCAN.json")
    parser.add_argument("--scans", nargs="+", metavar="SCAN", help="only these, in place of the split")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="for a scene: what each node is, and what is missed"
    )


def main(args: argparse.Namespace) -> None:
    if args.graphs.is_file():  # A scene's folder stands for the labels in it.
        labels = (*args.dataset.glob("objects.json"), *args.dataset.glob("*_3dod_annotation.json"))
        args.dataset = labels[0] if len(labels) == 1 else args.dataset
    print(_score_dataset(args) if args.dataset.is_dir() else _score_scene(args))


def _score_dataset(args: argparse.Namespace) -> str:
    from nopa_ros.evaluation.dataset import Dataset
    from nopa_ros.evaluation.report import evaluate, score_tables

    if args.graphs.is_file():
        raise NopaError(
            f"{args.dataset} is a folder and {args.graphs} is a file; "
            "give a scene's objects.json and one graph, or a data set and a folder of graphs"
        )
    if args.verbose:
        raise NopaError("--verbose is for a labelled scene, not for a data set")
    dataset = Dataset(args.dataset)
    scores = evaluate(dataset, args.graphs, args.scans or dataset.scans(args.split))
    return json.dumps(scores) if args.json else score_tables(scores)


def _score_scene(args: argparse.Namespace) -> str:
    from nopa_ros.evaluation.labelled import load_scene
    from nopa_ros.evaluation.report import scene_tables, verdict_records
    from nopa_ros.evaluation.scene import score_scene
    from nopa_ros.graphs import load_graph

    truth = load_scene(args.dataset)
    if args.scans:
        raise NopaError("--scans is for a data set, not for a labelled scene")
    graph = load_graph(args.graphs)
    scores = score_scene(truth, graph) | (verdict_records(truth, graph) if args.verbose else {})
    return json.dumps(scores) if args.json else scene_tables(scores)
