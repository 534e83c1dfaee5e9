"""Score a folder of graphs against 3DSSG or ReplicaSSG."""

import argparse
import json
from pathlib import Path


def add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="the folder that holds data/ and the annotations")
    parser.add_argument("--split", choices=("train", "val", "test"), default="test")
    parser.add_argument("--json", action="store_true", help="print one object, in percent")


def arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset(parser)
    parser.add_argument("graphs", type=Path, help="a folder of SCAN.json")
    parser.add_argument("--scans", nargs="+", metavar="SCAN", help="only these, in place of the split")


def main(args: argparse.Namespace) -> None:
    from nopa_ros.evaluation.dataset import Dataset
    from nopa_ros.evaluation.report import evaluate, score_tables

    dataset = Dataset(args.dataset)
    scores = evaluate(dataset, args.graphs, args.scans or dataset.scans(args.split))
    print(json.dumps(scores) if args.json else score_tables(scores))
